//! Lets the shop's pages call from a browser.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::ensure;
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, DATE, ETAG,
    ORIGIN, RETRY_AFTER,
};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use tower::{Layer, ServiceExt, service_fn};
use tower_http::cors::{AllowHeaders, Any, CorsLayer};

use super::trace::{REQUEST_ID, TRACEPARENT, TRACESTATE};
use crate::api::claims::PREFER;
use crate::auth::{AUTHORIZATION, PASS, PUBLIC_CACHING};
use crate::extract::IDEMPOTENCY_KEY;
use crate::headers::write_header;

#[derive(Default)]
pub struct Cors {
    pub layer: Option<CorsLayer>,
    /// The header lines that the layer adds to an answer, for each origin that it allows and for any other.
    lines: HashMap<Vec<u8>, Vec<u8>>,
    other_lines: Vec<u8>,
    /// For a public answer. A cache may give it to any origin.
    pub public_lines: Vec<u8>,
}

impl Cors {
    pub async fn allowing(origins: &[String]) -> anyhow::Result<Self> {
        let mut allowed = Vec::new();
        for origin in origins.iter().map(|origin| origin.trim()).filter(|origin| !origin.is_empty()) {
            let url = reqwest::Url::parse(origin).ok().filter(|url| url.path() == "/" && url.origin().is_tuple());
            ensure!(url.is_some(), "`{origin}` is not an origin such as https://shop.example");
            allowed.extend(url.map(|url| HeaderValue::try_from(url.origin().ascii_serialization())).transpose()?);
        }
        if allowed.is_empty() {
            return Ok(Self::default());
        }
        let layer = CorsLayer::new()
            .allow_origin(allowed.clone())
            .allow_methods(Any)
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([RETRY_AFTER, DATE, ETAG, HeaderName::from_static(REQUEST_ID)])
            .max_age(Duration::from_secs(7200));
        let mut lines = HashMap::new();
        for origin in allowed {
            lines.insert(origin.as_bytes().to_vec(), lines_added(&layer, Some(origin)).await);
        }
        let other_lines = lines_added(&layer, None).await;
        let mut public_lines = other_lines.clone();
        write_header(&mut public_lines, ACCESS_CONTROL_ALLOW_ORIGIN.as_str(), b"*");
        Ok(Self { lines, other_lines, public_lines, layer: Some(layer) })
    }

    /// For an answer that the layer has seen.
    pub fn finish(headers: &mut HeaderMap) {
        if headers.get(CACHE_CONTROL).is_some_and(|caching| caching == PUBLIC_CACHING) {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        }
        if headers.contains_key(ACCESS_CONTROL_ALLOW_METHODS) {
            // With all of ours, so that one preflight does for every later request.
            let own = [
                AUTHORIZATION,
                "content-type",
                "if-none-match",
                PREFER,
                PASS,
                IDEMPOTENCY_KEY,
                REQUEST_ID,
                TRACEPARENT,
                TRACESTATE,
            ];
            let asked = headers.get(ACCESS_CONTROL_ALLOW_HEADERS).and_then(|asked| asked.to_str().ok());
            let all = Vec::from_iter(own.into_iter().chain(asked)).join(",");
            headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, all.try_into().expect("each part is a header's"));
        }
    }

    pub fn allows(&self, origin: &[u8]) -> bool {
        self.lines.contains_key(origin)
    }

    pub fn lines_for(&self, origin: Option<&[u8]>) -> &[u8] {
        origin.and_then(|origin| self.lines.get(origin)).unwrap_or(&self.other_lines)
    }
}

async fn lines_added(layer: &CorsLayer, origin: Option<HeaderValue>) -> Vec<u8> {
    let (mut request, mut lines) = (Request::new(()), Vec::new());
    request.headers_mut().extend(origin.map(|origin| (ORIGIN, origin)));
    let Ok(response) = layer.layer(service_fn(async |_| Ok::<_, Infallible>(Response::new(())))).oneshot(request).await;
    response.headers().iter().for_each(|(name, value)| write_header(&mut lines, name.as_str(), value.as_bytes()));
    lines
}
