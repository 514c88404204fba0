//! Time zones.

use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta};
use jiff::tz::{AmbiguousOffset, TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;

/// An IANA name such as Asia/Seoul.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline, with = "String")]
pub struct Zone(TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let known = TimeZone::get(&name).ok().filter(|zone| zone.iana_name().is_some());
        known.map(Self).ok_or(format!("`{name}` is not an IANA time zone, such as Asia/Seoul"))
    }
}

impl From<Zone> for String {
    fn from(Zone(zone): Zone) -> Self {
        zone.iana_name().unwrap_or_default().into()
    }
}

impl Zone {
    /// The first instant after `day`, which is in the years 1970 to 9999. Clocks may jump at midnight.
    pub fn end_of(&self, day: NaiveDate) -> Time {
        let last_second = jiff::civil::date(day.year() as i16, day.month() as i8, day.day() as i8).at(23, 59, 59, 0);
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { after: offset, .. }
        | AmbiguousOffset::Fold { after: offset, .. }) = self.0.to_ambiguous_timestamp(last_second).offset();
        day.and_time(NaiveTime::MIN).and_utc() + TimeDelta::days(1) - TimeDelta::seconds(offset.seconds().into())
    }
}
