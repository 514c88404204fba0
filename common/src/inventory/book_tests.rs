use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::inventory::HoldRules;

const HOLD_SECONDS: i64 = 60;
const UNITS_PER_USER: i64 = 6;

#[derive(Debug, Clone)]
enum Turn {
    Take { user: u8, lines: BTreeMap<u8, i64>, sells: bool },
    Confirm(usize),
    ConfirmLate(usize),
    Release(usize),
    Refund(usize),
    Restock(u8, i64),
    Wait(i64),
}

struct Entry {
    user: u8,
    lines: BTreeMap<u8, i64>,
    state: HoldState,
    until: i64,
}

/// The rules as one would say them. It keeps no counts, and works each out from the holds.
struct Model {
    now: i64,
    quantities: [i64; 3],
    holds: Vec<Entry>,
}

impl Model {
    fn units(&self, states: &[HoldState], counts: impl Fn(u8, u8) -> bool) -> i64 {
        let holds = self.holds.iter().filter(|hold| states.contains(&hold.state));
        holds.flat_map(|hold| hold.lines.iter().filter(|(item, _)| counts(hold.user, **item))).map(|line| line.1).sum()
    }

    fn out(&self, counts: impl Fn(u8, u8) -> bool) -> i64 {
        self.units(&[HoldState::Held, HoldState::Confirmed], counts)
    }

    fn fits(&self, user: u8, lines: &BTreeMap<u8, i64>) -> bool {
        lines.iter().all(|(item, units)| self.out(|_, of| of == *item) + units <= self.quantities[*item as usize])
            && self.out(|owner, _| owner == user) + lines.values().sum::<i64>() <= UNITS_PER_USER
    }

    fn end(&mut self, index: usize, from: HoldState, to: HoldState) -> bool {
        let Some(hold) = self.holds.get_mut(index).filter(|hold| [from, to].contains(&hold.state)) else {
            return false;
        };
        hold.state = to;
        true
    }

    /// Returns whether it is allowed.
    fn make(&mut self, turn: Turn) -> bool {
        match turn {
            Turn::Take { user, lines, sells } => {
                let live = self.holds.iter().find(|hold| !sells && hold.user == user && hold.state == HoldState::Held);
                if let Some(live) = live {
                    return live.lines == lines;
                }
                let allowed = self.fits(user, &lines);
                let state = if sells { HoldState::Confirmed } else { HoldState::Held };
                self.holds.extend(allowed.then_some(Entry { user, lines, state, until: self.now + HOLD_SECONDS }));
                allowed
            }
            Turn::Confirm(index) => self.end(index, HoldState::Held, HoldState::Confirmed),
            Turn::ConfirmLate(index) => match self.holds.get(index).filter(|hold| hold.state == HoldState::Expired) {
                Some(late) => {
                    self.fits(late.user, &late.lines) && self.end(index, HoldState::Expired, HoldState::Confirmed)
                }
                None => self.make(Turn::Confirm(index)),
            },
            Turn::Release(index) => self.end(index, HoldState::Held, HoldState::Released),
            Turn::Refund(index) => self.end(index, HoldState::Confirmed, HoldState::Refunded),
            Turn::Restock(item, quantity) if quantity < self.out(|_, of| of == item) => false,
            Turn::Restock(item, quantity) => {
                self.quantities[item as usize] = quantity;
                true
            }
            Turn::Wait(seconds) => {
                self.now += seconds;
                let overdue =
                    self.holds.iter_mut().filter(|hold| hold.state == HoldState::Held && hold.until <= self.now);
                overdue.for_each(|hold| hold.state = HoldState::Expired);
                true
            }
        }
    }
}

