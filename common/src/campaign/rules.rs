//! What a new claim would meet.

use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::Policy;
use super::terms::Terms;
use crate::text::words;
use crate::time::Time;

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

/// When all of a campaign's coupons have expired. It is worked out, because a zone's rules can change.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ValidUntil(pub Option<Time>);

impl From<Json<Terms>> for ValidUntil {
    fn from(terms: Json<Terms>) -> Self {
        Self(terms.deadline())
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
    pub(super) valid_until: ValidUntil,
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
        self.policy.closes_at.into_iter().chain(self.valid_until.0).min()
    }

    /// Unlike the end of its window, this cannot be undone.
    pub fn has_ended_for_good(&self, now: Time) -> bool {
        self.switch >= Switch::Closed || self.valid_until.0.is_some_and(|valid_until| now >= valid_until)
    }

    /// `None` if it was open from the start, so that a clock which steps back cannot close it again.
    pub fn waits_until(&self) -> Option<Time> {
        Some(self.policy.opens_at).filter(|opens_at| *opens_at > self.created_at)
    }

    /// With any limit but one, a user's claims are told apart by their `Idempotency-Key`.
    pub fn is_keyed(&self) -> bool {
        self.policy.per_user_limit != Some(1)
    }
}
