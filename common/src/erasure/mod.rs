//! Forgets users: each id is swapped for a random alias, so that counts and histories stay whole.
//!
//! 1. The user is blocked, and the erasure is stored with its alias.
//! 2. Once every place that the user has in a gate is a coupon, the rows get the alias, and then the gates.
//! 3. What the alias has not spent is revoked or released.
//! 4. The block and the erasure are deleted. The id is then in no table, and the next snapshot takes it out of Kafka.
//!
//! Every step can be repeated, so a worker finishes what a gateway has left.

mod dead_letters;
mod facts;
mod places;
mod rename;
mod unspent;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::facts::{Erased, Erasing};
pub(crate) use self::rename::Renamed;
use crate::changes::{self, Difference};
use crate::connect::postgres::sql;
use crate::gate::Holder;
use crate::ids::UserId;
use crate::ledger::{Change, relay};
use crate::time::{self, Time};
use crate::{Error, Result, Stores, random_secret, sha256};

/// For claims to settle, and gates to reopen.
const PATIENCE: Duration = Duration::from_secs(8);
const POLL: Duration = Duration::from_millis(100);
/// A gateway has given up by then.
const UNATTENDED_AFTER: Duration = Duration::from_secs(13);
/// Keeps the largest fact inside a Kafka record.
const USERS_AT_ONCE: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
struct Erasure {
    user_id: UserId,
    alias: UserId,
    /// For its request keys. It is forgotten too, so that no guess at one can be checked.
    salt: String,
    actor: String,
    begun_at: Time,
}

impl Erasure {
    /// What one of its user's holders becomes. The key is as from `erased_key` in SQL.
    fn renamed(&self, Holder { request_key: key, .. }: &Holder) -> Result<Holder> {
        let key = if key.is_empty() { String::new() } else { hex::encode(sha256([&*self.salt, key].concat())) };
        Ok(Holder { user_id: self.alias.clone(), request_key: key.parse()? })
    }
}

/// Each user comes with the actor who asks.
pub async fn erase(stores: &Stores, requests: &[(UserId, String)]) -> Result<()> {
    for requests in requests.chunks(USERS_AT_ONCE) {
        let mut change = stores.ledger.change().await?;
        let new = |(user, actor): &(UserId, String)| Erasure {
            user_id: user.clone(),
            alias: UserId::alias(rand::random()),
            salt: random_secret(),
            actor: actor.clone(),
            begun_at: time::now(),
        };
        let revision = change.next_revision().await?;
        change.record(&Erasing { users: requests.iter().map(new).collect(), revision }).await?;
        let begun = sqlx::query_as(sql!("SELECT * FROM erasures WHERE user_id = ANY($1)"));
        let begun = begun.bind(Vec::from_iter(requests.iter().map(|(user, _)| user))).fetch_all(&mut *change).await?;
        change.commit().await?;
        finish(stores, &begun).await?;
    }
    relay::flush(&stores.ledger).await.map(drop)
}

pub async fn finish_abandoned(stores: &Stores) -> Result<()> {
    let left =
        sqlx::query_as(sql!("SELECT * FROM erasures WHERE begun_at < now() - $1::interval ORDER BY begun_at LIMIT $2"));
    let left = left.bind(UNATTENDED_AFTER).bind(USERS_AT_ONCE as i64).fetch_all(stores.ledger.pool()?).await?;
    if left.is_empty() { Ok(()) } else { finish(stores, &left).await }
}

async fn finish(stores: &Stores, users: &[Erasure]) -> Result<()> {
    let (ledger, began) = (&stores.ledger, Instant::now());
    unspent::leave_waiting_lists(ledger, users).await?;
    places::wait_for_blocks(stores).await?;
    loop {
        match swap_ids(stores, users).await {
            Err(Error::NotReady(_)) if began.elapsed() < PATIENCE => tokio::time::sleep(POLL).await,
            Err(Error::NotReady(why)) => {
                return Err(Error::NotReady(format!("the erasure has begun, and a worker will finish it: {why}")));
            }
            swapped => break swapped?,
        }
    }
    unspent::revoke_and_release(ledger, users).await?;

    let mut change = ledger.change().await?;
    let users = unfinished(&mut change, &Vec::from_iter(users)).await?;
    let erased = |Erasure { alias, actor, .. }: &Erasure| {
        Some((actor.clone(), Difference::between("user.erased", alias, &Value::Null, &json!({ "erased": true }))?))
    };
    changes::log_all(&mut change, users.iter().filter_map(erased).collect()).await?;
    let revision = change.next_revision().await?;
    change.record(&Erased { users, revision }).await?;
    change.commit().await
}

async fn swap_ids(stores: &Stores, users: &[Erasure]) -> Result<()> {
    let places = places::settled(stores, users).await?;
    rename::everywhere(&stores.ledger, users).await?;
    places::rename(stores, places).await
}

/// Locks those that nobody else has ended. After its end, an id is a new user's.
async fn unfinished(change: &mut Change, users: &[&Erasure]) -> Result<Vec<Erasure>> {
    let rows = sqlx::query_as(sql!(
        "SELECT * FROM erasures WHERE user_id = ANY($1) AND alias = ANY($2) ORDER BY user_id FOR UPDATE"
    ));
    let (ids, aliases) = ids_and_aliases(users.iter().copied());
    Ok(rows.bind(ids).bind(aliases).fetch_all(&mut **change).await?)
}

fn ids_and_aliases<'a>(users: impl IntoIterator<Item = &'a Erasure>) -> (Vec<&'a UserId>, Vec<&'a UserId>) {
    users.into_iter().map(|user| (&user.user_id, &user.alias)).unzip()
}
