//! The rules of holds and sales, as pure functions on the part of an inventory that a batch touches.

use std::collections::{BTreeSet, HashMap};

use chrono::TimeDelta;

use super::hall::Hall;
use super::hold::{Hold, HoldState, Line, Returned, units};
use super::request::{Bar, Request, Step, Take, Wish};
use super::traded::{Move, Traded};
use super::{Inventory, InventoryState, Item, MAX_ITEMS};
use crate::Error;
use crate::ids::{HoldId, ItemId};
use crate::time::Time;

/// Why a request changed nothing.
#[derive(Debug)]
pub enum Denial {
    Barred(Bar),
    NotOpen(InventoryState),
    Undrawn,
    TooManyUnits(i64),
    TooManyHolds(i64),
    UserLimit(i64),
    /// With the items, unless it asked for the best.
    Short(Vec<ItemId>),
    Ended(HoldState),
    Unsound(Error),
}

/// The hold as it now stands, and whether the request made it.
pub type Outcome = Result<(Hold, bool), Denial>;

pub(super) struct Book<'a> {
    inventory: Inventory,
    now: Time,
    items: HashMap<ItemId, Item>,
    /// There if a request asks for the best seats.
    pub hall: Option<&'a mut Hall>,
    holds: Vec<Hold>,
    moves: Vec<(Move, Hold)>,
    touched: BTreeSet<ItemId>,
    unrecorded_lines: usize,
}

impl Inventory {
    /// What stands against a new hold, whoever asks and whatever is left.
    pub(super) fn screen(&self, take: &Take, now: Time) -> Result<(), Denial> {
        self.screen_in(self.state(now), take)
    }

    pub(super) fn screen_in(&self, state: InventoryState, take: &Take) -> Result<(), Denial> {
        take.bar.map_or(Ok(()), |bar| Err(Denial::Barred(bar)))?;
        match (state, self.rules.max_units_per_hold) {
            (InventoryState::Open, Some(most)) if take.wish.units() > most => Err(Denial::TooManyUnits(most)),
            (InventoryState::Open, _) => Ok(()),
            (InventoryState::Scheduled, _) if self.is_undrawn() => Err(Denial::Undrawn),
            (state, _) => Err(Denial::NotOpen(state)),
        }
    }
}

/// Refuses lines that are unknown, and then those of which too little is `available`.
pub(super) fn check_stock(lines: &[Line], available: impl Fn(&ItemId) -> Option<i64>) -> Result<(), Denial> {
    let mut short = Vec::new();
    for Line { id, quantity } in lines {
        let unknown = || Denial::Unsound(Error::Invalid(format!("the inventory has no item `{id}`")));
        if available(id).ok_or_else(unknown)? < *quantity {
            short.push(id.clone());
        }
    }
    if short.is_empty() { Ok(()) } else { Err(Denial::Short(short)) }
}

fn conflict(detail: String) -> Denial {
    Denial::Unsound(Error::Conflict(detail))
}

impl<'a> Book<'a> {
    /// `holds` has every hold that the requests name or could repeat, and those that count against their
    /// users' limits. `items` has every item of those holds and requests that exists.
    pub fn new(inventory: Inventory, now: Time, items: Vec<Item>, holds: Vec<Hold>) -> Self {
        let items = items.into_iter().map(|item| (item.id.clone(), item)).collect();
        Self {
            inventory,
            now,
            items,
            hall: None,
            holds,
            moves: Vec::new(),
            touched: BTreeSet::new(),
            unrecorded_lines: 0,
        }
    }

    pub fn expire_overdue(&mut self) {
        for index in 0..self.holds.len() {
            if self.holds[index].is_overdue(self.now) {
                self.shift(index, Move::Expired);
            }
        }
    }

    pub fn decide(&mut self, request: &Request) -> Outcome {
        match request {
            Request::Take(take) => match self.earlier(take)? {
                Some(hold) => Ok((hold.clone(), false)),
                None => {
                    let how = if take.order.is_some() { Move::Sold } else { Move::Held };
                    self.take(take, how, self.inventory.rules.hold_seconds).map(|hold| (hold, true))
                }
            },
            Request::Step(id, step) => self.step(id, step).map(|hold| (hold, false)),
        }
    }

