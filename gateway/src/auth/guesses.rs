//! Stops a user who keeps trying codes that are not theirs.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use firstcome_common::ids::UserId;
use parking_lot::Mutex;

use crate::problem::{Problem, Result};

const MAX_MISSES: u32 = 10;
const WINDOW: Duration = Duration::from_secs(60);

/// For each user, the first miss of the window and how many there were.
#[derive(Default)]
pub struct Guesses(Mutex<HashMap<UserId, (Instant, u32)>>);

impl Guesses {
    /// Refuses right codes too, or the answer would still tell them from wrong ones.
    pub fn allow(&self, user: &UserId) -> Result<()> {
        match self.0.lock().get(user) {
            Some((since, MAX_MISSES..)) if since.elapsed() < WINDOW => {
                Err(Problem::rate_limited("this user tried too many wrong codes")
                    .retry_after(WINDOW.saturating_sub(since.elapsed())))
            }
            _ => Ok(()),
        }
    }

    pub fn note_miss(&self, user: &UserId) {
        let mut windows = self.0.lock();
        match windows.get_mut(user) {
            Some((since, misses)) if since.elapsed() < WINDOW => *misses += 1,
            _ => _ = windows.insert(user.clone(), (Instant::now(), 1)),
        }
    }

    pub fn forget_old(&self) {
        self.0.lock().retain(|_, (since, _)| since.elapsed() < WINDOW);
    }
}
