//! Says what each coupon of a wallet does for a cart, and which go best together.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::MAX_CODES;
use super::cart::{Cart, spread, sum_at};
use crate::access::Scope;
use crate::campaign::terms::{Currency, Terms};
use crate::coupon::histories::Histories;
use crate::coupon::life::{CouponState, Denial, Life};
use crate::coupon::{self, Coupon};
use crate::ids::OrderId;
use crate::ledger::Ledger;
use crate::time::Time;
use crate::{Error, Result};

const MAX_WALLET: usize = 5000;
/// In lines looked at. It is about a millisecond's work.
const SEARCH_EFFORT: usize = 1_000_000;
/// What spreading a discount over a line costs in that measure.
const EFFORT_TO_SPREAD: usize = 25;

#[derive(Serialize, JsonSchema)]
pub struct Ranking {
    /// The largest discount first, and of equal ones the first to expire. Those that are refused come last.
    pub(super) data: Vec<Quoted>,
    pub(super) best: Best,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "QuotedCoupon")]
pub(super) struct Quoted {
    #[serde(flatten)]
    coupon: Coupon,
    /// What it takes off this cart by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discount: Option<i64>,
    /// The `code` of the problem that an order with it would get.
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Best {
    /// In the order to give them in.
    pub codes: Vec<String>,
    pub discount: i64,
    payable: i64,
}

/// What `order` has locked counts as free.
pub async fn rank(ledger: &Ledger, cart: &Cart, order: Option<&OrderId>, as_user: bool) -> Result<Ranking> {
    let scope = Scope { user: cart.user.clone(), campaign: None, as_user };
    let wallet = coupon::read::whole_wallet(ledger, &scope, MAX_WALLET).await?;
    let too_large = || Error::Conflict(format!("the wallet has over {MAX_WALLET} coupons, which is too many to rank"));
    Ok(rank_among(&wallet.ok_or_else(too_large)?, cart, order))
}

pub(super) fn rank_among(wallet: &Histories, cart: &Cart, order: Option<&OrderId>) -> Ranking {
    let amounts = cart.amounts();
    let mut quotes = Vec::from_iter(wallet.all().map(|(coupon, life)| {
        let places = cart.lines_for(life.terms);
        let price = match coupon.state {
            CouponState::Redeemed => Err(Denial::AlreadyRedeemed),
            _ => life.lock_price(&cart.part(&places, &amounts), order),
        };
        // A lock's own price is of another cart.
        (Coupon { price: None, ..coupon }, price.map(|price| price.discount), life, places)
    }));
    quotes.sort_by_cached_key(|(coupon, discount, ..)| {
        (Reverse(discount.ok()), coupon.expires_at.unwrap_or(Time::MAX_UTC), coupon.code.clone())
    });

    let mut seen = std::collections::HashSet::new();
    // One whose budget is nearly spent may fit after others.
    let useful = quotes.iter().filter(|(coupon, discount, ..)| {
        matches!(discount, Ok(1..) | Err(Denial::BudgetSpent)) && seen.insert((&coupon.campaign, &coupon.bucket.tier))
    });
    let choices = Vec::from_iter(useful.map(|(coupon, _, life, places)| Choice {
        code: &coupon.code,
        terms: life.terms,
        life,
        places,
    }));
    let mut search = Search { currency: &cart.currency, effort: 0, chosen: Vec::new(), best: (0, Vec::new()) };
    search.go_on(&Vec::from_iter(&choices), &amounts, 0);
    let (discount, codes) = search.best;
    let codes = codes.into_iter().map(Into::into).collect();
    let best = Best { codes, discount, payable: amounts.iter().sum::<i64>() - discount };

    let quoted = |(coupon, discount, ..): (_, Result<i64, Denial>, _, _)| Quoted {
        coupon,
        discount: discount.ok(),
        refusal: discount.err().map(Denial::as_str),
    };
    Ranking { data: quotes.into_iter().map(quoted).collect(), best }
}

struct Choice<'a> {
    code: &'a str,
    terms: &'a Terms,
    life: &'a Life<'a>,
    places: &'a [usize],
}

/// Tries every order of every choice of one coupon a stack, the largest discount first, but for those that cannot
/// win. When its effort is spent it finishes the try that it is on.
struct Search<'a> {
    currency: &'a Currency,
    effort: usize,
    chosen: Vec<&'a str>,
    best: (i64, Vec<&'a str>),
}

impl<'a> Search<'a> {
    fn go_on(&mut self, choices: &[&Choice<'a>], left: &[i64], so_far: i64) {
        if so_far > self.best.0 {
            self.best = (so_far, self.chosen.clone());
        }
        let priced = choices.iter().map(|choice| (choice.terms.discount_on(sum_at(choice.places, left)), *choice));
        let mut priced = Vec::from_iter(priced.filter(|(discount, _)| *discount > 0 && self.chosen.len() < MAX_CODES));
        self.effort += choices.iter().map(|choice| choice.places.len() + EFFORT_TO_SPREAD).sum::<usize>();
        priced.sort_by_key(|(discount, _)| Reverse(*discount));

        // No coupon gives more for coming later, so each stack adds at most what its best does now.
        let mut tops = std::collections::HashMap::new();
        priced.iter().for_each(|(discount, choice)| _ = tops.entry(&choice.terms.stack).or_insert(*discount));
        let (all_tops, all_left) = (tops.values().map(|top| i128::from(*top)).sum::<i128>(), left.iter().sum::<i64>());
        let fitting = priced.iter().filter(|(discount, choice)| choice.life.fits_budget(*discount, self.currency));
        for (nth, (discount, choice)) in fitting.enumerate() {
            let most = (all_tops - i128::from(tops[&choice.terms.stack] - discount)).min(all_left.into()) as i64;
            if so_far + most <= self.best.0 || (nth > 0 && self.effort > SEARCH_EFFORT) {
                continue;
            }
            let mut left = left.to_vec();
            spread(*discount, choice.places, &mut left);
            self.effort += choice.places.len() * EFFORT_TO_SPREAD;
            let others = priced.iter().map(|(_, other)| *other).filter(|other| other.terms.stack != choice.terms.stack);
            self.chosen.push(choice.code);
            self.go_on(&Vec::from_iter(others), &left, so_far + discount);
            self.chosen.pop();
        }
    }
}
