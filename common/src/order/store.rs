//! Decides many requests about orders in one transaction.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::rules::{self, Action, Denial, Request};
use super::{Order, OrderOut};
use crate::Result;
use crate::connect::postgres::sql;
use crate::coupon::histories::Histories;
use crate::coupon::steps::{STEPS_PER_FACT, Steps};
use crate::coupon::{order_ids, typed};
use crate::ids::OrderId;
use crate::ledger::{Fact, Ledger, apart_from_culprits};
use crate::text::json;
use crate::time;

const LINES_PER_FACT: usize = 2000;

/// Orders after each of their changes, with their coupons' steps, so that no replay has one without the other.
#[derive(Default, Serialize, Deserialize)]
pub struct Ordered {
    pub orders: Vec<Order>,
    pub steps: Steps,
}

impl Fact for Ordered {
    const KIND: &str = "ordered";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let latest: HashMap<_, _> = self.orders.iter().map(|order| (&order.id, order)).collect();
        let (ids, bodies, users): (Vec<_>, Vec<_>, Vec<_>) =
            latest.into_iter().map(|(id, order)| (id, json(order), &order.user_id)).collect();
        let store = sqlx::query(sql!(
            "INSERT INTO orders SELECT unnest($1::text[]), unnest($2::text[])::json, unnest($3::text[])
             ON CONFLICT (id) DO UPDATE SET body = excluded.body"
        ));
        store.bind(ids).bind(bodies).bind(users).execute(&mut *connection).await?;
        self.steps.apply(connection).await
    }
}

/// The order after a request, and whether that made it or one of its refunds.
pub type Outcome = Result<(OrderOut, bool), Denial>;

pub async fn read(ledger: &Ledger, id: &OrderId) -> Result<Option<OrderOut>> {
    let orders = load(&mut *ledger.pool()?.acquire().await?, &[id]).await?;
    Ok(orders.get(id).map(|order| order.present(time::now())))
}

/// What `request` would come to now.
pub async fn try_out(ledger: &Ledger, request: &Request) -> Result<Outcome> {
    let mut connection = ledger.pool()?.acquire().await?;
    let order = load(&mut connection, &[&request.id]).await?.remove(&request.id);
    let codes = Vec::from_iter(order.iter().flat_map(|order| &order.coupons).map(|coupon| &*coupon.code));
    let mut coupons = Histories::read(&mut connection, &codes).await?;
    let changed = rules::decide(order.as_ref(), request, &mut coupons);
    Ok(changed.and_then(|changed| Ok((changed.or(order).ok_or(Denial::NoOrder)?.present(coupons.now()), false))))
}

async fn load(connection: &mut PgConnection, ids: &[&OrderId]) -> Result<HashMap<OrderId, Order>> {
    let bodies = sqlx::query_scalar(sql!("SELECT body FROM orders WHERE id = ANY($1)")).bind(ids);
    Ok(bodies.fetch_all(connection).await?.into_iter().map(|Json::<Order>(order)| (order.id.clone(), order)).collect())
}

/// Decides the requests in turn, and then those whose codes were typed otherwise than they are stored.
pub async fn act(ledger: &Ledger, mut requests: Vec<Request>) -> Result<Vec<Outcome>> {
    let mut outcomes = act_on_stored(ledger, &requests).await?;
    let is_missed = |outcome: &Outcome| matches!(outcome, Err(Denial::NoCoupon(_)));
    let mut missed = outcomes.iter().map(is_missed);
    requests.retain(|_| missed.next() == Some(true));
    if !requests.is_empty() {
        let codes = Vec::from_iter(requests.iter_mut().flat_map(|request| match &mut request.action {
            Action::Put(put) => put.codes.iter_mut(),
            _ => Default::default(),
        }));
        let stored = typed::resolve(ledger, &Vec::from_iter(codes.iter().map(|code| &**code))).await?;
        for (code, stored) in codes.into_iter().zip(stored) {
            *code = stored.as_deref().unwrap_or(code).parse()?;
        }
        let again = act_on_stored(ledger, &requests).await?;
        outcomes.iter_mut().filter(|outcome| is_missed(outcome)).zip(again).for_each(|(old, new)| *old = new);
    }
    Ok(outcomes)
}

async fn act_on_stored(ledger: &Ledger, requests: &[Request]) -> Result<Vec<Outcome>> {
    apart_from_culprits(requests, |group| act_together(ledger, group), || Err(Denial::Refused)).await
}

async fn act_together(ledger: &Ledger, requests: &[Request]) -> Result<Vec<Outcome>> {
    let mut change = ledger.change().await?;
    let mut ids = Vec::from_iter(requests.iter().map(|request| &request.id));
    order_ids::lock(&mut change, &ids).await?;
    let mut orders = load(&mut change, &ids).await?;
    ids.retain(|id| !orders.contains_key(*id));
    let of_single_coupons = order_ids::of_single_coupons(&mut change, &ids).await?;

    let held = orders.values().flat_map(|order| &order.coupons).map(|coupon| &*coupon.code);
    let wanted = requests.iter().flat_map(|request| match &request.action {
        Action::Put(put) => put.codes.iter(),
        _ => Default::default(),
    });
    let mut coupons = Histories::lock(&mut change, &Vec::from_iter(held.chain(wanted.map(|code| &**code)))).await?;

    let (now, mut facts) = (coupons.now(), Facts::default());
    let decide = |request @ Request { id, action, .. }: &Request| {
        if of_single_coupons.contains(id) {
            return Err(Denial::Conflict("this order id has been used with the routes of a single coupon".into()));
        }
        let mut is_new = false;
        if let Some(order) = rules::decide(orders.get(id), request, &mut coupons)? {
            facts.add(order.clone(), &mut coupons);
            is_new = orders.insert(id.clone(), order).is_none() || matches!(action, Action::Refund(_));
        }
        Ok((orders[id].present(now), is_new))
    };
    let answers = requests.iter().map(decide).collect();
    for fact in &facts.all {
        change.record(fact).await?;
    }
    change.commit().await.map(|()| answers)
}

#[derive(Default)]
struct Facts {
    all: Vec<Ordered>,
    lines_in_last: usize,
}

impl Facts {
    fn add(&mut self, order: Order, coupons: &mut Histories) {
        let has_room = |last: &Ordered| last.steps.0.len() < STEPS_PER_FACT && self.lines_in_last < LINES_PER_FACT;
        let mut last = self.all.pop_if(|last| has_room(last)).unwrap_or_default();
        self.lines_in_last =
            order.lines.len() + order.refunds.len() + if last.orders.is_empty() { 0 } else { self.lines_in_last };
        last.orders.push(order);
        last.steps.0.extend(coupons.new_steps());
        self.all.push(last);
    }
}
