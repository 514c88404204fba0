/** @import { Row } from "./api.js" */
/** @import { View } from "./dom.js" */
import { call } from "./api.js";
import { card, field, form, h, link, listing, live } from "./dom.js";

/** @param {Row} values */
async function create({ percent, amount, currency, ...campaign }) {
  const discount = (percent ?? amount) === undefined ? undefined : { percent, amount, currency };
  await call("POST", "v1/campaigns", { name: campaign.id, ...campaign, discount });
  location.hash = `campaigns/${campaign.id}`;
}

/** @type {View} */
export function campaigns(_, left) {
  const list = listing("v1/campaigns", {
    Id: (row) => link("campaigns", row.id),
    Name: "name",
    State: "state",
    Quantity: "quantity",
    Issued: "issued",
    Remaining: "remaining",
  });
  const callers = [
    h("option", { value: "server" }, "Your servers"),
    h("option", { value: "users" }, "Users' browsers too"),
  ];
  const number = { type: "number", min: "1" };
  const fields = [
    field("Id", "id", { required: true }),
    field("Name", "name"),
    field("Quantity", "quantity", { ...number, required: true }),
    field("Coupons for each user", "per_user_limit", { ...number, placeholder: "1" }),
    h("label", {}, "Who may claim", h("select", { name: "access" }, ...callers)),
    field("Opens (your time)", "opens_at", { type: "datetime-local" }),
    field("Closes (your time)", "closes_at", { type: "datetime-local" }),
    field("Percent off", "percent", { ...number, min: "0.01", max: "100", step: "0.01" }),
    field("Or amount off (minor unit)", "amount", number),
    field("Currency", "currency", { placeholder: "KRW" }),
    field("Days for which it is good", "valid_days", number),
  ];
  return [
    h("h1", {}, "Campaigns"),
    h("details", {}, h("summary", {}, "New campaign"), form("Create", fields, create)),
    card("All campaigns", list.element, live(left, list.reload)),
  ];
}
