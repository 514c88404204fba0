import type { Item } from "@firstcome/api";
import { call, ifFound } from "../api/call.js";
import { useRead } from "../api/read.js";
import { Ask } from "../forms/actions.js";
import { Export } from "../forms/export.js";
import { Count, Row, Text } from "../forms/fields.js";
import { QueryBox } from "../forms/query-box.js";
import { FieldError, type Values } from "../forms/values.js";
import { count, number } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { go, toHere, useParameter } from "../ui/location.js";
import { Card, Facts } from "../ui/parts.js";
import { List } from "../ui/table.js";
import { Take } from "./take.js";

const ROUTE = "/v1/inventories/{id}/items/{item}";

export function Items({ id }: { id: string }) {
  const actions = (
    <>
      <QueryBox label="Find an item by its id" value={useParameter("item")} onSubmit={(item) => go(toHere({ item }))} />
      <AddItem id={id} />
      <Export route="/v1/inventories/{id}/items" parameters={{ id }} name={`${id}-items`} />
    </>
  );
  return (
    <>
      <ChosenItem id={id} />
      <Card title="Items" actions={actions}>
        <List
          route="/v1/inventories/{id}/items"
          parameters={{ id }}
          keyOf={(item) => item.id}
          empty="It has no items."
          columns={[
            { heading: "Item", cell: (item) => <a href={toHere({ item: item.id })}>{item.id}</a> },
            { heading: "Free", kind: "number", cell: (item) => number(item.available) },
            { heading: "Held", kind: "number", cell: (item) => number(item.held) },
            { heading: "Sold", kind: "number", cell: (item) => number(item.sold) },
            { heading: "In all", kind: "number", cell: (item) => number(item.quantity) },
            { heading: "Actions", kind: "buttons", cell: (item) => <Restock id={id} item={item} /> },
          ]}
        />
      </Card>
    </>
  );
}

/** The one that the URL names. */
export function ChosenItem({ id }: { id: string }) {
  const name = useParameter("item");
  const reading = useRead(ROUTE, { id, item: name }, { everyMs: 2000, enabled: name !== "" });
  if (!name) return null;
  return (
    <Loaded of={reading}>
      {(item) => (
        <Card
          title={item.id}
          actions={
            <>
              {item.available > 0 && <Take id={id} item={item.id} />}
              <Restock id={id} item={item} />
            </>
          }
        >
          <Facts
            of={{
              Where: [item.section, item.row && `row ${item.row}`, item.number != null && `seat ${item.number}`]
                .filter(Boolean)
                .join(", "),
              Category: item.category,
              Units: `${number(item.available)} free, ${number(item.held)} held and ${number(item.sold)} sold`,
            }}
          />
        </Card>
      )}
    </Loaded>
  );
}

function Restock({ id, item }: { id: string; item: Item }) {
  return (
    <Ask
      needs="admin"
      label="Set quantity"
      title={`Set the quantity of ${item.id}`}
      done="The quantity is set."
      initial={{ quantity: String(item.quantity) }}
      run={(values) => call("put", ROUTE, { id, item: item.id }, { quantity: values.neededCount("quantity") })}
    >
      <Count
        name="quantity"
        label="Units in all"
        required
        hint={`With the ${number(item.held + item.sold)} that are held or sold. 0 takes it off sale.`}
      />
    </Ask>
  );
}

/** The API adds an item that it does not know, so a typo must not get that far unseen. */
function AddItem({ id }: { id: string }) {
  async function review(values: Values) {
    const [item, quantity] = [values.text("item"), values.neededCount("quantity")];
    if (await ifFound(call("get", ROUTE, { id, item })))
      throw new FieldError("item", "It exists already. Set its quantity in the list.");
    return (
      <p>
        This adds <strong>{item}</strong> as a new item, with {count(quantity, "unit")}. An item can be set to 0, and
        never removed.
      </p>
    );
  }
  const add = (values: Values) =>
    call("put", ROUTE, { id, item: values.text("item") }, { quantity: values.neededCount("quantity") });
  return (
    <Ask
      needs="admin"
      label="Add an item"
      title="Add an item"
      submit="Add it"
      done="The item is added."
      review={review}
      run={add}
    >
      <Row>
        <Text name="item" label="Its id" required />
        <Count name="quantity" label="Units" required />
      </Row>
    </Ask>
  );
}
