/** @import { Row } from "./api.js" */
/** @import { View } from "./dom.js" */
import { get } from "./api.js";
import { action, card, facts, fill, h, link, listing, live, table, time } from "./dom.js";

const BACKLOGS = {
  "Claim batches to settle": "unsettled_records",
  "Transactions to relay": "unrelayed_entries",
  "Records to announce": "unannounced_records",
  "Webhooks due": "due_deliveries",
  "Dead letters": "dead_letters",
};
const MOST_REPORTS = 200;

/** @param {Row} report */
function findings({ problem, findings = {}, wrong_items = [] }) {
  const users = Object.entries(findings).map(
    ([finding, { count, named }]) => `${count} ${finding}: ${named.slice(0, 5).join(", ")}`,
  );
  return [problem, ...users, ...wrong_items].filter(Boolean).join("; ");
}

/**
 * Those that disagree come first.
 * @param {Row[]} reports
 */
const worst = (reports) =>
  reports.sort((a, b) => Number(a.verdict === "agree") - Number(b.verdict === "agree")).slice(0, MOST_REPORTS);

/** @type {View} */
export function health(_, left) {
  const [readiness, backlogs, reports] = [h("div"), h("div"), h("div", { role: "status" })];
  async function refresh() {
    const ready = await get("readyz").catch((error) => ({ status: "unavailable", cause: error.message }));
    fill(readiness, facts(ready, { "This gateway": "status", ...(ready.cause && { Cause: "cause" }) }));
    fill(backlogs, facts(await get("v1/vitals"), BACKLOGS));
  }
  async function audit() {
    fill(reports, h("p", {}, "Comparing…"));
    const { campaigns, inventories } = await get("v1/audit").finally(() => fill(reports));
    const all = [...campaigns, ...inventories];
    const verdict = { Verdict: "verdict", Findings: findings };
    fill(
      reports,
      h("p", {}, `${all.filter((report) => report.verdict === "agree").length} of ${all.length} agree.`),
      table(worst(campaigns), {
        Campaign: (row) => link("campaigns", row.campaign),
        Admitted: "admitted",
        Issued: "issued",
        ...verdict,
      }),
      table(worst(inventories), {
        Inventory: (row) => link("inventories", row.inventory),
        Held: "held",
        Sold: "sold",
        ...verdict,
      }),
    );
  }
  const letters = listing("v1/dead-letters", {
    Found: time("found_at"),
    Partition: "partition",
    Offset: "offset",
    Reason: "reason",
  });
  return [
    h("h1", {}, "Health"),
    card("Now", readiness, backlogs, live(left, refresh)),
    card("Audit", action("Run the audit", audit), reports),
    card("Dead letters", letters.element),
  ];
}
