//! Time zones.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Timestamp, civil};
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
    /// When its clocks show `local`. A time that they skip moves forward, and one that they repeat is the first.
    pub fn instant_of(&self, local: NaiveDateTime) -> Time {
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { before: offset, .. }) = self.offset_at(local);
        local.and_utc() - TimeDelta::seconds(offset.seconds().into())
    }

    pub fn day_of(&self, instant: Time) -> NaiveDate {
        let offset = self.0.to_offset(Timestamp::from_second(instant.timestamp()).unwrap_or(Timestamp::MAX));
        (instant + TimeDelta::seconds(offset.seconds().into())).date_naive()
    }

    fn offset_at(&self, local: NaiveDateTime) -> AmbiguousOffset {
        let date = civil::Date::new(local.year() as i16, local.month() as i8, local.day() as i8);
        let civil =
            date.unwrap_or(civil::Date::MAX).at(local.hour() as i8, local.minute() as i8, local.second() as i8, 0);
        self.0.to_ambiguous_timestamp(civil).offset()
    }

    /// The first instant after `day`, which is in the years 1970 to 9999. Clocks may jump at midnight.
    pub fn end_of(&self, day: NaiveDate) -> Time {
        let next_day = day.and_time(NaiveTime::MIN) + TimeDelta::days(1);
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { after: offset, .. }
        | AmbiguousOffset::Fold { after: offset, .. }) = self.offset_at(next_day - TimeDelta::seconds(1));
        next_day.and_utc() - TimeDelta::seconds(offset.seconds().into())
    }
}
