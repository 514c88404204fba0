//! Defines a campaign and arms its gate.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Access, Campaign, Metadata, Progress, Rules, Switch, store};
use crate::digest::fingerprint;
use crate::fact::relay;
use crate::ids::CampaignId;
use crate::recovery::rebuild;
use crate::time::{self, Time};
use crate::{Error, Result, Stores};

const RELAY_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewCampaign {
    id: CampaignId,
    name: String,
    quantity: i64,
    #[serde(default)]
    access: Access,
    #[serde(default = "one")]
    per_user_limit: Option<i32>,
    opens_at: Option<Time>,
    closes_at: Option<Time>,
    metadata: Option<Metadata>,
}

fn one() -> Option<i32> {
    Some(1)
}

impl NewCampaign {
    fn into_campaign(self, epoch: i64) -> Result<Campaign> {
        let now = time::now();
        let rules = Rules {
            access: self.access,
            quantity: self.quantity,
            per_user_limit: self.per_user_limit,
            created_at: now,
            opens_at: time::checked("opens_at", self.opens_at.unwrap_or(now))?,
            closes_at: self.closes_at.map(|time| time::checked("closes_at", time)).transpose()?,
            switch: Switch::Running,
            revision: epoch,
            epoch,
            archived: false,
        };
        let campaign = Campaign {
            fingerprint: fingerprint(&self),
            id: self.id,
            name: self.name,
            metadata: self.metadata.unwrap_or_default(),
            rules,
            oldest_open_epoch: epoch,
            progress: Progress::default(),
        };
        campaign.check().map(|()| campaign)
    }
}

/// The campaign, and whether this call made it. A new one takes claims when this returns.
pub async fn create(stores: &Stores, new: NewCampaign) -> Result<(Campaign, bool)> {
    let mut change = stores.ledger.change().await?;
    // Drawing the revision first also makes two creations of one id take turns.
    let epoch = change.next_revision().await?;
    if let Some(existing) = store::find(&mut *change, &new.id).await? {
        if existing.fingerprint != fingerprint(&new) {
            return Err(Error::Conflict(format!("a campaign `{}` exists, created with other settings", new.id)));
        }
        return Ok((existing, false));
    }
    let mut campaign = new.into_campaign(epoch)?;
    campaign.save(&mut change).await?;
    rebuild::renew_turn(&mut *change, &campaign).await?;
    change.commit().await?;

    // Replay needs the campaign before its claims. While Kafka is down no claim is accepted anyway.
    let _ = tokio::time::timeout(RELAY_WAIT, relay::flush(stores)).await;
    rebuild::arm(stores, &campaign).await?;
    Ok((campaign, true))
}
