//! Joining and leaving a waiting list, many in one transaction.

use std::collections::HashMap;

use super::entries::Entry;
use super::standing::{self, Found, Standing, WaitingState};
use crate::draw::{DrawState, MAX_ENTRIES};
use crate::ids::{InventoryId, UserId};
use crate::inventory::InventoryState;
use crate::inventory::book::Denial;
use crate::inventory::locked::LockedInventory;
use crate::inventory::request::{self, Step, Take};
use crate::ledger::Ledger;
use crate::{Error, Result};

pub enum Request {
    Join(Take),
    /// It also gives up an offer.
    Leave(UserId),
}

/// For a join: where the user stands, and whether this request put the user there.
pub type Outcome = Result<Option<(Standing, bool)>, Denial>;

/// Of requests that come together, those that leave count as the earlier.
pub async fn act(ledger: &Ledger, id: &InventoryId, requests: &[Request]) -> Result<Vec<Outcome>> {
    let mut locked = LockedInventory::open(ledger, id).await?;
    let (mut joins, mut leaving) = (Vec::new(), Vec::new());
    for request in requests {
        match request {
            Request::Join(take) => joins.push(take),
            Request::Leave(user) => leaving.push(user),
        }
    }
    let users = Vec::from_iter(joins.iter().map(|take| &take.user));
    leave(&mut locked, &leaving).await?;
    let mut joined = join(&mut locked, &joins, &users).await?.into_iter();

    let mut locked = locked.served(ledger).await?;
    let found = standing::of_users(&mut locked.change, id, &users).await?;
    locked.commit().await?;
    let outcome = |request: &Request| {
        let Request::Join(Take { user, .. }) = request else { return Ok(None) };
        let is_new = joined.next().expect("each join has an outcome")?;
        let gone = || Denial::Unsound(Error::Conflict("the user has left the list meanwhile".into()));
        Ok(Some((found.get(user).ok_or_else(gone)?.clone().standing(id), is_new)))
    };
    Ok(requests.iter().map(outcome).collect())
}

async fn leave(locked: &mut LockedInventory, users: &[&UserId]) -> Result<()> {
    let Some(list) = locked.moment.inventory.list.filter(|_| !users.is_empty()) else { return Ok(()) };
    let found = standing::of_users(&mut locked.change, &locked.moment.inventory.id, users).await?;
    let offers =
        found.values().filter(|found| found.state() == WaitingState::Offered).filter_map(|found| found.1.as_ref());
    let releases = Vec::from_iter(offers.map(|hold| request::Request::Step(hold.id.clone(), Step::Release(None))));
    locked.decide_each(&Vec::from_iter(&releases), |book, release| drop(book.decide(release))).await?;
    if found.is_empty() { Ok(()) } else { locked.record_list(list, found.into_keys().collect(), Vec::new()).await }
}

/// Whether each is new.
async fn join(locked: &mut LockedInventory, takes: &[&Take], users: &[&UserId]) -> Result<Vec<Result<bool, Denial>>> {
    let (inventory, now) = (locked.moment.inventory.clone(), locked.moment.now);
    let mut found = standing::of_users(&mut locked.change, &inventory.id, users).await?;
    let asked = Vec::from_iter(takes.iter().map(|take| request::Request::Take((*take).clone())));
    let stock = locked
        .decide_each(&Vec::from_iter(&asked), |book, asked| asked.take().map(|take| book.find(&take.wish)))
        .await?;
    let draw = match inventory.is_undrawn() {
        true => Some(locked.draw().await?),
        false => None,
    };
    let has_closed = inventory.rules.draw.as_ref().is_some_and(|draw| now >= draw.closes_at);
    let state = match inventory.state_of_window(now) {
        InventoryState::Open if draw.as_ref().is_some_and(|draw| has_closed || draw.state != DrawState::Open) => {
            InventoryState::Scheduled
        }
        state => state,
    };

    let (mut list, mut joined) = (inventory.list.unwrap_or_default(), Vec::new());
    let decide = |(take, stock): (&&Take, Option<Result<_, Denial>>)| {
        if is_repeat(&found, take)? {
            return Ok(false);
        }
        inventory.screen_in(state, take)?;
        if let Some(Err(unsound @ Denial::Unsound(_))) = stock {
            return Err(unsound);
        }
        if draw.as_ref().is_some_and(|draw| draw.entries + joined.len() as i64 >= MAX_ENTRIES) {
            return Err(Denial::Unsound(Error::Conflict(format!("a draw takes at most {MAX_ENTRIES} entries"))));
        }
        list.last_position += i64::from(draw.is_none());
        let (position, entry_id) =
            (draw.is_none().then_some(list.last_position), draw.as_ref().map(|draw| draw.entry_id(&take.user)));
        let entry = Entry {
            user_id: take.user.clone(),
            position,
            joined_at: now,
            wish: take.wish.clone(),
            entry_id,
            hold_id: None,
        };
        found.insert(take.user.clone(), Found(entry.clone(), None));
        joined.push(entry);
        Ok(true)
    };
    let outcomes = takes.iter().zip(stock).map(decide).collect();
    if let Some(draw) = draw {
        // One who has left and comes again is in the draw already.
        let mut new = Vec::from_iter(joined.iter().filter_map(|entry| Some((entry.entry_id?, entry.user_id.clone()))));
        let known = draw.known(&mut locked.change, &Vec::from_iter(new.iter().map(|(id, _)| *id))).await?;
        new.retain(|(id, _)| !known.contains(id));
        draw.enter(&mut locked.change, new).await?;
    }
    if !joined.is_empty() {
        locked.users_to_recheck.extend(joined.iter().map(|entry| entry.user_id.clone()));
        locked.record_list(list, Vec::new(), joined).await?;
    }
    Ok(outcomes)
}

/// One whose offer has come to nothing joins again at the end. So does one who has bought, and now wants another thing.
fn is_repeat(found: &HashMap<UserId, Found>, take: &Take) -> Result<bool, Denial> {
    let Some(found) = found.get(&take.user) else { return Ok(false) };
    match (found.state(), found.0.wish == take.wish) {
        (state, is_same) if state >= WaitingState::Confirmed => Ok(is_same && state == WaitingState::Confirmed),
        (_, true) => Ok(true),
        (_, false) => {
            Err(Denial::Unsound(Error::Conflict("the user is waiting for other items, and must leave first".into())))
        }
    }
}
