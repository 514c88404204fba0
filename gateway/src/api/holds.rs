use axum::Json;
use axum::extract::State;
use chrono::TimeDelta;
use firstcome_common::access::key::Role;
use firstcome_common::ids::{HoldId, InventoryId, OrderId, UserId};
use firstcome_common::inventory::book::Denial;
use firstcome_common::inventory::hold::{Hold, HoldOut, HoldState, Line, MAX_LINES, Returned};
use firstcome_common::inventory::request::{Bar, Request, Step, Take, Wish};
use firstcome_common::inventory::{Best, InventoryState, MAX_HOLD_SECONDS, read};
use firstcome_common::page::{Page, Paging};
use firstcome_common::text::check_range;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::App;
use crate::auth::{Caller, Pass, Reader, Shop};
use crate::extract::{Body, IdempotencyKey, Path, Query, list_query};
use crate::problem::{Problem, Result};
use crate::reply::Ensured;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HoldIn {
    /// Required with a key. A token names its own user.
    user_id: Option<UserId>,
    /// Either this or `best`.
    #[schemars(length(min = 1, max = MAX_LINES))]
    items: Option<Vec<Line>>,
    best: Option<Best>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SaleIn {
    user_id: UserId,
    /// Either this or `best`.
    #[schemars(length(min = 1, max = MAX_LINES))]
    items: Option<Vec<Line>>,
    best: Option<Best>,
    order_id: OrderId,
}

/// With what bars its user, if anything does.
pub async fn screened(
    app: App,
    caller: &Caller,
    pass: &Pass,
    inventory: &InventoryId,
    HoldIn { user_id, items, best }: HoldIn,
) -> Result<Take> {
    let mut take = Take::new(caller.acting_for(user_id, Role::Server)?, Wish::new(items, best)?);
    let rules = app.view.inventory(inventory).await?;
    caller.check_access(rules.access)?;
    let lacks_pass = !pass.admits(app, caller, rules.queue.as_ref());
    take.bar = app.view.is_blocked(&take.user).await.then_some(Bar::Blocked).or(lacks_pass.then_some(Bar::NoPass));
    Ok(take)
}

pub async fn hold(
    State(app): State<App>,
    caller: Caller,
    Path(inventory): Path<InventoryId>,
    key: IdempotencyKey,
    pass: Pass,
    Body(asked): Body<HoldIn>,
) -> Result<Ensured<HoldOut>> {
    take(app, &inventory, key, screened(app, &caller, &pass, &inventory, asked).await?).await
}

pub async fn sell(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(inventory): Path<InventoryId>,
    key: IdempotencyKey,
    Body(SaleIn { user_id, items, best, order_id }): Body<SaleIn>,
) -> Result<Ensured<HoldOut>> {
    take(
        app,
        &inventory,
        key,
        sale(app, &caller, &inventory, HoldIn { user_id: Some(user_id), items, best }, order_id).await?,
    )
    .await
}

async fn sale(app: App, caller: &Caller, inventory: &InventoryId, asked: HoldIn, order: OrderId) -> Result<Take> {
    let mut sale = screened(app, caller, &Pass::default(), inventory, asked).await?;
    sale.order = Some(order);
    Ok(sale)
}

async fn take(
    app: App,
    inventory: &InventoryId,
    IdempotencyKey(key): IdempotencyKey,
    mut take: Take,
) -> Result<Ensured<HoldOut>> {
    take.key = key;
    let (hold, is_new) = app.inventories.of(&app.stores.ledger, inventory).decide(Request::Take(take)).await??;
    Ok(Ensured(hold.into(), is_new))
}

/// The hold's inventory, if the caller may see into it.
async fn inventory_of(app: App, caller: &Caller, id: &HoldId) -> Result<InventoryId> {
    let inventory = id.inventory().ok_or_else(|| id.not_found())?;
    caller.check_access(app.view.inventory(&inventory).await?.access).map(|()| inventory)
}

async fn step(app: App, caller: &Caller, id: HoldId, step: Step) -> Result<Json<HoldOut>> {
    let queue = app.inventories.of(&app.stores.ledger, &inventory_of(app, caller, &id).await?);
    Ok(Json(queue.decide(Request::Step(id, step)).await??.0.into()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfirmIn {
    order_id: OrderId,
    /// If the hold has expired, sells its items all the same, provided that a sale of them would succeed.
    #[serde(default)]
    late: bool,
}

pub async fn confirm(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(id): Path<HoldId>,
    Body(ConfirmIn { order_id, late }): Body<ConfirmIn>,
) -> Result<Json<HoldOut>> {
    if !late {
        return step(app, &caller, id, Step::Confirm(order_id)).await;
    }
    let Hold { inventory, user_id, items, .. } = read::hold(&app.stores.ledger, &id).await?;
    let sale =
        sale(app, &caller, &inventory, HoldIn { user_id: Some(user_id), items: Some(items), best: None }, order_id)
            .await?;
    step(app, &caller, id, Step::ConfirmLate(sale)).await
}

pub async fn release(State(app): State<App>, caller: Caller, Path(id): Path<HoldId>) -> Result<Json<HoldOut>> {
    if !caller.is_user() {
        caller.require(Role::Server)?;
    }
    step(app, &caller, id, Step::Release(caller.user().cloned())).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RefundIn {
    /// If given, it must be the order that confirmed the hold.
    order_id: Option<OrderId>,
    /// Returns only these. It needs an `Idempotency-Key`.
    #[schemars(length(min = 1, max = MAX_LINES))]
    items: Option<Vec<Line>>,
}

pub async fn refund(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(id): Path<HoldId>,
    IdempotencyKey(key): IdempotencyKey,
    Body(RefundIn { order_id, items }): Body<RefundIn>,
) -> Result<Json<HoldOut>> {
    step(app, &caller, id, Step::Refund(order_id, items.map(|items| Returned::new(key, items)).transpose()?)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtendIn {
    /// Added to its deadline, up to the inventory's max_hold_seconds.
    #[schemars(range(min = 1, max = MAX_HOLD_SECONDS))]
    seconds: i64,
}

pub async fn extend(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(id): Path<HoldId>,
    IdempotencyKey(key): IdempotencyKey,
    Body(body): Body<ExtendIn>,
) -> Result<Json<HoldOut>> {
    check_range("seconds", body.seconds, 1..=MAX_HOLD_SECONDS)?;
    step(app, &caller, id, Step::Extend(TimeDelta::seconds(body.seconds), key)).await
}

/// To a user's token, somebody else's hold does not exist.
pub async fn read(State(app): State<App>, caller: Caller, Path(id): Path<HoldId>) -> Result<Json<HoldOut>> {
    inventory_of(app, &caller, &id).await?;
    let hold = read::hold(&app.stores.ledger, &id).await?;
    if caller.user().is_some_and(|user| *user != hold.user_id) {
        Err(id.not_found().into())
    } else {
        Ok(Json(hold.into()))
    }
}

list_query!(HoldsQuery { inventory: InventoryId });

pub async fn of_user(
    State(app): State<App>,
    caller: Caller,
    Path(named): Path<UserId>,
    Query(HoldsQuery { inventory, cursor, limit }): Query<HoldsQuery>,
) -> Result<Json<Page<HoldOut>>> {
    let (user, paging) = (caller.reading(named)?, Paging::new(cursor, limit)?);
    let holds = read::holds_of(&app.stores.ledger, &user, inventory.as_ref(), caller.is_user(), &paging).await?;
    Ok(Json(holds.map(Into::into)))
}

list_query!(StateQuery { state: HoldState });

pub async fn of_inventory(
    State(app): State<App>,
    _: Reader,
    Path(inventory): Path<InventoryId>,
    Query(StateQuery { state, cursor, limit }): Query<StateQuery>,
) -> Result<Json<Page<HoldOut>>> {
    Ok(Json(read::holds(&app.stores.ledger, &inventory, state, &Paging::new(cursor, limit)?).await?.map(Into::into)))
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Barred(Bar::Blocked) => Self::blocked(),
            Denial::Barred(Bar::NoPass) => Pass::missing(),
            Denial::NotOpen(InventoryState::Closed) => Self::conflict_with("closed", "the inventory has closed"),
            Denial::NotOpen(InventoryState::Paused) => Self::conflict_with("paused", "the inventory is paused"),
            Denial::NotOpen(_) => Self::conflict_with("not_open", "the inventory has not opened yet"),
            Denial::Undrawn => Self::conflict_with("not_open", "the inventory opens when its draw is done"),
            Denial::TooManyUnits(most) => Self::conflict_with("hold_limit", format!("a hold has at most {most} units")),
            Denial::TooManyHolds(most) => Self::conflict_with(
                "hold_limit",
                format!("the user has {most} live holds; confirm or release one first"),
            ),
            Denial::UserLimit(most) => {
                Self::conflict_with("user_limit", format!("a user may have at most {most} units, held and sold"))
            }
            Denial::Short(items) if items.is_empty() => {
                Self::conflict_with("insufficient_stock", "too few such seats are free together")
            }
            Denial::Short(items) => {
                Self::conflict_with("insufficient_stock", format!("too little is left of: {}", items.join(", ")))
                    .naming(items)
            }
            Denial::Ended(HoldState::Expired) => Self::conflict_with(
                "hold_expired",
                r#"the hold has expired, and its units were freed; "late":true confirms it if they still are free"#,
            ),
            Denial::Ended(state) => Self::conflict_with("hold_ended", format!("the hold was {state}")),
            Denial::Unsound(error) => error.into(),
        }
    }
}
