//! Lets events wait for a drop to pass, for a while.

use std::time::{Duration, Instant};

use firstcome_common::gate::Gates;
use parking_lot::Mutex;

const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// When the current rush was first seen.
#[derive(Default)]
pub struct Rush(Mutex<Option<Instant>>);

impl Rush {
    pub async fn leaves_room(&self, gates: &Gates) -> bool {
        let is_rushed = gates.is_rushed().await;
        let mut since = self.0.lock();
        *since = is_rushed.then(|| since.unwrap_or_else(Instant::now));
        since.is_none_or(|since| since.elapsed() >= LONGEST_WAIT)
    }
}
