//! Lets work that can wait give way to a drop, for a while.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A batch this large means that claims are arriving about as fast as they can be stored.
const RUSH_BATCH: usize = 1000;
const OVER_AFTER: Duration = Duration::from_millis(300);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// When the current rush began, and when it was last seen.
#[derive(Default)]
pub struct Rush(Mutex<Option<(Instant, Instant)>>);

impl Rush {
    pub fn note_batch(&self, claims: usize) {
        if claims >= RUSH_BATCH {
            let (mut rush, now) = (self.0.lock(), Instant::now());
            *rush = Some((rush.filter(|(_, seen)| seen.elapsed() < OVER_AFTER).map_or(now, |(began, _)| began), now));
        }
    }

    pub fn leaves_room(&self) -> bool {
        self.0.lock().is_none_or(|(began, seen)| seen.elapsed() >= OVER_AFTER || began.elapsed() >= LONGEST_WAIT)
    }
}
