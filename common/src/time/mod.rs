//! Instants, at the precision that PostgreSQL, Lua and JavaScript all keep.

mod clock;
mod zone;

use std::str::FromStr;

use chrono::{DateTime, Datelike, SubsecRound, Timelike, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::clock::follow_ledger;
pub use self::clock::{now, own_clock};
pub use self::zone::Zone;
use crate::{Error, Result};

pub type Time = DateTime<Utc>;

/// The last that RFC 3339 can spell.
pub const LATEST: Time = Time::from_timestamp_millis(253_402_300_799_999).expect("it is in the year 9999");

/// A caller's time, which every store can hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct GivenTime(Time);

impl GivenTime {
    pub fn get(self) -> Time {
        self.0.trunc_subsecs(3)
    }
}

impl FromStr for GivenTime {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let advice = "write it with its offset, as in 2030-03-01T10:00:00+09:00 or 2030-03-01T01:00:00Z";
        let time =
            text.parse().map_err(|_| Error::Invalid(format!("`{text:.40}` is not an RFC 3339 time; {advice}")))?;
        check("the time", time).map(|()| Self(time))
    }
}

impl TryFrom<String> for GivenTime {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl JsonSchema for GivenTime {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        Time::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Time::json_schema(generator)
    }
}

pub(crate) fn check(what: &str, time: Time) -> Result<()> {
    let problem = match time.year() {
        ..1970 | 10_000.. => "must be in the years 1970 to 9999",
        _ if time.nanosecond() >= 1_000_000_000 => "is a leap second; write 59 for its seconds",
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!("{what} {problem}")))
}

/// `end` names the field.
pub(crate) fn check_window(opens_at: Time, end: &str, ends_at: Option<Time>) -> Result<()> {
    if ends_at.is_some_and(|ends_at| ends_at <= opens_at) {
        return Err(Error::Invalid(format!("{end} must be after opens_at ({})", rfc3339(opens_at))));
    }
    Ok(())
}

/// As it is written in JSON.
pub fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
}
