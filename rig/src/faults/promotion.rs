//! A promotion beside the drops: rounds with tiers and a limit, bearer codes, and imports, each with its check.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use firstcome_common::time;
use rand::RngExt;
use rand::rngs::StdRng;
use reqwest::Method;
use serde_json::{Value, json};

use super::crowd::PATIENCE;
use super::history::{History, Judgement, Violation};
use crate::api::{self, Answer, Api};
use crate::deployment::Deployment;

/// So that most faults meet a round's end. The rounds last for 48 minutes.
const ROUND_SECONDS: u64 = 10;
const ROUNDS: u64 = 288;
const TIERS: [(&str, usize); 2] = [("small", 12), ("large", 3)];
const USER_LIMIT: usize = 3;
const FLYERS: u32 = 20_000;

/// A coupon that somebody was told of.
#[derive(Debug, Clone, PartialEq, Eq, Hash, sqlx::FromRow)]
pub struct Prize {
    campaign: String,
    user_id: String,
    /// Its round and tier, or its code.
    which: String,
}

pub async fn open(api: &Api) {
    let opening =
        |round| time::rfc3339(time::now() + Duration::from_secs(2 + round * ROUND_SECONDS))[11..19].to_owned();
    let rounds = json!({ "at": Vec::from_iter((0..ROUNDS).map(opening)) });
    let tiers = TIERS.map(|(id, quantity)| json!({ "id": id, "quantity": quantity }));
    let week = json!({ "time_zone": "UTC", "rounds": rounds, "tiers": tiers, "per_user_limit": USER_LIMIT });
    api.campaign("week", 1_000_000, week).await;
    api.campaign("flyers", FLYERS as usize, json!({ "codes": { "source": "bearer" } })).await;
    let codes = Vec::from_iter((0..FLYERS).map(|number| format!("FLYER{number}")));
    api.post("/v1/campaigns/flyers/codes", json!({ "codes": codes })).await.expect("200");
    api.campaign("legacy", 1_000_000, json!({ "codes": { "source": "import" } })).await;
}

pub struct Visit {
    user: String,
    kind: Kind,
}

enum Kind {
    Round {
        tier: &'static str,
    },
    Flyer(u32),
    /// It overlaps with the one before.
    Import(u32),
}

impl Visit {
    /// Users, codes and rows come from windows that move on, so that they meet each other again.
    pub fn new(number: u32, random: &mut StdRng) -> Self {
        let kind = match number % 20 {
            0 => Kind::Import(number / 20),
            1..5 => Kind::Flyer((number / 10 + random.random_range(0..5)) % FLYERS),
            _ => Kind::Round { tier: TIERS[random.random_range(0..2)].0 },
        };
        Self { user: format!("member-{}", number / 30 + random.random_range(1..40)), kind }
    }

    /// A try without a final answer is repeated through the other gateway.
    pub async fn make(self, gateways: &[Api]) -> Vec<(Prize, Instant)> {
        let (method, path, body) = match self.kind {
            Kind::Round { tier } => {
                let status = api::send(gateways[0].request(Method::GET, "/v1/campaigns/week/status").timeout(PATIENCE));
                let body = json!({ "user_id": self.user, "tier": tier, "round": status.await.body["round"] });
                (Method::POST, "/v1/campaigns/week/claims".into(), body.to_string())
            }
            Kind::Flyer(number) => {
                (Method::POST, format!("/v1/codes/FLYER{number}/claims"), json!({ "user_id": self.user }).to_string())
            }
            Kind::Import(job) => {
                let rows = imported_by(job).map(|prize| format!("{},{}\n", prize.which, prize.user_id));
                (
                    Method::PUT,
                    format!("/v1/campaigns/legacy/imports/j{job}"),
                    format!("code,user_id\n{}", String::from_iter(rows)),
                )
            }
        };
        for gateway in gateways.iter().cycle().skip(rand::random_range(0..2)).take(2) {
            let answer = api::send(gateway.request(method.clone(), &path).body(body.clone()).timeout(PATIENCE)).await;
            if !answer.says_repeat() {
                return self.prizes(&answer).into_iter().map(|prize| (prize, Instant::now())).collect();
            }
        }
        Vec::new()
    }

