//! An inventory under its lock. Whoever takes the lock first ends the holds that are overdue and serves the waiting
//! list, so a hold is free at its deadline whether or not a worker runs, and the crowd gets only what is left.

use std::collections::HashSet;

use super::book::Book;
use super::halls::KnownHall;
use super::hold::{Hold, MAX_LINES};
use super::request::Request;
use super::store::{self, Moment};
use super::traded::Traded;
use crate::Result;
use crate::draw::{Draw, Subject};
use crate::ids::{InventoryId, ItemId, UserId};
use crate::ledger::{Change, Ledger};

/// Keeps the largest such fact well inside a Kafka record.
const LINES_PER_FACT: usize = 1000;
const EXPIRE_AT_ONCE: usize = 1000;

pub(super) struct LockedInventory {
    pub change: Change,
    pub moment: Moment,
    hall: Option<KnownHall>,
    /// The version at which the waiting list was last served.
    pub served_at: i64,
    /// Users whose own entries may have come to fit since then.
    pub users_to_recheck: Vec<UserId>,
}

impl LockedInventory {
    pub async fn draw(&mut self) -> Result<Draw> {
        Draw::of(&mut *self.change, &Subject::Inventory(self.moment.inventory.id.clone())).await
    }

    pub async fn open(ledger: &Ledger, id: &InventoryId) -> Result<Self> {
        loop {
            let mut change = ledger.change().await?;
            let moment = store::lock(&mut change, id).await?;
            let mut locked =
                Self { served_at: moment.inventory.version, change, moment, hall: None, users_to_recheck: Vec::new() };
            let overdue = store::overdue(&mut locked.change, &locked.moment, EXPIRE_AT_ONCE).await?;
            let most_lines = overdue.iter().map(|hold| hold.items.len()).max().unwrap_or(MAX_LINES);
            for holds in overdue.chunks(LINES_PER_FACT / most_lines) {
                locked.with_book(holds.to_vec(), HashSet::new(), Book::expire_overdue).await?;
            }
            if overdue.len() == EXPIRE_AT_ONCE {
                locked.put_off_serving().await?;
            } else if locked.serve().await? {
                return Ok(locked);
            }
            // However much there is to do, a caller that runs out of time keeps what it has done.
            locked.commit().await?;
        }
    }

    /// Goes on in a new transaction if serving the list is too much for this one.
    pub async fn served(mut self, ledger: &Ledger) -> Result<Self> {
        if self.serve().await? {
            return Ok(self);
        }
        let id = self.moment.inventory.id.clone();
        self.commit().await?;
        Self::open(ledger, &id).await
    }

    pub async fn commit(self) -> Result<()> {
        self.change.commit().await?;
        self.hall.into_iter().for_each(KnownHall::keep);
        Ok(())
    }

    pub async fn hall(&mut self) -> Result<&mut KnownHall> {
        let hall = KnownHall::up_to_date(&mut self.change, &self.moment.inventory, self.hall.take()).await?;
        Ok(self.hall.insert(hall))
    }

    /// Has `work` change a book with these holds and items, and records that.
    pub async fn with_book<T>(
        &mut self,
        holds: Vec<Hold>,
        asked: HashSet<&ItemId>,
        work: impl FnOnce(&mut Book<'static>) -> T,
    ) -> Result<T> {
        let mut book = self.book(holds, asked).await?;
        let outcome = work(&mut book);
        self.record(book.take_changes()).await.map(|()| outcome)
    }

    /// Has `decide` answer each request in turn, with a book of all that they depend on.
    pub async fn decide_each<T>(
        &mut self,
        requests: &[&Request],
        mut decide: impl FnMut(&mut Book, &Request) -> T,
    ) -> Result<Vec<T>> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let holds = store::holds_for(&mut self.change, &self.moment.inventory, requests).await?;
        let wishes = || requests.iter().filter_map(|request| Some(&request.take()?.wish));
        let mut book = self.book(holds, wishes().flat_map(|wish| wish.lines()).map(|line| &line.id).collect()).await?;
        let has_best = wishes().any(|wish| wish.best().is_some());
        if has_best {
            book.hall = Some(&mut self.hall().await?.hall);
        }

        let (mut outcomes, mut facts) = (Vec::new(), Vec::new());
        for request in requests {
            outcomes.push(decide(&mut book, request));
            facts.extend((book.unrecorded_lines() >= LINES_PER_FACT).then(|| book.take_changes()));
        }
        facts.push(book.take_changes());
        for fact in facts {
            self.record(fact).await?;
        }
        if let Some(hall) = self.hall.as_mut().filter(|_| has_best) {
            hall.version = Some(self.moment.inventory.version);
        }
        Ok(outcomes)
    }

    async fn book<'a>(&mut self, holds: Vec<Hold>, asked: HashSet<&ItemId>) -> Result<Book<'a>> {
        let Moment { inventory, now } = self.moment.clone();
        let mut ids = asked;
        ids.extend(holds.iter().flat_map(|hold| &hold.items).map(|line| &line.id));
        let items = store::items(&mut self.change, &inventory.id, ids).await?;
        Ok(Book::new(inventory, now, items, holds))
    }

    async fn record(&mut self, traded: Option<Traded>) -> Result<()> {
        let Some(traded) = traded else { return Ok(()) };
        let ended = traded.moves.iter().filter(|(to, _)| !to.makes_hold());
        self.users_to_recheck.extend(ended.map(|(_, hold)| hold.user_id.clone()));
        (self.moment.inventory.version, self.moment.inventory.item_count) = (traded.version, traded.item_count);
        self.change.record(&traded).await
    }
}
