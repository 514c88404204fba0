//! How far a queue has called, as a pure function of time and of who has come.
//!
//! The rate is one of passes that are fetched. So the cursor calls as many more as have lately stayed away, and slows
//! down again for those who come late.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::time::Time;

pub(super) const MOVE_EVERY: TimeDelta = TimeDelta::milliseconds(200);
/// After a pause or an outage, the time that has passed counts for no more than this.
const LONGEST_STEP: f64 = 1.0;
/// A user who is there hears of the call within this, through a cache.
const GRACE: TimeDelta = TimeDelta::seconds(3);
const CALLS_KEPT: TimeDelta = TimeDelta::seconds(15);
const LEAST_TURNOUT: f64 = 0.2;
/// If nobody at all comes, the page is more likely down than the crowd gone.
const TURNOUT_IN_SILENCE: f64 = 0.5;
const CATCHING_UP: f64 = 1.5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub joined: i64,
    /// Every position up to this one has been called.
    pub serving: i64,
    pub admitted: i64,
    /// How many came before the opening, once that has been. 0 without a shuffle.
    pub(super) shuffled: Option<i64>,
    pub(super) moved_at: Time,
    /// The passes that the rate allows, and that nobody has fetched.
    owed: f64,
    /// The calls that may be made at once.
    pace: f64,
    calls: Vec<Calls>,
    /// The first position that was called and found no room, with when.
    held_back: Option<(i64, Time)>,
}

/// Those of one second.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Calls {
    at: Time,
    after: i64,
    count: i64,
    came: i64,
}

impl Cursor {
    /// For a queue that is open. `active` is how many passes are live.
    pub(super) fn advance(&mut self, Settings { rate, max_active, .. }: &Settings, active: i64, now: Time) {
        self.calls.retain(|calls| (now - calls.at).abs() < CALLS_KEPT);
        let (recent, past): (Vec<_>, Vec<_>) = self.calls.iter().partition(|calls| now - calls.at < GRACE);
        let pending: i64 = recent.iter().map(|calls| calls.count - calls.came).sum();
        // The longer a user has not come, the less that is expected.
        let hope = |calls: &&Calls| {
            (calls.count - calls.came) as f64 * (1.0 - (now - calls.at).as_seconds_f64() / GRACE.as_seconds_f64())
        };
        let expected: f64 = recent.iter().map(hope).sum();
        let (called, came) = past.iter().fold((0, 0), |sums, calls| (sums.0 + calls.count, sums.1 + calls.came));
        let rate = *rate as f64;
        let (turnout, speed) = match (called, came) {
            (0, _) => (1.0, rate),
            (_, 0) => (TURNOUT_IN_SILENCE, rate / TURNOUT_IN_SILENCE),
            _ => {
                let turnout = (came as f64 / called as f64).max(LEAST_TURNOUT);
                (turnout, rate / turnout * CATCHING_UP)
            }
        };
        if (now - self.moved_at).abs() >= MOVE_EVERY {
            let seconds = (now - self.moved_at).as_seconds_f64().clamp(0.0, LONGEST_STEP);
            self.owed = (self.owed + rate * seconds).min(rate * (GRACE.as_seconds_f64() + LONGEST_STEP));
            (self.pace, self.moved_at) = ((self.pace + speed * seconds).min(speed * LONGEST_STEP + 1.0), now);
        }

        let wanted = (self.owed / turnout - expected).min(self.pace) as i64;
        let room = max_active.map_or(i64::MAX, |most| most - active - pending).min(self.joined - self.serving);
        let count = wanted.min(room).max(0);
        if room <= count {
            // Time in which nobody could be called is not made up for.
            self.owed = self.owed.min((expected + count as f64) * turnout + rate * LONGEST_STEP);
        }
        match self.calls.last_mut().filter(|last| now - last.at < TimeDelta::seconds(1)) {
            Some(last) => last.count += count,
            None => self.calls.extend((count > 0).then_some(Calls { at: now, after: self.serving, count, came: 0 })),
        }
        (self.serving, self.pace) = (self.serving + count, self.pace - count as f64);
    }

    /// Whether the user at `position` gets a pass now. One who was called and finds no room is the next to get one.
    pub(super) fn admit(&mut self, position: i64, has_room: bool, now: Time) -> bool {
        self.held_back.take_if(|(_, at)| (now - *at).abs() >= GRACE);
        if position > self.serving || self.held_back.is_some_and(|(first, _)| first < position) {
            return false;
        }
        if !has_room {
            self.held_back = Some((position, now));
            return false;
        }
        self.held_back.take_if(|(first, _)| *first == position);
        self.calls.iter_mut().rfind(|calls| calls.after < position).into_iter().for_each(|calls| calls.came += 1);
        (self.admitted, self.owed) = (self.admitted + 1, self.owed - 1.0);
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const TICKS_PER_SECOND: usize = 4;

    /// How many passes there are after each second. A user who is there comes `delay` ticks after the call.
    fn admissions(rate: i64, delay: usize, is_there: impl Fn(i64) -> bool) -> Vec<i64> {
        let settings =
            serde_json::from_value(json!({ "access": "server", "rate": rate, "pass_seconds": 9, "shuffle": false }))
                .unwrap();
        let (mut cursor, mut called, mut totals) =
            (Cursor { joined: 1 << 40, ..Cursor::default() }, vec![0; delay + 1], Vec::new());
        for tick in 1..=60 * TICKS_PER_SECOND {
            let now = Time::default() + TimeDelta::milliseconds(250 * tick as i64);
            cursor.advance(&settings, 0, now);
            called.push(cursor.serving);
            for position in (called[tick - 1] + 1..=called[tick]).filter(|position| is_there(*position)) {
                assert!(cursor.admit(position, true, now));
            }
            totals.extend(tick.is_multiple_of(TICKS_PER_SECOND).then_some(cursor.admitted));
        }
        totals
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

        #[test]
        fn real_users_come_in_at_the_rate_and_never_much_faster(rate in 5..300_i64, delay in 0..8_usize, there in 3..=10_i64) {
            let totals = admissions(rate, delay, |position| position * 7 % 10 < there);
            prop_assert!((totals[59] - totals[14]) * 100 >= 45 * rate * 95, "{totals:?}");
            prop_assert!((1..).zip(&totals).all(|(second, total)| *total <= rate * (second + 2)), "{totals:?}");
        }
    }

    #[test]
    fn half_a_crowd_is_made_up_for_within_seconds() {
        assert!(admissions(100, 1, |position| position % 2 == 0)[9] >= 900);
    }

    #[test]
    fn one_who_finds_no_room_is_not_passed() {
        let (mut cursor, now) = (Cursor { joined: 9, serving: 9, ..Cursor::default() }, Time::default());
        assert!(!cursor.admit(3, false, now) && !cursor.admit(4, true, now));
        assert!(cursor.admit(3, true, now) && cursor.admit(4, true, now) && !cursor.admit(10, true, now));
    }
}
