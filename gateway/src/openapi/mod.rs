//! Builds the router and the OpenAPI document from one list of handlers. What a handler takes and returns
//! is read from its signature, so the document cannot fall behind it.

mod operation;
mod simplify;

use std::time::Instant;

use axum::Router;
use axum::extract::Request;
use axum::handler::Handler;
use axum::http::Method;
use axum::middleware::{Next, from_fn};
use axum::routing::{MethodFilter, on};
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

pub use self::operation::{Describe, Operation, input_schema};
use crate::App;
use crate::problem::Problem;
use crate::route_kind::RouteKind;

/// Marks an answer with its route's method and path.
#[derive(Clone)]
pub struct Route(pub &'static str);

pub struct Routes {
    app: App,
    router: Router<App>,
    paths: Value,
    schemas: SchemaGenerator,
    tag: &'static str,
}

/// A handler whose arguments and result can be described.
pub trait Signature<Arguments> {
    fn describe(operation: &mut Operation);
}

macro_rules! signatures {
    ($(($($argument:ident),+))+) => {$(
        impl<F, Answer, Marker, $($argument: Describe),+> Signature<(Marker, $($argument,)+)> for F
        where
            F: FnOnce($($argument),+) -> Answer,
            Answer: Future<Output: Describe>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)+
                Answer::Output::describe(operation);
            }
        }
    )+};
}
signatures!((A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(A, B, C, D, E, G));

impl Routes {
    pub fn new(app: App) -> Self {
        let settings = SchemaSettings::draft2020_12().for_serialize();
        let schemas = settings.with(|settings| settings.definitions_path = "/components/schemas".into()).into();
        Self { app, router: Router::new(), paths: json!({}), schemas, tag: "" }
    }

    /// Files the routes that follow under `tag`.
    pub fn about(&mut self, tag: &'static str) -> &mut Self {
        self.tag = tag;
        self
    }

    /// `route` is a method and a path. `codes` are those of its own problems, separated by spaces.
    pub fn add<H, T: 'static>(
        &mut self,
        kind: RouteKind,
        route: &'static str,
        handler: H,
        summary: &str,
        codes: &'static str,
    ) -> &mut Self
    where
        H: Handler<T, App> + Signature<T>,
    {
        let (method, path) = route.split_once(' ').expect("a route has a method and a path");
        let mut operation = Operation::new(path, &mut self.schemas);
        H::describe(&mut operation);
        if operation.needs_key && self.app.is_public {
            return self;
        }
        for code in codes.split_whitespace() {
            operation.problem(match code {
                "blocked" => Problem::blocked(),
                "not_eligible" => Problem::not_eligible(""),
                _ => Problem::conflict_with(code, ""),
            });
        }
        self.paths[path][method.to_lowercase()] = operation.finish(self.tag, summary);

        let filter = method.parse::<Method>().ok().and_then(|method| MethodFilter::try_from(method).ok());
        let (app, meter) = (self.app, self.app.metrics.meter(route));
        let see_to = move |request: Request, next: Next| async move {
            let began = Instant::now();
            let mut response = kind.run(app, next.run(request)).await;
            response.extensions_mut().insert(Route(route));
            meter.record(began, response.status());
            response
        };
        let endpoint = on(filter.expect("a route's method is a usual one"), handler).route_layer(from_fn(see_to));
        self.router = std::mem::take(&mut self.router).route(path, endpoint);
        self
    }

    pub fn finish(mut self) -> (Router<App>, Value) {
        let mut document = json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Firstcome",
                "version": env!("CARGO_PKG_VERSION"),
                "description": "First-come-first-served drops. Any request can be repeated safely; \
                    repeat one that is answered 429, 503 or `pending` after its Retry-After.",
                "license": { "name": "Apache-2.0 OR MIT", "identifier": env!("CARGO_PKG_LICENSE") },
            },
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": { "bearer": {
                    "type": "http", "scheme": "bearer", "description": "The admin key, an API key or a user's JWT",
                } },
            },
        });
        simplify::simplify(&mut document);
        (self.router, document)
    }
}
