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
    /// Past the limit every miss is refused alike, so a guess no longer tells whether the code exists. The user's
    /// own coupons are never held up: whoever has one is not guessing.
    pub fn note_miss(&self, user: &UserId) -> Result<()> {
        self.note(user, 1)
    }

    /// For a code that would win something, which must not help once the limit is reached.
    pub fn note_hit(&self, user: &UserId) -> Result<()> {
        self.note(user, 0)
    }

    fn note(&self, user: &UserId, more: u32) -> Result<()> {
        let mut windows = self.0.lock();
        match windows.get_mut(user).filter(|(since, _)| since.elapsed() < WINDOW) {
            Some((since, MAX_MISSES..)) => {
                let left = WINDOW.saturating_sub(since.elapsed());
                return Err(Problem::rate_limited("this user tried too many wrong codes").retry_after(left));
            }
            Some((_, misses)) => *misses += more,
            None if more > 0 => _ = windows.insert(user.clone(), (Instant::now(), more)),
            None => {}
        }
        Ok(())
    }

    pub fn forget_old(&self) {
        self.0.lock().retain(|_, (since, _)| since.elapsed() < WINDOW);
    }
}
