//! A coupon from the cart to the refund.

use axum::Json;
use axum::extract::State;
use chrono::TimeDelta;
use firstcome_common::Stores;
use firstcome_common::access::key::Role;
use firstcome_common::campaign::terms::{Currency, MAX_AMOUNT};
use firstcome_common::coupon::Coupon;
use firstcome_common::coupon::checkout::{self, Request};
use firstcome_common::coupon::history::CouponHistory;
use firstcome_common::coupon::life::{Action, Cart, Denial, Lines};
use firstcome_common::coupon::step::{Price, Step};
use firstcome_common::ids::{Code, OrderId, UserId};
use firstcome_common::text::{LINE_PATTERN, check_line, check_range};
use firstcome_common::time::GivenTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::auth::{Caller, Shop, Support};
use crate::batcher::Batcher;
use crate::extract::{Body, Path};
use crate::problem::{Problem, Result};

const DEFAULT_LOCK_SECONDS: i64 = 900;
pub const MAX_LOCK_SECONDS: i64 = 7 * 24 * 3600;
const MAX_REASON_BYTES: usize = 600;

/// Decides all waiting requests in one transaction.
pub type CheckoutBatcher = Batcher<Request, checkout::Outcome>;

pub fn checkout_batcher(stores: &Stores) -> CheckoutBatcher {
    Batcher::on(
        stores.ledger.clone(),
        |ledger, requests: Vec<_>| async move { checkout::act(&ledger, &requests).await },
    )
}

/// Declares a body that has a cart, and these fields too.
macro_rules! cart_with {
    ($name:ident { $($fields:tt)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// In the currency's minor unit.
            #[schemars(range(min = 0, max = MAX_AMOUNT))]
            amount: i64,
            currency: Currency,
            $($fields)*
        }
    };
}
cart_with!(QuoteIn { user_id: Option<UserId>, order_id: Option<OrderId>, });
cart_with!(RedeemIn { user_id: UserId, order_id: OrderId });
cart_with!(LockIn {
    user_id: UserId,
    order_id: OrderId,
    /// 900 unless given.
    #[schemars(range(min = 1, max = MAX_LOCK_SECONDS))]
    ttl_seconds: Option<i64>,
});

fn cart(user: UserId, amount: i64, currency: Currency) -> Result<Cart> {
    check_range("amount", amount, 0..=MAX_AMOUNT)?;
    Ok(Cart { user, amount, currency, lines: Lines::Unknown })
}

