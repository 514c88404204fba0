use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use firstcome_common::ids::UserId;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde_json::json;

use crate::api::{self, Api};
use crate::output::{Consent, Exit, progress_bar};
use crate::transfer::CsvOptions;

pub const EXAMPLES: &str = "Examples:
  firstcome user block mallory
  firstcome user erase --file leavers.csv --yes";

/// A gateway erases those that wait together.
const REQUESTS_AT_ONCE: usize = 500;

pub type Arguments = api::Command<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Keep a user from claiming and holding
    Block { user: String },
    /// Lift that
    Unblock { user: String },
    /// Show those who are blocked
    Blocked,
    /// Forget users for good; their unspent coupons are revoked, and their holds released
    Erase {
        #[arg(required_unless_present = "file", conflicts_with = "file")]
        users: Vec<UserId>,
        /// CSV with a column `user_id`
        #[arg(long, short)]
        file: Option<PathBuf>,
        /// The file's column, if it has another name
        #[arg(long, requires = "file")]
        column: Option<String>,
        #[command(flatten)]
        csv: CsvOptions,
        #[command(flatten)]
        consent: Consent,
    },
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    let (method, user) = match action {
        Action::Block { user } => (Method::PUT, user),
        Action::Unblock { user } => (Method::DELETE, user),
        Action::Blocked => return format.print(&api.list(&["blocked-users"]).await?, &["user_id"]),
        Action::Erase { mut users, file, column, csv, consent } => {
            if let Some(file) = file {
                users = csv.read(&file)?.column("user_id", column.as_deref(), csv.header())?.next_batch(usize::MAX)?;
            }
            let users = BTreeSet::from_iter(users);
            ensure!(
                !users.contains(".") && !users.contains(".."),
                "a URL cannot have the id `.` or `..`; erase that user with `curl --path-as-is`"
            );
            let first = Vec::from_iter(users.iter().take(5).map(|user| format!("`{user}`"))).join(", ");
            if !consent.to(&format!("erase users for good: {} in all, beginning with {first}", users.len()), format)? {
                return if format.json {
                    format.print(&json!({ "would_erase": users }), &[])
                } else {
                    Ok(Exit::Success)
                };
            }
            erase(&api, &users).await?;
            return format.print(&json!({ "erased": users.len() }), &["erased"]);
        }
    };
    api.succeed(api.request(method.clone(), &["blocked-users", &user])).await?;
    format.print(&json!({ "user_id": user, "blocked": method == Method::PUT }), &["user_id", "blocked"])
}

async fn erase(api: &Api, users: &BTreeSet<UserId>) -> Result<()> {
    let bar = progress_bar("Users", users.len() as u64);
    let erasures = stream::iter(users).map(|user| api.succeed(api.request(Method::POST, &["users", user, "erase"])));
    let erased = erasures.buffer_unordered(REQUESTS_AT_ONCE).map_ok(|_| bar.inc(1)).try_collect::<()>().await;
    let count = bar.position();
    bar.finish_and_clear();
    erased.with_context(|| format!("{count} are erased; run this again for the rest"))
}
