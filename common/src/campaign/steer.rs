//! Changes a campaign while it runs. Each change is in force at the gate when its call returns.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Campaign, Cancellation, Metadata, State, Switch, store};
use crate::event::EventType;
use crate::gate::Health;
use crate::ids::CampaignId;
use crate::ledger::Change;
use crate::recovery::rebuild;
use crate::text::present;
use crate::time::{self, GivenTime};
use crate::{Error, Result, Stores};

const BLOCK_POLL: std::time::Duration = std::time::Duration::from_millis(50);

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    #[schemars(pattern(crate::text::LINE_PATTERN), length(max = super::MAX_NAME_BYTES))]
    name: Option<String>,
    #[schemars(range(min = 1, max = super::MAX_QUANTITY))]
    quantity: Option<i64>,
    opens_at: Option<GivenTime>,
    /// `null` takes the closing time away.
    #[serde(default, deserialize_with = "present")]
    closes_at: Option<Option<GivenTime>>,
    metadata: Option<Metadata>,
}

impl Edit {
    /// The campaign as this edit leaves it, given how many places are taken.
    pub(crate) fn applied_to(&self, campaign: &Campaign, out: i64) -> Result<Campaign> {
        let mut edited = campaign.clone();
        edited.name = self.name.clone().unwrap_or(edited.name);
        edited.metadata = self.metadata.clone().unwrap_or(edited.metadata);
        let rules = &mut edited.rules;
        rules.quantity = self.quantity.unwrap_or(rules.quantity);
        rules.opens_at = self.opens_at.map_or(rules.opens_at, GivenTime::get);
        rules.closes_at = self.closes_at.map_or(rules.closes_at, |time| time.map(GivenTime::get));
        if rules.opens_at != campaign.rules.opens_at {
            time::check_window(rules.opens_at, "valid_until", edited.terms.deadline())?;
        }
        edited.check()?;

        if changes_supply(campaign, &edited) && campaign.rules.switch >= Switch::Closed {
            return Err(is_final(campaign));
        }
        if edited.rules.quantity < out {
            return Err(Error::Conflict(format!("the quantity cannot go below the {out} that are already out")));
        }
        Ok(edited)
    }
}

fn changes_supply(before: &Campaign, after: &Campaign) -> bool {
    let supply = |campaign: &Campaign| (campaign.rules.quantity, campaign.rules.opens_at, campaign.rules.closes_at);
    supply(before) != supply(after)
}

fn is_final(campaign: &Campaign) -> Error {
    Error::Conflict(format!("the campaign `{}` is {}, which is final", campaign.id, campaign.rules.switch))
}

pub async fn edit(stores: &Stores, id: &CampaignId, edit: Edit) -> Result<Campaign> {
    let mut change = stores.ledger.change().await?;
    let campaign = store::lock(&mut change, id).await?;
    let edited = edit.applied_to(&campaign, campaign.progress.issued)?;

    let lowers = edited.rules.quantity < campaign.rules.quantity;
    let revives = campaign.rules.archived && changes_supply(&campaign, &edited);
    if !lowers && !revives {
        edited.announce(&mut change, EventType::CampaignUpdated).await?;
        return put_in_force(stores, change, edited).await;
    }
    // Places that the gate gave out may still be on their way, so only a rebuild knows how many are out.
    // The gate's count spares a running drop the pause when the answer is plainly no.
    drop(change);
    if let Health::Open(gate) = stores.gates.inspect(id).await? {
        edit.applied_to(&campaign, gate.admitted)?;
    }
    rebuild::with_edit(stores, id, edit).await
}

pub async fn switch(stores: &Stores, id: &CampaignId, to: Switch, by: String) -> Result<Campaign> {
    let mut change = stores.ledger.change().await?;
    let mut campaign = store::lock(&mut change, id).await?;
    if campaign.rules.switch >= Switch::Closed && to < campaign.rules.switch {
        return Err(is_final(&campaign));
    }
    if std::mem::replace(&mut campaign.rules.switch, to) != to {
        let kind = match to {
            Switch::Running => EventType::CampaignResumed,
            Switch::Paused => EventType::CampaignPaused,
            Switch::Closed => EventType::CampaignClosed,
            Switch::Cancelled => EventType::CampaignCancelled,
        };
        campaign.cancellation = (to == Switch::Cancelled).then(|| Cancellation { at: time::now(), by });
        campaign.announce(&mut change, kind).await?;
    }
    put_in_force(stores, change, campaign).await
}

/// A gate that is closed gets the rules when it is opened.
pub(crate) async fn put_in_force(stores: &Stores, mut change: Change, mut campaign: Campaign) -> Result<Campaign> {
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
