use std::path::PathBuf;

use anyhow::Result;
use firstcome_common::time::GivenTime;
use reqwest::Method;
use serde_json::json;

use crate::api;
use crate::output::{Consent, Exit};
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
    Wallet {
        user: String,
        /// Only those that are issued, locked, redeemed, expired or revoked
        #[arg(long)]
        state: Option<String>,
    },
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
    /// Draw new codes for a campaign's pool, such as bearer codes to print
    Generate { campaign: String, count: i64 },
    /// Write a campaign's pool of codes as CSV
    Codes {
        campaign: String,
        #[command(flatten)]
        destination: Destination,
    },
    /// Take the codes that are not issued out of a campaign's pool
    RemoveCodes {
        campaign: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Claim with a shared or a bearer code, for a user
    Claim {
        code: String,
        #[arg(long)]
        user: String,
        #[arg(long)]
        tier: Option<String>,
    },
    /// Let one expire later
    Extend {
        code: String,
        /// RFC 3339
        #[arg(long)]
        expires_at: GivenTime,
        #[arg(long)]
        reason: Option<String>,
    },
    /// Undo a revoke
    Reinstate {
        code: String,
        #[arg(long)]
        reason: Option<String>,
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
            let steps = ["at", "action", "by", "order_id", "amount", "discount", "returned", "reason"];
            format.print_parts(&api.get(&["coupons", &code]).await?, &[("", &COLUMNS), ("history", &steps)])
        }
        Action::Wallet { user, state } => {
            format.print(&api.list_where(&["users", &user, "coupons"], &[("state", state)]).await?, &COLUMNS)
        }
        Action::Import { campaign, file, column, csv } => {
            let request = api.request(Method::POST, &["campaigns", &campaign, "codes"]);
            let request = csv.attach(request, &file, column.as_deref())?;
            format.print(&api.json(request).await?, &["added", "existing", "repeated"])
        }
        Action::Generate { campaign, count } => {
            let added =
                api.send(Method::POST, &["campaigns", &campaign, "codes"], json!({ "generate": count })).await?;
            format.print(&added, &["added"])
        }
        Action::Codes { campaign, destination } => destination.export(&api, &["campaigns", &campaign, "codes"]).await,
        Action::RemoveCodes { campaign, consent } => {
            let plan = format!("remove the codes that `{campaign}` has not issued");
            api.delete(&["campaigns", &campaign, "codes"], consent, &plan, format).await
        }
        Action::Claim { code, user, tier } => {
            let request = api.request(Method::POST, &["codes", &code, "claims"]).header("idempotency-key", "claim-1");
            let claim = api.json(request.json(&json!({ "user_id": user, "tier": tier }))).await?;
            format.print(&claim, &["campaign", "user_id", "status"])
        }
        Action::Extend { code, expires_at, reason } => {
            let body = json!({ "expires_at": expires_at, "reason": reason });
            format.print(&api.send(Method::POST, &["coupons", &code, "extend"], body).await?, &COLUMNS)
        }
        Action::Reinstate { code, reason } => {
            let body = json!({ "reason": reason });
            format.print(&api.send(Method::POST, &["coupons", &code, "reinstate"], body).await?, &COLUMNS)
        }
        Action::Export { campaign, destination } => {
            destination.export(&api, &["campaigns", &campaign, "coupons"]).await
        }
        Action::Revoke { code, reason, consent } => {
            let mut coupon = api.get(&["coupons", &code]).await?;
            if consent.to(&format!("revoke {code}, held by {}", coupon["user_id"]), format)? {
                coupon = api.send(Method::POST, &["coupons", &code, "revoke"], json!({ "reason": reason })).await?;
            }
            format.print(&coupon, &COLUMNS)
        }
    }
}
