//! Reads inventories, items and holds. No answer counts a hold past its deadline.

use schemars::JsonSchema;
use serde::Serialize;
use sqlx::Postgres;
use sqlx::pool::PoolConnection;

use super::hold::{Hold, HoldState};
use super::plan::Seat;
use super::store::Moment;
use super::{HoldRules, Inventory, InventoryState, Item, trade};
use crate::connect::postgres::sql;
use crate::ids::{HoldId, InventoryId, ItemId, UserId};
use crate::ledger::{Incarnation, Ledger};
use crate::page::{Page, Paging};
use crate::time::{GivenTime, Time};
use crate::{Error, Result};

/// A connection on which the inventory's items can be believed. It takes the lock only to end overdue holds,
/// or to serve the waiting list.
pub(super) async fn up_to_date(
    ledger: &Ledger,
    id: &InventoryId,
) -> Result<(PoolConnection<Postgres>, Incarnation, Moment)> {
    #[derive(sqlx::FromRow)]
    struct Row {
        #[sqlx(flatten)]
        moment: Moment,
        overdue: bool,
    }
    let (mut connection, incarnation) = ledger.checked_connection().await?;
    let row = sqlx::query_as(sql!(
        "SELECT *, now(), (SELECT true FROM holds WHERE state = 'held' AND expires_at <= now() AND inventory = $1
                           ORDER BY expires_at LIMIT 1) IS NOT NULL AS overdue
         FROM inventories WHERE id = $1"
    ));
    let Row { mut moment, overdue } =
        row.bind(id).fetch_optional(&mut *connection).await?.ok_or_else(|| Inventory::not_found(id))?;
    let is_unserved = moment.inventory.list.is_some_and(|list| list.is_unserved);
    if overdue || (is_unserved && moment.inventory.state(moment.now) == InventoryState::Open) {
        drop(connection);
        trade::catch_up(ledger, id).await?;
        connection = ledger.pool()?.acquire().await?;
        // Whatever version the caller knows, there is a newer one now.
        moment.inventory.version = i64::MAX;
    }
    Ok((connection, incarnation, moment))
}

/// An inventory with the sums of its items.
pub async fn with_totals(ledger: &Ledger, id: &InventoryId) -> Result<(Inventory, [i64; 3])> {
    let (mut connection, _, moment) = up_to_date(ledger, id).await?;
    let totals = sqlx::query_as(sql!(
        "SELECT sum(quantity)::bigint, sum(held)::bigint, sum(sold)::bigint FROM items WHERE inventory = $1"
    ));
    let totals: (i64, i64, i64) = totals.bind(id).fetch_one(&mut *connection).await?;
    Ok((moment.inventory, totals.into()))
}

pub async fn list(ledger: &Ledger, paging: &Paging) -> Result<Page<Inventory>> {
    let list = sqlx::query_as(sql!("SELECT * FROM inventories WHERE id > coalesce($1, '') ORDER BY id LIMIT $2"));
    let list = list.bind(paging.after::<InventoryId>()?).bind(paging.fetch()).fetch_all(ledger.pool()?).await?;
    Ok(paging.page(list, |inventory: &Inventory| inventory.id.clone()))
}

pub async fn changed_since(ledger: &Ledger, revision: i64) -> Result<Vec<(InventoryId, HoldRules)>> {
    let changed = sqlx::query_as::<_, Inventory>(sql!("SELECT * FROM inventories WHERE revision > $1")).bind(revision);
    Ok(changed.fetch_all(ledger.pool()?).await?.into_iter().map(|inventory| (inventory.id, inventory.rules)).collect())
}

#[derive(sqlx::FromRow)]
pub struct SeatedItem {
    #[sqlx(flatten)]
    pub item: Item,
    #[sqlx(flatten)]
    pub seat: Seat,
}

