// Answers "where is my coupon?", by user or by code.

/** @import { Row } from "./api.js" */
/** @import { Columns, View } from "./dom.js" */
import { call, get, v1 } from "./api.js";
import { action, card, facts, field, fill, form, h, link, listing, table, time } from "./dom.js";

/**
 * @param {string} kind
 * @param {string} text
 */
const address = (kind, text) => `#support/${encodeURIComponent(`${kind}:${text}`)}`;

/** @type {Columns} */
export const COUPONS = {
  Code: ({ code }) => h("a", { href: address("code", code) }, code),
  User: ({ user_id }) => h("a", { href: address("user", user_id) }, user_id),
  Campaign: (row) => link("campaigns", row.campaign),
  State: "state",
  Expires: time("expires_at"),
  Order: "order_id",
};

/** @param {string} id */
function user(id) {
  const [path, blocking, news] = [v1`users/${id}`, v1`blocked-users/${id}`, h("span", { role: "status" })];
  const units = (/** @type {Row} */ line) => `${line.id} × ${line.quantity}`;
  const holds = {
    Inventory: "inventory",
    Items: (/** @type {Row} */ hold) => hold.items.map(units).join(", "),
    State: "state",
    Order: "order_id",
    Made: time("created_at"),
  };
  const block = action("Block", () => call("PUT", blocking).then(() => fill(news, "Blocked.")), `Block ${id}?`);
  const unblock = action("Unblock", () => call("DELETE", blocking).then(() => fill(news, "Not blocked.")));
  return [
    card(`User ${id}`, h("div", { className: "actions" }, block, unblock, news)),
    card("Claims", listing(`${path}/claims`, { Campaign: "campaign", Status: "status", Reason: "reason" }).element),
    card("Coupons", listing(`${path}/coupons`, COUPONS).element),
    card("Holds", listing(`${path}/holds`, holds).element),
  ];
}

/** @param {string} code */
async function coupon(code) {
  const [path, details] = [v1`coupons/${code}`, h("div")];
  const steps = { When: time("at"), What: "action", Who: "by", Order: "order_id", Discount: "discount", Why: "reason" };
  const draw = () => get(path).then((found) => fill(details, facts(found, COUPONS), table(found.history, steps)));
  const revoke = form("Revoke", [field("Reason", "reason", { required: true })], async (why) => {
    if (confirm(`Revoke ${code} for good?`)) await call("POST", `${path}/revoke`, why).then(draw);
  });
  return draw().then(
    () => [card("Coupon", details), card("Revoke it", revoke)],
    (error) => [h("p", { role: "alert" }, error.message)],
  );
}

/** @type {View} */
export async function support(query) {
  const [kind, text] = [query.slice(0, 4), query.slice(5)];
  const search = (/** @type {string} */ name, /** @type {string} */ label) =>
    form(`Find ${name}`, [field(label, "text", { required: true, value: kind === name ? text : "" })], (values) => {
      location.hash = address(name, values.text.trim());
    });
  return [
    h("h1", {}, "Support"),
    h("section", { className: "actions" }, search("user", "User id"), search("code", "Coupon code")),
    ...(kind === "user" ? user(text) : kind === "code" ? await coupon(text) : []),
  ];
}
