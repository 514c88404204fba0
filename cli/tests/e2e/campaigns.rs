use firstcome_rig::wait;
use serde_json::json;

use crate::shop::{Shop, race, texts};

#[tokio::test]
async fn creating_again_is_harmless_and_a_different_body_conflicts() {
    let shop = Shop::with(2, 0).await;
    let body = json!({ "id": "spring", "name": "봄", "quantity": 5, "metadata": { "team": ["a"] } });

    let (first, second) = (shop.api(0), shop.api(1));
    let (a, b) = tokio::join!(first.post("/v1/campaigns", body.clone()), second.post("/v1/campaigns", body.clone()));
    assert_eq!([a.status.min(b.status), a.status.max(b.status)], [200, 201]);
    first.patch("/v1/campaigns/spring", json!({ "quantity": 6 })).await.expect("200");
    let again = second.post("/v1/campaigns", body).await.expect("200");
    assert_eq!(json!([again["name"], again["quantity"], again["metadata"]]), json!(["봄", 6, { "team": ["a"] }]));
    first.post("/v1/campaigns", json!({ "id": "spring", "name": "봄", "quantity": 6 })).await.expect("409 conflict");

    for id in ["b", "a", "c"] {
        first.campaign(id, 1, json!({})).await;
    }
    assert_eq!(texts(&second.all("/v1/campaigns", 3).await, "id"), ["a", "b", "c", "spring"]);
}

#[tokio::test]
async fn steering_is_in_force_on_every_gateway_when_it_returns() {
    let shop = Shop::open().await;
    let (admin, other) = (shop.api(0), shop.api(1));
    let steer = async |verb| admin.post(&format!("/v1/campaigns/spring/{verb}"), json!({})).await;
    admin.campaign("spring", 1, json!({})).await;

    assert_eq!(steer("pause").await.expect("200")["state"], "paused");
    other.claim("spring", "a").await.expect("409 paused");
    steer("resume").await.expect("200");
    other.waiting().claim("spring", "a").await.expect("201 issued");
    other.claim("spring", "b").await.expect("409 sold_out");
    assert_eq!(admin.patch("/v1/campaigns/spring", json!({ "quantity": 3 })).await.expect("200")["remaining"], 2);
    other.waiting().claim("spring", "b").await.expect("201 issued");

    steer("close").await.expect("200");
    other.claim("spring", "c").await.expect("409 closed");
    assert_eq!(other.claim("spring", "a").await.expect("200 issued")["coupon"]["state"], "issued");
    steer("resume").await.expect_problem("409 conflict", "final");
    steer("cancel").await.expect("200");
    other.claim("spring", "c").await.expect("409 cancelled");
    assert_eq!(texts(&other.all("/v1/campaigns/spring/coupons", 10).await, "state"), ["revoked"; 2]);
}

#[tokio::test]
async fn cancelling_refuses_the_claims_that_are_on_their_way() {
    let mut shop = Shop::with(2, 0).await;
    shop.api(0).campaign("spring", 5, json!({})).await;
    race(&shop, "spring", 0..5).await.expect_winners(5);

    shop.api(0).post("/v1/campaigns/spring/cancel", json!({})).await.expect("200");
    shop.add_worker(&[]);

    assert!(shop.holders("spring", 0).await.is_empty());
    assert_eq!(shop.api(1).all("/v1/users/u0/claims", 10).await[0]["reason"], "cancelled");
}

#[tokio::test]
async fn a_quantity_is_lowered_no_further_than_what_is_out() {
    let shop = Shop::with(2, 0).await;
    shop.api(0).campaign("spring", 100, json!({})).await;
    let early = race(&shop, "spring", 0..30).await.expect_winners(30);

    let too_low = json!({ "quantity": 29, "name": "Changed" });
    shop.api(0).patch("/v1/campaigns/spring", too_low.clone()).await.expect_problem("409 conflict", "30");
    // Without a gate to ask, the rebuild finds the same answer.
    shop.lose_gates().await;
    shop.api(0).patch("/v1/campaigns/spring", too_low).await.expect_problem("409 conflict", "30");
    let lowered = shop.api(0).patch("/v1/campaigns/spring", json!({ "quantity": 40 })).await.expect("200");

    assert_eq!(json!([lowered["name"], lowered["remaining"]]), json!(["spring", 10]));
    race(&shop, "spring", 30..80).await.expect_winners(10);
    assert_eq!(race(&shop, "spring", 0..30).await.winners(), early);
}

