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
use firstcome_common::{Result, Server, Stores};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::backlog::Backlog;

/// With more live campaigns than this, a round takes several steps and the load stays the same.
const CAMPAIGNS_PER_STEP: i64 = 250;
const GATES_AT_ONCE: usize = 16;
/// Each is of up to a step's campaigns, and mostly waits for the epoch lease.
const REBUILDS_AT_ONCE: usize = 64;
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

    /// Goes on to the next campaigns at once for as long as it finds gates to rebuild.
    pub async fn run_once(&self) -> Result<()> {
        let Stores { ledger, gates, .. } = &self.stores;
        ledger.check().await?;
        loop {
            // A Redis that cannot tell is reported by the looks at its gates.
            let asked = gates.take_asked(CAMPAIGNS_PER_STEP).await.unwrap_or_default();
            if !asked.is_empty() {
                self.see_to_all(store::live_among(ledger, &asked).await?).await?;
            }
            let paging = Paging::walk(self.cursor.lock().clone(), CAMPAIGNS_PER_STEP);
            let page = store::list_live(ledger, &paging).await?;
            self.cursor.lock().clone_from(&page.next_cursor);
            if !self.see_to_all(page.data).await? || page.next_cursor.is_none() {
                return Ok(());
            }
        }
    }

    /// Returns whether any needs a rebuild. One gate's failure does not keep the others from being seen to.
    async fn see_to_all(&self, campaigns: Vec<Campaign>) -> Result<bool> {
        let idle = campaigns.into_iter().filter(|campaign| !campaign.progress.rebuilding);
        let looks = stream::iter(idle).map(|campaign| async { (self.see_to(&campaign).await, campaign) });
        let (mut wrong, mut failure) = (Vec::new(), None);
        for (outcome, campaign) in looks.buffer_unordered(GATES_AT_ONCE).collect::<Vec<_>>().await {
            match outcome {
                Ok(why) => wrong.extend(why.map(|why| (campaign, why))),
                Err(error) => failure = Some(error),
            }
        }
        let found_any = !wrong.is_empty();
        // With no room now, the next round comes back to them.
        if found_any && let Ok(room) = self.rebuilds.clone().try_acquire_owned() {
            tokio::spawn(rebuild_all(self.stores.clone(), wrong, room));
        }
        failure.map_or(Ok(found_any), Err)
    }

    /// Returns why it needs a rebuild, if it does.
    async fn see_to(&self, campaign: &Campaign) -> Result<Option<String>> {
        let stores = &self.stores;
        let gate = match diagnose::at_a_glance(campaign, stores.gates.inspect(&campaign.id).await?) {
            Ok(gate) => gate,
            Err(why) => return Ok(Some(why)),
        };
        self.backlog.note(gate.admitted - campaign.progress.issued);
        if gate.revision < campaign.rules.revision {
            // An edit was cut short between the ledger and the gate.
            stores.gates.update(&campaign.id, &campaign.rules).await?;
        }
        if let Some(earlier) = self.ahead_since_grace(campaign, gate) {
            if gate.unpublished > 0 {
                let swept = sweep::run_once(stores, campaign, (earlier.epoch, earlier.sequence)).await?;
                if swept > 0 {
                    tracing::info!(campaign = %campaign.id, swept, "published claims that a gateway left behind");
                }
            } else if gate.is_unmoved_since(&earlier) && diagnose::strands_places(stores, campaign, gate).await? {
                match lost_claims::requeue(stores, &campaign.id, gate).await? {
                    0 => return Ok(Some("the gate counts places that will never be coupons".into())),
                    lost => tracing::error!(campaign = %campaign.id, lost, "sending claims again that Kafka lost"),
                }
            }
        } else if archive::is_due(campaign, &gate) && archive::unless_overtaken(stores, campaign).await? {
            tracing::info!(campaign = %campaign.id, "archived");
        }
        Ok(None)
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
}

async fn rebuild_all(stores: Stores, wrong: Vec<(Campaign, String)>, _room: OwnedSemaphorePermit) {
    let reasons: HashMap<_, _> = wrong.iter().map(|(campaign, why)| (campaign.id.clone(), why.clone())).collect();
    let (began, campaigns) = (Instant::now(), Vec::from_iter(wrong.into_iter().map(|(campaign, _)| campaign)));
    let outcomes = Server::Postgres.within(REBUILD_LIMIT, rebuild::unless_overtaken(&stores, &campaigns)).await;
    for outcome in outcomes.unwrap_or_else(|error| vec![Err(error)]) {
        crate::metrics::count_rebuild(outcome.is_ok());
        match outcome {
            Ok(Campaign { id, progress, .. }) => {
                let (holders, took) = (progress.issued, began.elapsed());
                tracing::warn!(campaign = %id, holders, ?took, "rebuilt, because {}", reasons[&id]);
            }
            Err(error) => {
                let (first, count) = (&campaigns[0].id, campaigns.len());
                tracing::warn!(campaign = %first, count, "rebuilding, because {}: {error}", reasons[first]);
            }
        }
    }
}
