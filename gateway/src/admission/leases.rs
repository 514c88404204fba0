//! Leased admission: all that a queue knows of the block of places that the gate has lent it. It calls no server.

use std::time::Instant;

use firstcome_common::gate::{BLOCK_LIFETIME, Block, Holder, Verdict};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

#[derive(Default)]
pub(super) struct Leases {
    /// The token keeps a stopping gateway until the block is back.
    held: Option<(Block, TaskTrackerToken)>,
    must_return: bool,
    /// The gate had no block to give, and is not asked for one before this.
    dry_until: Option<Instant>,
}

impl Leases {
    pub fn block(&self) -> Option<&Block> {
        self.held.as_ref().map(|(block, _)| block)
    }

    /// Before each batch. A block goes back when it is due, and when the rules have changed.
    pub fn review(&mut self, revision: i64, now: Instant) {
        self.must_return = self.block().is_some_and(|block| block.revision < revision || now >= block.due_at);
    }

    /// For as many of the first holders as it can answer.
    pub fn admit<'a>(&mut self, holders: impl Iterator<Item = &'a Holder>) -> Vec<Verdict> {
        let usable = self.held.as_mut().filter(|_| !self.must_return);
        usable.map(|(block, _)| holders.map_while(|holder| block.admit(holder)).collect()).unwrap_or_default()
    }

    /// If the gate must be called: whether to ask it for a new block.
    pub fn next_exchange(&self, claims_are_left: bool, now: Instant) -> Option<bool> {
        let wanted = claims_are_left && self.dry_until.is_none_or(|dry_until| now >= dry_until);
        (wanted || (self.held.is_some() && (self.must_return || claims_are_left))).then_some(wanted)
    }

    pub fn note_exchanged(&mut self, new: Option<Block>, wanted: bool, tasks: &TaskTracker) {
        self.dry_until = (wanted && new.is_none()).then(|| Instant::now() + BLOCK_LIFETIME / 4);
        (self.held, self.must_return) = (new.map(|block| (block, tasks.token())), false);
    }

    /// The block may or may not be back.
    pub fn note_exchange_failed(&mut self) {
        self.held.iter_mut().for_each(|(block, _)| block.retire());
    }

    /// Returns whether it was the block's, and so has no entry in the gate's outbox.
    pub fn note_published(&mut self, sequence: i64) -> bool {
        self.held.as_mut().is_some_and(|(block, _)| block.note_published(sequence))
    }

    pub fn note_refused(&mut self, sequence: i64) {
        self.held.iter_mut().for_each(|(block, _)| block.note_refused(sequence));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_serves_until_it_is_used_up_or_the_rules_change_and_a_dry_gate_is_left_alone() {
        let holders = ["kim", "lee", "kim", "park"]
            .map(|user| Holder { user_id: user.parse().unwrap(), request_key: Default::default() });
        let (mut leases, tasks, now) = (Leases::default(), TaskTracker::new(), Instant::now());
        leases.note_exchanged(Some(Block::new(1, 5, now + BLOCK_LIFETIME, 10..12)), true, &tasks);

        leases.review(5, now);
        let [kim, lee] = [10, 11].map(|sequence| Verdict::Won { sequence });
        assert_eq!(leases.admit(holders.iter()), [kim, lee, Verdict::Unpublished { sequence: 10 }]);
        assert_eq!((leases.next_exchange(false, now), leases.next_exchange(true, now)), (None, Some(true)));

        leases.review(6, now);
        assert_eq!((leases.admit(holders.iter()), leases.next_exchange(false, now)), (vec![], Some(false)));

        leases.note_exchanged(None, true, &tasks);
        assert!(leases.next_exchange(true, now).is_none() && tasks.is_empty());
    }
}
