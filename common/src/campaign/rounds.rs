//! Rounds: the same offer again at set times of day.

use chrono::{Datelike, Days, NaiveDate, NaiveTime, TimeDelta, Timelike};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_QUANTITY;
use crate::ids::RequestKey;
use crate::text::{check_range, words};
use crate::time::{self, Time, Zone};
use crate::{Error, Result};

/// One every five minutes.
const MAX_TIMES: usize = 288;
/// A week, and a day on either side for clocks that jump over midnight.
const DAYS_TO_SEARCH: u64 = 10;

words!(Weekday { Mon = "mon", Tue = "tue", Wed = "wed", Thu = "thu", Fri = "fri", Sat = "sat", Sun = "sun" });
words!(#[derive(Default)] OncePer { #[default] Round = "round", Day = "day" });

/// As in `10:00` or `20:00:30`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline, with = "String", extend("pattern" = "^[0-2]?[0-9]:[0-5][0-9](:[0-5][0-9])?$"))]
pub struct TimeOfDay(NaiveTime);

impl TryFrom<String> for TimeOfDay {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = ["%H:%M", "%H:%M:%S"].iter().find_map(|form| NaiveTime::parse_from_str(&text, form).ok());
        let problem = || format!("`{text:.20}` is not a time of day; write it from 00:00 to 23:59:59");
        time.filter(|time| time.nanosecond() == 0).map(Self).ok_or_else(problem)
    }
}

