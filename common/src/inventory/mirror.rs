//! A copy of what is available, in memory. It is brought up to date before each use, by reading only the
//! items that changed, so its answers are as true as the ledger's and need no lock.

use std::collections::{BTreeMap, HashSet};

use futures_util::TryStreamExt;
use sqlx::Postgres;
use sqlx::pool::PoolConnection;

use super::book::{Denial, check_stock};
use super::request::Take;
use super::store::Moment;
use super::{InventoryState, read};
use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::{InventoryId, ItemId, UserId};
use crate::ledger::{Incarnation, Ledger};

pub struct Mirror {
    id: InventoryId,
    /// Another incarnation may lack what this one had.
    source: Option<Incarnation>,
    /// It has every change up to this one.
    version: i64,
    pub available: BTreeMap<ItemId, i64>,
    /// Their sum.
    pub total: i64,
}

impl Mirror {
    pub fn new(id: InventoryId) -> Self {
        Self { id, source: None, version: 0, available: BTreeMap::new(), total: 0 }
    }

    /// Returns the inventory's state, and a number that changes whenever `available` may have.
    pub async fn refresh(&mut self, ledger: &Ledger) -> Result<(InventoryState, i64)> {
        let (_, Moment { inventory, now }) = self.catch_up(ledger).await?;
        Ok((inventory.state(now), self.version.max(inventory.revision)))
    }

    /// For each take, why it is hopeless. One whose user has had a hold here may be a repeat, and is let through.
    pub async fn screen(&mut self, ledger: &Ledger, takes: &[Take]) -> Result<Vec<Option<Denial>>> {
        let (mut connection, Moment { inventory, now }) = self.catch_up(ledger).await?;
        let has_stock = |Take { wish, .. }: &Take| match wish.best() {
            Some(best) if best.count > self.total => Err(Denial::Short(Vec::new())),
            _ => check_stock(wish.lines(), |id| self.available.get(id).copied()),
        };
        let object = |take| inventory.screen(take, now).and_then(|()| has_stock(take)).err();
        let mut denials: Vec<_> = takes.iter().map(object).collect();

        // After the items: a hold that made them short is then seen too.
        let users = takes.iter().zip(&denials).filter(|(_, denial)| denial.is_some()).map(|(take, _)| &take.user);
        let known = sqlx::query_scalar(sql!(
            "SELECT asked FROM unnest($2::text[]) asked, LATERAL (
                 SELECT FROM holds WHERE user_id = asked AND inventory = $1 LIMIT 1
             ) known"
        ));
        let known = known.bind(&self.id).bind(users.collect::<Vec<_>>());
        let known: HashSet<UserId> = known.fetch(&mut *connection).try_collect().await?;
        for (_, denial) in takes.iter().zip(&mut denials).filter(|(take, _)| known.contains(&take.user)) {
            *denial = None;
        }
        Ok(denials)
    }

    async fn catch_up(&mut self, ledger: &Ledger) -> Result<(PoolConnection<Postgres>, Moment)> {
        let (mut connection, incarnation, moment) = read::up_to_date(ledger, &self.id).await?;
        let is_known = self.source.as_ref() == Some(&incarnation) && self.version <= moment.inventory.version;
        if is_known && self.version == moment.inventory.version {
            return Ok((connection, moment));
        }
        macro_rules! items {
            ($which:literal) => {
                sql!(
                    "SELECT array_agg(id), array_agg(quantity - held - sold), (SELECT version FROM inventories WHERE id = $1)
                     FROM items WHERE inventory = $1 AND ",
                    $which
                )
            };
        }
        let changed = match is_known {
            true => sqlx::query_as(items!("version > $2 AND version > 0")).bind(&self.id).bind(self.version),
            false => sqlx::query_as(items!("true")).bind(&self.id),
        };
        let (ids, available, version): (Option<Vec<ItemId>>, Option<Vec<i64>>, _) =
            changed.fetch_one(&mut *connection).await?;
        let changed = ids.unwrap_or_default().into_iter().zip(available.unwrap_or_default());
        if is_known {
            changed.for_each(|(id, left)| self.total += left - self.available.insert(id, left).unwrap_or(0));
        } else {
            self.available = changed.collect();
            self.total = self.available.values().sum();
        }
        (self.source, self.version) = (Some(incarnation), version);
        Ok((connection, moment))
    }
}
