use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use firstcome_common::grant::audience::{Audience, Forecast};
use firstcome_common::grant::read::{self, GrantResult, Progress};
use firstcome_common::grant::{self, Grant, GrantState};
use firstcome_common::ids::{CampaignId, GrantId, TierId, UserId};
use firstcome_common::page::Page;
use firstcome_common::time::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::auth::{Admin, Reader};
use crate::export::{self, Listing, Wanted};
use crate::extract::{Paged, Path, Query};
use crate::openapi::{Describe, Operation};
use crate::problem::{Problem, Result};
use crate::upload::Upload;

type GrantPath = Path<(CampaignId, GrantId)>;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Grant")]
pub struct GrantOut {
    id: GrantId,
    campaign: CampaignId,
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: Option<TierId>,
    state: GrantState,
    /// Distinct users.
    total: i64,
    /// Their coupons are in the ledger.
    granted: i64,
    skipped: i64,
    /// Rows of the upload that named a user again.
    repeated: i64,
    created_at: Time,
    /// A cancelled grant has one once the users that it had begun with are accounted for.
    finished_at: Option<Time>,
}

impl From<Progress> for GrantOut {
    fn from(Progress { grant, granted, skipped }: Progress) -> Self {
        let (state, Grant { id, campaign, tier, total, repeated, created_at, finished_at, .. }) =
            (grant.state(), grant);
        Self { id, campaign, tier, state, total, granted, skipped, repeated, created_at, finished_at }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// Only report what it would do.
    #[serde(default)]
    dry_run: bool,
    /// The heading of the CSV column, if it is not `user_id`. With `header=absent`, its number.
    column: Option<String>,
    /// Required where there are tiers, here or in a JSON body.
    tier: Option<TierId>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Submitted {
    Forecast(Forecast),
    Repeat(GrantOut),
    #[schemars(skip)]
    New(GrantOut),
}

impl IntoResponse for Submitted {
    fn into_response(self) -> Response {
        (if matches!(self, Self::New(_)) { StatusCode::ACCEPTED } else { StatusCode::OK }, Json(self)).into_response()
    }
}

impl Describe for Submitted {
    fn describe(operation: &mut Operation) {
        operation.answer::<GrantOut>(202, "The audience is frozen, and a worker will go through it");
        operation.answer::<Self>(200, "The report of a dry run, or the same job as it now stands");
    }
}

pub async fn submit(
    Admin(staff): Admin,
    Path((campaign, id)): GrantPath,
    Query(Options { dry_run, column, tier }): Query<Options>,
    upload: Upload<UserId>,
) -> Result<Submitted> {
    let audience = Audience::read(&staff.stores, &campaign, upload.values(column)).await?;
    let mut audience = match (tier, upload.option()?) {
        (Some(one), Some(other)) if one != other => {
            return Err(Problem::invalid("the query and the body name two tiers"));
        }
        (in_query, in_body) => audience.for_tier(in_query.or(in_body))?,
    };
    if dry_run {
        return Ok(Submitted::Forecast(audience.forecast().await?));
    }
    let is_new = audience.into_job(&id).await?.map_err(|Forecast { would_grant, remaining, .. }| {
        let detail =
            format!("the audience needs {would_grant} coupons and {remaining} remain; raise the quantity first");
        Problem::conflict_with("insufficient_stock", detail)
    })?;
    let grant = read::get(&staff.stores.ledger, &campaign, &id).await?.into();
    Ok(if is_new { Submitted::New(grant) } else { Submitted::Repeat(grant) })
}

pub async fn read(State(app): State<App>, _: Reader, Path((campaign, id)): GrantPath) -> Result<Json<GrantOut>> {
    Ok(Json(read::get(&app.stores.ledger, &campaign, &id).await?.into()))
}

pub async fn list(
    State(app): State<App>,
    _: Reader,
    Path(campaign): Path<CampaignId>,
    Paged(paging): Paged,
) -> Result<Json<Page<GrantOut>>> {
    app.view.rules(&campaign).await?;
    Ok(Json(read::list(&app.stores.ledger, &campaign, &paging).await?.map(Into::into)))
}

pub async fn cancel(Admin(staff): Admin, Path((campaign, id)): GrantPath) -> Result<Json<GrantOut>> {
    grant::cancel(&staff.stores.ledger, &campaign, &id).await?;
    Ok(Json(read::get(&staff.stores.ledger, &campaign, &id).await?.into()))
}

pub async fn results(
    State(app): State<App>,
    _: Reader,
    Path((campaign, id)): GrantPath,
    wanted: Wanted,
) -> Result<Listing<GrantResult>> {
    let grant = read::get(&app.stores.ledger, &campaign, &id).await?.grant;
    let fetch = move |paging| {
        let grant = grant.clone();
        async move { read::results(&app.stores.ledger, &grant, &paging).await }
    };
    export::list(wanted, fetch).await
}

impl export::Row for GrantResult {
    const HEADER: &[&str] = &["user_id", "outcome", "reason"];

    fn write(&self, cells: &mut export::Cells) {
        cells.text(&self.user_id).text(self.outcome.as_str()).text(self.reason.map_or("", |reason| reason.as_str()));
    }
}
