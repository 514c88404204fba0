//! An inventory's row, and what a batch of requests reads under its lock.

use std::collections::HashSet;

use sqlx::PgConnection;

use super::hold::{Hold, HoldState};
use super::request::Request;
use super::{Inventory, Item};
use crate::connect::postgres::sql;
use crate::ids::{InventoryId, ItemId};
use crate::ledger::{Change, Fact};
use crate::text::json;
use crate::time::Time;
use crate::{Error, Result};

impl Fact for Inventory {
    const KIND: &str = "inventory";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(sql!(
            "INSERT INTO inventories SELECT * FROM jsonb_populate_record(NULL::inventories, $1)
             ON CONFLICT (id) DO UPDATE SET paused = excluded.paused, rules = excluded.rules, revision = excluded.revision"
        ))
        .bind(sqlx::types::Json(self))
        .execute(connection)
        .await?;
        Ok(())
    }
}

impl Inventory {
    pub fn not_found(id: &str) -> Error {
        Error::NotFound(format!("there is no inventory `{id}`"))
    }
}

/// An inventory at an instant of PostgreSQL's clock, which all gateways share.
#[derive(Clone, sqlx::FromRow)]
pub struct Moment {
    #[sqlx(flatten)]
    pub inventory: Inventory,
    pub now: Time,
}

pub(crate) async fn lock(change: &mut Change, id: &InventoryId) -> Result<Moment> {
    let locked = sqlx::query_as(sql!(
        "SELECT *, date_trunc('milliseconds', clock_timestamp()) AS now
         FROM (SELECT * FROM inventories WHERE id = $1 FOR NO KEY UPDATE) locked"
    ));
    locked.bind(id).fetch_optional(&mut **change).await?.ok_or_else(|| Inventory::not_found(id))
}

/// The items of the inventory $1 that changed after a version, or all if that is NULL.
macro_rules! changed_items {
    ($version:literal) => {
        concat!(
            "(SELECT * FROM items WHERE inventory = $1 AND version > 0 AND version > ",
            $version,
            " UNION ALL SELECT * FROM items WHERE inventory = $1 AND ",
            $version,
            " IS NULL) changed"
        )
    };
}
pub(super) use changed_items;

/// Those that exist. Each is one probe of the primary key, whatever the planner believes of the table.
pub(super) async fn items(
    connection: &mut PgConnection,
    inventory: &InventoryId,
    ids: HashSet<&ItemId>,
) -> Result<Vec<Item>> {
    let items = sqlx::query_as(sql!(
        "SELECT item.* FROM unnest($2::text[]) asked,
             LATERAL (SELECT id, quantity, held, sold FROM items WHERE inventory = $1 AND id = asked LIMIT 1) item"
    ));
    Ok(items.bind(inventory).bind(Vec::from_iter(ids)).fetch_all(connection).await?)
}

/// Those that changed after `version`, or all.
pub(super) async fn items_since(
    connection: &mut PgConnection,
    inventory: &InventoryId,
    version: Option<i64>,
) -> Result<Vec<Item>> {
    let items = sqlx::query_as(sql!("SELECT id, quantity, held, sold FROM ", changed_items!("$2")));
    Ok(items.bind(inventory).bind(version).fetch_all(connection).await?)
}

pub(super) async fn overdue(connection: &mut PgConnection, moment: &Moment, most: usize) -> Result<Vec<Hold>> {
    let holds = sqlx::query_as(sql!(
        "SELECT * FROM holds WHERE state = 'held' AND expires_at <= $2 AND inventory = $1 ORDER BY expires_at LIMIT $3"
    ));
    Ok(holds.bind(&moment.inventory.id).bind(moment.now).bind(most as i64).fetch_all(connection).await?)
}

/// One hold of `owner` with exactly `lines`, in a state.
macro_rules! with_lines {
    ($state:literal) => {
        concat!(
            "LATERAL (SELECT * FROM holds WHERE (user_id, inventory, state) = (owner, $1, ",
            $state,
            ")
                 AND hashtext(items::text) = hashtext(lines) AND items::text = lines LIMIT 1) hold"
        )
    };
}

