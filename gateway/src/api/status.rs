//! What a waiting crowd polls. It needs no PostgreSQL, and a whole crowd shares one call to Redis.

use std::collections::{HashMap, HashSet};

use axum::extract::State;
use firstcome_common::Stores;
use firstcome_common::campaign::{self, store};
use firstcome_common::gate::{Gates, Health};
use firstcome_common::ids::CampaignId;
use firstcome_common::time::{self, Time};
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::auth::Onlooker;
use crate::batcher::Batcher;
use crate::extract::Path;
use crate::problem::Result;
use crate::reply::Cached;

/// How many places a gate has given out; none if it cannot say.
pub type HeadCounts = Batcher<CampaignId, i64>;

pub fn head_counts(stores: &Stores) -> HeadCounts {
    Batcher::on(stores.gates.clone(), |gates: Gates, asked: Vec<CampaignId>| async move {
        let count = async |id| match gates.inspect(id).await {
            Ok(Health::Open(gate)) => (id, gate.admitted),
            _ => (id, 0),
        };
        let counts: HashMap<_, _> =
            join_all(asked.iter().collect::<HashSet<_>>().into_iter().map(count)).await.into_iter().collect();
        Ok(asked.iter().map(|id| counts[id]).collect())
    })
}

#[derive(Serialize, JsonSchema)]
pub struct CampaignStatus {
    id: CampaignId,
    state: campaign::State,
    opens_at: Time,
    closes_at: Option<Time>,
    server_time: Time,
}

pub async fn read(
    State(app): State<App>,
    Path(id): Path<CampaignId>,
    onlooker: Onlooker,
) -> Result<Cached<CampaignStatus>> {
    let rules = app.view.rules(&id).await?;
    let caching = onlooker.admit(app, rules.access, || store::not_found(&id)).await?;
    // An archived campaign is closed or sold out.
    let admitted = if rules.archived { rules.quantity } else { app.head_counts.ask(id.clone()).await? };
    let now = time::now();
    let status = CampaignStatus {
        id,
        state: rules.state(admitted, now),
        opens_at: rules.opens_at,
        closes_at: rules.closes_at,
        server_time: now,
    };
    Ok(Cached(caching, status))
}
