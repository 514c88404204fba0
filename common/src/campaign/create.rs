//! Defines a campaign and arms its gate.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Access, AdmissionMode, Campaign, MAX_PER_USER_LIMIT, MAX_QUANTITY, Metadata, Progress, Rules, Switch, ValidUntil,
    store,
};
use crate::coupon::code::{Codes, Source};
use crate::coupon::terms::{Deadline, Discount, Terms};
use crate::digest::fingerprint;
use crate::event::EventType;
use crate::fact::relay;
use crate::ids::CampaignId;
use crate::recovery::rebuild;
use crate::time::{self, GivenTime, Time, Zone};
use crate::{Error, Result, Stores};

const RELAY_WAIT: Duration = Duration::from_secs(10);
const GATE_WAIT: Duration = Duration::from_secs(10);
const GATE_POLL: Duration = Duration::from_millis(50);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCampaign {
    id: CampaignId,
    #[schemars(pattern(crate::text::LINE_PATTERN), length(max = super::MAX_NAME_BYTES))]
    name: String,
    #[schemars(range(min = 1, max = MAX_QUANTITY))]
    quantity: i64,
    #[serde(default)]
    access: Access,
    /// `null` means no limit.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = MAX_PER_USER_LIMIT))]
    per_user_limit: Option<i32>,
    #[serde(default)]
    admission: AdmissionMode,
    opens_at: Option<GivenTime>,
    closes_at: Option<GivenTime>,
    metadata: Option<Metadata>,
    discount: Option<Discount>,
    min_order: Option<i64>,
    valid_until: Option<Deadline>,
    /// An IANA name such as Asia/Seoul, required when valid_until is a date.
    time_zone: Option<Zone>,
    valid_days: Option<i64>,
    #[serde(default)]
    codes: Codes,
}

fn one() -> Option<i32> {
    Some(1)
}

impl NewCampaign {
    fn into_campaign(self, epoch: i64, now: Time) -> Result<Campaign> {
        let fingerprint = fingerprint(&self);
        let Self { discount, min_order, valid_until, time_zone, valid_days, .. } = self;
        let terms = Terms { discount, min_order, valid_until, time_zone, valid_days };
        terms.check()?;
        if let Some(past) = terms.deadline().filter(|deadline| *deadline <= now) {
            return Err(Error::Invalid(format!("valid_until has passed ({})", time::rfc3339(past))));
        }
        let rules = Rules {
            access: self.access,
            quantity: self.quantity,
            pooled: (self.codes.source == Source::Pool).then_some(0),
            per_user_limit: self.per_user_limit,
            admission: self.admission,
            created_at: now,
            opens_at: self.opens_at.map_or(now, GivenTime::get),
            closes_at: self.closes_at.map(GivenTime::get),
            valid_until: ValidUntil(terms.deadline()),
            switch: Switch::Running,
            revision: epoch,
            epoch,
            archived: false,
        };
        time::check_window(rules.opens_at, "valid_until", terms.deadline())?;
        let campaign = Campaign {
            fingerprint,
            cancellation: None,
            id: self.id,
            name: self.name,
            metadata: self.metadata.unwrap_or_default(),
            terms,
            codes: self.codes,
            rules,
            oldest_open_epoch: epoch,
            progress: Progress::default(),
        };
        campaign.check().map(|()| campaign)
    }
}

/// The campaign, and whether this call made it. It takes claims when this returns.
pub async fn create(stores: &Stores, new: NewCampaign) -> Result<(Campaign, bool)> {
    let now = stores.gates.now(&new.id).await?;
    let mut change = stores.ledger.change().await?;
    // Drawing the revision first also makes two creations of one id take turns.
    let epoch = change.next_revision().await?;
    if let Some(existing) = store::find(&mut *change, &new.id).await? {
        if existing.fingerprint != fingerprint(&new) {
            return Err(Error::Conflict(format!("a campaign `{}` exists, created with other settings", new.id)));
        }
        drop(change);
        return wait_for_gate(stores, &existing).await.map(|()| (existing, false));
    }
    let mut campaign = new.into_campaign(epoch, now)?;
    campaign.save(&mut change).await?;
    campaign.announce(&mut change, EventType::CampaignCreated).await?;
    rebuild::renew_turn(&mut *change, &campaign).await?;
    change.commit().await?;

    // Replay needs the campaign before any of its claims. After a failure here, a worker arms the gate.
    crate::Server::Kafka.within(RELAY_WAIT, relay::flush(stores)).await?;
    rebuild::arm(stores, &campaign).await?;
    Ok((campaign, true))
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