/// The holds that deciding `requests` depends on, each once.
pub(super) async fn holds_for(
    connection: &mut PgConnection,
    Inventory { id, rules, .. }: &Inventory,
    requests: &[&Request],
) -> Result<Vec<Hold>> {
    let (mut ids, mut orders, mut keys, mut users) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
    let mut repeats = HashSet::new();
    for request in requests {
        if let Request::Step(id, _) = request {
            ids.push(id);
        }
        let Some(take) = request.take() else { continue };
        orders.extend(&take.order);
        keys.extend((!take.key.is_empty()).then_some((&take.user, &take.key)));
        if rules.max_units_per_user.is_some() {
            users.extend([(&take.user, HoldState::Held.as_str()), (&take.user, HoldState::Confirmed.as_str())]);
        } else if take.order.is_none() && (rules.max_holds_per_user.is_some() || take.wish.best().is_some()) {
            users.insert((&take.user, HoldState::Held.as_str()));
        } else if take.order.is_none() && take.key.is_empty() {
            repeats.insert((&take.user, json(&take.wish.lines())));
        }
    }
    let (key_users, keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
    let (users, states): (Vec<_>, Vec<_>) = users.into_iter().unzip();
    let (repeaters, lines): (Vec<_>, Vec<_>) = repeats.into_iter().unzip();
    // A LIMIT keeps each subquery a probe of its index.
    let holds = sqlx::query_as(
        sql!("SELECT DISTINCT ON (id) * FROM (
             SELECT hold.* FROM unnest($2::text[]) asked, LATERAL (SELECT * FROM holds WHERE id = asked LIMIT 1) hold
             UNION ALL SELECT hold.* FROM unnest($3::text[]) asked,
                 LATERAL (SELECT * FROM holds WHERE order_id = asked AND inventory = $1 ORDER BY order_id LIMIT 1e9) hold
             UNION ALL SELECT hold.* FROM unnest($4::text[], $5::text[]) asked(owner, key), LATERAL (
                 SELECT * FROM holds WHERE (request_key, user_id, inventory) = (key, owner, $1) AND request_key <> '' LIMIT 1
             ) hold
             UNION ALL SELECT hold.* FROM unnest($6::text[], $7::text[]) asked(owner, wanted),
                 LATERAL (SELECT * FROM holds WHERE (user_id, inventory, state) = (owner, $1, wanted) LIMIT 1e9) hold
             UNION ALL SELECT hold.* FROM unnest($8::text[], $9::text[]) asked(owner, lines), ", with_lines!("'held'"), "
         ) found WHERE inventory = $1"),
    );
    let holds = holds.bind(id).bind(ids).bind(orders).bind(key_users).bind(keys).bind(users).bind(states);
    let mut holds = holds.bind(repeaters).bind(lines).fetch_all(&mut *connection).await?;
    holds.extend(paid_late(connection, id, requests, &holds).await?);
    Ok(holds)
}

/// An expired hold with the lines of each sale that is not its order's first, unless `known` has it.
async fn paid_late(
    connection: &mut PgConnection,
    inventory: &InventoryId,
    requests: &[&Request],
    known: &[Hold],
) -> Result<Vec<Hold>> {
    let mut orders: HashSet<_> = known.iter().filter_map(|hold| hold.order_id.as_ref()).collect();
    let takes = requests.iter().filter_map(|request| if let Request::Take(take) = request { Some(take) } else { None });
    let further = takes.filter(|take| take.order.as_ref().is_some_and(|order| !orders.insert(order)));
    let (users, lines): (Vec<_>, Vec<_>) = further.map(|take| (&take.user, json(&take.wish.lines()))).unzip();
    if users.is_empty() {
        return Ok(Vec::new());
    }
    let expired = sqlx::query_as(sql!(
        "SELECT DISTINCT ON (id) hold.* FROM unnest($2::text[], $3::text[]) asked(owner, lines), ",
        with_lines!("'expired'"),
        " WHERE id <> ALL($4)"
    ));
    let known: Vec<_> = known.iter().map(|hold| &hold.id).collect();
    Ok(expired.bind(inventory).bind(users).bind(lines).bind(known).fetch_all(connection).await?)
}
