use axum::Json;
use axum::extract::State;
use chrono::TimeDelta;
use firstcome_common::access::key::Role;
use firstcome_common::ids::{HoldId, InventoryId, OrderId, UserId};
use firstcome_common::inventory::book::Denial;
use firstcome_common::inventory::hold::{Hold, HoldOut, HoldState, Line, MAX_LINES, Request, Step, Take};
use firstcome_common::inventory::{InventoryState, MAX_HOLD_SECONDS, read};
use firstcome_common::page::{Page, Paging};
use firstcome_common::text::check_range;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::App;
use crate::auth::{Caller, Shop};
use crate::extract::{Body, IdempotencyKey, Path, Query, list_query};
use crate::problem::{Problem, Result};
use crate::reply::Ensured;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HoldIn {
    /// Required with a key. A token names its own user.
    user_id: Option<UserId>,
    #[schemars(length(min = 1, max = MAX_LINES))]
    items: Vec<Line>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SaleIn {
    user_id: UserId,
    #[schemars(length(min = 1, max = MAX_LINES))]
    items: Vec<Line>,
    order_id: OrderId,
}

pub async fn hold(
    State(app): State<App>,
    caller: Caller,
    Path(inventory): Path<InventoryId>,
    key: IdempotencyKey,
    Body(HoldIn { user_id, items }): Body<HoldIn>,
) -> Result<Ensured<HoldOut>> {
    let asked = Take::new(caller.acting_for(user_id, Role::Server)?, items)?;
    take(app, &caller, &inventory, key, asked).await
}

pub async fn sell(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(inventory): Path<InventoryId>,
    key: IdempotencyKey,
    Body(SaleIn { user_id, items, order_id }): Body<SaleIn>,
) -> Result<Ensured<HoldOut>> {
    let mut asked = Take::new(user_id, items)?;
    asked.order = Some(order_id);
    take(app, &caller, &inventory, key, asked).await
}

async fn take(
    app: App,
    caller: &Caller,
    inventory: &InventoryId,
    key: IdempotencyKey,
    mut take: Take,
) -> Result<Ensured<HoldOut>> {
    caller.check_access(app.view.inventory_access(inventory).await?)?;
    (take.key, take.blocked) = (key.0, app.view.is_blocked(&take.user).await);
    let (hold, is_new) = app.inventories.of(&app.stores.ledger, inventory).decide(Request::Take(take)).await??;
    Ok(Ensured(hold.into(), is_new))
}

/// The hold's inventory, if the caller may see into it.
async fn inventory_of(app: App, caller: &Caller, id: &HoldId) -> Result<InventoryId> {
    let inventory = id.inventory().ok_or_else(|| id.not_found())?;
    caller.check_access(app.view.inventory_access(&inventory).await?).map(|()| inventory)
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
    let Hold { user_id, items, .. } = read::hold(&app.stores.ledger, &id).await?;
    let mut sale = Take::new(user_id, items)?;
    (sale.order, sale.blocked) = (Some(order_id), app.view.is_blocked(&sale.user).await);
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
}

pub async fn refund(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(id): Path<HoldId>,
    Body(body): Body<RefundIn>,
) -> Result<Json<HoldOut>> {
    step(app, &caller, id, Step::Refund(body.order_id)).await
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
    let Page { data, next_cursor } =
        read::holds_of(&app.stores.ledger, &user, inventory.as_ref(), caller.is_user(), &paging).await?;
    Ok(Json(Page { data: data.into_iter().map(Into::into).collect(), next_cursor }))
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Blocked => Self::blocked("this user is blocked"),
            Denial::NotOpen(InventoryState::Closed) => Self::refusal("closed", "the inventory has closed"),
            Denial::NotOpen(InventoryState::Paused) => Self::refusal("paused", "the inventory is paused"),
            Denial::NotOpen(_) => Self::refusal("not_open", "the inventory has not opened yet"),
            Denial::TooManyUnits(most) => Self::refusal("hold_limit", format!("a hold has at most {most} units")),
            Denial::TooManyHolds(most) => {
                Self::refusal("hold_limit", format!("the user has {most} live holds; confirm or release one first"))
            }
            Denial::UserLimit(most) => {
                Self::refusal("user_limit", format!("a user may have at most {most} units, held and sold"))
            }
            Denial::Short(items) => {
                Self::refusal("insufficient_stock", format!("too little is left of: {}", items.join(", ")))
                    .naming(items)
            }
            Denial::Ended(HoldState::Expired) => Self::refusal(
                "hold_expired",
                r#"the hold has expired, and its units were freed; "late":true confirms it if they still are free"#,
            ),
            Denial::Ended(state) => Self::refusal("hold_ended", format!("the hold was {state}")),
            Denial::Unsound(error) => error.into(),
        }
    }
}
