//! Logs a failure that is likely to repeat many times a second.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub fn warn_once_a_second(what: &'static str, error: &dyn std::fmt::Display) {
    static LAST: Mutex<BTreeMap<&str, Instant>> = Mutex::new(BTreeMap::new());
    let mut last = LAST.lock();
    if last.get(what).is_none_or(|at| at.elapsed() >= Duration::from_secs(1)) {
        last.insert(what, Instant::now());
        tracing::warn!("{what}: {error}");
    }
}
