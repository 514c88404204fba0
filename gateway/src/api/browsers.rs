//! What the client asks so that a page of another origin works, or learns why it cannot.

use axum::Json;
use axum::extract::State;
use axum::http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use firstcome_common::ids::CampaignId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::extract::Path;
use crate::openapi::{Describe, Operation};

#[derive(Serialize, JsonSchema)]
pub struct Origin {
    /// Whether the caller's `Origin`, if it has one, is in FIRSTCOME_CORS_ORIGINS.
    allowed: bool,
}

/// To a page, a refused origin looks like a network that is down. Every page may read this.
pub async fn origin(State(app): State<App>, headers: HeaderMap) -> Origin {
    Origin { allowed: headers.get(ORIGIN).is_none_or(|origin| app.cors.allows(origin.as_bytes())) }
}

impl IntoResponse for Origin {
    fn into_response(self) -> Response {
        ([(ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (CACHE_CONTROL, "no-store")], Json(self)).into_response()
    }
}

impl Describe for Origin {
    fn describe(operation: &mut Operation) {
        Json::<Self>::describe(operation);
    }
}

impl Describe for HeaderMap {
    fn describe(_: &mut Operation) {}
}

pub struct Prepared;

/// A browser keeps a preflight for one URL only, so it must be made on the claims' own.
pub async fn prepare(_: Path<CampaignId>) -> Prepared {
    Prepared
}

impl IntoResponse for Prepared {
    fn into_response(self) -> Response {
        (StatusCode::NO_CONTENT, [(CACHE_CONTROL, "no-store")]).into_response()
    }
}

impl Describe for Prepared {
    fn describe(operation: &mut Operation) {
        operation.empty_answer(204, "Nothing was claimed. A browser has now made the preflight that a claim needs");
    }
}
