//! Checks each item's counts against the holds that they stand for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Verdict;
use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::{InventoryId, ItemId};
use crate::inventory::Inventory;
use crate::ledger::Ledger;

#[derive(Debug, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct InventoryReport {
    pub inventory: InventoryId,
    pub verdict: Verdict,
    pub quantity: i64,
    pub held: i64,
    pub sold: i64,
    /// The first hundred items whose counts are not those of their holds.
    pub wrong_items: Vec<ItemId>,
}

/// One report for each inventory, or for the one named. One statement sees one instant, so there is no lag.
pub async fn audit(ledger: &Ledger, only: Option<&InventoryId>) -> Result<Vec<InventoryReport>> {
    let reports = sqlx::query_as(sql!(
        r#"WITH taken AS (
               SELECT inventory, line.id COLLATE "C" AS id,
                      sum(line.quantity) FILTER (WHERE state = 'held') AS held,
                      sum(line.quantity) FILTER (WHERE state = 'confirmed') AS sold
               FROM holds, LATERAL (
                   SELECT * FROM json_to_recordset(items) taken(id text, quantity bigint) UNION ALL
                   SELECT id, -quantity FROM json_array_elements(refunds) refund,
                       json_to_recordset(refund -> 'items') returned(id text, quantity bigint)
               ) line
               WHERE state IN ('held', 'confirmed') AND inventory = coalesce($1, inventory) GROUP BY 1, 2
           ), compared AS (
               SELECT inventory, id, quantity, stored.held, stored.sold,
                      (stored.held, stored.sold) IS DISTINCT FROM (coalesce(taken.held, 0), coalesce(taken.sold, 0)) AS wrong
               FROM (SELECT * FROM items WHERE inventory = coalesce($1, inventory)) stored FULL JOIN taken USING (inventory, id)
           )
           SELECT inventory, CASE WHEN bool_or(wrong) THEN 'drift' ELSE 'agree' END AS verdict,
                  coalesce(sum(quantity), 0)::bigint AS quantity, coalesce(sum(held), 0)::bigint AS held,
                  coalesce(sum(sold), 0)::bigint AS sold,
                  coalesce((array_agg(id) FILTER (WHERE wrong))[:100], '{}') AS wrong_items
           FROM compared GROUP BY inventory ORDER BY inventory"#
    ));
    match (reports.bind(only).fetch_all(ledger.pool()?).await?, only) {
        (reports, Some(id)) if reports.is_empty() => Err(Inventory::not_found(id)),
        (reports, _) => Ok(reports),
    }
}
