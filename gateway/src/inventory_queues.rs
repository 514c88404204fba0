//! The gateway's queues for each inventory that is in use.
//!
//! Requests that wait together are decided in one transaction. While an inventory is refusing for lack of
//! stock, new holds first pass its mirror, so that a crowd of losers does not stand in the winners' queue.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use firstcome_common::ids::InventoryId;
use firstcome_common::inventory::book::{Denial, Outcome};
use firstcome_common::inventory::hold::{Request, Take};
use firstcome_common::inventory::mirror::Mirror;
use firstcome_common::inventory::trade;
use firstcome_common::ledger::Ledger;
use parking_lot::Mutex;

use crate::batcher::Batcher;
use crate::problem::Result;
use crate::seat_map::SeatMap;

const SCARCE_FOR: Duration = Duration::from_secs(2);
const FORGET_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct InventoryQueues(Mutex<HashMap<InventoryId, (Instant, Arc<InventoryQueue>)>>);

pub struct InventoryQueue {
    trades: Batcher<Request, Outcome>,
    screen: Batcher<Take, Result<Take, Denial>>,
    maps: Batcher<(), SeatMap>,
    short_at: Mutex<Option<Instant>>,
}

struct Inventory {
    ledger: Ledger,
    id: InventoryId,
    mirror: tokio::sync::Mutex<(Mirror, SeatMap)>,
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
        let mirror = (Mirror::new(id.clone()), SeatMap::default()).into();
        let inventory = Arc::new(Inventory { ledger: ledger.clone(), id: id.clone(), mirror });
        Arc::new(Self {
            trades: Batcher::on(inventory.clone(), Inventory::trade),
            screen: Batcher::on(inventory.clone(), Inventory::screen),
            maps: Batcher::on(inventory, Inventory::draw),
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
        if matches!(outcome, Err(Denial::Short(_) | Denial::NotOpen(_))) {
            *self.short_at.lock() = Some(Instant::now());
        }
        Ok(outcome)
    }

    pub async fn map(&self) -> Result<SeatMap> {
        self.maps.ask(()).await
    }
}

impl Inventory {
    async fn trade(self: Arc<Self>, requests: Vec<Request>) -> firstcome_common::Result<Vec<Outcome>> {
        trade::decide(&self.ledger, &self.id, &requests).await
    }

    async fn screen(self: Arc<Self>, takes: Vec<Take>) -> firstcome_common::Result<Vec<Result<Take, Denial>>> {
        let denials = self.mirror.lock().await.0.screen(&self.ledger, &takes).await?;
        Ok(takes.into_iter().zip(denials).map(|(take, denial)| denial.map_or(Ok(take), Err)).collect())
    }

    async fn draw(self: Arc<Self>, waiters: Vec<()>) -> firstcome_common::Result<Vec<SeatMap>> {
        let (mirror, map) = &mut *self.mirror.lock().await;
        if !map.is_recent() {
            let (state, version) = mirror.refresh(&self.ledger).await?;
            map.draw(&self.id, state, version, &mirror.available);
        }
        Ok(vec![map.clone(); waiters.len()])
    }
}
