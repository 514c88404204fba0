use std::time::{Duration, Instant};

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
const ASK_KAFKA_EVERY: Duration = Duration::from_secs(1);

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
    let mut faults = app.server_faults.get(app).await;
    let own = [
        (app.leaving.is_cancelled(), STOPPING),
        (app.admissions.is_stalled(), "Kafka is not taking claims"),
        (!app.view.is_fresh(), "the last poll of PostgreSQL is too old"),
    ];
    faults.extend(own.into_iter().filter(|(applies, _)| *applies).map(|(_, fault)| fault.to_owned()));
    faults
}

/// The last looks at the servers, which all who poll share.
#[derive(Default)]
pub struct ServerFaults {
    kafka: LastLook<Option<String>>,
    others: LastLook<Vec<String>>,
}

#[derive(Default)]
struct LastLook<T>(tokio::sync::Mutex<Option<(Instant, T)>>);

impl<T: Clone> LastLook<T> {
    /// One that began at most `age` before this call.
    async fn or(&self, age: Duration, look: impl Future<Output = T>) -> T {
        let (asked_at, mut last) = (Instant::now(), self.0.lock().await);
        match last.as_ref().filter(|(began, _)| *began + age >= asked_at) {
            Some((_, found)) => found.clone(),
            None => last.insert((Instant::now(), look.await)).1.clone(),
        }
    }
}

impl ServerFaults {
    async fn get(&self, app: App) -> Vec<String> {
        let others = self.others.or(Duration::ZERO, async {
            let worker = Server::Postgres.within(LOOK_LIMIT, heartbeat::is_any_worker_running(&app.stores.ledger));
            let (mut faults, worker) = tokio::join!(app.stores.faults_but_kafkas(), worker);
            // Workers that start with the gateway get time to show.
            if matches!(worker, Ok(None | Some(false))) && app.started_at.elapsed() >= heartbeat::ABSENT_AFTER {
                faults.push("no worker is running".into());
            }
            faults
        });
        let (mut faults, kafka) = tokio::join!(others, self.kafka.or(ASK_KAFKA_EVERY, app.stores.kafka_fault()));
        faults.extend(kafka);
        faults
    }
}
