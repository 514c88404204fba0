mod definition;
mod options;

use std::path::PathBuf;

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use self::options::Options;
use crate::api::{self, Api};
use crate::output::{Consent, Exit, Format, say};
use crate::transfer::Destination;

pub const EXAMPLES: &str = "Examples:
  firstcome campaign create spring --quantity 100 --access users --opens-at 2030-03-01T10:00:00+09:00
  firstcome campaign edit spring --quantity 120
  firstcome campaign show spring --definition > spring.json
  firstcome campaign apply -f spring.json --dry-run
  firstcome campaign list --json";

const COLUMNS: [&str; 7] = ["id", "name", "state", "quantity", "admitted", "issued", "remaining"];
const DETAILS: [&str; 25] = [
    "queue",
    "draw",
    "redeemed",
    "given_away",
    "budget",
    "budget_used",
    "applies_to",
    "stack",
    "rounds",
    "tiers",
    "eligible",
    "time_zone",
    "codes",
    "discount",
    "min_order",
    "valid_until",
    "valid_days",
    "pooled",
    "gate",
    "admission",
    "access",
    "per_user_limit",
    "opens_at",
    "closes_at",
    "metadata",
];

pub type Arguments = api::Command<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Create one; the same again is harmless
    Create {
        id: String,
        #[arg(long)]
        quantity: i64,
        #[command(flatten)]
        options: Box<Options>,
    },
    /// Create or edit campaigns so that they are as a JSON file defines them, and show the differences
    Apply {
        /// One definition, or a list of them; `-` reads standard input
        #[arg(long, short)]
        file: PathBuf,
        /// Show what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Show all
    List,
    /// Show one
    #[command(alias = "get")]
    Show {
        id: String,
        /// As a file for `apply`
        #[arg(long)]
        definition: bool,
    },
    /// Show its rounds, past and coming
    Rounds { id: String },
    /// Show what it issued, redeemed and gave away on each day
    Report {
        id: String,
        /// Such as Asia/Seoul [default: the campaign's, or UTC]
        #[arg(long)]
        time_zone: Option<String>,
        /// Required if its coupons were spent in several
        #[arg(long)]
        currency: Option<String>,
        /// Write it to this file, as CSV
        #[arg(long, short)]
        output: Option<PathBuf>,
    },
    /// Change anything until the first claim; after it the quantity, the budget, the name, the dates or the metadata
    Edit {
        id: String,
        /// The new total; lowering it pauses claims for a few seconds
        #[arg(long)]
        quantity: Option<i64>,
        #[command(flatten)]
        options: Box<Options>,
    },
    /// Delete one that has had no claim, and free its id and its codes
    Delete {
        id: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Turn claims away for now
    Pause { id: String },
    /// Take claims again
    Resume { id: String },
    /// End it for good; its coupons stay good
    Close {
        id: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// End it for good, and revoke its unspent coupons
    Cancel {
        id: String,
        #[command(flatten)]
        consent: Consent,
    },
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    let campaign = match action {
        Action::List => return format.print(&api.list(&["campaigns"]).await?, &COLUMNS),
        Action::Show { id, definition: false } => api.get(&["campaigns", &id]).await?,
        Action::Show { id, definition: true } => {
            say!("{:#}", definition::of(&api.get(&["campaigns", &id]).await?)?);
            return Ok(Exit::Success);
        }
        Action::Rounds { id } => {
            return format.print(&api.list(&["campaigns", &id, "rounds"]).await?, &["opens_at", "quantity", "issued"]);
        }
        Action::Report { id, time_zone, currency, output } => {
            let (path, filters) = (["campaigns", &id, "report"], [("time_zone", time_zone), ("currency", currency)]);
            if output.is_some() {
                return Destination { output }.export_where(&api, &path, &filters).await;
            }
            let columns = ["day", "issued", "redeemed", "refunded", "discount"];
            return format.print(&api.list_where(&path, &filters).await?, &columns);
        }
        Action::Apply { file, dry_run } => return definition::apply(&api, &file, dry_run, format).await,
        Action::Create { id, quantity, mut options } => {
            options.name.get_or_insert_with(|| id.clone());
            api.send(Method::POST, &["campaigns"], options.body(json!({ "id": id, "quantity": quantity }))).await?
        }
        Action::Edit { id, quantity, options } => {
            api.send(Method::PATCH, &["campaigns", &id], options.body(json!({ "quantity": quantity }))).await?
        }
        Action::Delete { id, consent } => {
            let codes = api.get(&["campaigns", &id]).await?["pooled"].as_i64().unwrap_or(0);
            return api
                .delete(&["campaigns", &id], consent, &format!("delete `{id}` with its {codes} codes"), format)
                .await;
        }
        Action::Pause { id } => steer(&api, &id, "pause").await?,
        Action::Resume { id } => steer(&api, &id, "resume").await?,
        Action::Close { id, consent } => end(&api, &id, "close", "", consent, format).await?,
        Action::Cancel { id, consent } => {
            end(&api, &id, "cancel", ", and revoke its unspent coupons", consent, format).await?
        }
    };
    format.print(&campaign, &[&COLUMNS[..], &DETAILS].concat())
}

async fn steer(api: &Api, id: &str, verb: &str) -> Result<Value> {
    api.json(api.request(Method::POST, &["campaigns", id, verb])).await
}

async fn end(api: &Api, id: &str, verb: &str, effect: &str, consent: Consent, format: Format) -> Result<Value> {
    let campaign = api.get(&["campaigns", id]).await?;
    let mut plan = format!("{verb} `{id}` for good, with {} coupons issued{effect}", campaign["issued"]);
    if let (Some(time), "close", true) = (campaign["closes_at"].as_str(), verb, campaign["admission"] == "draw") {
        plan += &format!(", which only stops entries: its draw stays at {time}");
    }
    if consent.to(&plan, format)? { steer(api, id, verb).await } else { Ok(campaign) }
}
