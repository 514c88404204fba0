use std::time::Duration;

use axum::Json;
use axum::extract::State;
use firstcome_common::Server;
use firstcome_common::ledger::heartbeat;
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::problem::{Problem, Result};

const STOPPING: &str = "the gateway is stopping";
const LOOK_LIMIT: Duration = Duration::from_secs(2);

#[derive(Serialize, JsonSchema)]
pub struct Health {
    status: &'static str,
}

/// Load balancers ask this one, so it is the first to say that the gateway is about to stop.
pub async fn alive(State(app): State<App>) -> Result<Json<Health>> {
    if app.leaving.is_cancelled() { Err(Problem::unavailable(STOPPING)) } else { Ok(Json(Health { status: "alive" })) }
}

pub async fn ready(State(app): State<App>) -> Result<Json<Health>> {
    let faults = faults(app).await;
    if faults.is_empty() { Ok(Json(Health { status: "ready" })) } else { Err(Problem::unavailable(faults.join("; "))) }
}

/// Why a claim could not be answered `accepted` now, or would not become a coupon.
pub async fn faults(app: App) -> Vec<String> {
    let worker = Server::Postgres.within(LOOK_LIMIT, heartbeat::is_any_worker_running(&app.stores.ledger));
    let (mut faults, worker) = tokio::join!(app.stores.faults(), worker);
    // Workers that start with the gateway get time to show.
    let lacks_worker = matches!(worker, Ok(None | Some(false))) && app.started_at.elapsed() >= heartbeat::ABSENT_AFTER;
    let own = [
        (app.leaving.is_cancelled(), STOPPING),
        (lacks_worker, "no worker is running"),
        (app.admissions.is_stalled(), "Kafka is not taking claims"),
        (!app.view.is_fresh(), "the last poll of PostgreSQL is too old"),
    ];
    faults.extend(own.into_iter().filter(|(applies, _)| *applies).map(|(_, fault)| fault.to_owned()));
    faults
}
