//! What a request passes between hyper and its handler: its id, CORS, and the router.

use std::convert::Infallible;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::header::{CONNECTION, DATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use tower::{Layer, ServiceExt};

use super::connection::MAX_HEAD_BYTES;
use super::trace::{REQUEST_ID, Tracer};
use super::{Cors, date, fast_path, plain};
use crate::App;
use crate::metrics::Meter;
use crate::openapi::Route;

pub struct Front {
    pub app: App,
    pub router: Router,
    pub(super) tracer: Tracer,
    pub(super) fast_meters: [Meter; 3],
}

impl Front {
    pub fn new(app: App, router: Router) -> Self {
        Self {
            app,
            router,
            tracer: Tracer::new(),
            fast_meters: fast_path::ROUTES.map(|route| app.metrics.meter(route)),
        }
    }

    pub(super) async fn answer(&self, mut request: Request) -> Result<Response, Infallible> {
        // hyper's own limit is on its buffer, which can grow past it.
        let lines = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len());
        if lines.sum::<usize>() + request.uri().path_and_query().map_or(0, |target| target.as_str().len())
            > MAX_HEAD_BYTES
        {
            return Ok((StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, [(CONNECTION, "close")]).into_response());
        }
        let (id, followed) = self.tracer.begin(request.method().as_str(), request.headers());
        let id = HeaderValue::from_bytes(id.as_bytes()).expect("it is printable");
        if let Some(followed) = &followed {
            request.extensions_mut().insert(followed.trace.clone());
        }
        let is_large = request.body().size_hint().lower() > plain::MAX_BYTES as u64;
        let mut response = match &self.app.cors.layer {
            Some(cors) => {
                let mut response = cors.layer(self.router.clone()).oneshot(request).await?;
                Cors::finish(response.headers_mut());
                response
            }
            None => self.router.clone().oneshot(request).await?,
        };
        if let Some(followed) = followed {
            followed.end(response.extensions().get().map(|Route(route)| *route), response.status());
        }
        // A large body may be unread. hyper would then close without saying so, under the client's next request.
        if (is_large && !response.status().is_success()) || self.app.leaving.is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response.headers_mut().insert(REQUEST_ID, id);
        response.headers_mut().insert(DATE, date::with_value(HeaderValue::clone));
        Ok(response)
    }
}
