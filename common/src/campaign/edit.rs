//! What an operator may change in a campaign.

use schemars::JsonSchema;
use serde::Deserialize;

use super::metadata::Fields;
use super::{Campaign, Cancellation, Metadata, Switch};
use crate::event::EventType;
use crate::text::present;
use crate::time::{self, GivenTime};
use crate::{Error, Result};

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    #[schemars(pattern(crate::text::LINE_PATTERN), length(max = crate::text::MAX_NAME_BYTES))]
    name: Option<String>,
    #[schemars(range(min = 1, max = super::MAX_QUANTITY))]
    quantity: Option<i64>,
    opens_at: Option<GivenTime>,
    /// `null` takes the closing time away.
    #[serde(default, deserialize_with = "present")]
    closes_at: Option<Option<GivenTime>>,
    metadata: Option<Fields>,
}

impl Edit {
    /// The campaign as this edit leaves it, given how many places are taken.
    pub(crate) fn applied_to(&self, campaign: &Campaign, out: i64) -> Result<Campaign> {
        let mut edited = campaign.clone();
        edited.name = self.name.clone().unwrap_or(edited.name);
        edited.metadata = self.metadata.as_ref().map_or(Ok(edited.metadata), Metadata::new)?;
        let policy = &mut edited.rules.policy;
        policy.quantity = self.quantity.unwrap_or(policy.quantity);
        policy.opens_at = self.opens_at.map_or(policy.opens_at, GivenTime::get);
        policy.closes_at = self.closes_at.map_or(policy.closes_at, |time| time.map(GivenTime::get));
        if policy.opens_at != campaign.rules.policy.opens_at {
            time::check_window(policy.opens_at, "valid_until", edited.terms.deadline())?;
        }
        edited.check()?;

        if edited.rules.policy != campaign.rules.policy && campaign.rules.switch >= Switch::Closed {
            return Err(is_final(campaign));
        }
        if edited.rules.policy.quantity < out {
            return Err(Error::Conflict(format!("the quantity cannot go below the {out} that are already out")));
        }
        Ok(edited)
    }
}

fn is_final(campaign: &Campaign) -> Error {
    Error::Conflict(format!("the campaign `{}` is {}, which is final", campaign.id, campaign.rules.switch))
}

impl Campaign {
    /// Returns the event, unless it stood so already.
    pub(crate) fn switch_to(&mut self, to: Switch, by: String) -> Result<Option<EventType>> {
        if self.rules.switch >= Switch::Closed && to < self.rules.switch {
            return Err(is_final(self));
        }
        if std::mem::replace(&mut self.rules.switch, to) == to {
            return Ok(None);
        }
        self.cancellation = (to == Switch::Cancelled).then(|| Cancellation { at: time::now(), by });
        Ok(Some(match to {
            Switch::Running => EventType::CampaignResumed,
            Switch::Paused => EventType::CampaignPaused,
            Switch::Closed => EventType::CampaignClosed,
            Switch::Cancelled => EventType::CampaignCancelled,
        }))
    }
}
