use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use firstcome_common::ids::{CampaignId, ImportId};
use firstcome_common::import::results::{self, ImportResult};
use firstcome_common::import::{self, Import, Mode, Report};
use firstcome_common::page::Page;
use firstcome_common::time::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::auth::{Admin, Reader};
use crate::export::{Listing, Wanted};
use crate::extract::{Paged, Path, Query};
use crate::openapi::{Describe, Operation};
use crate::problem::{Problem, Result};
use crate::upload::{CouponColumns, CouponFile, Upload};
use crate::{App, export};

type ImportPath = Path<(CampaignId, ImportId)>;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ImportState {
    Done,
    DryRun,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Import")]
pub struct ImportOut {
    id: ImportId,
    campaign: CampaignId,
    state: ImportState,
    /// The rows of the file.
    total: i64,
    /// Those that added a coupon, or ended one.
    imported: i64,
    skipped: i64,
    /// How many rows have each `reason` of the results.
    reasons: BTreeMap<&'static str, i64>,
    /// The headings of the columns that were not read. Only the answer to the upload has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignored_columns: Vec<String>,
    created_at: Time,
}

impl From<Import> for ImportOut {
    fn from(import: Import) -> Self {
        let ([imported, skipped], Import { id, campaign, reasons, created_at, .. }) = (import.counts(), import);
        let reasons = reasons.into_iter().map(|(reason, rows)| (reason.as_str(), rows)).collect();
        let (state, total, ignored_columns) = (ImportState::Done, imported + skipped, Vec::new());
        Self { id, campaign, state, total, imported, skipped, reasons, ignored_columns, created_at }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// Only report what it would do.
    #[serde(default)]
    dry_run: bool,
    /// Its heading, if that is not `code`. The others likewise.
    code_column: Option<String>,
    user_id_column: Option<String>,
    issued_at_column: Option<String>,
    expires_at_column: Option<String>,
    state_column: Option<String>,
}

pub struct Submitted(StatusCode, ImportOut);

impl IntoResponse for Submitted {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}

impl Describe for Submitted {
    fn describe(operation: &mut Operation) {
        operation.answer::<ImportOut>(202, "The whole file is stored");
        operation.answer::<ImportOut>(200, "The report of a dry run, or of the same import as it was made before");
    }
}

pub async fn submit(
    State(app): State<App>,
    Admin(staff): Admin,
    Path((campaign, id)): ImportPath,
    Query(options): Query<Options>,
    upload: Upload<CouponFile>,
) -> Result<Submitted> {
    app.view.refresh().await?;
    let named = CouponColumns {
        code: options.code_column,
        user_id: options.user_id_column,
        issued_at: options.issued_at_column,
        expires_at: options.expires_at_column,
        state: options.state_column,
    };
    let rows = upload.rows(named, app.view.rules(&campaign).await?.terms.time_zone.clone());
    let mode = if options.dry_run { Mode::DryRun } else { Mode::Store };
    let Report { import, is_repeat, room } =
        import::run(&staff.stores.ledger, (&campaign, &id), rows, (mode, staff.caller.name())).await?;
    if !is_repeat && import.added() > room {
        let detail = format!("the file adds {} coupons and {room} remain; raise the quantity first", import.added());
        return Err(Problem::conflict_with("insufficient_stock", detail));
    }
    let (status, state) = match options.dry_run {
        _ if is_repeat => (StatusCode::OK, ImportState::Done),
        true => (StatusCode::OK, ImportState::DryRun),
        false => (StatusCode::ACCEPTED, ImportState::Done),
    };
    Ok(Submitted(status, ImportOut { state, ignored_columns: upload.ignored_columns(), ..import.into() }))
}

pub async fn read(State(app): State<App>, _: Reader, Path((campaign, id)): ImportPath) -> Result<Json<ImportOut>> {
    Ok(Json(import::get(&app.stores.ledger, &campaign, &id).await?.into()))
}

pub async fn list(
    State(app): State<App>,
    _: Reader,
    Path(campaign): Path<CampaignId>,
    Paged(paging): Paged,
) -> Result<Json<Page<ImportOut>>> {
    app.view.rules(&campaign).await?;
    Ok(Json(import::list(&app.stores.ledger, &campaign, &paging).await?.map(Into::into)))
}

pub async fn results(
    State(app): State<App>,
    _: Reader,
    Path((campaign, id)): ImportPath,
    wanted: Wanted,
) -> Result<Listing<ImportResult>> {
    let import = import::get(&app.stores.ledger, &campaign, &id).await?;
    let fetch = move |paging| {
        let import = import.clone();
        async move { results::list(&app.stores.ledger, &import, &paging).await }
    };
    export::list(wanted, fetch).await
}

impl export::Row for ImportResult {
    const HEADER: &[&str] = &["code", "outcome", "reason"];

    fn write(&self, cells: &mut export::Cells) {
        cells.text(&self.code).text(self.outcome.as_str()).text(self.reason.as_str());
    }
}
