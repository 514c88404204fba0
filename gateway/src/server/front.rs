//! What every request passes before its handler: its id, CORS, and the way to its route.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::ensure;
use axum::Router;
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, DATE, ETAG, IF_NONE_MATCH, RETRY_AFTER};
use axum::http::{HeaderValue, Method};
use axum::response::{IntoResponse, Response};
use firstcome_common::claim::record::Trace;
use tower::{Layer, ServiceExt, service_fn};
use tower_http::cors::{Any, CorsLayer};

use super::trace::{REQUEST_ID, TRACEPARENT, TRACESTATE, Tracer};
use crate::App;
use crate::api::claims;
use crate::extract::IDEMPOTENCY_KEY;

pub struct Front {
    pub app: App,
    pub router: Router,
    cors: Option<CorsLayer>,
    tracer: Tracer,
}

impl Front {
    pub fn new(app: App, router: Router, cors_origins: &[String]) -> anyhow::Result<Self> {
        Ok(Self { app, router, cors: cors(cors_origins)?, tracer: Tracer::new() })
    }

    pub async fn answer(&'static self, mut request: Request) -> Result<Response, Infallible> {
        let (id, trace) = self.tracer.begin(request.headers());
        let followed = trace.map(|trace| {
            request.extensions_mut().insert(trace.clone());
            Box::new((trace, request.method().clone(), Instant::now()))
        });
        let mut response = match &self.cors {
            Some(cors) => Box::pin(cors.layer(service_fn(|request| self.route(request))).oneshot(request)).await?,
            None => self.route(request).await?,
        };
        if let Some(followed) = followed {
            log(*followed, &response);
        }
        response.headers_mut().insert(REQUEST_ID, id);
        Ok(response)
    }

    /// A claim goes straight to its handler, because the router would cost as much again as the claim itself.
    async fn route(&'static self, request: Request) -> Result<Response, Infallible> {
        match claims::campaign_in(&request) {
            Some(campaign) => {
                let (began, meter) = (Instant::now(), self.app.metrics.meter(claims::ROUTE));
                Ok(meter.record(began, claims::create_directly(self.app, campaign, request).await.into_response()))
            }
            None => Box::pin(self.router.clone().oneshot(request)).await,
        }
    }
}

/// Without the path, which can hold a coupon's code.
fn log((trace, method, began): (Trace, Method, Instant), response: &Response) {
    let (request_id, trace_id, status) = (&trace.request_id, trace.trace_id(), response.status().as_u16());
    tracing::info!(request_id, trace_id, %method, status, took = ?began.elapsed(), "answered");
}

fn cors(origins: &[String]) -> anyhow::Result<Option<CorsLayer>> {
    let mut allowed = Vec::new();
    for origin in origins.iter().map(|origin| origin.trim()).filter(|origin| !origin.is_empty()) {
        let url = reqwest::Url::parse(origin).ok().filter(|url| url.path() == "/" && url.origin().is_tuple());
        ensure!(url.is_some(), "`{origin}` is not an origin such as https://shop.example");
        allowed.extend(url.map(|url| HeaderValue::try_from(url.origin().ascii_serialization())).transpose()?);
    }
    let headers = [
        AUTHORIZATION,
        CONTENT_TYPE,
        IF_NONE_MATCH,
        claims::PREFER,
        IDEMPOTENCY_KEY,
        REQUEST_ID,
        TRACEPARENT,
        TRACESTATE,
    ];
    Ok((!allowed.is_empty()).then(|| {
        CorsLayer::new()
            .allow_origin(allowed)
            .allow_methods(Any)
            .allow_headers(headers)
            .expose_headers([RETRY_AFTER, DATE, ETAG, REQUEST_ID])
            .max_age(Duration::from_secs(7200))
    }))
}
