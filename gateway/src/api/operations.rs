//! What an operator looks at when something seems wrong.

use axum::Json;
use axum::extract::State;
use firstcome_common::claim::dead_letter::{self, DeadLetter};
use firstcome_common::page::Page;
use firstcome_common::recovery::audit::{self, Findings, Subjects};
use firstcome_common::recovery::vitals::{self, Vitals};

use crate::App;
use crate::auth::{Admin, Reader};
use crate::extract::{Paged, Query};
use crate::problem::Result;

/// A payload can be a megabyte. `firstcome dead-letters list --json` has all of it.
const PAYLOAD_PREVIEW_CHARS: i32 = 1024;

pub async fn audit(State(app): State<App>, _: Admin, Query(subjects): Query<Subjects>) -> Result<Json<Findings>> {
    Ok(Json(audit::audit(&app.stores, &subjects).await?))
}

pub async fn vitals(State(app): State<App>, _: Reader) -> Result<Json<Vitals>> {
    Ok(Json(vitals::read(&app.stores).await?))
}

pub async fn dead_letters(State(app): State<App>, _: Admin, Paged(paging): Paged) -> Result<Json<Page<DeadLetter>>> {
    Ok(Json(dead_letter::list(&app.stores.ledger, &paging, PAYLOAD_PREVIEW_CHARS).await?))
}
