//! Whether the facts topic alone could fill an empty database.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::outbox::Bookmark;
use super::record::FactReader;
use super::{Fact, Ledger};
use crate::Result;
use crate::connect::kafka::Topic;
use crate::connect::postgres::sql;

/// From this offset on, the topic has a whole snapshot and all that came after it.
#[derive(Serialize, Deserialize)]
pub struct Compacted {
    pub topic: Uuid,
    pub offset: i64,
}

impl Fact for Compacted {
    const KIND: &str = "compacted";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let update = sqlx::query(sql!(
            "UPDATE ledger SET snapshot_topic = $1, snapshot_offset = $2
             WHERE snapshot_topic IS DISTINCT FROM $1 OR snapshot_offset < $2"
        ));
        Ok(update.bind(self.topic).bind(self.offset).execute(connection).await.map(drop)?)
    }
}

/// It still has a snapshot, or begins with the first entry.
pub async fn is_topic_whole(ledger: &Ledger) -> Result<bool> {
    let (kafka, mut connection) = (&ledger.guard.kafka, ledger.pool()?.acquire().await?);
    let published = Bookmark::read(&mut connection).await?.published();
    let extent = kafka.extent(Topic::Facts).await?;
    let held = extent.partitions[0].clone();
    let snapshot = sqlx::query(sql!("SELECT FROM ledger WHERE snapshot_topic = $1 AND snapshot_offset >= $2"));
    if snapshot.bind(extent.id).bind(held.start).fetch_optional(&mut *connection).await?.is_some() {
        return Ok(true);
    }
    let mut reader = FactReader::new(kafka, held, 0);
    while let Some(stretch) = reader.next().await? {
        if let Some(first) = stretch.entries.first() {
            return Ok(first.position == 1);
        }
    }
    Ok(published == 0)
}
