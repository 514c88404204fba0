//! Codes that a shop brings along, or has printed. Their positions have no gaps, and a campaign with a gate
//! issues them in that order.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{Executor, PgConnection};

use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::CampaignId;
use crate::ledger::{Change, Fact, Ledger};
use crate::page::{Page, Paging};
use crate::text::words;

/// Of a row of `pool_codes`.
macro_rules! is_issued {
    () => {
        "(position <= (SELECT issued FROM campaigns WHERE id = campaign AND codes ->> 'source' = 'pool')
          OR (SELECT true FROM coupons WHERE upper(coupons.code) = upper(pool_codes.code))) IS TRUE"
    };
}
pub(crate) use is_issued;

/// Those that are taken, in upper case.
macro_rules! shared_codes {
    () => {
        r#"(SELECT upper((codes ->> 'code') COLLATE "C") FROM campaigns WHERE codes ? 'code' AND switch IN ('running', 'paused'))"#
    };
}
pub(crate) use shared_codes;

#[derive(Debug, Serialize, Deserialize)]
pub struct Pooled {
    pub campaign: CampaignId,
    /// How many the pool had before these.
    pub before: i64,
    pub codes: Vec<String>,
}

impl Fact for Pooled {
    const KIND: &str = "pooled";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(sql!(
            "INSERT INTO pool_codes SELECT generate_series($2::bigint + 1, $2 + cardinality($3::text[])), $1, unnest($3::text[])"
        ))
        .bind(&self.campaign)
        .bind(self.before)
        .bind(&self.codes)
        .execute(connection)
        .await?;
        Ok(())
    }
}

/// Codes, in upper case, that leave the pool of a campaign which has ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unpooled(pub Vec<String>);

impl Fact for Unpooled {
    const KIND: &str = "unpooled";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(sql!("DELETE FROM pool_codes WHERE upper(code) = ANY($1)"))
            .bind(&self.0)
            .execute(connection)
            .await?;
        Ok(())
    }
}

/// All that a campaign has not issued leave its pool.
#[derive(Debug, Serialize, Deserialize)]
pub struct Emptied(pub CampaignId);

impl Fact for Emptied {
    const KIND: &str = "pool_emptied";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let delete =
            sqlx::query(sql!("DELETE FROM pool_codes WHERE campaign = $1 AND NOT (", is_issued!(), ")")).bind(&self.0);
        Ok(delete.execute(connection).await.map(drop)?)
    }
}

/// A pool's gaps are closed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Renumbered(CampaignId);

impl Fact for Renumbered {
    const KIND: &str = "pool_renumbered";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        // By way of negative numbers, because the key is checked row by row.
        let aside = sql!(
            "UPDATE pool_codes SET position = -new FROM (
                 SELECT position AS old, row_number() OVER (ORDER BY position) AS new FROM pool_codes WHERE campaign = $1
             ) moves WHERE campaign = $1 AND position = old AND old <> new"
        );
        for statement in
            [aside, sql!("UPDATE pool_codes SET position = -position WHERE campaign = $1 AND position < 0")]
        {
            sqlx::query(statement).bind(&self.0).execute(&mut *connection).await?;
        }
        Ok(())
    }
}

/// After codes have left the pool. Returns its size.
pub(crate) async fn close_gaps(change: &mut Change, id: &CampaignId) -> Result<i64> {
    change.record(&Renumbered(id.clone())).await?;
    size(change, id).await
}

pub(crate) async fn size(connection: &mut PgConnection, id: &CampaignId) -> Result<i64> {
    let size = sqlx::query_scalar(sql!("SELECT coalesce(max(position), 0) FROM pool_codes WHERE campaign = $1"));
    Ok(size.bind(id).fetch_one(connection).await?)
}

/// One import of codes or coupons at a time, or two could each take a code for new. Take it before a campaign's lock.
pub(crate) async fn lock_codes(change: &mut Change) -> Result<()> {
    let lock = "SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock('pool_codes'::regclass::oid::bigint)";
    Ok(change.execute(lock).await.map(drop)?)
}

words!(CodeState { Available = "available", Issued = "issued" });

#[derive(Serialize, JsonSchema, sqlx::FromRow)]
pub struct PoolCode {
    #[serde(skip)]
    position: i64,
    pub code: String,
    pub state: CodeState,
}

pub async fn list(ledger: &Ledger, id: &CampaignId, paging: &Paging) -> Result<Page<PoolCode>> {
    let codes = sqlx::query_as(sql!(
        "SELECT position, code, CASE WHEN ",
        is_issued!(),
        " THEN 'issued' ELSE 'available' END AS state
         FROM pool_codes WHERE campaign = $1 AND position > $2 ORDER BY position LIMIT $3"
    ));
    let codes = codes.bind(id).bind(paging.after::<i64>()?.unwrap_or(0)).bind(paging.fetch());
    Ok(paging.page(codes.fetch_all(ledger.pool()?).await?, |code: &PoolCode| code.position))
}

/// The codes for the campaign's next `count` coupons; fewer if the pool ends. The caller holds its lock.
pub(crate) async fn next(connection: &mut PgConnection, id: &CampaignId, count: usize) -> Result<Vec<String>> {
    let codes = sqlx::query_scalar(sql!(
        "SELECT code FROM pool_codes WHERE campaign = $1 AND position > (SELECT issued FROM campaigns WHERE id = $1)
         ORDER BY position LIMIT $2"
    ));
    Ok(codes.bind(id).bind(count as i64).fetch_all(connection).await?)
}
