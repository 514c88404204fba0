use std::pin::pin;

use anyhow::{Result, ensure};
use firstcome_common::claim::dead_letter::{self, DeadLetter};
use firstcome_common::{Stores, page};
use futures_util::{Stream, TryStreamExt, stream};
use uuid::Uuid;

use crate::output::{Consent, Exit, Format};
use crate::servers::Servers;

pub const EXAMPLES: &str = "Examples:
  firstcome dead-letters list --json     # with each payload, in base64
  firstcome dead-letters retry --yes";

/// A payload can be a megabyte.
const PAGE_ROWS: i64 = 50;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    servers: Servers,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show them, oldest first (the default)
    List,
    /// Put those that a worker could now use back on the claims topic
    Retry {
        /// Only this one
        id: Option<Uuid>,

        #[command(flatten)]
        consent: Consent,
    },
}

pub async fn run(Arguments { action, format, servers }: Arguments) -> Result<Exit> {
    let stores = servers.connect().await?;
    let Some(Action::Retry { id, consent }) = action else {
        let letters: Vec<_> = all(&stores, format.json).try_collect().await?;
        return format.print(&letters, &["id", "found_at", "partition", "offset", "reason"]);
    };

    let (mut usable, mut found) = (Vec::new(), false);
    let mut letters = pin!(all(&stores, true));
    while let Some(letter) = letters.try_next().await? {
        if id.is_none_or(|id| id == letter.id) {
            found = true;
            match letter.usable(&stores.ledger).await? {
                Ok(record) => usable.push((letter, record)),
                Err(why) => format.remark(&format!("{} stays: {why}", letter.id)),
            }
        }
    }
    ensure!(found || id.is_none(), "there is no such dead letter");
    if usable.is_empty() {
        format.remark("There is nothing to retry.");
    } else if consent.to(&format!("put {} dead letters back on the claims topic", usable.len()), format)? {
        for (letter, record) in &usable {
            letter.retry(&stores, record).await?;
        }
        format.remark(&format!("Retried {}.", usable.len()));
    }
    Ok(Exit::Success)
}

fn all(stores: &Stores, with_payloads: bool) -> impl Stream<Item = firstcome_common::Result<DeadLetter>> {
    let chars = if with_payloads { i32::MAX } else { 0 };
    let pages =
        page::walk(PAGE_ROWS, move |paging| async move { dead_letter::list(&stores.ledger, &paging, chars).await });
    pages.map_ok(|letters| stream::iter(letters.into_iter().map(Ok))).try_flatten()
}
