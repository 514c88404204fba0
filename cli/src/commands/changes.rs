use anyhow::Result;
use reqwest::Method;

use crate::api;
use crate::output::{Exit, Format};

pub const EXAMPLES: &str = "Example:
  firstcome changes --subject spring";

#[derive(clap::Args)]
pub struct Arguments {
    /// Only those of this key's id, or of `admin`
    #[arg(long)]
    actor: Option<String>,

    /// Only those to what has this id
    #[arg(long)]
    subject: Option<String>,

    /// Only the latest so many, up to 1,000 [default: all]
    #[arg(long)]
    limit: Option<u32>,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    api: api::Settings,
}

pub async fn run(Arguments { actor, subject, limit, format, api }: Arguments) -> Result<Exit> {
    let (api, filters) = (api.connect()?, [("actor", actor), ("subject", subject)]);
    let changes = match limit {
        Some(limit) => {
            api.json(api.request(Method::GET, &["changes"]).query(&filters).query(&[("limit", limit)])).await?["data"]
                .take()
        }
        None => api.list_where(&["changes"], &filters).await?.into(),
    };
    format.print(&changes, &["at", "actor", "action", "subject", "before", "after"])
}
