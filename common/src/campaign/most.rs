//! The most that a campaign can give away.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::Campaign;
use super::terms::{Currency, Terms};

/// More count as endless, which only makes the bound looser.
const COUNTED_ROUNDS: usize = 10_000;

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct AtMost {
    /// `null` without rounds, or without an end to them.
    rounds: Option<i64>,
    coupons: i64,
    /// By currency. It is `null` if neither the discounts nor a budget set a limit.
    cost: Option<BTreeMap<Currency, i64>>,
}

impl AtMost {
    pub fn of(Campaign { rules, terms, .. }: &Campaign) -> Self {
        let rounds = rules.schedule().zip(rules.ends_at()).map(|(schedule, end)| {
            let rounds = schedule.starting_with(schedule.first()).take_while(|round| round.opens_at < end);
            rounds.take(COUNTED_ROUNDS).count()
        });
        let rounds = rounds.filter(|rounds| *rounds < COUNTED_ROUNDS).map(|rounds| rounds as i64);
        let policy = &rules.policy;
        let times = if policy.rounds.is_some() { rounds.unwrap_or(i64::MAX) } else { 1 };
        let in_all = |quantity: i64| quantity.saturating_mul(times).min(policy.quantity);
        let kinds = match policy.tiers() {
            [] => {
                let quantity = policy.rounds.as_ref().and_then(|rounds| rounds.quantity);
                vec![(terms.clone(), in_all(quantity.unwrap_or(policy.quantity)))]
            }
            tiers => tiers.iter().map(|tier| (tier.terms(terms), in_all(tier.quantity))).collect(),
        };
        let coupons = kinds.iter().map(|(_, count)| count).sum::<i64>().min(policy.quantity);
        Self { rounds, coupons, cost: cost(terms, &kinds, coupons) }
    }
}

fn cost(terms: &Terms, kinds: &[(Terms, i64)], coupons: i64) -> Option<BTreeMap<Currency, i64>> {
    let uses = terms.budget.as_ref().and_then(|budget| budget.uses).unwrap_or(coupons).min(coupons);
    let budget = terms.budget.as_ref().and_then(|budget| budget.amount);
    let worth = |terms: &Terms| terms.discount.as_ref().and_then(|off| off.amount.or(off.max_amount)).or(budget);
    let kinds = kinds.iter().map(|(terms, count)| Some((worth(terms)?, terms.currency()?, *count)));
    let mut kinds = kinds.collect::<Option<Vec<_>>>()?;
    kinds.sort_by_key(|(worth, ..)| Reverse(*worth));
    let dearest_first = |currency: &Currency| {
        let (mut left, mut sum) = (uses, 0_i64);
        for (worth, _, count) in kinds.iter().filter(|(_, own, _)| *own == currency) {
            sum = sum.saturating_add(worth.saturating_mul(left.min(*count)));
            left -= left.min(*count);
        }
        (currency.clone(), sum.min(budget.unwrap_or(sum)))
    };
    Some(BTreeSet::from_iter(kinds.iter().map(|(_, currency, _)| *currency)).into_iter().map(dearest_first).collect())
}
