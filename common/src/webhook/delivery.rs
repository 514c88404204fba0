//! The queue of events for each webhook, which is also its delivery log.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::Webhook;
use crate::connect::postgres::sql;
use crate::event::Event;
use crate::ids::EventId;
use crate::ledger::Ledger;
use crate::page::{Page, Paging};
use crate::text::{json, words};
use crate::time::Time;
use crate::{Error, Result};

const FIRST_RETRY: Duration = Duration::from_secs(2);
pub(super) const LONGEST_RETRY: Duration = Duration::from_secs(2 * 3600);
const RETRY_FOR: Duration = Duration::from_secs(24 * 3600);
const KEEP_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const PRUNE_BATCH: i64 = 10_000;

words!(DeliveryState { Pending = "pending", Delivered = "delivered", Failed = "failed" });

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub at: Time,
    pub status: Option<u16>,
    pub error: Option<String>,
}

impl Attempt {
    pub fn has_delivered(&self) -> bool {
        self.status.is_some_and(|status| (200..300).contains(&status))
    }
}

#[derive(Serialize, sqlx::FromRow, JsonSchema)]
pub struct Delivery {
    #[serde(skip)]
    id: i64,
    /// The event's id, which is also the `webhook-id` header.
    #[serde(rename = "id")]
    pub event_id: String,
    pub event_type: String,
    pub state: DeliveryState,
    pub queued_at: Time,
    pub next_try_at: Option<Time>,
    #[sqlx(json)]
    pub attempts: Vec<Attempt>,
    /// The body that is sent.
    pub payload: String,
    #[serde(skip)]
    failures: i32,
}

pub(crate) async fn queue(connection: &mut PgConnection, events: &[Event]) -> Result<()> {
    let wanted: Vec<String> = sqlx::query_scalar(sql!("SELECT DISTINCT unnest(events) FROM webhooks WHERE enabled"))
        .fetch_all(&mut *connection)
        .await?;
    let events = events.iter().filter(|event| wanted.iter().any(|kind| kind == event.kind.as_str()));
    let (ids, kinds, payloads): (Vec<_>, Vec<_>, Vec<_>) =
        events.map(|event| (&*event.id, event.kind.as_str(), &*event.json)).collect();
    if ids.is_empty() {
        return Ok(());
    }
    sqlx::query(sql!(
        "INSERT INTO deliveries (webhook, event_id, event_type, payload)
         SELECT webhooks.id, event.id, kind, payload
         FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY AS event(id, kind, payload, place)
         JOIN webhooks ON enabled AND kind = ANY(events) ORDER BY place ON CONFLICT DO NOTHING"
    ))
    .bind(ids)
    .bind(kinds)
    .bind(payloads)
    .execute(connection)
    .await?;
    Ok(())
}

pub async fn webhooks_with_work(ledger: &Ledger) -> Result<Vec<Webhook>> {
    let query = sql!(
        "SELECT * FROM webhooks WHERE enabled AND coalesce(backing_off_until <= now(), true) AND
        (SELECT min(next_try_at) FROM deliveries WHERE webhook = webhooks.id AND state = 'pending') <= now()"
    );
    Ok(sqlx::query_as(query).fetch_all(ledger.pool()?).await?)
}

/// Takes due deliveries for `lease`. If the taker dies, they fall due again after it. There are none for a webhook
/// that is no longer as the taker knows it.
pub async fn take(ledger: &Ledger, webhook: &Webhook, most: usize, lease: Duration) -> Result<Vec<Delivery>> {
    let mut change = ledger.change().await?;
    let taken = sqlx::query_as(sql!(
        "UPDATE deliveries SET next_try_at = now() + $3 WHERE id = ANY(ARRAY(
             SELECT id FROM deliveries WHERE webhook = $1 AND state = 'pending' AND next_try_at <= now()
                 AND (SELECT enabled AND (url, secret) = ($4, $5) AND coalesce(backing_off_until <= now(), true) FROM webhooks WHERE id = $1)
             ORDER BY next_try_at LIMIT $2 FOR UPDATE SKIP LOCKED
         )) RETURNING *"
    ));
    let taken = taken
        .bind(webhook.id)
        .bind(most as i64)
        .bind(lease)
        .bind(&webhook.url)
        .bind(&webhook.secret)
        .fetch_all(&mut *change)
        .await?;
    change.commit().await.map(|()| taken)
}

