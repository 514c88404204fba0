//! Gives each request an id, and follows those that bring one, or a W3C trace context, into the logs. Where spans
//! are exported, others are followed too.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use firstcome_common::claim::trace::{self, Trace};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use opentelemetry::trace::{SpanBuilder, SpanKind, Status, TraceContextExt};
use opentelemetry::{Context, KeyValue};

use crate::headers::Headers;

pub const REQUEST_ID: &str = "x-request-id";
pub const TRACEPARENT: &str = "traceparent";
pub const TRACESTATE: &str = "tracestate";
const MAX_ID_BYTES: usize = 128;
const MAX_STATE_BYTES: usize = 512;
/// A load balancer may mark every request, and a drop must not turn into a drop's worth of log lines.
const TRACED_PER_SECOND: NonZeroU32 = NonZeroU32::new(100).expect("it is not zero");

pub enum RequestId<'a> {
    Brought(&'a str),
    Generated([u8; 16]),
}

impl RequestId<'_> {
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Brought(text) => text.as_bytes(),
            Self::Generated(digits) => digits,
        }
    }
}

pub struct Followed {
    pub trace: Trace,
    method: String,
    began: Instant,
    is_logged: bool,
    span: Option<Context>,
}

impl Followed {
    /// Without the path, which can hold a coupon's code.
    pub fn end(&self, route: Option<&'static str>, status: StatusCode) {
        let Self { trace, method, began, is_logged, span } = self;
        if let Some(span) = span.as_ref().map(Context::span) {
            span.set_attribute(KeyValue::new("http.response.status_code", i64::from(status.as_u16())));
            route.into_iter().for_each(|route| span.update_name(route));
            span.set_attributes(
                route.and_then(|route| route.split_once(' ')).map(|(_, path)| KeyValue::new("http.route", path)),
            );
            span.set_status(if status.is_server_error() { Status::error("") } else { Status::Unset });
        }
        let (request_id, trace_id, status) = (&trace.request_id, trace.trace_id(), status.as_u16());
        if *is_logged {
            tracing::info!(request_id, trace_id, %method, status, took = ?began.elapsed(), "answered");
        }
    }
}

pub struct Tracer {
    next_id: AtomicU64,
    budget: DefaultDirectRateLimiter,
    budget_of_others: DefaultDirectRateLimiter,
}

impl Tracer {
    pub fn new() -> Self {
        Self {
            next_id: rand::random::<u64>().into(),
            budget: RateLimiter::direct(Quota::per_second(TRACED_PER_SECOND)),
            budget_of_others: RateLimiter::direct(Quota::per_second(TRACED_PER_SECOND)),
        }
    }

    /// A header that is malformed counts as absent.
    pub fn begin<'a>(&self, method: &str, headers: impl Headers<'a>) -> (RequestId<'a>, Option<Box<Followed>>) {
        let text = |name, most| headers.text(name).filter(|text| (1..=most).contains(&text.len()) && text.is_ascii());
        let own_id = text(REQUEST_ID, MAX_ID_BYTES);
        let traceparent = text(TRACEPARENT, MAX_ID_BYTES).filter(|text| is_traceparent(text));
        let id = own_id.map_or_else(|| self.new_id(), RequestId::Brought);
        let is_logged = own_id.or(traceparent).is_some();
        let is_followed = match is_logged {
            true => self.budget.check().is_ok(),
            false => trace::are_spans_exported() && self.budget_of_others.check().is_ok(),
        };
        let followed = is_followed.then(|| {
            let mut trace = Trace {
                request_id: String::from_utf8_lossy(id.as_bytes()).into(),
                traceparent: traceparent.map(Into::into),
                tracestate: traceparent.and(text(TRACESTATE, MAX_STATE_BYTES)).map(Into::into),
            };
            let span = trace.begin(Duration::ZERO, || {
                let method_given = KeyValue::new("http.request.method", method.to_owned());
                SpanBuilder::from_name(method.to_owned()).with_kind(SpanKind::Server).with_attributes([method_given])
            });
            Box::new(Followed { trace, method: method.into(), began: Instant::now(), is_logged, span })
        });
        (id, followed)
    }

    fn new_id(&self) -> RequestId<'static> {
        let mut digits = [0; 16];
        hex::encode_to_slice(self.next_id.fetch_add(1, Ordering::Relaxed).to_be_bytes(), &mut digits).expect("it fits");
        RequestId::Generated(digits)
    }
}

fn is_traceparent(text: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    let is_id = |part: &str, digits| part.len() == digits && is_hex(part) && part.contains(|digit| digit != '0');
    let parts: Vec<_> = text.split('-').collect();
    matches!(parts[..], ["00", trace, parent, flags] if is_id(trace, 32) && is_id(parent, 16) && flags.len() == 2 && is_hex(flags))
}
