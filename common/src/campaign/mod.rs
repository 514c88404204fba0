//! A campaign: how many coupons there are, for whom, and when.

pub mod applies_to;
pub mod budget;
pub mod codes;
pub(crate) mod deletion;
mod edit;
mod eligible;
mod metadata;
pub mod most;
mod new;
pub mod percent;
mod policy;
mod rounds;
mod rules;
pub mod store;
pub mod terms;
mod tiers;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::edit::Edit;
pub use self::eligible::Eligible;
pub use self::metadata::Metadata;
pub use self::new::NewCampaign;
pub use self::policy::{AdmissionMode, Awaited, MAX_PER_USER_LIMIT, MAX_QUANTITY, Policy};
pub use self::rounds::{Round, Rounds};
pub use self::rules::{Rules, State, Switch};
pub use self::tiers::{Bucket, Tier};
use crate::campaign::codes::Codes;
use crate::campaign::terms::Terms;
use crate::changes;
use crate::event::{self, EventType};
use crate::ids::{CampaignId, RequestKey};
use crate::text::{MAX_NAME_BYTES, check_line};
use crate::time::{self, Time};
use crate::{Error, Result};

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
    /// The `Idempotency-Key`s of the last requests that generated codes.
    #[sqlx(json(nullable))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) generation_keys: Option<Vec<RequestKey>>,
    /// Of its draw, which is bound from then on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) first_entry_at: Option<Time>,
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
        Self { at: Time::from_timestamp_millis(revision / 1000).unwrap_or_default(), by: crate::changes::ITSELF.into() }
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
    pub fn has_gate(&self) -> bool {
        has_gate(&self.codes, &self.rules.policy)
    }

    /// Given how many places are out.
    pub(crate) fn has_had_claims(&self, out: i64) -> bool {
        out > 0 || self.first_entry_at.is_some()
    }

    /// What an operator sets.
    fn definition(&self) -> Value {
        let Self { name, metadata, terms, codes, rules, .. } = self;
        let own = json!({ "name": name, "metadata": metadata, "codes": codes, "switch": rules.switch, "pooled": rules.pooled });
        [own, json!(rules.policy), json!(terms)]
            .into_iter()
            .filter_map(|part| part.as_object().cloned())
            .flatten()
            .collect()
    }

    /// Unless it is new, this comes before it is saved.
    pub(crate) async fn log(&self, change: &mut crate::ledger::Change, kind: EventType) -> Result<()> {
        let before = store::find(&mut **change, &self.id).await?.filter(|_| kind != EventType::CampaignCreated);
        let [before, after] = [before.as_ref(), (kind != EventType::CampaignDeleted).then_some(self)]
            .map(|campaign| campaign.map(Self::definition).unwrap_or_default());
        changes::log(change, kind.as_str(), &self.id, before, after).await
    }

    /// Logs what was done to it, and tells other systems.
    pub(crate) async fn announce(&self, change: &mut crate::ledger::Change, kind: EventType) -> Result<()> {
        self.log(change, kind).await?;
        let Policy { quantity, opens_at, closes_at, .. } = self.rules.policy;
        let data = json!({ "id": self.id, "name": self.name, "quantity": quantity, "opens_at": opens_at, "closes_at": closes_at });
        event::announce(change, kind, &self.id, data).await
    }

    fn check(&self) -> Result<()> {
        check_line("name", &self.name, MAX_NAME_BYTES)?;
        let Self { rules, terms, codes, .. } = self;
        terms.check()?;
        rules.policy.check(terms)?;
        if rules.policy.rounds.is_some() && rules.ends_at().is_some_and(|end| end <= rules.starts_at()) {
            let first = time::rfc3339(rules.starts_at());
            return Err(Error::Invalid(format!("the campaign would end before its first round, at {first}")));
        }
        if !codes.source.has_gate() && (rules.policy.has_buckets() || rules.policy.admission != AdmissionMode::Central)
        {
            return Err(Error::Invalid(format!(
                "{} codes go with no rounds, tiers, draw or leased admission",
                codes.source
            )));
        }
        codes.check(rules.policy.quantity)
    }
}

/// What a gateway keeps of a campaign.
#[derive(sqlx::FromRow)]
pub struct Summary {
    pub id: CampaignId,
    pub name: String,
    #[sqlx(json)]
    pub terms: Terms,
    #[sqlx(json)]
    pub codes: Codes,
    #[sqlx(flatten)]
    pub rules: Rules,
}

impl Summary {
    pub fn has_gate(&self) -> bool {
        has_gate(&self.codes, &self.policy)
    }
}

/// Otherwise PostgreSQL alone decides its claims, and it counts as archived from the start.
fn has_gate(codes: &Codes, policy: &Policy) -> bool {
    codes.source.has_gate() && !policy.is_draw()
}

impl std::ops::Deref for Summary {
    type Target = Rules;

    fn deref(&self) -> &Rules {
        &self.rules
    }
}
