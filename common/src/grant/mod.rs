//! Gives a coupon to each user of a list, exactly once.
//!
//! [`audience`] freezes the list into pages. A worker then takes each [`page`] through the same gate, topic
//! and ledger as claims, so a user has one place however often a page is run, and the ledger says who got what.

pub mod audience;
pub mod page;
pub mod read;
pub mod schedule;
mod user_state;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;

pub use self::user_state::{GrantOutcome, SkipReason};
use crate::changes;
use crate::connect::postgres::sql;
use crate::event::{self, EventType};
use crate::ids::{CampaignId, GrantId, TierId};
use crate::ledger::{Change, Fact, Ledger};
use crate::text::words;
use crate::time::{self, Time};
use crate::{Error, Result};

/// Keeps the largest page well inside a Kafka record. Stored audiences depend on it.
const USERS_PER_PAGE: i64 = 5000;

words!(GrantState { Running = "running", Done = "done", Cancelled = "cancelled" });

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct Grant {
    pub campaign: CampaignId,
    pub id: GrantId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<TierId>,
    /// The digest of its users.
    audience: String,
    pub total: i64,
    /// Rows of the upload that named a user again.
    pub repeated: i64,
    cancelled: bool,
    pub created_at: Time,
    pub finished_at: Option<Time>,
}

impl Fact for Grant {
    const KIND: &str = "grant";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(
            sql!("INSERT INTO grants SELECT * FROM jsonb_populate_record(NULL::grants, $1)
             ON CONFLICT (campaign, id) DO UPDATE SET cancelled = excluded.cancelled, finished_at = excluded.finished_at"),
        )
        .bind(sqlx::types::Json(self))
        .execute(connection)
        .await?;
        Ok(())
    }
}

impl Grant {
    pub fn state(&self) -> GrantState {
        match self {
            Self { cancelled: true, .. } => GrantState::Cancelled,
            Self { finished_at: Some(_), .. } => GrantState::Done,
            _ => GrantState::Running,
        }
    }

    fn pages(&self) -> i32 {
        (self.total as u64).div_ceil(USERS_PER_PAGE as u64) as i32
    }

    async fn save(&self, change: &mut Change, kind: Option<EventType>) -> Result<()> {
        change.record(self).await?;
        let Some(kind) = kind else { return Ok(()) };
        let data = json!({ "id": self.id, "campaign": self.campaign, "total": self.total });
        let (before, after) = match kind {
            EventType::GrantCancelled => (json!({ "state": GrantState::Running }), json!({ "state": self.state() })),
            EventType::GrantCreated => {
                (json!(null), json!({ "campaign": self.campaign, "tier": self.tier, "total": self.total }))
            }
            _ => Default::default(),
        };
        changes::log(change, kind.as_str(), &self.id, before, after).await?;
        event::announce(change, kind, &self.id, data).await
    }

    /// Whoever holds this lock is the only one to change the job or its pages.
    async fn lock(change: &mut Change, campaign: &CampaignId, id: &GrantId) -> Result<Option<Self>> {
        let locked = sqlx::query_as(sql!("SELECT * FROM grants WHERE campaign = $1 AND id = $2 FOR NO KEY UPDATE"));
        Ok(locked.bind(campaign).bind(id).fetch_optional(&mut **change).await?)
    }
}

fn not_found(campaign: &CampaignId, id: &GrantId) -> Error {
    Error::NotFound(format!("the campaign `{campaign}` has no grant `{id}`"))
}

/// Those who already have a place still get their coupons. A job that is done stays so.
pub async fn cancel(ledger: &Ledger, campaign: &CampaignId, id: &GrantId) -> Result<()> {
    let mut change = ledger.change().await?;
    let grant = Grant::lock(&mut change, campaign, id).await?.ok_or_else(|| not_found(campaign, id))?;
    if grant.state() == GrantState::Running {
        Grant { cancelled: true, ..grant.clone() }.save(&mut change, Some(EventType::GrantCancelled)).await?;
    }
    change.commit().await?;
    pages_left(ledger, &grant).await.map(drop)
}

/// The pages that are not done. If there are none, the job has ended.
pub async fn pages_left(ledger: &Ledger, Grant { campaign, id, .. }: &Grant) -> Result<Vec<i32>> {
    let mut change = ledger.change().await?;
    let grant = Grant::lock(&mut change, campaign, id).await?.ok_or_else(|| not_found(campaign, id))?;
    // A cancelled job only concludes the pages that it had begun.
    let left = sqlx::query_scalar(sql!(
        "SELECT number FROM generate_series(0, $3 - 1) number
         WHERE NOT coalesce((SELECT done FROM grant_pages WHERE (campaign, grant_id, page) = ($1, $2, number)), $4)"
    ));
    let left = left.bind(campaign).bind(id).bind(grant.pages()).bind(grant.cancelled).fetch_all(&mut *change).await?;
    if left.is_empty() && grant.finished_at.is_none() {
        let kind = (!grant.cancelled).then_some(EventType::GrantCompleted);
        Grant { finished_at: Some(time::now()), ..grant }.save(&mut change, kind).await?;
    }
    change.commit().await.map(|()| left)
}
