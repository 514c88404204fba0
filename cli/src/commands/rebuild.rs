use anyhow::Result;
use firstcome_common::campaign::store;
use firstcome_common::ids::CampaignId;
use firstcome_common::page::{self, MAX_PAGE_ROWS};
use firstcome_common::rebuild;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::output::{Consent, Exit, Format, say};
use crate::servers::Servers;

pub const EXAMPLES: &str =
    "Workers do this by themselves when a gate is lost. It is safe during a drop, and needs no worker.

Example:
  firstcome rebuild --campaign spring --yes";

const BATCHES_AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this campaign [default: all that are not archived]
    #[arg(long)]
    campaign: Option<CampaignId>,

    #[command(flatten)]
    consent: Consent,

    #[command(flatten)]
    servers: Servers,
}

pub async fn run(Arguments { campaign, consent, servers }: Arguments) -> Result<Exit> {
    let stores = servers.connect().await?;
    let ledger = &stores.ledger;
    ledger.check().await?;
    let campaigns = match &campaign {
        Some(id) => vec![store::get(ledger, id).await?],
        None => page::walk(MAX_PAGE_ROWS, async |paging| store::list_live(ledger, &paging).await).try_concat().await?,
    };
    if let Some(gateless) = campaigns.iter().find(|campaign| !campaign.has_gate()) {
        let why =
            if gateless.rules.policy.is_draw() { "a draw".into() } else { format!("{} codes", gateless.codes.source) };
        anyhow::bail!("`{}` has {why}, and so no gate", gateless.id);
    }
    let which = campaign.map_or_else(|| format!("{} campaigns", campaigns.len()), |id| format!("`{id}`"));
    if consent.to(&format!("rebuild the gate of {which}, answering claims 503 for a few seconds"), Format::TEXT)? {
        let batches = stream::iter(campaigns.chunks(rebuild::BATCH)).map(|batch| rebuild::now(&stores, batch));
        for rebuilt in batches.buffer_unordered(BATCHES_AT_ONCE).try_concat().await? {
            let rebuilt = rebuilt?;
            say!("Rebuilt `{}` with {} holders.", rebuilt.id, rebuilt.progress.issued);
        }
    }
    Ok(Exit::Success)
}
