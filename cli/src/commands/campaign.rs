use anyhow::Result;
use firstcome_common::access::Access;
use firstcome_common::campaign::AdmissionMode;
use firstcome_common::campaign::percent::Percent;
use firstcome_common::time::GivenTime;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{self, Api};
use crate::output::{Consent, Exit, Format};

pub const EXAMPLES: &str = "Examples:
  firstcome campaign create spring --quantity 100 --access users --opens-at 2030-03-01T10:00:00+09:00
  firstcome campaign edit spring --quantity 120
  firstcome campaign list --json";

const COLUMNS: [&str; 7] = ["id", "name", "state", "quantity", "admitted", "issued", "remaining"];
const DETAILS: [&str; 12] = [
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
        /// `users` lets users claim with their own tokens [default: server]
        #[arg(long)]
        access: Option<Access>,
        /// Coupons for one user, or `none` for no limit
        #[arg(long, default_value = "1", value_parser = limit)]
        per_user_limit: Value,
        /// `leased` lets gateways admit from blocks of places; needs --per-user-limit none [default: central]
        #[arg(long)]
        admission: Option<AdmissionMode>,
        #[command(flatten)]
        offer: Box<Offer>,
        #[command(flatten)]
        details: Details,
    },
    /// Show all
    List,
    /// Show one
    #[command(alias = "get")]
    Show { id: String },
    /// Change the quantity, the name, the dates or the metadata
    Edit {
        id: String,
        /// The new total; lowering it pauses claims for a few seconds
        #[arg(long)]
        quantity: Option<i64>,
        #[command(flatten)]
        details: Details,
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

#[derive(clap::Args, serde::Serialize)]
pub struct Details {
    /// What people call it [default: its id]
    #[arg(long)]
    name: Option<String>,
    /// RFC 3339, as in 2030-03-01T10:00:00+09:00
    #[arg(long)]
    opens_at: Option<GivenTime>,
    /// RFC 3339
    #[arg(long)]
    closes_at: Option<GivenTime>,
    /// A JSON object of your own
    #[arg(long, value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    metadata: Option<Value>,
}

#[derive(clap::Args)]
pub struct Offer {
    /// A fixed discount, in the currency's minor unit: 999 for $9.99
    #[arg(long, value_parser = money)]
    amount: Option<i64>,
    /// A discount in percent, such as 15 or 12.5
    #[arg(long)]
    percent: Option<Percent>,
    /// The most that a percentage takes off
    #[arg(long, value_parser = money)]
    max_amount: Option<i64>,
    /// ISO 4217, such as KRW
    #[arg(long)]
    currency: Option<String>,
    /// The smallest order that it is good for
    #[arg(long, value_parser = money)]
    min_order: Option<i64>,
    /// An RFC 3339 time, or a date with --time-zone
    #[arg(long)]
    valid_until: Option<String>,
    /// Such as Asia/Seoul
    #[arg(long)]
    time_zone: Option<String>,
    /// Days from issue
    #[arg(long)]
    valid_days: Option<i64>,
    /// Hand out codes added with `firstcome coupon import`
    #[arg(long)]
    pool: bool,
    /// The start of every generated code
    #[arg(long)]
    code_prefix: Option<String>,
    /// The rest of it, such as XXXX-XXXX
    #[arg(long)]
    code_pattern: Option<String>,
}

impl Offer {
    fn fields(&self) -> Value {
        let part = |object| Some(api::fields([object])).filter(|part| *part != json!({}));
        let Self { amount, percent, max_amount, currency, .. } = self;
        json!({
            "discount": part(json!({ "amount": amount, "percent": percent, "max_amount": max_amount, "currency": currency })),
            "codes": part(json!({ "source": self.pool.then_some("pool"), "prefix": self.code_prefix, "pattern": self.code_pattern })),
            "min_order": self.min_order,
            "valid_until": self.valid_until,
            "time_zone": self.time_zone,
            "valid_days": self.valid_days,
        })
    }
}

fn money(text: &str) -> Result<i64, &'static str> {
    text.parse().map_err(|_| "give a whole number in the currency's minor unit: 999 for $9.99")
}

fn limit(text: &str) -> Result<Value, &'static str> {
    if text == "none" {
        Ok(Value::Null)
    } else {
        text.parse::<i64>().map(Value::from).map_err(|_| "give a number or `none`")
    }
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    let campaign = match action {
        Action::List => return format.print(&api.list(&["campaigns"]).await?, &COLUMNS),
        Action::Show { id } => api.get(&["campaigns", &id]).await?,
        Action::Create { id, quantity, access, per_user_limit, admission, offer, mut details } => {
            details.name.get_or_insert_with(|| id.clone());
            let mut body = api::fields([
                json!(details),
                offer.fields(),
                json!({ "id": id, "quantity": quantity, "access": access, "admission": admission }),
            ]);
            body["per_user_limit"] = per_user_limit;
            api.send(Method::POST, &["campaigns"], body).await?
        }
        Action::Edit { id, quantity, details } => {
            api.send(Method::PATCH, &["campaigns", &id], api::fields([json!(details), json!({ "quantity": quantity })]))
                .await?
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
    let plan = format!("{verb} `{id}` for good, with {} coupons issued{effect}", campaign["issued"]);
    if consent.to(&plan, format)? { steer(api, id, verb).await } else { Ok(campaign) }
}
