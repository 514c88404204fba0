//! Carts with lines: the best coupons for one, and an order from its lock to its refunds.

use axum::Json;
use axum::extract::State;
use firstcome_common::Stores;
use firstcome_common::campaign::terms::{Currency, MAX_AMOUNT};
use firstcome_common::coupon::life;
use firstcome_common::ids::{Code, OrderId, UserId};
use firstcome_common::order::{
    self, Action, Cart, CartLine, Denial, MAX_CODES, MAX_LINES, NewRefund, OrderOut, Put, Ranking, RefundOut, Request,
};
use firstcome_common::text::check_range;
use schemars::JsonSchema;
use serde::Deserialize;

use super::checkout::{MAX_LOCK_SECONDS, lock_time};
use crate::App;
use crate::auth::{Caller, Reader, Shop};
use crate::batcher::Batcher;
use crate::extract::DryRun;
use crate::extract::{Body, Path, Query};
use crate::problem::{Problem, Result};
use crate::reply::Ensured;

const MAX_CART_BYTES: usize = 512 << 10;

/// Decides all waiting requests in one transaction.
pub type OrderBatcher = Batcher<Request, order::Outcome>;

pub fn order_batcher(stores: &Stores) -> OrderBatcher {
    Batcher::on(stores.ledger.clone(), |ledger, requests| async move { order::act(&ledger, requests).await })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CartIn {
    /// If given, it must be the path's.
    user_id: Option<UserId>,
    currency: Currency,
    #[schemars(length(min = 1, max = MAX_LINES))]
    lines: Vec<CartLine>,
    /// The coupons that this order has locked count as free.
    order_id: Option<OrderId>,
}

pub async fn rank(
    State(app): State<App>,
    caller: Caller,
    Path(named): Path<UserId>,
    Body(CartIn { user_id, currency, lines, order_id }): Body<CartIn, MAX_CART_BYTES>,
) -> Result<Json<Ranking>> {
    let user = caller.reading(named)?;
    if user_id.map(|also| caller.reading(also)).transpose()?.is_some_and(|also| also != user) {
        return Err(Problem::invalid("user_id is not the user in the path"));
    }
    let cart = Cart::new(user, currency, lines)?;
    Ok(Json(order::rank(&app.stores.ledger, &cart, order_id.as_ref(), caller.is_user()).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WholeOrderIn {
    user_id: UserId,
    currency: Currency,
    #[schemars(length(min = 1, max = MAX_LINES))]
    lines: Vec<CartLine>,
    /// Each applies to what the earlier ones left.
    #[schemars(length(max = MAX_CODES))]
    codes: Vec<Code>,
    /// Higher for each change.
    #[schemars(range(min = 0, max = MAX_AMOUNT))]
    version: i64,
    /// 900 unless given.
    #[schemars(range(min = 1, max = MAX_LOCK_SECONDS))]
    ttl_seconds: Option<i64>,
}

fn checked(version: i64) -> Result<i64> {
    Ok(check_range("version", version, 0..=MAX_AMOUNT).map(|()| version)?)
}

async fn act(app: App, caller: Caller, id: OrderId, action: Action) -> Result<order::Outcome> {
    app.orders.ask(Request { id, action, by: caller.name() }).await
}

pub async fn put(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(id): Path<OrderId>,
    Body(WholeOrderIn { user_id, currency, lines, codes, version, ttl_seconds }): Body<WholeOrderIn, MAX_CART_BYTES>,
) -> Result<Ensured<OrderOut>> {
    check_range("the number of codes", codes.len() as i64, 0..=MAX_CODES as i64)?;
    let cart = Cart::new(user_id.clone(), currency, lines)?;
    let put = Put::new(cart, codes, checked(version)?, lock_time(ttl_seconds)?);
    let outcome = act(app, caller, id, Action::Put(put)).await?;
    if let Err(Denial::NoCoupon(_) | Denial::Coupon(_, life::Denial::WrongUser)) = outcome {
        app.authenticator.guesses.note_miss(&user_id)?;
    }
    Ok(outcome.map(|(order, is_new)| Ensured(order, is_new))?)
}

pub async fn read(State(app): State<App>, _: Reader, Path(id): Path<OrderId>) -> Result<Json<OrderOut>> {
    Ok(Json(order::read(&app.stores.ledger, &id).await?.ok_or(Denial::NoOrder)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PaidVersion {
    /// The one that was paid.
    #[schemars(range(min = 0, max = MAX_AMOUNT))]
    version: i64,
}

pub async fn redeem(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(id): Path<OrderId>,
    Body(PaidVersion { version }): Body<PaidVersion>,
) -> Result<Json<OrderOut>> {
    Ok(Json(act(app, caller, id, Action::Redeem(checked(version)?)).await??.0))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleasedVersion {
    /// Without it, whichever the order has.
    #[schemars(range(min = 0, max = MAX_AMOUNT))]
    version: Option<i64>,
}

pub async fn release(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(id): Path<OrderId>,
    Body(ReleasedVersion { version }): Body<ReleasedVersion>,
) -> Result<Json<OrderOut>> {
    Ok(Json(act(app, caller, id, Action::Release(version.map(checked).transpose()?)).await??.0))
}

pub async fn refund(
    State(app): State<App>,
    Shop(caller): Shop,
    Path(id): Path<OrderId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    Body(new): Body<NewRefund, MAX_CART_BYTES>,
) -> Result<Ensured<RefundOut>> {
    new.check()?;
    let refund_id = new.id.clone();
    let request = Request { id, action: Action::Refund(new), by: caller.name() };
    let (order, is_new) =
        if dry_run { order::try_out(&app.stores.ledger, &request).await?? } else { app.orders.ask(request).await?? };
    let refund = order.refunds.into_iter().find(|refund| refund.id == refund_id);
    Ok(Ensured(refund.expect("an order has the refund that it took"), is_new))
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::NoOrder => Self::not_found("there is no order with this id"),
            Denial::NoCoupon(code) => Self::not_found("there is no coupon with this code").about_coupon(code),
            Denial::Coupon(code, denial) => Self::from(denial).about_coupon(code),
            Denial::NotStackable(code, stack) => {
                Self::conflict_with("not_stackable", format!("the order has a coupon of the stack `{stack}` already"))
                    .about_coupon(code)
            }
            Denial::Stale(version) => Self::conflict_with(
                "stale",
                format!("version {version} of the order has been put or released; give a higher one"),
            ),
            Denial::AlreadyRedeemed => {
                Self::conflict_with("already_redeemed", "the order has been redeemed; only refunds undo that")
            }
            Denial::Refunded => Self::conflict_with("order_refunded", "the order has been refunded, which is final"),
            Denial::Conflict(detail) => Self::conflict(detail),
            Denial::Refused => life::Denial::Refused.into(),
        }
    }
}
