//! Whenever Firstcome cannot do its job, `/readyz` and `doctor` say why, and all heals with the cause.

use firstcome_rig::proxy::{Link, Proxy};
use firstcome_rig::{servers, wait};
use firstcome_stack::{Redis, Signal};
use serde_json::json;
use sqlx::Executor;

use crate::holds::Shelf;
use crate::shop::{Shop, race};

async fn ready(shop: &Shop) {
    wait::until("readiness", async || shop.api(0).get("/readyz").await.status == 200).await;
}

async fn unready(shop: &Shop, cause: &str) {
    wait::until(cause, async || shop.api(0).as_nobody().get("/readyz").await.text.contains(cause)).await;
    shop.api(0).as_nobody().get("/healthz").await.expect("200 alive");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_is_away_is_named() {
    let mut shop = Shop::with(0, 1).await;
    let proxy = Proxy::to(shop.servers.stack.redis.port).await;
    let redis_url = proxy.in_url(&shop.settings.redis_url);
    let api = shop.add_gateway(&[("REDIS_URL", &redis_url)]).as_nobody();
    api.get("/readyz").await.expect("200 ready");

    proxy.set(Link::Cut);
    api.get("/readyz").await.expect_problem("503 unavailable", "Redis");
    api.get("/healthz").await.expect("200 alive");

    proxy.set(Link::Sound);
    ready(&shop).await;
}

#[tokio::test]
async fn a_full_redis_is_named() {
    let folder = servers::scratch_folder();
    let server = Redis::start(&folder.path().join("redis"), None, "").unwrap();
    let mut shop = Shop::unmigrated().await;
    shop.settings.redis_url = server.url();
    let shop = shop.start(1, 1).await;

    shop.redis::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await;
    unready(&shop, "Redis is out of memory").await;
    assert!(shop.run(&["doctor"]).await.expect(1).contains("Redis is out of memory"));

    shop.redis::<()>(&["CONFIG", "SET", "maxmemory", "0", "maxmemory-policy", "volatile-lru"]).await;
    ready(&shop).await;
    shop.run(&["doctor"]).await.expect(0);
}

/// Connections that were made meanwhile stay read-only, like those that stale DNS led to a standby.
#[tokio::test]
async fn a_read_only_database_is_named_and_its_connections_are_not_kept() {
    let shop = Shop::with(1, 1).await;
    let (hall, name) = (Shelf::seats(&shop, json!({})).await, &shop.settings.namespace);
    let read_only = |setting| format!("ALTER DATABASE {name} SET default_transaction_read_only = {setting}");

    shop.servers.as_superuser(&read_only("on")).await;
    let disconnect = format!("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'");
    shop.servers.as_superuser(&disconnect).await;
    unready(&shop, "read-only").await;
    assert_eq!(hall.hold("kim", &["A1"]).await.status, 503);
    assert!(shop.run(&["doctor"]).await.expect(1).contains("read-only"));

    shop.servers.as_superuser(&read_only("off")).await;
    ready(&shop).await;
    wait::until("a hold", async || hall.hold("kim", &["A1"]).await.status == 201).await;
}

#[tokio::test]
async fn the_lack_of_a_worker_is_named() {
    let mut shop = Shop::with(1, 1).await;
    let is_running = async |shop: &Shop| shop.api(0).get("/v1/vitals").await.body["worker_running"] == true;
    wait::until("a sign of life", async || is_running(&shop).await).await;

    shop.workers[0].kill();
    unready(&shop, "no worker is running").await;
    assert!(!is_running(&shop).await);
    assert!(shop.run(&["doctor"]).await.expect(1).contains("none is running"));

    shop.add_worker(&[]);
    ready(&shop).await;
}

#[tokio::test]
async fn reads_that_wait_for_a_locked_table_end_and_leave_room_for_holds_and_steering() {
    let shop = Shop::with(1, 1).await;
    let (api, hall) = (shop.api(0), Shelf::seats(&shop, json!({})).await);
    api.campaign("spring", 5, json!({})).await;
    race(&shop, "spring", 0..1).await.expect_winners(1);
    shop.holders("spring", 1).await;
    let mut operator = shop.database().await;
    operator.execute("BEGIN; LOCK TABLE coupons").await.unwrap();
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";

    let wallets = futures_util::future::join_all((0..16).map(|_| api.get("/v1/users/u0/coupons")));
    let (wallets, ()) = tokio::join!(wallets, async {
        wait::until("reads to wait", async || shop.number(waiting).await >= 4).await;
        hall.hold("kim", &["A1"]).await.expect("201");
        api.post("/v1/campaigns/spring/pause", json!({})).await.expect("200");
    });

    assert!(wallets.iter().all(|wallet| wallet.status == 503));
    wait::until("the server to end them", async || shop.number(waiting).await == 0).await;
}

#[tokio::test]
async fn after_sigterm_a_gateway_turns_the_balancer_away_while_it_still_serves() {
    let mut shop = Shop::with(0, 1).await;
    let api = shop.add_gateway(&[("FIRSTCOME_STOP_DELAY", "600")]);
    api.campaign("spring", 5, json!({})).await;

    shop.gateways[0].process.signal(Signal::SIGTERM);

    wait::until("the warning", async || api.get("/healthz").await.status == 503).await;
    let claim = api.claim("spring", "kim").await;
    assert_eq!((claim.status, claim.headers["connection"].to_str().unwrap()), (202, "close"));
}
