//! Who may claim, how many and when, as an operator has set it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::terms::Terms;
use super::{Bucket, Eligible, Rounds, Tier};
use crate::access::Access;
use crate::ids::{QueueId, TierId};
use crate::text::{check_range, words};
use crate::time::{self, Time};
use crate::{Error, Result, draw};

pub const MAX_QUANTITY: i64 = 1_000_000_000;
pub const MAX_PER_USER_LIMIT: i64 = 1_000_000;

words!(
    /// With `leased`, each gateway admits from a block of places. With `draw`, a claim is an entry.
    #[derive(Default)]
    AdmissionMode { #[default] Central = "central", Leased = "leased", Draw = "draw" }
);
// One value in the ledger and in the facts. A new field needs a default, for those that were stored without it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Policy {
    pub access: Access,
    pub quantity: i64,
    pub per_user_limit: Option<i32>,
    pub admission: AdmissionMode,
    pub opens_at: Time,
    pub closes_at: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rounds: Option<Rounds>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tiers: Option<Vec<Tier>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub eligible: Option<Eligible>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<QueueId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draw: Option<Awaited>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Awaited {
    /// The public number that the draw waits for, in words.
    awaits: Option<String>,
}

impl Policy {
    pub fn is_draw(&self) -> bool {
        self.admission == AdmissionMode::Draw
    }

    pub fn awaits(&self) -> Option<&String> {
        self.draw.as_ref()?.awaits.as_ref()
    }

    fn check_draw(&self, terms: &Terms) -> Result<()> {
        let problem = match self.closes_at {
            _ if !self.is_draw() && self.draw.is_none() => return Ok(()),
            _ if !self.is_draw() => r#"draw goes with "admission":"draw""#,
            _ if self.has_buckets() || self.per_user_limit != Some(1) => {
                "a draw has a per_user_limit of 1, and no rounds or tiers"
            }
            None => "a draw needs closes_at",
            Some(closes_at) if terms.deadline().is_some_and(|end| end <= closes_at) => {
                "valid_until must be after the draw"
            }
            Some(_) => return draw::check_awaited(self.awaits()),
        };
        Err(Error::Invalid(problem.into()))
    }

    pub fn tiers(&self) -> &[Tier] {
        self.tiers.as_deref().unwrap_or_default()
    }

    pub fn has_buckets(&self) -> bool {
        self.rounds.is_some() || self.tiers.is_some()
    }

    /// The place among the tiers of the one that a claim or a grant names.
    pub fn tier_number(&self, named: Option<&TierId>) -> Result<usize> {
        let choice = || Vec::from_iter(self.tiers().iter().map(|tier| &*tier.id)).join(", ");
        let problem = match (named, self.tiers().iter().position(|tier| Some(&tier.id) == named)) {
            (_, Some(number)) => return Ok(number),
            (None, _) if self.tiers.is_none() => return Ok(0),
            (None, _) => format!("tier is required; the campaign has {}", choice()),
            (Some(_), _) if self.tiers.is_none() => "the campaign has no tiers".into(),
            (Some(id), _) => format!("the campaign has no tier `{id}`, only {}", choice()),
        };
        Err(Error::Invalid(problem))
    }

    /// A round's buckets with their quantities, in the order of the tiers.
    pub fn buckets(&self, round: Option<Time>) -> Vec<(Bucket, i64)> {
        let of_tiers = self.tiers().iter().map(|tier| (Some(tier.id.clone()), tier.quantity));
        let of_round = self.rounds.as_ref().and_then(|rounds| rounds.quantity).map(|quantity| (None, quantity));
        of_tiers.chain(of_round).map(|(tier, quantity)| (Bucket { round, tier }, quantity)).collect()
    }

    pub(super) fn check(&self, terms: &Terms) -> Result<()> {
        self.rounds.iter().try_for_each(|rounds| rounds.check(self.tiers.is_some()))?;
        self.tiers.iter().try_for_each(|tiers| Tier::check_all(tiers, terms))?;
        self.check_draw(terms)?;
        self.eligible.iter().try_for_each(Eligible::check)?;
        if self.rounds.is_some() && terms.time_zone.is_none() {
            return Err(Error::Invalid("time_zone is required with rounds".into()));
        }
        if self.admission == AdmissionMode::Leased && self.has_buckets() {
            return Err(Error::Invalid(r#""admission":"leased" does not go with rounds or tiers"#.into()));
        }
        check_range("quantity", self.quantity, 1..=MAX_QUANTITY)?;
        if let Some(limit) = self.per_user_limit {
            check_range("per_user_limit", limit.into(), 1..=MAX_PER_USER_LIMIT)?;
        }
        if self.admission == AdmissionMode::Leased && self.per_user_limit.is_some() {
            return Err(Error::Invalid(r#""admission":"leased" needs "per_user_limit":null"#.into()));
        }
        time::check_window(self.opens_at, "closes_at", self.closes_at)
    }
}
