//! Firstcome's HTTP API. It keeps no state of its own that matters, so run as many as you like.

mod admission;
mod api;
mod auth;
mod batcher;
mod export;
mod extract;
mod outcomes;
mod problem;
mod server;
mod settings;
mod upload;
mod view;

use std::time::Duration;

use anyhow::Context;
use firstcome_common::Stores;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::admission::Admissions;
use crate::auth::Authenticator;
use crate::outcomes::Outcomes;
pub use crate::server::listen;
pub use crate::settings::Settings;
use crate::view::View;

/// Inside the 10 s that Docker allows between SIGTERM and SIGKILL.
const DRAIN_LIMIT: Duration = Duration::from_secs(8);

/// Lives as long as the process, which spares every request a reference count.
type App = &'static Gateway;

struct Gateway {
    stores: Stores,
    view: View,
    authenticator: Authenticator,
    admissions: Admissions,
    outcomes: Outcomes,
    head_counts: api::HeadCounts,
    till: api::Till,
    destinations: firstcome_common::webhook::destination::Destinations,
    /// Work that must finish even if its client hangs up.
    tasks: TaskTracker,
    stopping: CancellationToken,
}

/// A gateway that has what its first request needs.
pub struct Started {
    app: App,
    router: axum::Router,
}

pub async fn start(stores: Stores, settings: &Settings) -> anyhow::Result<Started> {
    let app: App = Box::leak(Box::new(Gateway {
        authenticator: Authenticator::new(settings).await?,
        view: View::default(),
        admissions: Admissions::new(settings.max_waiting_claims),
        outcomes: Outcomes::new(&stores),
        head_counts: api::head_counts(&stores),
        till: api::till(&stores),
        destinations: settings.destinations.clone(),
        tasks: TaskTracker::new(),
        stopping: CancellationToken::new(),
        stores,
    }));
    let router = api::router(app, &settings.cors_origins).context("FIRSTCOME_CORS_ORIGINS")?;
    tokio::spawn(app.view.follow(&app.stores.ledger));
    tokio::spawn(app.authenticator.upkeep());
    app.view.first_poll().await;
    Ok(Started { app, router })
}

impl Started {
    /// Serves until `stop` is cancelled, then finishes the requests that it has.
    pub async fn until(self, stop: CancellationToken, listener: TcpListener) {
        let Self { app, router } = self;
        stop.run_until_cancelled(server::serve(listener, router, app)).await;
        app.stopping.cancel();
        app.tasks.close();
        if tokio::time::timeout(DRAIN_LIMIT, app.tasks.wait()).await.is_err() {
            tracing::warn!(unfinished = app.tasks.len(), "stopping now; a worker will publish what is left");
        }
    }
}