pub fn lock_time(ttl_seconds: Option<i64>) -> Result<TimeDelta> {
    let seconds = ttl_seconds.unwrap_or(DEFAULT_LOCK_SECONDS);
    check_range("ttl_seconds", seconds, 1..=MAX_LOCK_SECONDS)?;
    Ok(TimeDelta::seconds(seconds))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OrderIn {
    order_id: OrderId,
    #[schemars(pattern(LINE_PATTERN), length(max = MAX_REASON_BYTES))]
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReasonIn {
    #[schemars(pattern(LINE_PATTERN), length(max = MAX_REASON_BYTES))]
    reason: String,
}

#[derive(Serialize, JsonSchema)]
pub struct CouponWithHistory {
    #[serde(flatten)]
    coupon: Coupon,
    history: Vec<Step>,
}

/// Counts a wrong code against `user`, who typed it.
fn judged<T>(app: App, user: Option<&UserId>, outcome: Option<Result<T, Denial>>) -> Result<Json<T>> {
    if let (Some(user), None | Some(Err(Denial::WrongUser))) = (user, &outcome) {
        app.authenticator.guesses.note_miss(user)?;
    }
    Ok(Json(outcome.ok_or_else(|| Problem::not_found("there is no coupon with this code"))??))
}

/// To a user's token, somebody else's coupon does not exist.
async fn find(app: App, caller: &Caller, code: &Code) -> Result<Option<CouponHistory>> {
    Ok(CouponHistory::find(&app.stores.ledger, code)
        .await?
        .filter(|found| caller.user().is_none_or(|user| found.is_visible_to(user))))
}

pub async fn read(State(app): State<App>, caller: Caller, Path(code): Path<Code>) -> Result<Json<CouponWithHistory>> {
    let found = find(app, &caller, &code).await?;
    judged(
        app,
        caller.user(),
        found.map(|found| Ok(CouponWithHistory { coupon: found.coupon(), history: found.history(caller.is_user()) })),
    )
}

pub async fn quote(
    State(app): State<App>,
    caller: Caller,
    Path(code): Path<Code>,
    Body(QuoteIn { user_id, amount, currency, order_id: order }): Body<QuoteIn>,
) -> Result<Json<Quote>> {
    let cart = cart(caller.acting_for(user_id, Role::Read)?, amount, currency)?;
    let price = find(app, &caller, &code).await?.map(|found| found.quote(&cart, order.as_ref()));
    judged(
        app,
        Some(&cart.user),
        price.map(|price| price.map(|Price { discount, payable, .. }| Quote { discount, payable })),
    )
}

#[derive(Serialize, JsonSchema)]
pub struct Quote {
    discount: i64,
    payable: i64,
}

async fn act(app: App, caller: Caller, code: Code, action: Action, reason: Option<String>) -> Result<Json<Coupon>> {
    reason.as_deref().map(|reason| check_line("reason", reason, MAX_REASON_BYTES)).transpose()?;
    let user = match &action {
        Action::Lock(cart, ..) | Action::Redeem(cart, _) => Some(cart.user.clone()),
        _ => None,
    };
    judged(app, user.as_ref(), app.checkout.ask(Request { code, action, by: caller.name(), reason }).await?)
}

pub async fn lock(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(code): Path<Code>,
    Body(LockIn { user_id, amount, currency, order_id, ttl_seconds }): Body<LockIn>,
) -> Result<Json<Coupon>> {
    let action = Action::Lock(cart(user_id, amount, currency)?, order_id, lock_time(ttl_seconds)?);
    act(app, caller, code, action, None).await
}

pub async fn redeem(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(code): Path<Code>,
    Body(RedeemIn { user_id, amount, currency, order_id }): Body<RedeemIn>,
) -> Result<Json<Coupon>> {
    act(app, caller, code, Action::Redeem(cart(user_id, amount, currency)?, order_id), None).await
}

/// A release or a refund.
pub async fn undo(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(code): Path<Code>,
    Body(order): Body<OrderIn>,
    action: fn(OrderId) -> Action,
) -> Result<Json<Coupon>> {
    act(app, caller, code, action(order.order_id), order.reason).await
}

pub async fn revoke(
    State(app): State<App>,
    Support(staff): Support,
    Path(code): Path<Code>,
    Body(body): Body<ReasonIn>,
) -> Result<Json<Coupon>> {
    act(app, staff.caller, code, Action::Revoke, Some(body.reason)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReinstatementIn {
    #[schemars(pattern(LINE_PATTERN), length(max = MAX_REASON_BYTES))]
    reason: Option<String>,
}

pub async fn reinstate(
    State(app): State<App>,
    Support(staff): Support,
    Path(code): Path<Code>,
    Body(body): Body<ReinstatementIn>,
) -> Result<Json<Coupon>> {
    act(app, staff.caller, code, Action::Reinstate, body.reason).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtensionIn {
    expires_at: GivenTime,
    #[schemars(pattern(LINE_PATTERN), length(max = MAX_REASON_BYTES))]
    reason: Option<String>,
}

pub async fn extend(
    State(app): State<App>,
    Support(staff): Support,
    Path(code): Path<Code>,
    Body(body): Body<ExtensionIn>,
) -> Result<Json<Coupon>> {
    act(app, staff.caller, code, Action::Extend(body.expires_at.get()), body.reason).await
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        let detail = match denial {
            Denial::WrongUser => "the coupon belongs to another user",
            Denial::OrderRefunded => "this order was refunded, and cannot use the coupon again",
            Denial::AlreadyRedeemed => "the coupon has been redeemed; only a refund undoes that",
            Denial::Revoked => "the coupon was revoked, its campaign was cancelled, or its user was erased",
            Denial::Locked => "the coupon is locked for another order",
            Denial::Expired => "the coupon has expired",
            Denial::WrongCurrency => "the coupon, or this order's lock on it, is for another currency",
            Denial::NotApplicable => "the coupon is only for lines with certain tags, and the cart has none",
            Denial::BudgetSpent => "the campaign's budget has no room for this discount",
            Denial::BelowMinimum => "the amount is below the coupon's minimum order",
            Denial::Refused => "a constraint or a trigger of the shop's database refused the change",
            Denial::OtherAmount => {
                return Self::conflict("this order redeemed the coupon for another amount or currency");
            }
            Denial::NotRedeemed => {
                return Self::conflict("this order has not redeemed the coupon, so there is nothing to refund");
            }
            Denial::NotLater => {
                return Self::conflict(
                    "expires_at can only be made later: it must be in the future and after the coupon's own, and a coupon that never expires cannot be extended",
                );
            }
            Denial::WholeOrder => {
                return Self::conflict("this order id belongs to an order with lines; use /v1/orders");
            }
            Denial::TooManyLocks => {
                return Self::conflict("the coupon has been locked too often; it can still be redeemed");
            }
        };
        Self::conflict_with(denial.as_str(), detail)
    }
}
