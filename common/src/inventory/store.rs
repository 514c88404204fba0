//! The rows of inventories, items and holds, and the facts that write them.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::hold::{Hold, HoldState, Request};
use super::{Inventory, Item};
use crate::ids::{InventoryId, ItemId};
use crate::ledger::Change;
use crate::text::{json, words};
use crate::time::Time;
use crate::{Error, Result};

words!(Move {
    Held = "held",
    Sold = "sold",
    Extended = "extended",
    Confirmed = "confirmed",
    Released = "released",
    Expired = "expired",
    Refunded = "refunded",
});

impl Move {
    pub(super) fn state(self) -> HoldState {
        match self {
            Self::Held | Self::Extended => HoldState::Held,
            Self::Sold | Self::Confirmed => HoldState::Confirmed,
            Self::Released => HoldState::Released,
            Self::Expired => HoldState::Expired,
            Self::Refunded => HoldState::Refunded,
        }
    }
}

/// Items and holds as they stand after some requests. One fact has both, so no replay can part them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Traded {
    pub inventory: InventoryId,
    pub version: i64,
    pub item_count: i64,
    pub at: Time,
    pub items: Vec<Item>,
    pub moves: Vec<(Move, Hold)>,
}

macro_rules! insert_holds {
    ($on_conflict:literal) => {
        concat!(
            "INSERT INTO holds (inventory, id, created_at, expires_at, user_id, request_key, order_id, state, items, extension_key)
             SELECT $1, unnest($2::text[]), unnest($3::timestamptz[]), unnest($4::timestamptz[]), unnest($5::text[]),
                    unnest($6::text[]), unnest($7::text[]), unnest($8::text[]), unnest($9::text[])::json, unnest($10::text[]) ",
            $on_conflict
        )
    };
}

impl Traded {
    pub(crate) async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let (ids, quantities, held, sold): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            self.items.iter().map(|item| (&item.id, item.quantity, item.held, item.sold)).collect();
        sqlx::query(
            "WITH stamped AS (UPDATE inventories SET version = $2, item_count = $3 WHERE id = $1)
             INSERT INTO items SELECT $1, *, $2 FROM unnest($4::text[], $5::bigint[], $6::bigint[], $7::bigint[])
             ON CONFLICT (inventory, id) DO UPDATE
             SET quantity = excluded.quantity, held = excluded.held, sold = excluded.sold, version = $2",
        )
        .bind(&self.inventory)
        .bind(self.version)
        .bind(self.item_count)
        .bind(ids)
        .bind(quantities)
        .bind(held)
        .bind(sold)
        .execute(&mut *connection)
        .await?;

        let (new, old): (Vec<_>, Vec<_>) = self.moves.iter().partition(|(to, _)| matches!(to, Move::Held | Move::Sold));
        self.write(connection, insert_holds!(""), new.into_iter().map(|(_, hold)| hold)).await?;
        let latest: HashMap<_, _> = old.into_iter().map(|(_, hold)| (&hold.id, hold)).collect();
        let update = insert_holds!(
            "ON CONFLICT (id) DO UPDATE
             SET state = excluded.state, expires_at = excluded.expires_at, order_id = excluded.order_id,
                 extension_key = excluded.extension_key"
        );
        self.write(connection, update, latest.into_values()).await
    }

    fn write<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        statement: &'static str,
        holds: impl Iterator<Item = &'a Hold>,
    ) -> futures_util::future::BoxFuture<'a, Result<()>> {
        let holds: Vec<_> = holds.collect();
        macro_rules! column {
            (|$hold:ident| $value:expr) => {
                holds.iter().map(|$hold| $value).collect::<Vec<_>>()
            };
        }
        let insert = sqlx::query(statement)
            .bind(&self.inventory)
            .bind(column!(|hold| &hold.id))
            .bind(column!(|hold| hold.created_at))
            .bind(column!(|hold| hold.expires_at))
            .bind(column!(|hold| &hold.user_id))
            .bind(column!(|hold| &hold.request_key))
            .bind(column!(|hold| hold.order_id.as_deref()))
            .bind(column!(|hold| hold.state.as_str()))
            .bind(column!(|hold| json(&hold.items)))
            .bind(column!(|hold| &hold.extension_key));
        Box::pin(async move {
            if !holds.is_empty() {
                insert.execute(connection).await?;
            }
            Ok(())
        })
    }
}

