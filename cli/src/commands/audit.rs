use std::time::{Duration, Instant};

use anyhow::Result;
use firstcome_common::ids::CampaignId;
use firstcome_common::recovery::audit::{self, Finding, Report, Verdict};
use firstcome_common::{ServerSettings, Stores};

use crate::output::{Exit, Format, say};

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

    /// Seconds to wait for lag to pass
    #[arg(long, default_value = "3")]
    wait: u32,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    servers: ServerSettings,
}

pub async fn run(Arguments { campaign, wait, format, servers }: Arguments) -> Result<Exit> {
    let stores = Stores::connect(&servers).await?;
    let reports =
        after_lag(Duration::from_secs(wait.into()), async || Ok(audit::audit(&stores, campaign.as_ref()).await?))
            .await?;
    if format.json { format.print(&reports, &[]).map(drop) } else { print(&reports) }?;
    Ok(exit(&reports))
}

pub async fn after_lag(patience: Duration, audit: impl AsyncFn() -> Result<Vec<Report>>) -> Result<Vec<Report>> {
    let deadline = Instant::now() + patience;
    loop {
        let reports = audit().await?;
        if worst(&reports) != Verdict::Lag || Instant::now() >= deadline {
            return Ok(reports);
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}

fn worst(reports: &[Report]) -> Verdict {
    reports.iter().map(|report| report.verdict).max().unwrap_or(Verdict::Agree)
}

pub fn exit(reports: &[Report]) -> Exit {
    match worst(reports) {
        Verdict::Agree => Exit::Success,
        Verdict::Lag => Exit::Lag,
        Verdict::Drift => Exit::Failure,
    }
}

pub fn print(reports: &[Report]) -> Result<()> {
    Format { json: false }.print(&reports, &["campaign", "quantity", "admitted", "issued", "verdict"])?;
    for Report { campaign, problem, findings, .. } in reports {
        problem.iter().for_each(|problem| say!("{campaign}: {problem}"));
        for (finding, users) in findings {
            let named: Vec<_> = users.named.iter().map(|user| &**user).collect();
            let more = if users.count > named.len() { ", ..." } else { "" };
            say!("{campaign}: {} {}: {}{more}", users.count, meaning(*finding), named.join(", "));
        }
    }
    let conclusion = match worst(reports) {
        Verdict::Agree => "Redis, Kafka and PostgreSQL agree.",
        Verdict::Lag => "Lag only: these claims are on their way. If it lasts, check that a worker is running.",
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
        Finding::Stranded => "in the gate and nowhere else (drift)",
        Finding::Forgotten => "unknown to the gate (drift)",
    }
}
