use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use crate::api;
use crate::output::{Consent, Exit};

pub const EXAMPLES: &str = "Example:
  firstcome webhook create https://shop.example/hooks --events coupon.issued,coupon.redeemed";

const DELIVERY_COLUMNS: [&str; 6] = ["id", "event_type", "state", "queued_at", "next_try_at", "last_attempt"];

pub type Arguments = api::Command<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Add one; its signing secret is shown this once
    Create {
        receiver: String,
        /// Separated by commas
        #[arg(long, required = true, value_delimiter = ',')]
        events: Vec<String>,
    },
    /// Show all
    List,
    /// Show the latest deliveries of one
    Deliveries {
        id: String,
        #[arg(long, default_value = "100")]
        limit: u32,
    },
    /// Send a delivery again
    Resend { id: String, delivery: String },
    /// Remove one, with its log
    Delete {
        id: String,
        #[command(flatten)]
        consent: Consent,
    },
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    match action {
        Action::Create { receiver, events } => {
            let webhook = api.send(Method::POST, &["webhooks"], json!({ "url": receiver, "events": events })).await?;
            format.print(&webhook, &["id", "url", "events", "secret"])
        }
        Action::List => format.print(&api.list(&["webhooks"]).await?, &["id", "url", "events"]),
        Action::Deliveries { id, limit } => {
            let mut page =
                api.json(api.request(Method::GET, &["webhooks", &id, "deliveries"]).query(&[("limit", limit)])).await?;
            for delivery in page["data"].as_array_mut().into_iter().flatten() {
                let last = delivery["attempts"].as_array().and_then(|attempts| attempts.last());
                delivery["last_attempt"] =
                    json!(last.map(|last| &last[if last["status"].is_null() { "error" } else { "status" }]));
            }
            format.print(&page["data"], &DELIVERY_COLUMNS)
        }
        Action::Resend { id, delivery } => {
            let queued =
                api.json(api.request(Method::POST, &["webhooks", &id, "deliveries", &delivery, "resend"])).await?;
            format.print(&queued, &DELIVERY_COLUMNS[..3])
        }
        Action::Delete { id, consent } => {
            api.delete(&["webhooks", &id], consent, &format!("remove the webhook {id} and its log"), format).await
        }
    }
}
