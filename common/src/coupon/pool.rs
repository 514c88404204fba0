//! Codes that a shop brings along, because its checkout already honours them.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::CampaignId;
use crate::ledger::Fact;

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

/// The codes for the campaign's next `count` coupons; fewer if the pool ends. The caller holds its lock.
pub(crate) async fn next(connection: &mut PgConnection, id: &CampaignId, count: usize) -> Result<Vec<String>> {
    let codes = sqlx::query_scalar(sql!(
        "SELECT code FROM pool_codes WHERE campaign = $1 AND position > (SELECT issued FROM campaigns WHERE id = $1)
         ORDER BY position LIMIT $2"
    ));
    Ok(codes.bind(id).bind(count as i64).fetch_all(connection).await?)
}
