use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use firstcome_common::Error;
use firstcome_common::access::Access;
use firstcome_common::inventory::MAX_ITEMS;
use firstcome_common::inventory::hold::Line;
use firstcome_common::time::GivenTime;
use reqwest::Method;
use serde_json::json;

use crate::api;
use crate::output::Exit;
use crate::transfer::{CsvOptions, Destination};

pub const EXAMPLES: &str = "Examples:
  firstcome inventory create hall seats.csv --access users
  firstcome inventory restock sneakers size-270 --quantity 50
  firstcome inventory export hall --output seats-now.csv";

const COLUMNS: [&str; 4] = ["id", "state", "access", "item_count"];
const COUNTS: [&str; 5] = ["id", "quantity", "held", "sold", "available"];
const LIMITS: [&str; 7] = [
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
    /// Create one from a CSV file with the columns `id` and `quantity`, or a bare list of seats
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
    #[arg(long)]
    opens_at: Option<GivenTime>,
    /// RFC 3339
    #[arg(long)]
    closes_at: Option<GivenTime>,
    /// Time to pay [default: 420]
    #[arg(long)]
    hold_seconds: Option<i64>,
    /// The same with all extensions [default: a week]
    #[arg(long)]
    max_hold_seconds: Option<i64>,
    /// [default: 4 with --access users, otherwise no limit]
    #[arg(long)]
    max_units_per_hold: Option<i64>,
    /// Live holds [default: 1 with --access users, otherwise no limit]
    #[arg(long)]
    max_holds_per_user: Option<i64>,
    /// Held plus sold [default: no limit]
    #[arg(long)]
    max_units_per_user: Option<i64>,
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
            let mut body = api::fields([json!(rules), json!({ "id": id })]);
            body["items"] = json!(read_items(&file, &column, &csv, each)?);
            api.send(Method::POST, &["inventories"], body).await.map(|_| id)?
        }
        Action::Pause { id } => api.send(Method::POST, &["inventories", &id, "pause"], json!({})).await.map(|_| id)?,
        Action::Resume { id } => {
            api.send(Method::POST, &["inventories", &id, "resume"], json!({})).await.map(|_| id)?
        }
        Action::Show { id } => id,
    };
    format.print(&api.get(&["inventories", &id]).await?, &[&COLUMNS[..], &COUNTS[1..], &LIMITS].concat())
}

fn read_items(file: &Path, named: &[String], csv: &CsvOptions, each: Option<i64>) -> Result<Vec<Line>> {
    let sheet = csv.read(file)?;
    let lacks_only_quantity = each.is_none() && sheet.has_column("id") && !sheet.has_column("quantity");
    let (ids, quantities) = match named {
        [one] if lacks_only_quantity && !one.eq_ignore_ascii_case("id") => (None, Some(one)),
        [_, _, _, ..] => bail!("give --column at most twice: for the ids, then for the quantities"),
        _ => (named.first(), named.get(1)),
    };
    let mut column = sheet.column("id", ids.map(String::as_str), csv.header())?;
    let name = quantities.map_or("quantity", String::as_str);
    let of_quantities = column.find(name)?;
    match of_quantities.is_some() {
        true => ensure!(each.is_none(), "the file has a column `{name}`, so leave out --each"),
        // Another column may be the quantity under another name.
        false => ensure!(
            quantities.is_none() && (column.is_alone() || each.is_some()),
            "the file has no column `{name}`; name the quantities' with --column, or pass --each 1 for seats"
        ),
    }
    let mut seen = HashSet::new();
    let lines = column.next_rows(MAX_ITEMS as usize + 1, |id, row| {
        let quantity = of_quantities.map(|column| row.cell(column)).transpose()?;
        let line = Line { id: id.parse()?, quantity: quantity.map_or(Ok(each.unwrap_or(1)), firstcome_sheet::count)? };
        if seen.insert(line.id.clone()) { Ok(line) } else { Err(Error::Invalid(format!("`{id}` is listed twice"))) }
    })?;
    ensure!(lines.len() as i64 <= MAX_ITEMS, "the file has more than {MAX_ITEMS} items");
    Ok(lines)
}
