//! Coupons: from the ledger's rows to a paid order.

pub mod balance;
pub(crate) mod by_user;
mod campaigns;
pub mod checkout;
pub(crate) mod histories;
pub mod history;
pub mod life;
pub(crate) mod order_ids;
pub mod pool;
pub mod read;
mod spending;
pub mod step;
pub(crate) mod steps;
pub(crate) mod typed;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::postgres::PgQueryResult;
use sqlx::types::Json;

use self::campaigns::Campaigns;
use self::life::CouponState;
use self::step::{Price, Step};
use crate::campaign::Bucket;
use crate::campaign::applies_to::AppliesTo;
use crate::campaign::terms::Discount;
use crate::ids::{CampaignId, OrderId, Stack, UserId};
use crate::time::Time;
use crate::{Error, Result};

/// A coupon as it stands now.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Coupon {
    pub code: String,
    pub campaign: CampaignId,
    pub campaign_name: Arc<str>,
    pub user_id: UserId,
    pub state: CouponState,
    pub issued_at: Time,
    pub expires_at: Option<Time>,
    #[serde(flatten)]
    pub bucket: Bucket,
    /// Its tier's discount, or its campaign's.
    pub offer: Option<Discount>,
    pub min_order: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applies_to: Option<Arc<AppliesTo>>,
    pub stack: Stack,
    /// These are there while it is locked or redeemed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_id: Option<OrderId>,
    #[serde(flatten)]
    pub price: Option<Price>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locked_until: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redeemed_at: Option<Time>,
}

/// The columns of a [`Row`].
macro_rules! row_columns {
    () => {
        "code, campaign, user_id, issued_at, last_step, round, tier, expires_at"
    };
}
pub(crate) use row_columns;

pub(crate) struct Row {
    code: String,
    campaign: CampaignId,
    user_id: UserId,
    issued_at: Time,
    last_step: Option<Json<Box<Step>>>,
    bucket: Bucket,
    expires_at: Option<Time>,
}

// By position, because an export would spend most of its time looking names up.
impl sqlx::FromRow<'_, sqlx::postgres::PgRow> for Row {
    fn from_row(row: &sqlx::postgres::PgRow) -> sqlx::Result<Self> {
        let (code, campaign, user_id, issued_at, last_step, round, tier, expires_at) = sqlx::FromRow::from_row(row)?;
        Ok(Self { code, campaign, user_id, issued_at, last_step, bucket: Bucket { round, tier }, expires_at })
    }
}

impl Row {
    /// Enough to tell how it stands.
    fn last_steps(&self) -> &[Step] {
        self.last_step.as_ref().map_or(&[], |step| std::slice::from_ref(&step.0))
    }
}

pub(crate) async fn present(connection: &mut PgConnection, rows: Vec<Row>) -> Result<Vec<Coupon>> {
    let campaigns = Campaigns::of(connection, rows.iter()).await?;
    Ok(rows.iter().map(|row| campaigns.coupon(row, row.last_steps())).collect())
}

pub(crate) fn check_all_inserted(inserted: PgQueryResult, wanted: usize) -> Result<()> {
    let skipped = || Error::Conflict("a trigger on `coupons` skipped a row".into());
    (inserted.rows_affected() == wanted as u64).then_some(()).ok_or_else(skipped)
}
