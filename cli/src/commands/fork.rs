use anyhow::Result;
use firstcome_common::recovery::fork::Fork;

use crate::output::{Consent, Exit, Format, byte_counter, say};
use crate::servers::{Servers, Topics};

pub const EXAMPLES: &str =
    "It does what `migrate` does, and begins the new topics with a snapshot. The original is not touched.
It is safe to interrupt and to repeat.

Example, after restoring production's backup as the database of DATABASE_URL:
  FIRSTCOME_NAMESPACE=staging firstcome fork --yes";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    consent: Consent,

    #[command(flatten)]
    topics: Topics,

    #[command(flatten)]
    servers: Servers,
}

pub async fn run(Arguments { consent, topics, servers }: Arguments) -> Result<Exit> {
    let settings = servers.settings();
    let (fork, new) = (Fork::plan(&settings).await?, &settings.namespace);
    let plan = match &fork.from {
        Some(old) => format!(
            "move the database at {} from `{old}` to `{new}` for good, and turn its webhooks off",
            fork.address()
        ),
        None => format!("only write a snapshot, as this database is the one that writes `{new}`"),
    };
    if consent.to(&plan, Format::TEXT)? {
        let counter = byte_counter("Snapshot");
        let forked = fork.run(topics.wishes(), |bytes| counter.inc(bytes)).await;
        counter.finish_and_clear();
        forked?;
        say!("This database writes `{new}`, whose topics have a snapshot of it.");
        if fork.from.is_some() {
            say!("Its webhooks are off. The original's API keys still work here. A worker will build its gates.");
        } else {
            say!("It did so before, and nothing else was changed. To make a copy, restore a backup elsewhere first.");
        }
    }
    Ok(Exit::Success)
}
