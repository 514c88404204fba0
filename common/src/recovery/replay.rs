//! Brings a restored or empty database up to date from Kafka: first the facts, then the claims that
//! have no outcome yet.

use std::collections::VecDeque;

use uuid::Uuid;

use super::catch_up;
use crate::claim::offsets::Offsets;
use crate::claim::settle::Tally;
use crate::connect::kafka::Topic;
use crate::connect::postgres::sql;
use crate::facts::AnyFact;
use crate::ledger::outbox::Bookmark;
use crate::ledger::record::{Entry, FactReader, Stretch};
use crate::ledger::{relay, require_whole};
use crate::{Error, Result, Stores};

/// How far back a rival entry is noticed. Each takes 24 bytes.
const RECENT_ENTRIES: usize = 200_000;

#[derive(Debug, Default, Clone, Copy)]
pub struct Replayed {
    /// Outbox entries that the ledger did not have. Each is one of its transactions.
    pub entries: usize,
    /// Coupons in those entries, each with the code that it had.
    pub coupons: usize,
    /// Records that no release wrote.
    pub strays: usize,
    /// Entries that were left out because another has their position: two databases wrote the topic.
    pub rivals: usize,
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
        self.read_through(|total, entry| entry.facts().map(|facts| total.count(&facts)), on_records).await
    }

    async fn read_through(
        &self,
        each: impl Fn(&mut Replayed, &Entry) -> Result<()>,
        on_records: impl Fn(u64),
    ) -> Result<Replayed> {
        let (mut reader, mut position, mut total) = (self.reader(), self.position, Replayed::default());
        let mut recent = VecDeque::new();
        while let Some(Stretch { entries, strays, records, .. }) = reader.next().await? {
            total.strays += strays.len();
            for Entry { position, id, .. } in &entries {
                match recent.binary_search_by_key(position, |(earlier, _)| *earlier) {
                    Ok(found) => total.rivals += usize::from(recent[found].1 != *id),
                    Err(place) => recent.insert(place, (*position, *id)),
                }
            }
            recent.drain(..recent.len().saturating_sub(RECENT_ENTRIES));
            new_entries(entries, &mut position)?.iter().try_for_each(|entry| each(&mut total, entry))?;
            on_records(records as u64);
        }
        Ok(total)
    }

    /// Applies the facts. It can be stopped anywhere, and run twice at once.
    pub async fn apply(&self, on_records: impl Fn(u64)) -> Result<Replayed> {
        // A gap is refused before anything is written.
        let (mut total, mut reader) = (self.read_through(|_, _| Ok(()), |_| ()).await?, self.reader());
        while let Some(stretch) = reader.next().await? {
            on_records(stretch.records as u64);
            self.apply_stretch(stretch, &mut total).await?;
        }
        Ok(total)
    }

    async fn apply_stretch(&self, stretch: Stretch, total: &mut Replayed) -> Result<()> {
        let mut transaction = self.stores.ledger.begin_unguarded().await?;
        let mut position = Bookmark::lock(&mut transaction).await?.position;
        let entries = new_entries(stretch.entries, &mut position)?;
        if entries.is_empty() {
            return Ok(());
        }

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
            let facts = entry.facts()?;
            for fact in facts.iter().filter(|fact| !(has_webhooks && is_announcement(fact))) {
                fact.apply(&mut transaction).await.map_err(explained)?;
            }
            total.count(&facts);
        }
        // Even if this server's clock is behind the last one's.
        sqlx::query(sql!(
            "UPDATE revision SET latest = greatest(
                 latest, (SELECT max(revision) FROM campaigns), (SELECT max(revision) FROM inventories),
                 (SELECT max(revision) FROM api_keys), (SELECT max(revision) FROM blocked_users))"
        ))
        .execute(&mut *transaction)
        .await?;
        Bookmark::advance(&mut transaction, self.topic, stretch.resume_at, position).await?;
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

    fn reader(&self) -> FactReader {
        FactReader::new(&self.stores.kafka, self.offsets.clone())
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
fn new_entries(entries: Vec<Entry>, position: &mut i64) -> Result<Vec<Entry>> {
    let mut new = Vec::new();
    for entry in entries {
        if entry.position > *position + 1 {
            return Err(gap(*position, &format!("goes on at {}", entry.position)));
        }
        if entry.position > *position {
            *position = entry.position;
            new.push(entry);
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
