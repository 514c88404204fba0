use anyhow::Result;
use firstcome_common::ledger::schema;

use crate::output::{Exit, say};
use crate::servers::{Servers, Topics};

pub const EXAMPLES: &str = "Safe to repeat, and to run twice at once. Run it before each upgrade.

Example:
  firstcome migrate --partitions 12";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    topics: Topics,

    #[command(flatten)]
    servers: Servers,
}

pub async fn run(Arguments { topics, servers }: Arguments) -> Result<Exit> {
    let servers = servers.settings();
    let fence = schema::migrate(&servers, topics.wishes()).await?;
    say!("The schema and the topics of `{}` are up to date.", servers.namespace);
    if let Some(fence) = fence {
        say!("This database cannot be used yet, because {fence}.");
    }
    Ok(Exit::Success)
}
