mod items_file;

use std::path::PathBuf;

use anyhow::Result;
use firstcome_common::access::Access;
use firstcome_common::time::GivenTime;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api;
use crate::body;
use crate::output::Exit;
use crate::transfer::{CsvOptions, Destination};

pub const EXAMPLES: &str = "Examples:
  firstcome inventory create hall seats.csv --access users
  firstcome inventory restock sneakers size-270 --quantity 50
  firstcome inventory export hall --output seats-now.csv";

const COLUMNS: [&str; 4] = ["id", "state", "access", "item_count"];
const COUNTS: [&str; 5] = ["id", "quantity", "held", "sold", "available"];
const LIMITS: [&str; 10] = [
    "offer_seconds",
    "queue",
    "draw",
    "opens_at",
    "closes_at",
    "hold_seconds",
    "max_hold_seconds",
    "max_units_per_hold",
    "max_holds_per_user",
    "max_units_per_user",
];

pub type Arguments = api::Command<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Create one from a CSV file with the columns `id` and `quantity`, or a bare list of seats, or a plan with `id`, `row`, `number` and, if wanted, `section`, `category` and `rank`
    Create {
        id: String,
        /// `-` reads standard input
        file: PathBuf,
        /// A heading in place of `id` or `quantity`, whichever the file lacks; give it twice for both
        #[arg(long)]
        column: Vec<String>,
        #[command(flatten)]
        csv: CsvOptions,
        /// The quantity of every item, for a file without that column [default for a bare list: 1]
        #[arg(long)]
        each: Option<i64>,
        #[command(flatten)]
        rules: Box<Rules>,
    },
    /// Show all
    List,
    /// Show one, with its totals
    #[command(alias = "get")]
    Show { id: String },
    /// Change its window and its limits
    Edit {
        id: String,
        #[command(flatten)]
        rules: Box<Rules>,
    },
    /// Show its holds and sales
    Holds {
        id: String,
        /// Only those that are held, confirmed, released, expired or refunded
        #[arg(long)]
        state: Option<String>,
    },
    /// Show who waits, and who has had an offer
    WaitingList { id: String },
    /// Show its items
    Items { id: String },
    /// Write its items as CSV
    Export {
        id: String,
        #[command(flatten)]
        destination: Destination,
    },
    /// Set an item's quantity, or add an item
    Restock {
        id: String,
        item: String,
        /// The new total, with what is held and sold
        #[arg(long)]
        quantity: i64,
    },
    /// Turn new holds away for now
    Pause { id: String },
    /// Take holds again
    Resume { id: String },
}

#[derive(clap::Args, serde::Serialize)]
pub struct Rules {
    /// `users` lets users hold with their own tokens [default: server]
    #[arg(long)]
    access: Option<Access>,
    /// RFC 3339, as in 2030-03-01T10:00:00+09:00
    #[arg(long, value_parser = body::name_or_none)]
    opens_at: Option<Value>,
    /// RFC 3339, or `none`
    #[arg(long, value_parser = body::name_or_none)]
    closes_at: Option<Value>,
    /// Time to pay [default: 420]
    #[arg(long)]
    hold_seconds: Option<i64>,
    /// The same with all extensions [default: a week]
    #[arg(long)]
    max_hold_seconds: Option<i64>,
    /// [default: 4 with --access users, otherwise none]
    #[arg(long, value_parser = body::limit)]
    max_units_per_hold: Option<Value>,
    /// Live holds [default: 1 with --access users, otherwise none]
    #[arg(long, value_parser = body::limit)]
    max_holds_per_user: Option<Value>,
    /// Held plus sold [default: none]
    #[arg(long, value_parser = body::limit)]
    max_units_per_user: Option<Value>,
    /// Time to take an offer from the waiting list [default: a day]
    #[arg(long)]
    offer_seconds: Option<i64>,
    /// The queue whose pass a user needs, or `none`
    #[arg(long, value_parser = body::name_or_none)]
    queue: Option<Value>,
    /// Until when its waiting list takes entries for a draw; RFC 3339
    #[arg(long)]
    #[serde(skip)]
    draw_closes_at: Option<GivenTime>,
    /// The public number that the draw waits for, in words
    #[arg(long, requires = "draw_closes_at")]
    #[serde(skip)]
    awaits: Option<String>,
}

impl Rules {
    fn body(&self) -> Value {
        let draw = self.draw_closes_at.map(|closes_at| json!({ "closes_at": closes_at, "awaits": self.awaits }));
        let may_be_null = [
            ("max_units_per_hold", &self.max_units_per_hold),
            ("max_holds_per_user", &self.max_holds_per_user),
            ("max_units_per_user", &self.max_units_per_user),
            ("queue", &self.queue),
            ("opens_at", &self.opens_at),
            ("closes_at", &self.closes_at),
        ];
        body::with_nulls(body::fields([json!(self), json!({ "draw": draw })]), may_be_null)
    }
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    let id = match action {
        Action::List => return format.print(&api.list(&["inventories"]).await?, &COLUMNS),
        Action::Items { id } => return format.print(&api.list(&["inventories", &id, "items"]).await?, &COUNTS),
        Action::Export { id, destination } => return destination.export(&api, &["inventories", &id, "items"]).await,
        Action::Restock { id, item, quantity } => {
            let item =
                api.send(Method::PUT, &["inventories", &id, "items", &item], json!({ "quantity": quantity })).await?;
            return format.print(&item, &COUNTS);
        }
        Action::Create { id, file, column, csv, each, rules } => {
            let mut body = rules.body();
            body["id"] = json!(id);
            body["items"] = json!(items_file::read(&file, &column, &csv, each)?);
            api.send(Method::POST, &["inventories"], body).await.map(|_| id)?
        }
        Action::Edit { id, rules } => api.send(Method::PATCH, &["inventories", &id], rules.body()).await.map(|_| id)?,
        Action::Holds { id, state } => {
            let holds = api.list_where(&["inventories", &id, "holds"], &[("state", state)]).await?;
            return format.print(&holds, &["id", "user_id", "state", "order_id", "expires_at", "items"]);
        }
        Action::WaitingList { id } => {
            let mut entries = api.list(&["inventories", &id, "waiting-list"]).await?;
            entries.sort_by_key(|entry| entry["position"].as_i64());
            return format.print(&entries, &["position", "user_id", "state", "items", "best"]);
        }
        Action::Pause { id } => api.send(Method::POST, &["inventories", &id, "pause"], json!({})).await.map(|_| id)?,
        Action::Resume { id } => {
            api.send(Method::POST, &["inventories", &id, "resume"], json!({})).await.map(|_| id)?
        }
        Action::Show { id } => id,
    };
    format.print(&api.get(&["inventories", &id]).await?, &[&COLUMNS[..], &COUNTS[1..], &LIMITS].concat())
}
