//! A coupon from the cart to the refund.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use chrono::TimeDelta;
use firstcome_common::access::key::Role;
use firstcome_common::coupon::Coupon;
use firstcome_common::coupon::checkout::{self, Dossier, Request};
use firstcome_common::coupon::life::{Action, Cart, Objection, Price, Step};
use firstcome_common::coupon::terms::{Currency, MAX_AMOUNT};
use firstcome_common::ids::{Code, OrderId, UserId};
use firstcome_common::text::{check_line, check_range};
use firstcome_common::{Server, Stores};
use serde::{Deserialize, Serialize};

use crate::App;
use crate::auth::Caller;
use crate::batcher::Batcher;
use crate::extract::{Body, Path};
use crate::problem::{Problem, Result};

const DEFAULT_LOCK_SECONDS: i64 = 900;
const MAX_LOCK_SECONDS: i64 = 7 * 24 * 3600;
const MAX_REASON_BYTES: usize = 600;
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(12);

/// Decides all waiting requests in one transaction.
pub type Till = Batcher<Request, Option<Result<Coupon, Objection>>>;

pub fn till(stores: &Stores) -> Till {
    let ledger = stores.ledger.clone();
    Batcher::new(move |requests: Vec<_>| {
        let ledger = ledger.clone();
        async move { Server::Postgres.within(TRANSACTION_TIMEOUT, checkout::act(&ledger, &requests)).await }
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CartIn {
    user_id: Option<UserId>,
    amount: i64,
    currency: Currency,
    order_id: Option<OrderId>,
    ttl_seconds: Option<i64>,
}

impl CartIn {
    fn checked(self, app: App, caller: &Caller, role: Role) -> Result<(Cart, Option<OrderId>)> {
        let user = caller.acting_for(self.user_id, role)?;
        check_range("amount", self.amount, 0..=MAX_AMOUNT)?;
        if self.ttl_seconds.is_some() {
            return Err(Problem::invalid("ttl_seconds is only for a lock"));
        }
        app.authenticator.guesses.allow(&user)?;
        Ok((Cart { user, amount: self.amount, currency: self.currency }, self.order_id))
    }

    fn for_order(self, app: App, caller: &Caller) -> Result<(Cart, OrderId)> {
        caller.require(Role::Server)?;
        let (cart, order) = self.checked(app, caller, Role::Server)?;
        Ok((cart, order.ok_or_else(|| Problem::invalid("order_id is required"))?))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OrderIn {
    order_id: OrderId,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReasonIn {
    reason: String,
}

#[derive(Serialize)]
pub struct CouponWithHistory {
    #[serde(flatten)]
    coupon: Coupon,
    history: Vec<Step>,
}

/// Counts a wrong code against `user`, who typed it.
fn judged<T>(app: App, user: Option<&UserId>, outcome: Option<Result<T, Objection>>) -> Result<Json<T>> {
    if let (Some(user), None | Some(Err(Objection::WrongUser))) = (user, &outcome) {
        app.authenticator.guesses.note_miss(user);
    }
    Ok(Json(outcome.ok_or_else(|| Problem::not_found("there is no coupon with this code"))??))
}

/// To a user's token, somebody else's coupon does not exist.
async fn find(app: App, caller: &Caller, code: &Code) -> Result<Option<Dossier>> {
    Ok(Dossier::find(&app.stores.ledger, code)
        .await?
        .filter(|found| caller.user().is_none_or(|user| found.is_visible_to(user))))
}

pub async fn read(State(app): State<App>, caller: Caller, Path(code): Path<Code>) -> Result<Json<CouponWithHistory>> {
    caller.user().map(|user| app.authenticator.guesses.allow(user)).transpose()?;
    let found = find(app, &caller, &code).await?;
    judged(
        app,
        caller.user(),
        found.map(|found| Ok(CouponWithHistory { coupon: found.coupon(), history: found.history() })),
    )
}

pub async fn quote(
    State(app): State<App>,
    caller: Caller,
    Path(code): Path<Code>,
    Body(cart): Body<CartIn>,
) -> Result<Json<Quote>> {
    let (cart, order) = cart.checked(app, &caller, Role::Read)?;
    let price = find(app, &caller, &code).await?.map(|found| found.quote(&cart, order.as_ref()));
    judged(
        app,
        Some(&cart.user),
        price.map(|price| price.map(|Price { discount, payable, .. }| Quote { discount, payable })),
    )
}

#[derive(Serialize)]
pub struct Quote {
    discount: i64,
    payable: i64,
}

async fn act(app: App, caller: Caller, code: Code, action: Action, reason: Option<String>) -> Result<Json<Coupon>> {
    caller.require(if matches!(action, Action::Revoke) { Role::Admin } else { Role::Server })?;
    reason.as_deref().map(|reason| check_line("reason", reason, MAX_REASON_BYTES)).transpose()?;
    let user = match &action {
        Action::Lock(cart, ..) | Action::Redeem(cart, _) => Some(cart.user.clone()),
        _ => None,
    };
    judged(app, user.as_ref(), app.till.ask(Request { code, action, by: caller.name(), reason }).await?)
}

pub async fn lock(
    State(app): State<App>,
    caller: Caller,
    Path(code): Path<Code>,
    Body(mut cart): Body<CartIn>,
) -> Result<Json<Coupon>> {
    let seconds = cart.ttl_seconds.take().unwrap_or(DEFAULT_LOCK_SECONDS);
    let (cart, order) = cart.for_order(app, &caller)?;
    check_range("ttl_seconds", seconds, 1..=MAX_LOCK_SECONDS)?;
    act(app, caller, code, Action::Lock(cart, order, TimeDelta::seconds(seconds)), None).await
}

pub async fn redeem(
    State(app): State<App>,
    caller: Caller,
    Path(code): Path<Code>,
    Body(cart): Body<CartIn>,
) -> Result<Json<Coupon>> {
    let (cart, order) = cart.for_order(app, &caller)?;
    act(app, caller, code, Action::Redeem(cart, order), None).await
}

/// A release or a refund.
pub fn undo(action: fn(OrderId) -> Action) -> axum::routing::MethodRouter<App> {
    axum::routing::post(
        async move |State(app): State<App>, caller: Caller, Path(code): Path<Code>, Body(order): Body<OrderIn>| {
            act(app, caller, code, action(order.order_id), order.reason).await
        },
    )
}

pub async fn revoke(
    State(app): State<App>,
    caller: Caller,
    Path(code): Path<Code>,
    Body(body): Body<ReasonIn>,
) -> Result<Json<Coupon>> {
    act(app, caller, code, Action::Revoke, Some(body.reason)).await
}

impl From<Objection> for Problem {
    fn from(objection: Objection) -> Self {
        let detail = match objection {
            Objection::WrongUser => "the coupon belongs to another user",
            Objection::OrderRefunded => "this order was refunded, and cannot use the coupon again",
            Objection::AlreadyRedeemed => "the coupon has been redeemed; only a refund undoes that",
            Objection::Revoked => "the coupon was revoked",
            Objection::Locked => "the coupon is locked for another order",
            Objection::Expired => "the coupon has expired",
            Objection::WrongCurrency => "the coupon is for another currency",
            Objection::BelowMinimum => "the amount is below the coupon's minimum order",
            Objection::OtherAmount => {
                return Self::conflict("this order redeemed the coupon for another amount or currency");
            }
            Objection::NotRedeemed => {
                return Self::conflict("this order has not redeemed the coupon, so there is nothing to refund");
            }
            Objection::TooManyLocks => {
                return Self::conflict("the coupon has been locked too often; it can still be redeemed");
            }
        };
        Self::refusal(objection.as_str(), detail)
    }
}
