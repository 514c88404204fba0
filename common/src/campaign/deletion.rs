//! The end of a campaign that never had a coupon.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::CampaignId;
use crate::ledger::Fact;

#[derive(Serialize, Deserialize)]
pub struct Deleted {
    pub id: CampaignId,
    pub revision: i64,
}

impl Fact for Deleted {
    const KIND: &str = "campaign_deleted";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let delete = sqlx::query(sql!(
            "WITH refusals AS (DELETE FROM refusals WHERE epoch = ANY(ARRAY(SELECT id FROM epochs WHERE campaign = $1))),
                 epochs AS (DELETE FROM epochs WHERE campaign = $1),
                 codes AS (DELETE FROM pool_codes WHERE campaign = $1),
                 buckets AS (DELETE FROM buckets WHERE campaign = $1),
                 grants AS (DELETE FROM grants WHERE campaign = $1),
                 grant_pages AS (DELETE FROM grant_pages WHERE campaign = $1),
                 imports AS (DELETE FROM imports WHERE campaign = $1),
                 import_pages AS (DELETE FROM import_pages WHERE campaign = $1),
                 draws AS (DELETE FROM draws WHERE subject = 'campaigns/' || $1),
                 campaign AS (DELETE FROM campaigns WHERE id = $1)
             INSERT INTO deleted_campaigns VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET revision = $2"
        ));
        Ok(delete.bind(&self.id).bind(self.revision).execute(connection).await.map(drop)?)
    }
}
