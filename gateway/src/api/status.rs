//! What a waiting crowd polls. It needs no PostgreSQL, and a whole crowd shares one call to Redis.

use std::collections::{HashMap, HashSet};

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL};
use axum::response::IntoResponse;
use firstcome_common::Stores;
use firstcome_common::campaign::{self, Access, store};
use firstcome_common::gate::Health;
use firstcome_common::ids::CampaignId;
use firstcome_common::time::{self, Time};
use futures_util::future::join_all;
use serde::Serialize;

use crate::App;
use crate::auth::Caller;
use crate::batcher::Batcher;
use crate::extract::Path;
use crate::problem::Result;

/// How many places a gate has given out; none if it cannot say.
pub type HeadCounts = Batcher<CampaignId, i64>;

pub fn head_counts(stores: &Stores) -> HeadCounts {
    let gates = stores.gates.clone();
    Batcher::new(move |asked: Vec<CampaignId>| {
        let gates = gates.clone();
        async move {
            let count = async |id| match gates.inspect(id).await {
                Ok(Health::Open(gate)) => (id, gate.admitted),
                _ => (id, 0),
            };
            let counts: HashMap<_, _> =
                join_all(asked.iter().collect::<HashSet<_>>().into_iter().map(count)).await.into_iter().collect();
            Ok(asked.iter().map(|id| counts[id]).collect())
        }
    })
}

#[derive(Serialize)]
struct Status {
    id: CampaignId,
    state: campaign::State,
    opens_at: Time,
    closes_at: Option<Time>,
    server_time: Time,
}

pub async fn read(State(app): State<App>, Path(id): Path<CampaignId>, headers: HeaderMap) -> Result<impl IntoResponse> {
    let rules = app.view.rules(&id).await?;
    let caching = match rules.access {
        Access::Users => "public, max-age=1",
        // The public is not told that it exists.
        Access::Server if !headers.contains_key(AUTHORIZATION) => return Err(store::not_found(&id).into()),
        Access::Server => Caller::identify(app, &headers).await?.check_access(rules.access).map(|()| "no-store")?,
    };
    // An archived campaign is closed or sold out.
    let admitted = if rules.archived { rules.quantity } else { app.head_counts.ask(id.clone()).await? };
    let now = time::now();
    let status = Status {
        id,
        state: rules.state(admitted, now),
        opens_at: rules.opens_at,
        closes_at: rules.closes_at,
        server_time: now,
    };
    Ok(([(CACHE_CONTROL, caching)], Json(status)))
}
