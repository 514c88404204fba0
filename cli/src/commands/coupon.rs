use std::path::PathBuf;

use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use crate::api;
use crate::output::{Consent, Exit, say};
use crate::transfer::{CsvOptions, Destination};

pub const EXAMPLES: &str = "Examples:
  firstcome coupon import spring codes.csv --charset cp949
  firstcome coupon export spring --output coupons.csv
  firstcome coupon show SAVE7K";

const COLUMNS: [&str; 6] = ["code", "campaign", "user_id", "state", "expires_at", "order_id"];

pub type Arguments = api::Command<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show one, with its history
    Show { code: String },
    /// Show a user's coupons
    Wallet { user: String },
    /// Add codes to a campaign's pool, from a CSV file with a column `code`
    Import {
        campaign: String,
        /// `-` reads standard input
        file: PathBuf,
        /// The heading of the column of codes [default: code]
        #[arg(long)]
        column: Option<String>,
        #[command(flatten)]
        csv: CsvOptions,
    },
    /// Write all of a campaign's coupons as CSV
    Export {
        campaign: String,
        #[command(flatten)]
        destination: Destination,
    },
    /// Stop an unspent coupon from working
    Revoke {
        code: String,
        #[arg(long)]
        reason: String,
        #[command(flatten)]
        consent: Consent,
    },
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    match action {
        Action::Show { code } => {
            let coupon = api.get(&["coupons", &code]).await?;
            format.print(&coupon, &COLUMNS)?;
            if format.json {
                return Ok(Exit::Success);
            }
            say!();
            format.print(&coupon["history"], &["at", "action", "by", "order_id", "amount", "discount", "reason"])
        }
        Action::Wallet { user } => format.print(&api.list(&["users", &user, "coupons"]).await?, &COLUMNS),
        Action::Import { campaign, file, column, csv } => {
            let request = api.request(Method::POST, &["campaigns", &campaign, "codes"]);
            let request = csv.attach(request, &file, column.as_deref())?;
            format.print(&api.json(request).await?, &["added", "existing", "repeated"])
        }
        Action::Export { campaign, destination } => {
            destination.export(&api, &["campaigns", &campaign, "coupons"]).await
        }
        Action::Revoke { code, reason, consent } => {
            let mut coupon = api.get(&["coupons", &code]).await?;
            if consent.to(&format!("revoke {code}, held by {}, for good", coupon["user_id"]), format)? {
                coupon = api.send(Method::POST, &["coupons", &code, "revoke"], json!({ "reason": reason })).await?;
            }
            format.print(&coupon, &COLUMNS)
        }
    }
}
