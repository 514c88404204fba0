//! Brings in coupons that already have owners. A file is one transaction, and a later one adds what has changed.

pub(crate) mod coupons;
pub mod results;
mod row;
mod run;
mod stage;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};

use self::results::{ImportOutcome, ImportReason};
pub use self::row::{Cells, Row};
pub use self::run::{Mode, Report, run};
use crate::connect::postgres::sql;
use crate::ids::{CampaignId, ImportId};
use crate::ledger::{Fact, Ledger};
use crate::page::{Page, Paging};
use crate::time::Time;
use crate::{Error, Result};

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct Import {
    pub campaign: CampaignId,
    pub id: ImportId,
    digest: String,
    /// How many rows met each end.
    #[sqlx(json)]
    pub reasons: BTreeMap<ImportReason, i64>,
    pub created_at: Time,
}

impl Import {
    pub fn added(&self) -> i64 {
        self.reasons.get(&ImportReason::Added).copied().unwrap_or(0)
    }

    /// How many rows were imported, and how many skipped.
    pub fn counts(&self) -> [i64; 2] {
        let count =
            |outcome| self.reasons.iter().filter(|(reason, _)| reason.outcome() == outcome).map(|(_, rows)| rows).sum();
        [ImportOutcome::Imported, ImportOutcome::Skipped].map(count)
    }
}

impl Fact for Import {
    const KIND: &str = "import";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let insert = sqlx::query(sql!("INSERT INTO imports SELECT * FROM jsonb_populate_record(NULL::imports, $1)"));
        Ok(insert.bind(sqlx::types::Json(self)).execute(connection).await.map(drop)?)
    }
}

async fn find(executor: impl PgExecutor<'_>, campaign: &CampaignId, id: &ImportId) -> Result<Option<Import>> {
    let found = sqlx::query_as(sql!("SELECT * FROM imports WHERE campaign = $1 AND id = $2"));
    Ok(found.bind(campaign).bind(id).fetch_optional(executor).await?)
}

pub async fn get(ledger: &Ledger, campaign: &CampaignId, id: &ImportId) -> Result<Import> {
    let missing = || Error::NotFound(format!("the campaign `{campaign}` has no import `{id}`"));
    find(ledger.pool()?, campaign, id).await?.ok_or_else(missing)
}

pub async fn list(ledger: &Ledger, campaign: &CampaignId, paging: &Paging) -> Result<Page<Import>> {
    let imports = sqlx::query_as(sql!(
        "SELECT * FROM imports WHERE campaign = $1 AND id > coalesce($2, '') ORDER BY id LIMIT $3"
    ));
    let imports = imports.bind(campaign).bind(paging.after::<ImportId>()?).bind(paging.fetch());
    Ok(paging.page(imports.fetch_all(ledger.pool()?).await?, |import: &Import| import.id.clone()))
}
