//! Carries facts from the outbox to the facts topic, in order.
//!
//! Positions are committed before their entries are published. So the topic can be ahead of the
//! ledger only if the ledger lost commits, which is how a restore is noticed.

use std::time::Duration;

use futures_util::future::try_join_all;
use uuid::Uuid;

use super::outbox::{self, Bookmark, ENTRY_BYTES};
use super::record;
use super::{Change, Ledger};
use crate::connect::kafka::Topic;
use crate::connect::postgres::sql;
use crate::{Error, Result, Server};

/// Below the time for which a transaction may sit idle, as this one waits for Kafka under a lock.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(3);
const WAIT_FOR_OTHER_RELAY: Duration = Duration::from_millis(10);
const MAX_ENTRIES: i64 = 1000;

/// Returns once Kafka has every fact that was committed before the call.
pub async fn flush(ledger: &Ledger) -> Result<()> {
    let pool = ledger.pool_for_relay()?;
    let Some(last): Option<i64> = sqlx::query_scalar(sql!("SELECT max(id) FROM outbox")).fetch_one(pool).await? else {
        return Ok(());
    };
    loop {
        if run_once(ledger).await? == 0 {
            tokio::time::sleep(WAIT_FOR_OTHER_RELAY).await;
        }
        let first: Option<i64> = sqlx::query_scalar(sql!("SELECT min(id) FROM outbox")).fetch_one(pool).await?;
        if first.is_none_or(|first| first > last) {
            return Ok(());
        }
    }
}

/// Like [`flush`], and the ledger's bookmark is then past all that the topic had before the call.
pub(crate) async fn move_bookmark(ledger: &Ledger) -> Result<()> {
    let mut change = ledger.change().await?;
    outbox::enqueue(&mut change, &[String::new()]).await?;
    change.commit().await?;
    flush(ledger).await
}

/// For how long the oldest fact has been waiting.
pub async fn delay(ledger: &Ledger) -> Result<Duration> {
    let oldest = sqlx::query_scalar(sql!(
        "SELECT extract(epoch FROM now() - queued_at)::float8 FROM outbox ORDER BY id LIMIT 1"
    ));
    let seconds: Option<f64> = oldest.fetch_optional(ledger.pool_for_relay()?).await?;
    Ok(Duration::from_secs_f64(seconds.unwrap_or(0.0).max(0.0)))
}

/// Publishes one record. Returns how many entries it held: none while another process relays.
async fn run_once(ledger: &Ledger) -> Result<usize> {
    let topic = ledger.guard.kafka.describe(Topic::Facts).await?.id;
    let Some(numbering) = try_lock(ledger).await? else { return Ok(0) };
    number(numbering).await?;

    let Some(mut change) = try_lock(ledger).await? else { return Ok(0) };
    let entries: Vec<(i64, Uuid, String)> =
        sqlx::query_as(sql!("SELECT position, entry, facts FROM outbox WHERE position IS NOT NULL ORDER BY position"))
            .fetch_all(&mut *change)
            .await?;
    let Some(&(last, ..)) = entries.last() else { return Ok(0) };
    let term = term_of(ledger).await?;
    let parts = record::encode(term, &entries)
        .into_iter()
        .map(|part| ledger.guard.kafka.publish(Topic::Facts, "", part.as_bytes()));
    let offsets = Server::Kafka.within(PUBLISH_TIMEOUT, try_join_all(Vec::from_iter(parts))).await?;
    if !offsets.is_sorted() {
        return Err(Error::Kafka("the parts of a record changed places".into()));
    }
    if term_of(ledger).await? != term {
        return Err(Error::NotReady("the writer changed while facts were published".into()));
    }
    Bookmark::advance(&mut change, (topic, offsets[offsets.len() - 1] + 1), term, last).await?;
    change.commit().await?;
    Ok(entries.len())
}

async fn term_of(ledger: &Ledger) -> Result<i64> {
    match ledger.guard.last_term() {
        Some(term) => Ok(term),
        None => ledger.guard.term().await,
    }
}

async fn try_lock(ledger: &Ledger) -> Result<Option<Change>> {
    let mut change = ledger.change_for_relay().await?;
    let locked = sqlx::query(sql!("SELECT FROM ledger FOR UPDATE SKIP LOCKED")).fetch_optional(&mut *change).await?;
    Ok(locked.map(|_| change))
}

/// Numbers one record's worth of entries, unless the last such group is still unpublished.
async fn number(mut change: Change) -> Result<()> {
    sqlx::query(sql!(
        "WITH waiting AS (
             SELECT id, row_number() OVER earlier AS place, sum(bytes) OVER earlier AS total
             FROM (SELECT id, bytes FROM outbox ORDER BY id LIMIT $1) oldest
             WHERE NOT EXISTS (SELECT FROM outbox WHERE position IS NOT NULL)
             WINDOW earlier AS (ORDER BY id)
         ), numbered AS (
             UPDATE outbox SET position = (SELECT last_position FROM ledger) + place
             FROM waiting WHERE outbox.id = waiting.id AND (place = 1 OR total <= $2)
             RETURNING 1
         )
         UPDATE ledger SET last_position = last_position + (SELECT count(*) FROM numbered)"
    ))
    .bind(MAX_ENTRIES)
    .bind(ENTRY_BYTES as i64)
    .execute(&mut *change)
    .await?;
    change.commit().await
}
