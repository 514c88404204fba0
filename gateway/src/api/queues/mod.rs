//! Waiting rooms: what an operator does with one, and the two requests of its crowd.

pub mod entries;
pub mod status;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use firstcome_common::ids::QueueId;
use firstcome_common::page::Page;
use firstcome_common::queue::{self, Cursor, Edit, NewQueue, Place, Queue, QueueState, Request, Settings};
use firstcome_common::time::{self, Time};
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::Serialize;

use self::status::KeptStatus;
use crate::App;
use crate::auth::{Admin, Reader};
use crate::batcher::Batcher;
use crate::extract::{Body, Paged, Path};
use crate::problem::Result;
use crate::reply::Ensured;

#[derive(Default)]
pub struct WaitingRooms(RwLock<HashMap<QueueId, Arc<WaitingRoom>>>);

struct WaitingRoom {
    entries: Batcher<Request, Option<Place>>,
    status: KeptStatus,
}

impl WaitingRoom {
    /// For a queue that exists.
    fn of(app: App, id: &QueueId) -> Arc<Self> {
        if let Some(room) = app.waiting_rooms.0.read().get(id) {
            return room.clone();
        }
        let act =
            move |id: QueueId, requests: Vec<_>| async move { queue::act(&app.stores.ledger, &id, &requests).await };
        let new = || Arc::new(Self { entries: Batcher::on(id.clone(), act), status: KeptStatus::default() });
        app.waiting_rooms.0.write().entry(id.clone()).or_insert_with(new).clone()
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Queue")]
pub struct QueueOut {
    id: QueueId,
    state: QueueState,
    #[serde(flatten)]
    settings: Settings,
    /// How many positions it has given.
    joined: i64,
    /// Every position up to this one has been called.
    serving: i64,
    /// How many have fetched their passes.
    admitted: i64,
    created_at: Time,
}

impl From<Queue> for QueueOut {
    fn from(queue: Queue) -> Self {
        let state = queue.state(time::now());
        let Queue { id, settings, created_at, cursor: Cursor { joined, serving, admitted, .. }, .. } = queue;
        Self { id, state, settings, joined, serving, admitted, created_at }
    }
}

pub async fn create(
    State(app): State<App>,
    Admin(staff): Admin,
    Body(new): Body<NewQueue>,
) -> Result<Ensured<QueueOut>> {
    app.authenticator.passes.require_secret()?;
    let (queue, is_new) = queue::create(&staff.stores.ledger, new).await?;
    Ok(Ensured(queue.into(), is_new))
}

pub async fn list(State(app): State<App>, _: Reader, Paged(paging): Paged) -> Result<Json<Page<QueueOut>>> {
    Ok(Json(queue::list(&app.stores.ledger, &paging).await?.map(Into::into)))
}

pub async fn read(State(app): State<App>, _: Reader, Path(id): Path<QueueId>) -> Result<Json<QueueOut>> {
    Ok(Json(queue::up_to_date(&app.stores.ledger, &id).await?.into()))
}

pub async fn edit(Admin(staff): Admin, Path(id): Path<QueueId>, Body(edit): Body<Edit>) -> Result<Json<QueueOut>> {
    Ok(Json(queue::edit(&staff.stores.ledger, &id, &edit).await?.into()))
}

pub async fn pause(Admin(staff): Admin, Path(id): Path<QueueId>, paused: bool) -> Result<Json<QueueOut>> {
    Ok(Json(queue::pause(&staff.stores.ledger, &id, paused).await?.into()))
}
