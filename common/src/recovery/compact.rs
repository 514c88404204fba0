//! Writes a snapshot, and cuts from Kafka what that makes needless. It can be stopped anywhere.

use std::ops::Range;
use std::time::{Duration, Instant};

use sqlx::{Connection, Executor};
use uuid::Uuid;

use super::snapshot::{self, Finder};
use crate::claim::offsets::Offsets;
use crate::connect::kafka::{Kafka, Topic};
use crate::ledger::compacted::Compacted;
use crate::ledger::record::{self, FactReader};
use crate::ledger::{Ledger, UNHURRIED, heartbeat, relay};
use crate::{Error, Result};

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
    let term = ledger.term().await?;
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
    Ok(Cut { facts: cut_at - first, claims, unannounced: start - cut_at })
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
