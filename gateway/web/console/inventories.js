/** @import { Row } from "./api.js" */
/** @import { View } from "./dom.js" */
import { call, get, v1 } from "./api.js";
import { action, card, facts, field, fill, form, h, link, listing, live } from "./dom.js";

const MOST_DRAWN = 2000;
const BY_NUMBER = new Intl.Collator("en", { numeric: true });
const COUNTS = { Quantity: "quantity", Held: "held", Sold: "sold", Available: "available" };

/** @type {View} */
export function inventories() {
  const list = listing("v1/inventories", {
    Id: (row) => link("inventories", row.id),
    State: "state",
    Items: "item_count",
    Access: "access",
  });
  return [h("h1", {}, "Inventories"), card("All inventories", list.element)];
}

/** @param {Row} item */
function seat({ id, available }) {
  const note = available > 1 ? ` × ${available}` : "";
  return h("li", { className: available > 0 ? "" : "taken", ariaLabel: `${id}: ${available} available` }, id + note);
}

/** @type {View} */
export function inventory(id, left) {
  const [path, figures, map] = [v1`inventories/${id}`, h("div"), h("div")];
  const filter = field("Ids that start with", "prefix", { type: "search", oninput: draw });
  /** @type {Row[]} */
  let items = [];

  function draw() {
    const prefix = filter.querySelector("input")?.value ?? "";
    const matching = items.filter((item) => item.id.startsWith(prefix));
    const drawn = matching.slice(0, MOST_DRAWN).sort((a, b) => BY_NUMBER.compare(a.id, b.id));
    const note = `Showing ${drawn.length.toLocaleString()} of ${matching.length.toLocaleString()}. Struck out means held or sold.`;
    fill(map, h("p", { className: "quiet" }, note), h("ul", { className: "seats" }, ...drawn.map(seat)));
  }
  const list = listing(`${path}/items`, { Id: "id", ...COUNTS });
  async function refresh() {
    const [totals, availability] = await Promise.all([get(path), get(`${path}/availability`), list.reload()]);
    fill(figures, facts(totals, { State: "state", ...COUNTS }));
    items = availability.items;
    draw();
  }

  const restock = [
    field("Item", "item", { required: true }),
    field("New quantity", "quantity", { type: "number", min: "0", required: true }),
  ];
  const actions = [
    action("Pause", () => call("POST", `${path}/pause`).then(refresh)),
    action("Resume", () => call("POST", `${path}/resume`).then(refresh)),
    form("Restock", restock, ({ item, quantity }) =>
      call("PUT", v1`inventories/${id}/items/${item}`, { quantity }).then(refresh),
    ),
  ];
  return [
    h("h1", {}, id),
    h("section", {}, figures, live(left, refresh), h("div", { className: "actions" }, ...actions)),
    card("Seat map", h("div", { className: "actions" }, filter), map),
    card("Items", list.element),
  ];
}
