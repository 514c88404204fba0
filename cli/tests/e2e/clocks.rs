//! No process's own clock decides anything: the gate's does for claims, and PostgreSQL's for money.

use chrono::TimeDelta;
use firstcome_common::time::{self, Time, rfc3339};
use firstcome_rig::api::token;
use firstcome_rig::clock::WrongClock;
use firstcome_rig::{servers, wait};
use firstcome_stack::{Redis, Signal};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::checkout::Held;
use crate::shop::{Shop, race};

fn in_seconds(seconds: i64) -> String {
    rfc3339(time::now() + TimeDelta::seconds(seconds))
}

fn is_about_now(time: &Value) -> bool {
    (time.as_str().unwrap().parse::<Time>().unwrap() - time::now()).abs() < TimeDelta::minutes(5)
}

async fn with_redis_on(clock: &WrongClock, gateways: usize, workers: usize) -> (Shop, Redis, TempDir) {
    let folder = servers::scratch_folder();
    let mut redis = Redis::start(&folder.path().join("redis"), None, "").unwrap();
    clock.impose_on(&mut redis.process);
    let mut shop = Shop::unmigrated().await;
    shop.settings.redis_url = redis.url();
    (shop.start(gateways, workers).await, redis, folder)
}

#[tokio::test]
async fn a_fast_worker_neither_ends_a_drop_nor_dates_its_coupons() {
    let (mut shop, fast) = (Shop::with(1, 0).await, WrongClock::ahead_by(1200));
    let api = shop.api(0);
    api.campaign("spring", 1000, json!({ "closes_at": in_seconds(600) })).await;
    api.campaign("witness", 1, json!({})).await;
    api.post("/v1/campaigns/witness/close", json!({})).await.expect("200");

    shop.add_worker(&fast.environment());

    wait::until("archiving", async || api.get("/v1/campaigns/witness").await.body["gate"] == "archived").await;
    let claim = api.waiting().claim("spring", "kim").await.expect("201 issued");
    assert!(is_about_now(&claim["coupon"]["issued_at"]), "{claim}");
}

#[tokio::test]
async fn the_audit_flags_a_campaign_that_was_archived_too_soon() {
    let shop = Shop::with(1, 0).await;
    shop.api(0).campaign("spring", 1000, json!({})).await;
    shop.execute("UPDATE campaigns SET archived = true, revision = next_revision()").await;

    assert!(shop.run(&["audit"]).await.expect(1).contains("firstcome rebuild --campaign spring"));

    shop.run(&["rebuild", "--campaign", "spring", "--yes"]).await.expect(0);
    shop.run(&["audit"]).await.expect(0);
}

#[tokio::test]
async fn a_fast_or_slow_gateway_keeps_to_locks_and_expiry() {
    let (mut shop, clock) = (Shop::with(1, 1).await, WrongClock::ahead_by(1200));
    let wrong = shop.add_gateway(&clock.environment());
    let locked = Held::new(&shop, "locked", json!({})).await;
    locked.order("lock", "o1").await.expect("200");

    Held(wrong.clone(), locked.1.clone()).order("lock", "o2").await.expect("409 locked");
    assert_eq!(wrong.all("/v1/users/kim/coupons", 10).await[0]["state"], "locked");

    clock.set_ahead(-1200);
    let expired = Held::expired(&shop, "expired").await;
    Held(wrong, expired.1).order("redeem", "o1").await.expect("409 expired");
}

#[tokio::test]
async fn a_fast_or_slow_gateway_keeps_to_windows_and_tokens_and_tells_the_right_time() {
    let (mut shop, clock) = (Shop::with(0, 0).await, WrongClock::ahead_by(1200));
    let api = shop.add_gateway(&clock.environment());
    let expiring_in =
        |seconds| api.as_bearer(&token(&json!({ "sub": "kim", "exp": time::now().timestamp() + seconds })));

    api.campaign("soon", 1, json!({ "opens_at": in_seconds(600), "access": "users" })).await;
    expiring_in(600).claim("soon", "kim").await.expect("409 not_open");
    let status = api.get("/v1/campaigns/soon/status").await;
    let date = chrono::DateTime::parse_from_rfc2822(status.headers["date"].to_str().unwrap()).unwrap();
    assert!(is_about_now(&json!(date)) && is_about_now(&status.body["server_time"]), "{date} {}", status.text);
    assert_eq!(status.body["state"], "scheduled");

    clock.set_ahead(-1200);
    expiring_in(-600).claim("soon", "kim").await.expect_problem("401 unauthorized", "expired");
}

#[tokio::test]
async fn a_block_of_places_ends_when_the_gates_clock_closes_the_campaign() {
    let (mut shop, slow) = (Shop::with(1, 0).await, WrongClock::ahead_by(-1200));
    let api = shop.add_gateway(&slow.environment()).with("idempotency-key", "k");
    shop.api(0).campaign("spring", 100_000, json!({ "admission": "leased", "per_user_limit": null })).await;
    let closes_at = time::now() + TimeDelta::milliseconds(2500);
    shop.api(0).patch("/v1/campaigns/spring", json!({ "closes_at": closes_at })).await.expect("200");

    let mut user = 0;
    wait::until("the close", async || {
        user += 1;
        let (sent_at, answer) = (time::now(), api.claim("spring", &format!("u{user}")).await);
        assert!(answer.status != 202 || sent_at <= closes_at, "one sent at {sent_at} won");
        answer.gist() == "409 closed"
    })
    .await;
}

#[tokio::test]
async fn the_window_and_its_status_follow_the_gates_clock_alone() {
    let slow = WrongClock::ahead_by(-1200);
    let (shop, _redis, _folder) = with_redis_on(&slow, 1, 1).await;
    let api = shop.api(0);

    let made = api.campaign("spring", 10, json!({ "opens_at": in_seconds(-600), "closes_at": in_seconds(-300) })).await;
    assert_eq!(made["state"], "scheduled");
    api.claim("spring", "kim").await.expect("409 not_open");

    slow.set_ahead(-500);
    assert_eq!(api.get("/v1/campaigns/spring/status").await.body["state"], "open");
    api.waiting().claim("spring", "kim").await.expect("201 issued");
}

#[tokio::test]
async fn a_redis_clock_that_steps_back_keeps_no_sell_out_and_no_lost_block_standing() {
    let clock = WrongClock::ahead_by(0);
    let (mut shop, _redis, _folder) = with_redis_on(&clock, 2, 1).await;
    let (api, meta) = (shop.api(0), shop.gate_key("spring", "meta"));
    api.campaign("spring", 1, json!({})).await;
    api.campaign("leased", 100, json!({ "admission": "leased", "per_user_limit": null })).await;
    race(&shop, "spring", 0..1000).await.expect_winners(1);
    wait::until("a sold-out period", async || {
        api.claim("spring", "late").await.expect("409 sold_out");
        shop.redis::<i64>(&["HGET", &meta, "promised_until"]).await > 0
    })
    .await;
    shop.api(1).with("idempotency-key", "k").claim("leased", "kim").await.expect("202 accepted");
    shop.gateways[1].process.stop(Signal::SIGKILL);

    clock.set_ahead(-3600);

    api.patch("/v1/campaigns/spring", json!({ "quantity": 2 })).await.expect("200");
    api.claim("spring", "late").await.expect("202 accepted");
    shop.holders("leased", 1).await;
}
