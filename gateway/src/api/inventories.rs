use axum::Json;
use axum::extract::State;
use firstcome_common::campaign::MAX_QUANTITY;
use firstcome_common::ids::{InventoryId, ItemId};
use firstcome_common::inventory::hold::Line;
use firstcome_common::inventory::plan::Seat;
use firstcome_common::inventory::read::{Occupancy, SeatedItem};
use firstcome_common::inventory::{self, Edit, HoldRules, Inventory, InventoryState, Item, NewInventory, read, trade};
use firstcome_common::page::Page;
use firstcome_common::time::{self, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::auth::{Admin, Reader};
use crate::export::{self, Listing, Wanted};
use crate::extract::{Body, Paged, Path};
use crate::problem::Result;
use crate::reply::Ensured;

const MAX_DEFINITION_BYTES: usize = 64 << 20;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Inventory")]
pub struct InventoryOut {
    id: InventoryId,
    state: InventoryState,
    item_count: i64,
    #[serde(flatten)]
    rules: HoldRules,
    created_at: Time,
}

impl From<Inventory> for InventoryOut {
    fn from(inventory: Inventory) -> Self {
        let (state, Inventory { id, item_count, rules, created_at, .. }) = (inventory.state(time::now()), inventory);
        let rules = HoldRules { offer_seconds: Some(rules.offer_seconds()), ..rules };
        Self { id, state, item_count, rules, created_at }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Counts {
    quantity: i64,
    held: i64,
    sold: i64,
    available: i64,
}

impl From<[i64; 3]> for Counts {
    fn from([quantity, held, sold]: [i64; 3]) -> Self {
        Self { quantity, held, sold, available: quantity - held - sold }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct InventoryWithTotals {
    #[serde(flatten)]
    inventory: InventoryOut,
    #[serde(flatten)]
    totals: Counts,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Item")]
pub struct ItemOut {
    id: ItemId,
    #[serde(flatten)]
    counts: Counts,
    #[serde(flatten)]
    seat: Seat,
}

impl From<SeatedItem> for ItemOut {
    fn from(SeatedItem { item: Item { id, quantity, held, sold }, seat }: SeatedItem) -> Self {
        Self { id, counts: [quantity, held, sold].into(), seat }
    }
}

impl export::Row for ItemOut {
    const HEADER: &[&str] =
        &["id", "quantity", "held", "sold", "available", "section", "row", "number", "category", "rank"];

    fn write(&self, cells: &mut export::Cells) {
        let (Counts { quantity, held, sold, available }, Seat { section, row, number, category, rank }) =
            (&self.counts, &self.seat);
        let [section, row, category] = [section, row, category].map(|label| label.as_deref().unwrap_or(""));
        cells.text(&self.id).number(Some(*quantity)).number(Some(*held)).number(Some(*sold)).number(Some(*available));
        cells.text(section).text(row).number(*number).text(category).number(*rank);
    }
}

pub async fn create(
    State(app): State<App>,
    Admin(staff): Admin,
    Body(new): Body<NewInventory, MAX_DEFINITION_BYTES>,
) -> Result<Ensured<InventoryOut>> {
    app.view.check_queue(new.queue.as_ref()).await?;
    let (inventory, is_new) = inventory::create(&staff.stores.ledger, new).await?;
    Ok(Ensured(inventory.into(), is_new))
}

pub async fn list(State(app): State<App>, _: Reader, Paged(paging): Paged) -> Result<Json<Page<InventoryOut>>> {
    Ok(Json(read::list(&app.stores.ledger, &paging).await?.map(Into::into)))
}

pub async fn read(State(app): State<App>, _: Reader, Path(id): Path<InventoryId>) -> Result<Json<InventoryWithTotals>> {
    let (inventory, totals) = read::with_totals(&app.stores.ledger, &id).await?;
    Ok(Json(InventoryWithTotals { inventory: inventory.into(), totals: totals.into() }))
}

pub async fn edit(
    State(app): State<App>,
    Admin(staff): Admin,
    Path(id): Path<InventoryId>,
    Body(edit): Body<Edit>,
) -> Result<Json<InventoryOut>> {
    app.view.check_queue(edit.queue.iter().flatten().next()).await?;
    Ok(Json(trade::edit(&staff.stores.ledger, &id, &edit).await?.into()))
}

pub async fn pause(Admin(staff): Admin, Path(id): Path<InventoryId>, paused: bool) -> Result<Json<InventoryOut>> {
    Ok(Json(trade::pause(&staff.stores.ledger, &id, paused).await?.into()))
}

pub async fn items(
    State(app): State<App>,
    _: Reader,
    Path(id): Path<InventoryId>,
    wanted: Wanted,
) -> Result<Listing<ItemOut>> {
    let fetch = move |paging| {
        let id = id.clone();
        async move { Ok(read::items(&app.stores.ledger, &id, &paging).await?.map(ItemOut::from)) }
    };
    export::list(wanted, fetch).await
}

pub async fn item(
    State(app): State<App>,
    _: Reader,
    Path((inventory, id)): Path<(InventoryId, ItemId)>,
) -> Result<Json<ItemOut>> {
    Ok(Json(read::item(&app.stores.ledger, &inventory, &id).await?.into()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuantityIn {
    /// The new total, with what is held and sold.
    #[schemars(range(min = 0, max = MAX_QUANTITY))]
    quantity: i64,
}

pub async fn restock(
    Admin(staff): Admin,
    Path((inventory, id)): Path<(InventoryId, ItemId)>,
    Body(QuantityIn { quantity }): Body<QuantityIn>,
) -> Result<Ensured<ItemOut>> {
    let (item, is_new) = trade::restock(&staff.stores.ledger, &inventory, Line { id, quantity }).await?;
    Ok(Ensured(read::item(&staff.stores.ledger, &inventory, &item.id).await?.into(), is_new))
}

pub async fn occupancy(State(app): State<App>, _: Reader, Path(id): Path<InventoryId>) -> Result<Json<Occupancy>> {
    Ok(Json(read::occupancy(&app.stores.ledger, &id).await?))
}
