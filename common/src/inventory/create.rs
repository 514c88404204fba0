//! Defines an inventory and its items.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hold::check_lines;
use super::plan::{self, NewItem};
use super::rules::StockDraw;
use super::traded::Traded;
use super::waiting::List;
use super::{HoldRules, Inventory, Item, MAX_HOLD_SECONDS, MAX_ITEMS};
use crate::access::Access;
use crate::campaign::MAX_QUANTITY;
use crate::changes;
use crate::connect::postgres::sql;
use crate::digest::fingerprint;
use crate::draw::{Draw, Subject};
use crate::event::{self, EventType};
use crate::ids::{InventoryId, QueueId};
use crate::ledger::{Change, Ledger};
use crate::text::present;
use crate::time::{self, GivenTime};
use crate::{Error, Result};

const DEFAULT_HOLD_SECONDS: i64 = 420;
/// Keeps the largest such fact well inside a Kafka record.
const ITEMS_PER_FACT: usize = 5000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewInventory {
    id: InventoryId,
    #[schemars(length(min = 1, max = MAX_ITEMS))]
    items: Vec<NewItem>,
    #[serde(default)]
    access: Access,
    opens_at: Option<GivenTime>,
    closes_at: Option<GivenTime>,
    /// 420 unless given.
    #[schemars(range(min = 1, max = MAX_HOLD_SECONDS))]
    hold_seconds: Option<i64>,
    /// From a hold's creation, with all its extensions. A week unless given.
    #[schemars(range(min = 1, max = MAX_HOLD_SECONDS))]
    max_hold_seconds: Option<i64>,
    /// 4 unless given, where access is `users`. `null` means no limit.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_QUANTITY))]
    max_units_per_hold: Option<Option<i64>>,
    /// Live holds. 1 unless given, where access is `users`. `null` means no limit.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_QUANTITY))]
    max_holds_per_user: Option<Option<i64>>,
    /// Held plus sold.
    #[schemars(range(min = 1, max = MAX_QUANTITY))]
    max_units_per_user: Option<i64>,
    /// For an offer to somebody on the waiting list. A day unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_HOLD_SECONDS))]
    offer_seconds: Option<i64>,
    /// A user's token then needs a pass of this queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<QueueId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    draw: Option<StockDraw>,
}

impl NewInventory {
    fn rules(&self) -> Result<HoldRules> {
        let for_users = |limit| (self.access == Access::Users).then_some(limit);
        let max_hold_seconds = self.max_hold_seconds.unwrap_or(MAX_HOLD_SECONDS);
        let rules = HoldRules {
            access: self.access,
            opens_at: self.opens_at.map(GivenTime::get),
            closes_at: self.closes_at.map(GivenTime::get),
            hold_seconds: self.hold_seconds.unwrap_or(DEFAULT_HOLD_SECONDS.min(max_hold_seconds)),
            max_hold_seconds,
            max_units_per_hold: self.max_units_per_hold.unwrap_or(for_users(4)),
            max_holds_per_user: self.max_holds_per_user.unwrap_or(for_users(1)),
            max_units_per_user: self.max_units_per_user,
            offer_seconds: self.offer_seconds,
            queue: self.queue.clone(),
            draw: self.draw.clone(),
        };
        rules.checked(time::now())
    }
}

/// The inventory, and whether this call made it.
pub async fn create(ledger: &Ledger, mut new: NewInventory) -> Result<(Inventory, bool)> {
    let mut lines = Vec::from_iter(new.items.iter().map(NewItem::line));
    check_lines(&mut lines, MAX_ITEMS as usize, 0)?;
    let plan = plan::of(&new.items)?;
    new.items.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    let fingerprint = fingerprint(&new);
    let mut change = ledger.change().await?;
    change.lock_names("inventories", &[&*new.id]).await?;
    match find(&mut change, &new.id).await? {
        Some(existing) if existing.fingerprint == fingerprint => return Ok((existing, false)),
        Some(_) => {
            return Err(Error::Conflict(format!("an inventory `{}` exists, created with other settings", new.id)));
        }
        None => {}
    }

    let (rules, at, item_count) = (new.rules()?, time::now(), new.items.len() as i64);
    for lines in lines.chunks(ITEMS_PER_FACT) {
        let items = lines.iter().map(|line| Item::new(line.id.clone(), line.quantity)).collect();
        let stocked = Traded { inventory: new.id.clone(), version: 0, item_count, at, items, moves: Vec::new() };
        change.record(&stocked).await?;
    }
    plan::record(&mut change, &new.id, &plan).await?;
    let list = rules.draw.is_some().then(|| List { is_undrawn: true, ..List::default() });
    if list.is_some() {
        Draw::open(&mut change, &Subject::Inventory(new.id.clone())).await?;
    }
    // Last, so that a replay which ends among the items shows no inventory at all.
    let revision = change.next_revision().await?;
    let inventory = Inventory {
        id: new.id,
        rules,
        paused: false,
        item_count,
        fingerprint,
        created_at: at,
        revision,
        version: 0,
        list,
    };
    inventory.save(&mut change, EventType::InventoryCreated).await?;
    change.commit().await?;
    Ok((inventory, true))
}

async fn find(change: &mut Change, id: &InventoryId) -> Result<Option<Inventory>> {
    Ok(sqlx::query_as(sql!("SELECT * FROM inventories WHERE id = $1")).bind(id).fetch_optional(&mut **change).await?)
}

impl Inventory {
    pub(super) async fn save(&self, change: &mut Change, kind: EventType) -> Result<()> {
        let definition = |inventory: &Self| {
            let mut definition = serde_json::json!(inventory.rules);
            (definition["paused"], definition["items"]) = (inventory.paused.into(), inventory.item_count.into());
            definition
        };
        let before = find(change, &self.id).await?.as_ref().map(definition).unwrap_or_default();
        changes::log(change, kind.as_str(), &self.id, before, definition(self)).await?;
        change.record(self).await?;
        event::announce(change, kind, &self.id, serde_json::json!({ "id": self.id })).await
    }
}
