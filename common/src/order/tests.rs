use chrono::TimeDelta;
use proptest::prelude::*;
use serde_json::{Value, from_value, json};

use super::ranking::rank_among;
use super::*;
use crate::campaign::budget::Used;
use crate::campaign::terms::MAX_AMOUNT;
use crate::coupon::histories::Histories;
use crate::coupon::life::CouponState;

/// One order, and kim's coupons `C0`, `C1` and so on, each of a campaign of its own.
struct Shop {
    order: Option<Order>,
    coupons: Histories,
    cart: Cart,
}

impl Shop {
    fn new(lines: &[Value], terms: &[Value]) -> Self {
        let coupon =
            |(nth, terms): (usize, &Value)| (format!("C{nth}"), nth.to_string(), from_value(terms.clone()).unwrap());
        let line = |(nth, line): (usize, &Value)| {
            let mut line = line.clone();
            line["id"] = nth.into();
            from_value(line).unwrap()
        };
        let lines = lines.iter().enumerate().map(line).collect();
        let cart = Cart::new("kim".parse().unwrap(), from_value(json!("KRW")).unwrap(), lines).unwrap();
        let coupons = Histories::for_test(&cart.user, &Vec::from_iter(terms.iter().enumerate().map(coupon)));
        Self { order: None, coupons, cart }
    }

    fn ask(&mut self, action: Action) -> Result<OrderOut, Denial> {
        let request = Request { id: "o".parse().unwrap(), action, by: "test".into() };
        self.order = rules::decide(self.order.as_ref(), &request, &mut self.coupons)?.or(self.order.take());
        Ok(self.order.as_ref().unwrap().present(Time::default()))
    }

    fn putting(&self, codes: &[String], version: i64) -> Action {
        let codes = codes.iter().map(|code| code.parse().unwrap()).collect();
        Action::Put(Put::new(self.cart.clone(), codes, version, TimeDelta::minutes(1)))
    }

    fn best(&self) -> ranking::Best {
        rank_among(&self.coupons, &self.cart, None).best
    }

    fn used(&self) -> Used {
        let mut sum = Used::default();
        self.coupons.all().for_each(|(_, life)| sum.add(life.used, 1));
        sum
    }
}

fn refunding(id: usize, line: usize, quantity: i64) -> Action {
    Action::Refund(from_value(json!({ "id": id, "lines": [{ "id": line, "quantity": quantity }] })).unwrap())
}

fn any_lines() -> impl Strategy<Value = Vec<Value>> {
    let amount = prop_oneof![0..20_i64, 0..100_000_i64, 0..MAX_AMOUNT / 6];
    let tags = prop::sample::subsequence(vec!["a", "b"], 0..=2);
    let line = (amount, 1..5_i64, tags)
        .prop_map(|(amount, quantity, tags)| json!({ "amount": amount, "quantity": quantity, "tags": tags }));
    prop::collection::vec(line, 1..6)
}

fn any_wallet() -> impl Strategy<Value = Vec<Value>> {
    let discount = prop_oneof![
        (1..50_000_i64).prop_map(|amount| json!({ "amount": amount })),
        (1..=100_i64, prop::option::of(1..50_000_i64))
            .prop_map(|(percent, cap)| json!({ "percent": percent, "max_amount": cap })),
    ];
    let applies_to = prop::sample::select(vec![json!(null), json!({ "tags": ["a"] }), json!({ "except": ["b"] })]);
    let budget = prop_oneof![Just(MAX_AMOUNT), 1..50_000_i64];
    let terms = (discount, applies_to, 0..3, prop::option::weighted(0.2, 0..80_000_i64), budget).prop_map(|(discount, applies_to, stack, min_order, budget)| {
        let budget = json!({ "amount": budget, "currency": "KRW" });
        json!({ "discount": discount, "applies_to": applies_to, "stack": stack, "min_order": min_order, "budget": budget })
    });
    prop::collection::vec(terms, 1..6)
}

