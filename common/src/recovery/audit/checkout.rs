//! Checks budgets, reports and orders against the coupons' histories.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Verdict;
use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::{CampaignId, OrderId};
use crate::ledger::Ledger;

/// The first hundred of each.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct CheckoutReport {
    /// Campaigns whose counts of what was spent or is locked are not those of their coupons.
    pub miscounted: Vec<CampaignId>,
    pub over_budget: Vec<CampaignId>,
    /// Orders that are redeemed while a coupon of theirs is not, or for another discount, and the reverse.
    pub wrong_orders: Vec<OrderId>,
}

impl CheckoutReport {
    pub fn verdict(&self) -> Verdict {
        let is_clean = self.miscounted.is_empty() && self.over_budget.is_empty() && self.wrong_orders.is_empty();
        if is_clean { Verdict::Agree } else { Verdict::Drift }
    }
}

/// One statement sees one instant, so there is no lag.
pub async fn audit(ledger: &Ledger, only: Option<&CampaignId>) -> Result<CheckoutReport> {
    let report = sqlx::query_as(sql!(
        r#"WITH chosen AS (SELECT id, terms -> 'budget' AS budget FROM campaigns WHERE id = coalesce($1, id)),
           by_orders AS (
               SELECT id, coupon ->> 'code' COLLATE "C" AS code,
                      (SELECT sum(share::bigint) FROM json_array_elements_text(coupon -> 'shares') share) AS discount
               FROM orders, json_array_elements(body -> 'coupons') coupon
               WHERE body ->> 'state' = 'redeemed' AND coupon ->> 'campaign' = coalesce($1, coupon ->> 'campaign')
           ), by_coupons AS (
               SELECT last_step ->> 'order_id' COLLATE "C", code, (last_step ->> 'discount')::numeric
               FROM chosen JOIN epochs ON campaign = chosen.id JOIN coupons ON epoch = epochs.id
               WHERE last_step ? 'version' AND last_step ->> 'action' = 'redeemed'
           )
           SELECT ARRAY(
               SELECT id FROM chosen
               WHERE ARRAY(SELECT s FROM spending s WHERE campaign = id ORDER BY 1)
                       <> ARRAY(SELECT s FROM counted_spending(id) s ORDER BY 1)
                   OR ARRAY(SELECT l FROM lock_ends l WHERE campaign = id AND at > now() AND (coupons, discount) <> (0, 0) ORDER BY 1)
                       <> ARRAY(SELECT l FROM counted_lock_ends(id) l ORDER BY 1)
                   OR ARRAY(SELECT b FROM balances b WHERE campaign = id AND (redeemed, discount, locked, locked_discount) <> (0, 0, 0, 0) ORDER BY 1)
                       <> ARRAY(SELECT b FROM counted_balances(id) b WHERE (redeemed, discount, locked, locked_discount) <> (0, 0, 0, 0) ORDER BY 1)
               ORDER BY id LIMIT 100
           ) AS miscounted, ARRAY(
               SELECT id FROM chosen JOIN balances ON campaign = id GROUP BY id, budget
               HAVING sum(redeemed) > (budget ->> 'uses')::bigint
                   OR sum(discount) FILTER (WHERE currency = budget ->> 'currency') > (budget ->> 'amount')::bigint
               ORDER BY id LIMIT 100
           ) AS over_budget, ARRAY(
               SELECT DISTINCT id FROM (TABLE by_orders UNION ALL TABLE by_coupons) both_sides
               GROUP BY id, code, discount HAVING count(*) <> 2 ORDER BY id LIMIT 100
           ) AS wrong_orders"#
    ));
    Ok(report.bind(only).fetch_one(ledger.pool()?).await?)
}
