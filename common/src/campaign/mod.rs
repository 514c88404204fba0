//! A campaign: how many coupons there are, for whom, and when.

pub mod codes;
mod edit;
mod metadata;
mod new;
pub mod percent;
pub mod store;
pub mod terms;

use serde::{Deserialize, Serialize};
use sqlx::types::Json;

pub use self::edit::Edit;
pub(crate) use self::edit::changes_supply;
pub use self::metadata::Metadata;
pub use self::new::NewCampaign;
use crate::access::Access;
use crate::campaign::codes::Codes;
use crate::campaign::terms::Terms;
use crate::event::{self, EventType};
use crate::ids::CampaignId;
use crate::text::{MAX_NAME_BYTES, check_line, check_range, words};
use crate::time::Time;
use crate::{Error, Result};

pub const MAX_QUANTITY: i64 = 1_000_000_000;
pub const MAX_PER_USER_LIMIT: i64 = 1_000_000;

words!(
    /// Whether each gateway may take a block of places from the gate, and admit from it by itself.
    #[derive(Default)]
    AdmissionMode { #[default] Central = "central", Leased = "leased" }
);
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

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct Campaign {
    pub id: CampaignId,
    pub name: String,
    #[sqlx(json)]
    pub metadata: Metadata,
    #[sqlx(json)]
    pub terms: Terms,
    #[sqlx(json)]
    pub codes: Codes,
    fingerprint: String,
    #[sqlx(json(nullable))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cancellation: Option<Cancellation>,
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub rules: Rules,
    /// Claims from earlier epochs are refused.
    pub oldest_open_epoch: i64,
    #[sqlx(flatten)]
    #[serde(skip)]
    pub progress: Progress,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cancellation {
    pub at: Time,
    pub by: String,
}

impl Cancellation {
    /// For a campaign that has none on record. A revision is the time of a change, and its last is the nearest.
    pub(crate) fn at_revision(revision: i64) -> Self {
        Self { at: Time::from_timestamp_millis(revision / 1000).unwrap_or_default(), by: "firstcome".into() }
    }
}

/// When all of a campaign's coupons have expired. It is worked out, because a zone's rules can change.
#[derive(Debug, Clone, Copy, Default)]
struct ValidUntil(Option<Time>);

impl From<Json<Terms>> for ValidUntil {
    fn from(terms: Json<Terms>) -> Self {
        Self(terms.deadline())
    }
}

/// The part of a campaign that decides claims. Gateways keep it in memory.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, sqlx::FromRow)]
pub struct Rules {
    pub access: Access,
    pub quantity: i64,
    /// How many codes were imported, if it draws them from a pool.
    pub pooled: Option<i64>,
    pub per_user_limit: Option<i32>,
    pub admission: AdmissionMode,
    pub created_at: Time,
    pub opens_at: Time,
    pub closes_at: Option<Time>,
    #[sqlx(rename = "terms", try_from = "Json<Terms>")]
    #[serde(skip)]
    valid_until: ValidUntil,
    pub switch: Switch,
    /// Rises with every change.
    pub revision: i64,
    /// The newest arming of the gate. A gate with an older one is not believed.
    pub epoch: i64,
    /// It has no gate, and the ledger answers for it.
    pub archived: bool,
}

/// What the ledger works out by itself, and so is no part of the fact.
#[derive(Debug, Clone, Copy, Default, sqlx::FromRow)]
pub struct Progress {
    pub issued: i64,
    pub refused: i64,
    pub changed_at: Time,
    /// The gate admitted a claim that the ledger's limits refused, or gave a sequence twice.
    pub gate_doubted: bool,
    pub rebuilding: bool,
}

impl Rules {
    /// How many places the gate may give.
    pub fn stock(&self) -> i64 {
        self.quantity.min(self.pooled.unwrap_or(i64::MAX))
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
        self.closes_at.into_iter().chain(self.valid_until.0).min()
    }

    /// Unlike the end of its window, this cannot be undone.
    pub fn has_ended_for_good(&self, now: Time) -> bool {
        self.switch >= Switch::Closed || self.valid_until.0.is_some_and(|valid_until| now >= valid_until)
    }

    /// `None` if it was open from the start, so that a clock which steps back cannot close it again.
    pub fn waits_until(&self) -> Option<Time> {
        Some(self.opens_at).filter(|opens_at| *opens_at > self.created_at)
    }

    /// With any limit but one, a user's claims are told apart by their `Idempotency-Key`.
    pub fn is_keyed(&self) -> bool {
        self.per_user_limit != Some(1)
    }
}

impl Campaign {
    /// Tells other systems what was done to it.
    pub(crate) async fn announce(&self, change: &mut crate::ledger::Change, kind: EventType) -> Result<()> {
        let Rules { quantity, opens_at, closes_at, .. } = self.rules;
        let data = serde_json::json!({ "id": self.id, "name": self.name, "quantity": quantity, "opens_at": opens_at, "closes_at": closes_at });
        event::announce(change, kind, &self.id, data).await
    }

    fn check(&self) -> Result<()> {
        check_line("name", &self.name, MAX_NAME_BYTES)?;
        check_range("quantity", self.rules.quantity, 1..=MAX_QUANTITY)?;
        if let Some(limit) = self.rules.per_user_limit {
            check_range("per_user_limit", limit.into(), 1..=MAX_PER_USER_LIMIT)?;
        }
        if self.rules.admission == AdmissionMode::Leased && self.rules.per_user_limit.is_some() {
            return Err(Error::Invalid(r#""admission":"leased" needs "per_user_limit":null"#.into()));
        }
        crate::time::check_window(self.rules.opens_at, "closes_at", self.rules.closes_at)?;
        self.codes.check(self.rules.quantity)
    }
}
