//! Keeps each hall between transactions, so that the next reads only the items that have changed.
//!
//! A transaction takes the hall, and puts it back only after its commit. So none has a change that was rolled back.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::hall::Hall;
use super::{Inventory, plan, store};
use crate::Result;
use crate::ids::InventoryId;
use crate::ledger::{Change, Incarnation};

const FORGET_AFTER: Duration = Duration::from_secs(60);

type Key = (Option<Incarnation>, InventoryId);

static KEPT: LazyLock<Mutex<HashMap<Key, (Instant, KnownHall)>>> = LazyLock::new(Mutex::default);

pub(super) struct KnownHall {
    key: Key,
    pub hall: Hall,
    /// It has every change up to this one.
    pub version: Option<i64>,
}

impl KnownHall {
    /// The caller holds the inventory's lock. `own` is the one that it has already.
    pub async fn up_to_date(change: &mut Change, inventory: &Inventory, own: Option<Self>) -> Result<Self> {
        let key = (change.incarnation.clone(), inventory.id.clone());
        let kept = own.or_else(|| KEPT.lock().remove(&key).map(|(_, kept)| kept));
        let mut known = match kept {
            Some(known) => known,
            None => Self { hall: Hall::new(plan::load(&mut **change, &inventory.id).await?), key, version: None },
        };
        if known.version != Some(inventory.version) {
            store::items_since(change, &inventory.id, known.version)
                .await?
                .iter()
                .for_each(|item| known.hall.update(item));
            known.version = Some(inventory.version);
        }
        Ok(known)
    }

    pub fn keep(self) {
        let mut kept = KEPT.lock();
        kept.retain(|_, (used_at, _)| used_at.elapsed() < FORGET_AFTER);
        kept.insert(self.key.clone(), (Instant::now(), self));
    }
}
