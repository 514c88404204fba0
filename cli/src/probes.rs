//! Metrics, health and readiness, on an address that the public cannot reach.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use firstcome_common::ledger::{Ledger, relay};
use firstcome_common::{Error, Fence};
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::process::listen;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(clap::Args)]
pub struct Probes {
    /// The address of /metrics, /healthz and /readyz [default: none]
    #[arg(long, env = "FIRSTCOME_METRICS_LISTEN")]
    metrics_listen: Option<SocketAddr>,
}

pub fn registry() -> Registry {
    Registry::with_prefix("firstcome")
}

impl Probes {
    pub fn serve<F: Future<Output = Vec<String>> + Send>(
        &self,
        ledger: Ledger,
        mut registry: Registry,
        faults: impl Fn() -> F + Clone + Send + Sync + 'static,
    ) -> Result<()> {
        let Some(address) = self.metrics_listen else { return Ok(()) };
        let (ready, behind) = (Gauge::<i64>::default(), Gauge::<i64>::default());
        registry.register("ready", "1 if /readyz finds no fault", ready.clone());
        registry.register("ledger_behind", "1 if the database awaits a replay or a fork", behind.clone());
        let unrelayed = Gauge::<i64>::default();
        registry.register("unrelayed_seconds", "The age of the oldest fact that Kafka lacks", unrelayed.clone());

        let (registry, watched) = (Arc::new(registry), faults.clone());
        let metrics = async move || {
            ready.set(watched().await.is_empty().into());
            behind.set(matches!(ledger.pool(), Err(Error::Fenced(Fence::Behind | Fence::OtherWriter { .. }))).into());
            if let Ok(Ok(delay)) = tokio::time::timeout(Duration::from_secs(2), relay::delay(&ledger)).await {
                unrelayed.set(delay.as_secs() as i64);
            }
            let mut text = String::new();
            prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to memory cannot fail");
            ([(CONTENT_TYPE, OPEN_METRICS)], text)
        };
        let readiness = async move || match faults().await {
            faults if faults.is_empty() => (StatusCode::OK, "ready".to_owned()),
            faults => (StatusCode::SERVICE_UNAVAILABLE, faults.join("; ")),
        };
        let routes = Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get("alive"))
            .route("/readyz", get(readiness));
        tokio::spawn(axum::serve(listen(address, "FIRSTCOME_METRICS_LISTEN")?, routes).into_future());
        Ok(())
    }
}
