/** @import { Row } from "./api.js" */
/** @import { View } from "./dom.js" */
import { call, v1 } from "./api.js";
import { action, card, h, link, listing, live, time } from "./dom.js";

/** @type {View} */
export function webhooks() {
  const list = listing("v1/webhooks", {
    Id: (row) => link("webhooks", row.id),
    Receiver: "url",
    Events: (row) => row.events.join(", "),
  });
  return [h("h1", {}, "Webhooks"), card("All webhooks", list.element)];
}

/** @type {View} */
export function deliveries(id, left) {
  const resend = (/** @type {Row} */ row) =>
    action("Resend", () => call("POST", v1`webhooks/${id}/deliveries/${row.id}/resend`));
  const list = listing(v1`webhooks/${id}/deliveries`, {
    Queued: time("queued_at"),
    Event: "event_type",
    State: "state",
    Attempts: (row) => row.attempts.length,
    "Last answer": (row) => row.attempts.at(-1)?.status ?? row.attempts.at(-1)?.error,
    "Next try": time("next_try_at"),
    Actions: resend,
  });
  return [h("h1", {}, "Deliveries"), card(id, list.element, live(left, list.reload))];
}
