//! A JSON answer that can be sent with or without hyper.

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

pub struct Rendered {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub header: Option<(HeaderName, HeaderValue)>,
    pub body: Vec<u8>,
}

impl Rendered {
    pub fn new(
        status: StatusCode,
        content_type: &'static str,
        header: Option<(HeaderName, HeaderValue)>,
        value: &impl Serialize,
    ) -> Self {
        let mut body = Vec::with_capacity(256);
        serde_json::to_writer(&mut body, value).expect("our types serialize");
        Self { status, content_type, header, body }
    }
}

impl IntoResponse for Rendered {
    fn into_response(self) -> Response {
        let mut response = Response::new(self.body.into());
        *response.status_mut() = self.status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(self.content_type));
        response.headers_mut().extend(self.header);
        response
    }
}
