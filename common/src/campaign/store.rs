//! Campaign rows.

use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};

use super::{Campaign, Cancellation, Rules, Switch};
use crate::connect::postgres::sql;
use crate::ids::CampaignId;
use crate::ledger::{Change, Fact, Ledger};
use crate::page::{Page, Paging};
use crate::{Error, Result};

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as(sql!("SELECT *, coalesce(rebuilding_until > now(), false) AS rebuilding FROM campaigns ", $rest))
    };
}

/// The columns that a fact sets by their names, beside the policy.
macro_rules! changing {
    () => {
        "name, metadata, terms, codes, pooled, relayed_stock, switch, cancellation, revision, epoch, oldest_open_epoch, archived"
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

pub async fn list(ledger: &Ledger, paging: &Paging) -> Result<Page<Campaign>> {
    page(select!("WHERE id > coalesce($1, '') ORDER BY id LIMIT $2"), ledger, paging).await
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

pub async fn rules_changed_since(ledger: &Ledger, revision: i64) -> Result<Vec<(CampaignId, Rules)>> {
    #[derive(sqlx::FromRow)]
    struct Row {
        id: CampaignId,
        #[sqlx(flatten)]
        rules: Rules,
    }
    let rows: Vec<Row> = sqlx::query_as(sql!(
        "SELECT id, policy, pooled, relayed_stock, created_at, switch, revision, epoch, archived, terms
         FROM campaigns WHERE revision > $1"
    ))
    .bind(revision)
    .fetch_all(ledger.pool()?)
    .await?;
    Ok(rows.into_iter().map(|row| (row.id, row.rules)).collect())
}

pub(crate) async fn doubt_gate(change: &mut Change, id: &CampaignId) -> Result<()> {
    sqlx::query(sql!("UPDATE campaigns SET gate_doubted = true WHERE id = $1")).bind(id).execute(&mut **change).await?;
    Ok(())
}
