//! Limits how often one user may call.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;

use firstcome_common::ids::UserId;
use governor::clock::DefaultClock;
use governor::state::keyed::DashMapStateStore;
use governor::{Quota, RateLimiter};

use crate::problem::{Problem, Result};

/// Knows users by a keyed hash, so that a crowd's ids need not be kept.
pub(super) struct UserRates {
    hasher: RandomState,
    limiter: RateLimiter<u64, DashMapStateStore<u64, foldhash::fast::RandomState>, DefaultClock>,
}

impl UserRates {
    pub fn new(per_second: NonZeroU32) -> Self {
        let limiter = RateLimiter::dashmap_with_hasher(Quota::per_second(per_second), Default::default());
        Self { hasher: RandomState::new(), limiter }
    }

    pub fn allow(&self, user: &UserId) -> Result<()> {
        let allowed = self.limiter.check_key(&self.hasher.hash_one(user));
        allowed.map_err(|_| Problem::rate_limited("this user is sending too many requests"))
    }

    pub fn forget_quiet(&self) {
        self.limiter.retain_recent();
        if self.limiter.is_empty() {
            self.limiter.shrink_to_fit();
        }
    }
}
