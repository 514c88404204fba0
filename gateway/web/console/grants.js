/** @import { Row } from "./api.js" */
import { call } from "./api.js";
import { action, card, fill, h, listing, live } from "./dom.js";

/**
 * @param {string} campaignPath
 * @param {AbortSignal} left
 */
export function grants(campaignPath, left) {
  const results = h("div");
  /** @param {Row} grant */
  function buttons({ id, state }) {
    const path = `${campaignPath}/grants/${id}`;
    const columns = { User: "user_id", Outcome: "outcome", Reason: "reason" };
    const look = action("Results", () =>
      fill(results, card(`Results of ${id}`, listing(`${path}/results`, columns).element)),
    );
    const cancel = action("Cancel", () => call("POST", `${path}/cancel`), `Cancel the grant ${id} for good?`);
    return h("div", { className: "actions" }, look, state === "running" && cancel);
  }
  const list = listing(`${campaignPath}/grants`, {
    Id: "id",
    State: "state",
    Progress: (row) => h("progress", { max: row.total, value: row.granted + row.skipped, ariaLabel: "Users done" }),
    Users: "total",
    Granted: "granted",
    Skipped: "skipped",
    Actions: buttons,
  });
  return h("div", {}, card("Grants", list.element, live(left, list.reload)), results);
}
