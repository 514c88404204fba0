use std::collections::HashSet;

use proptest::prelude::*;
use serde_json::json;

use super::*;

const EXPIRES_AT: i64 = 400;
const LOCK_SECONDS: i64 = 60;

#[derive(Debug, Clone, Copy)]
enum Move {
    Lock(u8),
    Redeem(u8),
    Release(u8),
    Refund(u8),
    Revoke,
    Wait(i64),
}

/// The rules as one would say them, with no history.
#[derive(Default)]
struct Model {
    now: i64,
    lock: Option<(u8, i64)>,
    spent_on: Option<u8>,
    refunded: HashSet<u8>,
    revoked: bool,
}

impl Model {
    fn live_lock(&self) -> Option<u8> {
        self.lock.filter(|(_, until)| self.now < *until).map(|(order, _)| order)
    }

    fn state(&self) -> CouponState {
        match () {
            () if self.spent_on.is_some() => CouponState::Redeemed,
            () if self.revoked => CouponState::Revoked,
            () if self.live_lock().is_some() => CouponState::Locked,
            () if self.now >= EXPIRES_AT => CouponState::Expired,
            () => CouponState::Issued,
        }
    }

    /// Returns whether it is allowed.
    fn make(&mut self, next: Move) -> bool {
        let usable_by = |order| {
            let free = self.state() == CouponState::Issued || self.live_lock() == Some(order);
            free && !self.refunded.contains(&order)
        };
        match next {
            Move::Lock(order) | Move::Redeem(order) if self.spent_on == Some(order) => {}
            Move::Lock(order) | Move::Redeem(order) if !usable_by(order) => return false,
            Move::Lock(_)
                if self.now >= EXPIRES_AT
                    || self.lock.is_some_and(|(_, until)| until - self.now > LOCK_SECONDS / 2) => {}
            Move::Lock(order) => self.lock = Some((order, self.now + LOCK_SECONDS)),
            Move::Redeem(order) => (self.spent_on, self.lock) = (Some(order), None),
            Move::Release(order) if self.spent_on == Some(order) => return false,
            Move::Release(order) => self.lock = self.lock.filter(|(own, _)| *own != order),
            Move::Refund(order) if self.spent_on == Some(order) => self.refunded.extend(self.spent_on.take()),
            Move::Refund(order) => return self.refunded.contains(&order),
            Move::Revoke if self.spent_on.is_some() => return false,
            Move::Revoke => (self.revoked, self.lock) = (true, None),
            Move::Wait(seconds) => self.now += seconds,
        }
        true
    }
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let order = || 0..6_u8;
    let one = prop_oneof![
        20 => order().prop_map(Move::Lock),
        10 => order().prop_map(Move::Redeem),
        10 => order().prop_map(Move::Release),
        30 => order().prop_map(Move::Refund),
        20 => (0..8_i64).prop_map(|tens| Move::Wait(tens * 10)),
        1 => Just(Move::Revoke),
    ];
    prop::collection::vec(one, 0..120)
}

