//! Exports spans over OTLP, if the environment names a collector.

use anyhow::{Context, Result};
use firstcome_common::claim::trace;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;

/// Dropping it sends the spans that are left.
pub struct Export(SdkTracerProvider);

pub fn export(service: &'static str) -> Result<Option<Export>> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        return Ok(None);
    }
    let exporter =
        SpanExporter::builder().with_http().build().context("cannot export spans (check OTEL_EXPORTER_OTLP_*)")?;
    let resource =
        if is_set("OTEL_SERVICE_NAME") { Resource::builder() } else { Resource::builder().with_service_name(service) };
    let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build()).build();
    trace::export_spans(provider.tracer("firstcome"));
    Ok(Some(Export(provider)))
}

impl Drop for Export {
    fn drop(&mut self) {
        let _ = self.0.shutdown_with_timeout(std::time::Duration::from_secs(1));
    }
}
