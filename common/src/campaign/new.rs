//! A campaign as a caller defines it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::applies_to::AppliesTo;
use super::budget::Budget;
use super::metadata::Fields;
use super::{
    AdmissionMode, Awaited, Campaign, Eligible, MAX_PER_USER_LIMIT, MAX_QUANTITY, Metadata, Policy, Progress, Rounds,
    Rules, Switch, Tier,
};
use crate::Result;
use crate::access::Access;
use crate::campaign::codes::Codes;
use crate::campaign::terms::{Deadline, Discount, Terms};
use crate::digest::fingerprint;
use crate::ids::{CampaignId, QueueId, Stack};
use crate::text::present;
use crate::time::{GivenTime, Time, Zone};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCampaign {
    pub id: CampaignId,
    #[schemars(pattern(crate::text::LINE_PATTERN), length(max = crate::text::MAX_NAME_BYTES))]
    name: String,
    #[schemars(range(min = 1, max = MAX_QUANTITY))]
    quantity: i64,
    #[serde(default)]
    access: Access,
    /// `null` means no limit. Unless given it is 1, or none with rounds, bearer codes or imported coupons.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_PER_USER_LIMIT))]
    per_user_limit: Option<Option<i32>>,
    #[serde(default)]
    admission: AdmissionMode,
    opens_at: Option<GivenTime>,
    closes_at: Option<GivenTime>,
    metadata: Option<Fields>,
    discount: Option<Discount>,
    min_order: Option<i64>,
    valid_until: Option<Deadline>,
    /// An IANA name such as Asia/Seoul, required with rounds and when valid_until is a date.
    time_zone: Option<Zone>,
    valid_days: Option<i64>,
    #[serde(default)]
    codes: Codes,
    #[serde(skip_serializing_if = "Option::is_none")]
    rounds: Option<Rounds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tiers: Option<Vec<Tier>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    eligible: Option<Eligible>,
    #[serde(skip_serializing_if = "Option::is_none")]
    applies_to: Option<Arc<AppliesTo>>,
    /// `order` unless given.
    #[serde(default, skip_serializing_if = "Stack::is_default")]
    stack: Stack,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<Budget>,
    /// A user's token then needs a pass of this queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<QueueId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    draw: Option<Awaited>,
}

impl NewCampaign {
    /// With what it leaves to a default that depends on other fields.
    pub fn completed(mut self) -> Self {
        self.per_user_limit.get_or_insert((self.rounds.is_none() && self.codes.source.has_gate()).then_some(1));
        self
    }

    /// Whether it repeats the request that made `campaign`. It must be [completed](Self::completed).
    pub(crate) fn defines(&self, campaign: &Campaign) -> bool {
        campaign.fingerprint == fingerprint(self)
    }

    pub(crate) fn into_campaign(self, epoch: i64, now: Time) -> Result<Campaign> {
        let new = self.completed();
        let fingerprint = fingerprint(&new);
        let Self { discount, min_order, valid_until, time_zone, valid_days, rounds, tiers, eligible, codes, .. } = new;
        let Self { applies_to, stack, budget, .. } = new;
        let terms = Terms { discount, min_order, valid_until, time_zone, valid_days, applies_to, stack, budget };
        terms.check()?;
        let policy = Policy {
            access: new.access,
            quantity: new.quantity,
            per_user_limit: new.per_user_limit.flatten(),
            admission: new.admission,
            opens_at: new.opens_at.map_or(now, GivenTime::get),
            closes_at: new.closes_at.map(GivenTime::get),
            rounds,
            tiers,
            eligible,
            queue: new.queue,
            draw: new.draw,
        };
        terms.check_deadline(now, policy.opens_at)?;
        let archived = !super::has_gate(&codes, &policy);
        let rules = Rules {
            policy,
            pooled: codes.source.has_pool().then_some(0),
            relayed_stock: None,
            created_at: now,
            derived: (&terms).into(),
            switch: Switch::Running,
            revision: epoch,
            epoch,
            archived,
        };
        let campaign = Campaign {
            fingerprint,
            cancellation: None,
            generation_keys: None,
            first_entry_at: None,
            id: new.id,
            name: new.name,
            metadata: Metadata::new(&new.metadata.unwrap_or_default())?,
            terms,
            codes,
            rules,
            oldest_open_epoch: epoch,
            progress: Progress::default(),
        };
        campaign.check().map(|()| campaign)
    }
}
