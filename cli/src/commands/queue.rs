use anyhow::Result;
use firstcome_common::access::Access;
use firstcome_common::time::GivenTime;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api;
use crate::body;
use crate::output::{Consent, Exit};

pub const EXAMPLES: &str = "Examples:
  firstcome queue create concert --rate 200 --access users --opens-at 2030-03-01T10:00:00+09:00 --shuffle
  firstcome queue edit concert --rate 50 --max-active 2000";

const COLUMNS: [&str; 6] = ["id", "state", "rate", "joined", "serving", "admitted"];
const DETAILS: [&str; 5] = ["access", "opens_at", "max_active", "pass_seconds", "shuffle"];

pub type Arguments = api::Command<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Create one; the same again is harmless
    Create {
        id: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show all
    List,
    /// Show one
    #[command(alias = "get")]
    Show { id: String },
    /// Change its settings
    Edit {
        id: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Let nobody in for now; users can still join
    Pause { id: String },
    /// Let users in again
    Resume { id: String },
    /// Join for a user, or show the user's place or pass
    Join { id: String, user: String },
    /// Give up a user's place
    Leave {
        id: String,
        user: String,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args, serde::Serialize)]
pub struct Settings {
    /// Users a second
    #[arg(long)]
    rate: Option<i64>,
    /// `users` lets users join with their own tokens [default: server]
    #[arg(long)]
    access: Option<Access>,
    /// When the first is let in; RFC 3339
    #[arg(long)]
    opens_at: Option<GivenTime>,
    /// The most live passes, or `none` [default: none]
    #[arg(long, value_parser = body::limit)]
    #[serde(skip_serializing_if = "Option::is_none")]
    max_active: Option<Value>,
    /// [default: 600]
    #[arg(long)]
    pass_seconds: Option<i64>,
    /// Put those who join before the opening in a random order
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shuffle: bool,
}

impl Settings {
    fn body(&self, more: Value) -> Value {
        body::with_nulls(body::fields([json!(self), more]), [("max_active", &self.max_active)])
    }
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    let queue = match action {
        Action::List => return format.print(&api.list(&["queues"]).await?, &COLUMNS),
        Action::Create { id, settings } => {
            api.send(Method::POST, &["queues"], settings.body(json!({ "id": id }))).await?
        }
        Action::Show { id } => api.get(&["queues", &id]).await?,
        Action::Edit { id, settings } => api.send(Method::PATCH, &["queues", &id], settings.body(json!({}))).await?,
        Action::Pause { id } => api.send(Method::POST, &["queues", &id, "pause"], json!({})).await?,
        Action::Resume { id } => api.send(Method::POST, &["queues", &id, "resume"], json!({})).await?,
        Action::Join { id, user } => {
            let entry = api.send(Method::POST, &["queues", &id, "entries"], json!({ "user_id": user })).await?;
            return format.print(&entry, &["state", "position", "ahead", "wait_seconds", "pass", "expires_at"]);
        }
        Action::Leave { id, user, consent } => {
            let plan = format!("give up the place of `{user}` in `{id}`");
            return api.delete(&["queues", &id, "entries", &user], consent, &plan, format).await;
        }
    };
    format.print(&queue, &[&COLUMNS[..], &DETAILS].concat())
}
