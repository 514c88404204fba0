use std::time::{Duration, Instant};

use anyhow::Result;
use firstcome_common::ids::{CampaignId, InventoryId};
use firstcome_common::recovery::audit::{self, CampaignReport, Finding, Findings, Subjects, Verdict};

use crate::output::{Exit, Format, say};
use crate::servers::Servers;

pub const EXAMPLES: &str =
    "Exits 0 if the three agree, 3 if claims are only on their way (lag), and 1 for anything else (drift).

Example:
  firstcome audit --campaign spring";

const LOOK_AGAIN: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this campaign
    #[arg(long)]
    campaign: Option<CampaignId>,

    /// Only this inventory
    #[arg(long)]
    inventory: Option<InventoryId>,

    /// Seconds to wait for lag to pass
    #[arg(long, default_value = "3")]
    wait: u32,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    servers: Servers,
}

pub async fn run(Arguments { campaign, inventory, wait, format, servers }: Arguments) -> Result<Exit> {
    let (stores, subjects) = (servers.connect().await?, Subjects { campaign, inventory });
    let reports =
        after_lag(Duration::from_secs(wait.into()), async || Ok(audit::audit(&stores, &subjects).await?)).await?;
    if format.json { format.print(&reports, &[]).map(drop) } else { print(&reports) }?;
    Ok(exit(&reports))
}

pub async fn after_lag(patience: Duration, audit: impl AsyncFn() -> Result<Findings>) -> Result<Findings> {
    let deadline = Instant::now() + patience;
    loop {
        let reports = audit().await?;
        if reports.verdict() != Verdict::Lag || Instant::now() >= deadline {
            return Ok(reports);
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}

pub fn exit(reports: &Findings) -> Exit {
    match reports.verdict() {
        Verdict::Agree => Exit::Success,
        Verdict::Lag => Exit::Lag,
        Verdict::Drift => Exit::Failure,
    }
}

pub fn print(reports: &Findings) -> Result<()> {
    let Findings { campaigns, checkout, inventories, wrong_lines } = reports;
    if !campaigns.is_empty() {
        Format::TEXT.print(campaigns, &["campaign", "quantity", "admitted", "issued", "verdict"])?;
    }
    if !inventories.is_empty() {
        Format::TEXT.print(inventories, &["inventory", "quantity", "held", "sold", "verdict"])?;
    }
    for report in inventories.iter().filter(|report| !report.wrong_items.is_empty()) {
        say!(
            "{}: these items' counts are not those of their holds: {}",
            report.inventory,
            report.wrong_items.join(", ")
        );
    }
    for campaign in &checkout.miscounted {
        say!("{campaign}: its counts of what was spent or is locked are not those of its coupons");
    }
    checkout.over_budget.iter().for_each(|campaign| say!("{campaign}: more was redeemed than its budget"));
    checkout.wrong_orders.iter().for_each(|order| say!("the order `{order}` and its coupons disagree"));
    wrong_lines.iter().for_each(|path| say!("{path}: its places, counts or winners disagree with its rows"));
    for CampaignReport { campaign, problem, findings, .. } in campaigns {
        problem.iter().for_each(|problem| say!("{campaign}: {problem}"));
        for (finding, users) in findings {
            let named: Vec<_> = users.named.iter().map(|user| &**user).collect();
            let more = if users.count > named.len() { ", ..." } else { "" };
            say!("{campaign}: {} {}: {}{more}", users.count, meaning(*finding), named.join(", "));
        }
    }
    let conclusion = match reports.verdict() {
        Verdict::Agree => "Redis, Kafka and PostgreSQL agree.",
        Verdict::Lag => "Lag only: these claims are on their way. If it lasts, check that a worker is running.",
        Verdict::Drift if campaigns.iter().all(|report| report.verdict != Verdict::Drift) => {
            "Drift: rows were changed by hand. The runbook shows how to recount."
        }
        Verdict::Drift => "Drift. Workers mend most of it within seconds; if it lasts, run `firstcome rebuild`.",
    };
    say!("{conclusion}");
    Ok(())
}

fn meaning(finding: Finding) -> &'static str {
    match finding {
        Finding::Unpublished => "in the gate's outbox (lag)",
        Finding::Unsettled => "in Kafka, not yet settled (lag)",
        Finding::Uncompensated => "refused, place not yet returned (lag)",
        Finding::Unreported => "in a block that a gateway has yet to return (lag)",
        Finding::Stranded => "in the gate and nowhere else (drift)",
        Finding::Forgotten => "unknown to the gate (drift)",
    }
}
