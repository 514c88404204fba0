//! Changes an inventory.

use std::collections::HashSet;

use super::book::Outcome;
use super::hold::{Line, check_lines};
use super::locked::LockedInventory;
use super::request::Request;
use super::store::{self, Moment};
use super::{Edit, Inventory, Item, plan};
use crate::Result;
use crate::changes;
use crate::connect::postgres::sql;
use crate::draw::DrawState;
use crate::error::despite_failures;
use crate::event::{self, EventType};
use crate::ids::InventoryId;
use crate::ledger::Ledger;

/// Decides requests that wait together. With a waiting list, that is served between those which can free stock and
/// those which take it.
pub async fn decide(ledger: &Ledger, id: &InventoryId, requests: &[Request]) -> Result<Vec<Outcome>> {
    let mut locked = LockedInventory::open(ledger, id).await?;
    let has_list = locked.moment.inventory.list.is_some();
    let is_early = |request: &&Request| has_list && request.take().is_none();
    let (early, late): (Vec<_>, Vec<_>) = requests.iter().partition(is_early);

    let mut early = locked.decide_each(&early, |book, request| book.decide(request)).await?.into_iter();
    let mut locked = locked.served(ledger).await?;
    let mut late = locked.decide_each(&late, |book, request| book.decide(request)).await?.into_iter();
    // Taking stock makes no entry fit, but confirming a hold can.
    locked.served_at = locked.moment.inventory.version;
    locked.served(ledger).await?.commit().await?;
    Ok(requests.iter().filter_map(|request| if is_early(&request) { early.next() } else { late.next() }).collect())
}

/// Sets an item's quantity, or adds the item. Returns it, and whether it is new.
pub async fn restock(ledger: &Ledger, id: &InventoryId, mut line: Line) -> Result<(Item, bool)> {
    check_lines(std::slice::from_mut(&mut line), 1, 0)?;
    let (mut locked, item) = (LockedInventory::open(ledger, id).await?, line.id.clone());
    plan::check_restock(&mut locked.change, id, &line).await?;
    let stock = |item: &Item| serde_json::json!({ format!("items/{}/quantity", item.id): item.quantity });
    let before = store::items(&mut locked.change, id, HashSet::from([&item])).await?.first().map(stock);
    let (item, is_new) = locked.with_book(Vec::new(), HashSet::from([&item]), |book| book.restock(line)).await??;
    changes::log(
        &mut locked.change,
        EventType::InventoryRestocked.as_str(),
        id,
        before.unwrap_or_default(),
        stock(&item),
    )
    .await?;
    let data = serde_json::json!({ "inventory": id, "item": item });
    event::announce(&mut locked.change, EventType::InventoryRestocked, id, data).await?;
    locked.served(ledger).await?.commit().await.map(|()| (item, is_new))
}

pub async fn pause(ledger: &Ledger, id: &InventoryId, paused: bool) -> Result<Inventory> {
    let mut locked = LockedInventory::open(ledger, id).await?;
    if std::mem::replace(&mut locked.moment.inventory.paused, paused) != paused {
        let kind = if paused { EventType::InventoryPaused } else { EventType::InventoryResumed };
        locked.moment.inventory.save(&mut locked.change, kind).await?;
    }
    let inventory = locked.moment.inventory.clone();
    locked.served(ledger).await?.commit().await.map(|()| inventory)
}

pub async fn edit(ledger: &Ledger, id: &InventoryId, edit: &Edit) -> Result<Inventory> {
    let mut locked = LockedInventory::open(ledger, id).await?;
    let may_redraw = locked.moment.inventory.is_undrawn() && {
        let draw = locked.draw().await?;
        draw.state == DrawState::Open && draw.entries == 0
    };
    // Under other limits, any entry may fit.
    locked.put_off_serving().await?;
    let LockedInventory { change, moment: Moment { inventory, .. }, .. } = &mut locked;
    inventory.rules = edit.applied_to(inventory, may_redraw)?;
    inventory.revision = change.next_revision().await?;
    inventory.save(change, EventType::InventoryUpdated).await?;
    let inventory = inventory.clone();
    locked.commit().await?;
    catch_up(ledger, id).await.map(|()| inventory)
}

pub(super) async fn catch_up(ledger: &Ledger, id: &InventoryId) -> Result<()> {
    LockedInventory::open(ledger, id).await?.commit().await
}

/// For inventories that nobody is using, so that their offers and events go out on time.
pub async fn catch_up_everywhere(ledger: &Ledger) -> Result<()> {
    let due = sqlx::query_scalar(sql!(
        "SELECT inventory FROM holds WHERE state = 'held' AND expires_at <= now()
         UNION SELECT id FROM inventories WHERE (list -> 'is_unserved')::boolean AND NOT paused
             AND tstzrange((rules ->> 'opens_at')::timestamptz, (rules ->> 'closes_at')::timestamptz) @> now()"
    ));
    let due = due.fetch_all(ledger.pool()?).await?;
    despite_failures(due.iter().map(|id| catch_up(ledger, id)).collect()).await
}
