//! Chooses the best seats, from a plan with its counts in memory.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Item;
use super::hold::{Line, MAX_LINES};
use super::plan::{PlannedItem, Seat};
use crate::ids::{ItemId, Label};

/// Below every rank that can be given.
const NO_RANK: i64 = 1 << 40;

/// Asks for seats side by side, without naming them.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "BestSeats")]
pub struct Best {
    #[schemars(range(min = 1, max = MAX_LINES))]
    pub count: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    section: Option<Label>,
    /// If too few are free side by side, takes them apart.
    #[serde(default)]
    split: bool,
}

struct HallSeat {
    item: Item,
    rank: i64,
    category: Option<Label>,
    run: usize,
}

/// Seats of one row whose numbers follow each other.
struct Run {
    ordered: Range<usize>,
    section: Option<Label>,
    categories: Vec<Option<Label>>,
    best_rank: i64,
    free: usize,
}

pub(super) struct Hall {
    ordered: Vec<HallSeat>,
    /// By their best ranks, and then as the plan lists them.
    runs: Vec<Run>,
    by_id: HashMap<ItemId, usize>,
    /// What did not fit, since a seat last came free.
    hopeless: HashSet<Best>,
}

impl Hall {
    /// No seat is free until [`Hall::update`] says so.
    pub fn new(plan: Vec<PlannedItem>) -> Self {
        let mut seats = Vec::from_iter(plan.into_iter().enumerate().filter(|(_, item)| item.seat.number.is_some()));
        let row = |seat: &Seat| (seat.section.clone(), seat.row.clone());
        let rank = |(_, item): &(usize, PlannedItem)| item.seat.rank.unwrap_or(NO_RANK);
        seats.sort_by_cached_key(|(_, item)| (row(&item.seat), item.seat.number));
        let follows = |a: &Seat, b: &Seat| row(a) == row(b) && a.number.map(|number| number + 1) == b.number;
        let mut row_parts = Vec::from_iter(seats.chunk_by(|(_, a), (_, b)| follows(&a.seat, &b.seat)));
        row_parts.sort_by_cached_key(|row_part| {
            (row_part.iter().map(rank).min(), row_part.iter().map(|(listed, _)| *listed).min())
        });

        let (mut ordered, mut runs) = (Vec::new(), Vec::new());
        for (run, row_part) in row_parts.into_iter().enumerate() {
            let start = ordered.len();
            ordered.extend(row_part.iter().map(|seat @ (_, PlannedItem { id, seat: Seat { category, .. } })| {
                HallSeat { item: Item::new(id.clone(), 0), rank: rank(seat), category: category.clone(), run }
            }));
            let categories = HashSet::<_>::from_iter(ordered[start..].iter().map(|place| place.category.clone()));
            let (section, best_rank) =
                (row_part[0].1.seat.section.clone(), row_part.iter().map(rank).fold(NO_RANK, i64::min));
            runs.push(Run {
                ordered: start..ordered.len(),
                section,
                categories: Vec::from_iter(categories),
                best_rank,
                free: 0,
            });
        }
        let by_id = ordered.iter().enumerate().map(|(nth, place)| (place.item.id.clone(), nth)).collect();
        Self { ordered, runs, by_id, hopeless: HashSet::new() }
    }

    pub fn update(&mut self, item: &Item) {
        let Some(place) = self.by_id.get(&item.id).map(|nth| &mut self.ordered[*nth]) else { return };
        let [was_free, is_free] = [&place.item, item].map(|item| item.available() > 0);
        self.runs[place.run].free = self.runs[place.run].free + usize::from(is_free) - usize::from(was_free);
        place.item.clone_from(item);
        if is_free && !was_free {
            self.hopeless.clear();
        }
    }

    pub fn item(&self, id: &ItemId) -> &Item {
        &self.ordered[self.by_id[id]].item
    }

    /// Whether the plan has seats of that kind at all.
    pub fn has(&self, best: &Best) -> bool {
        self.runs.iter().any(|run| run.has(best))
    }

    /// Sorted by their ids. It takes nothing.
    pub fn choose(&mut self, best: &Best) -> Option<Vec<Line>> {
        if self.hopeless.contains(best) {
            return None;
        }
        let (count, mut chosen) = (best.count as usize, Vec::new());
        // When apart, the largest group that fits comes first.
        let mut size = count;
        while size > 0 && (best.split || size == count) {
            match self.side_by_side(best, size, &chosen) {
                Some(start) => chosen.extend(start..start + size),
                None => size -= 1,
            }
            size = size.min(count - chosen.len());
        }
        if chosen.len() < count {
            // Only kinds that the plan has, or callers' own labels would fill the memory.
            if self.has(best) {
                self.hopeless.insert(best.clone());
            }
            return None;
        }
        let mut lines =
            Vec::from_iter(chosen.iter().map(|nth| Line { id: self.ordered[*nth].item.id.clone(), quantity: 1 }));
        lines.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        Some(lines)
    }

