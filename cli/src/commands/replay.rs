use anyhow::Result;
use firstcome_common::claim::offsets;
use firstcome_common::recovery::replay::{Replay, Replayed};

use crate::output::{Consent, Exit, Format, progress_bar, say};
use crate::servers::Servers;

pub const EXAMPLES: &str =
    "It goes on from where the ledger ends. It is safe to repeat, to interrupt, and to run beside workers.

Example, after restoring a backup or creating an empty database:
  firstcome migrate
  firstcome replay --dry-run
  firstcome replay --yes";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    consent: Consent,

    #[command(flatten)]
    servers: Servers,
}

pub async fn run(Arguments { consent, servers }: Arguments) -> Result<Exit> {
    let stores = servers.connect().await?;
    let replay = Replay::plan(&stores).await?;
    let bar = progress_bar("Facts", replay.records());
    let plan = if consent.dry_run {
        let found = replay.survey(|records| bar.inc(records)).await?;
        bar.finish_and_clear();
        report(found);
        let records = offsets::unsettled_records(&stores).await?;
        format!(
            "apply {} transactions with {} coupons, then settle what they leave of {records} records of claims",
            found.entries, found.coupons
        )
    } else {
        format!(
            "apply what the ledger lacks of {} records of facts, then settle the remaining claims",
            replay.records()
        )
    };
    if consent.to(&plan, Format::TEXT)? {
        let applied = replay.apply(|records| bar.inc(records)).await?;
        bar.finish_and_clear();
        say!("Applied {} transactions with {} coupons.", applied.entries, applied.coupons);
        let rest = replay.settle_the_rest().await?;
        say!(
            "Settled the remaining claims: {} issued, {} refused. The ledger is level with Kafka.",
            rest.issued,
            rest.refused
        );
        report(applied);
        if applied.rivals > 0 {
            return Ok(Exit::Failure);
        }
    }
    Ok(Exit::Success)
}

fn report(Replayed { strays, rivals, .. }: Replayed) {
    if strays > 0 {
        say!("Set aside {strays} stray records of the facts topic, which Firstcome did not write.");
    }
    if rivals > 0 {
        say!("The facts fork: two databases wrote this topic. {rivals} transactions of the later one are left out.");
    }
}