/// Of every choice and order of coupons that goes on from `chosen`, as an order itself prices it.
fn largest_discount(lines: &[Value], wallet: &[Value], chosen: &[String]) -> i64 {
    let mut shop = Shop::new(lines, wallet);
    let Ok(order) = shop.ask(shop.putting(chosen, 1)) else { return 0 };
    let longer = (0..wallet.len()).map(|nth| [chosen, &[format!("C{nth}")]].concat());
    longer.map(|codes| largest_discount(lines, wallet, &codes)).fold(order.totals.discount, i64::max)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn shares_add_up_to_the_best_discount_that_any_order_of_coupons_gives(lines in any_lines(), wallet in any_wallet()) {
        let mut shop = Shop::new(&lines, &wallet);
        let best = shop.best();
        let OrderOut { totals, lines: priced, .. } = shop.ask(shop.putting(&best.codes, 1)).unwrap();

        prop_assert_eq!((totals.discount, best.discount), (best.discount, largest_discount(&lines, &wallet, &[])));
        prop_assert!(priced.iter().all(|line| line.discount >= 0 && line.payable >= 0));
        let locked = best.codes.iter().map(|code| shop.coupons.life(code).unwrap().used.amount);
        prop_assert_eq!(Vec::from_iter(locked), Vec::from_iter(totals.coupons.iter().map(|coupon| coupon.discount)));
    }

    #[test]
    fn a_share_is_within_one_unit_of_its_exact_part(amounts in prop::collection::vec(0..1000_i64, 1..9), percent in 0..=100_i64) {
        let (whole, mut left) = (amounts.iter().sum::<i64>(), amounts.clone());
        let discount = whole * percent / 100;
        let shares = cart::spread(discount, &Vec::from_iter(0..amounts.len()), &mut left);
        prop_assert_eq!(shares.iter().sum::<i64>(), discount);
        prop_assert!(shares.iter().zip(amounts).all(|(share, amount)| (share * whole - amount * discount).abs() < whole.max(1)));
    }

    #[test]
    fn refunds_add_up_to_what_was_paid_however_they_come_and_are_repeated(
        lines in any_lines(),
        wallet in any_wallet(),
        returns in prop::collection::vec((0..6_usize, 1..4_i64), 0..12),
        repeats in prop::collection::vec(any::<prop::sample::Index>(), 40),
    ) {
        let mut shop = Shop::new(&lines, &wallet);
        let mut sent = vec![shop.putting(&[], 1), shop.putting(&shop.best().codes, 2), Action::Redeem(2)];
        let paid = sent.iter().map(|action| shop.ask(action.clone()).unwrap()).last().unwrap().totals;
        sent.extend([Action::Release(None), Action::Redeem(1)]);

        let one_by_one = (0..lines.len()).flat_map(|line| [(line, 1); 4]);
        for (nth, ((line, quantity), repeat)) in returns.into_iter().chain(one_by_one).zip(repeats).enumerate() {
            let Ok(OrderOut { totals, refunds, .. }) = shop.ask(refunding(nth, line, quantity)) else { continue };
            prop_assert!(refunds.iter().all(|refund| refund.amount >= 0 && refund.discount >= 0));
            prop_assert_eq!(shop.used().amount, paid.discount - refunds.iter().map(|refund| refund.discount).sum::<i64>());
            let is_over = totals.state == OrderState::Refunded;
            let redeemed = shop.coupons.all().filter(|(coupon, _)| coupon.state == CouponState::Redeemed).count();
            prop_assert_eq!(redeemed, if is_over { 0 } else { paid.coupons.len() });

            sent.push(refunding(nth, line, quantity));
            let (before, _) = (shop.order.clone(), shop.coupons.new_steps());
            let _ = shop.ask(repeat.get(&sent).clone());
            prop_assert_eq!((&shop.order, shop.coupons.new_steps().len()), (&before, 0));
        }
        let end = shop.order.as_ref().unwrap().present(Time::default()).totals;
        prop_assert_eq!((end.state, end.refunded, shop.used()), (OrderState::Refunded, paid.payable, Used::default()));
    }

    #[test]
    fn the_highest_version_that_is_sound_stands_in_whatever_order_they_come(
        lines in any_lines(),
        wallet in any_wallet(),
        choices in prop::collection::vec(prop::collection::vec(0..5_usize, 0..3), 4),
        arrivals in prop::collection::vec(0..4_usize, 1..12),
    ) {
        let after = |arrivals: &[usize]| {
            let mut shop = Shop::new(&lines, &wallet);
            for &version in arrivals {
                let codes = Vec::from_iter(choices[version].iter().map(|nth| format!("C{nth}")));
                let _ = shop.ask(shop.putting(&codes, version as i64));
            }
            let locked = shop.coupons.all().filter(|(coupon, _)| coupon.state == CouponState::Locked).count();
            (shop.order.clone(), shop.used(), locked)
        };
        let highest = arrivals.iter().copied().filter(|version| after(&[*version]).0.is_some()).max();
        prop_assert_eq!(after(&arrivals), after(highest.as_slice()));
    }
}

#[test]
fn a_wallet_with_many_stacks_is_ranked_with_bounded_effort() {
    let wallet =
        Vec::from_iter((0..200).map(|nth| json!({ "discount": { "percent": 5 + nth % 40 }, "stack": nth % 20 })));
    let mut shop = Shop::new(&vec![json!({ "amount": 99_991 }); 50], &wallet);
    let best = shop.best();
    assert_eq!(best.codes.len(), MAX_CODES);
    assert_eq!(shop.ask(shop.putting(&best.codes, 1)).unwrap().totals.discount, best.discount);
}