/// Logs the attempts, and schedules a retry for each that got no 2xx, until a day has passed.
pub async fn record(ledger: &Ledger, attempts: &[(Delivery, Attempt)]) -> Result<()> {
    let outcome = |(delivery, attempt): &(Delivery, Attempt)| {
        (delivery.id, json(attempt), attempt.has_delivered(), retry_pause(delivery.failures).as_secs_f64())
    };
    let (ids, logs, delivered, pauses): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = attempts.iter().map(outcome).collect();
    let mut change = ledger.change().await?;
    sqlx::query(
        sql!("UPDATE deliveries SET attempts = attempts || log::jsonb, failures = failures + (NOT delivered)::int,
             state = CASE WHEN delivered THEN 'delivered' WHEN now() < queued_at + $5 THEN 'pending' ELSE 'failed' END,
             next_try_at = CASE WHEN NOT delivered AND now() < queued_at + $5 THEN now() + make_interval(secs => pause) END
         FROM unnest($1::bigint[], $2::text[], $3::bool[], $4::float8[]) AS outcome(id, log, delivered, pause)
         WHERE deliveries.id = outcome.id AND deliveries.id = ANY($1) AND state <> 'delivered'"),
    )
    .bind(ids)
    .bind(logs)
    .bind(delivered)
    .bind(pauses)
    .bind(RETRY_FOR)
    .execute(&mut *change)
    .await?;
    change.commit().await
}

/// Triples each time. The jitter keeps a receiver that comes back from meeting all retries at once.
pub(super) fn retry_pause(earlier_failures: i32) -> Duration {
    FIRST_RETRY
        .saturating_mul(3_u32.saturating_pow(earlier_failures as u32))
        .min(LONGEST_RETRY)
        .mul_f64(rand::random_range(0.8..1.2))
}

/// Newest first.
pub async fn list(ledger: &Ledger, webhook: Uuid, paging: &Paging) -> Result<Page<Delivery>> {
    super::get(ledger, webhook).await?;
    let query =
        sqlx::query_as(sql!("SELECT * FROM deliveries WHERE webhook = $1 AND id < $2 ORDER BY id DESC LIMIT $3"));
    let query = query.bind(webhook).bind(paging.after::<i64>()?.unwrap_or(i64::MAX)).bind(paging.fetch());
    Ok(paging.page(query.fetch_all(ledger.pool()?).await?, |delivery: &Delivery| delivery.id))
}

/// Queues it again under the same id, with a new day of retries.
pub async fn resend(ledger: &Ledger, webhook: Uuid, event_id: &EventId) -> Result<Delivery> {
    let mut change = ledger.change().await?;
    let update = sqlx::query_as(sql!(
        "UPDATE deliveries SET state = 'pending', failures = 0, queued_at = now(), next_try_at = now()
         WHERE webhook = $1 AND event_id = $2 RETURNING *"
    ));
    let delivery = update.bind(webhook).bind(event_id).fetch_optional(&mut *change).await?;
    change.commit().await?;
    delivery.ok_or_else(|| Error::NotFound(format!("the webhook {webhook} has no delivery `{event_id}`")))
}

/// Gives up on some that have waited a day for their receiver, and forgets a batch of old ones. Returns how many of those.
pub async fn prune(ledger: &Ledger) -> Result<u64> {
    let give_up = sqlx::query(sql!(
        "UPDATE deliveries SET state = 'failed', next_try_at = NULL WHERE id = ANY(ARRAY(
             SELECT id FROM deliveries WHERE webhook = ANY(ARRAY(SELECT id FROM webhooks WHERE backoffs > 0 OR NOT enabled))
                 AND state = 'pending' AND queued_at < now() - $1::interval LIMIT $2 FOR UPDATE SKIP LOCKED
         ))"
    ));
    give_up.bind(RETRY_FOR).bind(PRUNE_BATCH).execute(ledger.pool()?).await?;
    let delete = sqlx::query(
        sql!("DELETE FROM deliveries WHERE id = ANY(ARRAY(
             SELECT id FROM deliveries WHERE state <> 'pending' AND queued_at < now() - $1::interval LIMIT $2 FOR UPDATE SKIP LOCKED
         ))"),
    );
    Ok(delete.bind(KEEP_FOR).bind(PRUNE_BATCH).execute(ledger.pool()?).await?.rows_affected())
}
