//! Changes an inventory under its lock. Whoever takes the lock first ends the holds that are overdue, so
//! a hold is free at its deadline whether or not a worker runs.

use std::collections::HashSet;

use super::book::{Book, Outcome};
use super::hold::{Hold, Line, MAX_LINES, Request, check_lines};
use super::store::{self, Moment};
use super::{Inventory, Item};
use crate::Result;
use crate::connect::postgres::sql;
use crate::event::{self, EventType};
use crate::ids::{InventoryId, ItemId};
use crate::ledger::{Change, Ledger};

/// Keeps the largest such fact well inside a Kafka record.
const LINES_PER_FACT: usize = 1000;
const EXPIRE_AT_ONCE: usize = 1000;

struct LockedInventory {
    change: Change,
    moment: Moment,
}

impl LockedInventory {
    async fn lock(ledger: &Ledger, id: &InventoryId) -> Result<Self> {
        let mut change = ledger.change().await?;
        Ok(Self { moment: store::lock(&mut change, id).await?, change })
    }

    /// Locks the inventory, and ends its overdue holds.
    async fn open(ledger: &Ledger, id: &InventoryId) -> Result<Self> {
        loop {
            let mut locked = Self::lock(ledger, id).await?;
            let overdue = store::overdue(&mut locked.change, &locked.moment, EXPIRE_AT_ONCE).await?;
            for holds in overdue.chunks(holds_per_fact(&overdue)) {
                let mut book = locked.book(holds.to_vec(), HashSet::new()).await?;
                book.expire_overdue();
                locked.record(&mut book).await?;
            }
            if overdue.len() < EXPIRE_AT_ONCE {
                return Ok(locked);
            }
            // However many there are, a caller that runs out of time keeps what it has done.
            locked.change.commit().await?;
        }
    }

    async fn book(&mut self, holds: Vec<Hold>, asked: HashSet<&ItemId>) -> Result<Book> {
        let Moment { inventory, now } = self.moment.clone();
        let mut ids = asked;
        ids.extend(holds.iter().flat_map(|hold| &hold.items).map(|line| &line.id));
        let items = store::items(&mut self.change, &inventory.id, ids).await?;
        Ok(Book::new(inventory, now, items, holds))
    }

    async fn record(&mut self, book: &mut Book) -> Result<()> {
        let Some(traded) = book.take_changes() else { return Ok(()) };
        self.moment.inventory.version = traded.version;
        self.change.record(&traded).await
    }
}

fn holds_per_fact(holds: &[Hold]) -> usize {
    LINES_PER_FACT / holds.iter().map(|hold| hold.items.len()).max().unwrap_or(MAX_LINES)
}

/// Decides the requests in order, in one transaction.
pub async fn decide(ledger: &Ledger, id: &InventoryId, requests: &[Request]) -> Result<Vec<Outcome>> {
    let mut locked = LockedInventory::open(ledger, id).await?;
    let holds = store::holds_for(&mut locked.change, &locked.moment.inventory, requests).await?;
    let mut asked = HashSet::new();
    for request in requests {
        if let Request::Take(take) = request {
            asked.extend(take.lines.iter().map(|line| &line.id));
        }
    }
    let mut book = locked.book(holds, asked).await?;

    let mut outcomes = Vec::with_capacity(requests.len());
    for request in requests {
        outcomes.push(book.decide(request));
        if book.unrecorded_lines() >= LINES_PER_FACT {
            locked.record(&mut book).await?;
        }
    }
    locked.record(&mut book).await?;
    locked.change.commit().await?;
    Ok(outcomes)
}

/// Sets an item's quantity, or adds the item. Returns it, and whether it is new.
pub async fn restock(ledger: &Ledger, id: &InventoryId, mut line: Line) -> Result<(Item, bool)> {
    check_lines(std::slice::from_mut(&mut line), 1, 0)?;
    let mut locked = LockedInventory::open(ledger, id).await?;
    let mut book = locked.book(Vec::new(), HashSet::from([&line.id])).await?;
    let (item, is_new) = book.restock(line)?;
    locked.record(&mut book).await?;
    let data = serde_json::json!({ "inventory": id, "item": item });
    event::announce(&mut locked.change, EventType::InventoryRestocked, id, data).await?;
    locked.change.commit().await?;
    Ok((item, is_new))
}

pub async fn pause(ledger: &Ledger, id: &InventoryId, paused: bool) -> Result<Inventory> {
    let LockedInventory { mut change, moment: Moment { mut inventory, .. } } =
        LockedInventory::open(ledger, id).await?;
    if std::mem::replace(&mut inventory.paused, paused) != paused {
        inventory
            .save(&mut change, if paused { EventType::InventoryPaused } else { EventType::InventoryResumed })
            .await?;
    }
    change.commit().await?;
    Ok(inventory)
}

pub(super) async fn expire(ledger: &Ledger, id: &InventoryId) -> Result<()> {
    LockedInventory::open(ledger, id).await?.change.commit().await
}

/// Ends the overdue holds of inventories that nobody is using, so that their events go out on time.
pub async fn expire_everywhere(ledger: &Ledger) -> Result<()> {
    let due =
        sqlx::query_scalar(sql!("SELECT DISTINCT inventory FROM holds WHERE state = 'held' AND expires_at <= now()"));
    for id in due.fetch_all(ledger.pool()?).await? {
        expire(ledger, &id).await?;
    }
    Ok(())
}
