//! What a new claim would meet.

use std::sync::OnceLock;

use chrono::TimeDelta;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::Policy;
use super::rounds::{Round, Schedule};
use super::terms::Terms;
use crate::text::words;
use crate::time::{self, Time, Zone};
use crate::{Error, Result};

words!(
    /// What an operator last asked for. Closed and cancelled are final, except that closed can be cancelled.
    Switch { Running = "running", Paused = "paused", Closed = "closed", Cancelled = "cancelled" }
);
words!(
    /// What a new claim would meet. The earliest that applies wins; the gate keeps the same order.
    #[schemars(rename = "CampaignState")]
    State {
        Cancelled = "cancelled",
        Closed = "closed",
        Paused = "paused",
        Scheduled = "scheduled",
        SoldOut = "sold_out",
        Open = "open",
    }
);

/// What is worked out and not stored, because a zone's rules can change.
#[derive(Debug, Default)]
pub(super) struct Derived {
    /// When all of its coupons have expired.
    valid_until: Option<Time>,
    zone: Option<Zone>,
    first_round: OnceLock<Option<Time>>,
    last_asked: Mutex<Option<Round>>,
}

impl From<&Terms> for Derived {
    fn from(terms: &Terms) -> Self {
        Self { valid_until: terms.deadline(), zone: terms.time_zone.clone(), ..Self::default() }
    }
}

impl From<Json<Terms>> for Derived {
    fn from(Json(terms): Json<Terms>) -> Self {
        (&terms).into()
    }
}

/// Without the rounds, as a copy may get another policy.
impl Clone for Derived {
    fn clone(&self) -> Self {
        Self { valid_until: self.valid_until, zone: self.zone.clone(), ..Self::default() }
    }
}

/// All that decides a claim: the policy, and where the campaign stands. Gateways keep it in memory.
#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct Rules {
    #[sqlx(json)]
    #[serde(flatten)]
    pub policy: Policy,
    /// How many codes were imported, if it draws them from a pool.
    pub pooled: Option<i64>,
    /// What the stock was before a raise that Kafka may not have yet. A restore would take that raise back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relayed_stock: Option<i64>,
    pub created_at: Time,
    #[sqlx(rename = "terms", try_from = "Json<Terms>")]
    #[serde(skip)]
    pub(super) derived: Derived,
    pub switch: Switch,
    /// Rises with every change.
    pub revision: i64,
    /// The newest arming of the gate. A gate with an older one is not believed.
    pub epoch: i64,
    /// It has no gate, and the ledger answers for it.
    pub archived: bool,
}

impl Rules {
    /// How many places the gate may give.
    pub fn stock(&self) -> i64 {
        self.pooled.into_iter().chain(self.relayed_stock).fold(self.policy.quantity, i64::min)
    }

    pub fn state(&self, admitted: i64, now: Time) -> State {
        match self.switch {
            Switch::Cancelled => State::Cancelled,
            Switch::Closed => State::Closed,
            _ if self.ends_at().is_some_and(|ends_at| now >= ends_at) => State::Closed,
            Switch::Paused => State::Paused,
            _ if self.waits_until().is_some_and(|opens_at| now < opens_at) => State::Scheduled,
            _ if admitted >= self.stock() => State::SoldOut,
            _ => State::Open,
        }
    }

    /// The end of its window, or sooner if a coupon would be born expired.
    pub fn ends_at(&self) -> Option<Time> {
        self.policy.closes_at.into_iter().chain(self.derived.valid_until).min()
    }

    /// Its coupons have expired, or an operator has ended it. The end of its window alone is often moved.
    pub fn has_ended(&self, now: Time) -> bool {
        self.switch >= Switch::Closed || self.derived.valid_until.is_some_and(|valid_until| now >= valid_until)
    }

    /// When its window opens or, if it has rounds, the first of those.
    pub fn starts_at(&self) -> Time {
        let first_round = || self.schedule().map(|schedule| schedule.first().opens_at);
        self.derived.first_round.get_or_init(first_round).unwrap_or(self.policy.opens_at)
    }

    /// `None` if it was open from the start, so that a clock which steps back cannot close it again.
    pub fn waits_until(&self) -> Option<Time> {
        Some(self.starts_at()).filter(|starts_at| *starts_at > self.created_at)
    }

    /// Whether a user's claims are told apart: by their rounds or else, with any limit but one, by `Idempotency-Key`.
    pub fn is_keyed(&self) -> bool {
        self.policy.per_user_limit != Some(1) || self.policy.rounds.is_some()
    }

    pub fn schedule(&self) -> Option<Schedule<'_>> {
        let (rounds, zone) = (self.policy.rounds.as_ref()?, self.derived.zone.as_ref()?);
        Some(Schedule { rounds, zone, opens_at: self.policy.opens_at })
    }

    /// The round that is on at `now`: the first before the campaign starts, and the last after it has ended.
    pub fn round_at(&self, now: Time) -> Option<Round> {
        let schedule = self.schedule()?;
        let now = self.ends_at().map_or(now, |end| now.min(end - TimeDelta::milliseconds(1))).max(self.starts_at());
        let mut last = self.derived.last_asked.lock();
        last.take_if(|round| !(round.opens_at..round.ends_at).contains(&now));
        Some(last.get_or_insert_with(|| schedule.current(now)).clone())
    }

    /// The round that a claim names by its opening.
    pub fn round_named(&self, opens_at: Time) -> Result<Round> {
        let round = self.round_at(opens_at).ok_or_else(|| Error::Invalid("the campaign has no rounds".into()))?;
        let unknown = || Error::Invalid(format!("no round opens at {}", time::rfc3339(opens_at)));
        Some(round).filter(|round| round.opens_at == opens_at).ok_or_else(unknown)
    }

    /// When the next round opens, unless the campaign ends first.
    pub fn next_round_at(&self, now: Time) -> Option<Time> {
        let round = self.round_at(now).filter(|_| self.switch < Switch::Closed)?;
        let next = if now < round.opens_at { round.opens_at } else { round.ends_at };
        self.ends_at().is_none_or(|end| next < end).then_some(next)
    }
}
