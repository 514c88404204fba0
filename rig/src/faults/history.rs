//! The checker. It knows only what clients were told and what the ledger holds at the end.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::time::{Duration, Instant};

use super::fair_start::Place;
use super::orders::Purchase;
use super::payments::Payment;
use super::promotion::Prize;
use super::seats::Tenure;
use super::world::REFUSED_SUFFIX;

/// A coupon seen this shortly before the database was lost may not have reached Kafka with its code.
const RELAY_LAG: Duration = Duration::from_secs(2);

/// The drop that is sold out nearly all the time, so that gateways turn its crowd away by themselves.
pub const SCARCE: usize = 0;

#[derive(Clone, Copy)]
pub struct CampaignPlan {
    /// In the end.
    pub quantity: u32,
    pub limit: u8,
    pub is_pooled: bool,
    pub denials: u32,
}

impl CampaignPlan {
    pub fn name(index: usize) -> String {
        format!("drop-{index}")
    }

    pub fn pool_prefix(index: usize) -> String {
        format!("POOL{index}N")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Claim {
    pub drop: usize,
    pub user: u32,
    pub key: u8,
}

impl Claim {
    pub fn user_id(self) -> String {
        format!("user-{}", self.user)
    }
}

#[derive(Debug, PartialEq)]
pub enum Told {
    Won {
        id: Box<str>,
        code: Option<Box<str>>,
    },
    No,
    /// `pending`, 503, or nothing at all.
    Repeat,
    Nonsense(Box<str>),
}

pub struct Exchange {
    pub claim: Claim,
    pub sent: Instant,
    pub answered: Instant,
    pub told: Told,
}

/// It ends with more demand than there were coupons, and with every winner asking again.
#[derive(Default)]
pub struct History {
    pub drops: Vec<CampaignPlan>,
    /// In the order of their answers.
    pub exchanges: Vec<Exchange>,
    pub database_losses: Vec<Instant>,
    pub payments: Vec<Payment>,
    pub purchases: Vec<Purchase>,
    pub places: Vec<Place>,
    pub tenures: Vec<Tenure>,
    /// Each with when it was told.
    pub prizes: Vec<(Prize, Instant)>,
    /// Turned away at rest, while the ledger had stock.
    pub denied_stock: Vec<Claim>,
}

#[derive(Clone, sqlx::FromRow)]
pub struct Row {
    pub campaign: String,
    pub user_id: String,
    pub request_key: String,
    pub code: String,
    pub redeemed_by: Option<String>,
}

impl Row {
    fn claim(&self) -> Option<Claim> {
        let drop = self.campaign.strip_prefix("drop-")?.parse().ok()?;
        Some(Claim {
            drop,
            user: self.user_id.strip_prefix("user-")?.parse().ok()?,
            key: self.request_key.parse().unwrap_or(0),
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    Oversold,
    Doubled,
    AcceptedWithoutCoupon,
    Stranded,
    /// A holder of a coupon whose last answer was no.
    LockedOut,
    WinnerTurnedAway,
    ClaimChanged,
    CodeChanged,
    NeverAsked,
    UnexpectedAnswer,
    SoldOutWithStock,
    CodeNotFromPool,
    /// An order had the lock, and could not redeem.
    LockBroken,
    SpentTwice,
    /// An order was told that it had the discount, and the ledger says otherwise.
    RedemptionLost,
    OverBudget,
    /// The refunds of all of an order are not what was paid.
    RefundedWrongly,
    SeatTwice,
    SaleLost,
    /// In a queue, a waiting list or a draw.
    PlaceLost,
    PassedInLine,
    DrawUnverified,
}

#[derive(Default)]
pub struct Judgement {
    pub claims: usize,
    pub coupons: usize,
    pub redemptions: usize,
    /// Those with lines that were redeemed.
    pub orders: usize,
    pub holds: usize,
    /// In queues, waiting lists and draws.
    pub places: usize,
    /// Coupons of rounds, bearer codes and imports.
    pub prizes: usize,
    pub violations: BTreeMap<Violation, Vec<String>>,
}

impl Judgement {
    pub(super) fn forbid(&mut self, happened: bool, violation: Violation, example: impl fmt::Debug) {
        if happened {
            self.violations.entry(violation).or_default().push(format!("{example:?}"));
        }
    }
}

impl fmt::Display for Judgement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} claims, {} coupons, {} redemptions, {} orders, {} holds, {} places in lines, {} coupons of the promotion, {} kinds of violation",
            self.claims,
            self.coupons,
            self.redemptions,
            self.orders,
            self.holds,
            self.places,
            self.prizes,
            self.violations.len()
        )?;
        self.violations.iter().try_for_each(|(violation, examples)| {
            write!(formatter, "\n{violation:?}: {}, such as {:?}", examples.len(), &examples[..examples.len().min(3)])
        })
    }
}

impl History {
    pub fn judge(&self, ledger: &[Row]) -> Judgement {
        let mut judgement = Judgement { claims: self.exchanges.len(), coupons: ledger.len(), ..Judgement::default() };
        let codes = self.judge_ledger(ledger, &mut judgement);
        self.judge_answers(&codes, &mut judgement);
        self.judge_payments(ledger, &mut judgement);
        self.denied_stock.iter().for_each(|claim| judgement.forbid(true, Violation::SoldOutWithStock, claim));
        judgement
    }

