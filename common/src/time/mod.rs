//! Instants, at the precision that PostgreSQL, Lua and JavaScript all keep.

mod clock;

use chrono::{DateTime, Datelike, SubsecRound, Utc};

pub(crate) use self::clock::follow_ledger;
pub use self::clock::{now, own_clock};
use crate::{Error, Result};

pub type Time = DateTime<Utc>;

/// Checks a caller's time and cuts it to milliseconds.
pub(crate) fn checked(what: &str, time: Time) -> Result<Time> {
    if !(1970..=9999).contains(&time.year()) {
        return Err(Error::Invalid(format!("{what} must be in the years 1970 to 9999")));
    }
    Ok(time.trunc_subsecs(3))
}

pub(crate) fn check_window(opens_at: Time, closes_at: Option<Time>) -> Result<()> {
    if closes_at.is_some_and(|closes_at| closes_at <= opens_at) {
        return Err(Error::Invalid(format!("closes_at must be after opens_at ({})", rfc3339(opens_at))));
    }
    Ok(())
}

/// As it is written in JSON.
pub fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
}
