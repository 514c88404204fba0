//! Coupons: from the ledger's rows to a paid order.

pub(crate) mod by_user;
pub mod checkout;
pub mod life;
pub mod pool;
pub mod read;
mod typed;

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use self::life::{CouponState, Life, Price, Step};
use crate::Result;
use crate::access::Access;
use crate::campaign::terms::{Discount, Terms};
use crate::campaign::{Bucket, Cancellation, Tier};
use crate::connect::postgres::sql;
use crate::ids::{CampaignId, OrderId, TierId, UserId};
use crate::time::Time;

/// A coupon as it stands now.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Coupon {
    pub code: String,
    pub campaign: CampaignId,
    pub user_id: UserId,
    pub state: CouponState,
    pub issued_at: Time,
    pub expires_at: Option<Time>,
    #[serde(flatten)]
    pub bucket: Bucket,
    /// Its tier's discount, or its campaign's.
    pub offer: Option<Discount>,
    pub min_order: Option<i64>,
    /// These three are there while it is locked or redeemed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_id: Option<OrderId>,
    #[serde(flatten)]
    pub price: Option<Price>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locked_until: Option<Time>,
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

/// What a coupon takes from its campaign. That is how cancelling revokes every coupon without touching one.
#[derive(sqlx::FromRow)]
struct CampaignTerms {
    id: CampaignId,
    access: Access,
    cancelled: bool,
    #[sqlx(json(nullable))]
    cancellation: Option<Cancellation>,
    revision: i64,
    #[sqlx(json)]
    terms: Terms,
    #[sqlx(json(nullable))]
    tiers: Option<Vec<Tier>>,
    #[sqlx(skip)]
    terms_of_tiers: Vec<(TierId, Terms)>,
    is_imported: bool,
    /// By PostgreSQL's clock, after the coupons were read or locked.
    now: Time,
}

struct Campaigns(HashMap<CampaignId, CampaignTerms>);

impl Campaigns {
    async fn of<'a>(connection: &mut PgConnection, rows: impl Iterator<Item = &'a Row>) -> Result<Self> {
        let mut ids: Vec<_> = rows.map(|row| &row.campaign).collect();
        ids.dedup();
        if ids.is_empty() {
            return Ok(Self(HashMap::new()));
        }
        let mut campaigns: Vec<CampaignTerms> = sqlx::query_as(sql!(
            "SELECT id, access, switch = 'cancelled' AS cancelled, cancellation, revision, terms, policy -> 'tiers' AS tiers,
                    codes ->> 'source' = 'import' AS is_imported,
                    date_trunc('milliseconds', clock_timestamp()) AS now
             FROM campaigns WHERE id = ANY($1)"
        ))
        .bind(Vec::from_iter(HashSet::<_>::from_iter(ids)))
        .fetch_all(connection)
        .await?;
        for CampaignTerms { terms, tiers, terms_of_tiers, .. } in &mut campaigns {
            terms_of_tiers.extend(tiers.iter().flatten().map(|tier| (tier.id.clone(), tier.terms(terms))));
        }
        Ok(Self(campaigns.into_iter().map(|campaign| (campaign.id.clone(), campaign)).collect()))
    }

    fn life<'a>(&'a self, row: &'a Row, steps: &'a [Step]) -> Life<'a> {
        let CampaignTerms { ref terms, ref terms_of_tiers, cancelled, is_imported, now, .. } = self.0[&row.campaign];
        let of_tier = terms_of_tiers.iter().find(|(id, _)| Some(id) == row.bucket.tier.as_ref());
        let terms = of_tier.map_or(terms, |(_, terms)| terms);
        // An import says when a coupon expires. An extension never takes away what the campaign gives later.
        let expires_at = match row.expires_at {
            Some(own) if is_imported => Some(own),
            own => terms.expiry(row.issued_at).map(|usual| own.map_or(usual, |own| own.max(usual))),
        };
        Life { holder: &row.user_id, terms, expires_at, cancelled, steps, now }
    }

    fn coupon(&self, row: &Row, steps: &[Step]) -> Coupon {
        let life = self.life(row, steps);
        let state = life.state();
        let binding = life.last().filter(|_| matches!(state, CouponState::Locked | CouponState::Redeemed));
        Coupon {
            code: row.code.clone(),
            campaign: row.campaign.clone(),
            user_id: row.user_id.clone(),
            state,
            issued_at: row.issued_at,
            expires_at: life.expires_at,
            bucket: row.bucket.clone(),
            offer: life.terms.discount.clone(),
            min_order: life.terms.min_order,
            order_id: binding.and_then(|step| step.order_id.clone()),
            price: binding.and_then(|step| step.price.clone()),
            locked_until: binding.and_then(|step| step.locked_until),
        }
    }
}

pub(crate) async fn present(connection: &mut PgConnection, rows: Vec<Row>) -> Result<Vec<Coupon>> {
    let campaigns = Campaigns::of(connection, rows.iter()).await?;
    let coupon =
        |row: &Row| campaigns.coupon(row, row.last_step.as_ref().map_or(&[], |step| std::slice::from_ref(&step.0)));
    Ok(rows.iter().map(coupon).collect())
}
