//! Reads a request's path, query and body, and turns each failure into a problem that names its cause.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use firstcome_common::ids::RequestKey;
use firstcome_common::page::Paging;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::headers::Headers;
use crate::openapi::{Describe, Operation};
use crate::parse_errors::invalid;
use crate::problem::{Problem, Result};

pub const MAX_BODY_BYTES: usize = 32 << 10;
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// And as much again for each 8 MiB that it may have.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";

/// A JSON object. No body at all means `{}`.
pub struct Body<T, const MAX_BYTES: usize = MAX_BODY_BYTES>(pub T);

impl<S: Sync, T: DeserializeOwned, const MAX_BYTES: usize> FromRequest<S> for Body<T, MAX_BYTES> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse_json(&read_body(request.into_body(), MAX_BYTES).await?).map(Self)
    }
}

impl<T: JsonSchema, const MAX_BYTES: usize> Describe for Body<T, MAX_BYTES> {
    fn describe(operation: &mut Operation) {
        operation.json_body::<T>();
    }
}

pub async fn read_body(body: axum::body::Body, max_bytes: usize) -> Result<Bytes> {
    let too_large = || Problem::too_large(format!("the body is larger than {max_bytes} bytes"));
    if hyper::body::Body::size_hint(&body).lower() > max_bytes as u64 {
        return Err(too_large());
    }
    let limit = BODY_TIMEOUT * (1 + max_bytes / (8 << 20)) as u32;
    match tokio::time::timeout(limit, Limited::new(body, max_bytes).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::invalid(format!("the body was cut short: {error}"))),
        Err(_) => Err(Problem::too_slow(format!("the body did not arrive within {} seconds", limit.as_secs()))),
    }
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes = match bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes).trim_ascii() {
        [] => b"{}",
        object @ [b'{', ..] => object,
        // Serde would fill a struct from an array, by position.
        _ => return Err(Problem::invalid("the body must be a JSON object")),
    };
    serde_json::from_slice(bytes).map_err(|error| {
        if !error.is_data() {
            return invalid(format!("the body is not valid JSON: {error}"));
        }
        // Tracking the path is slow, so only a body that failed is read that way.
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(bytes)) {
            Err(located) => invalid(located),
            Ok(_) => invalid(error),
        }
    })
}

pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| invalid(rejection.body_text()))
    }
}

impl<T: JsonSchema> Describe for Path<T> {
    fn describe(operation: &mut Operation) {
        operation.path::<T>();
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| invalid(rejection.body_text()))
    }
}

impl<T: JsonSchema> Describe for Query<T> {
    fn describe(operation: &mut Operation) {
        operation.query::<T>();
    }
}

/// Declares the query of a list: its filters, then `cursor` and `limit`.
macro_rules! list_query {
    ($name:ident { $($filter:ident: $kind:ty),* }) => {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($filter: Option<$kind>,)*
            /// The `next_cursor` of the page before.
            cursor: Option<String>,
            #[schemars(range(min = 1, max = firstcome_common::page::MAX_PAGE_ROWS))]
            limit: Option<i64>,
        }
    };
}
pub(crate) use list_query;

list_query!(PageQuery {});

/// The page of a list that takes no filter.
pub struct Paged(pub Paging);

impl<S: Sync> FromRequestParts<S> for Paged {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Query(PageQuery { cursor, limit }) = Query::from_request_parts(parts, state).await?;
        Ok(Self(Paging::new(cursor, limit)?))
    }
}

impl Describe for Paged {
    fn describe(operation: &mut Operation) {
        operation.query::<PageQuery>();
    }
}

/// Empty if the request has none.
pub struct IdempotencyKey(pub RequestKey);

impl IdempotencyKey {
    pub fn read<'a>(headers: impl Headers<'a>) -> Result<Self> {
        let text = headers.value(IDEMPOTENCY_KEY).map_or(Ok(""), str::from_utf8);
        let text = text.map_err(|_| Problem::invalid("Idempotency-Key is not UTF-8"))?;
        // The header's specification quotes it, and most callers do not.
        let unquoted = text.starts_with('"').then(|| serde_json::from_str::<String>(text).ok()).flatten();
        Ok(Self(unquoted.as_deref().unwrap_or(text).parse()?))
    }
}

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::read(&parts.headers)
    }
}

impl Describe for IdempotencyKey {
    fn describe(operation: &mut Operation) {
        operation.header("Idempotency-Key", "The same for every repeat of one request; at most 128 bytes");
    }
}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DryRun {
    /// Only answer what the request would do.
    #[serde(default)]
    pub dry_run: bool,
}
