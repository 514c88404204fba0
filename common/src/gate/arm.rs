//! Fills a gate from the ledger, and removes one. Each step fails if Redis lost the steps before it.

use super::{Gates, script, write_rules};
use crate::Result;
use crate::campaign::Rules;
use crate::gate::Holder;
use crate::ids::CampaignId;

/// The sorted set takes two arguments a holder, and Lua cannot unpack 8,000.
pub const LOAD_BATCH: i64 = 3000;

impl Gates {
    pub(crate) async fn reset(&self, campaign: &CampaignId, rules: &Rules) -> Result<()> {
        self.run_open(script!("reset.lua"), campaign, |command| write_rules(command.arg(rules.epoch), rules)).await
    }

    /// Returns how many are loaded now.
    pub(crate) async fn load(&self, campaign: &CampaignId, epoch: i64, before: i64, holders: &[Holder]) -> Result<i64> {
        self.run_open(script!("load.lua"), campaign, |command| {
            command.arg(epoch).arg(before).arg(holders);
        })
        .await
    }

    pub(crate) async fn open(&self, campaign: &CampaignId, rules: &Rules, issued: i64) -> Result<()> {
        let script = script!("open.lua");
        self.run_open(script, campaign, |command| write_rules(command.arg(rules.epoch).arg(issued), rules)).await
    }

    pub(crate) async fn remove(&self, campaign: &CampaignId) -> Result<()> {
        self.redis.query(redis::cmd("UNLINK").arg(&self.keys(campaign))).await
    }
}
