//! The fact that adds steps to coupons' histories.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::spending;
use super::step::Step;
use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::{CampaignId, UserId};
use crate::ledger::Fact;
use crate::text::json;

/// Keeps the largest such fact well inside a Kafka record.
pub const STEPS_PER_FACT: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stepped {
    pub code: String,
    pub campaign: CampaignId,
    pub user_id: UserId,
    pub number: i32,
    pub step: Step,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Steps(pub Vec<Stepped>);

impl Fact for Steps {
    const KIND: &str = "steps";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        spending::count(connection, &self.0).await?;
        self.store_uncounted(connection).await
    }
}

impl Steps {
    pub async fn store_uncounted(&self, connection: &mut PgConnection) -> Result<()> {
        let (codes, numbers, steps, set_state, expiries): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = (self.0.iter())
            .map(|Stepped { code, number, step, .. }| {
                (&**code, *number, json(step), step.sets_state(), step.expires_at)
            })
            .collect();
        let store = sqlx::query(sql!(
            r#"WITH new AS (
                   SELECT code COLLATE "C", number, step::jsonb, sets_state, expiry
                   FROM unnest($1::text[], $2::int[], $3::text[], $4::boolean[], $5::timestamptz[])
                       AS given(code, number, step, sets_state, expiry)
               ), added AS (INSERT INTO coupon_steps SELECT code, number, step FROM new)
               UPDATE coupons SET last_step = coalesce(latest.step, last_step), expires_at = coalesce(expiry, expires_at)
               FROM (
                   SELECT code, (array_agg(step ORDER BY number DESC) FILTER (WHERE sets_state))[1] AS step, max(expiry) AS expiry
                   FROM new GROUP BY code
               ) latest
               WHERE upper(coupons.code) = upper(latest.code)"#
        ));
        Ok(store
            .bind(codes)
            .bind(numbers)
            .bind(steps)
            .bind(set_state)
            .bind(expiries)
            .execute(connection)
            .await
            .map(drop)?)
    }
}
