//! Gives rows their users' aliases, a part of the ledger at a time.
//!
//! A fact names its part, whose lock its transaction holds. So a replay meets the same rows, and nobody writes back
//! an id that was read before.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Erasure, dead_letters, ids_and_aliases, unfinished};
use crate::connect::postgres::sql;
use crate::coupon::histories::Histories;
use crate::coupon::{self, order_ids};
use crate::ids::{InventoryId, OrderId, QueueId, UserId};
use crate::ledger::{Change, Fact, Ledger};
use crate::{Result, inventory, queue};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    /// Coupons, refusals and dead letters. The block keeps new ones away.
    Claims,
    Orders(Vec<OrderId>),
    Inventory(InventoryId),
    Queue(QueueId),
    Draw(i64),
    /// Its digest, and some of its pages.
    Audience(String, Vec<i32>),
}

#[derive(Serialize, Deserialize)]
pub struct Renamed {
    part: Part,
    users: Vec<Erasure>,
}

/// A statement in which `given` is the erasures, and $2 their users.
macro_rules! with_given {
    ($($rest:literal)+) => {
        sql!("WITH given AS (SELECT * FROM jsonb_populate_recordset(NULL::erasures, $1))", $($rest),+)
    };
}

impl Fact for Renamed {
    const KIND: &str = "renamed";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let statement =
            |text: &'static str| sqlx::query(text).bind(Json(&self.users)).bind(ids_and_aliases(&self.users).0);
        let rename = match &self.part {
            Part::Claims => {
                dead_letters::rename(connection, &self.users).await?;
                statement(with_given!(
                    ", own AS (
                         UPDATE coupons SET user_id = alias, request_key = erased_key(salt, request_key), last_step = last_step - 'reason'
                         FROM given WHERE generation = ANY(ARRAY(SELECT generate_series(0, max(generation)) FROM campaigns))
                             AND coupons.user_id = ANY($2) AND coupons.user_id = given.user_id
                         RETURNING code
                     ), steps AS (UPDATE coupon_steps SET step = step - 'reason' WHERE code = ANY(ARRAY(TABLE own)) AND step ? 'reason')
                     UPDATE refusals SET user_id = alias, request_key = erased_key(salt, request_key), detail = NULL
                     FROM given WHERE refusals.user_id = ANY($2) AND refusals.user_id = given.user_id"
                ))
            }
            Part::Orders(ids) => statement(with_given!(
                " UPDATE orders SET user_id = alias, body = (body::jsonb || jsonb_build_object('user_id', alias))::json
                 FROM given WHERE id = ANY($3) AND orders.user_id = ANY($2) AND orders.user_id = given.user_id"
            ))
            .bind(ids),
            Part::Inventory(id) => statement(with_given!(
                " UPDATE holds SET user_id = alias, request_key = erased_key(salt, request_key), extension_keys = '[]',
                     refunds = (
                         SELECT json_agg(refund || jsonb_build_object('key', erased_key(salt, refund ->> 'key')))
                         FROM jsonb_array_elements(refunds::jsonb) refund
                     )
                 FROM given WHERE inventory = $3 AND holds.user_id = ANY($2) AND holds.user_id = given.user_id"
            ))
            .bind(id),
            Part::Queue(id) => statement(with_given!(
                " UPDATE queue_entries entry SET user_id = alias
                 FROM given WHERE queue = $3 AND entry.user_id = ANY($2) AND entry.user_id = given.user_id"
            ))
            .bind(id),
            Part::Draw(id) => statement(with_given!(
                " UPDATE draw_entries entry SET user_id = alias FROM given
                 WHERE draw = $3 AND entry.user_id = given.user_id
                     AND id = ANY(ARRAY(SELECT entry_id(entry_key, asked) FROM draws, unnest($2::text[]) asked WHERE draws.id = $3))"
            ))
            .bind(id),
            Part::Audience(digest, pages) => statement(with_given!(
                " UPDATE audiences SET user_ids = ARRAY(
                     SELECT coalesce(alias, listed) FROM unnest(user_ids) WITH ORDINALITY all_of(listed, place)
                     LEFT JOIN given ON user_id = listed ORDER BY place
                 ) WHERE digest = $3 AND page = ANY($4) AND cardinality($2::text[]) > 0"
            ))
            .bind(digest)
            .bind(pages),
        };
        Ok(rename.execute(connection).await.map(drop)?)
    }
}

impl Part {
    async fn lock(&self, change: &mut Change, users: &[Erasure]) -> Result<()> {
        match self {
            Self::Claims => {
                let codes = coupon::read::codes_of(change, &ids_and_aliases(users).0).await?;
                Histories::lock_without_balances(change, &Vec::from_iter(codes.iter().map(|code| &**code)))
                    .await
                    .map(drop)
            }
            Self::Orders(ids) => order_ids::lock(change, &Vec::from_iter(ids)).await,
            Self::Inventory(id) => inventory::store::lock(change, id).await.map(drop),
            Self::Queue(id) => queue::store::lock(change, id).await.map(drop),
            Self::Draw(_) | Self::Audience(..) => Ok(()),
        }
    }
}

/// The other parts that have any of the users $1, each with those. Audiences have no index, and are read whole.
const PARTS: &str = sql!(
    r#"WITH asked AS (SELECT unnest($1::text[]) COLLATE "C" AS user_id)
       SELECT jsonb_build_object('orders', array_agg(id)), array_agg(DISTINCT user_id)
       FROM (SELECT id, user_id, row_number() OVER () / 1000 AS lot FROM orders WHERE user_id = ANY($1)) own GROUP BY lot
       UNION ALL SELECT jsonb_build_object('inventory', inventory), array_agg(DISTINCT user_id)
       FROM holds WHERE user_id = ANY($1) GROUP BY inventory
       UNION ALL SELECT jsonb_build_object('queue', queue), array_agg(user_id)
       FROM queue_entries WHERE queue = ANY(ARRAY(SELECT id FROM queues)) AND user_id = ANY($1) GROUP BY queue
       UNION ALL SELECT jsonb_build_object('draw', id), array_agg(user_id) FROM draws, asked
       WHERE user_id = (SELECT user_id FROM draw_entries WHERE draw = draws.id AND id = entry_id(entry_key, asked.user_id)) GROUP BY id
       UNION ALL SELECT jsonb_build_object('audience', jsonb_build_array(digest, array_agg(DISTINCT page))), array_agg(DISTINCT user_id)
       FROM (SELECT digest, page, unnest(user_ids) AS user_id FROM audiences) listed
       WHERE (user_id IN (TABLE asked)) IS TRUE GROUP BY digest, page / 50"#
);

pub(super) async fn everywhere(ledger: &Ledger, users: &[Erasure]) -> Result<()> {
    let by_id = HashMap::<_, _>::from_iter(users.iter().map(|user| (&user.user_id, user)));
    rename(ledger, Part::Claims, Vec::from_iter(users)).await?;
    let parts = sqlx::query_as::<_, (Json<Part>, Vec<UserId>)>(PARTS).bind(ids_and_aliases(users).0);
    for (Json(part), ids) in parts.fetch_all(ledger.pool()?).await? {
        rename(ledger, part, ids.iter().map(|id| by_id[id]).collect()).await?;
    }
    Ok(())
}

async fn rename(ledger: &Ledger, part: Part, users: Vec<&Erasure>) -> Result<()> {
    let mut change = ledger.change().await?;
    let users = unfinished(&mut change, &users).await?;
    part.lock(&mut change, &users).await?;
    change.record(&Renamed { part, users }).await?;
    change.commit().await
}
