//! How far each partition of the claims topic is settled. Kept in the ledger, so that it commits with
//! the rows and is restored with them.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

use crate::connect::kafka::{Extent, Kafka, Topic};
use crate::connect::postgres::sql;
use crate::ledger::{Change, Fact, Ledger};
use crate::{Error, Result, Stores};

#[derive(Debug, Serialize, Deserialize)]
pub struct Settled {
    pub topic: Uuid,
    pub partition: i32,
    pub next: i64,
}

impl Fact for Settled {
    const KIND: &str = "settled";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(sql!(
            "INSERT INTO offsets VALUES ($1, $2, $3) ON CONFLICT (topic, partition) DO UPDATE SET next = $3"
        ))
        .bind(self.topic)
        .bind(self.partition)
        .bind(self.next)
        .execute(connection)
        .await?;
        Ok(())
    }
}

pub struct Offsets(HashMap<i32, i64>);

impl Offsets {
    pub async fn read(ledger: &Ledger, topic: Uuid) -> Result<Self> {
        Self::read_in(ledger.pool()?, topic).await
    }

    pub(crate) async fn read_in(executor: impl PgExecutor<'_>, topic: Uuid) -> Result<Self> {
        let rows = sqlx::query_as(sql!("SELECT partition, next FROM offsets WHERE topic = $1")).bind(topic);
        Ok(Self(rows.fetch_all(executor).await?.into_iter().collect()))
    }

    pub fn next(&self, partition: i32) -> i64 {
        self.0.get(&partition).copied().unwrap_or(0)
    }

    /// What is left of `extent`, for each partition that has anything left.
    pub fn unsettled(&self, extent: &Extent) -> Vec<(i32, Range<i64>)> {
        let left = (0..).zip(&extent.partitions).map(|(partition, held)| (partition, self.next(partition)..held.end));
        left.filter(|(_, offsets)| !offsets.is_empty()).collect()
    }

    /// Like [`Offsets::unsettled`], without the records that Kafka has deleted. That can leave a range empty.
    pub fn readable(&self, extent: &Extent) -> Vec<(i32, Range<i64>)> {
        let held = |(partition, left): (i32, Range<i64>)| {
            (partition, left.start.max(extent.partitions[partition as usize].start)..left.end)
        };
        self.unsettled(extent).into_iter().map(held).collect()
    }

    /// How many records a worker has yet to settle.
    pub fn waiting(&self, extent: &Extent) -> i64 {
        self.readable(extent).iter().map(|(_, left)| (left.end - left.start).max(0)).sum()
    }
}

/// How many records of the claims topic are not settled.
pub async fn unsettled_records(stores: &Stores) -> Result<i64> {
    let extent = stores.kafka.extent(Topic::Claims).await?;
    Ok(Offsets::read(&stores.ledger, extent.id).await?.waiting(&extent))
}

/// The partition's next offset, locked: a second consumer of the same records waits here.
pub(crate) async fn lock(change: &mut Change, topic: Uuid, partition: i32) -> Result<i64> {
    let next = sqlx::query_scalar(sql!(
        "INSERT INTO offsets VALUES ($1, $2, 0)
         ON CONFLICT (topic, partition) DO UPDATE SET next = offsets.next RETURNING next"
    ));
    Ok(next.bind(topic).bind(partition).fetch_one(&mut **change).await?)
}

/// Starts over on each partition that ends before the ledger's offset, as when a lone broker lost its
/// tail in a power cut. New claims would be skipped otherwise; old ones are only redeliveries.
pub async fn rewind_truncated(ledger: &Ledger, before: &Offsets, extent: &Extent) -> Result<()> {
    for (partition, held) in
        (0..).zip(&extent.partitions).filter(|(partition, held)| before.next(*partition) > held.end)
    {
        tracing::error!(partition, "Kafka has lost records that it acknowledged; reading the partition again");
        let mut change = ledger.change().await?;
        change.record(&Settled { topic: extent.id, partition, next: held.start }).await?;
        change.commit().await?;
    }
    Ok(())
}

/// Asked after a fetch, so that a recreated topic's records never count under the old one's offsets.
pub async fn require_same_topic(kafka: &Kafka, topic: Uuid) -> Result<()> {
    let is_same = kafka.describe(Topic::Claims).await?.id == topic;
    is_same.then_some(()).ok_or_else(|| Error::NotReady("the claims topic was recreated".into()))
}