#[tokio::test]
async fn a_finished_campaign_is_archived_and_an_edit_revives_it() {
    let shop = Shop::open().await;
    let api = shop.api(0);
    api.campaign("spring", 5, json!({ "opens_at": "2020-01-01T00:00:00Z" })).await;
    let claim = api.waiting().claim("spring", "a").await.expect("201 issued");
    api.patch("/v1/campaigns/spring", json!({ "closes_at": "2021-01-01T00:00:00Z" })).await.expect("200");
    api.claim("spring", "b").await.expect("409 closed");

    wait::until("the archive", async || api.get("/v1/campaigns/spring").await.body["gate"] == "archived").await;
    assert!(shop.redis::<Vec<String>>(&["KEYS", &shop.gate_key("spring", "*")]).await.is_empty());
    assert_eq!(shop.api(1).insist("spring", "a").await.expect("200 issued"), claim);
    shop.api(1).insist("spring", "b").await.expect("409 closed");
    shop.run(&["audit"]).await.expect(0);

    assert_eq!(api.patch("/v1/campaigns/spring", json!({ "closes_at": null })).await.expect("200")["state"], "open");
    shop.api(1).claim("spring", "a").await.expect("200 issued");
    race(&shop, "spring", 0..10).await.expect_winners(4);
}

#[tokio::test]
async fn the_status_is_public_only_where_users_may_claim() {
    let shop = Shop::with(2, 0).await;
    shop.api(0).campaign("open", 1, json!({ "access": "users" })).await;
    shop.api(0).campaign("private", 1, json!({})).await;
    let public = shop.api(1).as_nobody();

    let status = public.get("/v1/campaigns/open/status").await;
    assert_eq!(status.headers["cache-control"], "public, max-age=1");
    assert!(status.body["state"] == "open" && status.body["server_time"].is_string(), "{}", status.text);
    shop.api(0).claim("open", "a").await.expect("202 accepted");
    assert_eq!(public.get("/v1/campaigns/open/status").await.body["state"], "sold_out");

    public.get("/v1/campaigns/private/status").await.expect("404 not_found");
    for id in ["private", "unknown"] {
        public.as_bearer("wrong").get(&format!("/v1/campaigns/{id}/status")).await.expect("401 unauthorized");
    }
    assert_eq!(shop.api(1).get("/v1/campaigns/private/status").await.headers["cache-control"], "no-store");
}

#[tokio::test]
async fn without_its_gate_a_campaign_is_neither_called_open_nor_ready() {
    let mut shop = Shop::with(1, 0).await;
    let (api, new) = (shop.api(0), json!({ "id": "spring", "name": "Spring", "quantity": 1 }));
    api.post("/v1/campaigns", new.clone()).await.expect("201");
    api.claim("spring", "a").await.expect("202 accepted");
    shop.redis::<()>(&["DEL", &shop.gate_key("spring", "meta")]).await;

    api.get("/v1/campaigns/spring/status").await.expect_problem("503 unavailable", "gate");
    api.post("/v1/campaigns", new.clone()).await.expect_problem("503 unavailable", "gate");

    shop.add_worker(&[]);
    wait::until("the repeat", async || api.post("/v1/campaigns", new.clone()).await.status == 200).await;
    assert_eq!(api.get("/v1/campaigns/spring/status").await.body["state"], "sold_out");
}

#[tokio::test]
async fn a_raised_quantity_is_given_out_only_once_kafka_has_the_raise() {
    let mut shop = Shop::with(2, 1).await;
    shop.api(0).campaign("spring", 1, json!({})).await;
    shop.api(0).waiting().claim("spring", "kim").await.expect("201 issued");
    let mut stops_the_relay = shop.database().await;
    sqlx::raw_sql("BEGIN; SELECT FROM ledger FOR UPDATE").execute(&mut stops_the_relay).await.unwrap();
    let (api, meta) = (shop.api(0), shop.gate_key("spring", "meta"));
    let revision: i64 = shop.redis(&["HGET", &meta, "revision"]).await;

    tokio::spawn(async move { api.patch("/v1/campaigns/spring", json!({ "quantity": 2 })).await });

    wait::until("the edit", async || shop.redis::<i64>(&["HGET", &meta, "revision"]).await > revision).await;
    shop.api(1).claim("spring", "lee").await.expect("409 sold_out");
    shop.gateways.remove(0);
    drop(stops_the_relay);
    wait::until("a worker to finish it", async || shop.api(0).claim("spring", "lee").await.status == 202).await;
}

#[tokio::test]
async fn a_users_list_of_claims_asks_only_the_gates_that_are_busy() {
    let mut shop = Shop::with(1, 1).await;
    let (api, busy) = (shop.api(0), format!("{}:busy", shop.settings.namespace));
    api.campaign("quiet", 5, json!({})).await;
    api.campaign("spring", 5, json!({})).await;
    api.waiting().claim("quiet", "kim").await.expect("201 issued");
    wait::until("rest", async || shop.redis::<Vec<String>>(&["ZRANGE", &busy, "0", "-1"]).await == [""]).await;
    shop.workers.clear();
    // A look at this gate would now fail the list.
    shop.redis::<()>(&["DEL", &shop.gate_key("quiet", "meta")]).await;

    api.claim("spring", "kim").await.expect("202 accepted");

    assert_eq!(texts(&api.all("/v1/users/kim/claims", 10).await, "status"), ["issued", "accepted"]);
    shop.lose_gates().await;
    api.get("/v1/users/kim/claims").await.expect("503 unavailable");
}
