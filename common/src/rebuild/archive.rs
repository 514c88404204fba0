//! Frees the Redis keys of a finished campaign. The ledger answers for it from then on, and an edit
//! that reopens it rebuilds its gate.

use chrono::TimeDelta;

use crate::campaign::{Campaign, State, Switch, store};
use crate::gate::OpenGate;
use crate::{Result, Stores, time};

/// Long enough for the crowd's last repeats to be answered from the gate.
const AFTER_CLOSING: TimeDelta = TimeDelta::seconds(10);
/// Longer, because shops often raise the quantity of a drop that sold out.
const AFTER_SELLING_OUT: TimeDelta = TimeDelta::hours(1);

pub fn is_due(campaign: &Campaign, gate: &OpenGate) -> bool {
    let Campaign { rules, progress, .. } = campaign;
    let at_rest = gate.is_level_with(progress.issued);
    // The gate's clock closes a campaign, and the ledger's must say the same once the gate is gone.
    let (now, unchanged_for) = (gate.now.min(time::now()), time::now() - progress.changed_at);
    let closed_at = rules.ends_at().filter(|_| rules.switch < Switch::Closed).unwrap_or_default();
    match rules.state(progress.issued, now) {
        State::Closed | State::Cancelled => at_rest && unchanged_for.min(now - closed_at) >= AFTER_CLOSING,
        // One that has only run out of codes is waiting for more.
        State::SoldOut => at_rest && progress.issued == rules.policy.quantity && unchanged_for >= AFTER_SELLING_OUT,
        State::Paused | State::Scheduled | State::Open => false,
    }
}

/// Whether it is archived although a claim could still win, and would be told `sold_out`.
pub(crate) fn is_premature(campaign @ Campaign { rules, progress, .. }: &Campaign) -> bool {
    campaign.has_gate()
        && rules.archived
        && progress.issued < rules.policy.quantity
        && rules.state(progress.issued, time::now()) > State::Closed
}

/// Archives unless the campaign has changed since `seen` was read. Its epochs stay open, so a claim
/// that is still on its way from a deposed Redis is settled as usual.
pub async fn unless_overtaken(stores: &Stores, seen: &Campaign) -> Result<bool> {
    let mut change = stores.ledger.change().await?;
    let mut campaign = store::lock(&mut change, &seen.id).await?;
    if campaign.rules.revision != seen.rules.revision {
        return Ok(false);
    }
    // The keys go first: a crash then leaves a gate to rebuild, not keys that nobody looks at.
    stores.gates.remove(&campaign.id).await?;
    campaign.rules.archived = true;
    campaign.save(&mut change).await?;
    change.commit().await?;
    Ok(true)
}