    /// P1 and P3. Returns each claim's code.
    fn judge_ledger<'a>(&self, ledger: &'a [Row], judgement: &mut Judgement) -> HashMap<Claim, &'a str> {
        let last_told: HashMap<_, _> = self.exchanges.iter().map(|exchange| (exchange.claim, &exchange.told)).collect();
        let (mut codes, mut distinct_codes) = (HashMap::new(), HashSet::new());
        let (mut by_drop, mut by_user) = (vec![0; self.drops.len()], HashMap::new());
        for row in ledger {
            let Some(claim) = row.claim().filter(|claim| last_told.contains_key(claim)) else {
                judgement.forbid(true, Violation::NeverAsked, (&row.campaign, &row.user_id));
                continue;
            };
            by_drop[claim.drop] += 1;
            let of_user = by_user.entry((claim.drop, claim.user)).and_modify(|count| *count += 1).or_insert(1);
            let repeated = codes.insert(claim, &*row.code).is_some() | !distinct_codes.insert(&row.code);
            judgement.forbid(repeated || *of_user > self.drops[claim.drop].limit, Violation::Doubled, claim);
            judgement.forbid(*last_told[&claim] == Told::No, Violation::LockedOut, claim);
            let is_stray =
                self.drops[claim.drop].is_pooled && !row.code.starts_with(&CampaignPlan::pool_prefix(claim.drop));
            judgement.forbid(is_stray, Violation::CodeNotFromPool, &row.code);
        }
        for (index, (drop, issued)) in self.drops.iter().zip(by_drop).enumerate() {
            judgement.forbid(issued > drop.quantity, Violation::Oversold, (index, issued));
            judgement.forbid(issued < drop.quantity, Violation::Stranded, (index, issued));
        }
        codes
    }

    pub(super) fn may_be_unrelayed(&self, answered: Instant) -> bool {
        self.database_losses.iter().any(|lost| answered + RELAY_LAG > *lost && answered < *lost + RELAY_LAG)
    }

    /// P2 and P4.
    fn judge_answers(&self, codes: &HashMap<Claim, &str>, judgement: &mut Judgement) {
        let mut first_wins: HashMap<Claim, (Instant, &str)> = HashMap::new();
        for Exchange { claim, sent, answered, told } in &self.exchanges {
            match told {
                Told::Won { .. } if claim.user_id().ends_with(REFUSED_SUFFIX) => {}
                Told::Won { id, code } => {
                    judgement.forbid(!codes.contains_key(claim), Violation::AcceptedWithoutCoupon, claim);
                    let (_, first_id) = *first_wins.entry(*claim).or_insert((*answered, id));
                    judgement.forbid(first_id != &**id, Violation::ClaimChanged, claim);

                    let changed = code.as_deref().zip(codes.get(claim)).is_some_and(|(told, stored)| told != *stored);
                    judgement.forbid(changed && !self.may_be_unrelayed(*answered), Violation::CodeChanged, claim);
                }
                Told::No => {
                    let had_won = first_wins.get(claim).is_some_and(|(won_at, _)| won_at < sent);
                    judgement.forbid(had_won, Violation::WinnerTurnedAway, claim);
                }
                Told::Repeat => {}
                Told::Nonsense(answer) => judgement.forbid(true, Violation::UnexpectedAnswer, answer),
            }
        }
    }
}

#[cfg(test)]
#[path = "history_tests.rs"]
mod tests;
