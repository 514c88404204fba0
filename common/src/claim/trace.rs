//! Follows a request from the gateway to the worker: in the logs and, if they are exported, in spans.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanBuilder, TraceContextExt, Tracer};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracer;
use serde::{Deserialize, Serialize};

static TRACER: OnceLock<SdkTracer> = OnceLock::new();

pub fn export_spans(tracer: SdkTracer) {
    TRACER.get_or_init(|| tracer);
}

pub fn are_spans_exported() -> bool {
    TRACER.get().is_some()
}

/// What ties a request to the log lines about it, in the gateway and in the worker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    pub request_id: String,
    /// W3C trace context.
    pub traceparent: Option<String>,
    pub tracestate: Option<String>,
}

impl Trace {
    pub fn trace_id(&self) -> Option<&str> {
        self.traceparent.as_ref()?.split('-').nth(1)
    }

    /// Begins a span, if they are exported, and makes it the parent of those that follow. It ends when it is dropped.
    #[expect(clippy::disallowed_methods, reason = "the library ends a span by the host's clock")]
    pub fn begin(&mut self, age: Duration, span: impl FnOnce() -> SpanBuilder) -> Option<Context> {
        let (tracer, w3c) = (TRACER.get()?, TraceContextPropagator::new());
        let given = [("traceparent", self.traceparent.take()), ("tracestate", self.tracestate.take())];
        let mut headers =
            HashMap::<String, _>::from_iter(given.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        let parent = w3c.extract(&headers);
        let context =
            parent.with_span(tracer.build_with_context(span().with_start_time(SystemTime::now() - age), &parent));
        w3c.inject_context(&context, &mut headers);
        self.traceparent = headers.remove("traceparent");
        self.tracestate = headers.remove("tracestate").filter(|state| !state.is_empty());
        Some(context)
    }
}
