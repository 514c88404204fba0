//! An order id belongs either to the routes of a single coupon or to an order with lines, whichever used it first.

use std::collections::HashSet;

use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::OrderId;
use crate::ledger::Change;

/// `FROM` and `WHERE` for the steps that single coupons took for an order, which is an SQL expression.
macro_rules! from_single_steps {
    ($order:literal) => {
        concat!(
            r#" FROM coupon_steps WHERE (step ->> 'order_id' COLLATE "C") = "#,
            $order,
            " AND step ? 'order_id' AND NOT step ? 'version'"
        )
    };
}
pub(crate) use from_single_steps;

/// Comes before the locks on coupons.
pub async fn lock(change: &mut Change, ids: &[&OrderId]) -> Result<()> {
    change.lock_names("orders", &Vec::from_iter(ids.iter().map(|id| &***id))).await
}

pub(super) async fn with_lines(change: &mut Change, ids: &[&OrderId]) -> Result<HashSet<OrderId>> {
    among(change, sql!("SELECT id FROM orders WHERE id = ANY($1)"), ids).await
}

pub async fn of_single_coupons(change: &mut Change, ids: &[&OrderId]) -> Result<HashSet<OrderId>> {
    among(change, sql!("SELECT step ->> 'order_id'", from_single_steps!("ANY($1)")), ids).await
}

async fn among(change: &mut Change, query: &'static str, ids: &[&OrderId]) -> Result<HashSet<OrderId>> {
    if ids.is_empty() {
        return Ok(HashSet::new());
    }
    Ok(sqlx::query_scalar(query).bind(ids).fetch_all(&mut **change).await?.into_iter().collect())
}
