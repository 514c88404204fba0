//! A block of places that one gateway admits from by itself. The gate counts them as taken until the block
//! is back, so authority stays central.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Closed, Gates, Verdict, script, write_caller};
use crate::Result;
use crate::campaign::Rules;
use crate::claim::{Holder, Ticket};
use crate::ids::CampaignId;

const MOST_PLACES: usize = 500;
/// A block goes back after this, so that no place waits in a gateway without demand.
pub const BLOCK_LIFETIME: Duration = Duration::from_secs(1);
/// A block that is out for longer closes the gate, and the rebuild recovers its places.
const ABANDONED_AFTER: Duration = Duration::from_secs(4);

pub struct Block {
    pub epoch: i64,
    pub due_at: Instant,
    first: i64,
    unspent: Range<i64>,
    /// Each with its sequence, and whether Kafka has the claim.
    winners: HashMap<Holder, (i64, bool)>,
}

impl Block {
    /// The gate's sequence when it gave the block.
    pub fn last(&self) -> i64 {
        self.unspent.end - 1
    }

    /// `None` if it has no place left.
    pub fn admit(&mut self, holder: &Holder) -> Option<Verdict> {
        if let Some(&(sequence, published)) = self.winners.get(holder) {
            return Some(Verdict::Held { unpublished: (!published).then_some(sequence) });
        }
        let sequence = self.unspent.next()?;
        self.winners.insert(holder.clone(), (sequence, false));
        Some(Verdict::Won { sequence })
    }

    /// Returns whether the ticket is one of its own.
    pub fn note_published(&mut self, ticket: &Ticket) -> bool {
        let own = self.winners.get_mut(&ticket.holder).filter(|(sequence, _)| *sequence == ticket.sequence);
        own.map(|(_, published)| *published = true).is_some()
    }
}

impl Gates {
    /// Returns `old`, and takes a new block if one is wanted and can be had. After an error either may be
    /// out with nobody to return it.
    pub async fn exchange_block(
        &self,
        campaign: &CampaignId,
        rules: &Rules,
        seen: (i64, i64),
        old: Option<Block>,
        wanted: bool,
    ) -> Result<Result<Option<Block>, Closed>> {
        let due_at = Instant::now() + BLOCK_LIFETIME;
        let reply = self.run(script!("lease.lua"), campaign, |command| {
            let epoch = write_caller(command, rules, seen);
            let old = old.as_ref().filter(|old| old.epoch == epoch);
            command.arg(old.map_or(0, |old| old.first)).arg(if wanted { MOST_PLACES } else { 0 });
            command.arg(ABANDONED_AFTER.as_millis() as u64);
            for (holder, (sequence, published)) in old.iter().flat_map(|old| &old.winners) {
                command.arg(holder).arg(sequence).arg(published);
            }
        });
        Ok(reply.await?.map(|(epoch, last, size): (i64, i64, i64)| {
            let first = last - size + 1;
            (size > 0).then(|| Block { epoch, due_at, first, unspent: first..last + 1, winners: HashMap::new() })
        }))
    }
}
