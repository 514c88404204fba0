//! Writes a snapshot, and cuts from Kafka what that makes needless. It can be stopped anywhere.

use std::ops::Range;
use std::time::{Duration, Instant};

use sqlx::{Connection, Executor};
use uuid::Uuid;

use super::snapshot::{self, Finder};
use crate::claim::offsets::Offsets;
use crate::connect::kafka::{Kafka, Topic};
use crate::connect::postgres::sql;
use crate::ledger::compacted::Compacted;
use crate::ledger::record::{self, FactReader};
use crate::ledger::{Ledger, UNHURRIED, heartbeat, relay};
use crate::time::{self, Time};
use crate::{Error, Result};

/// Kafka may take another week to delete the files, and all is to be gone in 30 days.
const DUE_AFTER_ERASURE: Duration = Duration::from_secs(21 * 24 * 3600);
pub const TIME_TO_COMPACT: Duration = Duration::from_secs(6 * 3600);
const EVENTS_WAIT: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(100);

/// In records.
pub struct Cut {
    pub facts: i64,
    pub claims: i64,
    /// Facts before the snapshot that stay until their events are out.
    pub unannounced: i64,
}

pub async fn run(ledger: &Ledger, kafka: &Kafka, on_bytes: impl Fn(u64)) -> Result<Cut> {
    let (term, began) = (ledger.term().await?, time::now());
    relay::flush(ledger).await?;
    let (facts, claims) = (kafka.extent(Topic::Facts).await?, kafka.extent(Topic::Claims).await?);
    // Whatever the snapshot lacks is published after this.
    let start = record::mark_term(kafka, term).await?;
    relay::move_bookmark(ledger).await?;

    let (mut connection, incarnation) = ledger.checked_connection().await?;
    let mut moment = connection.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    moment.execute(UNHURRIED).await?;
    let settled = Offsets::read_in(&mut *moment, claims.id).await?;
    let written = snapshot::write(ledger, kafka, &mut moment, term, on_bytes).await?;
    moment.commit().await?;
    drop(connection);
    relay::move_bookmark(ledger).await?;

    let (now, mut finder) = (kafka.extent(Topic::Facts).await?, Finder::default());
    let mut reader = FactReader::new(kafka, start..now.partitions[0].end, term);
    while let Some(stretch) = reader.next().await? {
        stretch.snapshots.iter().for_each(|piece| _ = finder.note(piece));
    }
    let is_unchanged = (now.id, kafka.describe(Topic::Claims).await?.id) == (facts.id, claims.id)
        && (ledger.term().await?, ledger.check().await?) == (term, incarnation);
    if !is_unchanged || !finder.whole.contains(&written) {
        return Err(Error::NotReady("the snapshot did not read back whole, so nothing was cut; try again".into()));
    }
    let mut change = ledger.change().await?;
    change.record(&Compacted { topic: facts.id, offset: start }).await?;
    change.commit().await?;
    relay::flush(ledger).await?;

    let announced = wait_for_events(ledger, facts.id, start).await?;
    let (first, cut_at) = (facts.partitions[0].start, start.min(announced).max(facts.partitions[0].start));
    kafka.cut(Topic::Facts, &[(0, cut_at)]).await?;
    let end_of_cut =
        |(partition, held): (i32, &Range<i64>)| (partition, settled.next(partition).clamp(held.start, held.end));
    let ends = Vec::from_iter((0..).zip(&claims.partitions).map(end_of_cut));
    kafka.cut(Topic::Claims, &ends).await?;
    let claims = ends.iter().zip(&claims.partitions).map(|((_, end), held)| end - held.start).sum();
    if cut_at >= start {
        forget_erased_users(ledger, kafka, began).await?;
    }
    Ok(Cut { facts: cut_at - first, claims, unannounced: start - cut_at })
}

/// Their table keeps the dead letters, without the ids.
async fn forget_erased_users(ledger: &Ledger, kafka: &Kafka, began: Time) -> Result<()> {
    let erased =
        sqlx::query(sql!("SELECT FROM changes, ledger WHERE action = 'user.erased' AND at >= cut_before LIMIT 1"));
    if erased.fetch_optional(ledger.pool()?).await?.is_some() {
        let letters = kafka.extent(Topic::DeadLetters).await?;
        kafka
            .cut(Topic::DeadLetters, &Vec::from_iter((0..).zip(letters.partitions.iter().map(|held| held.end))))
            .await?;
    }
    let note = sqlx::query(sql!("UPDATE ledger SET cut_before = greatest(cut_before, $1)")).bind(began);
    Ok(note.execute(ledger.pool()?).await.map(drop)?)
}

/// Compacts if the topics still have a user who was erased weeks ago, and no other worker is at it.
pub async fn if_due(ledger: &Ledger, kafka: &Kafka) -> Result<()> {
    let take = sqlx::query(sql!(
        "UPDATE ledger SET compacting_until = now() + $2 WHERE coalesce(compacting_until < now(), true)
             AND EXISTS (SELECT FROM changes WHERE action = 'user.erased' AND at BETWEEN cut_before AND now() - $1::interval)"
    ));
    if take.bind(DUE_AFTER_ERASURE).bind(TIME_TO_COMPACT).execute(ledger.pool()?).await?.rows_affected() > 0 {
        tracing::info!("compacting, to take erased users out of Kafka");
        run(ledger, kafka, |_| ()).await?;
    }
    Ok(())
}

/// How far the events of the facts are out, once that is `wanted` or will not be soon.
async fn wait_for_events(ledger: &Ledger, topic: Uuid, wanted: i64) -> Result<i64> {
    let began = Instant::now();
    loop {
        let announced = Offsets::read(ledger, topic).await?.next(0);
        let may_move = began.elapsed() < EVENTS_WAIT && heartbeat::is_any_worker_running(ledger).await? == Some(true);
        if announced >= wanted || !may_move {
            return Ok(announced);
        }
        tokio::time::sleep(POLL).await;
    }
}
