//! What became of each row of an import.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Import;
use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::{CampaignId, Code, ImportId};
use crate::ledger::{Fact, Ledger};
use crate::page::{Page, Paging};
use crate::text::{json, words};

words!(ImportOutcome { Imported = "imported", Skipped = "skipped" });
words!(ImportReason {
    Added = "added",
    // It was there, unused, and the row has ended it.
    Ended = "ended",
    // It is there, and the row changes nothing.
    Exists = "exists",
    // An earlier row of the file says the same.
    Repeated = "repeated",
    // It is there, and is another user's.
    OtherOwner = "other_owner",
    // Another campaign has the code.
    CodeTaken = "code_taken",
    // An order has locked it, so it is not ended.
    Locked = "locked",
    UserLimit = "user_limit",
});

impl ImportReason {
    pub(super) fn outcome(self) -> ImportOutcome {
        if matches!(self, Self::Added | Self::Ended) { ImportOutcome::Imported } else { ImportOutcome::Skipped }
    }
}

pub(super) type CodesByReason = BTreeMap<ImportReason, Vec<Code>>;

#[derive(Serialize, Deserialize)]
pub(crate) struct ResultPage {
    pub campaign: CampaignId,
    pub import: ImportId,
    pub page: i32,
    pub results: CodesByReason,
}

impl Fact for ResultPage {
    const KIND: &str = "import_page";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        // A database that was lost while Kafka took an import comes back with part of it, and the file is sent again.
        let insert = sqlx::query(sql!(
            "INSERT INTO import_pages VALUES ($1, $2, $3, $4) ON CONFLICT (campaign, import, page) DO UPDATE SET results = $4"
        ));
        Ok(insert
            .bind(&self.campaign)
            .bind(&self.import)
            .bind(self.page)
            .bind(json(&self.results))
            .execute(connection)
            .await
            .map(drop)?)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ImportResult {
    pub code: Code,
    pub outcome: ImportOutcome,
    pub reason: ImportReason,
    #[serde(skip)]
    place: (i32, usize),
}

pub async fn list(
    ledger: &Ledger,
    Import { campaign, id, .. }: &Import,
    paging: &Paging,
) -> Result<Page<ImportResult>> {
    let (after, mut found) = (paging.after::<(i32, usize)>()?, Vec::new());
    for page in after.map_or(0, |(page, _)| page).. {
        let stored = sqlx::query_scalar(sql!(
            "SELECT results::json FROM import_pages WHERE (campaign, import, page) = ($1, $2, $3)"
        ));
        let stored: Option<Json<CodesByReason>> =
            stored.bind(campaign).bind(id).bind(page).fetch_optional(ledger.pool()?).await?;
        let Some(Json(results)) = stored else { break };
        let rows = results.into_iter().flat_map(|(reason, codes)| codes.into_iter().map(move |code| (code, reason)));
        found.extend(
            rows.enumerate().filter(|(row, _)| Some((page, *row)) > after).map(|(row, (code, reason))| ImportResult {
                code,
                outcome: reason.outcome(),
                reason,
                place: (page, row),
            }),
        );
        if found.len() as i64 >= paging.fetch() {
            break;
        }
    }
    Ok(paging.page(found, |result| result.place))
}
