use std::path::PathBuf;

use anyhow::Result;
use reqwest::Method;

use crate::api;
use crate::output::{Consent, Exit};
use crate::transfer::{CsvOptions, Destination};

pub const EXAMPLES: &str = "Examples:
  firstcome campaign create legacy --quantity 2000000 --imported --amount 5000 --currency KRW --time-zone Asia/Seoul
  firstcome import send legacy monday --file coupons.csv --dry-run
  firstcome import send legacy monday --file coupons.csv --yes
  firstcome import results legacy monday --output results.csv";

const COLUMNS: [&str; 6] = ["id", "state", "total", "imported", "skipped", "reasons"];

pub type Arguments = api::Command<Action>;

#[derive(clap::Args)]
pub struct Job {
    campaign: String,
    /// The import's id, of your choosing
    import: String,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Store a file's coupons, all or none
    #[command(alias = "create")]
    Send {
        #[command(flatten)]
        job: Job,
        /// CSV with `code` and `user_id` and, if wanted, `expires_at`, `issued_at` and `state`; `-` reads standard input
        #[arg(long, short)]
        file: PathBuf,
        /// Of a file that is not Unicode, such as cp949
        #[arg(long)]
        charset: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Show a campaign's imports
    List { campaign: String },
    /// Show one
    #[command(alias = "get")]
    Show(Job),
    /// Write what became of each row as CSV
    Results {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        destination: Destination,
    },
}

impl Job {
    fn path(&self) -> Vec<&str> {
        vec!["campaigns", &self.campaign, "imports", &self.import]
    }
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    let import = match action {
        Action::List { campaign } => api.list(&["campaigns", &campaign, "imports"]).await?.into(),
        Action::Show(job) => api.get(&job.path()).await?,
        Action::Results { job, destination } => {
            return destination.export(&api, &[job.path(), vec!["results"]].concat()).await;
        }
        Action::Send { job, file, charset, consent } => {
            let is_real =
                consent.to(&format!("import the coupons of {} into `{}`", file.display(), job.campaign), format)?;
            let request = api.request(Method::PUT, &job.path()).query(&[("dry_run", !is_real)]);
            let import = api.json(CsvOptions::with_header(charset).attach(request, &file, None)?).await?;
            import
                .get("ignored_columns")
                .inspect(|columns| format.remark(&format!("These columns are not read: {columns}")));
            import
        }
    };
    format.print(&import, &COLUMNS)
}
