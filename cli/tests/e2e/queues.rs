use chrono::TimeDelta;
use firstcome_common::time;
use firstcome_rig::api::{Api, JWT_SECRET, merged, token};
use firstcome_rig::wait;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::shop::Shop;

pub async fn open(api: &Api, id: &str, settings: Value) {
    api.post("/v1/queues", merged(json!({ "id": id, "rate": 1000, "access": "users" }), settings)).await.expect("201");
}

pub async fn enter(api: &Api, queue: &str, user: &str) -> Value {
    api.post(&format!("/v1/queues/{queue}/entries"), json!({ "user_id": user })).await.expect("200")
}

async fn until_state(api: &Api, queue: &str, user: &str, state: &str) -> Value {
    wait::for_some(state, async || Some(enter(api, queue, user).await).filter(|entry| entry["state"] == state)).await
}

async fn pass(api: &Api, queue: &str, user: &str) -> String {
    until_state(api, queue, user, "admitted").await["pass"].as_str().unwrap().into()
}

async fn positions(shop: &Shop, users: std::ops::Range<usize>) -> Vec<Option<i64>> {
    join_all(users.map(async |nth| enter(&shop.api(nth), "concert", &format!("u{nth}")).await["position"].as_i64()))
        .await
}

#[tokio::test]
async fn those_who_come_early_are_shuffled_and_nothing_moves_anybody() {
    let shop = Shop::with(2, 0).await;
    let api = shop.api(0);
    open(&api, "plain", json!({})).await;
    api.patch("/v1/queues/plain", json!({ "shuffle": true })).await.expect_problem("400 invalid_request", "opens_at");
    open(&api, "concert", json!({ "shuffle": true, "opens_at": time::now() + TimeDelta::hours(1) })).await;
    for nth in 0..30 {
        assert_eq!(positions(&shop, nth..nth + 1).await, [None]);
    }
    api.as_user("u0").raw(Method::DELETE, "/v1/queues/concert/entries/me", "").await.expect("204");
    api.patch("/v1/queues/concert", json!({ "shuffle": false })).await.expect("409 conflict");
    shop.run(&["queue", "pause", "concert"]).await.expect(0);
    api.patch("/v1/queues/concert", json!({ "opens_at": null })).await.expect("200");

    let told = positions(&shop, 0..200).await;
    let (mut early, mut late) = (told[..30].to_vec(), told[30..].to_vec());
    assert!(!early.is_sorted());
    early.sort_unstable();
    late.sort_unstable();
    assert_eq!([early, late].concat(), Vec::from_iter((1..=200).map(Some)));
    assert_eq!(shop.number("SELECT count(*) FROM outbox").await, 0, "Kafka has each position that was told");

    api.as_user("u0").raw(Method::DELETE, "/v1/queues/concert/entries/me", "").await.expect("204");
    let again = enter(&api, "concert", "u0").await;
    assert_eq!(again, json!({ "state": "waiting", "position": 201, "ahead": 200, "wait_seconds": null }));
    assert_eq!(positions(&shop, 1..200).await, told[1..]);

    api.post("/v1/queues/concert/resume", json!({})).await.expect("200");
    let status = async || api.as_nobody().get("/v1/queues/concert/status").await;
    wait::until("the cursor, with no worker", async || status().await.body["serving"] == 201).await;
    assert_eq!(status().await.headers["cache-control"], "public, max-age=1");
    shop.at_rest().await;
    shop.execute("UPDATE queue_entries SET arrival = 1").await;
    assert!(shop.run(&["audit"]).await.expect(1).contains("queues/concert"));
}

