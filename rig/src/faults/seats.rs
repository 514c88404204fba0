//! Buyers who fight over a few seats while things break, and the check that no seat ever had two of them.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use rand::RngExt;
use rand::rngs::StdRng;
use reqwest::Method;
use serde_json::{Value, json};

use super::crowd::PATIENCE;
use super::history::{History, Judgement, Violation};
use crate::api::{self, Api};

const HOLD: Duration = Duration::from_secs(2);
const SEATS: u32 = 10_000;
/// Buyers want a window of this many seats, which moves on as they are sold.
const WANTED: u32 = 20;

/// A time for which a buyer had good reason to believe that the seats were theirs.
pub struct Tenure {
    pub hold: String,
    pub seats: Vec<u32>,
    pub from: Instant,
    /// `None` once it is paid for, and no refund was sent.
    pub until: Option<Instant>,
    /// The last answer that it rests on.
    pub assured: Instant,
}

pub async fn open_hall(api: &Api) {
    let items: Value = (0..SEATS).map(|seat| json!({ "id": seat })).collect();
    api.post("/v1/inventories", json!({ "id": "hall", "items": items, "hold_seconds": HOLD.as_secs() }))
        .await
        .expect("201");
}

pub struct Buyer {
    number: u32,
    seats: Vec<u32>,
    steps: &'static [&'static str],
}

impl Buyer {
    pub fn new(number: u32, random: &mut StdRng) -> Self {
        let first = (number / 10 + random.random_range(0..WANTED)) % (SEATS - 4);
        let plans: [&[&str]; 5] = [&[], &["release"], &["release"], &["confirm", "refund"], &["confirm"]];
        Self {
            number,
            seats: (first..first + random.random_range(1..=4)).collect(),
            steps: plans[random.random_range(0..5)],
        }
    }

    /// Each request goes through the next gateway.
    pub async fn shop(self, gateways: &[Api]) -> Option<Tenure> {
        let call = |turn: usize, path: String, body: Value| {
            let gateway = &gateways[(self.number as usize + turn) % gateways.len()];
            api::send(gateway.request(Method::POST, &path).json(&body).timeout(PATIENCE))
        };
        let (items, sent): (Value, _) = (self.seats.iter().map(|seat| json!({ "id": seat })).collect(), Instant::now());
        let held =
            call(0, "/v1/inventories/hall/holds".into(), json!({ "user_id": self.number, "items": items })).await;
        let hold = held.body["id"].as_str().filter(|_| held.status == 201)?.to_owned();
        // The server cuts its clock to milliseconds.
        let (from, deadline) = (Instant::now(), sent + HOLD - Duration::from_millis(2));
        let mut tenure = Tenure { hold, seats: self.seats.clone(), from, until: Some(deadline), assured: from };

        for (turn, step) in (1..).zip(self.steps) {
            let sent = Instant::now();
            let answer =
                call(turn, format!("/v1/holds/{}/{step}", tenure.hold), json!({ "order_id": self.number })).await;
            if *step != "confirm" {
                tenure.until = Some(tenure.until.map_or(sent, |until| until.min(sent)));
            } else if answer.status == 200 {
                (tenure.until, tenure.assured) = (None, Instant::now());
            }
        }
        Some(tenure)
    }
}

impl History {
    /// P5 for seats. `confirmed` is the ledger's holds that are paid for at the end.
    pub fn judge_seats(&self, confirmed: &HashSet<String>, judgement: &mut Judgement) {
        let is_sure = |tenure: &&Tenure| {
            tenure.until.is_none_or(|until| until > tenure.from) && !self.may_be_unrelayed(tenure.assured)
        };
        let mut tenures: Vec<_> = self.tenures.iter().filter(is_sure).collect();
        tenures.sort_by_key(|tenure| tenure.from);
        let mut last_of_seat: HashMap<u32, &Tenure> = HashMap::new();
        for tenure in tenures {
            let is_lost = tenure.until.is_none() && !confirmed.contains(&tenure.hold);
            judgement.forbid(is_lost, Violation::SaleLost, &tenure.hold);
            for seat in &tenure.seats {
                let earlier = last_of_seat.insert(*seat, tenure);
                let overlaps = earlier.is_some_and(|earlier| earlier.until.is_none_or(|until| until > tenure.from));
                judgement.forbid(overlaps, Violation::SeatTwice, (seat, &tenure.hold));
            }
        }
        judgement.holds = self.tenures.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A tenure of one seat is (from, until) in seconds, and is named by the first.
    fn violations(tenures: &[(u64, Option<u64>)], confirmed: &[&str]) -> Vec<Violation> {
        let (start, mut judgement) = (Instant::now(), Judgement::default());
        let at = |seconds| start + Duration::from_secs(seconds);
        let tenure = |&(from, until): &(u64, Option<u64>)| Tenure {
            hold: from.to_string(),
            seats: vec![1],
            from: at(from),
            until: until.map(at),
            assured: at(from),
        };
        let history = History { tenures: tenures.iter().map(tenure).collect(), ..History::default() };
        history.judge_seats(&confirmed.iter().map(ToString::to_string).collect(), &mut judgement);
        judgement.violations.into_keys().collect()
    }

    #[test]
    fn each_broken_tenure_is_caught() {
        assert_eq!(violations(&[(0, Some(2)), (2, None)], &["2"]), []);
        assert_eq!(violations(&[(0, Some(3)), (2, Some(4))], &[]), [Violation::SeatTwice]);
        assert_eq!(violations(&[(0, None), (9, Some(10))], &["0"]), [Violation::SeatTwice]);
        assert_eq!(violations(&[(0, None)], &[]), [Violation::SaleLost]);
    }
}
