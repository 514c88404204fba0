use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use crate::api;
use crate::body;
use crate::output::{Consent, Exit};

pub const EXAMPLES: &str = "Example:
  firstcome webhook create https://shop.example/hooks --events coupon.issued,coupon.redeemed";

const COLUMNS: [&str; 5] = ["id", "url", "events", "enabled", "backing_off_until"];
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
    /// Change one, or turn it on again; what is pending is then sent at once
    Edit {
        id: String,
        #[arg(long)]
        receiver: Option<String>,
        /// Separated by commas
        #[arg(long, value_delimiter = ',')]
        events: Option<Vec<String>>,
        /// true or false
        #[arg(long)]
        enabled: Option<bool>,
    },
    /// Give one a new secret; the old one signs too for a day
    Rotate { id: String },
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
        Action::List => format.print(&api.list(&["webhooks"]).await?, &COLUMNS),
        Action::Edit { id, receiver, events, enabled } => {
            let edit = body::fields([json!({ "url": receiver, "events": events, "enabled": enabled })]);
            format.print(&api.send(Method::PATCH, &["webhooks", &id], edit).await?, &COLUMNS)
        }
        Action::Rotate { id } => {
            format.print(&api.json(api.request(Method::POST, &["webhooks", &id, "rotate"])).await?, &["id", "secret"])
        }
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