impl From<TimeOfDay> for String {
    fn from(TimeOfDay(time): TimeOfDay) -> Self {
        let text = time.to_string();
        if time.second() == 0 { text[..5].into() } else { text }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rounds {
    /// In the campaign's `time_zone`.
    #[schemars(length(min = 1, max = MAX_TIMES))]
    at: Vec<TimeOfDay>,
    /// Every day unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    days: Option<Vec<Weekday>>,
    /// For each round. With tiers, each of those has its own instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_QUANTITY))]
    pub quantity: Option<i64>,
    /// How often one user can win.
    #[serde(default)]
    once_per: OncePer,
}

impl Rounds {
    pub(super) fn check(&self, has_tiers: bool) -> Result<()> {
        check_range("the number of rounds.at", self.at.len() as i64, 1..=MAX_TIMES as i64)?;
        self.quantity.map(|quantity| check_range("rounds.quantity", quantity, 1..=MAX_QUANTITY)).transpose()?;
        let problem = match self.quantity {
            _ if (1..self.at.len()).any(|place| self.at[..place].contains(&self.at[place])) => {
                "rounds.at has a time twice"
            }
            _ if self.days.as_ref().is_some_and(Vec::is_empty) => "rounds.days is empty; leave it out for every day",
            Some(_) if has_tiers => "with tiers, leave out rounds.quantity: each tier's quantity is for one round",
            None if !has_tiers => "rounds.quantity is required, unless there are tiers",
            _ => return Ok(()),
        };
        Err(Error::Invalid(problem.into()))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Round {
    pub opens_at: Time,
    /// When the next opens.
    pub ends_at: Time,
    /// A user's claims with the same one are one claim: it is the round, or the day on which that opens.
    pub key: RequestKey,
}

/// A campaign's rounds as instants, without regard to its end.
#[derive(Clone, Copy)]
pub struct Schedule<'a> {
    pub(super) rounds: &'a Rounds,
    pub(super) zone: &'a Zone,
    pub(super) opens_at: Time,
}

impl<'a> Schedule<'a> {
    pub fn first(self) -> Round {
        self.round_at(self.next_after(self.opens_at - TimeDelta::milliseconds(1)))
    }

    /// The one that is on at `now`, or else the first.
    pub fn current(self, now: Time) -> Round {
        let last_opening =
            self.openings_around(now, -8).filter(|opening| (self.opens_at..=now).contains(opening)).max();
        last_opening.map_or_else(|| self.first(), |opening| self.round_at(opening))
    }

    /// `round` and all after it.
    pub fn starting_with(self, round: Round) -> impl Iterator<Item = Round> + use<'a> {
        std::iter::successors(Some(round), move |last| {
            (last.ends_at < time::LATEST).then(|| self.round_at(last.ends_at))
        })
    }

    fn round_at(self, opens_at: Time) -> Round {
        let key = match self.rounds.once_per {
            OncePer::Round => time::rfc3339(opens_at),
            OncePer::Day => self.zone.day_of(opens_at).to_string(),
        };
        Round { opens_at, ends_at: self.next_after(opens_at), key: key.parse().expect("a date is a line of text") }
    }

    fn next_after(self, instant: Time) -> Time {
        self.openings_around(instant, -1).filter(|opening| *opening > instant).min().unwrap_or(time::LATEST)
    }

    /// In no order, from some days after that of `instant`.
    fn openings_around(self, instant: Time, days: i64) -> impl Iterator<Item = Time> + use<'a> {
        let first = self.zone.day_of(instant) + TimeDelta::days(days);
        let is_on = move |day: &NaiveDate| {
            let number = day.weekday().num_days_from_monday();
            self.rounds.days.as_ref().is_none_or(|days| days.iter().any(|wanted| *wanted as u32 == number))
        };
        let days = (0..DAYS_TO_SEARCH).map(move |later| first + Days::new(later)).filter(is_on);
        days.flat_map(move |day| self.rounds.at.iter().map(move |at| self.zone.instant_of(day.and_time(at.0))))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn with<T>(rounds: Value, zone: &str, opens_at: Time, read: impl FnOnce(Schedule) -> T) -> T {
        let (rounds, zone) = (serde_json::from_value(rounds).unwrap(), zone.to_owned().try_into().unwrap());
        read(Schedule { rounds: &rounds, zone: &zone, opens_at })
    }

    fn first_four(rounds: Value, zone: &str, opens_at: &str) -> String {
        let spell = |round: Round| format!("{} {}", &time::rfc3339(round.opens_at)[5..16], &round.key[5..10]);
        with(rounds, zone, opens_at.parse().unwrap(), |schedule| {
            Vec::from_iter(schedule.starting_with(schedule.first()).take(4).map(spell)).join(", ")
        })
    }

    #[test]
    fn rounds_follow_the_zone_through_its_clock_changes() {
        let daily = |at: &[&str]| json!({ "at": at, "once_per": "day" });
        let skipped = first_four(daily(&["03:30", "02:30", "03:00"]), "America/New_York", "2027-03-14T00:00:00Z");
        assert_eq!(skipped, "03-14T07:00 03-14, 03-14T07:30 03-14, 03-15T06:30 03-15, 03-15T07:00 03-15");
        let repeated = first_four(daily(&["01:30"]), "America/New_York", "2027-11-06T05:30:00Z");
        assert_eq!(repeated, "11-06T05:30 11-06, 11-07T05:30 11-07, 11-08T06:30 11-08, 11-09T06:30 11-09");
        let into_next_day = first_four(daily(&["23:30"]), "America/Nuuk", "2027-03-26T12:00:00Z");
        assert_eq!(into_next_day, "03-27T01:30 03-26, 03-28T01:30 03-28, 03-29T00:30 03-28, 03-30T00:30 03-29");
        let weekends = json!({ "at": ["00:30"], "days": ["sat", "sun"], "once_per": "day" });
        let in_seoul = first_four(weekends, "Asia/Seoul", "2027-01-04T00:00:00Z");
        assert_eq!(in_seoul, "01-08T15:30 01-09, 01-09T15:30 01-10, 01-15T15:30 01-16, 01-16T15:30 01-17");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn rounds_cover_all_time_without_overlap(
            minutes in prop::collection::btree_set(0..48_u32, 1..5),
            days in prop::option::of(prop::sample::subsequence(vec!["mon", "wed", "sat", "sun"], 1..4)),
            zone in prop::sample::select(&["America/Santiago", "America/Nuuk", "Australia/Lord_Howe", "Europe/London"][..]),
            start in 1_790_000_000..1_830_000_000_i64,
        ) {
            let at = Vec::from_iter(minutes.iter().map(|half| format!("{}:{:02}", half / 2, half % 2 * 30)));
            let opens_at = Time::from_timestamp(start, 0).unwrap();
            with(json!({ "at": at, "days": days }), zone, opens_at, |schedule| {
                assert!(schedule.first().opens_at >= opens_at && schedule.current(opens_at) == schedule.first());
                for round in schedule.starting_with(schedule.first()).take(12) {
                    assert_eq!(schedule.current(round.opens_at), round);
                    assert_eq!(schedule.current(round.ends_at - TimeDelta::milliseconds(1)), round);
                }
            });
        }
    }
}