    /// Where the best `size` start: those that leave no single seat beside them, and then by the sum of their ranks.
    fn side_by_side(&self, best: &Best, size: usize, chosen: &[usize]) -> Option<usize> {
        let mut top: Option<((bool, i64), usize)> = None;
        for run in self.runs.iter().filter(|run| run.free >= size && run.has(best)) {
            if top.is_some_and(|(score, _)| score <= (false, run.best_rank * size as i64)) {
                break;
            }
            let is_free = |nth: usize| {
                run.ordered.contains(&nth) && self.ordered[nth].item.available() > 0 && !chosen.contains(&nth)
            };
            let is_single = |nth: usize, beyond: usize| is_free(nth) && !is_free(beyond);
            let (mut length, mut ranks) = (0, 0);
            for last in run.ordered.clone() {
                if !is_free(last) || (best.category.is_some() && self.ordered[last].category != best.category) {
                    (length, ranks) = (0, 0);
                    continue;
                }
                (length, ranks) = (length + 1, ranks + self.ordered[last].rank);
                if length >= size {
                    let start = last + 1 - size;
                    let leaves_single =
                        is_single(start.wrapping_sub(1), start.wrapping_sub(2)) || is_single(last + 1, last + 2);
                    top = top.into_iter().chain([((leaves_single, ranks), start)]).min();
                    ranks -= self.ordered[start].rank;
                }
            }
        }
        top.map(|(_, start)| start)
    }
}

impl Run {
    fn has(&self, Best { section, category, .. }: &Best) -> bool {
        (section.is_none() || *section == self.section) && (category.is_none() || self.categories.contains(category))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{from_value, json};

    use super::*;

    const ROW: usize = 7;

    /// Whether it exists, whether it is free, its rank and its category.
    type Drawn = (bool, bool, i64, u8);

    fn hall(seats: &[Drawn]) -> Hall {
        let existing = || seats.iter().enumerate().filter(|(_, seat)| seat.0);
        let planned = |(nth, (.., rank, category)): (usize, &Drawn)| {
            from_value(json!({ "id": nth, "row": nth / ROW, "number": nth % ROW, "rank": rank, "category": category }))
                .unwrap()
        };
        let mut hall = Hall::new(existing().map(planned).collect());
        existing().for_each(|(nth, seat)| hall.update(&Item::new(nth.to_string().parse().unwrap(), seat.1.into())));
        hall
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

        #[test]
        fn it_chooses_as_a_look_at_every_choice_would(
            seats in prop::collection::vec((prop::bool::weighted(0.9), prop::bool::weighted(0.7), 0..4_i64, 0..2_u8), 4 * ROW),
            count in 1..5_usize,
            category in prop::option::of(0..2_u8),
            split: bool,
        ) {
            let is_free = |row: usize, number: i64| (0..ROW as i64).contains(&number) && matches!(seats[row * ROW + number as usize], (true, true, ..));
            let fits = |nth: &usize| is_free(nth / ROW, (nth % ROW) as i64) && category.is_none_or(|wanted| seats[*nth].3 == wanted);
            let score = |start: usize| {
                let (row, first, end) = (start / ROW, (start % ROW) as i64, (start % ROW + count) as i64);
                let leaves_single = (is_free(row, first - 1) && !is_free(row, first - 2)) || (is_free(row, end) && !is_free(row, end + 1));
                (end <= ROW as i64 && (start..start + count).all(|nth| fits(&nth)))
                    .then(|| (leaves_single, seats[start..start + count].iter().map(|seat| seat.2).sum::<i64>()))
            };
            let best = from_value(json!({ "count": count, "category": category, "split": split })).unwrap();

            let chosen = hall(&seats).choose(&best).unwrap_or_default();

            let chosen = std::collections::BTreeSet::from_iter(chosen.iter().map(|line| line.id.parse::<usize>().unwrap()));
            let top = (0..seats.len()).filter_map(score).min();
            let has_room = top.is_some() || (split && (0..seats.len()).filter(fits).count() >= count);
            prop_assert_eq!(chosen.iter().copied().filter(fits).count(), count * usize::from(has_room));
            prop_assert!(chosen.iter().all(fits));
            if top.is_some() {
                prop_assert_eq!((score(*chosen.first().unwrap()), chosen.last().unwrap() + 1 - count), (top, *chosen.first().unwrap()));
            }
        }
    }
}
