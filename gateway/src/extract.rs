//! Reads a request's path, query and body, and turns each failure into a problem that names its cause.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use firstcome_common::page::Paging;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::problem::{Problem, Result};

const MAX_BODY_BYTES: usize = 32 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DETAIL_CHARS: usize = 500;

/// A JSON object. No body at all means `{}`.
pub struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse_json(&read_body(request.into_body(), MAX_BODY_BYTES).await?).map(Self)
    }
}

pub async fn read_body(body: axum::body::Body, max_bytes: usize) -> Result<Bytes> {
    let too_large = || Problem::too_large(format!("the body is larger than {max_bytes} bytes"));
    if hyper::body::Body::size_hint(&body).lower() > max_bytes as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, max_bytes).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::invalid(format!("the body was cut short: {error}"))),
        Err(_) => Err(Problem::too_slow("the body did not arrive within 10 seconds")),
    }
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes = match bytes.trim_ascii() {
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

/// Serde's messages repeat the caller's text, which may be long.
fn invalid(cause: impl ToString) -> Problem {
    Problem::invalid(cause.to_string().chars().take(MAX_DETAIL_CHARS).collect::<String>())
}

pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| invalid(rejection.body_text()))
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

/// The `cursor` and `limit` of a list that takes nothing else.
pub struct Paged(pub Paging);

impl<S: Sync> FromRequestParts<S> for Paged {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Parameters {
            cursor: Option<String>,
            limit: Option<i64>,
        }
        let Query(Parameters { cursor, limit }) = Query::from_request_parts(parts, state).await?;
        Ok(Self(Paging::new(cursor, limit)?))
    }
}
