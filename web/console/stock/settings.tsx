// Creating and editing an inventory.

import type { Inventory } from "@firstcome/api";
import { call } from "../api/call.js";
import { upload } from "../api/files.js";
import { Ask } from "../forms/actions.js";
import { Access, Choice, Count, Id, Minutes, QueueChoice, Row, Text, When } from "../forms/fields.js";
import { chosenColumn, chosenColumns, chosenFile, FileChoice, type WantedColumn } from "../forms/file.js";
import { Form, useForm } from "../forms/form.js";
import { changed, toMinutes, toText, Values } from "../forms/values.js";
import { capitalised, count, duration, listOf, number } from "../ui/format.js";
import { go, to } from "../ui/location.js";
import { Card, Facts, Heading, Link, Notice } from "../ui/parts.js";
import { formatTime, readersZone, toWallTime } from "../ui/time.js";
import { notify } from "../ui/toast.js";

function rulesOf(values: Values) {
  const time = (name: string) => values.time(name, readersZone.get());
  const drawnAt = time("draw_at");
  return {
    access: values.isOn("access") ? ("users" as const) : ("server" as const),
    opens_at: time("opens_at"),
    closes_at: time("closes_at"),
    hold_seconds: values.seconds("hold"),
    max_hold_seconds: values.seconds("max_hold"),
    offer_seconds: values.seconds("offer"),
    max_units_per_hold: values.count("per_hold"),
    max_holds_per_user: values.count("holds"),
    max_units_per_user: values.count("per_user"),
    queue: values.text("queue") || null,
    draw: drawnAt ? { closes_at: drawnAt, awaits: values.text("awaits") || null } : null,
  };
}

export function Rules({ rules }: { rules: Partial<ReturnType<typeof rulesOf>> | Inventory }) {
  const { opens_at: opens, closes_at: closes, draw } = rules;
  const [most, lasting] = [
    (limit?: number | null) => (limit ? `At most ${number(limit)}` : "No limit"),
    (seconds?: number | null) => seconds && duration(seconds),
  ];
  return (
    <Facts
      of={{
        When: `From ${opens ? formatTime(opens) : "its creation"}${closes ? ` until ${formatTime(closes)}` : ", with no set end"}.`,
        Draw:
          draw &&
          `Entries close at ${formatTime(draw.closes_at)}.${draw.awaits ? ` It then waits for: ${draw.awaits}.` : ""}`,
        "Who can hold":
          rules.access === "users" ? "Browsers and apps, directly." : "Only your own servers, for a user.",
        Queue: rules.queue && <Link kind="queues" id={rules.queue} />,
        "Time to pay": lasting(rules.hold_seconds),
        "With extensions": lasting(rules.max_hold_seconds),
        "Time to take an offer": lasting(rules.offer_seconds),
        "Units in a hold": most(rules.max_units_per_hold),
        "Holds at once": most(rules.max_holds_per_user),
        "Units for one user": most(rules.max_units_per_user),
      }}
    />
  );
}

function RuleFields({ hasDraw }: { hasDraw: boolean }) {
  return (
    <>
      <Row>
        <When name="opens_at" label="Opens" hint="Blank is now." />
        <When name="closes_at" label="Closes" hint="Blank is never." />
      </Row>
      <Row>
        <Minutes name="hold" label="Time to pay" required />
        <Minutes name="max_hold" label="With extensions" hint="Blank is a week." />
        <Minutes name="offer" label="Time to take an offer" hint="From the waiting list. Blank is a day." />
      </Row>
      <Row>
        <Count name="per_hold" label="Most units in a hold" hint="Blank is no limit." />
        <Count name="holds" label="Most holds at once" hint="For one user." />
        <Count name="per_user" label="Most units for one user" hint="Held and bought." />
      </Row>
      <QueueChoice />
      <Access />
      {hasDraw && (
        <Row>
          <When name="draw_at" label="Draw at" hint="Optional. Until then, users can only enter." />
          <Text name="awaits" label="Public number to wait for" hint="Optional, for a draw." />
        </Row>
      )}
    </>
  );
}

