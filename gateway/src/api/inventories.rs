use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::response::{IntoResponse, Response};
use firstcome_common::campaign::MAX_QUANTITY;
use firstcome_common::ids::{InventoryId, ItemId};
use firstcome_common::inventory::hold::Line;
use firstcome_common::inventory::{self, HoldRules, Inventory, InventoryState, Item, NewInventory, read, trade};
use firstcome_common::page::Page;
use firstcome_common::time::{self, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::auth::{Admin, OptionalCaller, Reader};
use crate::export::{self, Listing, Wanted};
use crate::extract::{Body, Paged, Path};
use crate::openapi::{Describe, Operation};
use crate::problem::Result;
use crate::reply::Ensured;
use crate::seat_map::{Availability, SeatMap};

const MAX_DEFINITION_BYTES: usize = 32 << 20;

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
}

impl From<Item> for ItemOut {
    fn from(Item { id, quantity, held, sold }: Item) -> Self {
        Self { id, counts: [quantity, held, sold].into() }
    }
}

impl export::Row for ItemOut {
    const HEADER: &[&str] = &["id", "quantity", "held", "sold", "available"];

    fn write(&self, cells: &mut export::Cells) {
        let Counts { quantity, held, sold, available } = self.counts;
        cells.text(&self.id).number(Some(quantity)).number(Some(held)).number(Some(sold)).number(Some(available));
    }
}

pub async fn create(
    State(app): State<App>,
    _: Admin,
    Body(new): Body<NewInventory, MAX_DEFINITION_BYTES>,
) -> Result<Ensured<InventoryOut>> {
    let (inventory, is_new) = inventory::create(&app.stores.ledger, new).await?;
    Ok(Ensured(inventory.into(), is_new))
}

pub async fn list(State(app): State<App>, _: Reader, Paged(paging): Paged) -> Result<Json<Page<InventoryOut>>> {
    Ok(Json(read::list(&app.stores.ledger, &paging).await?.map(Into::into)))
}

pub async fn read(State(app): State<App>, _: Reader, Path(id): Path<InventoryId>) -> Result<Json<InventoryWithTotals>> {
    let (inventory, totals) = read::with_totals(&app.stores.ledger, &id).await?;
    Ok(Json(InventoryWithTotals { inventory: inventory.into(), totals: totals.into() }))
}

pub async fn pause(
    State(app): State<App>,
    _: Admin,
    Path(id): Path<InventoryId>,
    paused: bool,
) -> Result<Json<InventoryOut>> {
    Ok(Json(trade::pause(&app.stores.ledger, &id, paused).await?.into()))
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
    State(app): State<App>,
    _: Admin,
    Path((inventory, id)): Path<(InventoryId, ItemId)>,
    Body(QuantityIn { quantity }): Body<QuantityIn>,
) -> Result<Ensured<ItemOut>> {
    let (item, is_new) = trade::restock(&app.stores.ledger, &inventory, Line { id, quantity }).await?;
    Ok(Ensured(item.into(), is_new))
}

pub struct MapAnswer {
    map: SeatMap,
    caching: &'static str,
    is_known: bool,
}

pub async fn availability(
    State(app): State<App>,
    Path(id): Path<InventoryId>,
    caller: OptionalCaller,
) -> Result<MapAnswer> {
    let found = app.view.inventory_access(&id).await;
    let (_, caching) = caller.admit(app, found, |access| *access, || Inventory::not_found(&id)).await?;
    let map = app.inventories.of(&app.stores.ledger, &id).map().await?;
    // A proxy that compresses marks the tag as weak.
    let mut known_tags = caller.headers().get_all(IF_NONE_MATCH).iter().filter_map(|tags| tags.to_str().ok());
    Ok(MapAnswer { is_known: known_tags.any(|tags| tags.contains(&map.tag)), map, caching })
}

impl IntoResponse for MapAnswer {
    fn into_response(self) -> Response {
        let headers = [(ETAG, &*self.map.tag), (CACHE_CONTROL, self.caching), (CONTENT_TYPE, "application/json")];
        match self.is_known {
            true => (StatusCode::NOT_MODIFIED, headers).into_response(),
            false => (headers, self.map.body()).into_response(),
        }
    }
}

impl Describe for MapAnswer {
    fn describe(operation: &mut Operation) {
        operation.header("If-None-Match", "The ETag of the map that the caller has");
        let answer = operation.answer::<Availability>(200, "Every item. Held units count as taken");
        answer["headers"]["ETag"]["schema"]["type"] = "string".into();
        operation.empty_answer(304, "Nothing has changed");
    }
}
