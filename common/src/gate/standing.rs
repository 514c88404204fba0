//! Where a campaign stands right now, with its round and what is left of each tier.

use super::holder::bucket_name;
use super::{Gates, OpenGate, time_at};
use crate::Result;
use crate::campaign::{Bucket, Rules, State};
use crate::ids::CampaignId;
use crate::time::Time;

#[derive(Clone)]
pub struct Standing {
    /// `None` unless it is open.
    pub gate: Option<OpenGate>,
    pub now: Time,
    /// The buckets of the round that is on or comes first, each with the places that it has left. Without a gate, all.
    pub left: Vec<(Bucket, i64)>,
}

impl Standing {
    /// `admitted` is for the campaign as a whole.
    pub fn state(&self, rules: &Rules, admitted: i64) -> State {
        let is_round_gone = !self.left.is_empty() && self.left.iter().all(|(_, left)| *left <= 0);
        rules.state(if is_round_gone { i64::MAX } else { admitted }, self.now)
    }
}

impl Gates {
    pub async fn standing(&self, campaign: &CampaignId, rules: &Rules) -> Standing {
        let gate = if rules.archived { None } else { self.current(campaign, rules.epoch).await };
        let now = time_at(gate);
        let mut left = rules.policy.buckets(rules.round_at(now).map(|round| round.opens_at));
        if gate.is_some() {
            let Ok(taken) = self.taken(campaign, left.iter().map(|(bucket, _)| bucket)).await else {
                return Standing { gate: None, now, left };
            };
            left.iter_mut().zip(taken).for_each(|((_, left), taken)| *left -= taken);
        }
        Standing { gate, now, left }
    }

    /// How many places each has given.
    pub(crate) async fn taken(
        &self,
        campaign: &CampaignId,
        buckets: impl Iterator<Item = &Bucket>,
    ) -> Result<Vec<i64>> {
        let fields = Vec::from_iter(buckets.map(|bucket| format!("taken:{}", bucket_name(bucket))));
        if fields.is_empty() {
            return Ok(Vec::new());
        }
        let [meta_key, ..] = self.keys(campaign);
        let taken: Vec<Option<i64>> = self.redis.query(redis::cmd("HMGET").arg(meta_key).arg(fields)).await?;
        Ok(taken.into_iter().map(Option::unwrap_or_default).collect())
    }
}