fn turns() -> impl Strategy<Value = Vec<Turn>> {
    let lines = prop::collection::btree_map(0..3_u8, 1..4_i64, 1..3);
    let one = prop_oneof![
        6 => (0..4_u8, lines, any::<bool>()).prop_map(|(user, lines, sells)| Turn::Take { user, lines, sells }),
        2 => (0..12_usize).prop_map(Turn::Confirm),
        3 => (0..12_usize).prop_map(Turn::ConfirmLate),
        2 => (0..12_usize).prop_map(Turn::Release),
        3 => (0..12_usize).prop_map(Turn::Refund),
        1 => (0..3_u8, 0..12_i64).prop_map(|(item, quantity)| Turn::Restock(item, quantity)),
        2 => (0..5_i64).prop_map(|steps| Turn::Wait(steps * 15)),
    ];
    prop::collection::vec(one, 0..80)
}

fn name<T: std::str::FromStr<Err = Error>>(number: impl ToString) -> T {
    number.to_string().parse().unwrap()
}

fn book() -> Book<'static> {
    let rules = HoldRules {
        hold_seconds: HOLD_SECONDS,
        max_holds_per_user: Some(1),
        max_units_per_user: Some(UNITS_PER_USER),
        ..HoldRules::default()
    };
    let (created_at, fingerprint) = Default::default();
    let inventory = Inventory {
        id: name("hall"),
        rules,
        paused: false,
        item_count: 3,
        fingerprint,
        created_at,
        revision: 0,
        version: 0,
        list: None,
    };
    Book::new(inventory, created_at, (0..3).map(|item| Item::new(name(item), 5)).collect(), Vec::new())
}

/// Each hold's order is its place among the holds.
fn make(book: &mut Book, turn: Turn) -> bool {
    let on =
        |index: usize, step| Request::Step(book.holds.get(index).map_or(name("none"), |hold| hold.id.clone()), step);
    let request = match turn {
        Turn::Take { user, lines, sells } => {
            let lines = lines.into_iter().map(|(item, quantity)| Line { id: name(item), quantity }).collect();
            Request::Take(Take {
                order: sells.then(|| name(book.holds.len())),
                ..Take::new(name(user), Wish::Items(lines))
            })
        }
        Turn::Confirm(index) => on(index, Step::Confirm(name(index))),
        Turn::ConfirmLate(index) => {
            let Some(Hold { user_id, items, .. }) = book.holds.get(index).cloned() else { return false };
            on(index, Step::ConfirmLate(Take { order: Some(name(index)), ..Take::new(user_id, Wish::Items(items)) }))
        }
        Turn::Release(index) => on(index, Step::Release(None)),
        Turn::Refund(index) => on(index, Step::Refund(None, None)),
        Turn::Restock(item, quantity) => return book.restock(Line { id: name(item), quantity }).is_ok(),
        Turn::Wait(seconds) => {
            book.now += TimeDelta::seconds(seconds);
            book.expire_overdue();
            return true;
        }
    };
    let first = book.decide(&request).ok().map(|(hold, _)| (hold, false));
    let moves = book.moves.len();
    assert_eq!((book.decide(&request).ok(), book.moves.len()), (first.clone(), moves), "a repeat changes nothing");
    first.is_some()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_inventory_follows_the_plain_model_and_every_unit_is_in_one_place(turns in turns()) {
        let (mut book, mut model) = (book(), Model { now: 0, quantities: [5; 3], holds: Vec::new() });
        let mut stored = book.items.clone();
        for turn in turns {
            prop_assert_eq!(make(&mut book, turn.clone()), model.make(turn.clone()), "{:?}", turn);
            let changed = book.take_changes().into_iter().flat_map(|traded| traded.items);
            stored.extend(changed.map(|item| (item.id.clone(), item)));

            prop_assert!(book.holds.iter().map(|hold| hold.state).eq(model.holds.iter().map(|hold| hold.state)));
            for (item, quantity) in (0..).zip(model.quantities) {
                let [held, sold] = [HoldState::Held, HoldState::Confirmed].map(|state| model.units(&[state], |_, of| of == item));
                let found = &stored[&name::<ItemId>(item)];
                prop_assert_eq!((found.held, found.sold, found.available() + held + sold), (held, sold, quantity));
                prop_assert!(found.available() >= 0);
            }
        }
    }
}
