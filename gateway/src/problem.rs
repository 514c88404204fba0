//! Every error that a caller sees, as RFC 9457 problem JSON.

use std::borrow::Cow;

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use firstcome_common::Error;
use firstcome_common::alarm::warn_once_a_second;
use firstcome_common::gate::Denial;
use firstcome_common::ids::ItemId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::rendered::Rendered;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub code: &'static str,
    detail: Cow<'static, str>,
    /// For 429 and 503.
    retry_in_seconds: u32,
    items: Box<[ItemId]>,
    coupon: Option<Box<str>>,
}

/// RFC 9457 problem details.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct ProblemBody<'a> {
    title: &'a str,
    status: u16,
    /// Stable, for programs.
    code: &'a str,
    /// Names the cause, for people.
    detail: &'a str,
    /// With `insufficient_stock`, the items of which too little is left.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    items: &'a [ItemId],
    /// The code that an order was refused for.
    #[serde(skip_serializing_if = "Option::is_none")]
    coupon: Option<&'a str>,
}

macro_rules! kinds {
    ($($name:ident = $status:ident $code:literal,)+) => {
        $(pub fn $name(detail: impl Into<Cow<'static, str>>) -> Self {
            Self { status: StatusCode::$status, code: $code, detail: detail.into(), retry_in_seconds: 1, items: Box::default(), coupon: None }
        })+
    };
}

impl Problem {
    kinds! {
        invalid = BAD_REQUEST "invalid_request",
        unauthorized = UNAUTHORIZED "unauthorized",
        forbidden = FORBIDDEN "forbidden",
        not_eligible = FORBIDDEN "not_eligible",
        no_pass = FORBIDDEN "no_pass",
        not_found = NOT_FOUND "not_found",
        method_not_allowed = METHOD_NOT_ALLOWED "method_not_allowed",
        too_slow = REQUEST_TIMEOUT "too_slow",
        conflict = CONFLICT "conflict",
        too_large = PAYLOAD_TOO_LARGE "too_large",
        rate_limited = TOO_MANY_REQUESTS "rate_limited",
        unavailable = SERVICE_UNAVAILABLE "unavailable",
    }

    pub fn blocked() -> Self {
        Self { code: "blocked", ..Self::forbidden("this user is blocked") }
    }

    pub fn retry_after(self, wait: std::time::Duration) -> Self {
        Self { retry_in_seconds: wait.as_secs() as u32 + 1, ..self }
    }

    pub fn naming(self, items: Vec<ItemId>) -> Self {
        Self { items: items.into(), ..self }
    }

    pub fn about_coupon(self, code: String) -> Self {
        Self { detail: format!("{code}: {}", self.detail).into(), coupon: Some(code.into()), ..self }
    }

    pub fn says_when_to_retry(status: StatusCode) -> bool {
        matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
    }

    /// A sound request that the state of things does not allow.
    pub fn conflict_with(code: &'static str, detail: impl Into<Cow<'static, str>>) -> Self {
        Self { code, ..Self::conflict(detail) }
    }
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        let detail = match denial {
            Denial::Cancelled => "the campaign was cancelled",
            Denial::Closed => "the campaign has closed",
            Denial::Paused => "the campaign is paused",
            Denial::NotOpen => "the campaign, or its round, has not opened yet",
            Denial::RoundOver => "that round is over",
            Denial::Outdated => return Self::unavailable("the campaign has just changed; repeat the request"),
            Denial::UserLimit => "the user has as many coupons as the campaign allows",
            Denial::SoldOut => "no coupons are left",
            Denial::LeasedOut => return Self::unavailable("other gateways hold the last places; repeat the request"),
        };
        Self::conflict_with(denial.as_str(), detail)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        if error.server().is_some() {
            warn_once_a_second("a request failed", &error);
        }
        match error {
            Error::Invalid(detail) => Self::invalid(detail),
            Error::NotFound(detail) => Self::not_found(detail),
            Error::Conflict(detail) => Self::conflict(detail),
            other => Self::unavailable(other.in_public()),
        }
    }
}

impl From<Problem> for Rendered {
    fn from(Problem { status, code, detail, retry_in_seconds, items, coupon }: Problem) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        let body = ProblemBody {
            title,
            status: status.as_u16(),
            code,
            detail: &detail,
            items: &items,
            coupon: coupon.as_deref(),
        };
        let header = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            _ => Problem::says_when_to_retry(status).then(|| (RETRY_AFTER, retry_in_seconds.into())),
        };
        Self::new(status, "application/problem+json", header, &body)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        Rendered::from(self).into_response()
    }
}
