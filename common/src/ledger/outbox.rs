//! The table where facts wait for Kafka, and the ledger's place in the facts topic.

use std::ops::Range;

use sqlx::PgConnection;
use uuid::Uuid;

use crate::Result;
use crate::connect::kafka::Extent;
use crate::connect::postgres::sql;

/// An entry, and a record of several, stays near this size. One large fact may take it past.
pub(crate) const ENTRY_BYTES: usize = 512 << 10;

/// Stores facts, already in JSON, as one entry unless they are too large for one.
pub(crate) async fn enqueue(connection: &mut PgConnection, mut facts: &[String]) -> Result<()> {
    while !facts.is_empty() {
        let mut bytes = 0;
        let fitting = facts.iter().take_while(|fact| {
            bytes += fact.len();
            bytes <= ENTRY_BYTES
        });
        let (entry, rest) = facts.split_at(fitting.count().max(1));
        sqlx::query(sql!("INSERT INTO outbox (entry, bytes, facts) VALUES ($1, octet_length($2), $2)"))
            .bind(Uuid::new_v4())
            .bind(entry.join(","))
            .execute(&mut *connection)
            .await?;
        facts = rest;
    }
    Ok(())
}

#[derive(sqlx::FromRow)]
pub(crate) struct Bookmark {
    pub position: i64,
    facts_topic: Option<Uuid>,
    facts_offset: i64,
}

impl Bookmark {
    pub async fn read(connection: &mut PgConnection) -> Result<Self> {
        Ok(sqlx::query_as(sql!("SELECT * FROM ledger")).fetch_one(connection).await?)
    }

    pub async fn lock(connection: &mut PgConnection) -> Result<Self> {
        Ok(sqlx::query_as(sql!("SELECT * FROM ledger FOR UPDATE")).fetch_one(connection).await?)
    }

    /// The records of the facts topic that the ledger may not know. `None` if Kafka has dropped them all.
    pub fn unread(&self, extent: &Extent) -> Option<Range<i64>> {
        let (start, held) =
            (if self.facts_topic == Some(extent.id) { self.facts_offset } else { 0 }, &extent.partitions[0]);
        (start >= held.start || !held.is_empty()).then(|| start.max(held.start)..held.end)
    }

    /// Notes that the topic has every entry up to `position`, and nothing else before `offset`.
    pub async fn advance(connection: &mut PgConnection, topic: Uuid, offset: i64, position: i64) -> Result<()> {
        sqlx::query(sql!(
            "WITH published AS (DELETE FROM outbox WHERE position <= $3)
             UPDATE ledger SET facts_topic = $1, facts_offset = $2, position = greatest(position, $3)"
        ))
        .bind(topic)
        .bind(offset)
        .bind(position)
        .execute(connection)
        .await?;
        Ok(())
    }
}
