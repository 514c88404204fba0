use std::net::SocketAddr;

use anyhow::Result;

use crate::output::Exit;
use crate::probes::{self, Probes};
use crate::process::{listen, stop_signal};
use crate::servers::{Servers, WebhookRanges};

pub const EXAMPLES: &str = "Example:
  FIRSTCOME_ADMIN_KEY=$(openssl rand -hex 32) firstcome gateway --listen 0.0.0.0:8080";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    gateway: Gateway,

    #[command(flatten)]
    servers: Servers,
}

#[derive(clap::Args)]
pub struct Gateway {
    /// The address of the HTTP API
    #[arg(long, env = "FIRSTCOME_LISTEN", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,

    #[command(flatten)]
    pub probes: Probes,

    #[command(flatten)]
    pub settings: firstcome_gateway::Settings,

    #[command(flatten)]
    pub webhooks: WebhookRanges,
}

pub async fn run(Arguments { gateway, servers }: Arguments) -> Result<Exit> {
    let _spans = crate::spans::export("firstcome-gateway")?;
    let (stores, mut registry) = (servers.connect().await?, probes::registry());
    let serve =
        firstcome_gateway::start(stores.clone(), &gateway.settings, gateway.webhooks.destinations(), &mut registry)
            .await?;
    gateway.probes.serve(stores.ledger, registry, serve.faults())?;
    let (stopping, listener) = (stop_signal()?, listen(gateway.listen, "FIRSTCOME_LISTEN")?);
    tracing::info!("the gateway is listening on http://{}", listener.local_addr()?);
    serve.until(stopping, listener).await;
    Ok(Exit::Success)
}
