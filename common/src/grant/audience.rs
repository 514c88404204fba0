//! Freezes a list of users, and makes a job of it. PostgreSQL does the sorting, so memory stays flat.

use aws_lc_rs::digest::{Context, SHA256};
use futures_util::Stream;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{Executor, PgConnection};

use super::{Grant, USERS_PER_PAGE};
use crate::campaign::{Campaign, State, store};
use crate::connect::postgres::sql;
use crate::coupon::by_user::from_coupons_of;
use crate::event::EventType;
use crate::gate::{Standing, time_at};
use crate::ids::{CampaignId, GrantId, TierId, UserId};
use crate::ledger::{Change, Fact, relay, upload};
use crate::{Error, Result, Stores, time};

/// Each such part is relayed before the next is stored, so that other facts never queue behind a large audience.
const PAGES_PER_TRANSACTION: i32 = 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct AudiencePage {
    digest: String,
    page: i32,
    user_ids: Vec<UserId>,
}

impl Fact for AudiencePage {
    const KIND: &str = "audience";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let insert = sqlx::query(sql!("INSERT INTO audiences VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"));
        insert.bind(&self.digest).bind(self.page).bind(&self.user_ids).execute(connection).await?;
        Ok(())
    }
}

/// What a grant would do if it began now.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Forecast {
    /// Distinct users.
    pub total: i64,
    /// Rows that name a user again.
    pub repeated: i64,
    pub already_holds: i64,
    pub blocked: i64,
    pub would_grant: i64,
    /// Coupons that the campaign has left.
    pub remaining: i64,
    pub fits: bool,
}

/// An upload, in a transaction of its own. Dropping it leaves nothing behind.
pub struct Audience<'a> {
    stores: &'a Stores,
    uploaded: Change,
    campaign: Campaign,
    tier: Option<TierId>,
    digest: String,
    total: i64,
    repeated: i64,
}

impl<'a> Audience<'a> {
    pub async fn read(
        stores: &'a Stores,
        campaign: &CampaignId,
        batches: impl Stream<Item = Result<Vec<UserId>>>,
    ) -> Result<Self> {
        check_takes_grants(&store::get(&stores.ledger, campaign).await?)?;
        let mut uploaded = stores.ledger.change().await?;
        let rows = upload::stage(&mut uploaded, batches).await?;
        uploaded.execute("DECLARE uploaded SCROLL CURSOR FOR SELECT DISTINCT value FROM upload ORDER BY value").await?;

        let (mut digest, mut total) = (Context::new(&SHA256), 0);
        while let Some(users) = upload::fetch::<UserId>(&mut uploaded, USERS_PER_PAGE).await? {
            digest.update((users.join("\n") + "\n").as_bytes());
            total += users.len() as i64;
        }
        let campaign = store::find(&mut *uploaded, campaign).await?.ok_or_else(|| store::not_found(campaign))?;
        Ok(Self {
            stores,
            uploaded,
            campaign,
            tier: None,
            digest: hex::encode(digest.finish()),
            total,
            repeated: rows - total,
        })
    }

    /// Must be called before anything else, also for a campaign without tiers.
    pub fn for_tier(self, tier: Option<TierId>) -> Result<Self> {
        self.campaign.rules.policy.tier_number(tier.as_ref()).map(|_| Self { tier, ..self })
    }

    pub async fn forecast(&mut self) -> Result<Forecast> {
        let counts = sqlx::query_as(sql!(
            "WITH judged AS MATERIALIZED (
                 SELECT (SELECT count(*)",
            from_coupons_of!("value", "$1"),
            ") >= $2 AS holds, value IN (SELECT user_id FROM blocked_users WHERE blocked) AS blocked
                 FROM (SELECT DISTINCT value FROM upload ORDER BY value) users
             )
             SELECT count(*) FILTER (WHERE holds), count(*) FILTER (WHERE blocked AND holds IS NOT TRUE) FROM judged"
        ));
        let counts = counts.bind(&self.campaign.id).bind(self.campaign.rules.policy.per_user_limit);
        let (already_holds, blocked): (i64, i64) = counts.fetch_one(&mut *self.uploaded).await?;
        let (total, repeated, remaining) = (self.total, self.repeated, self.remaining().await);
        let would_grant = total - already_holds - blocked;
        Ok(Forecast { total, repeated, already_holds, blocked, would_grant, remaining, fits: would_grant <= remaining })
    }

