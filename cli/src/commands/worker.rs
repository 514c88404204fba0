use std::net::SocketAddr;

use anyhow::Result;
use firstcome_common::{ServerSettings, Stores};

use super::gateway::listen;
use crate::output::Exit;
use crate::process::stop_signal;

pub const EXAMPLES: &str = "Run two or more, so that one can fail.";

#[derive(clap::Args)]
pub struct Arguments {
    /// The address of /healthz and /readyz [default: none]
    #[arg(long, env = "FIRSTCOME_METRICS_LISTEN")]
    metrics_listen: Option<SocketAddr>,

    #[command(flatten)]
    servers: ServerSettings,

    #[command(flatten)]
    destinations: firstcome_common::webhook::destination::Destinations,
}

pub async fn run(Arguments { metrics_listen, servers, destinations }: Arguments) -> Result<Exit> {
    let stores = Stores::connect(&servers).await?;
    let probes = metrics_listen.map(|address| listen(address, "FIRSTCOME_METRICS_LISTEN")).transpose()?;
    let stopping = stop_signal()?;
    tracing::info!("the worker is running");
    firstcome_worker::run(stores, destinations, probes, stopping).await?;
    Ok(Exit::Success)
}