    fn prizes(&self, Answer { status, body, .. }: &Answer) -> Vec<Prize> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let prize = |which| vec![Prize { campaign: text(&body["campaign"]), user_id: self.user.clone(), which }];
        match self.kind {
            _ if *status >= 300 || self.user.ends_with(super::world::REFUSED_SUFFIX) => Vec::new(),
            Kind::Round { .. } => prize(format!("{} {}", &text(&body["round"])[11..19], text(&body["tier"]))),
            Kind::Flyer(_) => prize(text(&body["coupon"]["code"])),
            Kind::Import(job) => imported_by(job).collect(),
        }
    }
}

fn imported_by(job: u32) -> impl Iterator<Item = Prize> {
    let prize = |row: u32| Prize {
        campaign: "legacy".into(),
        user_id: format!("old-{}x", row / 4),
        which: format!("OLD{row}"),
    };
    (job * 10..job * 10 + 15).map(prize)
}

pub async fn ledger(deployment: &Deployment) -> Vec<Prize> {
    let rows = sqlx::query_as(
        "SELECT campaign, user_id, coalesce(to_char(round AT TIME ZONE 'UTC', 'HH24:MI:SS ') || tier, code) AS which
         FROM coupons WHERE campaign IN ('week', 'flyers', 'legacy')",
    );
    rows.fetch_all(&mut deployment.database().await).await.unwrap()
}

impl History {
    /// P1 and P2. A bearer code or an import is decided in PostgreSQL, so the loss of that can take the last back.
    pub fn judge_promotion(&self, ledger: &[Prize], judgement: &mut Judgement) {
        let stored: HashSet<_> = ledger.iter().collect();
        for (prize, told_at) in &self.prizes {
            let is_excused = prize.campaign != "week" && self.may_be_unrelayed(*told_at);
            judgement.forbid(!stored.contains(prize) && !is_excused, Violation::AcceptedWithoutCoupon, prize);
        }
        let (mut by_bucket, mut by_user, mut in_round) = (HashMap::new(), HashMap::new(), HashSet::new());
        for prize @ Prize { user_id, which, .. } in ledger.iter().filter(|prize| prize.campaign == "week") {
            let [of_bucket, of_user] = [(&mut by_bucket, which), (&mut by_user, user_id)]
                .map(|(counts, key)| *counts.entry(key).and_modify(|count| *count += 1).or_insert(1));
            let quantity = TIERS.iter().find(|(tier, _)| which.ends_with(tier)).map_or(0, |(_, quantity)| *quantity);
            judgement.forbid(of_bucket > quantity, Violation::Oversold, prize);
            judgement.forbid(
                of_user > USER_LIMIT || !in_round.insert((user_id, &which[..8])),
                Violation::Doubled,
                prize,
            );
        }
        judgement.prizes = ledger.len();
    }
}

#[test]
fn each_broken_promotion_is_caught() {
    let violations = |told: &[(&str, &str)], stored: &[(&str, &str)]| {
        let prize = |(user, which): &(&str, &str)| Prize {
            campaign: "week".into(),
            user_id: (*user).into(),
            which: (*which).into(),
        };
        let history =
            History { prizes: told.iter().map(|one| (prize(one), Instant::now())).collect(), ..History::default() };
        let mut judgement = Judgement::default();
        history.judge_promotion(&Vec::from_iter(stored.iter().map(prize)), &mut judgement);
        Vec::from_iter(judgement.violations.into_keys())
    };
    let (small, large) = (("kim", "10:00:00 small"), ("kim", "10:00:00 large"));
    assert_eq!(violations(&[small], &[small]), []);
    assert_eq!(violations(&[small], &[large]), [Violation::AcceptedWithoutCoupon]);
    assert_eq!(violations(&[], &[small, large]), [Violation::Doubled]);
    assert_eq!(violations(&[], &["a", "b", "c", "d"].map(|user| (user, large.1))), [Violation::Oversold]);
}
