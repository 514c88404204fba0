//! A queue, a waiting list and draws beside the drops, with the checks of P6 and P7.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use firstcome_common::time;
use reqwest::Method;
use serde_json::{Value, json};

use super::crowd::PATIENCE;
use super::history::{History, Judgement, Violation};
use crate::api::{self, Api};
use crate::deployment::Deployment;
use crate::wait;

/// Of those who come by, one in so many does each of the three things.
const ONE_IN: u32 = 8;
const ENTRIES_PER_DRAW: u32 = 25;
const DRAW_LASTS: Duration = Duration::from_secs(12);
const PRIZES: usize = 5;

pub async fn open(api: &Api) {
    api.post("/v1/queues", json!({ "id": "room", "rate": 1 })).await.expect("201");
    let shop = json!({ "id": "shop", "items": [{ "id": "shoe", "quantity": 2 }], "offer_seconds": 1 });
    api.post("/v1/inventories", shop).await.expect("201");
}

/// A place in a line or in a draw. No fault excuses its loss.
pub struct Place {
    /// The path of the queue, the list or the campaign.
    line: String,
    user: String,
    /// Its position, or its entry's id.
    which: String,
    sent: Instant,
    told: Instant,
}

/// Users of the queue and the draws come from windows that move on, so that they ask again.
pub async fn take_part(number: u32, gateways: &[Api]) -> Option<Place> {
    let (turn, gateway) = (number / ONE_IN, &gateways[rand::random_range(0..gateways.len())]);
    let post = async |path: &str, body: Value| {
        api::send(gateway.request(Method::POST, path).json(&body).timeout(PATIENCE)).await
    };
    let fan = format!("fan-{}", turn / 2 + rand::random_range(0..6));
    let (line, body, field) = match number % ONE_IN {
        2 => ("queues/room/entries".into(), json!({ "user_id": fan }), "position"),
        4 => (
            "inventories/shop/waiting-list".into(),
            json!({ "user_id": number, "items": [{ "id": "shoe" }] }),
            "position",
        ),
        6 => {
            let id = format!("draw-{}", turn / ENTRIES_PER_DRAW);
            if turn % ENTRIES_PER_DRAW < 3 {
                let draw = json!({ "id": id, "name": id, "quantity": PRIZES, "admission": "draw", "closes_at": time::now() + DRAW_LASTS });
                post("/v1/campaigns", draw).await;
            }
            (format!("campaigns/{id}/claims"), json!({ "user_id": fan }), "entry_id")
        }
        _ => return None,
    };
    let (user, sent) = (text(&body["user_id"]), Instant::now());
    let answer = post(&format!("/v1/{line}"), body).await;
    Some(Place { which: text(answer.body.get(field)?), line, user, sent, told: Instant::now() })
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

#[derive(Default)]
pub struct Ledger {
    /// Each line's places, with their users.
    places: HashSet<(String, String, String)>,
    /// Whether each entry of the waiting list has had its offer, and when, by position.
    offers: Vec<Option<String>>,
    unverified: Vec<String>,
}

pub async fn ledger(deployment: &Deployment) -> Ledger {
    wait::until("the last draw", async || {
        deployment.number("SELECT count(*) FROM draws WHERE state <> 'done'").await == 0
    })
    .await;
    let mut unverified = Vec::new();
    for id in deployment.texts("SELECT substr(subject, 11) FROM draws").await {
        let verified = deployment.run(&["draw", "verify", &id]).await;
        unverified.extend((verified.code != 0).then_some(id));
    }
    let places = sqlx::query_as(
        "SELECT 'queues/room/entries', user_id, arrival::text FROM queue_entries
         UNION ALL SELECT 'inventories/shop/waiting-list', user_id, position::text FROM waiting
         UNION ALL SELECT subject || '/claims', user_id, draw_entries.id::text FROM draw_entries JOIN draws ON draws.id = draw",
    );
    let offers = sqlx::query_scalar(
        "SELECT (SELECT to_char(created_at, 'YYYYMMDDHH24MISSMS') FROM holds WHERE id = hold_id) FROM waiting ORDER BY position",
    );
    let mut database = deployment.database().await;
    let places = places.fetch_all(&mut database).await.unwrap().into_iter().collect();
    Ledger { places, offers: offers.fetch_all(&mut database).await.unwrap(), unverified }
}

impl History {
    pub fn judge_places(&self, Ledger { places, offers, unverified }: &Ledger, judgement: &mut Judgement) {
        let mut firsts = HashMap::new();
        for place @ Place { line, user, which, .. } in &self.places {
            judgement.forbid(
                !places.contains(&(line.clone(), user.clone(), which.clone())),
                Violation::PlaceLost,
                (line, user, which),
            );
            firsts.entry((line, user)).or_insert(place);
        }
        // Only on the list does each user ask once, so that a first request is known.
        let mut listed = Vec::from_iter(firsts.into_values().filter(|place| place.line.ends_with("waiting-list")));
        listed.sort_by_key(|place| place.which.parse::<i64>().ok());
        let mut latest_sent = None;
        for Place { user, sent, told, .. } in listed {
            judgement.forbid(latest_sent > Some(*told), Violation::PassedInLine, user);
            latest_sent = latest_sent.max(Some(*sent));
        }
        let is_in_order = offers.is_sorted_by_key(|offered_at| (offered_at.is_none(), offered_at));
        judgement.forbid(!is_in_order, Violation::PassedInLine, "an offer");
        unverified.iter().for_each(|draw| judgement.forbid(true, Violation::DrawUnverified, draw));
        judgement.places = places.len();
    }
}

#[test]
fn each_broken_line_is_caught() {
    let (line, start) = ("inventories/shop/waiting-list", Instant::now());
    let violations = |told: [&str; 2], stored: [&str; 2], offers: &[Option<&str>]| {
        let place = |nth: usize| {
            let sent = start + Duration::from_secs(2 * nth as u64);
            Place {
                line: line.into(),
                user: nth.to_string(),
                which: told[nth].into(),
                sent,
                told: sent + Duration::from_secs(1),
            }
        };
        let places = [0, 1].map(|nth| (line.into(), nth.to_string(), stored[nth].into())).into();
        let ledger =
            Ledger { places, offers: offers.iter().map(|at| at.map(Into::into)).collect(), ..Ledger::default() };
        let mut judgement = Judgement::default();
        History { places: vec![place(0), place(1)], ..History::default() }.judge_places(&ledger, &mut judgement);
        Vec::from_iter(judgement.violations.into_keys())
    };
    assert_eq!(violations(["1", "2"], ["1", "2"], &[Some("10:00"), None]), []);
    assert_eq!(violations(["1", "2"], ["1", "3"], &[]), [Violation::PlaceLost]);
    assert_eq!(violations(["2", "1"], ["2", "1"], &[]), [Violation::PassedInLine]);
    assert_eq!(violations(["1", "2"], ["1", "2"], &[None, Some("10:00")]), [Violation::PassedInLine]);
}
