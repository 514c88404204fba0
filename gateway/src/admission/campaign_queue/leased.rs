//! Admits from a block of places that the gate has leased to this gateway.

use std::time::Duration;

use firstcome_common::campaign::Rules;
use firstcome_common::gate::{BLOCK_LIFETIME, Verdict};
use tokio::time::Instant;

use super::CampaignQueue;
use crate::problem::Result;

impl CampaignQueue {
    /// Leaves the claims for which no block can be had.
    pub(super) async fn admit_from_blocks(&mut self, rules: &Rules) -> Result<()> {
        let mut is_good = self.block.as_ref().is_some_and(|(block, _)| {
            block.revision >= rules.revision && block.epoch >= self.seen.0 && Instant::now() < block.due_at.into()
        });
        loop {
            if let Some((block, _)) = self.block.as_mut().filter(|_| is_good) {
                let verdicts: Vec<_> = self.claims.iter().map_while(|(holder, _)| block.admit(holder)).collect();
                let won = verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Won { .. }));
                self.answer(won.filter_map(|verdict| verdict.to_publish()).collect(), verdicts);
            }
            let wanted = !self.claims.is_empty() && Instant::now() >= self.dry_until;
            let old = self.block.take_if(|_| !is_good || !self.claims.is_empty());
            if old.is_none() && !wanted {
                return Ok(());
            }
            self.app.metrics.gate_calls.inc();
            let returned = old.as_ref().map(|(block, _)| block);
            let new = self.app.stores.gates.exchange_block(&self.campaign, rules, self.seen, returned, wanted).await;
            let new = new.inspect_err(|_| {
                self.block = old;
                self.block.iter_mut().for_each(|(block, _)| block.retire());
            })?;
            let Some(new) = new.map_err(|closed| closed.error(&self.campaign))? else {
                self.dry_until = Instant::now() + if wanted { BLOCK_LIFETIME / 4 } else { Duration::ZERO };
                return Ok(());
            };
            self.note_seen(new.epoch, new.last());
            (self.block, is_good) = (Some((new, self.app.tasks.token())), true);
        }
    }
}
