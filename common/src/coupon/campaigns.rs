//! What coupons take from their campaigns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sqlx::PgConnection;

use super::balance::Balances;
use super::life::{CouponState, Life};
use super::step::Step;
use super::{Coupon, Row};
use crate::Result;
use crate::access::Access;
use crate::campaign::budget::Used;
use crate::campaign::terms::Terms;
use crate::campaign::{Cancellation, Tier};
use crate::connect::postgres::sql;
use crate::ids::{CampaignId, TierId};
use crate::time::{self, Time};

/// Cancelling revokes every coupon without touching one.
#[derive(sqlx::FromRow)]
pub(super) struct CampaignTerms {
    id: CampaignId,
    name: Arc<str>,
    pub access: Access,
    pub cancelled: bool,
    #[sqlx(json(nullable))]
    pub cancellation: Option<Cancellation>,
    pub revision: i64,
    #[sqlx(json)]
    terms: Terms,
    #[sqlx(json(nullable))]
    tiers: Option<Vec<Tier>>,
    #[sqlx(skip)]
    terms_of_tiers: Vec<(TierId, Terms)>,
    is_imported: bool,
    /// Of its budget. Only [`Campaigns::with_budgets`] reads it.
    #[sqlx(skip)]
    pub used: Used,
    /// By PostgreSQL's clock, after the coupons were read or locked.
    pub now: Time,
}

pub(super) struct Campaigns(pub HashMap<CampaignId, CampaignTerms>);

impl Campaigns {
    pub async fn of<'a>(connection: &mut PgConnection, rows: impl Iterator<Item = &'a Row>) -> Result<Self> {
        let mut ids: Vec<_> = rows.map(|row| &row.campaign).collect();
        ids.dedup();
        if ids.is_empty() {
            return Ok(Self(HashMap::new()));
        }
        let mut campaigns: Vec<CampaignTerms> = sqlx::query_as(sql!(
            "SELECT id, name, access, switch = 'cancelled' AS cancelled, cancellation, revision, terms, policy -> 'tiers' AS tiers,
                    codes ->> 'source' = 'import' AS is_imported,
                    (SELECT date_trunc('milliseconds', clock_timestamp())) AS now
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

    pub fn now(&self) -> Time {
        self.0.values().next().map_or_else(time::now, |campaign| campaign.now)
    }

    pub async fn with_budgets(mut self, connection: &mut PgConnection) -> Result<Self> {
        let now = self.now();
        let mut limited = Vec::from_iter(self.0.values_mut().filter(|campaign| campaign.terms.budget.is_some()));
        let ids = Vec::from_iter(limited.iter().map(|campaign| &campaign.id));
        let balances = Balances::read(connection, &ids, now).await?;
        limited.iter_mut().for_each(|campaign| campaign.used = balances.used(&campaign.id, &campaign.terms));
        Ok(self)
    }

    pub fn life<'a>(&'a self, row: &'a Row, steps: &'a [Step]) -> Life<'a> {
        let CampaignTerms { ref terms, ref terms_of_tiers, cancelled, is_imported, used, now, .. } =
            self.0[&row.campaign];
        let of_tier = terms_of_tiers.iter().find(|(id, _)| Some(id) == row.bucket.tier.as_ref());
        let terms = of_tier.map_or(terms, |(_, terms)| terms);
        // An imported coupon's own expiry, from its file or an extension, outranks the terms. For others the later counts.
        let expires_at = match row.expires_at {
            Some(own) if is_imported => Some(own),
            own => terms.expiry(row.issued_at).map(|usual| own.map_or(usual, |own| own.max(usual))),
        };
        Life { user: &row.user_id, terms, expires_at, cancelled, used, steps, now }
    }

    pub fn coupon(&self, row: &Row, steps: &[Step]) -> Coupon {
        let life = self.life(row, steps);
        let state = life.state();
        let binding = life.last().filter(|_| matches!(state, CouponState::Locked | CouponState::Redeemed));
        Coupon {
            code: row.code.clone(),
            campaign: row.campaign.clone(),
            campaign_name: self.0[&row.campaign].name.clone(),
            user_id: row.user_id.clone(),
            state,
            issued_at: row.issued_at,
            expires_at: life.expires_at,
            bucket: row.bucket.clone(),
            offer: life.terms.discount.clone(),
            min_order: life.terms.min_order,
            applies_to: life.terms.applies_to.clone(),
            stack: life.terms.stack.clone(),
            order_id: binding.and_then(|step| step.order_id.clone()),
            price: binding.and_then(|step| step.price.clone()),
            locked_until: binding.and_then(|step| step.locked_until),
            redeemed_at: binding.filter(|_| state == CouponState::Redeemed).map(|step| step.at),
        }
    }
}

#[cfg(test)]
impl CampaignTerms {
    pub fn for_test(id: CampaignId, terms: Terms) -> Self {
        Self {
            name: (*id).into(),
            id,
            access: Access::Server,
            cancelled: false,
            cancellation: None,
            revision: 0,
            terms,
            tiers: None,
            terms_of_tiers: Vec::new(),
            is_imported: false,
            used: Used::default(),
            now: Time::default(),
        }
    }
}