impl Inventory {
    pub(crate) async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(
            "INSERT INTO inventories SELECT * FROM jsonb_populate_record(NULL::inventories, $1)
             ON CONFLICT (id) DO UPDATE SET paused = excluded.paused",
        )
        .bind(sqlx::types::Json(self))
        .execute(connection)
        .await?;
        Ok(())
    }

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

pub(super) async fn lock(change: &mut Change, id: &InventoryId) -> Result<Moment> {
    let locked = sqlx::query_as(
        "SELECT *, date_trunc('milliseconds', clock_timestamp()) AS now
         FROM (SELECT * FROM inventories WHERE id = $1 FOR NO KEY UPDATE) locked",
    );
    locked.bind(id).fetch_optional(&mut **change).await?.ok_or_else(|| Inventory::not_found(id))
}

/// Those that exist. Each is one probe of the primary key, whatever the planner believes of the table.
pub(super) async fn items(
    connection: &mut PgConnection,
    inventory: &InventoryId,
    ids: HashSet<&ItemId>,
) -> Result<Vec<Item>> {
    let items = sqlx::query_as(
        "SELECT item.* FROM unnest($2::text[]) asked,
             LATERAL (SELECT id, quantity, held, sold FROM items WHERE inventory = $1 AND id = asked LIMIT 1) item",
    );
    Ok(items.bind(inventory).bind(Vec::from_iter(ids)).fetch_all(connection).await?)
}

pub(super) async fn overdue(connection: &mut PgConnection, moment: &Moment, most: usize) -> Result<Vec<Hold>> {
    let holds = sqlx::query_as(
        "SELECT * FROM holds WHERE state = 'held' AND expires_at <= $2 AND inventory = $1 ORDER BY expires_at LIMIT $3",
    );
    Ok(holds.bind(&moment.inventory.id).bind(moment.now).bind(most as i64).fetch_all(connection).await?)
}

/// The holds that deciding `requests` depends on, each once.
pub(super) async fn holds_for(
    connection: &mut PgConnection,
    Inventory { id, rules, .. }: &Inventory,
    requests: &[Request],
) -> Result<Vec<Hold>> {
    let (mut ids, mut orders, mut keys, mut users) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
    for request in requests {
        let take = match request {
            Request::Take(take) => take,
            Request::Step(id, _) => {
                ids.push(id);
                continue;
            }
        };
        orders.extend(&take.order);
        keys.extend((!take.key.is_empty()).then_some((&take.user, &take.key)));
        if rules.max_units_per_user.is_some() {
            users.extend([(&take.user, HoldState::Held.as_str()), (&take.user, HoldState::Confirmed.as_str())]);
        } else if take.order.is_none() && (take.key.is_empty() || rules.max_holds_per_user.is_some()) {
            users.insert((&take.user, HoldState::Held.as_str()));
        }
    }
    let (key_users, keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
    let (users, states): (Vec<_>, Vec<_>) = users.into_iter().unzip();
    // A LIMIT keeps each subquery a probe of its index.
    let holds = sqlx::query_as(
        "SELECT DISTINCT ON (id) * FROM (
             SELECT hold.* FROM unnest($2::text[]) asked, LATERAL (SELECT * FROM holds WHERE id = asked LIMIT 1) hold
             UNION ALL SELECT hold.* FROM unnest($3::text[]) asked,
                 LATERAL (SELECT * FROM holds WHERE order_id = asked AND inventory = $1 ORDER BY order_id LIMIT 1e9) hold
             UNION ALL SELECT hold.* FROM unnest($4::text[], $5::text[]) asked(owner, key), LATERAL (
                 SELECT * FROM holds WHERE (request_key, user_id, inventory) = (key, owner, $1) AND request_key <> '' LIMIT 1
             ) hold
             UNION ALL SELECT hold.* FROM unnest($6::text[], $7::text[]) asked(owner, wanted),
                 LATERAL (SELECT * FROM holds WHERE (user_id, inventory, state) = (owner, $1, wanted) LIMIT 1e9) hold
         ) found WHERE inventory = $1",
    );
    let holds = holds.bind(id).bind(ids).bind(orders).bind(key_users).bind(keys).bind(users).bind(states);
    Ok(holds.fetch_all(connection).await?)
}
