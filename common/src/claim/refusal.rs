//! Claims that the ledger turned down for good. The row keeps a redelivery from issuing one later.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::columns;
use crate::Result;
use crate::connect::postgres::sql;
use crate::gate::Ticket;
use crate::ids::CampaignId;
use crate::ledger::{Change, Fact};
use crate::text::words;
use crate::time::{self, Time};

/// Keeps the largest such fact well inside a Kafka record.
const REFUSALS_PER_FACT: usize = 500;

words!(Reason {
    Blocked = "blocked",
    Cancelled = "cancelled",
    /// By a constraint or a trigger of the operator's.
    Rejected = "rejected",
    /// Its epoch was closed first. No such claim was answered `accepted`.
    Superseded = "superseded",
    /// Beyond the quantity or the user's limit, so the gate was wrong.
    OverLimit = "over_limit",
});

impl Reason {
    /// A gate that is wrong is rebuilt instead: a returned place would only admit the next victim.
    fn returns_the_place(self) -> bool {
        matches!(self, Self::Blocked | Self::Cancelled | Self::Rejected)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refusal {
    pub ticket: Ticket,
    pub reason: Reason,
    /// What the database said. For operators, never for the user.
    pub detail: Option<String>,
}

impl Refusal {
    pub(super) fn all(tickets: Vec<Ticket>, reason: Reason) -> Vec<Self> {
        tickets.into_iter().map(|ticket| Self { ticket, reason, detail: None }).collect()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Refused {
    pub campaign: CampaignId,
    pub epoch: i64,
    pub at: Time,
    pub refusals: Vec<Refusal>,
}

impl Fact for Refused {
    const KIND: &str = "refused";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let (sequences, users, keys) = columns(self.refusals.iter().map(|refusal| &refusal.ticket));
        let (reasons, details, owed): (Vec<_>, Vec<_>, Vec<_>) = (self.refusals.iter())
            .map(|refusal| (refusal.reason.as_str(), refusal.detail.as_deref(), refusal.reason.returns_the_place()))
            .collect();
        sqlx::query(
            sql!("WITH counted AS (UPDATE campaigns SET refused = refused + cardinality($4::bigint[]) WHERE id = $1)
             INSERT INTO refusals (campaign, epoch, refused_at, sequence, user_id, request_key, reason, detail, owed)
             SELECT $1, $2, $3, * FROM unnest($4::bigint[], $5::text[], $6::text[], $7::text[], $8::text[], $9::bool[])"),
        )
        .bind(&self.campaign)
        .bind(self.epoch)
        .bind(self.at)
        .bind(sequences)
        .bind(users)
        .bind(keys)
        .bind(reasons)
        .bind(details)
        .bind(owed)
        .execute(connection)
        .await?;
        Ok(())
    }
}

pub(super) async fn record(
    change: &mut Change,
    campaign: &CampaignId,
    epoch: i64,
    refusals: Vec<Refusal>,
) -> Result<()> {
    for refusals in refusals.chunks(REFUSALS_PER_FACT) {
        let refused = Refused { campaign: campaign.clone(), epoch, at: time::now(), refusals: refusals.to_vec() };
        change.record(&refused).await?;
    }
    Ok(())
}
