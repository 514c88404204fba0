//! The table where facts wait for Kafka, and the ledger's place in the facts topic.

use std::ops::Range;

use sqlx::{PgConnection, PgPool};
use uuid::Uuid;

use super::record::{Entry, FactReader};
use crate::Result;
use crate::connect::kafka::{Extent, Kafka};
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

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as(sql!(
            "SELECT *, ARRAY(SELECT entry FROM outbox WHERE position IS NOT NULL) AS numbered FROM ledger",
            $rest
        ))
    };
}

#[derive(sqlx::FromRow)]
pub(crate) struct Bookmark {
    pub last_position: i64,
    facts_topic: Option<Uuid>,
    facts_offset: i64,
    pub facts_term: i64,
    /// The last entries, which Kafka may not have yet.
    numbered: Vec<Uuid>,
}

impl Bookmark {
    pub async fn read(connection: &mut PgConnection) -> Result<Self> {
        Ok(select!("").fetch_one(connection).await?)
    }

    pub async fn lock(connection: &mut PgConnection) -> Result<Self> {
        Ok(select!(" FOR UPDATE").fetch_one(connection).await?)
    }

    /// Kafka has had every entry up to this position.
    pub fn published(&self) -> i64 {
        self.last_position - self.numbered.len() as i64
    }

    pub fn lacks(&self, entry: &Entry) -> bool {
        entry.position > self.published() && !self.numbered.contains(&entry.id)
    }

    /// The newest term in the topic, unless that has anything which the ledger lacks.
    pub async fn term_if_level(&self, kafka: &Kafka, extent: &Extent) -> Result<Option<i64>> {
        let Some(unread) = self.unread(extent) else { return Ok(None) };
        let (mut reader, mut term) = (FactReader::new(kafka, unread, self.facts_term), self.facts_term);
        while let Some(stretch) = reader.next().await? {
            if stretch.entries.iter().any(|entry| self.lacks(entry))
                || stretch.snapshots.iter().any(|piece| piece.position > self.last_position)
            {
                return Ok(None);
            }
            term = stretch.term;
        }
        Ok(Some(term))
    }

    /// The records of the facts topic that the ledger may not know. `None` if Kafka has dropped them all.
    pub fn unread(&self, extent: &Extent) -> Option<Range<i64>> {
        let (start, held) =
            (if self.facts_topic == Some(extent.id) { self.facts_offset } else { 0 }, &extent.partitions[0]);
        (start >= held.start || !held.is_empty()).then(|| start.max(held.start)..held.end)
    }

    /// Notes that the ledger has all of `extent`, unless a relay has been further in this term.
    pub async fn begin_term(pool: &PgPool, extent: &Extent, term: i64) -> Result<()> {
        let update = sqlx::query(sql!(
            "UPDATE ledger SET facts_topic = $1, facts_offset = $2, facts_term = $3 WHERE facts_term < $3"
        ));
        Ok(update.bind(extent.id).bind(extent.partitions[0].end).bind(term).execute(pool).await.map(drop)?)
    }

    /// Notes that the topic has every entry up to `position`, and nothing else before `offset`.
    pub async fn advance(
        connection: &mut PgConnection,
        (topic, offset): (Uuid, i64),
        term: i64,
        position: i64,
    ) -> Result<()> {
        sqlx::query(sql!(
            "WITH published AS (DELETE FROM outbox WHERE position <= $4)
             UPDATE ledger SET facts_topic = $1, facts_offset = $2, facts_term = greatest(facts_term, $3),
                 last_position = greatest(last_position, $4)"
        ))
        .bind(topic)
        .bind(offset)
        .bind(term)
        .bind(position)
        .execute(connection)
        .await?;
        Ok(())
    }
}
