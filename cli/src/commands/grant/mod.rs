mod table;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use self::table::Table;
use crate::api::{self, Api};
use crate::output::{Consent, Exit, progress_bar};
use crate::transfer::{self, CsvOptions, Destination};

pub const EXAMPLES: &str = "Sending the same job again is safe, and shows how far it is.

Examples:
  firstcome grant send sorry outage-march --file members.csv --dry-run
  firstcome grant send sorry outage-march --source-url postgres://shop@db/shop --table members --where 'active' --yes
  firstcome grant results sorry outage-march --output results.csv";

const COLUMNS: [&str; 6] = ["id", "state", "total", "granted", "skipped", "repeated"];
const FORECAST: [&str; 7] = ["total", "repeated", "already_holds", "blocked", "would_grant", "remaining", "fits"];
const POLL: Duration = Duration::from_millis(100);

pub type Arguments = api::Command<Action>;

#[derive(clap::Args)]
pub struct Job {
    campaign: String,
    /// The job's id, of your choosing
    grant: String,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Freeze an audience, give each user a coupon, and wait for the end
    #[command(alias = "create")]
    Send {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        audience: Box<Audience>,
        /// Return once the audience is frozen; the workers go on either way
        #[arg(long)]
        no_wait: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// Show a campaign's grants
    List { campaign: String },
    /// Show how far one is
    #[command(alias = "get")]
    Show(Job),
    /// Write each user's outcome and reason as CSV
    Results {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        destination: Destination,
    },
    /// Stop one for good; coupons already given stay
    Cancel {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("audience").required(true).args(["file", "users", "table"]))]
pub struct Audience {
    /// A CSV file with a column `user_id`, or JSON as {"user_ids":[...]}; `-` reads standard input
    #[arg(long)]
    file: Option<PathBuf>,
    /// The column of user ids [default: user_id in a file, id in a table]
    #[arg(long, conflicts_with = "users")]
    column: Option<String>,
    #[command(flatten)]
    csv: CsvOptions,
    /// User ids, separated by commas
    #[arg(long, value_delimiter = ',')]
    users: Vec<String>,
    /// Required where the campaign has tiers
    #[arg(long)]
    tier: Option<String>,
    #[command(flatten)]
    source: Table,
}

impl Job {
    fn path<'a>(&'a self, rest: &[&'a str]) -> Vec<&'a str> {
        [&["campaigns", &self.campaign, "grants", &self.grant], rest].concat()
    }
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    let grant = match action {
        Action::List { campaign } => api.list(&["campaigns", &campaign, "grants"]).await?.into(),
        Action::Show(job) => api.get(&job.path(&[])).await?,
        Action::Results { job, destination } => return destination.export(&api, &job.path(&["results"])).await,
        Action::Cancel { job, consent } => {
            let grant = api.get(&job.path(&[])).await?;
            let plan =
                format!("cancel `{}` for good, with {} of {} granted", job.grant, grant["granted"], grant["total"]);
            if consent.to(&plan, format)? {
                api.send(Method::POST, &job.path(&["cancel"]), json!({})).await?
            } else {
                grant
            }
        }
        Action::Send { job, audience, consent: Consent { dry_run: true, .. }, .. } => {
            let forecast = upload(&api, &job, *audience, true).await?;
            format.print(&forecast, &FORECAST)?;
            ensure!(forecast["fits"] == true, "the audience needs more coupons than remain");
            return Ok(Exit::Success);
        }
        Action::Send { job, audience, no_wait, consent } => {
            consent.to(&format!("give a coupon of `{}` to each user of the audience", job.campaign), format)?;
            let grant = upload(&api, &job, *audience, false).await?;
            let grant = if no_wait { grant } else { follow(&api, &job, grant).await? };
            format.print(&grant, &COLUMNS)?;
            ensure!(grant["state"] != "cancelled", "the grant was cancelled");
            return Ok(Exit::Success);
        }
    };
    format.print(&grant, &COLUMNS)
}

async fn upload(api: &Api, job: &Job, audience: Audience, dry_run: bool) -> Result<Value> {
    let request =
        api.request(Method::PUT, &job.path(&[])).query(&[("dry_run", dry_run)]).query(&[("tier", &audience.tier)]);
    let column = audience.column.as_deref();
    let request = match (&audience.file, audience.source.read(column.unwrap_or("id")).await?) {
        (Some(file), _) => audience.csv.attach(request, file, column)?,
        (_, Some(list)) => transfer::with_file(request, list, "application/json"),
        (None, None) => request.json(&json!({ "user_ids": audience.users })),
    };
    api.json(request).await
}

async fn follow(api: &Api, job: &Job, mut grant: Value) -> Result<Value> {
    let count = |grant: &Value, field| grant[field].as_u64().unwrap_or(0);
    if let Some(state @ ("paused" | "scheduled")) = api.get(&["campaigns", &job.campaign]).await?["state"].as_str() {
        eprintln!("The campaign is {state}, so the grant waits until it is open.");
    }
    let bar = progress_bar("Users", count(&grant, "total"));
    while grant["finished_at"].is_null() {
        tokio::time::sleep(POLL).await;
        // The job outlasts a gateway or a server that is away for a while, and so does this.
        match api.get(&job.path(&[])).await {
            Ok(now) => grant = now,
            Err(error) if error.is::<api::Refused>() => return Err(error),
            Err(error) => firstcome_common::alarm::warn_once_a_second("still waiting for the grant", &error),
        }
        bar.set_position(count(&grant, "granted") + count(&grant, "skipped"));
    }
    bar.finish_and_clear();
    Ok(grant)
}
