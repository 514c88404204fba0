//! A block of places that one gateway admits from by itself. The gate counts them as taken until the block
//! is back, so authority stays central.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::json;

use super::fields::{self, Reply};
use super::{Closed, Gates, Verdict, script};
use crate::Result;
use crate::campaign::Rules;
use crate::gate::Holder;
use crate::ids::CampaignId;

const MOST_PLACES: usize = 500;
/// A block goes back after this, so that no place waits in a gateway without demand. One that stays out for
/// 4 s closes the gate, and the rebuild recovers its places.
pub const BLOCK_LIFETIME: Duration = Duration::from_secs(1);
/// As in `prelude.lua`. By then a block is back, or its gate is closed.
pub const ABANDONED_AFTER: Duration = Duration::from_secs(4);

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
    pub fn new(epoch: i64, revision: i64, due_at: Instant, sequences: Range<i64>) -> Self {
        let (winners, published) = Default::default();
        Self { epoch, revision, due_at, first: sequences.start, unspent: sequences, winners, published }
    }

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
        let (asked_at, old) = (Instant::now(), old.filter(|old| old.epoch == seen.0.max(rules.epoch)));
        let arguments =
            json!({ "returned": old.map_or(0, |old| old.first), "wanted": if wanted { MOST_PLACES } else { 0 } });
        let reply = self.run::<Reply>(script!("lease.lua"), campaign, |command| {
            command.arg(fields::call(rules, seen, &arguments));
            if let Some(Block { winners, published, .. }) = old {
                for (holder, sequence) in winners {
                    command.arg(holder).arg(sequence).arg(published.contains(sequence));
                }
            }
        });
        let mut reply = match reply.await? {
            Ok(reply) => reply,
            Err(closed) => {
                self.note_closed(campaign).await;
                return Ok(Err(closed));
            }
        };
        let (last, size): (i64, i64) = (reply.take("sequence")?, reply.take("size")?);
        if size == 0 {
            return Ok(Ok(None));
        }
        self.note_busy(campaign).await;
        let open_for = reply.take::<Option<u64>>("open_for")?.map_or(BLOCK_LIFETIME, Duration::from_millis);
        let due_at = asked_at + open_for.min(BLOCK_LIFETIME);
        Ok(Ok(Some(Block::new(reply.take("epoch")?, rules.revision, due_at, last - size + 1..last + 1))))
    }
}
