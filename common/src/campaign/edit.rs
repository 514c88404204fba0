//! What an operator may change in a campaign.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::applies_to::AppliesTo;
use super::budget::Budget;
use super::codes::Codes;
use super::metadata::Fields;
use super::terms::{Deadline, Discount, Terms};
use super::{AdmissionMode, Awaited, Campaign, Cancellation, Eligible, Metadata, Rounds, Switch, Tier};
use crate::access::Access;
use crate::event::EventType;
use crate::ids::{QueueId, Stack};
use crate::text::{present, set};
use crate::time::{self, GivenTime, Zone};
use crate::{Error, Result};

/// Fields that are left out stay as they are, and `null` takes a setting away. Once a campaign has admitted
/// anybody, only these can change: the name, the metadata, the quantity, the window, the budget, the queue, and valid_until to a later one.
#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Edit {
    #[schemars(pattern(crate::text::LINE_PATTERN), length(max = crate::text::MAX_NAME_BYTES))]
    name: Option<String>,
    #[schemars(range(min = 1, max = super::MAX_QUANTITY))]
    quantity: Option<i64>,
    opens_at: Option<GivenTime>,
    metadata: Option<Fields>,
    access: Option<Access>,
    admission: Option<AdmissionMode>,
    codes: Option<Codes>,
    #[serde(deserialize_with = "present")]
    closes_at: Option<Option<GivenTime>>,
    #[serde(deserialize_with = "present")]
    per_user_limit: Option<Option<i32>>,
    #[serde(deserialize_with = "present")]
    rounds: Option<Option<Rounds>>,
    #[serde(deserialize_with = "present")]
    tiers: Option<Option<Vec<Tier>>>,
    #[serde(deserialize_with = "present")]
    eligible: Option<Option<Eligible>>,
    #[serde(deserialize_with = "present")]
    discount: Option<Option<Discount>>,
    #[serde(deserialize_with = "present")]
    min_order: Option<Option<i64>>,
    #[serde(deserialize_with = "present")]
    valid_until: Option<Option<Deadline>>,
    #[serde(deserialize_with = "present")]
    time_zone: Option<Option<Zone>>,
    #[serde(deserialize_with = "present")]
    valid_days: Option<Option<i64>>,
    #[serde(deserialize_with = "present")]
    applies_to: Option<Option<Arc<AppliesTo>>>,
    #[serde(deserialize_with = "present")]
    stack: Option<Option<Stack>>,
    #[serde(deserialize_with = "present")]
    budget: Option<Option<Budget>>,
    #[serde(deserialize_with = "present")]
    pub queue: Option<Option<QueueId>>,
    #[serde(deserialize_with = "present")]
    draw: Option<Option<Awaited>>,
}

impl Edit {
    /// The campaign as this edit leaves it, given how many places are taken.
    pub(crate) fn applied_to(&self, campaign: &Campaign, out: i64) -> Result<Campaign> {
        let edited = self.unchecked(campaign)?;
        let (before, after) = (&campaign.rules.policy, &edited.rules.policy);
        if let Some(term) = edited.redefined_term(campaign).filter(|_| campaign.has_had_claims(out)) {
            let what = if term == "valid_until" {
                "only be moved later, and not added or removed"
            } else {
                "no longer change"
            };
            return Err(Error::Conflict(format!("{term} can {what}, because the campaign has had claims")));
        }
        if after.is_draw() != before.is_draw() {
            return Err(Error::Conflict(
                "admission cannot change to or from draw; delete the campaign and create it again".into(),
            ));
        }
        edited.check()?;
        if edited.terms.deadline() != campaign.terms.deadline() {
            edited.terms.check_deadline(time::now(), after.opens_at)?;
        } else if after.opens_at != before.opens_at {
            time::check_window(after.opens_at, "valid_until", edited.terms.deadline())?;
        }
        let (was, is) = (campaign.codes.source, edited.codes.source);
        let problem = if (after != before || edited.codes != campaign.codes) && campaign.rules.switch >= Switch::Closed
        {
            return Err(is_final(campaign));
        } else if out > 0 && edited.drops_past_rounds(campaign) {
            "the window must keep the rounds that have begun, because the campaign has had claims".into()
        } else if before.is_draw() && after.closes_at != before.closes_at && before.closes_at <= Some(time::now()) {
            "closes_at can no longer change, because the draw has closed".into()
        } else if after.quantity < out {
            format!("the quantity cannot go below the {out} that are already out")
        } else if was != is && !(was.has_gate() && is.has_gate() && campaign.rules.pooled.unwrap_or(0) == 0) {
            format!("codes.source cannot change from {was} to {is} here; delete the campaign and create it again")
        } else {
            return Ok(edited);
        };
        Err(Error::Conflict(problem))
    }

