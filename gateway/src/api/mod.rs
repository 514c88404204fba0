//! The routes. Each resource has a file.

mod audit;
mod blocks;
mod campaigns;
mod checkout;
mod claims;
mod coupons;
mod health;
mod keys;
mod status;
mod user_claims;
mod webhooks;

use std::time::Duration;

use anyhow::ensure;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, DATE, ETAG, IF_NONE_MATCH, RETRY_AFTER};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post, put};
use firstcome_common::campaign::Switch;
use firstcome_common::coupon::life::Action;
use firstcome_common::fact::relay;
use tower_http::cors::{Any, CorsLayer};

pub use self::checkout::{Till, till};
pub use self::status::{HeadCounts, head_counts};
use crate::App;
use crate::problem::Problem;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// Lowering a quantity reloads every holder, and an import may have millions of rows.
const DEFINITION_TIMEOUT: Duration = Duration::from_secs(900);
const RELAY_TIMEOUT: Duration = Duration::from_secs(5);

pub fn router(app: App, cors_origins: &[String]) -> anyhow::Result<Router> {
    let definitions = Router::new()
        .route("/v1/campaigns", post(campaigns::create))
        .route("/v1/campaigns/{id}", axum::routing::patch(campaigns::edit))
        .route("/v1/campaigns/{id}/pause", campaigns::switch(Switch::Paused))
        .route("/v1/campaigns/{id}/resume", campaigns::switch(Switch::Running))
        .route("/v1/campaigns/{id}/close", campaigns::switch(Switch::Closed))
        .route("/v1/campaigns/{id}/cancel", campaigns::switch(Switch::Cancelled))
        .route("/v1/blocked-users/{user_id}", put(blocks::block).delete(blocks::unblock))
        .route("/v1/keys", post(keys::create))
        .route("/v1/keys/{id}", delete(keys::revoke))
        .route("/v1/campaigns/{id}/codes", post(coupons::import))
        .route("/v1/webhooks", post(webhooks::create))
        .route("/v1/webhooks/{id}", delete(webhooks::delete))
        .route_layer(from_fn_with_state(app, see_through));
    let everyday = Router::new()
        .route("/v1/campaigns", get(campaigns::list))
        .route("/v1/campaigns/{id}", get(campaigns::read))
        .route("/v1/campaigns/{id}/status", get(status::read))
        .route("/v1/campaigns/{id}/coupons", get(coupons::list))
        .route("/v1/users/{user_id}/claims", get(user_claims::list))
        .route("/v1/blocked-users", get(blocks::list))
        .route("/v1/keys", get(keys::list))
        .route("/v1/users/{user_id}/coupons", get(coupons::wallet))
        .route("/v1/coupons/{code}", get(checkout::read))
        .route("/v1/coupons/{code}/quote", post(checkout::quote))
        .route("/v1/coupons/{code}/lock", post(checkout::lock))
        .route("/v1/coupons/{code}/redeem", post(checkout::redeem))
        .route("/v1/coupons/{code}/release", checkout::undo(Action::Release))
        .route("/v1/coupons/{code}/refund", checkout::undo(Action::Refund))
        .route("/v1/coupons/{code}/revoke", post(checkout::revoke))
        .route("/v1/webhooks", get(webhooks::list))
        .route("/v1/webhooks/{id}", get(webhooks::read))
        .route("/v1/webhooks/{id}/deliveries", get(webhooks::deliveries))
        .route("/v1/webhooks/{id}/deliveries/{delivery}/resend", post(webhooks::resend))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route_layer(from_fn(async |request, next: Next| within(REQUEST_TIMEOUT, next.run(request)).await));

    let router = Router::new()
        .route("/v1/campaigns/{id}/claims", post(claims::create))
        .route("/v1/audit", get(audit::run))
        .merge(definitions)
        .merge(everyday)
        .fallback(async |uri: Uri| Problem::not_found(format!("there is no route {}", uri.path())))
        .method_not_allowed_fallback(async |method: Method| {
            Problem::method_not_allowed(format!("this route has no {method}"))
        });
    Ok(match cors(cors_origins)? {
        Some(cors) => router.layer(cors),
        None => router,
    }
    .with_state(app))
}

async fn within(limit: Duration, answer: impl Future<Output = Response>) -> Response {
    let late = |_| Problem::unavailable("the servers did not answer in time; repeat the request").into_response();
    tokio::time::timeout(limit, answer).await.unwrap_or_else(late)
}

/// Finishes a change of definitions even if its client hangs up, puts it in force on this gateway,
/// and sends its facts to Kafka without relying on a worker.
async fn see_through(State(app): State<App>, request: Request, next: Next) -> Response {
    let task = app.tasks.spawn(async move {
        let response = within(DEFINITION_TIMEOUT, next.run(request)).await;
        if response.status().is_success() {
            app.tasks.spawn(tokio::time::timeout(RELAY_TIMEOUT, relay::flush(&app.stores)));
            let _ = app.view.refresh().await;
        }
        response
    });
    task.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn cors(origins: &[String]) -> anyhow::Result<Option<CorsLayer>> {
    let mut allowed = Vec::new();
    for origin in origins.iter().map(|origin| origin.trim()).filter(|origin| !origin.is_empty()) {
        let url = reqwest::Url::parse(origin).ok().filter(|url| url.path() == "/" && url.origin().is_tuple());
        ensure!(url.is_some(), "`{origin}` is not an origin such as https://shop.example");
        allowed.extend(url.map(|url| HeaderValue::try_from(url.origin().ascii_serialization())).transpose()?);
    }
    Ok((!allowed.is_empty()).then(|| {
        CorsLayer::new()
            .allow_origin(allowed)
            .allow_methods(Any)
            .allow_headers([AUTHORIZATION, CONTENT_TYPE, IF_NONE_MATCH, claims::PREFER, claims::IDEMPOTENCY_KEY])
            .expose_headers([RETRY_AFTER, DATE, ETAG])
            .max_age(Duration::from_secs(7200))
    }))
}
