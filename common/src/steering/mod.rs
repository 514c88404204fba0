//! Creates a campaign and changes it while it runs. Each change is in force at the gate when its call returns.

mod create;
mod pool;

use std::time::Duration;

pub use self::create::{create, try_create};
pub use self::pool::{CodesAdded, generate_codes, import_codes};
use crate::campaign::{Campaign, Edit, State, Switch, store};
use crate::coupon::balance;
use crate::event::EventType;
use crate::gate::Health;
use crate::ids::CampaignId;
use crate::ledger::{Change, relay};
use crate::rebuild::Amendment;
use crate::{Result, Stores, rebuild};

const BLOCK_POLL: Duration = Duration::from_millis(50);
/// Gateways poll more often than this.
const GATEWAYS_HEAR: Duration = Duration::from_millis(300);

pub async fn edit(stores: &Stores, id: &CampaignId, edit: Edit) -> Result<Campaign> {
    let mut change = stores.ledger.change().await?;
    let campaign = store::lock(&mut change, id).await?;
    let edited = edit.applied_to(&campaign, campaign.progress.issued)?;

    let (before, after) = (&campaign.rules, &edited.rules);
    let lowers = after.policy.quantity < before.policy.quantity;
    let may_reopen = after.policy != before.policy || after.ends_at() != before.ends_at();
    let revives = before.archived && may_reopen && before.switch < Switch::Closed && campaign.has_gate();
    if lowers || revives || edited.redefined_term(&campaign).is_some() {
        drop(change);
        return amend(stores, id, Amendment::Edit(edit.into())).await;
    }
    balance::check_new_budget(&mut change, &campaign, &edited).await?;
    edited.announce(&mut change, EventType::CampaignUpdated).await?;
    put_stock_in_force(stores, change, campaign.rules.stock(), edited).await
}

/// The campaign as [`edit`] would leave it, as far as can be told without stopping its claims.
pub async fn try_edit(stores: &Stores, id: &CampaignId, edit: &Edit) -> Result<Campaign> {
    let campaign = store::get(&stores.ledger, id).await?;
    let edited = edit.applied_to(&campaign, places_out(stores, &campaign).await)?;
    let mut change = stores.ledger.change().await?;
    balance::check_new_budget(&mut change, &campaign, &edited).await?;
    if edited.codes != campaign.codes {
        store::check_shared_code(&mut change, &edited).await?;
    }
    Ok(edited)
}

pub async fn delete(stores: &Stores, id: &CampaignId) -> Result<()> {
    amend(stores, id, Amendment::Delete).await.map(drop)
}

/// Those that no claim has been given, or is owed.
pub async fn remove_codes(stores: &Stores, id: &CampaignId) -> Result<()> {
    amend(stores, id, Amendment::RemoveCodes).await.map(drop)
}

async fn places_out(stores: &Stores, campaign: &Campaign) -> i64 {
    let gate = stores.gates.current(&campaign.id, campaign.rules.epoch).await;
    gate.map_or(0, |gate| gate.admitted).max(campaign.progress.issued)
}

async fn amend(stores: &Stores, id: &CampaignId, amendment: Amendment) -> Result<Campaign> {
    let mut change = stores.ledger.change().await?;
    let mut campaign = store::lock(&mut change, id).await?;
    if campaign.has_gate() {
        // Places that the gate gave out may still be on their way, so only a rebuild knows how many are out.
        // The gate's count spares a running drop the pause when the answer is plainly no.
        drop(change);
        amendment.check(&campaign, places_out(stores, &campaign).await)?;
        campaign = rebuild::with(stores, id, &amendment).await?;
    } else {
        amendment.make(stores, &mut change, &mut campaign).await??;
        if amendment.leaves_campaign() {
            campaign.save(&mut change).await?;
        }
        change.commit().await?;
    }
    tokio::time::sleep(GATEWAYS_HEAR).await;
    Ok(campaign)
}

pub async fn switch(stores: &Stores, id: &CampaignId, to: Switch, by: String) -> Result<Campaign> {
    let mut change = stores.ledger.change().await?;
    let mut campaign = store::lock(&mut change, id).await?;
    if let Some(kind) = campaign.switch_to(to, by)? {
        campaign.announce(&mut change, kind).await?;
    }
    put_in_force(stores, change, campaign).await
}

/// Like [`put_in_force`], but the gate gives more than it had `before` only once Kafka has the change.
async fn put_stock_in_force(stores: &Stores, change: Change, before: i64, mut campaign: Campaign) -> Result<Campaign> {
    campaign.rules.relayed_stock = None;
    campaign.rules.relayed_stock =
        Some(before).filter(|before| *before < campaign.rules.stock() && !campaign.rules.archived);
    let campaign = put_in_force(stores, change, campaign).await?;
    release_stock(stores, campaign).await
}

/// Lets the gate give all that a raise has added. A worker does it if the caller could not.
pub async fn release_stock(stores: &Stores, mut seen: Campaign) -> Result<Campaign> {
    while seen.rules.relayed_stock.is_some() {
        relay::flush(&stores.ledger).await?;
        let mut change = stores.ledger.change().await?;
        let mut campaign = store::lock(&mut change, &seen.id).await?;
        if campaign.rules.revision == seen.rules.revision {
            campaign.rules.relayed_stock = None;
        }
        seen = match campaign.rules.relayed_stock {
            None => put_in_force(stores, change, campaign).await?,
            Some(_) => campaign,
        };
    }
    Ok(seen)
}

/// A gate that is closed gets the rules when it is opened.
async fn put_in_force(stores: &Stores, mut change: Change, mut campaign: Campaign) -> Result<Campaign> {
    campaign.save(&mut change).await?;
    change.commit().await?;
    if !campaign.rules.archived {
        stores.gates.update(&campaign.id, &campaign.rules).await?;
        // A gateway admits from its block without asking the gate, and the gate now gives no new one.
        while let Health::Open(gate) = stores.gates.inspect(&campaign.id).await?
            && (gate.leased > 0 && gate.revision == campaign.rules.revision)
            && campaign.rules.state(0, gate.now) < State::SoldOut
        {
            tokio::time::sleep(BLOCK_POLL).await;
        }
    }
    Ok(campaign)
}