    /// What `take` repeats: by its key, else a sale by its order and a hold by its lines while it is live.
    /// A sale repeats only a sale, and a hold only a hold.
    fn earlier(&self, take: &Take) -> Result<Option<&Hold>, Denial> {
        let is_own = |hold: &Hold| hold.user_id == take.user;
        let has_lines = |hold: &Hold| is_own(hold) && take.wish.is_met_by(hold);
        let is_same =
            |hold: &&Hold| has_lines(hold) && take.order.as_ref() == hold.order_id.as_ref().filter(|_| hold.is_sale());
        let has_key = |hold: &&Hold| !take.key.is_empty() && hold.request_key == take.key && is_own(hold);
        let holds = || self.holds.iter();

        if let Some(hold) = holds().find(has_key) {
            let clash = || conflict("this Idempotency-Key was used for another request".into());
            return Some(hold).filter(is_same).map(Some).ok_or_else(clash);
        }
        if take.order.is_none() {
            // A new key asks for a second hold, unless there can be none.
            let may_repeat = take.key.is_empty() || self.inventory.rules.max_holds_per_user == Some(1);
            return Ok(holds().filter(|hold| may_repeat && hold.state == HoldState::Held).find(is_same));
        }
        // An order has one sale, and one more for each hold that it pays for late.
        let is_late = holds().any(|hold| hold.state == HoldState::Expired && has_lines(hold));
        let mut of_order = holds().filter(|hold| hold.order_id == take.order);
        match holds().find(is_same) {
            None if of_order.any(|hold| !is_own(hold) || (hold.is_sale() && !is_late)) => {
                Err(conflict("this order has already bought other items, or is another user's".into()))
            }
            sale => Ok(sale),
        }
    }

    /// The lines that would meet `wish` now.
    pub fn find(&mut self, wish: &Wish) -> Result<Vec<Line>, Denial> {
        let Wish::Best(best) = wish else {
            return check_stock(wish.lines(), |id| self.items.get(id).map(Item::available))
                .map(|()| wish.lines().into());
        };
        let hall = self.hall.as_mut().expect("the book has the hall for such a wish");
        let lines = hall.choose(best).ok_or_else(|| match hall.has(best) {
            true => Denial::Short(Vec::new()),
            false => {
                Denial::Unsound(Error::Invalid("the plan has no numbered seats of that section and category".into()))
            }
        })?;
        self.items.extend(lines.iter().map(|line| (line.id.clone(), hall.item(&line.id).clone())));
        Ok(lines)
    }

    /// The lines that `take` may have.
    fn check(&mut self, take: &Take) -> Result<Vec<Line>, Denial> {
        self.inventory.screen(take, self.now)?;
        let stock = self.find(&take.wish);
        if !matches!(stock, Err(Denial::Unsound(_))) {
            self.check_user(take)?;
        }
        stock
    }

    /// A user who has just acted gets no more time than for a hold, or anybody could keep free stock for a day.
    pub fn offer(&mut self, take: &Take, has_just_acted: bool) -> Result<Hold, Denial> {
        let rules = &self.inventory.rules;
        let most = if has_just_acted { rules.hold_seconds } else { rules.max_hold_seconds };
        self.take(take, Move::Offered, rules.offer_seconds().min(most))
    }

    /// `how` is `Held`, `Offered` or `Sold`.
    fn take(&mut self, take: &Take, how: Move, seconds: i64) -> Result<Hold, Denial> {
        let (items, lasts) = (self.check(take)?, TimeDelta::seconds(seconds));
        self.holds.push(Hold {
            id: HoldId::new(&self.inventory.id),
            inventory: self.inventory.id.clone(),
            user_id: take.user.clone(),
            // It has no units until the move below.
            state: HoldState::Released,
            items,
            created_at: self.now,
            expires_at: take.order.is_none().then(|| self.now + lasts),
            order_id: take.order.clone(),
            request_key: take.key.clone(),
            extension_keys: Vec::new(),
            best: take.wish.best().cloned(),
            refunds: None,
        });
        Ok(self.shift(self.holds.len() - 1, how))
    }

    fn check_user(&self, take: &Take) -> Result<(), Denial> {
        let rules = &self.inventory.rules;
        let own = |state| self.holds.iter().filter(move |hold| hold.state == state && hold.user_id == take.user);
        let units_in = |state| own(state).map(|hold| units(&hold.kept())).sum::<i64>();
        if let Some(most) = rules.max_holds_per_user
            && take.order.is_none()
            && own(HoldState::Held).count() as i64 >= most
        {
            return Err(Denial::TooManyHolds(most));
        }
        match rules.max_units_per_user {
            Some(most) if units_in(HoldState::Held) + units_in(HoldState::Confirmed) + take.wish.units() > most => {
                Err(Denial::UserLimit(most))
            }
            _ => Ok(()),
        }
    }

