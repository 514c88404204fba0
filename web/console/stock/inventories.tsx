import type { HoldState, Inventory, InventoryWithTotals, WaitingEntry } from "@firstcome/api";
import { useMemo } from "preact/hooks";
import { call } from "../api/call.js";
import { useRead } from "../api/read.js";
import { may } from "../api/session.js";
import { History } from "../changes/changes.js";
import { Draw } from "../draws/draw.js";
import { Ask } from "../forms/actions.js";
import { Pause } from "../forms/pause.js";
import { count, number } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { to, useParameter } from "../ui/location.js";
import { Badge, Card, Figure, Figures, Filter, Heading, Link, Meter, Tabs } from "../ui/parts.js";
import { type Column, List } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { holdColumns, itemsIn } from "./hold.js";
import { Items } from "./items.js";
import { SeatMap } from "./seat-map.js";
import { EditInventory, Rules } from "./settings.js";
import { Take } from "./take.js";

export const INVENTORY_COLUMNS: Column<Inventory>[] = [
  { heading: "Inventory", cell: ({ id }) => <Link kind="inventories" id={id} /> },
  { heading: "State", cell: ({ state }) => <Badge state={state} /> },
  { heading: "Items", kind: "number", cell: (inventory) => number(inventory.item_count) },
];

export function InventoriesPage() {
  return (
    <>
      <Heading title="Stock and seats" about="Shoppers hold units while they pay, so that none is sold twice.">
        {may("admin") && (
          <a class="button primary" href={to(["new-inventory"])}>
            New inventory
          </a>
        )}
      </Heading>
      <Card>
        <List
          route="/v1/inventories"
          parameters={{}}
          columns={INVENTORY_COLUMNS}
          keyOf={({ id }) => id}
          empty="There are no inventories."
        />
      </Card>
    </>
  );
}

export function InventoryPage({ id }: { id: string }) {
  const reading = useRead("/v1/inventories/{id}", { id }, { everyMs: 2000 });
  return <Loaded of={reading}>{(inventory) => <InventoryView inventory={inventory} />}</Loaded>;
}

/** Seats that came as a bare list have no plan, and are shown in the order of their ids. */
function useSeats({ id, item_count: items, quantity }: InventoryWithTotals) {
  const plan = useRead("/v1/inventories/{id}/plan", { id }, { everyMs: false });
  const isBare = plan.data?.items.length === 0 && items > 1 && quantity <= items;
  const bare = useRead("/v1/inventories/{id}/availability", { id }, { everyMs: false, enabled: isBare });
  const reading = isBare ? bare : plan;
  const seats = useMemo(() => {
    const inOrder = new Intl.Collator("en", { numeric: true }).compare;
    return isBare ? bare.data?.items.toSorted((one, other) => inOrder(one.id, other.id)) : plan.data?.items;
  }, [reading.data]);
  return { ...reading, data: seats };
}

function InventoryView({ inventory }: { inventory: InventoryWithTotals }) {
  const { id, state, quantity } = inventory;
  return (
    <>
      <Heading
        title={id}
        parent={["Stock and seats", to(["inventories"])]}
        badge={<Badge state={state} />}
        about={count(inventory.item_count, "item")}
      >
        {state !== "closed" && <Pause of="inventories" id={id} state={state} />}
        {state === "open" && <Take id={id} />}
        <EditInventory inventory={inventory} />
      </Heading>
      <Figures>
        <Figure label="Sold" value={inventory.sold}>
          of {number(quantity)}
          <Meter value={inventory.sold} of={quantity} label="Sold" />
        </Figure>
        <Figure label="Held" value={inventory.held}>
          while shoppers pay
        </Figure>
        <Figure label="Free" value={inventory.available} />
      </Figures>
      <Loaded of={useSeats(inventory)}>
        {(seats) => (
          <Tabs
            of={{
              Map: seats.length > 0 && (() => <SeatMap id={id} plan={seats} />),
              Items: () => <Items id={id} />,
              Holds: () => <Holds id={id} />,
              Waiting: () => <WaitingList id={id} />,
              Draw: inventory.draw && (() => <Draw of="inventories" id={id} />),
              Rules: () => (
                <Card>
                  <Rules rules={inventory} />
                </Card>
              ),
              Timeline: may("admin") && (() => <History subject={id} kind="inventory" />),
            }}
          />
        )}
      </Loaded>
    </>
  );
}

function Holds({ id }: { id: string }) {
  const filter = (
    <Filter
      name="state"
      of={{ All: "", Held: "held", Sold: "confirmed", Released: "released", Expired: "expired", Refunded: "refunded" }}
    />
  );
  const state = (useParameter("state") || null) as HoldState | null;
  return (
    <Card title="Holds and sales" actions={filter}>
      <List
        route="/v1/inventories/{id}/holds"
        parameters={{ id, state }}
        columns={holdColumns("user")}
        keyOf={(hold) => hold.id}
        empty="There are none."
      />
    </Card>
  );
}

function WaitingList({ id }: { id: string }) {
  const wish = ({ items, best }: WaitingEntry) =>
    best
      ? [`The best ${count(best.count, "seat")}`, best.category, best.section].filter(Boolean).join(", ")
      : itemsIn(items ?? []);
  const remove = ({ user_id, state }: WaitingEntry) =>
    ["entered", "waiting", "offered"].includes(state) && (
      <Ask
        needs="server"
        label="Remove"
        title={`Take ${user_id} off the list?`}
        done="The user is off the list."
        isDangerous
        run={() => call("delete", "/v1/inventories/{id}/waiting-list/{user_id}", { id, user_id })}
      >
        <p>1 user loses the place{state === "offered" && ", and the offer"}, and can only join again at the end.</p>
      </Ask>
    );
  return (
    <Card title="Waiting list">
      <List
        route="/v1/inventories/{id}/waiting-list"
        parameters={{ id }}
        keyOf={(entry) => entry.user_id}
        empty="Nobody is waiting. Those who do get returned stock before the crowd."
        columns={[
          { heading: "User", cell: (entry) => <Link kind="users" id={entry.user_id} /> },
          {
            heading: "Wants",
            cell: (entry) =>
              entry.hold ? (
                <Link kind="holds" id={entry.hold.id}>
                  {wish(entry)}
                </Link>
              ) : (
                wish(entry)
              ),
          },
          { heading: "State", cell: ({ state }) => <Badge state={state} /> },
          { heading: "Joined", cell: (entry) => <Time at={entry.joined_at} /> },
          { heading: "Position", kind: "number", cell: ({ position }) => position && number(position) },
          { heading: "Actions", kind: "buttons", cell: remove },
        ]}
      />
    </Card>
  );
}
