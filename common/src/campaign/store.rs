//! Campaign rows.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};

use super::{Bucket, Campaign, Cancellation, Summary, Switch};
use crate::connect::postgres::sql;
use crate::ids::CampaignId;
use crate::ledger::{Change, Fact, Ledger};
use crate::page::{Page, Paging};
use crate::time::Time;
use crate::{Error, Result};

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as(sql!("SELECT *, coalesce(rebuilding_until > now(), false) AS rebuilding FROM campaigns ", $rest))
    };
}

/// The columns that a fact sets by their names, beside the policy.
macro_rules! changing {
    () => {
        "name, metadata, terms, codes, pooled, relayed_stock, switch, cancellation, generation_keys, first_entry_at, revision, epoch,
         oldest_open_epoch, archived"
    };
}

impl Fact for Campaign {
    const KIND: &str = "campaign";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(sql!(
            "WITH stored AS (
                 INSERT INTO campaigns AS old (id, fingerprint, created_at, policy, ",
            changing!(),
            ")
                 SELECT id, fingerprint, created_at, $2, ",
            changing!(),
            " FROM jsonb_populate_record(NULL::campaigns, $1)
                 ON CONFLICT (id) DO UPDATE SET (",
            changing!(),
            ") = (SELECT ",
            changing!(),
            " FROM (SELECT excluded.*) new),
                     policy = $2, changed_at = now(),
                     gate_doubted = old.gate_doubted AND old.oldest_open_epoch = excluded.oldest_open_epoch
                 RETURNING id, epoch
             )
             INSERT INTO epochs (campaign, id) SELECT id, epoch FROM stored ON CONFLICT DO NOTHING"
        ))
        .bind(Json(self))
        .bind(Json(&self.rules.policy))
        .execute(connection)
        .await?;
        Ok(())
    }
}

impl Campaign {
    /// Stores it under a new revision. The caller holds its row lock.
    pub(crate) async fn save(&mut self, change: &mut Change) -> Result<()> {
        if self.rules.switch == Switch::Cancelled {
            self.cancellation.get_or_insert(Cancellation::at_revision(self.rules.revision));
        }
        self.rules.revision = change.next_revision().await?;
        change.record(self).await
    }

    /// Like [`Campaign::save`], and no gate that was armed before is believed any more.
    pub(crate) async fn save_in_new_epoch(&mut self, change: &mut Change) -> Result<()> {
        self.rules.epoch = change.next_revision().await?;
        self.save(change).await
    }
}

pub fn not_found(id: &str) -> Error {
    Error::NotFound(format!("there is no campaign `{id}`"))
}

pub(crate) async fn find(executor: impl PgExecutor<'_>, id: &CampaignId) -> Result<Option<Campaign>> {
    Ok(select!("WHERE id = $1").bind(id).fetch_optional(executor).await?)
}

pub async fn get(ledger: &Ledger, id: &CampaignId) -> Result<Campaign> {
    find(ledger.pool()?, id).await?.ok_or_else(|| not_found(id))
}

/// Whoever holds this lock is the only one to settle, edit or fence the campaign.
pub(crate) async fn lock(change: &mut Change, id: &CampaignId) -> Result<Campaign> {
    lock_all(change, &[id]).await?.pop().ok_or_else(|| not_found(id))
}

/// Locks those that exist, in id order so that two batches cannot deadlock.
pub(crate) async fn lock_all(change: &mut Change, ids: &[&CampaignId]) -> Result<Vec<Campaign>> {
    Ok(select!("WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE").bind(ids).fetch_all(&mut **change).await?)
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Filter<'a> {
    pub search: Option<&'a str>,
    /// Whether it has nothing more to give.
    pub ended: Option<bool>,
}

/// One that has just sold out or closed has not ended while it has its gate, and neither has a draw that is to be run.
pub async fn list(ledger: &Ledger, filter: Filter<'_>, paging: &Paging) -> Result<Page<Campaign>> {
    let query = select!(
        "WHERE ($1::text IS NULL OR campaign_mentions(campaigns, $1)) AND $2 IS DISTINCT FROM (
             NOT archived OR switch IN ('running', 'paused') AND issued < quantity AND (
                 policy ->> 'admission' = 'draw' AND issued = 0 AND first_entry_at IS NOT NULL
                 OR least((policy ->> 'closes_at')::timestamptz,
                          (terms ->> 'valid_until')::timestamptz + interval '2 days', 'infinity') > now()))
             AND id > coalesce($3, '') ORDER BY id LIMIT $4"
    );
    page(query.bind(filter.search).bind(filter.ended), ledger, paging).await
}

