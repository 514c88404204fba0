//! What a waiting crowd polls. It needs no PostgreSQL, and a whole crowd shares one call to Redis.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::State;
use firstcome_common::Stores;
use firstcome_common::campaign::AdmissionMode;
use firstcome_common::campaign::terms::{Discount, Terms};
use firstcome_common::campaign::{self, Summary, Tier, store};
use firstcome_common::gate::{Gates, Standing};
use firstcome_common::ids::QueueId;
use firstcome_common::ids::{CampaignId, TierId};
use firstcome_common::time::Time;
use futures_util::FutureExt;
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::auth::OptionalCaller;
use crate::batcher::Batcher;
use crate::extract::Path;
use crate::problem::{Problem, Result};
use crate::reply::Cached;

pub type GateReadings = Batcher<Arc<Summary>, Standing>;

pub fn gate_readings(stores: &Stores) -> GateReadings {
    Batcher::on(stores.gates.clone(), |gates: Gates, asked: Vec<Arc<Summary>>| async move {
        // No two campaigns share a revision.
        let distinct: HashMap<_, _> = asked.iter().map(|campaign| (campaign.revision, campaign)).collect();
        let gates = &gates;
        let read = distinct
            .into_iter()
            .map(|(revision, campaign)| gates.standing(&campaign.id, campaign).map(move |read| (revision, read)));
        let readings: HashMap<_, _> = join_all(read).await.into_iter().collect();
        Ok(asked.iter().map(|campaign| readings[&campaign.revision].clone()).collect())
    })
}

#[derive(Serialize, JsonSchema)]
pub struct CampaignStatus {
    id: CampaignId,
    name: String,
    state: campaign::State,
    /// With rounds, when the first opens.
    opens_at: Time,
    closes_at: Option<Time>,
    /// The earlier of `closes_at` and the campaign's `valid_until`.
    ends_at: Option<Time>,
    server_time: Time,
    /// Never with the budget.
    #[serde(flatten)]
    terms: Terms,
    admission: AdmissionMode,
    /// A claim needs a pass of this queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    queue: Option<QueueId>,
    /// When the round that is on opened. A claim names it by this.
    round: Option<Time>,
    next_round_at: Option<Time>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tiers: Vec<TierStatus>,
}

#[derive(Serialize, JsonSchema)]
struct TierStatus {
    id: TierId,
    name: Option<String>,
    discount: Option<Discount>,
    min_order: Option<i64>,
    /// Whether any is left, in this round or the first.
    left: bool,
}

/// An archived campaign is closed or sold out. Of one that never has a gate, only the window is known.
pub fn admitted(campaign: &Summary, standing: &Standing) -> Option<i64> {
    let without_gate = if campaign.has_gate() { campaign.policy.quantity } else { i64::MIN };
    if campaign.archived { Some(without_gate) } else { standing.gate.map(|gate| gate.admitted) }
}

pub async fn read(
    State(app): State<App>,
    Path(id): Path<CampaignId>,
    caller: OptionalCaller,
) -> Result<Cached<CampaignStatus>> {
    let (rules, caching) =
        caller.admit(app, app.view.rules(&id).await, |rules| rules.policy.access, || store::not_found(&id)).await?;
    let standing @ Standing { now, .. } = &app.gate_readings.ask(rules.clone()).await?;
    let admitted = admitted(&rules, standing);
    let (state, now) = (standing.state(&rules, admitted.unwrap_or(0)), *now);
    if admitted.is_none() && state == campaign::State::Open {
        return Err(Problem::unavailable("the gate cannot say whether anything is left; repeat the request"));
    }
    let has_ended = state <= campaign::State::Closed;
    let tier = |(tier, (_, left)): (&Tier, &(_, i64))| {
        let Terms { discount, min_order, .. } = tier.terms(&rules.terms);
        let left = *left > 0 && !has_ended && admitted.unwrap_or(0) < rules.stock();
        TierStatus { id: tier.id.clone(), name: tier.name.clone(), discount, min_order, left }
    };
    let status = CampaignStatus {
        id,
        name: rules.name.clone(),
        state,
        opens_at: rules.starts_at(),
        closes_at: rules.policy.closes_at,
        ends_at: rules.ends_at(),
        server_time: now,
        terms: Terms { budget: None, ..rules.terms.clone() },
        admission: rules.policy.admission,
        queue: rules.policy.queue.clone(),
        round: rules.round_at(now).map(|round| round.opens_at).filter(|opens_at| *opens_at <= now && !has_ended),
        next_round_at: rules.next_round_at(now),
        tiers: rules.policy.tiers().iter().zip(&standing.left).map(tier).collect(),
    };
    Ok(Cached(caching, status))
}