    fn step(&mut self, id: &HoldId, step: &Step) -> Result<Hold, Denial> {
        let is_visible = |hold: &Hold| !matches!(step, Step::Release(Some(user)) if *user != hold.user_id);
        let index = self.holds.iter().position(|hold| hold.id == *id && is_visible(hold));
        let index = index.ok_or_else(|| Denial::Unsound(id.not_found()))?;
        if let (HoldState::Expired, Step::ConfirmLate(sale)) = (self.holds[index].state, step) {
            let expired = &self.holds[index];
            let replaces_it = |other: &Hold| {
                other.is_sale()
                    && other.order_id == sale.order
                    && sale.wish.is_met_by(other)
                    && Some(other.created_at) >= expired.expires_at
            };
            if self.holds.iter().any(replaces_it) {
                return Err(conflict("this order has bought the same items in a sale since the hold expired".into()));
            }
            self.check(sale)?;
        }
        let hold = &mut self.holds[index];
        let next = match (hold.state, step) {
            (HoldState::Held, Step::Confirm(order))
            | (HoldState::Held | HoldState::Expired, Step::ConfirmLate(Take { order: Some(order), .. })) => {
                hold.order_id = Some(order.clone());
                Move::Confirmed
            }
            (HoldState::Held, Step::Release(_)) => Move::Released,
            (HoldState::Held, Step::Extend(more, key)) => {
                let latest = hold.created_at + TimeDelta::seconds(self.inventory.rules.max_hold_seconds);
                if hold.expires_at >= Some(latest) || hold.extension_keys.contains(key) {
                    return Ok(hold.clone());
                }
                hold.expires_at = hold.expires_at.map(|expires_at| latest.min(expires_at + *more));
                hold.note_extension(key);
                Move::Extended
            }
            (HoldState::Held, Step::Refund(..)) => {
                return Err(conflict("the hold is not confirmed, so there is nothing to refund; release it".into()));
            }
            (HoldState::Confirmed | HoldState::Refunded, Step::Refund(order @ Some(_), _))
                if *order != hold.order_id =>
            {
                return Err(conflict("the hold was confirmed for another order".into()));
            }
            (HoldState::Confirmed | HoldState::Refunded, Step::Refund(_, Some(some))) => {
                return self.refund(index, some);
            }
            (HoldState::Confirmed, Step::Refund(..)) => Move::Refunded,
            (HoldState::Confirmed, Step::Confirm(order) | Step::ConfirmLate(Take { order: Some(order), .. }))
                if hold.order_id.as_ref() == Some(order) =>
            {
                return Ok(hold.clone());
            }
            (HoldState::Released, Step::Release(_)) | (HoldState::Refunded, Step::Refund(..)) => {
                return Ok(hold.clone());
            }
            (state, _) => return Err(Denial::Ended(state)),
        };
        Ok(self.shift(index, next))
    }

    fn refund(&mut self, index: usize, some: &Returned) -> Result<Hold, Denial> {
        if !self.holds[index].check_refund(some).map_err(Denial::Unsound)? {
            return Ok(self.holds[index].clone());
        }
        self.count(index, -1);
        self.holds[index].refunds.get_or_insert_default().push(some.clone());
        self.count(index, 1);
        Ok(self.shift(index, if self.holds[index].kept().is_empty() { Move::Refunded } else { Move::PartlyRefunded }))
    }

    /// Adds a hold's units to its items, or takes them off. It is the only place where units move.
    fn count(&mut self, index: usize, sign: i64) {
        let hold = &self.holds[index];
        let [held, sold] = [HoldState::Held, HoldState::Confirmed].map(|state| sign * i64::from(hold.state == state));
        for Line { id, quantity } in hold.kept().into_iter().filter(|_| held + sold != 0) {
            let item = self.items.get_mut(&id).expect("a hold's items are in the book");
            (item.held, item.sold) = (item.held + held * quantity, item.sold + sold * quantity);
            self.hall.iter_mut().for_each(|hall| hall.update(item));
            self.touched.insert(id);
        }
    }

    fn shift(&mut self, index: usize, next: Move) -> Hold {
        if self.holds[index].state != next.state() {
            self.count(index, -1);
            self.holds[index].state = next.state();
            self.count(index, 1);
        }
        let hold = &self.holds[index];
        self.unrecorded_lines += hold.items.len();
        self.moves.push((next, hold.clone()));
        hold.clone()
    }

    /// Sets an item's quantity. Returns the item, and whether it is new.
    pub fn restock(&mut self, Line { id, quantity }: Line) -> crate::Result<(Item, bool)> {
        let is_new = !self.items.contains_key(&id);
        self.inventory.item_count += i64::from(is_new);
        if self.inventory.item_count > MAX_ITEMS {
            return Err(Error::Conflict(format!("an inventory has at most {MAX_ITEMS} items")));
        }
        let item = self.items.entry(id.clone()).or_insert_with(|| Item::new(id.clone(), 0));
        if quantity < item.held + item.sold {
            let Item { held, sold, .. } = item;
            return Err(Error::Conflict(format!("the quantity cannot go below the {held} held and {sold} sold")));
        }
        item.quantity = quantity;
        self.touched.insert(id);
        Ok((item.clone(), is_new))
    }

    pub fn unrecorded_lines(&self) -> usize {
        self.unrecorded_lines
    }

    /// What has changed since the last call.
    pub fn take_changes(&mut self) -> Option<Traded> {
        if self.moves.is_empty() && self.touched.is_empty() {
            return None;
        }
        let Self { inventory, now, .. } = self;
        // The clock keeps a restored database from giving two states one version.
        inventory.version = (inventory.version + 1).max(now.timestamp_micros());
        self.unrecorded_lines = 0;
        Some(Traded {
            inventory: inventory.id.clone(),
            version: inventory.version,
            item_count: inventory.item_count,
            at: *now,
            items: std::mem::take(&mut self.touched).iter().map(|id| self.items[id].clone()).collect(),
            moves: std::mem::take(&mut self.moves),
        })
    }
}

#[cfg(test)]
#[path = "book_tests.rs"]
mod tests;
