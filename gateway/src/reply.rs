//! Answers that are more than JSON with a 200.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::CACHE_CONTROL;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use crate::openapi::{Describe, Operation};

pub struct Created<T>(pub T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        Ensured(self.0, true).into_response()
    }
}

impl<T: JsonSchema> Describe for Created<T> {
    fn describe(operation: &mut Operation) {
        operation.answer::<T>(201, "Made by this request");
    }
}

/// A resource, and whether this request made it or repeats the one that did.
pub struct Ensured<T>(pub T, pub bool);

impl<T: Serialize> IntoResponse for Ensured<T> {
    fn into_response(self) -> Response {
        (if self.1 { StatusCode::CREATED } else { StatusCode::OK }, Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Describe for Ensured<T> {
    fn describe(operation: &mut Operation) {
        Created::<T>::describe(operation);
        operation.answer::<T>(200, "It was there already, and is given as it now stands");
    }
}

pub struct Gone;

impl IntoResponse for Gone {
    fn into_response(self) -> Response {
        StatusCode::NO_CONTENT.into_response()
    }
}

impl Describe for Gone {
    fn describe(operation: &mut Operation) {
        operation.empty_answer(204, "It is gone");
    }
}

/// With its `Cache-Control`.
pub struct Cached<T>(pub &'static str, pub T);

impl<T: Serialize> IntoResponse for Cached<T> {
    fn into_response(self) -> Response {
        ([(CACHE_CONTROL, self.0)], Json(self.1)).into_response()
    }
}

impl<T: JsonSchema> Describe for Cached<T> {
    fn describe(operation: &mut Operation) {
        Json::<T>::describe(operation);
    }
}
