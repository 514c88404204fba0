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
use crate::upload::{CouponFile, Upload};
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
    /// Of those, the ones that ended a coupon of an earlier import.
    ended: i64,
    skipped: i64,
    created_at: Time,
}

impl From<Import> for ImportOut {
    fn from(Import { id, campaign, added, ended, skipped, created_at, .. }: Import) -> Self {
        let (imported, state) = (added + ended, ImportState::Done);
        Self { id, campaign, state, total: imported + skipped, imported, ended, skipped, created_at }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// Only report what it would do.
    #[serde(default)]
    dry_run: bool,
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
    Admin(caller): Admin,
    Path((campaign, id)): ImportPath,
    Query(Options { dry_run }): Query<Options>,
    upload: Upload<CouponFile>,
) -> Result<Submitted> {
    app.view.refresh().await?;
    let rows = upload.rows(app.view.rules(&campaign).await?.terms.time_zone.clone());
    let mode = if dry_run { Mode::DryRun } else { Mode::Store };
    match import::run(&app.stores.ledger, (&campaign, &id), rows, (mode, caller.name())).await? {
        Report { import, is_repeat: true, .. } => Ok(Submitted(StatusCode::OK, import.into())),
        Report { import: Import { added, .. }, room, .. } if added > room => {
            let detail = format!("the file adds {added} coupons and {room} remain; raise the quantity first");
            Err(Problem::refusal("insufficient_stock", detail))
        }
        Report { import, .. } if dry_run => {
            Ok(Submitted(StatusCode::OK, ImportOut { state: ImportState::DryRun, ..import.into() }))
        }
        Report { import, .. } => Ok(Submitted(StatusCode::ACCEPTED, import.into())),
    }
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