fn action(next: Move, user: &UserId, amount: i64) -> Option<Action> {
    let cart =
        Cart { user: user.clone(), amount, currency: "KRW".to_owned().try_into().unwrap(), lines: Lines::Unknown };
    let id = |order: u8| order.to_string().parse().unwrap();
    Some(match next {
        Move::Lock(order) => Action::Lock(cart, id(order), TimeDelta::seconds(LOCK_SECONDS)),
        Move::Redeem(order) => Action::Redeem(cart, id(order)),
        Move::Release(order) => Action::Release(id(order)),
        Move::Refund(order) => Action::Refund(id(order)),
        Move::Revoke => Action::Revoke,
        Move::Wait(_) => return None,
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_coupon_follows_the_plain_model_and_every_request_can_be_repeated(moves in moves()) {
        let (holder, terms) = ("kim".parse().unwrap(), Terms::default());
        let at = |seconds| Time::from_timestamp(seconds, 0).unwrap();
        let (mut model, mut steps) = (Model::default(), Vec::new());
        for next in moves {
            let allowed = model.make(next);
            let fresh = Life { user: &holder, terms: &terms, expires_at: Some(at(EXPIRES_AT)), cancelled: false, used: Used::default(), steps: &[], now: at(model.now) };
            if let Some(action) = action(next, &holder, 1000) {
                let outcome = Life { steps: &steps, ..fresh }.act(&action, "test");
                prop_assert_eq!(outcome.is_ok(), allowed, "{:?}", next);
                steps.extend(outcome.clone().ok().flatten());
                prop_assert_eq!(Life { steps: &steps, ..fresh }.act(&action, "test"), outcome.map(|_| None));
            }
            prop_assert_eq!(Life { steps: &steps, ..fresh }.state(), model.state());
        }
    }
}

#[test]
fn a_coupon_is_good_to_the_last_second_of_its_day() {
    let terms: Terms = serde_json::from_str(r#"{"valid_until":"2026-03-31","time_zone":"Asia/Seoul"}"#).unwrap();
    let holder = &"kim".parse().unwrap();
    let expires_at = terms.expiry(Time::default());
    let state = |now: &str| {
        Life {
            user: holder,
            terms: &terms,
            expires_at,
            cancelled: false,
            used: Used::default(),
            steps: &[],
            now: now.parse().unwrap(),
        }
        .state()
    };
    assert_eq!(state("2026-03-31T14:59:59Z"), CouponState::Issued);
    assert_eq!(state("2026-03-31T15:00:00Z"), CouponState::Expired);
}

fn any_terms() -> impl Strategy<Value = Terms> {
    let discount = prop_oneof![
        (1..200_000_i64).prop_map(|amount| json!({ "amount": amount, "currency": "KRW" })),
        (1..=10_000_u16, prop::option::of(1..200_000_i64)).prop_map(
            |(share, cap)| json!({ "percent": f64::from(share) / 100.0, "max_amount": cap, "currency": "KRW" })
        ),
    ];
    (discount, prop::option::of(0..200_000_i64)).prop_map(|(discount, least)| {
        serde_json::from_value(json!({ "discount": discount, "min_order": least })).unwrap()
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// Few orders and amounts, so that most requests repeat or contradict an earlier one.
    #[test]
    fn no_discount_is_above_the_terms_for_the_cart_that_is_paid(
        terms in any_terms(),
        amounts in prop::array::uniform3(0..1_000_000_i64),
        moves in moves().prop_flat_map(|moves| moves.into_iter().map(|next| (Just(next), 0..3_usize)).collect::<Vec<_>>()),
    ) {
        let (holder, mut steps, mut now) = ("kim".parse().unwrap(), Vec::<Step>::new(), Time::default());
        let expires_at = Time::from_timestamp(EXPIRES_AT, 0);
        for (next, cart) in moves {
            now += TimeDelta::seconds(if let Move::Wait(seconds) = next { seconds / 10 } else { 0 });
            let Some(action) = action(next, &holder, amounts[cart]) else { continue };
            let life = Life { user: &holder, terms: &terms, expires_at, cancelled: false, used: Used::default(), steps: &steps, now };
            let step = life.act(&action, "test").ok().flatten();
            if let (Action::Redeem(cart, order), Some(Step { price: Some(paid), .. })) = (&action, &step) {
                prop_assert_eq!(&life.quote(cart, Some(order)).unwrap(), paid);
                prop_assert!(paid.amount == cart.amount && paid.amount >= terms.min_order.unwrap_or(0));
                let ceiling = life.own_live_lock(Some(order)).map(|lock| lock.price.as_ref().unwrap().discount);
                prop_assert_eq!(paid.discount, terms.discount_on(cart.amount).min(ceiling.unwrap_or(i64::MAX)));
            }
            steps.extend(step);

            for Price { amount, discount, payable, .. } in steps.iter().filter_map(|step| step.price.clone()) {
                prop_assert!((0..=terms.discount_on(amount)).contains(&discount) && payable >= 0);
                prop_assert_eq!(discount + payable, amount);
            }
            let given = |kind| steps.iter().filter(move |step| step.action == kind).map(|step| step.price.as_ref().unwrap().discount);
            let outstanding = given(StepKind::Redeemed).sum::<i64>() - given(StepKind::Refunded).sum::<i64>();
            let last = steps.last().filter(|step| step.action == StepKind::Redeemed);
            prop_assert_eq!(outstanding, last.map_or(0, |step| step.price.as_ref().unwrap().discount));
        }
    }
}
