use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::io::ReaderStream;

use crate::api::{self, Api};
use crate::output::{Consent, Exit, Format, say};

pub const EXAMPLES: &str = "Examples:
  firstcome coupon import spring codes.csv --charset cp949
  firstcome coupon export spring --output coupons.csv
  firstcome coupon show SAVE7K";

const COLUMNS: [&str; 6] = ["code", "campaign", "user_id", "state", "expires_at", "order_id"];
const UPLOAD_CHUNK_BYTES: usize = 256 << 10;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    api: api::Settings,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show one, with its history
    Show { code: String },
    /// Show a user's coupons
    Wallet { user: String },
    /// Add codes to a campaign's pool, from a CSV file with a column `code`
    Import {
        campaign: String,
        /// `-` reads standard input
        file: PathBuf,
        /// Of a file that is not Unicode, such as cp949
        #[arg(long)]
        charset: Option<String>,
    },
    /// Write all of a campaign's coupons as CSV
    Export {
        campaign: String,
        /// [default: standard output]
        #[arg(long, short)]
        output: Option<PathBuf>,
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
        Action::Import { campaign, file, charset } => {
            let source = if file == Path::new("-") { Path::new("/dev/stdin") } else { &file };
            let source =
                tokio::fs::File::open(source).await.with_context(|| format!("cannot read {}", file.display()))?;
            let kind = charset.map_or("text/csv".into(), |charset| format!("text/csv; charset={charset}"));
            let body = reqwest::Body::wrap_stream(ReaderStream::with_capacity(source, UPLOAD_CHUNK_BYTES));
            let request =
                api.request(Method::POST, &["campaigns", &campaign, "codes"]).header("content-type", kind).body(body);
            format.print(&api.json(request).await?, &["added", "existing", "repeated"])
        }
        Action::Export { campaign, output: None } => export(&api, &campaign, tokio::io::stdout()).await,
        Action::Export { campaign, output: Some(output) } => {
            // The file gets its name only when it is whole.
            let folder = output.parent().context("--output needs a file name")?;
            let partial = tempfile::NamedTempFile::new_in(folder)
                .with_context(|| format!("cannot write {}", output.display()))?;
            export(&api, &campaign, tokio::fs::File::from_std(partial.reopen()?)).await?;
            partial.persist(&output)?;
            Ok(Exit::Success)
        }
        Action::Revoke { code, reason, consent } => {
            let mut coupon = api.get(&["coupons", &code]).await?;
            if consent.to(&format!("revoke {code}, held by {}, for good", coupon["user_id"]))? {
                coupon = api.send(Method::POST, &["coupons", &code, "revoke"], json!({ "reason": reason })).await?;
            }
            format.print(&coupon, &COLUMNS)
        }
    }
}

async fn export(api: &Api, campaign: &str, mut output: impl AsyncWrite + Unpin) -> Result<Exit> {
    let mut response =
        api.succeed(api.request(Method::GET, &["campaigns", campaign, "coupons"]).header("accept", "text/csv")).await?;
    while let Some(chunk) = response.chunk().await.context("the export was cut short")? {
        output.write_all(&chunk).await?;
    }
    output.flush().await?;
    Ok(Exit::Success)
}
