//! Looks at every live gate in turn, and sweeps, rebuilds or archives it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use firstcome_common::campaign::{Campaign, store};
use firstcome_common::claim::sweep;
use firstcome_common::gate::OpenGate;
use firstcome_common::ids::CampaignId;
use firstcome_common::ledger::relay;
use firstcome_common::page::Paging;
use firstcome_common::rebuild::{self, archive, diagnose, lost_claims};
use firstcome_common::time::{self, Time};
use firstcome_common::{Result, Server, Stores, steering};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::backlog::Backlog;
use crate::metrics::note_failure;

/// With more live campaigns than this, a round takes several steps and the load stays the same.
const CAMPAIGNS_PER_STEP: i64 = rebuild::BATCH as i64;
const GATES_AT_ONCE: usize = 16;
/// Each is of up to a step's campaigns, and mostly waits for the epoch lease.
const REBUILDS_AT_ONCE: usize = 64;
const REBUILD_LIMIT: Duration = Duration::from_secs(3600);
/// A gateway publishes and clears a claim well within this.
const GRACE: Duration = Duration::from_secs(1);

pub struct GateWatch {
    stores: Stores,
    backlog: Arc<Backlog>,
    round: Mutex<Round>,
    /// Gates that were ahead of the ledger, as they were then.
    ahead: Mutex<HashMap<CampaignId, (Instant, OpenGate)>>,
    rebuilds: Arc<Semaphore>,
}

/// One look at every live gate.
#[derive(Default)]
struct Round {
    cursor: Option<String>,
    began: Option<Time>,
    /// Those that were not seen level with the ledger.
    busy: Vec<CampaignId>,
}

impl GateWatch {
    pub fn new(stores: Stores, backlog: Arc<Backlog>) -> Self {
        Self {
            stores,
            backlog,
            round: Mutex::default(),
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
                self.see_to_all(store::live_among(ledger, &asked).await?).await;
            }
            self.round.lock().began.get_or_insert_with(time::now);
            let paging = Paging::walk(self.round.lock().cursor.clone(), CAMPAIGNS_PER_STEP);
            let page = store::list_live(ledger, &paging).await?;
            let found_any = self.see_to_all(page.data).await;
            if page.next_cursor.is_none() {
                let Round { began, busy, .. } = std::mem::take(&mut *self.round.lock());
                return gates.note_scan(began.unwrap_or_default(), &busy).await;
            }
            self.round.lock().cursor = page.next_cursor;
            if !found_any {
                return Ok(());
            }
        }
    }

    /// Returns whether any needs a rebuild. One gate's failure does not keep the others from being seen to.
    async fn see_to_all(&self, campaigns: Vec<Campaign>) -> bool {
        let looks = stream::iter(campaigns).map(|campaign| async { (self.see_to(&campaign).await, campaign) });
        let mut wrong = Vec::new();
        for (outcome, campaign) in looks.buffer_unordered(GATES_AT_ONCE).collect::<Vec<_>>().await {
            if !matches!(outcome, Ok(None))
                || campaign.progress.rebuilding
                || self.ahead.lock().contains_key(&campaign.id)
            {
                self.round.lock().busy.push(campaign.id.clone());
            }
            match outcome {
                Ok(why) => wrong.extend(why.map(|why| (campaign, why))),
                Err(error) => note_failure("watching the gates", &error),
            }
        }
        let found_any = !wrong.is_empty();
        // With no room now, the next round comes back to them.
        if found_any && let Ok(room) = self.rebuilds.clone().try_acquire_owned() {
            tokio::spawn(rebuild_all(self.stores.clone(), wrong, room));
        }
        found_any
    }

    /// Returns why it needs a rebuild, if it does.
    async fn see_to(&self, campaign: &Campaign) -> Result<Option<String>> {
        let stores = &self.stores;
        if campaign.progress.rebuilding {
            return Ok(None);
        }
        let gate = match diagnose::at_a_glance(campaign, stores.gates.inspect(&campaign.id).await?) {
            Ok(gate) => gate,
            Err(why) => return Ok(Some(why)),
        };
        self.backlog.note(gate.admitted - campaign.progress.issued);
        if campaign.rules.relayed_stock.is_some() && relay::delay(&stores.ledger).await? < GRACE {
            steering::release_stock(stores, campaign.clone()).await?;
        } else if gate.revision < campaign.rules.revision {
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
        if gate.is_level_with(campaign.progress.issued) {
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
