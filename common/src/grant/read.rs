//! How far grants are, and what became of each user.

use schemars::JsonSchema;
use serde::Serialize;

use super::user_state::UserState;
use super::{Grant, GrantOutcome, SkipReason, USERS_PER_PAGE, not_found};
use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::{CampaignId, GrantId, UserId};
use crate::ledger::Ledger;
use crate::page::{Page, Paging};

#[derive(sqlx::FromRow)]
pub struct Progress {
    #[sqlx(flatten)]
    pub grant: Grant,
    pub granted: i64,
    pub skipped: i64,
}

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as(sql!(
            "SELECT grants.*, granted, CASE WHEN finished_at IS NULL THEN skipped ELSE total - granted END AS skipped
             FROM grants, LATERAL (
                 SELECT coalesce(sum(granted), 0) AS granted, coalesce(sum(skipped), 0) AS skipped
                 FROM grant_pages WHERE campaign = grants.campaign AND grant_id = grants.id
             ) counts WHERE campaign = $1 AND ",
            $rest
        ))
    };
}

pub async fn get(ledger: &Ledger, campaign: &CampaignId, id: &GrantId) -> Result<Progress> {
    let found = select!("id = $2").bind(campaign).bind(id).fetch_optional(ledger.pool()?).await?;
    found.ok_or_else(|| not_found(campaign, id))
}

pub async fn list(ledger: &Ledger, campaign: &CampaignId, paging: &Paging) -> Result<Page<Progress>> {
    let list = select!("id > coalesce($2, '') ORDER BY id LIMIT $3");
    let list = list.bind(campaign).bind(paging.after::<GrantId>()?).bind(paging.fetch());
    Ok(paging.page(list.fetch_all(ledger.pool()?).await?, |progress: &Progress| progress.grant.id.clone()))
}

#[derive(Serialize, JsonSchema)]
pub struct GrantResult {
    pub user_id: UserId,
    pub outcome: GrantOutcome,
    pub reason: Option<SkipReason>,
}

/// In the byte order of the user ids. The cursor is a place in the audience, which never changes.
pub async fn results(ledger: &Ledger, grant: &Grant, paging: &Paging) -> Result<Page<GrantResult>> {
    let first = paging.after::<u32>()?.map_or(0, |last| i64::from(last) + 1);
    let pages = sqlx::query_as(sql!(
        "SELECT user_ids[$4 - page * $6 + 1 : $5 - page * $6],
                (SELECT substr(marks, greatest($4 - audiences.page * $6, 0)::int + 1) FROM grant_pages
                 WHERE (campaign, grant_id, page) = ($2, $3, audiences.page))
         FROM audiences WHERE digest = $1 AND page BETWEEN $4 / $6 AND ($5 - 1) / $6 ORDER BY page"
    ));
    let pages = pages.bind(&grant.audience).bind(&grant.campaign).bind(&grant.id);
    let pages = pages.bind(first.min(grant.total)).bind(first.min(grant.total) + paging.fetch()).bind(USERS_PER_PAGE);
    let pages: Vec<(Vec<UserId>, Option<String>)> = pages.fetch_all(ledger.pool()?).await?;

    let unreached = if grant.cancelled { UserState::Skipped(SkipReason::Cancelled) } else { UserState::Open };
    let results = pages.into_iter().flat_map(|(users, marks)| {
        users
            .into_iter()
            .zip(UserState::read(&marks.unwrap_or_default()).into_iter().chain(std::iter::repeat(unreached)))
    });
    let result = |(user_id, state): (_, UserState)| {
        let reason = if let UserState::Skipped(reason) = state { Some(reason) } else { None };
        GrantResult { user_id, outcome: state.outcome(), reason }
    };
    Ok(paging.page((first..).zip(results).collect(), |(place, _)| *place).map(|(_, row)| result(row)))
}