macro_rules! seated_items {
    ($rest:literal) => {
        sqlx::query_as(sql!("SELECT * FROM items LEFT JOIN LATERAL (
                 SELECT section, \"row\", number, category, rank FROM seats WHERE (inventory, id) = ($1, items.id) LIMIT 1
             ) seat ON true WHERE inventory = $1 AND ", $rest))
    };
}

pub async fn item(ledger: &Ledger, inventory: &InventoryId, id: &ItemId) -> Result<SeatedItem> {
    let (mut connection, ..) = up_to_date(ledger, inventory).await?;
    let found = seated_items!("id = $2").bind(inventory).bind(id).fetch_optional(&mut *connection).await?;
    found.ok_or_else(|| Error::NotFound(format!("the inventory has no item `{id}`")))
}

pub async fn items(ledger: &Ledger, inventory: &InventoryId, paging: &Paging) -> Result<Page<SeatedItem>> {
    let (mut connection, ..) = up_to_date(ledger, inventory).await?;
    let items = seated_items!("id > coalesce($2, '') ORDER BY id LIMIT $3");
    let items = items.bind(inventory).bind(paging.after::<ItemId>()?).bind(paging.fetch());
    Ok(paging.page(items.fetch_all(&mut *connection).await?, |seated: &SeatedItem| seated.item.id.clone()))
}

/// Why items cannot be had. All others can.
#[derive(Serialize, JsonSchema, sqlx::FromRow)]
pub struct Occupancy {
    held: Vec<String>,
    sold: Vec<String>,
    /// Their quantity is 0.
    withdrawn: Vec<String>,
}

pub async fn occupancy(ledger: &Ledger, inventory: &InventoryId) -> Result<Occupancy> {
    let (mut connection, ..) = up_to_date(ledger, inventory).await?;
    let occupancy = sqlx::query_as(sql!(
        "SELECT coalesce(array_agg(id) FILTER (WHERE held > 0), '{}') AS held,
                coalesce(array_agg(id) FILTER (WHERE held = 0 AND sold > 0), '{}') AS sold,
                coalesce(array_agg(id) FILTER (WHERE quantity = 0), '{}') AS withdrawn
         FROM items WHERE inventory = $1 AND quantity = held + sold"
    ));
    Ok(occupancy.bind(inventory).fetch_one(&mut *connection).await?)
}

/// Oldest first, which is the order of their ids.
pub async fn holds(
    ledger: &Ledger,
    inventory: &InventoryId,
    state: Option<HoldState>,
    paging: &Paging,
) -> Result<Page<Hold>> {
    let (mut connection, ..) = up_to_date(ledger, inventory).await?;
    let holds = sqlx::query_as(sql!(
        r#"SELECT * FROM holds WHERE id > greatest($2, $1 || '.' COLLATE "C") AND id < $1 || '/' AND inventory = $1
               AND state = coalesce($3, state) ORDER BY id LIMIT $4"#
    ));
    let holds = holds.bind(inventory).bind(paging.after::<HoldId>()?).bind(state).bind(paging.fetch());
    Ok(paging.page(holds.fetch_all(&mut *connection).await?, |hold: &Hold| hold.id.clone()))
}

#[derive(sqlx::FromRow)]
struct Seen {
    #[sqlx(flatten)]
    hold: Hold,
    now: Time,
}

impl From<Seen> for Hold {
    fn from(Seen { hold, now }: Seen) -> Self {
        Self { state: if hold.is_overdue(now) { HoldState::Expired } else { hold.state }, ..hold }
    }
}

pub async fn hold(ledger: &Ledger, id: &HoldId) -> Result<Hold> {
    let seen = sqlx::query_as::<_, Seen>(sql!("SELECT *, now() FROM holds WHERE id = $1")).bind(id);
    seen.fetch_optional(ledger.pool()?).await?.map(Hold::from).ok_or_else(|| id.not_found())
}

/// Newest first. A user's own token sees only inventories with `"access":"users"`.
pub async fn holds_of(
    ledger: &Ledger,
    user: &UserId,
    inventory: Option<&InventoryId>,
    as_user: bool,
    paging: &Paging,
) -> Result<Page<Hold>> {
    let (created_at, id) = paging.after::<(GivenTime, HoldId)>()?.map(|(time, id)| (time.get(), id)).unzip();
    let seen = sqlx::query_as::<_, Seen>(sql!(
        "SELECT *, now() FROM holds
         WHERE user_id = $1 AND inventory BETWEEN coalesce($2, '') AND coalesce($2, '~')
             AND (created_at, id) < (coalesce($3::timestamptz, 'infinity'), coalesce($4, ''))
             AND (NOT $5 OR (SELECT rules->>'access' FROM inventories WHERE id = inventory) = 'users')
         ORDER BY created_at DESC, id DESC LIMIT $6"
    ));
    let seen = seen.bind(user).bind(inventory).bind(created_at).bind(id).bind(as_user).bind(paging.fetch());
    let holds = seen.fetch_all(ledger.pool()?).await?.into_iter().map(Hold::from).collect();
    Ok(paging.page(holds, |hold| (hold.created_at, hold.id.clone())))
}