    async fn remaining(&self) -> i64 {
        let Campaign { id, rules, progress, .. } = &self.campaign;
        let Standing { gate, left, .. } = self.stores.gates.standing(id, rules).await;
        let of_tier = left.into_iter().filter(|(bucket, _)| bucket.tier == self.tier).map(|(_, left)| left);
        of_tier.fold(rules.stock() - gate.map_or(0, |gate| gate.admitted).max(progress.issued), i64::min)
    }

    /// Returns whether the job is new, or the forecast if it does not fit.
    pub async fn into_job(mut self, id: &GrantId) -> Result<Result<bool, Forecast>> {
        let (ledger, campaign) = (&self.stores.ledger, self.campaign.id.clone());
        if self.exists(&mut ledger.change().await?, id).await? {
            return Ok(Ok(false));
        }
        let now = time_at(self.stores.gates.current(&campaign, self.campaign.rules.epoch).await);
        if let state @ (State::Closed | State::Cancelled) = self.campaign.rules.state(0, now) {
            return Err(Error::Conflict(format!("the campaign `{campaign}` is {state}")));
        }
        if self.total > self.remaining().await
            && let forecast @ Forecast { fits: false, .. } = self.forecast().await?
        {
            return Ok(Err(forecast));
        }
        self.store().await?;

        let mut change = ledger.change().await?;
        let now = store::lock(&mut change, &campaign).await?;
        check_takes_grants(&now).and(now.rules.policy.tier_number(self.tier.as_ref()))?;
        if self.exists(&mut change, id).await? {
            return Ok(Ok(false));
        }
        let Self { digest: audience, tier, total, repeated, .. } = self;
        let (id, created_at) = (id.clone(), time::now());
        let grant =
            Grant { campaign, id, tier, audience, total, repeated, cancelled: false, created_at, finished_at: None };
        grant.save(&mut change, Some(EventType::GrantCreated)).await?;
        change.commit().await.map(|()| Ok(true))
    }

    async fn exists(&mut self, change: &mut Change, id: &GrantId) -> Result<bool> {
        match Grant::lock(change, &self.campaign.id, id).await? {
            Some(grant) if grant.audience != self.digest => {
                Err(Error::Conflict(format!("a grant `{id}` exists, with another audience of {} users", grant.total)))
            }
            Some(grant) if grant.tier != self.tier => {
                Err(Error::Conflict(format!("a grant `{id}` exists, for another tier")))
            }
            found => Ok(found.is_some()),
        }
    }

    /// Pages without a job do nothing, and the next upload of the same users goes on after them.
    async fn store(&mut self) -> Result<()> {
        let stored =
            sqlx::query_scalar(sql!("SELECT count(*)::int FROM audiences WHERE digest = $1")).bind(&self.digest);
        let mut page: i32 = stored.fetch_one(&mut *self.uploaded).await?;
        let rewind = format!("MOVE ABSOLUTE {} IN uploaded", i64::from(page) * USERS_PER_PAGE);
        self.uploaded.execute(sqlx::AssertSqlSafe(rewind)).await?;

        let mut change = self.stores.ledger.change().await?;
        while let Some(user_ids) = upload::fetch(&mut self.uploaded, USERS_PER_PAGE).await? {
            change.record(&AudiencePage { digest: self.digest.clone(), page, user_ids }).await?;
            page += 1;
            if page % PAGES_PER_TRANSACTION == 0 {
                change.commit().await?;
                relay::flush(&self.stores.ledger).await?;
                change = self.stores.ledger.change().await?;
            }
        }
        change.commit().await
    }
}

fn check_takes_grants(Campaign { id, rules, codes, .. }: &Campaign) -> Result<()> {
    match rules.policy.rounds {
        Some(_) => Err(Error::Conflict(format!("`{id}` has rounds, and so takes no grants"))),
        None if rules.policy.is_draw() => Err(Error::Conflict(format!("`{id}` is a draw, and so takes no grants"))),
        None if !codes.source.has_gate() => {
            Err(Error::Conflict(format!("`{id}` has {} codes, and so takes no grants", codes.source)))
        }
        None => Ok(()),
    }
}
