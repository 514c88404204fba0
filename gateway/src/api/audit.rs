use std::time::Duration;

use axum::Json;
use axum::extract::State;
use firstcome_common::ids::CampaignId;
use firstcome_common::page::Page;
use firstcome_common::recovery::audit::{self, Report};
use serde::Deserialize;

use crate::App;
use crate::auth::Admin;
use crate::extract::Query;
use crate::problem::{Problem, Result};

const AUDIT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    campaign: Option<CampaignId>,
}

pub async fn run(State(app): State<App>, _: Admin, Query(parameters): Query<Parameters>) -> Result<Json<Page<Report>>> {
    let reports = tokio::time::timeout(AUDIT_TIMEOUT, audit::audit(&app.stores, parameters.campaign.as_ref())).await;
    let data = reports.map_err(|_| Problem::unavailable("the audit took too long; name one campaign"))??;
    Ok(Json(Page { data, next_cursor: None }))
}
