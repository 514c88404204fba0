//! A block of places that one gateway admits from by itself. The gate counts them as taken until the block
//! is back, so authority stays central.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Closed, Gates, Verdict, script, write_caller};
use crate::Result;
use crate::campaign::Rules;
use crate::gate::Holder;
use crate::ids::CampaignId;

const MOST_PLACES: usize = 500;
/// A block goes back after this, so that no place waits in a gateway without demand. One that stays out for
/// 4 s closes the gate, and the rebuild recovers its places.
pub const BLOCK_LIFETIME: Duration = Duration::from_secs(1);

pub struct Block {
    pub epoch: i64,
    /// Of the rules under which it was given.
    pub revision: i64,
    /// No later than the campaign closes, by the gate's clock.
    pub due_at: Instant,
    first: i64,
    unspent: Range<i64>,
    winners: HashMap<Holder, i64>,
    /// The sequences that Kafka has.
    published: HashSet<i64>,
}

impl Block {
    /// The gate's sequence when it gave the block.
    pub fn last(&self) -> i64 {
        self.unspent.end - 1
    }

    /// `None` if it has no place left.
    pub fn admit(&mut self, holder: &Holder) -> Option<Verdict> {
        match self.winners.get(holder).copied() {
            Some(sequence) if self.published.contains(&sequence) => {
                return Some(Verdict::Held { sequence: Some(sequence) });
            }
            Some(sequence) => return Some(Verdict::Unpublished { sequence }),
            None => {}
        }
        let sequence = self.unspent.next()?;
        self.winners.insert(holder.clone(), sequence);
        Some(Verdict::Won { sequence })
    }

    /// After a return that may or may not have happened, it can only be returned again.
    pub fn retire(&mut self) {
        (self.unspent.start, self.due_at) = (self.unspent.end, Instant::now() + BLOCK_LIFETIME / 4);
    }

    /// It would answer a repeat with the refused ticket, so it goes back before the next claim.
    pub fn note_refused(&mut self, sequence: i64) {
        if (self.first..self.unspent.end).contains(&sequence) {
            self.due_at = Instant::now();
        }
    }

    /// Returns whether the sequence is one of its own. One that is not noted before the block goes back gets
    /// an outbox entry to itself.
    pub fn note_published(&mut self, sequence: i64) -> bool {
        (self.first..self.unspent.end).contains(&sequence) && self.published.insert(sequence)
    }
}

impl Gates {
    /// Returns `old`, and takes a new block if one is wanted and can be had. Returning one twice is harmless.
    pub async fn exchange_block(
        &self,
        campaign: &CampaignId,
        rules: &Rules,
        seen: (i64, i64),
        old: Option<&Block>,
        wanted: bool,
    ) -> Result<Result<Option<Block>, Closed>> {
        let (asked_at, revision) = (Instant::now(), rules.revision);
        let reply = self.run(script!("lease.lua"), campaign, |command| {
            let epoch = write_caller(command, rules, seen);
            let old = old.filter(|old| old.epoch == epoch);
            command.arg(old.map_or(0, |old| old.first)).arg(if wanted { MOST_PLACES } else { 0 });
            if let Some(Block { winners, published, .. }) = old {
                for (holder, sequence) in winners {
                    command.arg(holder).arg(sequence).arg(published.contains(sequence));
                }
            }
        });
        Ok(reply.await?.map(|(epoch, last, size, open_for): (i64, i64, i64, Option<u64>)| {
            let due_at = asked_at + open_for.map_or(BLOCK_LIFETIME, Duration::from_millis).min(BLOCK_LIFETIME);
            let (first, (winners, published)) = (last - size + 1, Default::default());
            (size > 0).then(|| Block { epoch, revision, due_at, first, unspent: first..last + 1, winners, published })
        }))
    }
}