    fn unchecked(&self, campaign: &Campaign) -> Result<Campaign> {
        let mut edited = campaign.clone();
        let Campaign { name, metadata, terms, codes, rules, .. } = &mut edited;
        set(name, &self.name);
        set(metadata, &self.metadata.as_ref().map(Metadata::new).transpose()?);
        set(codes, &self.codes);
        let policy = &mut rules.policy;
        set(&mut policy.opens_at, &self.opens_at.map(GivenTime::get));
        set(&mut policy.closes_at, &self.closes_at.map(|time| time.map(GivenTime::get)));
        set(&mut policy.quantity, &self.quantity);
        set(&mut policy.access, &self.access);
        set(&mut policy.admission, &self.admission);
        set(&mut policy.per_user_limit, &self.per_user_limit);
        set(&mut policy.rounds, &self.rounds);
        set(&mut policy.tiers, &self.tiers);
        set(&mut policy.eligible, &self.eligible);
        set(&mut policy.queue, &self.queue);
        set(&mut policy.draw, &self.draw);
        set(&mut terms.discount, &self.discount);
        set(&mut terms.min_order, &self.min_order);
        set(&mut terms.valid_until, &self.valid_until);
        set(&mut terms.time_zone, &self.time_zone);
        set(&mut terms.valid_days, &self.valid_days);
        set(&mut terms.applies_to, &self.applies_to);
        set(&mut terms.stack, &self.stack.clone().map(Option::unwrap_or_default));
        set(&mut terms.budget, &self.budget);
        terms.check()?;
        rules.derived = (&*terms).into();
        rules.pooled = codes.source.has_pool().then(|| rules.pooled.unwrap_or(0));
        Ok(edited)
    }
}

fn is_final(campaign: &Campaign) -> Error {
    Error::Conflict(format!("the campaign `{}` is {}, which is final", campaign.id, campaign.rules.switch))
}

impl Campaign {
    fn drops_past_rounds(&self, before: &Self) -> bool {
        let Some(last) = before.rules.round_at(time::now()) else { return false };
        self.rules.starts_at() > before.rules.starts_at()
            || self.rules.ends_at().is_some_and(|end| end <= last.opens_at)
    }

    /// The first difference from `before` that is possible only until the first claim.
    pub(crate) fn redefined_term(&self, before: &Self) -> Option<&'static str> {
        let (policy, old_policy) = (&self.rules.policy, &before.rules.policy);
        let (terms, old_terms) = (&self.terms, &before.terms);
        let end = |terms: &Terms| terms.deadline().unwrap_or(time::Time::MAX_UTC);
        let differences = [
            ("access", policy.access != old_policy.access),
            ("admission", policy.admission != old_policy.admission),
            ("per_user_limit", policy.per_user_limit != old_policy.per_user_limit),
            ("rounds", policy.rounds != old_policy.rounds),
            ("tiers", policy.tiers != old_policy.tiers),
            ("eligible", policy.eligible != old_policy.eligible),
            ("draw", policy.draw != old_policy.draw),
            ("closes_at", policy.is_draw() && policy.closes_at != old_policy.closes_at),
            ("discount", terms.discount != old_terms.discount),
            ("min_order", terms.min_order != old_terms.min_order),
            ("valid_days", terms.valid_days != old_terms.valid_days),
            ("applies_to", terms.applies_to != old_terms.applies_to),
            ("stack", terms.stack != old_terms.stack),
            // A later valid_until that is a date may bring the zone that it needs.
            ("time_zone", old_terms.time_zone.is_some() && terms.time_zone != old_terms.time_zone),
            // Taking it away could never be put right.
            (
                "valid_until",
                end(terms) < end(old_terms) || (terms.valid_until.is_none() && old_terms.valid_until.is_some()),
            ),
            ("codes", self.codes != before.codes),
        ];
        differences.into_iter().find_map(|(term, differs)| differs.then_some(term))
    }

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
