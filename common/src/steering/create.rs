//! Stores a new campaign and arms its gate.

use std::time::Duration;

use crate::campaign::{Campaign, NewCampaign, store};
use crate::draw::{Draw, Subject};
use crate::event::EventType;
use crate::ledger::relay;
use crate::{Error, Result, Stores, rebuild, time};

const RELAY_WAIT: Duration = Duration::from_secs(10);
const GATE_WAIT: Duration = Duration::from_secs(10);
const GATE_POLL: Duration = Duration::from_millis(50);

/// The campaign, and whether this call made it. It takes claims when this returns.
pub async fn create(stores: &Stores, new: NewCampaign) -> Result<(Campaign, bool)> {
    let new = new.completed();
    let now = stores.gates.now(&new.id).await?;
    let mut change = stores.ledger.change().await?;
    // Drawing the revision first also makes two creations of one id take turns.
    let epoch = change.next_revision().await?;
    if let Some(existing) = store::find(&mut *change, &new.id).await? {
        if !new.defines(&existing) {
            return Err(Error::Conflict(format!("a campaign `{}` exists, created with other settings", new.id)));
        }
        drop(change);
        return wait_for_gate(stores, &existing).await.map(|()| (existing, false));
    }
    let mut campaign = new.into_campaign(epoch, now)?;
    store::check_shared_code(&mut change, &campaign).await?;
    campaign.save(&mut change).await?;
    campaign.announce(&mut change, EventType::CampaignCreated).await?;
    if campaign.rules.policy.is_draw() {
        Draw::open(&mut change, &Subject::Campaign(campaign.id.clone())).await?;
    }
    if !campaign.has_gate() {
        return change.commit().await.map(|()| (campaign, true));
    }
    rebuild::take_job_leases(&mut change, std::slice::from_ref(&campaign)).await?;
    change.commit().await?;

    // Replay needs the campaign before any of its claims. After a failure here, a worker arms the gate.
    crate::Server::Kafka.within(RELAY_WAIT, relay::flush(&stores.ledger)).await?;
    rebuild::arm(stores, &campaign).await?;
    Ok((campaign, true))
}

/// The campaign as [`create`] would make it.
pub async fn try_create(stores: &Stores, new: NewCampaign) -> Result<Campaign> {
    let (campaign, mut change) = (new.into_campaign(0, time::now())?, stores.ledger.change().await?);
    if store::find(&mut *change, &campaign.id).await?.is_some() {
        return Err(Error::Conflict(format!("a campaign `{}` exists", campaign.id)));
    }
    store::check_shared_code(&mut change, &campaign).await.map(|()| campaign)
}

/// The call that made the campaign may still be arming its gate, or may have left that to a worker.
async fn wait_for_gate(stores: &Stores, Campaign { id, rules, .. }: &Campaign) -> Result<()> {
    let waiting = async {
        while !rules.archived && stores.gates.current(id, rules.epoch).await.is_none() {
            tokio::time::sleep(GATE_POLL).await;
        }
    };
    let late = |_| Error::NotReady(format!("`{id}` exists, but its gate is not open yet"));
    tokio::time::timeout(GATE_WAIT, waiting).await.map_err(late)
}
