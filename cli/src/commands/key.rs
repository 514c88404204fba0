use anyhow::Result;
use firstcome_common::access::key::Role;
use reqwest::Method;
use serde_json::json;

use crate::api;
use crate::output::{Consent, Exit};

pub const EXAMPLES: &str = "Example:
  firstcome key create --role server --name checkout";

pub type Arguments = api::Command<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Make a key; it is shown this once
    Create {
        /// read, support, server or admin
        #[arg(long)]
        role: Role,
        /// What it is for
        #[arg(long)]
        name: Option<String>,
    },
    /// Show the keys that work
    List,
    /// Stop a key from working
    Revoke {
        id: String,
        #[command(flatten)]
        consent: Consent,
    },
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    match action {
        Action::Create { role, name } => {
            let key = api.send(Method::POST, &["keys"], json!({ "role": role, "name": name })).await?;
            format.print(&key, &["id", "name", "role", "key"])
        }
        Action::List => format.print(&api.list(&["keys"]).await?, &["id", "name", "role", "created_at"]),
        Action::Revoke { id, consent } => {
            api.delete(&["keys", &id], consent, &format!("revoke the key {id} for good"), format).await
        }
    }
}
