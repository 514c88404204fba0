//! The gateway's queues for each inventory that is in use.
//!
//! Requests that wait together are decided in one transaction. While an inventory is refusing for lack of
//! stock, new holds first pass its mirror, so that a crowd of losers does not stand in the winners' queue.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use firstcome_common::ids::{InventoryId, ItemId, Label};
use firstcome_common::inventory::book::{Denial, Outcome};
use firstcome_common::inventory::mirror::Mirror;
use firstcome_common::inventory::plan::{self, PlannedItem};
use firstcome_common::inventory::request::{Request, Take};
use firstcome_common::inventory::{InventoryState, trade, waiting};
use firstcome_common::ledger::Ledger;
use firstcome_common::sha256;
use firstcome_common::text::json;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::batcher::Batcher;
use crate::problem::{Problem, Result};
use crate::seat_map::{Plan, SeatMap};

const SCARCE_FOR: Duration = Duration::from_secs(2);
const FORGET_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct InventoryQueues(Mutex<HashMap<InventoryId, (Instant, Arc<InventoryQueue>)>>);

pub struct InventoryQueue {
    trades: Batcher<Request, Outcome>,
    screen: Batcher<Take, Result<Take, Denial>>,
    pub waiting: Batcher<waiting::Request, waiting::Outcome>,
    /// `None` for a section that it lacks.
    maps: Batcher<Option<Label>, Option<SeatMap>>,
    inventory: Arc<Inventory>,
    short_at: Mutex<Option<Instant>>,
}

struct Inventory {
    ledger: Ledger,
    id: InventoryId,
    /// With the map of all, and of each section that is asked for.
    mirror: tokio::sync::Mutex<(Mirror, HashMap<Option<Label>, SeatMap>)>,
    plan: OnceCell<KnownPlan>,
}

struct KnownPlan {
    answer: SeatMap,
    sections: HashMap<Label, BTreeSet<ItemId>>,
}

impl InventoryQueues {
    pub fn of(&self, ledger: &Ledger, id: &InventoryId) -> Arc<InventoryQueue> {
        let mut queues = self.0.lock();
        let (used_at, queue) =
            queues.entry(id.clone()).or_insert_with(|| (Instant::now(), InventoryQueue::new(ledger, id)));
        *used_at = Instant::now();
        queue.clone()
    }

    pub async fn forget_idle(&self) {
        loop {
            tokio::time::sleep(FORGET_AFTER).await;
            self.0.lock().retain(|_, (used_at, _)| used_at.elapsed() < FORGET_AFTER);
        }
    }
}

impl InventoryQueue {
    fn new(ledger: &Ledger, id: &InventoryId) -> Arc<Self> {
        let mirror = (Mirror::new(id.clone()), HashMap::new()).into();
        let inventory = Arc::new(Inventory { ledger: ledger.clone(), id: id.clone(), mirror, plan: OnceCell::new() });
        Arc::new(Self {
            trades: Batcher::on(inventory.clone(), Inventory::trade),
            screen: Batcher::on(inventory.clone(), Inventory::screen),
            waiting: Batcher::on(inventory.clone(), Inventory::wait),
            maps: Batcher::on(inventory.clone(), Inventory::render),
            inventory,
            short_at: Mutex::default(),
        })
    }

    pub async fn decide(&self, request: Request) -> Result<Outcome> {
        let is_scarce = self.short_at.lock().is_some_and(|at| at.elapsed() < SCARCE_FOR);
        let hopeful = match request {
            Request::Take(take) if is_scarce => self.screen.ask(take).await?.map(Request::Take),
            request => Ok(request),
        };
        let outcome = match hopeful {
            Ok(request) => self.trades.ask(request).await?,
            Err(denial) => Err(denial),
        };
        if matches!(outcome, Err(Denial::Short(_) | Denial::NotOpen(_) | Denial::Undrawn)) {
            *self.short_at.lock() = Some(Instant::now());
        }
        Ok(outcome)
    }

    pub async fn map(&self, section: Option<Label>) -> Result<SeatMap> {
        self.maps.ask(section).await?.ok_or_else(|| Problem::not_found("the inventory's plan has no such section"))
    }

    pub async fn plan(&self) -> Result<SeatMap> {
        Ok(self.inventory.plan().await?.answer.clone())
    }

    pub async fn has_stock(&self) -> Result<bool> {
        let (mirror, _) = &mut *self.inventory.mirror.lock().await;
        Ok(mirror.refresh(&self.inventory.ledger).await?.0 != InventoryState::Closed && mirror.total > 0)
    }
}

impl Inventory {
    async fn plan(&self) -> firstcome_common::Result<&KnownPlan> {
        let read = async || {
            let (items, mut sections) = (plan::read(&self.ledger, &self.id).await?, HashMap::<_, BTreeSet<_>>::new());
            for PlannedItem { id, seat } in &items {
                seat.section
                    .iter()
                    .for_each(|section| _ = sections.entry(section.clone()).or_default().insert(id.clone()));
            }
            let plan = Plan { id: self.id.clone(), items };
            let tag = format!(r#""{}""#, hex::encode(&sha256(json(&plan))[..8]));
            Ok(KnownPlan { answer: SeatMap::fixed(tag, &plan), sections })
        };
        self.plan.get_or_try_init(read).await
    }

    async fn wait(self: Arc<Self>, requests: Vec<waiting::Request>) -> firstcome_common::Result<Vec<waiting::Outcome>> {
        waiting::act(&self.ledger, &self.id, &requests).await
    }

    async fn trade(self: Arc<Self>, requests: Vec<Request>) -> firstcome_common::Result<Vec<Outcome>> {
        trade::decide(&self.ledger, &self.id, &requests).await
    }

    async fn screen(self: Arc<Self>, takes: Vec<Take>) -> firstcome_common::Result<Vec<Result<Take, Denial>>> {
        let denials = self.mirror.lock().await.0.screen(&self.ledger, &takes).await?;
        Ok(takes.into_iter().zip(denials).map(|(take, denial)| denial.map_or(Ok(take), Err)).collect())
    }

    async fn render(self: Arc<Self>, asked: Vec<Option<Label>>) -> firstcome_common::Result<Vec<Option<SeatMap>>> {
        let ((mirror, maps), mut refreshed) = (&mut *self.mirror.lock().await, None);
        for section in HashSet::<_>::from_iter(&asked) {
            let only = match section {
                Some(section) => Some(self.plan().await?.sections.get(section)),
                None => None,
            };
            if only == Some(None) || maps.get(section).is_some_and(SeatMap::is_recent) {
                continue;
            }
            let (state, version) = match refreshed {
                Some(known) => known,
                None => *refreshed.insert(mirror.refresh(&self.ledger).await?),
            };
            let map = maps.entry(section.clone()).or_default();
            match only.flatten() {
                Some(ids) => {
                    map.render(&self.id, state, version, ids.iter().filter_map(|id| mirror.available.get_key_value(id)))
                }
                None => map.render(&self.id, state, version, &mirror.available),
            }
        }
        Ok(asked.iter().map(|section| maps.get(section).cloned()).collect())
    }
}
