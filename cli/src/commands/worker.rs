use anyhow::Result;

use crate::output::Exit;
use crate::probes::{self, Probes};
use crate::process::stop_signal;
use crate::servers::{Servers, WebhookRanges};

pub const EXAMPLES: &str = "Run two or more, so that one can fail.

Example:
  firstcome worker --metrics-listen 127.0.0.1:9090";

/// Batches come in all sizes, so the allocator's own second would double the heap. With none, a quarter of the
/// worker's time goes to page faults.
const KEEP_FREED_PAGES_MILLIS: std::ffi::c_long = 10;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    probes: Probes,

    #[command(flatten)]
    servers: Servers,

    #[command(flatten)]
    webhooks: WebhookRanges,
}

pub async fn run(Arguments { probes, servers, webhooks }: Arguments) -> Result<Exit> {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEEP_FREED_PAGES_MILLIS);
    let _spans = crate::spans::export("firstcome-worker")?;
    let stores = servers.connect().await?;
    let mut registry = probes::registry();
    firstcome_worker::register_metrics(&mut registry);
    let watched = stores.clone();
    probes.serve(stores.ledger.clone(), registry, move || {
        let stores = watched.clone();
        async move { stores.faults().await }
    })?;
    let stopping = stop_signal()?;
    tracing::info!("the worker is running");
    firstcome_worker::run(stores, webhooks.destinations(), stopping).await?;
    Ok(Exit::Success)
}
