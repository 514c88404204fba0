use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::problem::{Problem, Result};

#[derive(Serialize, JsonSchema)]
pub struct Health {
    status: &'static str,
}

pub async fn alive(_: State<App>) -> Json<Health> {
    Json(Health { status: "alive" })
}

pub async fn ready(State(app): State<App>) -> Result<Json<Health>> {
    let faults = faults(app).await;
    if faults.is_empty() { Ok(Json(Health { status: "ready" })) } else { Err(Problem::unavailable(faults.join("; "))) }
}

/// Why a claim could not be answered `accepted` now.
pub async fn faults(app: App) -> Vec<String> {
    let mut faults = app.stores.faults().await;
    let own = [
        (app.stopping.is_cancelled(), "the gateway is stopping"),
        (app.admissions.is_stalled(), "Kafka is not taking claims"),
        (!app.view.is_fresh(), "the last poll of PostgreSQL is too old"),
    ];
    faults.extend(own.into_iter().filter(|(applies, _)| *applies).map(|(_, fault)| fault.to_owned()));
    faults
}
