//! The backlogs that an operator watches.

use schemars::JsonSchema;
use serde::Serialize;

use crate::claim::offsets;
use crate::connect::postgres::sql;
use crate::ids::CampaignId;
use crate::ledger::{heartbeat, relay};
use crate::{Result, Stores};

#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Vitals {
    /// Records of the claims topic that no worker has settled. Each is one gate batch.
    #[sqlx(skip)]
    pub unsettled_records: i64,
    /// Transactions whose facts Kafka does not have yet. A restore would lose them.
    pub unrelayed_entries: i64,
    /// For how long the oldest of them has been waiting.
    #[sqlx(skip)]
    pub unrelayed_seconds: f64,
    /// Whether a worker has given a sign of life in the last 10 s.
    #[sqlx(skip)]
    pub worker_running: bool,
    /// Records of the facts topic whose events have not gone out.
    pub unannounced_records: i64,
    pub dead_letters: i64,
    /// Webhook deliveries that are due, counted up to 100,000.
    pub due_deliveries: i64,
    /// The webhooks whose receiver is failing, or did not take the delivery that is next or was last.
    pub failing_webhooks: Vec<uuid::Uuid>,
}

pub async fn read(stores: &Stores) -> Result<Vitals> {
    let vitals = sqlx::query_as(
        sql!("SELECT (SELECT count(*) FROM outbox) AS unrelayed_entries,
                facts_offset - coalesce(next, 0) AS unannounced_records,
                (SELECT count(*) FROM dead_letters WHERE state <> 'retried') AS dead_letters,
                (SELECT count(*) FROM (SELECT FROM deliveries WHERE state = 'pending' AND next_try_at <= now() LIMIT 100000) due)
                    AS due_deliveries,
                ARRAY(SELECT id FROM webhooks WHERE enabled AND (backoffs > 0
                    OR (SELECT failures > 0 FROM deliveries WHERE webhook = webhooks.id AND state = 'pending'
                        ORDER BY queued_at LIMIT 1)
                    OR (SELECT state = 'failed' FROM deliveries WHERE webhook = webhooks.id ORDER BY id DESC LIMIT 1)))
                    AS failing_webhooks
         FROM ledger LEFT JOIN offsets ON topic = facts_topic"),
    );
    let vitals = vitals.fetch_one(stores.ledger.pool()?).await?;
    Ok(Vitals {
        unsettled_records: offsets::unsettled_records(stores).await?,
        unrelayed_seconds: relay::delay(&stores.ledger).await?.as_secs_f64(),
        worker_running: heartbeat::is_any_worker_running(&stores.ledger).await? == Some(true),
        ..vitals
    })
}

/// Of the live campaigns that changed last, which bounds the number of series.
pub async fn stock_left(stores: &Stores) -> Result<Vec<(CampaignId, i64)>> {
    let live = sqlx::query_as::<_, (CampaignId, i64, i64, i64)>(sql!(
        "SELECT id, epoch, least(quantity, pooled), issued FROM campaigns
         WHERE NOT archived AND switch IN ('running', 'paused') ORDER BY changed_at DESC LIMIT 100"
    ));
    let left = async |(id, epoch, stock, issued): (CampaignId, i64, i64, i64)| {
        let admitted = stores.gates.current(&id, epoch).await.map_or(0, |gate| gate.admitted);
        (id, (stock - admitted.max(issued)).max(0))
    };
    Ok(futures_util::future::join_all(live.fetch_all(stores.ledger.pool()?).await?.into_iter().map(left)).await)
}
