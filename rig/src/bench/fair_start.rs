//! A queue beside `flood` and beside a server that does nothing, and draws of a million.

use std::time::{Duration, Instant};

use firstcome_common::time;
use firstcome_rig::api::user_token;
use firstcome_rig::load;
use firstcome_rig::wait;
use serde_json::{Value, json};

use super::{Bench, CONNECTIONS, Crowd, post, report, user_id};

const USERS: usize = 200_000;
const MILLION: usize = 1_000_000;
const WINNERS: usize = 10_000;

pub async fn run(bench: Bench) {
    let tokens = Vec::from_iter((0..USERS).map(|nth| user_token(&user_id(nth))));
    for turn in 0..2 {
        let crowd =
            Crowd { bearer: Some(&user_token), settings: json!({ "access": "users" }), ..Crowd::of(USERS, USERS) };
        let flood = USERS as f64 / bench.drop(&format!("flood-{turn}"), crowd).await.stored_after.as_secs_f64();
        let path = open_queue(&bench, &format!("room-{turn}"), 200).await;
        let joins = tokens.iter().map(|token| load::request("POST", &format!("{path}/entries"), token, "", "{}"));
        report(
            "flood with tokens; joining a queue",
            format!("{flood:.0}/s; {:.0}/s", bench.rate(joins.collect(), 200).await),
        );

        let polls = vec![load::request("GET", &format!("{path}/status"), "none", "", ""); 2 * USERS];
        let (ours, ceiling) =
            (bench.rate(polls.clone(), 200).await, super::ceiling::send(polls, CONNECTIONS, None).await.per_second());
        report("polling; a server that does nothing", format!("{ours:.0}/s; {ceiling:.0}/s"));
        bench.deployment.api(0).post(&format!("{path}/pause"), json!({})).await.expect("200");
    }
    half_gone(&bench).await;

    let path = open_queue(&bench, "large", 1).await;
    let joins = bench.rate(entries(&format!("{path}/entries"), MILLION, json!({})), 200).await;
    let bytes =
        bench.deployment.number("SELECT pg_total_relation_size('queue_entries') / count(*) FROM queue_entries").await;
    report("a million join", format!("{joins:.0}/s, {bytes} bytes of PostgreSQL each"));
    draws(&bench).await;
    bench.report_memory();
}

async fn open_queue(bench: &Bench, id: &str, rate: usize) -> String {
    bench
        .deployment
        .api(0)
        .post("/v1/queues", json!({ "id": id, "rate": rate, "access": "users" }))
        .await
        .expect("201");
    format!("/v1/queues/{id}")
}

fn entries(path: &str, count: usize, more: Value) -> Vec<Vec<u8>> {
    (0..count)
        .map(|nth| post(path, &firstcome_rig::api::merged(json!({ "user_id": user_id(nth) }), more.clone())))
        .collect()
}

/// Every other user looks once a second, and fetches the pass when called.
async fn half_gone(bench: &Bench) {
    const RATE: usize = 200;
    const SECONDS: usize = 20;
    let (api, path) = (bench.deployment.api(0), open_queue(bench, "half", RATE).await);
    api.post(&format!("{path}/pause"), json!({})).await.expect("200");
    bench.rate(entries(&format!("{path}/entries"), 4 * RATE * SECONDS, json!({})), 200).await;
    let users = bench.deployment.texts("SELECT user_id FROM queue_entries WHERE queue = 'half' ORDER BY arrival").await;
    api.post(&format!("{path}/resume"), json!({})).await.expect("200");
    let (mut looks, mut called) = (tokio::time::interval(Duration::from_secs(1)), 0);
    for _ in 0..=SECONDS {
        looks.tick().await;
        let serving = api.get(&format!("{path}/status")).await.body["serving"].as_u64().unwrap() as usize;
        let there = (std::mem::replace(&mut called, serving)..serving).filter(|nth| nth % 2 == 0);
        let fetches =
            Vec::from_iter(there.map(|nth| post(&format!("{path}/entries"), &json!({ "user_id": users[nth] }))));
        if !fetches.is_empty() {
            bench.load(16).send(fetches).await;
        }
    }
    let admitted = api.post(&format!("{path}/pause"), json!({})).await.body["admitted"].as_u64().unwrap() as usize;
    report("with half the crowd gone, the first 20 s", format!("{}% of the rate", 100 * admitted / (RATE * SECONDS)));
}

async fn draws(bench: &Bench) {
    let (api, closes_at) = (bench.deployment.api(0), time::now() + Duration::from_secs(3600));
    api.campaign("draw", WINNERS, json!({ "admission": "draw", "closes_at": closes_at })).await;
    let stock =
        json!({ "id": "draw", "items": [{ "id": "shoe", "quantity": WINNERS }], "draw": { "closes_at": closes_at } });
    api.post("/v1/inventories", stock).await.expect("201");
    let of_campaign =
        ("campaigns/draw", "claims", MILLION, json!({}), 202, "campaigns SET policy = jsonb_set(policy, '{closes_at}'");
    let wish = json!({ "items": [{ "id": "shoe" }] });
    let of_stock = (
        "inventories/draw",
        "waiting-list",
        USERS,
        wish,
        201,
        "inventories SET rules = jsonb_set(rules, '{draw,closes_at}'",
    );
    for (subject, route, count, more, status, closing) in [of_campaign, of_stock] {
        let entering = bench.rate(entries(&format!("/v1/{subject}/{route}"), count, more), status).await;
        bench.quiet().await;
        // How long the entering takes is not known beforehand, and the API lets nobody move the close.
        bench.deployment.execute(&format!("UPDATE {closing}, to_jsonb(now())) WHERE id = 'draw'")).await;
        let began = Instant::now();
        wait::until("the draw", async || api.get(&format!("/v1/{subject}/draw")).await.body["state"] == "done").await;
        report(
            &format!("{count} enter {subject}; from its close to 10,000 winners"),
            format!("{entering:.0}/s; {:.1?}", began.elapsed()),
        );
    }
    report("draw verify of the million", format!("{:.1?}", bench.time_command(&["draw", "verify", "draw"]).await));
}