/// The campaigns that should have a gate.
pub async fn list_live(ledger: &Ledger, paging: &Paging) -> Result<Page<Campaign>> {
    page(select!("WHERE NOT archived AND id > coalesce($1, '') ORDER BY id LIMIT $2"), ledger, paging).await
}

pub async fn live_among(ledger: &Ledger, ids: &[CampaignId]) -> Result<Vec<Campaign>> {
    Ok(select!("WHERE id = ANY($1) AND NOT archived").bind(ids).fetch_all(ledger.pool()?).await?)
}

pub(crate) async fn with_codes_left(connection: &mut PgConnection) -> Result<Vec<Campaign>> {
    Ok(select!("WHERE pooled > issued").fetch_all(connection).await?)
}

async fn page(
    query: sqlx::query::QueryAs<'_, sqlx::Postgres, Campaign, sqlx::postgres::PgArguments>,
    ledger: &Ledger,
    paging: &Paging,
) -> Result<Page<Campaign>> {
    let campaigns = query.bind(paging.after::<CampaignId>()?).bind(paging.fetch()).fetch_all(ledger.pool()?).await?;
    Ok(paging.page(campaigns, |campaign| campaign.id.clone()))
}

pub async fn changed_since(ledger: &Ledger, revision: i64) -> Result<Vec<Summary>> {
    let changed = sqlx::query_as(sql!(
        "SELECT id, name, terms, codes, policy, pooled, relayed_stock, created_at, switch, revision, epoch, archived
         FROM campaigns WHERE revision > $1"
    ));
    Ok(changed.bind(revision).fetch_all(ledger.pool()?).await?)
}

pub async fn deleted_since(ledger: &Ledger, revision: i64) -> Result<Vec<CampaignId>> {
    let deleted = sqlx::query_scalar(sql!("SELECT id FROM deleted_campaigns WHERE revision > $1")).bind(revision);
    Ok(deleted.fetch_all(ledger.pool()?).await?)
}

/// How many coupons each bucket has, for rounds within `rounds`. One that has none is left out.
pub async fn issued_by_bucket(
    ledger: &Ledger,
    id: &CampaignId,
    rounds: RangeInclusive<Time>,
) -> Result<HashMap<Bucket, i64>> {
    let rows = sqlx::query_as(sql!(
        "SELECT round, tier, issued FROM buckets WHERE campaign = $1 AND coalesce(round BETWEEN $2 AND $3, true)"
    ));
    let rows: Vec<(_, _, i64)> =
        rows.bind(id).bind(rounds.start()).bind(rounds.end()).fetch_all(ledger.pool()?).await?;
    Ok(rows.into_iter().map(|(round, tier, issued)| (Bucket { round, tier }, issued)).collect())
}

/// Refuses a shared code that is another running campaign's, a coupon's or a pool's. The caller has drawn a revision,
/// so two such checks take turns.
pub(crate) async fn check_shared_code(change: &mut Change, Campaign { id, codes, .. }: &Campaign) -> Result<()> {
    let Some(code) = &codes.code else { return Ok(()) };
    let owner = sqlx::query_scalar(sql!(
        r#"SELECT id FROM campaigns
           WHERE loose_code(codes ->> 'code') = loose_code($1) AND codes ? 'code' AND switch IN ('running', 'paused') AND id <> $2
           UNION ALL SELECT campaign FROM coupons WHERE upper(code) IN (upper($1 COLLATE "C"), loose_code($1))
           UNION ALL SELECT campaign FROM pool_codes WHERE upper(code) IN (upper($1 COLLATE "C"), loose_code($1))"#
    ));
    match owner.bind(code).bind(id).fetch_optional(&mut **change).await? {
        Some::<CampaignId>(owner) => Err(Error::Conflict(format!(
            "the code `{code}` belongs to the campaign `{owner}`; a shared one is free after its `close`"
        ))),
        None => Ok(()),
    }
}

pub(crate) async fn doubt_gate(change: &mut Change, id: &CampaignId) -> Result<()> {
    sqlx::query(sql!("UPDATE campaigns SET gate_doubted = true WHERE id = $1")).bind(id).execute(&mut **change).await?;
    Ok(())
}
