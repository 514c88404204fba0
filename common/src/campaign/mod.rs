//! A campaign: how many coupons there are, for whom, and when.

pub mod codes;
mod edit;
mod metadata;
mod new;
pub mod percent;
mod policy;
mod rules;
pub mod store;
pub mod terms;

use serde::{Deserialize, Serialize};

pub use self::edit::Edit;
pub use self::metadata::Metadata;
pub use self::new::NewCampaign;
pub use self::policy::{AdmissionMode, MAX_PER_USER_LIMIT, MAX_QUANTITY, Policy};
pub use self::rules::{Rules, State, Switch};
use crate::Result;
use crate::campaign::codes::Codes;
use crate::campaign::terms::Terms;
use crate::event::{self, EventType};
use crate::ids::CampaignId;
use crate::text::{MAX_NAME_BYTES, check_line};
use crate::time::Time;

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

impl Campaign {
    /// Tells other systems what was done to it.
    pub(crate) async fn announce(&self, change: &mut crate::ledger::Change, kind: EventType) -> Result<()> {
        let Policy { quantity, opens_at, closes_at, .. } = self.rules.policy;
        let data = serde_json::json!({ "id": self.id, "name": self.name, "quantity": quantity, "opens_at": opens_at, "closes_at": closes_at });
        event::announce(change, kind, &self.id, data).await
    }

    fn check(&self) -> Result<()> {
        check_line("name", &self.name, MAX_NAME_BYTES)?;
        self.rules.policy.check()?;
        self.codes.check(self.rules.policy.quantity)
    }
}
