mod verify;

use anyhow::{Result, bail};
use reqwest::{Method, StatusCode};
use serde_json::json;

use crate::api::{self, Api};
use crate::output::{Consent, Exit};
use crate::transfer::Destination;

pub const EXAMPLES: &str = "A public draw needs no key.

Examples:
  firstcome draw verify sneakers --url https://drops.shop.example
  firstcome draw run sneakers --public-number '3 11 19 27 35 42' --yes";

const FIELDS: [&str; 8] =
    ["state", "closes_at", "commitment", "entries", "awaits", "entries_digest", "public_number", "seed"];

pub type Arguments = api::Command<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show what is published of one
    #[command(alias = "get")]
    Show(Subject),
    /// Write its entries as CSV
    Entries {
        #[command(flatten)]
        subject: Subject,
        #[command(flatten)]
        destination: Destination,
    },
    /// Give the public number that it awaits, and draw
    Run {
        #[command(flatten)]
        subject: Subject,
        /// It is used exactly as it is written
        #[arg(long)]
        public_number: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Exit with 0 if the published entries and seed give the published winners
    Verify {
        #[command(flatten)]
        subject: Subject,
        /// The one that you noted before the draw
        #[arg(long)]
        commitment: Option<String>,
        /// An entry's id, which must be in it
        #[arg(long)]
        entry: Option<uuid::Uuid>,
    },
}

#[derive(clap::Args)]
pub struct Subject {
    /// Of a campaign or an inventory
    id: String,
    /// The inventory, although a campaign with this id has a draw too
    #[arg(long)]
    inventory: bool,
}

impl Subject {
    async fn path(&self, api: &Api) -> Result<[&str; 3]> {
        for kind in ["campaigns", "inventories"].into_iter().skip(self.inventory.into()) {
            let path = [kind, &self.id, "draw"];
            if api.answer(api.request(Method::GET, &path)).await?.status() != StatusCode::NOT_FOUND {
                return Ok(path);
            }
        }
        bail!("`{}` has no draw, or is not public", self.id)
    }
}

pub async fn run(Arguments { action, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect_as_anybody()?;
    match action {
        Action::Show(subject) => format.print(&api.get(&subject.path(&api).await?).await?, &FIELDS),
        Action::Entries { subject, destination } => {
            destination.export(&api, &[&subject.path(&api).await?[..], &["entries"]].concat()).await
        }
        Action::Run { subject, public_number, consent } => {
            let path = subject.path(&api).await?;
            let draw = match consent.to(&format!("draw `{}` for good, with `{public_number}`", subject.id), format)? {
                true => api.send(Method::POST, &path, json!({ "public_number": public_number })).await?,
                false => api.get(&path).await?,
            };
            format.print(&draw, &FIELDS)
        }
        Action::Verify { subject, commitment, entry } => {
            let checked = verify::published(&api, &subject.path(&api).await?, commitment, entry).await?;
            format.remark("The published entries and seed give the published result.");
            format.print(&checked, &["entries", "winners", "passed_over", "rank_of_entry"])
        }
    }
}
