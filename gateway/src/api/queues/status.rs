//! The one answer that all who wait poll, read once for all of them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use firstcome_common::campaign;
use firstcome_common::ids::QueueId;
use firstcome_common::queue::{self, Queue, QueueState};
use firstcome_common::time::{self, Time};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::WaitingRoom;
use crate::App;
use crate::auth::OptionalCaller;
use crate::extract::Path;
use crate::problem::Result;
use crate::reply::Cached;

pub const ROUTE: &str = "GET /v1/queues/{id}/status";
const KEPT_FOR: Duration = Duration::from_millis(250);

#[derive(Serialize, JsonSchema)]
struct QueueStatus {
    id: QueueId,
    state: QueueState,
    /// Every position up to this one has been called, and can fetch its pass.
    serving: i64,
    /// Users a second.
    rate: i64,
    opens_at: Option<Time>,
    /// It guards something, and nothing of that is to be had now.
    sold_out: bool,
    server_time: Time,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(with = "QueueStatus")]
pub struct Encoded(Arc<RawValue>);

#[derive(Default)]
pub(super) struct KeptStatus {
    /// With when it was read, and the queue's revision then.
    last: Mutex<Option<(Instant, i64, Result<Encoded>)>>,
    reading: tokio::sync::Mutex<()>,
}

impl KeptStatus {
    fn recent(&self, revision: i64) -> Option<Result<Encoded>> {
        let last = self.last.lock();
        last.as_ref()
            .filter(|(at, of, _)| at.elapsed() < KEPT_FOR && *of >= revision)
            .map(|(.., status)| status.clone())
    }
}

pub async fn read(State(app): State<App>, Path(id): Path<QueueId>, caller: OptionalCaller) -> Result<Cached<Encoded>> {
    let ((_, revision), caching) =
        caller.admit(app, app.view.queue(&id).await, |queue| queue.0, || Queue::not_found(&id)).await?;
    Ok(Cached(caching, current(app, &id, revision).await?))
}

pub async fn current(app: App, id: &QueueId, revision: i64) -> Result<Encoded> {
    let room = WaitingRoom::of(app, id);
    if let Some(recent) = room.status.recent(revision) {
        return recent;
    }
    let _turn = room.status.reading.lock().await;
    if let Some(recent) = room.status.recent(revision) {
        return recent;
    }
    let status = Box::pin(look(app, id)).await;
    *room.status.last.lock() = Some((Instant::now(), revision, status.clone()));
    status
}

async fn look(app: App, id: &QueueId) -> Result<Encoded> {
    let queue = firstcome_common::Server::Postgres
        .within(Duration::from_secs(5), queue::up_to_date(&app.stores.ledger, id))
        .await?;
    let sold_out = tokio::time::timeout(KEPT_FOR * 4, is_sold_out(app, id)).await == Ok(true);
    let (now, Queue { settings, cursor, .. }) = (time::now(), &queue);
    let (rate, opens_at, serving) = (settings.rate, settings.opens_at, cursor.serving);
    let status =
        QueueStatus { id: id.clone(), state: queue.state(now), serving, rate, opens_at, sold_out, server_time: now };
    Ok(Encoded(to_raw_value(&status).expect("our types serialize").into()))
}

/// What cannot be known counts as not sold out, as the crowd would leave.
async fn is_sold_out(app: App, queue: &QueueId) -> bool {
    let (campaigns, inventories) = app.view.guarded_by(queue);
    for campaign in &campaigns {
        let Ok(standing) = app.gate_readings.ask(campaign.clone()).await else { return false };
        let state = standing.state(campaign, crate::api::status::admitted(campaign, &standing).unwrap_or(0));
        if !matches!(state, campaign::State::SoldOut | campaign::State::Closed | campaign::State::Cancelled) {
            return false;
        }
    }
    for inventory in &inventories {
        if app.inventories.of(&app.stores.ledger, inventory).has_stock().await.unwrap_or(true) {
            return false;
        }
    }
    campaigns.len() + inventories.len() > 0
}
