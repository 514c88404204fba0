//! Joining a queue, fetching the pass, and leaving.

use axum::Json;
use axum::extract::State;
use firstcome_common::access::key::Role;
use firstcome_common::ids::{QueueId, UserId};
use firstcome_common::queue::{Place, Request};
use firstcome_common::time::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::WaitingRoom;
use crate::App;
use crate::auth::Caller;
use crate::durable::durably;
use crate::extract::{Body, Path};
use crate::problem::{Problem, Result};
use crate::reply::Gone;

pub const ROUTE: &str = "POST /v1/queues/{id}/entries";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EntryIn {
    /// Required with a key. A token names its own user.
    user_id: Option<UserId>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
#[schemars(rename = "QueueEntry")]
pub enum EntryOut {
    /// All three are `null` before a shuffle, and the wait is while the queue is paused or `max_active` stands in the way.
    Waiting {
        position: Option<i64>,
        ahead: Option<i64>,
        wait_seconds: Option<i64>,
    },
    Admitted {
        position: i64,
        pass: String,
        expires_at: Time,
    },
    Expired {
        position: i64,
        expires_at: Time,
    },
}

pub async fn enter(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<QueueId>,
    Body(EntryIn { user_id }): Body<EntryIn>,
) -> Result<Json<EntryOut>> {
    let user = caller.acting_for(user_id, Role::Server)?;
    caller.check_access(app.view.queue(&id).await?.0)?;
    if app.view.is_blocked(&user).await {
        return Err(Problem::blocked());
    }
    let place = durably(app, WaitingRoom::of(app, &id).entries.ask(Request::Enter(user.clone()))).await?;
    Ok(Json(match place.expect("one who enters has a place") {
        Place::Waiting { position, ahead, wait_seconds } => EntryOut::Waiting { position, ahead, wait_seconds },
        Place::Expired { position, expires_at } => EntryOut::Expired { position, expires_at },
        Place::Admitted { position, expires_at } => EntryOut::Admitted {
            position,
            pass: app.authenticator.passes.sign(&id, &user, position, expires_at)?,
            expires_at,
        },
    }))
}

pub async fn leave(State(app): State<App>, caller: Caller, Path((id, named)): Path<(QueueId, UserId)>) -> Result<Gone> {
    let user = caller.changing(named)?;
    caller.check_access(app.view.queue(&id).await?.0)?;
    durably(app, WaitingRoom::of(app, &id).entries.ask(Request::Leave(user, caller.is_user()))).await.map(|_| Gone)
}