#[tokio::test]
async fn a_pass_is_for_one_queue_and_one_user_and_is_no_login() {
    let mut shop = Shop::with(1, 1).await;
    let (api, guarded) = (shop.api(0), json!({ "access": "users", "queue": "concert" }));
    let hall = merged(json!({ "id": "hall", "items": [{ "id": "A1" }] }), guarded.clone());
    api.post("/v1/inventories", hall.clone()).await.expect_problem("400 invalid_request", "no queue");
    open(&api, "concert", json!({})).await;
    open(&api, "other", json!({ "access": "server" })).await;
    api.campaign("spring", 2, guarded).await;
    api.post("/v1/inventories", hall).await.expect("201");
    let (kim, seat) = (api.as_user("kim"), json!({ "items": [{ "id": "A1" }] }));
    kim.post("/v1/queues/other/entries", json!({})).await.expect("403 forbidden");
    api.as_nobody().get("/v1/queues/other/status").await.expect("404 not_found");

    let own = pass(&kim, "concert", "kim").await;
    assert_eq!(pass(&kim, "concert", "kim").await, own);
    let forged = token(&json!({ "sub": "kim", "aud": "concert", "exp": 4_000_000_000_u64 }));
    for wrong in ["", &pass(&api, "concert", "lee").await, &pass(&api, "other", "kim").await, &forged] {
        let kim = kim.with("firstcome-pass", wrong);
        kim.claim("spring", "kim").await.expect("403 no_pass");
        kim.post("/v1/inventories/hall/holds", seat.clone()).await.expect("403 no_pass");
        kim.post("/v1/inventories/hall/waiting-list", seat.clone()).await.expect("403 no_pass");
    }
    for (kim, statuses) in [(kim.with("firstcome-pass", &own), [202, 201]), (kim, [200, 200])] {
        let (claim, hold) =
            (kim.claim("spring", "kim").await, kim.post("/v1/inventories/hall/holds", seat.clone()).await);
        assert_eq!([claim.status, hold.status], statuses);
    }
    let sold_out = async || api.get("/v1/queues/concert/status").await.body["sold_out"] == true;
    assert!(!sold_out().await);
    api.claim("spring", "vouched-for").await.expect("202 accepted");
    wait::until("the sell-out", sold_out).await;

    let careless = shop.add_gateway(&[("FIRSTCOME_PASS_SECRET", JWT_SECRET)]);
    let as_login = careless.as_bearer(&pass(&careless, "concert", "kim").await);
    as_login.get("/v1/users/me/coupons").await.expect_problem("401 unauthorized", "no login");
    let without = shop.add_gateway(&[("FIRSTCOME_PASS_SECRET", "")]);
    without
        .post("/v1/queues", json!({ "id": "new", "rate": 1 }))
        .await
        .expect_problem("409 conflict", "FIRSTCOME_PASS_SECRET");
}

#[tokio::test]
async fn no_more_are_in_than_max_active_and_one_position_gets_one_pass() {
    let shop = Shop::with(2, 1).await;
    let api = shop.api(0);
    open(&api, "concert", json!({ "max_active": 2 })).await;
    for user in ["kim", "lee"] {
        pass(&api, "concert", user).await;
    }
    api.patch("/v1/queues/concert", json!({ "pass_seconds": 2 })).await.expect("200");
    api.as_user("kim").raw(Method::DELETE, "/v1/queues/concert/entries/me", "").await.expect("204");
    for user in ["park", "choi"] {
        let entry = enter(&shop.api(1), "concert", user).await;
        assert_eq!((&entry["state"], &entry["wait_seconds"]), (&json!("waiting"), &Value::Null));
    }

    shop.run(&["queue", "leave", "concert", "kim", "--yes"]).await.expect(0);
    let lapsing = until_state(&api, "concert", "park", "admitted").await;
    let next = until_state(&api, "concert", "choi", "admitted").await;
    let expiry = |entry: &Value| entry["expires_at"].as_str().unwrap().parse::<time::Time>().unwrap();
    assert!(expiry(&next) - expiry(&lapsing) >= TimeDelta::seconds(2));
    assert_eq!(enter(&api, "concert", "park").await["state"], "expired");
    api.campaign("spring", 2, json!({ "access": "users", "queue": "concert" })).await;
    let late = api.as_user("park").with("firstcome-pass", lapsing["pass"].as_str().unwrap());
    late.claim("spring", "park").await.expect("403 no_pass");
}
