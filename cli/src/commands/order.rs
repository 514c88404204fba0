use std::path::PathBuf;

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use crate::output::{Consent, Exit};
use crate::{api, transfer};

pub const EXAMPLES: &str = "Examples:
  firstcome order quote alice --file cart.json
  firstcome order put o-1001 --file order.json
  firstcome order redeem o-1001 --version 1
  firstcome order refund o-1001 r1 --line shirt=1 --line socks=2 --yes";

pub type Arguments = api::Command<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Rank a user's coupons for a cart
    Quote {
        user: String,
        /// JSON with `currency` and `lines`; `-` reads standard input
        #[arg(long, short)]
        file: PathBuf,
    },
    /// Lock an order's coupons, all or none
    Put {
        id: String,
        /// JSON with `user_id`, `currency`, `lines`, `codes` and `version`; `-` reads standard input
        #[arg(long, short)]
        file: PathBuf,
    },
    /// Show one, with its lines and refunds
    #[command(alias = "get")]
    Show { id: String },
    /// Spend its coupons
    Redeem {
        id: String,
        /// The one that was paid
        #[arg(long)]
        version: i64,
    },
    /// Free its coupons
    Release {
        id: String,
        #[arg(long)]
        version: Option<i64>,
    },
    /// Take units back, and show what to pay back for them
    Refund {
        id: String,
        /// Yours; the same again takes nothing more back
        refund: String,
        /// A line's id and how many of it, as in shirt=1
        #[arg(long, required = true, value_parser = units)]
        line: Vec<Value>,
        #[command(flatten)]
        consent: Consent,
    },
}

fn units(text: &str) -> Result<Value, &'static str> {
    let parts = text.rsplit_once('=').and_then(|(id, quantity)| Some((id, quantity.parse::<i64>().ok()?)));
    parts
        .map(|(id, quantity)| json!({ "id": id, "quantity": quantity }))
        .ok_or("write a line and a number, as in shirt=1")
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    let order = match action {
        Action::Quote { user, file } => {
            let ranking = api.send(Method::POST, &["users", &user, "quotes"], transfer::read_json(&file)?).await?;
            let columns = ["code", "campaign", "stack", "discount", "refusal"];
            return format.print_parts(&ranking, &[("data", &columns), ("best", &["codes", "discount", "payable"])]);
        }
        Action::Put { id, file } => api.send(Method::PUT, &["orders", &id], transfer::read_json(&file)?).await?,
        Action::Show { id } => api.get(&["orders", &id]).await?,
        Action::Redeem { id, version } => {
            api.send(Method::POST, &["orders", &id, "redeem"], json!({ "version": version })).await?
        }
        Action::Release { id, version } => {
            api.send(Method::POST, &["orders", &id, "release"], json!({ "version": version })).await?
        }
        Action::Refund { id, refund, line, consent } => {
            let (path, body) = (["orders", &id, "refunds"], json!({ "id": refund, "lines": line }));
            let order = api.get(&path[..2]).await?;
            let mut made = api.json(api.request(Method::POST, &path).query(&[("dry_run", true)]).json(&body)).await?;
            let plan = format!(
                "refund {} (in minor units of {}) of the order `{id}`",
                made["amount"],
                order["currency"].as_str().unwrap_or("")
            );
            if order["refunds"].as_array().into_iter().flatten().any(|earlier| earlier["id"] == made["id"]) {
                format.remark("This refund was made before. Do not pay it again.");
            } else if consent.to(&plan, format)? {
                made = api.send(Method::POST, &path, body).await?;
            }
            return format.print(&made, &["id", "amount", "discount"]);
        }
    };
    let totals = ["id", "user_id", "state", "version", "currency", "amount", "discount", "payable", "refunded"];
    format.print_parts(
        &order,
        &[
            ("", &totals),
            ("coupons", &["code", "campaign", "discount"]),
            ("lines", &["id", "quantity", "amount", "discount", "payable", "refunded_quantity"]),
            ("refunds", &["id", "at", "amount"]),
        ],
    )
}
