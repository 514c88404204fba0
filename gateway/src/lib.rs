//! Firstcome's HTTP API. It keeps no state of its own that matters, so run as many as you like.

mod admission;
mod api;
mod auth;
mod batcher;
mod compressed;
mod durable;
mod export;
mod extract;
mod headers;
mod inventory_queues;
mod metrics;
mod openapi;
mod outcomes;
pub mod pages;
mod parse_errors;
mod problem;
mod rendered;
mod reply;
mod route_kind;
mod seat_map;
mod server;
mod settings;
mod standby_relay;
mod upload;
mod view;

use std::time::{Duration, Instant};

use anyhow::Context;
use firstcome_common::Stores;
use firstcome_common::webhook::destination::Destinations;
use futures_util::future::BoxFuture;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::admission::Admissions;
use crate::auth::Authenticator;
use crate::inventory_queues::InventoryQueues;
use crate::metrics::Metrics;
use crate::outcomes::Outcomes;
pub use crate::server::listen;
use crate::server::{Cors, Front};
pub use crate::settings::Settings;
use crate::view::View;

/// With the default delay before it, inside the 10 s that Docker allows between SIGTERM and SIGKILL.
const DRAIN_LIMIT: Duration = Duration::from_secs(7);

/// Lives as long as the process, which spares every request a reference count.
type App = &'static Gateway;

struct Gateway {
    stores: Stores,
    view: View,
    authenticator: Authenticator,
    is_public: bool,
    cors: Cors,
    erasures: api::ErasureBatcher,
    admissions: Admissions,
    outcomes: Outcomes,
    gate_readings: api::GateReadings,
    checkout: api::CheckoutBatcher,
    orders: api::OrderBatcher,
    typed_codes: api::TypedCodes,
    draw_entries: api::DrawEntries,
    waiting_rooms: api::queues::WaitingRooms,
    flushes: durable::Flushes,
    inventories: InventoryQueues,
    server_faults: api::ServerFaults,
    metrics: Metrics,
    destinations: Destinations,
    /// Work that must finish even if its client hangs up.
    tasks: TaskTracker,
    started_at: Instant,
    stop_delay: Duration,
    idle_timeout: Duration,
    /// It still serves, but tells balancers and clients to go elsewhere.
    leaving: CancellationToken,
    /// `stop_delay` later: it accepts no connection, and finishes the requests that it has.
    stopping: CancellationToken,
}

/// A gateway that has what its first request needs.
pub struct Started(Front);

pub async fn start(
    stores: Stores,
    settings: &Settings,
    destinations: Destinations,
    registry: &mut Registry,
) -> anyhow::Result<Started> {
    let app: App = Box::leak(Box::new(Gateway {
        authenticator: Authenticator::new(settings).await?,
        cors: Cors::allowing(&settings.cors_origins).await.context("FIRSTCOME_CORS_ORIGINS")?,
        is_public: settings.serve == settings::Serve::Public,
        erasures: api::erasure_batcher(&stores),
        view: View::default(),
        admissions: Admissions::new(settings.max_waiting_claims),
        outcomes: Outcomes::new(&stores),
        gate_readings: api::gate_readings(&stores),
        checkout: api::checkout_batcher(&stores),
        orders: api::order_batcher(&stores),
        typed_codes: api::TypedCodes::new(&stores),
        draw_entries: api::draw_entries(&stores),
        waiting_rooms: Default::default(),
        flushes: durable::Flushes::new(&stores.ledger),
        inventories: InventoryQueues::default(),
        server_faults: Default::default(),
        metrics: Metrics::new(registry),
        destinations,
        tasks: TaskTracker::new(),
        started_at: Instant::now(),
        stop_delay: Duration::from_secs(settings.stop_delay.into()),
        idle_timeout: Duration::from_secs(settings.idle_timeout.get().into()),
        leaving: CancellationToken::new(),
        stopping: CancellationToken::new(),
        stores,
    }));
    let front = Front::new(app, api::router(app));
    tokio::spawn(app.view.follow(&app.stores.ledger));
    tokio::spawn(app.authenticator.upkeep());
    tokio::spawn(app.inventories.forget_idle());
    tokio::spawn(standby_relay::run(&app.stores.ledger));
    app.view.first_poll().await;
    Ok(Started(front))
}

impl Started {
    /// Gives what keeps the gateway from being ready.
    pub fn faults(&self) -> impl Fn() -> BoxFuture<'static, Vec<String>> + Clone + use<> {
        let app = self.0.app;
        move || Box::pin(api::faults(app))
    }

    pub fn also_serving(mut self, routes: axum::Router) -> Self {
        self.0.router = self.0.router.merge(routes);
        self
    }

    /// Serves until `stop` is cancelled, then finishes the requests that it has.
    pub async fn until(self, stop: CancellationToken, listener: TcpListener) {
        let app = self.0.app;
        let leave = async {
            stop.cancelled().await;
            app.leaving.cancel();
            tokio::time::sleep(app.stop_delay).await;
        };
        tokio::select! {
            () = server::serve(listener, Box::leak(Box::new(self.0))) => {}
            () = leave => {}
        }
        app.stopping.cancel();
        app.tasks.close();
        if tokio::time::timeout(DRAIN_LIMIT, app.tasks.wait()).await.is_err() {
            tracing::warn!(unfinished = app.tasks.len(), "stopping now; a worker will publish what is left");
        }
    }
}
