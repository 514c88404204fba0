import type { Hold, Line } from "@firstcome/api";
import { call, once } from "../api/call.js";
import { useRead } from "../api/read.js";
import { Ask } from "../forms/actions.js";
import { Count, Minutes, Row, Text } from "../forms/fields.js";
import type { Values } from "../forms/values.js";
import { unitsIn } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { Badge, Card, Facts, Heading, Link } from "../ui/parts.js";
import type { Column } from "../ui/table.js";
import { Countdown, Time } from "../ui/time.js";
import { type Moment, Timeline } from "../ui/timeline.js";

export const itemsIn = (lines: Line[]) =>
  lines.map(({ id, quantity }) => (quantity === 1 ? id : `${id} × ${quantity}`)).join(", ");
const HoldBadge = ({ state }: Hold) => <Badge state={state === "confirmed" ? "sold" : state} />;

export function holdColumns(beside: "user" | "inventory"): Column<Hold>[] {
  return [
    {
      heading: "Items",
      cell: (hold) => (
        <Link kind="holds" id={hold.id}>
          {itemsIn(hold.items) || hold.id}
        </Link>
      ),
    },
    beside === "user"
      ? { heading: "User", cell: (hold) => <Link kind="users" id={hold.user_id} /> }
      : { heading: "Inventory", cell: (hold) => <Link kind="inventories" id={hold.inventory} /> },
    { heading: "State", cell: (hold) => <HoldBadge {...hold} /> },
    { heading: "Order", cell: (hold) => hold.order_id },
    { heading: "Taken", cell: (hold) => <Time at={hold.created_at} /> },
  ];
}

/** A hold does not keep when it was paid for or given up. */
export function momentsOfHold(hold: Hold): Moment[] {
  const { id, state, order_id: order, expires_at: deadline, refunded_items: returned } = hold;
  const items = (
    <Link kind="holds" id={id}>
      {itemsIn(state === "refunded" ? hold.items : [...hold.items, ...(returned ?? [])]) || id}
    </Link>
  );
  const taken: Moment = {
    at: hold.created_at,
    title: (
      <>
        {deadline ? "Held" : "Bought"} {items} in {hold.inventory}
      </>
    ),
    tone: "info",
  };
  const end: Record<Hold["state"], Moment> = {
    held: {
      title: (
        <>
          Held for another <Countdown until={deadline ?? ""} />
        </>
      ),
      tone: "warn",
    },
    confirmed: { title: `Sold, in order ${order}`, detail: returned && `Returned: ${itemsIn(returned)}`, tone: "good" },
    released: { title: "Given up" },
    expired: { at: deadline ?? undefined, title: "The time to pay ran out" },
    refunded: { title: `Refunded, from order ${order}`, tone: "warn" },
  };
  return [taken, end[state]];
}

export function HoldPage({ id }: { id: string }) {
  return (
    <Loaded of={useRead("/v1/holds/{id}", { id }, { everyMs: 2000 })}>
      {(hold) => (
        <>
          <Heading
            title={itemsIn(hold.items) || "A hold"}
            badge={<HoldBadge {...hold} />}
            about={
              <>
                Hold <code>{id}</code>
              </>
            }
          >
            <HoldActions hold={hold} />
          </Heading>
          <div class="columns">
            <Card title="Details">
              <Facts
                of={{
                  User: <Link kind="users" id={hold.user_id} />,
                  Inventory: <Link kind="inventories" id={hold.inventory} />,
                  Order: hold.order_id,
                  "To pay by": hold.state === "held" && <Time at={hold.expires_at} />,
                }}
              />
            </Card>
            <Card title="Timeline">
              <Timeline of={momentsOfHold(hold)} />
            </Card>
          </div>
        </>
      )}
    </Loaded>
  );
}

function HoldActions({ hold }: { hold: Hold }) {
  const { id, state, items } = hold;
  const confirm = (values: Values) =>
    call("post", "/v1/holds/{id}/confirm", { id }, { order_id: values.text("order"), late: state === "expired" });
  const extend = (values: Values, key: string) =>
    call("post", "/v1/holds/{id}/extend", { id }, { seconds: values.seconds("more") ?? 0 }, once(key));
  return (
    <>
      {(state === "held" || state === "expired") && (
        <Ask needs="server" label="Mark as paid" title="Turn this hold into a sale" done="It is sold." run={confirm}>
          <Text
            name="order"
            label="Order number"
            required
            hint={state === "expired" && "The hold has run out, so this works only if its items are still free."}
          />
        </Ask>
      )}
      {state === "held" && (
        <>
          <Ask
            needs="server"
            label="Extend"
            title="Give more time to pay"
            done="It is extended."
            initial={{ more: "10" }}
            run={extend}
          >
            <Minutes name="more" label="More time" required />
          </Ask>
          <Ask
            needs="server"
            label="Release"
            title="Release this hold?"
            done="It is released."
            isDangerous
            run={() => call("post", "/v1/holds/{id}/release", { id })}
          >
            <p>
              {hold.user_id} loses {unitsIn(items)}, which anybody can then take.
            </p>
          </Ask>
        </>
      )}
      {state === "confirmed" && <Refund hold={hold} />}
    </>
  );
}

function Refund({ hold: { id, items } }: { hold: Hold }) {
  const chosen = (values: Values) =>
    items.map(({ id }) => ({ id, quantity: values.count(`item.${id}`) ?? 0 })).filter((line) => line.quantity > 0);
  async function review(values: Values) {
    if (chosen(values).length === 0) throw new Error("say how many units come back");
    return (
      <p>
        This puts {unitsIn(chosen(values))} back on sale: {itemsIn(chosen(values))}. It cannot be undone, and moves no
        money.
      </p>
    );
  }
  return (
    <Ask
      needs="server"
      label="Refund"
      title="Take items back"
      done="They are back on sale."
      isDangerous
      review={review}
      run={(values, key) => call("post", "/v1/holds/{id}/refund", { id }, { items: chosen(values) }, once(key))}
    >
      <Row>
        {items.map((line) => (
          <Count key={line.id} name={`item.${line.id}`} label={line.id} hint={`Up to ${line.quantity}`} />
        ))}
      </Row>
    </Ask>
  );
}
