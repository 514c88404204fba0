//! Reads through what a replay would apply, so that a gap is refused before anything is written.

use std::collections::{HashSet, VecDeque};

use uuid::Uuid;

use super::{Replay, Replayed};
use crate::ledger::record::{Entry, Stretch};
use crate::recovery::snapshot::{Finder, Snapshot};
use crate::{Error, Result};

/// How far back a rival entry is noticed. Each takes 24 bytes.
const RECENT_ENTRIES: usize = 200_000;

/// One reading of the topic, from a position.
#[derive(Default)]
struct Reading {
    total: Replayed,
    snapshots: Finder,
    position: i64,
    /// The first position that cannot be reached, if any.
    beyond_gap: Option<i64>,
    has_diverged: bool,
}

impl Replay<'_> {
    /// What there is to apply, and the snapshot to begin with if the entries alone do not lead on from the ledger.
    pub(super) async fn read_through(
        &self,
        count: impl Fn(&mut Replayed, &Entry) -> Result<()>,
        on_records: impl Fn(u64),
    ) -> Result<(Replayed, Option<Snapshot>)> {
        let mut reading = self.read_from(self.bookmark.last_position, &count, on_records).await?;
        let newest = reading.snapshots.whole.iter().max_by_key(|snapshot| snapshot.position).copied();
        let snapshot = newest.filter(|snapshot| reading.beyond_gap.is_some() && snapshot.position > reading.position);
        match snapshot {
            Some(snapshot) => reading = self.read_from(snapshot.position, &count, |_| ()).await?,
            None if reading.has_diverged => {
                return Err(Error::Unreadable(
                    "this database has changes that Kafka never got, and another has written since; \
                     replay onto a backup or an empty database"
                        .into(),
                ));
            }
            None => {}
        }
        match reading.beyond_gap {
            Some(next) => Err(gap(reading.position, &format!("goes on at {next}"))),
            None => Ok((Replayed { from_snapshot: snapshot.is_some(), ..reading.total }, snapshot)),
        }
    }

    async fn read_from(
        &self,
        position: i64,
        count: impl Fn(&mut Replayed, &Entry) -> Result<()>,
        on_records: impl Fn(u64),
    ) -> Result<Reading> {
        let (mut reader, mut reading) = (self.reader(), Reading { position, ..Reading::default() });
        let (mut recent, mut unsent): (_, HashSet<_>) = (VecDeque::new(), self.outbox.iter().collect());
        let (mut has_other_writer, mut in_snapshots) = (false, 0);
        while let Some(Stretch { entries, snapshots, strays, records, .. }) = reader.next().await? {
            reading.total.strays += strays.len();
            for piece in &snapshots {
                reading.snapshots.note(piece);
                in_snapshots = piece.position.max(in_snapshots);
            }
            for entry in &entries {
                reading.total.rivals += usize::from(is_rival(&mut recent, entry));
                if !unsent.remove(&entry.id) && self.bookmark.lacks(entry) {
                    reading.has_diverged |= entry.position <= self.bookmark.last_position;
                    has_other_writer |= entry.term > self.bookmark.facts_term && entry.position > reading.position;
                }
                if entry.position > reading.position + 1 {
                    reading.beyond_gap.get_or_insert(entry.position);
                } else if entry.position > reading.position && reading.beyond_gap.is_none() {
                    reading.position = entry.position;
                    count(&mut reading.total, entry)?;
                }
            }
            on_records(records as u64);
        }
        reading.has_diverged |= has_other_writer && !unsent.is_empty();
        reading.beyond_gap = reading.beyond_gap.or((in_snapshots > reading.position).then_some(in_snapshots + 1));
        Ok(reading)
    }
}

fn is_rival(recent: &mut VecDeque<(i64, Uuid)>, &Entry { position, id, .. }: &Entry) -> bool {
    recent.drain(..recent.len().saturating_sub(RECENT_ENTRIES));
    match recent.binary_search_by_key(&position, |(earlier, _)| *earlier) {
        Ok(found) => recent[found].1 != id,
        Err(place) => {
            recent.insert(place, (position, id));
            false
        }
    }
}

pub(super) fn gap(position: i64, topic: &str) -> Error {
    Error::Unreadable(format!(
        "a gap in the facts: the ledger ends at entry {position} and the topic {topic}; restore a newer backup"
    ))
}
