// Holding, selling or joining the waiting list for a user, as at a box office.

import { call, once } from "../api/call.js";
import { Ask } from "../forms/actions.js";
import { Choice, Count, Row, Text } from "../forms/fields.js";
import { useForm } from "../forms/form.js";
import { toList, type Values } from "../forms/values.js";
import { go, to } from "../ui/location.js";

function Fields() {
  const { values } = useForm();
  return (
    <>
      <Choice
        name="verb"
        label="What to do"
        options={[
          ["hold", "Hold"],
          ["sell", "Sell"],
          ["wait", "Put on the waiting list"],
        ]}
      />
      <Row>
        <Text name="user" label="For the user" required />
        {values.text("verb") === "sell" && <Text name="order" label="Order number" required />}
      </Row>
      <Row>
        <Text name="items" label="Items" hint="With commas between them. Blank takes the best seats." />
        <Count name="count" label={values.isOn("items") ? "Units of each" : "Seats side by side"} required />
      </Row>
      {!values.isOn("items") && (
        <Row>
          <Text name="section" label="In the section" hint="Optional." />
          <Text name="category" label="Of the category" hint="Optional." />
        </Row>
      )}
    </>
  );
}

export function Take({ id, item }: { id: string; item?: string }) {
  async function take(values: Values, key: string) {
    const [verb, count] = [values.text("verb"), values.neededCount("count")];
    const best = { count, section: values.text("section") || null, category: values.text("category") || null };
    const items = values.list("items").map((id) => ({ id, quantity: count }));
    const wish = { user_id: values.text("user"), ...(items.length > 0 ? { items } : { best }) };
    if (verb === "wait") {
      await call("post", "/v1/inventories/{id}/waiting-list", { id }, wish);
      return go(to(["inventories", id], { tab: "waiting" }));
    }
    const hold = await (verb === "sell"
      ? call("post", "/v1/inventories/{id}/sales", { id }, { ...wish, order_id: values.text("order") })
      : call("post", "/v1/inventories/{id}/holds", { id }, wish, once(key)));
    go(to(["holds", hold.id]));
  }
  const initial = { verb: "hold", count: "1", items: toList(item ? [item] : []) };
  return (
    <Ask
      needs="server"
      label={item ? "Hold or sell" : "Box office"}
      title="Take stock for a user"
      submit="Do it"
      initial={initial}
      run={take}
    >
      <Fields />
    </Ask>
  );
}
