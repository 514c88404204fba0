// One campaign: its drop as it happens, and the means to steer it.

/** @import { Row } from "./api.js" */
/** @import { View } from "./dom.js" */
import { call, get, v1 } from "./api.js";
import { chart } from "./chart.js";
import { action, card, facts, field, fill, form, h, listing, live, time } from "./dom.js";
import { grants } from "./grants.js";
import { COUPONS } from "./support.js";

const FIGURES = {
  State: "state",
  Quantity: "quantity",
  Admitted: "admitted",
  Issued: "issued",
  Refused: "refused",
  Gate: "gate",
  Opens: time("opens_at"),
};

/** @type {View} */
export async function campaign(id, left) {
  const path = v1`campaigns/${id}`;
  let [last, lastAt] = [await get(path), performance.now()];
  const figures = h("div", {}, facts(last, FIGURES));
  const [remaining, claims, lag, refusals] = [
    "Remaining",
    "Claims a second",
    "Worker lag (coupons to store)",
    "Refusals a second",
  ].map(chart);

  /** @param {Promise<Row>} answer */
  const show = async (answer) => fill(figures, facts(await answer, FIGURES));
  async function sample() {
    const [now, at] = [await get(path), performance.now()];
    // A rebuild starts some counts again.
    const rate = (/** @type {string} */ count) =>
      (Math.max(now[count] - last[count], 0) * 1000) / Math.max(at - lastAt, 1000);
    remaining.add(now.remaining);
    claims.add(rate("admitted") + rate("turned_away"));
    lag.add(now.admitted - now.issued);
    refusals.add(rate("turned_away") + rate("refused"));
    [last, lastAt] = [now, at];
    fill(figures, facts(now, FIGURES));
  }

  const steer = (/** @type {string} */ verb) => () => show(call("POST", `${path}/${verb}`));
  const quantity = field("New quantity", "quantity", { type: "number", min: "1", required: true });
  const actions = [
    action("Pause", steer("pause")),
    action("Resume", steer("resume")),
    action("Close", steer("close"), `Close ${id} for good? Its coupons stay good.`),
    action("Cancel", steer("cancel"), `Cancel ${id} for good, and revoke its unspent coupons?`),
    form("Set", [quantity], (edit) => show(call("PATCH", path, edit))),
  ];
  const coupons = listing(`${path}/coupons`, COUPONS);
  return [
    h("h1", {}, last.name, " ", h("span", { className: "quiet" }, id)),
    h("section", {}, figures, live(left, sample), h("div", { className: "actions" }, ...actions)),
    h("div", { className: "charts" }, ...[remaining, claims, lag, refusals].map(({ element }) => element)),
    grants(path, left),
    card("Coupons", coupons.element, live(left, coupons.reload)),
  ];
}
