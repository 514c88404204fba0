//! What a waiting crowd polls. It needs no PostgreSQL, and a whole crowd shares one call to Redis.

use std::collections::{HashMap, HashSet};

use axum::extract::State;
use firstcome_common::Stores;
use firstcome_common::campaign::{self, store};
use firstcome_common::gate::{Gates, OpenGate, time_at};
use firstcome_common::ids::CampaignId;
use firstcome_common::time::Time;
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::auth::OptionalCaller;
use crate::batcher::Batcher;
use crate::extract::Path;
use crate::problem::{Problem, Result};
use crate::reply::Cached;

/// A campaign's gate of an epoch, if it is open.
pub type GateReadings = Batcher<(CampaignId, i64), Option<OpenGate>>;

pub fn gate_readings(stores: &Stores) -> GateReadings {
    Batcher::on(stores.gates.clone(), |gates: Gates, asked: Vec<(CampaignId, i64)>| async move {
        let read = async |which| {
            let (id, epoch): &(_, _) = which;
            (which, gates.current(id, *epoch).await)
        };
        let readings: HashMap<_, _> =
            join_all(asked.iter().collect::<HashSet<_>>().into_iter().map(read)).await.into_iter().collect();
        Ok(asked.iter().map(|which| readings[which]).collect())
    })
}

#[derive(Serialize, JsonSchema)]
pub struct CampaignStatus {
    id: CampaignId,
    state: campaign::State,
    opens_at: Time,
    closes_at: Option<Time>,
    /// The earlier of `closes_at` and the campaign's `valid_until`.
    ends_at: Option<Time>,
    server_time: Time,
}

pub async fn read(
    State(app): State<App>,
    Path(id): Path<CampaignId>,
    caller: OptionalCaller,
) -> Result<Cached<CampaignStatus>> {
    let (rules, caching) =
        caller.admit(app, app.view.rules(&id).await, |rules| rules.policy.access, || store::not_found(&id)).await?;
    let gate = if rules.archived { None } else { app.gate_readings.ask((id.clone(), rules.epoch)).await? };
    // An archived campaign is closed or sold out.
    let admitted = if rules.archived { Some(rules.policy.quantity) } else { gate.map(|gate| gate.admitted) };
    let now = time_at(gate);
    let state = rules.state(admitted.unwrap_or(0), now);
    if admitted.is_none() && state == campaign::State::Open {
        return Err(Problem::unavailable("the gate cannot say whether anything is left; repeat the request"));
    }
    let status = CampaignStatus {
        id,
        state,
        opens_at: rules.policy.opens_at,
        closes_at: rules.policy.closes_at,
        ends_at: rules.ends_at(),
        server_time: now,
    };
    Ok(Cached(caching, status))
}
