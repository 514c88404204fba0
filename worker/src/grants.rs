//! Runs bulk grants, a few pages at a time. A job that fails is dropped, and taken up again when its job lease lapses.

use std::sync::Arc;
use std::time::Duration;

use firstcome_common::grant::{self, Grant, page, schedule};
use firstcome_common::ledger::job_lease;
use firstcome_common::{Result, Server, Stores};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use crate::backlog::Backlog;
use crate::metrics::note_failure;

const JOBS_AT_ONCE: usize = 4;
/// Enough to keep the ledger busy, and few enough that a live claim never queues long behind them.
const PAGES_AT_ONCE: usize = 3;
/// After this many it looks whether the job was cancelled.
const PAGES_PER_ROUND: usize = 60;
const PAGE_LIMIT: Duration = Duration::from_secs(120);
/// Before each page, at most, for a backlog of claims.
const PAGE_WAIT: Duration = Duration::from_secs(2);

pub struct Granter {
    stores: Stores,
    backlog: Arc<Backlog>,
    room: Arc<Semaphore>,
}

impl Granter {
    pub fn new(stores: Stores, backlog: Arc<Backlog>) -> Self {
        Self { stores, backlog, room: Arc::new(Semaphore::new(JOBS_AT_ONCE)) }
    }

    pub async fn run_once(&self) -> Result<()> {
        while let Ok(room) = self.room.clone().try_acquire_owned()
            && let Some(grant) = schedule::take(&self.stores.ledger).await?
        {
            let (stores, backlog) = (self.stores.clone(), self.backlog.clone());
            tokio::spawn(async move {
                let renew = || schedule::renew_job_lease(&stores.ledger, &grant);
                let outcome = job_lease::keep(renew, run(&stores, &backlog, &grant)).await;
                match outcome {
                    Ok(()) => tracing::info!(campaign = %grant.campaign, grant = %grant.id, "a grant has ended"),
                    Err(error) => note_failure("running a grant", &error),
                }
                drop(room);
            });
        }
        Ok(())
    }
}

async fn run(stores: &Stores, backlog: &Backlog, grant: &Grant) -> Result<()> {
    loop {
        let pages = grant::pages_left(&stores.ledger, grant).await?;
        if pages.is_empty() {
            return Ok(());
        }
        let paced = stream::iter(pages).take(PAGES_PER_ROUND).then(|number| async move {
            backlog.wait(PAGE_WAIT).await;
            number
        });
        let runs =
            paced.boxed().map(|number| Server::Postgres.within(PAGE_LIMIT, page::run(stores, grant, number)).boxed());
        runs.buffer_unordered(PAGES_AT_ONCE).try_collect::<()>().await?;
    }
}
