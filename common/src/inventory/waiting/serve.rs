//! Offers free stock to those who wait for it.

use std::collections::HashSet;

use super::List;
use super::entries::{BEST_MARK, Entry, Listed};
use crate::Result;
use crate::access::block;
use crate::connect::postgres::sql;
use crate::ids::UserId;
use crate::inventory::locked::LockedInventory;
use crate::inventory::request::{Request, Take};
use crate::inventory::store::changed_items;
use crate::inventory::{Best, InventoryState};

const ENTRIES_AT_ONCE: i64 = 500;
const OFFERS_PER_TRANSACTION: usize = 5000;

impl LockedInventory {
    /// Returns `false` if it stopped short. The list is then left unserved, which the next transaction sees to first.
    pub(crate) async fn serve(&mut self) -> Result<bool> {
        let (inventory, users) = (&self.moment.inventory, std::mem::take(&mut self.users_to_recheck));
        let Some(list) = inventory.list.filter(|list| !list.is_undrawn) else { return Ok(true) };
        if !list.is_unserved && users.is_empty() && inventory.version == self.served_at {
            return Ok(true);
        }
        if inventory.state(self.moment.now) != InventoryState::Open {
            return self.put_off_serving().await.map(|()| true);
        }
        let (since, kinds) = ((!list.is_unserved).then_some(self.served_at), self.kinds_of_best().await?);
        let (mut after, mut offers) = (0, 0);
        while offers < OFFERS_PER_TRANSACTION {
            let next = self.next_entries(since, &kinds, &users, after).await?;
            let is_last = (next.len() as i64) < ENTRIES_AT_ONCE;
            after = next.last().and_then(|entry| entry.position).unwrap_or(after);
            offers += self.offer(next, &users).await?;
            if is_last {
                self.served_at = self.moment.inventory.version;
                return self.set_list(List { is_unserved: false, ..list }).await.map(|()| true);
            }
        }
        self.put_off_serving().await.map(|()| false)
    }

    pub(crate) async fn put_off_serving(&mut self) -> Result<()> {
        let Some(list) = self.moment.inventory.list else { return Ok(()) };
        self.set_list(List { is_unserved: !list.is_undrawn, ..list }).await
    }

    pub(super) async fn set_list(&mut self, list: List) -> Result<()> {
        if self.moment.inventory.list == Some(list) {
            Ok(())
        } else {
            self.record_list(list, Vec::new(), Vec::new()).await
        }
    }

    pub(super) async fn record_list(&mut self, list: List, left: Vec<UserId>, joined: Vec<Entry>) -> Result<()> {
        self.moment.inventory.list = Some(list);
        self.change
            .record(&Listed { inventory: self.moment.inventory.id.clone(), at: self.moment.now, list, left, joined })
            .await
    }

    /// Each different request for the best seats that somebody waits with, as a need and as itself.
    async fn kinds_of_best(&mut self) -> Result<Vec<(String, Best)>> {
        let needs = sqlx::query_scalar(sql!(
            r#"WITH RECURSIVE kinds(kind) AS (
                   SELECT '' COLLATE "C" UNION ALL
                   SELECT (SELECT min(need) FROM wishes WHERE inventory = $1 AND need > kind AND need < chr(2))
                   FROM kinds WHERE kind IS NOT NULL
               ) SELECT kind FROM kinds WHERE kind <> ''"#
        ));
        let needs: Vec<String> = needs.bind(&self.moment.inventory.id).fetch_all(&mut *self.change).await?;
        let read = |need: String| serde_json::from_str(need.strip_prefix(BEST_MARK)?).ok().map(|best| (need, best));
        Ok(needs.into_iter().filter_map(read).collect())
    }

    /// The next that may fit: by an item that has changed `since`, by seats that are free, or as one of `users`.
    async fn next_entries(
        &mut self,
        since: Option<i64>,
        kinds: &[(String, Best)],
        users: &[UserId],
        after: i64,
    ) -> Result<Vec<Entry>> {
        let mut fitting = Vec::new();
        if !kinds.is_empty() {
            let hall = &mut self.hall().await?.hall;
            fitting.extend(kinds.iter().filter(|(_, best)| hall.choose(best).is_some()).map(|(need, _)| need));
        }
        let next = sqlx::query_as(sql!(
            r#"SELECT entry.* FROM (
                   SELECT position, user_id FROM (
                       SELECT id, quantity - held - sold FROM "#,
            changed_items!("$2"),
            r#" WHERE quantity > held + sold UNION ALL SELECT unnest($3::text[]) COLLATE "C", NULL
                   ) needs(wanted, free), LATERAL (
                       SELECT * FROM wishes WHERE (inventory, need) = ($1, wanted) AND position > $5 AND units <= coalesce(free, units)
                       ORDER BY position LIMIT $6
                   ) first
                   UNION SELECT position, user_id FROM waiting
                   WHERE inventory = $1 AND user_id = ANY($4) AND hold_id IS NULL AND position > $5
                   ORDER BY position LIMIT $6
               ) next, LATERAL (SELECT * FROM waiting WHERE inventory = $1 AND user_id = next.user_id LIMIT 1) entry
               ORDER BY next.position"#
        ));
        let next = next.bind(&self.moment.inventory.id).bind(since).bind(fitting).bind(users).bind(after);
        Ok(next.bind(ENTRIES_AT_ONCE).fetch_all(&mut *self.change).await?)
    }

    /// Returns how many of them it fitted.
    async fn offer(&mut self, entries: Vec<Entry>, users_to_recheck: &[UserId]) -> Result<usize> {
        if entries.is_empty() {
            return Ok(0);
        }
        let blocked = block::among(&mut self.change, entries.iter().map(|entry| &entry.user_id).collect()).await?;
        let welcome = entries.into_iter().filter(|entry| !blocked.contains(&entry.user_id));
        let takes = Vec::from_iter(welcome.map(|entry| Request::Take(Take::new(entry.user_id, entry.wish))));
        let (takes, users_to_recheck) = (Vec::from_iter(&takes), HashSet::<_>::from_iter(users_to_recheck));
        let fitted = self.decide_each(&takes, |book, request| {
            request.take().is_some_and(|take| book.offer(take, users_to_recheck.contains(&take.user)).is_ok())
        });
        Ok(fitted.await?.into_iter().filter(|fits| *fits).count())
    }
}
