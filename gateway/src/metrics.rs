//! What the gateway counts. Every label comes from a fixed list, and none from a request.

use std::time::Instant;

use axum::http::StatusCode;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labelled<Metric> = Family<[(&'static str, &'static str); 1], Metric>;

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answered {
    route: &'static str,
    status: u16,
}

pub struct Metrics {
    requests: Family<Answered, Counter>,
    durations: Labelled<Histogram>,
    claims: Labelled<Counter>,
    pub gate_calls: Counter,
    pub connections: Gauge,
}

/// Counts and times one route.
#[derive(Clone, Copy)]
pub struct Meter {
    metrics: &'static Metrics,
    route: &'static str,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.0005, 4.0, 8))),
            claims: Family::default(),
            gate_calls: Counter::default(),
            connections: Gauge::default(),
        };
        registry.register("http_requests", "Requests answered", metrics.requests.clone());
        registry.register("http_request_duration_seconds", "Time to the answer", metrics.durations.clone());
        registry.register("http_connections", "Open connections", metrics.connections.clone());
        registry.register("claims", "Claims answered, by status or problem code", metrics.claims.clone());
        registry.register("gate_calls", "Calls to Redis that claims made", metrics.gate_calls.clone());
        metrics
    }

    pub fn meter(&'static self, route: &'static str) -> Meter {
        Meter { metrics: self, route }
    }

    pub fn count_claim(&self, outcome: &'static str) {
        self.claims.get_or_create(&[("outcome", outcome)]).inc();
    }
}

impl Meter {
    pub fn record(self, began: Instant, status: StatusCode) {
        let Self { metrics, route } = self;
        metrics.requests.get_or_create(&Answered { route, status: status.as_u16() }).inc();
        metrics.durations.get_or_create(&[("route", route)]).observe(began.elapsed().as_secs_f64());
    }
}
