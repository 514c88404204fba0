//! Brings a restored or empty database up to date from Kafka: first the facts, then the claims that
//! have no outcome yet.

mod catch_up;
mod survey;

use sqlx::{Executor, PgConnection, Postgres, Transaction};
use uuid::Uuid;

use self::survey::gap;
use super::snapshot::{self, Snapshot};
use crate::claim::offsets::Offsets;
use crate::claim::settle::Tally;
use crate::connect::kafka::Topic;
use crate::connect::postgres::sql;
use crate::facts::AnyFact;
use crate::ledger::outbox::Bookmark;
use crate::ledger::record::{Entry, FactReader, Stretch};
use crate::ledger::{Takeover, UNHURRIED, relay, require_whole};
use crate::{Error, Result, Stores};

#[derive(Debug, Default, Clone, Copy)]
pub struct Replayed {
    /// The tables were first replaced with a snapshot's.
    pub from_snapshot: bool,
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
    bookmark: Bookmark,
    outbox: Vec<Uuid>,
    offsets: std::ops::Range<i64>,
}

impl<'a> Replay<'a> {
    /// Finds where the ledger ends.
    pub async fn plan(stores: &'a Stores) -> Result<Self> {
        let extent = stores.kafka.extent(Topic::Facts).await?;
        let mut transaction = stores.ledger.begin_unguarded().await?;
        require_whole(&mut transaction).await?;
        let bookmark = Bookmark::read(&mut transaction).await?;
        let outbox = sqlx::query_scalar(sql!("SELECT entry FROM outbox")).fetch_all(&mut *transaction).await?;
        let offsets = bookmark.unread(&extent).ok_or_else(|| gap(bookmark.last_position, "has none left"))?;
        Ok(Self { stores, topic: extent.id, bookmark, outbox, offsets })
    }

    /// How many records of the facts topic there are to read.
    pub fn records(&self) -> u64 {
        (self.offsets.end - self.offsets.start).max(0) as u64
    }

    /// How many records of the claims topic the ledger has not settled, before the facts.
    pub async fn unsettled_records(&self) -> Result<i64> {
        let extent = self.stores.kafka.extent(Topic::Claims).await?;
        Ok(Offsets::read_in(&mut *self.stores.ledger.begin_unguarded().await?, extent.id).await?.waiting(&extent))
    }

    /// Counts what [`Replay::apply`] would add, and finds any gap, without writing.
    pub async fn survey(&self, on_records: impl Fn(u64)) -> Result<Replayed> {
        let count = |total: &mut Replayed, entry: &Entry| entry.facts().map(|facts| total.count(&facts));
        Ok(self.read_through(count, on_records).await?.0)
    }

    /// Makes the database its namespace's writer, unless it could not then be brought up to date.
    pub async fn take_over(self, how: Takeover) -> Result<Self> {
        let Stores { ledger, kafka, .. } = self.stores;
        if matches!(ledger.writer_of(kafka).await?, Some(Err(_)) | None) {
            self.read_through(|_, _| Ok(()), |_| ()).await?;
        }
        ledger.take_over(how).await?;
        Self::plan(self.stores).await
    }

    /// Applies the facts. It can be stopped anywhere, and run twice at once.
    pub async fn apply(&self, on_records: impl Fn(u64)) -> Result<Replayed> {
        let (mut total, snapshot) = self.read_through(|_, _| Ok(()), |_| ()).await?;
        if let Some(snapshot) = snapshot {
            self.load(snapshot, &on_records).await?;
        }
        let mut reader = self.reader();
        while let Some(stretch) = reader.next().await? {
            on_records(if snapshot.is_some() { 0 } else { stretch.records as u64 });
            self.apply_stretch(stretch, &mut total).await?;
        }
        Ok(total)
    }

    /// With the ledger's position, which no other replay can move until the transaction ends.
    async fn begin(&self) -> Result<(Transaction<'static, Postgres>, i64)> {
        let mut transaction = self.stores.ledger.begin_unguarded().await?;
        transaction.execute("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0").await?;
        let position = Bookmark::lock(&mut transaction).await?.last_position;
        Ok((transaction, position))
    }

    async fn load(&self, snapshot: Snapshot, on_records: impl Fn(u64)) -> Result<()> {
        let (mut transaction, position) = self.begin().await?;
        if position < snapshot.position {
            transaction.execute(UNHURRIED).await?;
            snapshot::load(&mut transaction, self.reader(), snapshot, on_records).await.map_err(explained)?;
            raise_revision(&mut transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    async fn apply_stretch(&self, stretch: Stretch, total: &mut Replayed) -> Result<()> {
        if stretch.entries.is_empty() {
            return Ok(());
        }
        let (mut transaction, mut position) = self.begin().await?;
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
        raise_revision(&mut transaction).await?;
        Bookmark::advance(&mut transaction, (self.topic, stretch.resume_at), stretch.term, position).await?;
        Ok(transaction.commit().await?)
    }

    /// After the facts: settles the claims that they do not account for.
    pub async fn settle_the_rest(&self) -> Result<Tally> {
        let stores = self.stores;
        stores.ledger.check_patiently().await?;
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
        FactReader::new(&self.stores.kafka, self.offsets.clone(), self.bookmark.facts_term)
    }
}

impl Replayed {
    fn count(&mut self, facts: &[AnyFact]) {
        self.entries += 1;
        for fact in facts {
            match fact {
                AnyFact::Issued(issued) => self.coupons += issued.coupons.len(),
                AnyFact::ImportedCoupons(imported) => self.coupons += imported.coupons.len(),
                _ => {}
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

/// Even if this server's clock is behind the last one's.
async fn raise_revision(connection: &mut PgConnection) -> Result<()> {
    let raise = sqlx::query(sql!(
        "UPDATE revision SET latest = greatest(
             latest, (SELECT max(revision) FROM campaigns), (SELECT max(revision) FROM inventories),
             (SELECT max(revision) FROM api_keys), (SELECT max(revision) FROM blocked_users),
             (SELECT max(revision) FROM deleted_campaigns), (SELECT max(revision) FROM queues), (SELECT max(id) FROM draws))"
    ));
    Ok(raise.execute(connection).await.map(drop)?)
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
