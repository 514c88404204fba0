//! Health and readiness, for whatever supervises the worker.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use firstcome_common::Stores;
use tokio::net::TcpListener;

pub async fn serve(listener: Option<TcpListener>, stores: Stores) {
    let Some(listener) = listener else { return };
    let ready = async move || match stores.faults().await {
        faults if faults.is_empty() => (StatusCode::OK, "ready".to_owned()),
        faults => (StatusCode::SERVICE_UNAVAILABLE, faults.join("; ")),
    };
    let _ = axum::serve(listener, Router::new().route("/healthz", get("alive")).route("/readyz", get(ready))).await;
}
