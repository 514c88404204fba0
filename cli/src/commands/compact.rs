use anyhow::Result;
use firstcome_common::recovery::compact::{self, Cut};

use crate::output::{Consent, Exit, Format, byte_counter, say};
use crate::servers::Servers;

pub const EXAMPLES: &str =
    "Kafka alone then still gives the whole ledger back, also if the facts topic had been lost or shortened.
It is safe during a drop, and safe to interrupt.

Example:
  firstcome compact --yes";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    consent: Consent,

    #[command(flatten)]
    servers: Servers,
}

pub async fn run(Arguments { consent, servers }: Arguments) -> Result<Exit> {
    let stores = servers.connect().await?;
    stores.ledger.check().await?;
    let plan =
        "write a snapshot of the ledger into the facts topic, then delete the older facts and the settled claims";
    if consent.to(plan, Format::TEXT)? {
        let counter = byte_counter("Snapshot");
        let cut = compact::run(&stores.ledger, &stores.kafka, |bytes| counter.inc(bytes)).await;
        counter.finish_and_clear();
        let (Cut { facts, claims, unannounced }, size) = (cut?, indicatif::HumanBytes(counter.position()));
        say!("Wrote a snapshot of {size}. Cut {facts} records of facts and {claims} of claims.");
        if unannounced > 0 {
            say!("{unannounced} older records stay until a worker has sent their events, and `compact` runs again.");
        }
    }
    Ok(Exit::Success)
}
