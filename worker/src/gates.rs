//! Looks at every live gate in turn, and sweeps, rebuilds or archives it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use firstcome_common::campaign::{Campaign, store};
use firstcome_common::claim::sweep;
use firstcome_common::gate::OpenGate;
use firstcome_common::ids::CampaignId;
use firstcome_common::page::Paging;
use firstcome_common::rebuild::{self, archive, diagnose, lost_claims};
use firstcome_common::{Result, Stores};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::backlog::Backlog;

/// With more live campaigns than this, a round takes several steps and the load stays the same.
const CAMPAIGNS_PER_STEP: i64 = 250;
const GATES_AT_ONCE: usize = 16;
/// A rebuild mostly waits for the epoch lease.
const REBUILDS_AT_ONCE: usize = 250;
const REBUILD_LIMIT: Duration = Duration::from_secs(3600);
/// A gateway publishes and clears a claim well within this.
const GRACE: Duration = Duration::from_secs(1);

pub struct GateWatch {
    stores: Stores,
    backlog: Arc<Backlog>,
    cursor: Mutex<Option<String>>,
    /// Gates that were ahead of the ledger, as they were then.
    ahead: Mutex<HashMap<CampaignId, (Instant, OpenGate)>>,
    rebuilds: Arc<Semaphore>,
}

impl GateWatch {
    pub fn new(stores: Stores, backlog: Arc<Backlog>) -> Self {
        Self {
            stores,
            backlog,
            cursor: Mutex::default(),
            ahead: Mutex::default(),
            rebuilds: Arc::new(Semaphore::new(REBUILDS_AT_ONCE)),
        }
    }

    /// One gate's failure does not keep the others from being seen to.
    pub async fn run_once(&self) -> Result<()> {
        self.stores.ledger.check().await?;
        let paging = Paging::walk(self.cursor.lock().clone(), CAMPAIGNS_PER_STEP);
        let page = store::list_live(&self.stores.ledger, &paging).await?;
        *self.cursor.lock() = page.next_cursor;

        let idle = page.data.into_iter().filter(|campaign| !campaign.progress.rebuilding);
        let outcomes: Vec<_> =
            stream::iter(idle).map(|campaign| self.see_to(campaign)).buffer_unordered(GATES_AT_ONCE).collect().await;
        outcomes.into_iter().collect()
    }

    async fn see_to(&self, campaign: Campaign) -> Result<()> {
        let stores = &self.stores;
        let gate = match diagnose::at_a_glance(&campaign, stores.gates.inspect(&campaign.id).await?) {
            Ok(gate) => gate,
            Err(why) => {
                self.rebuild(campaign, why);
                return Ok(());
            }
        };
        self.backlog.note(gate.admitted - campaign.progress.issued);
        if gate.revision < campaign.rules.revision {
            // An edit was cut short between the ledger and the gate.
            stores.gates.update(&campaign.id, &campaign.rules).await?;
        }
        if let Some(earlier) = self.ahead_since_grace(&campaign, gate) {
            if gate.unpublished > 0 {
                let swept = sweep::run_once(stores, &campaign, (earlier.epoch, earlier.sequence)).await?;
                if swept > 0 {
                    tracing::info!(campaign = %campaign.id, swept, "published claims that a gateway left behind");
                }
            } else if gate.is_unmoved_since(&earlier) && diagnose::strands_places(stores, &campaign, gate).await? {
                match lost_claims::requeue(stores, &campaign.id, gate).await? {
                    0 => self.rebuild(campaign, "the gate counts places that will never be coupons".into()),
                    lost => tracing::error!(campaign = %campaign.id, lost, "sending claims again that Kafka lost"),
                }
            }
        } else if archive::is_due(&campaign, &gate) && archive::unless_overtaken(stores, &campaign).await? {
            tracing::info!(campaign = %campaign.id, "archived");
        }
        Ok(())
    }

    /// The gate as it was at least [`GRACE`] ago, if it has been ahead of the ledger since.
    fn ahead_since_grace(&self, campaign: &Campaign, gate: OpenGate) -> Option<OpenGate> {
        let mut ahead = self.ahead.lock();
        if gate.is_drained() && gate.admitted == campaign.progress.issued {
            ahead.remove(&campaign.id);
            return None;
        }
        let mark = ahead.entry(campaign.id.clone()).or_insert((Instant::now(), gate));
        let (_, earlier) = (mark.0.elapsed() >= GRACE).then(|| std::mem::replace(mark, (Instant::now(), gate)))?;
        (earlier.epoch == gate.epoch).then_some(earlier)
    }

    /// With no room now, the next round comes back to it.
    fn rebuild(&self, campaign: Campaign, why: String) {
        let Ok(room) = self.rebuilds.clone().try_acquire_owned() else { return };
        let stores = self.stores.clone();
        tokio::spawn(async move {
            let (began, id) = (Instant::now(), &campaign.id);
            let outcome = tokio::time::timeout(REBUILD_LIMIT, rebuild::unless_overtaken(&stores, &campaign)).await;
            if !matches!(outcome, Ok(Ok(None))) {
                crate::metrics::count_rebuild(matches!(outcome, Ok(Ok(_))));
            }
            match outcome {
                Ok(Ok(None)) => {}
                Ok(Ok(Some(rebuilt))) => {
                    let (holders, took) = (rebuilt.progress.issued, began.elapsed());
                    tracing::warn!(campaign = %id, holders, ?took, "rebuilt, because {why}");
                }
                Ok(Err(error)) => tracing::warn!(campaign = %id, "rebuilding, because {why}: {error}"),
                Err(_) => tracing::warn!(campaign = %id, "rebuilding, because {why}: out of time"),
            }
            drop(room);
        });
    }
}
