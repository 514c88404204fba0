use anyhow::{Result, anyhow};
use firstcome_common::ledger::Takeover;
use firstcome_common::recovery::replay::{Replay, Replayed};
use firstcome_common::{Error, Fence};

use crate::output::{Consent, Exit, Format, progress_bar, say};
use crate::servers::Servers;

pub const EXAMPLES: &str =
    "It goes on from where the ledger ends. It is safe to repeat, to interrupt, and to run beside workers.
It makes this database the one that writes the namespace. For a staging copy, use `fork` instead.

Example, after restoring a backup or creating an empty database:
  firstcome migrate
  firstcome replay --dry-run
  firstcome replay --yes";

#[derive(clap::Args)]
pub struct Arguments {
    /// Stop the database that writes the namespace, if it is still alive.
    #[arg(long)]
    take_over: bool,

    #[command(flatten)]
    consent: Consent,

    #[command(flatten)]
    servers: Servers,
}

pub async fn run(Arguments { take_over, consent, servers }: Arguments) -> Result<Exit> {
    let stores = servers.connect().await?;
    let replay = Replay::plan(&stores).await?;
    let bar = progress_bar("Facts", replay.records());
    let plan = if consent.dry_run {
        let found = replay.survey(|records| bar.inc(records)).await?;
        bar.finish_and_clear();
        report(found);
        let records = replay.unsettled_records().await?;
        let first = if found.from_snapshot { "replace all but the webhooks with a snapshot, " } else { "" };
        format!(
            "{first}apply {} transactions with {} coupons, then settle what they leave of {records} records of claims",
            found.entries, found.coupons
        )
    } else {
        format!(
            "apply what the ledger lacks of {} records of facts, then settle the remaining claims",
            replay.records()
        )
    };
    let plan = match stores.ledger.writer_of(&stores.kafka).await? {
        Some(Err(Fence::OtherWriter { namespace, address: Some(address) })) => {
            let condition = if take_over { "stopping that one" } else { "if that one is silent" };
            format!("take `{namespace}` over from the database at {address} ({condition}), then {plan}")
        }
        _ => plan,
    };
    if consent.to(&plan, Format::TEXT)? {
        let replay = replay.take_over(if take_over { Takeover::Forced } else { Takeover::Asked }).await;
        let replay = replay.map_err(explain_living_writer)?;
        let applied = replay.apply(|records| bar.inc(records)).await?;
        bar.finish_and_clear();
        if applied.from_snapshot {
            say!("Loaded a snapshot.");
        }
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

fn explain_living_writer(error: Error) -> anyhow::Error {
    match error {
        Error::Fenced(Fence::OtherWriter { namespace, address }) => anyhow!(
            "the database at {} is alive, and writes `{namespace}`. If this one is a copy, give it its own namespace \
             with `firstcome fork`. To stop that one for good and replace it, pass --take-over",
            address.unwrap_or_default()
        ),
        other => other.into(),
    }
}

fn report(Replayed { strays, rivals, .. }: Replayed) {
    if strays > 0 {
        say!("Set aside {strays} stray records of the facts topic, which Firstcome did not write.");
    }
    if rivals > 0 {
        say!("The facts fork: two databases wrote this topic. {rivals} transactions of the later one are left out.");
    }
}
