use anyhow::Result;
use firstcome_common::connect::kafka::TopicWishes;
use firstcome_common::ledger::schema;

use crate::output::{Exit, say};
use crate::servers::Servers;

pub const EXAMPLES: &str = "Safe to repeat, and to run twice at once. Run it before each upgrade.

Example:
  firstcome migrate --partitions 12";

#[derive(clap::Args)]
pub struct Arguments {
    /// Partitions of the claims topic, which grows to them [default for a new one: 6]
    #[arg(long, env = "FIRSTCOME_PARTITIONS", value_parser = clap::value_parser!(i32).range(1..=1000))]
    partitions: Option<i32>,

    /// Replicas of topics that are created [default: 3, or 1 on a lone broker]
    #[arg(long, env = "FIRSTCOME_REPLICAS", value_parser = clap::value_parser!(u8).range(1..))]
    replicas: Option<u8>,

    #[command(flatten)]
    servers: Servers,
}

pub async fn run(Arguments { partitions, replicas, servers }: Arguments) -> Result<Exit> {
    let servers = servers.settings();
    schema::migrate(&servers, TopicWishes { partitions, replicas: replicas.map(Into::into) }).await?;
    say!("The schema and the topics of `{}` are up to date.", servers.namespace);
    Ok(Exit::Success)
}
