//! A campaign as a caller defines it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::metadata::Fields;
use super::rules::ValidUntil;
use super::{AdmissionMode, Campaign, MAX_PER_USER_LIMIT, MAX_QUANTITY, Metadata, Policy, Progress, Rules, Switch};
use crate::access::Access;
use crate::campaign::codes::{Codes, Source};
use crate::campaign::terms::{Deadline, Discount, Terms};
use crate::digest::fingerprint;
use crate::ids::CampaignId;
use crate::time::{self, GivenTime, Time, Zone};
use crate::{Error, Result};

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
    /// `null` means no limit.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = MAX_PER_USER_LIMIT))]
    per_user_limit: Option<i32>,
    #[serde(default)]
    admission: AdmissionMode,
    opens_at: Option<GivenTime>,
    closes_at: Option<GivenTime>,
    metadata: Option<Fields>,
    discount: Option<Discount>,
    min_order: Option<i64>,
    valid_until: Option<Deadline>,
    /// An IANA name such as Asia/Seoul, required when valid_until is a date.
    time_zone: Option<Zone>,
    valid_days: Option<i64>,
    #[serde(default)]
    codes: Codes,
}

fn one() -> Option<i32> {
    Some(1)
}

impl NewCampaign {
    /// Whether it repeats the request that made `campaign`.
    pub(crate) fn defines(&self, campaign: &Campaign) -> bool {
        campaign.fingerprint == fingerprint(self)
    }

    pub(crate) fn into_campaign(self, epoch: i64, now: Time) -> Result<Campaign> {
        let fingerprint = fingerprint(&self);
        let Self { discount, min_order, valid_until, time_zone, valid_days, .. } = self;
        let terms = Terms { discount, min_order, valid_until, time_zone, valid_days };
        terms.check()?;
        if let Some(past) = terms.deadline().filter(|deadline| *deadline <= now) {
            return Err(Error::Invalid(format!("valid_until has passed ({})", time::rfc3339(past))));
        }
        let policy = Policy {
            access: self.access,
            quantity: self.quantity,
            per_user_limit: self.per_user_limit,
            admission: self.admission,
            opens_at: self.opens_at.map_or(now, GivenTime::get),
            closes_at: self.closes_at.map(GivenTime::get),
        };
        let rules = Rules {
            policy,
            pooled: (self.codes.source == Source::Pool).then_some(0),
            relayed_stock: None,
            created_at: now,
            valid_until: ValidUntil(terms.deadline()),
            switch: Switch::Running,
            revision: epoch,
            epoch,
            archived: false,
        };
        time::check_window(rules.policy.opens_at, "valid_until", terms.deadline())?;
        let campaign = Campaign {
            fingerprint,
            cancellation: None,
            id: self.id,
            name: self.name,
            metadata: Metadata::new(&self.metadata.unwrap_or_default())?,
            terms,
            codes: self.codes,
            rules,
            oldest_open_epoch: epoch,
            progress: Progress::default(),
        };
        campaign.check().map(|()| campaign)
    }
}
