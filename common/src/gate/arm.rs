//! Fills a gate from the ledger, and removes one. Each step fails if Redis lost the steps before it.

use serde_json::json;

use super::holder::bucket_name;
use super::{Gates, fields, script};
use crate::Result;
use crate::campaign::{Bucket, Rules};
use crate::gate::Holder;
use crate::ids::CampaignId;

/// The sorted set takes two arguments a holder, and Lua cannot unpack 8,000.
pub const LOAD_BATCH: i64 = 3000;

/// A coupon's place.
#[derive(sqlx::FromRow)]
pub(crate) struct Loaded {
    #[sqlx(flatten)]
    holder: Holder,
    #[sqlx(flatten)]
    bucket: Bucket,
}

impl Gates {
    pub(crate) async fn reset(&self, campaign: &CampaignId, rules: &Rules) -> Result<()> {
        self.run_open(script!("reset.lua"), campaign, |command| _ = command.arg(fields::call(rules, (0, 0), ()))).await
    }

    /// Returns how many are loaded now.
    pub(crate) async fn load(&self, campaign: &CampaignId, epoch: i64, before: i64, places: &[Loaded]) -> Result<i64> {
        self.run_open(script!("load.lua"), campaign, |command| {
            command.arg(epoch).arg(before);
            places.iter().for_each(|place| _ = command.arg(&place.holder));
            places
                .iter()
                .filter(|place| !place.bucket.is_whole())
                .for_each(|place| _ = command.arg(bucket_name(&place.bucket)));
        })
        .await
    }

    pub(crate) async fn open(&self, campaign: &CampaignId, rules: &Rules, issued: i64) -> Result<()> {
        let call = fields::call(rules, (0, 0), json!({ "issued": issued }));
        self.run_open(script!("open.lua"), campaign, |command| _ = command.arg(&call)).await
    }

    pub(crate) async fn remove(&self, campaign: &CampaignId) -> Result<()> {
        self.redis.query(redis::cmd("UNLINK").arg(&self.keys(campaign))).await
    }
}
