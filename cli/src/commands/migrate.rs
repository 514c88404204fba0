use anyhow::Result;
use firstcome_common::ledger::schema;

use crate::output::{Exit, say};
use crate::servers::Servers;

pub const EXAMPLES: &str = "Safe to repeat, and to run twice at once. Run it before each upgrade.

Example:
  firstcome migrate --partitions 12";

#[derive(clap::Args)]
pub struct Arguments {
    /// Partitions of the claims topic, if it has to be created
    #[arg(long, env = "FIRSTCOME_PARTITIONS", default_value_t = schema::DEFAULT_PARTITIONS)]
    #[arg(value_parser = clap::value_parser!(i32).range(1..=1000))]
    partitions: i32,

    #[command(flatten)]
    servers: Servers,
}

pub async fn run(Arguments { partitions, servers }: Arguments) -> Result<Exit> {
    let servers = servers.settings();
    schema::migrate(&servers, partitions).await?;
    say!("The schema and the topics of `{}` are up to date.", servers.namespace);
    Ok(Exit::Success)
}