const COLUMNS: WantedColumn[] = [
  { name: "id", label: "Column of items" },
  { name: "quantity", label: "Quantity", otherwise: "One of each, as seats" },
  ...["section", "row", "number", "category", "rank"].map((name) => ({
    name,
    label: capitalised(name),
    otherwise: "None",
  })),
];

function ItemFields() {
  return useForm().values.text("from") === "file" ? (
    <FileChoice columns={COLUMNS} hint="For a seating plan, choose each seat's section, row and number too." />
  ) : (
    <Row>
      <Text name="item" label="Product" required hint="Its id in your shop. You can add more later." />
      <Count name="quantity" label="Units" required />
    </Row>
  );
}

async function itemsOf(values: Values) {
  if (values.text("from") !== "file") return [{ id: values.text("item"), quantity: values.neededCount("quantity") }];
  const each = chosenColumn(values, "quantity") ? undefined : 1;
  return (await upload("post", "/v1/previews/items", { ...chosenColumns(values, COLUMNS), each }, chosenFile(values)))
    .items;
}

export function NewInventoryPage() {
  async function review(values: Values) {
    const [rules, items] = [rulesOf(values), await itemsOf(values)];
    const units = items.reduce((sum, item) => sum + (item.quantity ?? 1), 0);
    const sections = [...new Set(items.flatMap((item) => ("section" in item && item.section) || []))];
    return (
      <>
        <Notice tone="info" title={`${count(items.length, "item")}, with ${count(units, "unit")} in all`}>
          {sections.length > 0 &&
            `They are in ${sections.length > 8 ? count(sections.length, "section") : listOf(sections)}. `}
          An inventory cannot be deleted, and its plan cannot be changed.
        </Notice>
        <Card title={values.text("id")}>
          <Rules rules={rules} />
        </Card>
      </>
    );
  }
  async function create(values: Values) {
    const { id } = await call(
      "post",
      "/v1/inventories",
      {},
      { id: values.text("id"), ...rulesOf(values), items: await itemsOf(values) },
    );
    notify("The inventory is created.");
    go(to(["inventories", id]));
  }
  return (
    <div class="stack narrow">
      <Heading title="New inventory" parent={["Stock and seats", to(["inventories"])]} />
      <Form
        initial={{ from: "file", hold: "7", per_hold: "4", holds: "1", access: "on" }}
        submit="Create the inventory"
        review={review}
        run={create}
      >
        <Card title="What is for sale">
          <Id />
          <Choice
            name="from"
            label="Its items"
            options={[
              ["file", "From a file", "Seats, or many products."],
              ["one", "One product", "With its number of units."],
            ]}
          />
          <ItemFields />
        </Card>
        <Card title="Rules">
          <RuleFields hasDraw />
        </Card>
      </Form>
    </div>
  );
}

export function EditInventory({ inventory }: { inventory: Inventory }) {
  const wall = (at?: string | null) => toWallTime(at, readersZone.get());
  const initial = {
    access: inventory.access === "users" ? "on" : "",
    opens_at: wall(inventory.opens_at),
    closes_at: wall(inventory.closes_at),
    hold: toMinutes(inventory.hold_seconds),
    max_hold: toMinutes(inventory.max_hold_seconds),
    offer: toMinutes(inventory.offer_seconds),
    per_hold: toText(inventory.max_units_per_hold),
    holds: toText(inventory.max_holds_per_user),
    per_user: toText(inventory.max_units_per_user),
    queue: toText(inventory.queue),
    draw_at: wall(inventory.draw?.closes_at),
    awaits: toText(inventory.draw?.awaits),
  };
  const save = (values: Values) =>
    call("patch", "/v1/inventories/{id}", { id: inventory.id }, changed(rulesOf(new Values(initial)), rulesOf(values)));
  return (
    <Ask
      needs="admin"
      label="Edit"
      title="Edit the inventory"
      submit="Save"
      done="The inventory is changed."
      initial={initial}
      run={save}
    >
      <RuleFields hasDraw={Boolean(inventory.draw)} />
    </Ask>
  );
}
