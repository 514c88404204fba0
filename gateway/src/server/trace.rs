//! Gives each request an id, and follows those that bring one, or a W3C trace context, into the logs.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use firstcome_common::claim::record::Trace;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
pub const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
pub const TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
const MAX_ID_BYTES: usize = 128;
const MAX_STATE_BYTES: usize = 512;
/// A load balancer may mark every request, and a drop must not turn into a drop's worth of log lines.
const TRACED_PER_SECOND: NonZeroU32 = NonZeroU32::new(100).expect("it is not zero");

pub struct Tracer {
    next_id: AtomicU64,
    budget: DefaultDirectRateLimiter,
}

impl Tracer {
    pub fn new() -> Self {
        Self {
            next_id: rand::random::<u64>().into(),
            budget: RateLimiter::direct(Quota::per_second(TRACED_PER_SECOND)),
        }
    }

    /// The request's id, and its trace if it is to be followed. A header that is malformed counts as absent.
    pub fn begin(&self, headers: &HeaderMap) -> (HeaderValue, Option<Trace>) {
        let text = |name, most| headers.get(name)?.to_str().ok().filter(|text| (1..=most).contains(&text.len()));
        let own_id = text(REQUEST_ID, MAX_ID_BYTES);
        let traceparent = text(TRACEPARENT, MAX_ID_BYTES).filter(|text| is_traceparent(text));
        let id = own_id.map_or_else(|| self.draw_id(), |_| headers[REQUEST_ID].clone());
        let is_followed = own_id.or(traceparent).is_some() && self.budget.check().is_ok();
        let trace = is_followed.then(|| Trace {
            request_id: id.to_str().unwrap_or_default().into(),
            traceparent: traceparent.map(Into::into),
            tracestate: traceparent.and(text(TRACESTATE, MAX_STATE_BYTES)).map(Into::into),
        });
        (id, trace)
    }

    fn draw_id(&self) -> HeaderValue {
        let mut digits = [0; 16];
        hex::encode_to_slice(self.next_id.fetch_add(1, Ordering::Relaxed).to_be_bytes(), &mut digits).expect("it fits");
        HeaderValue::from_bytes(&digits).expect("hex digits are a header value")
    }
}

fn is_traceparent(text: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    let is_id = |part: &str, digits| part.len() == digits && is_hex(part) && part.contains(|digit| digit != '0');
    let parts: Vec<_> = text.split('-').collect();
    matches!(parts[..], ["00", trace, parent, flags] if is_id(trace, 32) && is_id(parent, 16) && flags.len() == 2 && is_hex(flags))
}
