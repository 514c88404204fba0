//! The time, by PostgreSQL's clock. A process's own clock decides nothing, because nothing keeps it right.
//!
//! A decision about money reads PostgreSQL's clock itself, under its lock, and one about claims reads the gate's.

use std::sync::LazyLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use chrono::{SubsecRound, Utc};

use super::Time;

const UNKNOWN: i64 = i64::MIN;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
/// What PostgreSQL's clock showed at [`START`], in microseconds.
static LEDGER_AT_START: AtomicI64 = AtomicI64::new(UNKNOWN);

/// What PostgreSQL last said, and the time that has passed since. A command that has no database gets its own.
pub fn now() -> Time {
    let at_start = Some(LEDGER_AT_START.load(Relaxed)).filter(|micros| *micros != UNKNOWN);
    let followed = at_start.and_then(|micros| Time::from_timestamp_micros(micros + micros_to(Instant::now())));
    followed.unwrap_or_else(own_clock).trunc_subsecs(3)
}

#[allow(clippy::disallowed_methods)]
pub fn own_clock() -> Time {
    Utc::now()
}

/// PostgreSQL read its clock at some moment since `asked_at`. A slow answer therefore says little, and moves
/// nothing that agrees with it.
pub(crate) fn follow_ledger(its_time: Time, asked_at: Instant) {
    let [earliest, latest] = [Instant::now(), asked_at].map(|moment| its_time.timestamp_micros() - micros_to(moment));
    let _ = LEDGER_AT_START.try_update(Relaxed, Relaxed, |known| Some(known.clamp(earliest, latest)));
}

fn micros_to(moment: Instant) -> i64 {
    moment.saturating_duration_since(*START).as_micros() as i64
}
