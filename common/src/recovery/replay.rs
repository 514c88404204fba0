//! Brings a restored or empty database up to date from Kafka: first the facts, then the claims that
//! have no outcome yet.

use serde::de::IgnoredAny;
use uuid::Uuid;

use crate::claim::offsets::Offsets;
use crate::claim::settle::Tally;
use crate::connect::kafka::{Reader, Record, Topic};
use crate::connect::postgres::sql;
use crate::facts::AnyFact;
use crate::ledger::outbox::Bookmark;
use crate::ledger::record::{self, Entry};
use crate::ledger::{relay, require_whole};
use crate::rebuild::catch_up;
use crate::{Error, Result, Stores};

#[derive(Debug, Default, Clone, Copy)]
pub struct Replayed {
    /// Outbox entries that the ledger did not have. Each is one of its transactions.
    pub entries: usize,
    /// Coupons in those entries, each with the code that it had.
    pub coupons: usize,
}

pub struct Replay<'a> {
    stores: &'a Stores,
    topic: Uuid,
    position: i64,
    offsets: std::ops::Range<i64>,
}

impl<'a> Replay<'a> {
    /// Finds where the ledger ends.
    pub async fn plan(stores: &'a Stores) -> Result<Self> {
        let extent = stores.kafka.extent(Topic::Facts).await?;
        let mut transaction = stores.ledger.begin_unguarded().await?;
        require_whole(&mut transaction).await?;
        let bookmark = Bookmark::read(&mut transaction).await?;
        let offsets = bookmark.unread(&extent).ok_or_else(|| gap(bookmark.position, "has none left"))?;
        Ok(Self { stores, topic: extent.id, position: bookmark.position, offsets })
    }

    /// How many records of the facts topic there are to read.
    pub fn records(&self) -> u64 {
        (self.offsets.end - self.offsets.start).max(0) as u64
    }

    /// Counts what [`Replay::apply`] would add, and finds any gap, without writing.
    pub async fn survey(&self, on_records: impl Fn(u64)) -> Result<Replayed> {
        let (mut reader, mut position, mut total) = (self.reader(), self.position, Replayed::default());
        while let Some(records) = reader.next().await? {
            for entry in new_entries::<Vec<AnyFact>>(&records, &mut position)? {
                total.count(&entry.facts);
            }
            on_records(records.len() as u64);
        }
        Ok(total)
    }

    /// Applies the facts. It can be stopped anywhere, and run twice at once.
    pub async fn apply(&self, on_records: impl Fn(u64)) -> Result<Replayed> {
        // A gap is refused before anything is written.
        let (mut reader, mut position) = (self.reader(), self.position);
        while let Some(records) = reader.next().await? {
            new_entries::<IgnoredAny>(&records, &mut position)?;
        }

        let (mut reader, mut total) = (self.reader(), Replayed::default());
        while let Some(records) = reader.next().await? {
            self.apply_records(&records, &mut total).await?;
            on_records(records.len() as u64);
        }
        Ok(total)
    }

    async fn apply_records(&self, records: &[Record], total: &mut Replayed) -> Result<()> {
        let mut transaction = self.stores.ledger.begin_unguarded().await?;
        let mut position = Bookmark::lock(&mut transaction).await?.position;
        let entries = new_entries::<Vec<AnyFact>>(records, &mut position)?;
        let (Some(last), false) = (records.last(), entries.is_empty()) else { return Ok(()) };

        // An entry that was still in the outbox at the time of the backup is in its tables too.
        let ids: Vec<_> = entries.iter().map(|entry| entry.id).collect();
        let known: Vec<Uuid> = sqlx::query_scalar(sql!("DELETE FROM outbox WHERE entry = ANY($1) RETURNING entry"))
            .bind(ids)
            .fetch_all(&mut *transaction)
            .await?;
        // Deliveries are no facts. So that none is lost, the events since the backup are announced again.
        let has_webhooks = sqlx::query(sql!("SELECT FROM webhooks")).fetch_optional(&mut *transaction).await?.is_some();
        let is_announcement = |fact: &AnyFact| matches!(fact, AnyFact::Settled(settled) if settled.topic == self.topic);
        for entry in entries.iter().filter(|entry| !known.contains(&entry.id)) {
            for fact in entry.facts.iter().filter(|fact| !(has_webhooks && is_announcement(fact))) {
                fact.apply(&mut transaction).await.map_err(explained)?;
            }
            total.count(&entry.facts);
        }
        // Even if this server's clock is behind the last one's.
        sqlx::query(sql!(
            "UPDATE revision SET latest = greatest(
                 latest, (SELECT max(revision) FROM campaigns), (SELECT max(revision) FROM inventories),
                 (SELECT max(revision) FROM api_keys), (SELECT max(revision) FROM blocked_users))"
        ))
        .execute(&mut *transaction)
        .await?;
        Bookmark::advance(&mut transaction, self.topic, last.offset + 1, position).await?;
        Ok(transaction.commit().await?)
    }

    /// After the facts: settles the claims that they do not account for.
    pub async fn settle_the_rest(&self) -> Result<Tally> {
        let stores = self.stores;
        stores.ledger.check().await?;
        let extent = stores.kafka.extent(Topic::Claims).await?;
        for (partition, unsettled) in Offsets::read(&stores.ledger, extent.id).await?.unsettled(&extent) {
            let oldest = extent.partitions[partition as usize].start;
            if unsettled.start < oldest {
                return Err(Error::Unreadable(format!(
                    "a gap in the claims topic: partition {partition} starts at {oldest}, and the ledger needs {}",
                    unsettled.start
                )));
            }
        }
        let tally = catch_up::to(stores, &extent).await?;
        relay::flush(&stores.ledger).await?;
        Ok(tally)
    }

    fn reader(&self) -> Reader {
        self.stores.kafka.read(Topic::Facts, 0, self.offsets.clone())
    }
}

impl Replayed {
    fn count(&mut self, facts: &[AnyFact]) {
        self.entries += 1;
        for fact in facts {
            if let AnyFact::Issued(issued) = fact {
                self.coupons += issued.coupons.len();
            }
        }
    }
}

/// The entries after `position`, which moves to the last of them.
fn new_entries<F: serde::de::DeserializeOwned>(records: &[Record], position: &mut i64) -> Result<Vec<Entry<F>>> {
    let mut new = Vec::new();
    for record in records {
        for entry in record::decode::<F>(&record.payload)? {
            if entry.position > *position + 1 {
                return Err(gap(*position, &format!("goes on at {}", entry.position)));
            }
            if entry.position > *position {
                *position = entry.position;
                new.push(entry);
            }
        }
    }
    Ok(new)
}

fn gap(position: i64, topic: &str) -> Error {
    Error::Unreadable(format!(
        "a gap in the facts: the ledger ends at entry {position} and the topic {topic}; restore a newer backup"
    ))
}

fn explained(error: Error) -> Error {
    match crate::ledger::Rejection::of(error) {
        Ok(rejection) => Error::Unreadable(format!(
            "the database refuses a row that it once had ({}); disable your own trigger or constraint until the replay is done",
            rejection.message
        )),
        Err(trouble) => trouble,
    }
}
