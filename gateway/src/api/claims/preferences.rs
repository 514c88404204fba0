//! A claim's headers.

use std::time::Duration;

use crate::auth::Pass;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use firstcome_common::claim::trace::Trace;
use firstcome_common::ids::RequestKey;

use crate::extract::IdempotencyKey;
use crate::headers::Headers;
use crate::openapi::{Describe, Operation};
use crate::problem::{Problem, Result};

pub const PREFER: &str = "prefer";
const MAX_WAIT: Duration = Duration::from_secs(30);

pub struct Preferences {
    pub(super) request_key: RequestKey,
    pub(super) wait: Duration,
    pub pass: Pass,
    pub trace: Option<Box<Trace>>,
}

impl Preferences {
    pub fn read<'a>(headers: impl Headers<'a>) -> Result<Self> {
        let IdempotencyKey(request_key) = IdempotencyKey::read(headers)?;
        Ok(Self {
            request_key,
            wait: preferred_wait(headers).unwrap_or_default(),
            pass: Pass::read(headers),
            trace: None,
        })
    }
}

impl<S: Sync> FromRequestParts<S> for Preferences {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self { trace: parts.extensions.remove().map(Box::new), ..Self::read(&parts.headers)? })
    }
}

impl Describe for Preferences {
    fn describe(operation: &mut Operation) {
        IdempotencyKey::describe(operation);
        Pass::describe(operation);
        operation.header("Prefer", "`wait=5` waits that many seconds, at most 30, for the coupon");
    }
}

/// What is not understood is ignored, as RFC 7240 asks.
fn preferred_wait<'a>(headers: impl Headers<'a>) -> Option<Duration> {
    let preferences = headers.values(PREFER).flat_map(|value| str::from_utf8(value).unwrap_or("").split([',', ';']));
    let mut pairs = preferences.filter_map(|preference| preference.split_once('='));
    let (_, seconds) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait"))?;
    let seconds: f64 = seconds.trim().trim_matches('"').parse().ok()?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_WAIT.as_secs_f64())).ok()
}
