//! Redis and the ledger come apart, and are brought together again with nobody's help.

use std::time::Duration;

use firstcome_rig::proxy::{Link, Proxy};
use firstcome_rig::{servers, wait};
use firstcome_stack::{Redis, Signal};
use serde_json::json;

use crate::shop::{Shop, race};

#[tokio::test]
async fn a_counter_set_by_hand_closes_the_gate_until_it_is_rebuilt() {
    let shop = Shop::open().await;
    shop.api(0).campaign("spring", 10, json!({})).await;
    race(&shop, "spring", 0..9).await.expect_winners(9);
    shop.holders("spring", 9).await;

    shop.redis::<()>(&["SET", &shop.gate_key("spring", "count"), "10"]).await;

    shop.api(0).claim("spring", "tenth").await.expect("503 unavailable");
    shop.api(1).insist("spring", "tenth").await.expect("202 accepted");
    assert!(shop.holders("spring", 10).await.contains("tenth"));
}

#[tokio::test]
async fn any_key_that_is_missing_or_replaced_means_503_and_never_a_fresh_gate() {
    let shop = Shop::with(1, 0).await;
    for key in ["meta", "count", "holders", "outbox", "by_user"] {
        for damage in ["DEL", "SET"] {
            let campaign = format!("{damage}-{key}");
            shop.api(0).campaign(&campaign, 1, json!({})).await;
            shop.api(0).claim(&campaign, "first").await.expect("202 accepted");
            let key = shop.gate_key(&campaign, key);
            shop.redis::<()>(&[damage, &key, "junk"][..if damage == "SET" { 3 } else { 2 }]).await;

            let answer = shop.api(0).claim(&campaign, "second").await;
            assert!(answer.says_repeat());
            answer.expect_problem("503 unavailable", "gate");
        }
    }

    assert!(shop.run(&["rebuild"]).await.expect(1).contains("--yes"));
    shop.run(&["rebuild", "--dry-run"]).await.expect(0);
    shop.run(&["audit"]).await.expect(1);
    shop.run(&["rebuild", "--yes"]).await.expect(0);
    shop.run(&["audit"]).await.expect(0);
    shop.api(0).insist("SET-meta", "first").await.expect("200 issued");
}

#[tokio::test]
async fn after_a_flush_the_claims_still_in_kafka_are_counted() {
    let mut shop = Shop::open().await;
    shop.api(0).campaign("spring", 100, json!({})).await;
    race(&shop, "spring", 0..50).await.expect_winners(50);
    shop.holders("spring", 50).await;
    shop.workers.iter_mut().for_each(|worker| _ = worker.stop(Signal::SIGTERM));
    race(&shop, "spring", 50..60).await.expect_winners(10);

    shop.lose_gates().await;
    shop.api(0).claim("spring", "u0").await.expect("503 unavailable");
    shop.workers.iter_mut().for_each(|worker| worker.start().unwrap());

    assert!(race(&shop, "spring", 0..60).await.0.iter().all(|(_, answer)| answer.gist() == "200 issued"));
    assert_eq!(shop.api(0).get("/v1/campaigns/spring").await.body["remaining"], 40);
}

/// Issues 81 of 100, calls `save`, issues 10 more, calls `go_back`, and lets 60 more users claim.
async fn survive_going_back<T>(shop: &Shop, save: impl AsyncFnOnce() -> T, go_back: impl AsyncFnOnce(T)) {
    shop.api(0).campaign("spring", 100, json!({})).await;
    let mut winners = race(shop, "spring", 0..81).await.expect_winners(81);
    let saved = save().await;
    winners.extend(race(shop, "spring", 81..91).await.expect_winners(10));
    shop.holders("spring", 91).await;

    go_back(saved).await;

    winners.extend(race(shop, "spring", 91..151).await.expect_winners(9));
    assert_eq!(shop.holders("spring", 100).await, winners);
}

#[tokio::test]
async fn a_redis_that_restarts_from_an_old_snapshot_is_not_believed() {
    let folder = servers::scratch_folder();
    let mut redis = Redis::start(&folder.path().join("redis"), None, "").unwrap();
    let mut shop = Shop::unmigrated().await;
    shop.settings.redis_url = redis.url();
    let shop = shop.start(2, 2).await;

    survive_going_back(&shop, async || shop.redis::<()>(&["SAVE"]).await, async |()| redis.process.start().unwrap())
        .await;
}

async fn copy_gate(shop: &Shop, from: &str, to: &str) {
    let script = "for _, key in ipairs({'meta', 'count', 'holders', 'outbox', 'by_user'}) do
        redis.call('COPY', ARGV[1] .. key, ARGV[2] .. key, 'REPLACE') end";
    shop.redis::<()>(&["EVAL", script, "0", &shop.gate_key(from, ""), &shop.gate_key(to, "")]).await;
}

#[tokio::test]
async fn claims_are_issued_although_a_gate_that_was_put_back_repeats_their_sequences() {
    let mut shop = Shop::with(1, 0).await;
    shop.api(0).campaign("spring", 100, json!({})).await;
    copy_gate(&shop, "spring", "saved").await;
    let mut winners = race(&shop, "spring", 0..30).await.expect_winners(30);
    shop.gateways.clear();
    copy_gate(&shop, "saved", "spring").await;
    shop.add_gateway(&[]);
    winners.extend(race(&shop, "spring", 30..60).await.expect_winners(30));

    // Twice over, as after a redelivery.
    for _ in 0..2 {
        shop.execute("UPDATE offsets SET next = 0").await;
        shop.run(&["replay", "--yes"]).await.expect(0);
    }

    shop.add_worker(&[]);
    assert_eq!(shop.number("SELECT refused FROM campaigns").await, 0);
    assert_eq!(shop.holders("spring", 60).await, winners);
    assert_eq!(shop.api(0).all("/v1/campaigns/spring/coupons", 7).await.len(), 60);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gateway_cut_off_with_a_deposed_redis_tells_no_winner_that_it_is_sold_out() {
    let folder = servers::scratch_folder();
    let deposed = Redis::start(&folder.path().join("redis"), None, "").unwrap();
    let mut shop = Shop::with(0, 0).await;
    let proxy = Proxy::to(shop.servers.stack.postgres.port).await;
    let database_url = proxy.in_url(&shop.settings.database_url);
    let cut_off = shop.add_gateway(&[("DATABASE_URL", &database_url), ("REDIS_URL", &deposed.url())]);
    cut_off.campaign("spring", 1, json!({})).await;
    proxy.set(Link::Cut);
    shop.run(&["rebuild", "--yes"]).await.expect(0);
    shop.add_gateway(&[]).claim("spring", "winner").await.expect("202 accepted");

    cut_off.claim("spring", "other").await.expect("202 pending");

    cut_off.claim("spring", "winner").await.expect("503 unavailable");
}

#[tokio::test]
async fn keys_put_back_without_a_restart_are_not_believed_either() {
    let shop = Shop::open().await;
    let copy = async |from, to| copy_gate(&shop, from, to).await;

    survive_going_back(&shop, async || copy("spring", "saved").await, async |()| copy("saved", "spring").await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_reply_or_a_gateway_that_dies_before_publishing_costs_no_coupon() {
    let mut shop = Shop::open().await;
    let proxy = Proxy::to(shop.servers.stack.redis.port).await;
    let redis_url = proxy.in_url(&shop.settings.redis_url);
    let flaky = shop.add_gateway(&[("REDIS_URL", &redis_url)]);
    let admitted = async |shop: &Shop| shop.redis::<u32>(&["GET", &shop.gate_key("spring", "count")]).await;
    shop.api(0).campaign("spring", 3, json!({})).await;
    // Redis then has the script, so the first reply to be dropped is the script's own.
    flaky.post("/v1/campaigns/spring/resume", json!({})).await.expect("200");

    proxy.set(Link::DropsReplies(1.0));
    flaky.claim("spring", "repeats").await.expect("503 unavailable");
    assert_eq!(admitted(&shop).await, 1);
    proxy.set(Link::Sound);
    assert_eq!(shop.api(0).claim("spring", "repeats").await.status, 200);
    flaky.get("/readyz").await.expect("200 ready");

    proxy.set(Link::Distant(Duration::from_secs(60)));
    tokio::spawn(async move { flaky.claim("spring", "leaves").await });
    wait::until("the gate to admit it", async || admitted(&shop).await == 2).await;
    shop.gateways.pop();

    assert_eq!(shop.holders("spring", 2).await, ["leaves", "repeats"].map(String::from).into());
    assert_eq!(shop.number("SELECT count(*) FROM epochs").await, 1, "the sweeper did it, not a rebuild");
}

#[tokio::test]
async fn a_cleared_script_cache_goes_unnoticed() {
    let folder = servers::scratch_folder();
    let redis = Redis::start(&folder.path().join("redis"), None, "").unwrap();
    let mut shop = Shop::unmigrated().await;
    shop.settings.redis_url = redis.url();
    let shop = shop.start(1, 0).await;
    shop.api(0).campaign("spring", 2, json!({})).await;
    shop.api(0).claim("spring", "a").await.expect("202 accepted");

    shop.redis::<()>(&["SCRIPT", "FLUSH"]).await;

    shop.api(0).claim("spring", "b").await.expect("202 accepted");
}

#[tokio::test]
async fn the_audit_names_the_users_and_a_worker_frees_a_stranded_place() {
    let mut shop = Shop::with(1, 1).await;
    shop.api(0).campaign("spring", 4, json!({})).await;
    race(&shop, "spring", 0..3).await.expect_winners(3);
    shop.holders("spring", 3).await;
    shop.workers[0].stop(Signal::SIGTERM);
    let holders = shop.gate_key("spring", "holders");

    shop.redis::<()>(&["SREM", &holders, "u1"]).await;
    shop.redis::<()>(&["SADD", &holders, "ghost"]).await;
    let report = shop.run(&["audit", "--campaign", "spring", "--json"]).await.json(1)["campaigns"].take();
    let findings =
        json!({ "stranded": { "count": 1, "named": ["ghost"] }, "forgotten": { "count": 1, "named": ["u1"] } });
    assert_eq!((&report[0]["verdict"], &report[0]["findings"]), (&json!("drift"), &findings));

    // Now the keys agree with each other, and only the ledger can tell.
    shop.redis::<()>(&["SADD", &holders, "u1"]).await;
    shop.redis::<()>(&["INCR", &shop.gate_key("spring", "count")]).await;
    shop.api(0).claim("spring", "last").await.expect("409 sold_out");
    shop.workers[0].start().unwrap();
    wait::until("the place", async || shop.api(0).claim("spring", "last").await.status == 202).await;
    shop.holders("spring", 4).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn without_postgres_claims_are_pending_and_become_coupons_later() {
    let mut shop = Shop::with(0, 1).await;
    let proxy = Proxy::to(shop.servers.stack.postgres.port).await;
    let database_url = proxy.in_url(&shop.settings.database_url);
    let api = shop.add_gateway(&[("DATABASE_URL", &database_url)]);
    api.campaign("spring", 2, json!({})).await;
    api.claim("spring", "a").await.expect("202 accepted");

    proxy.set(Link::Cut);
    wait::until("the lease to run out", async || api.claim("spring", "a").await.gist() == "202 pending").await;
    let pending = api.claim("spring", "b").await;
    assert!(pending.says_repeat());
    let pending = pending.expect("202 pending");

    shop.holders("spring", 2).await;
    proxy.set(Link::Sound);
    assert_eq!(api.insist("spring", "b").await.body["id"], pending["id"]);
}

#[tokio::test]
async fn a_rebuild_waits_for_no_other_campaigns_claims() {
    let mut shop = Shop::with(1, 0).await;
    for campaign in ["stuck", "small"] {
        shop.api(0).campaign(campaign, 10, json!({})).await;
        race(&shop, campaign, 0..3).await.expect_winners(3);
    }
    let mut operator = shop.database().await;
    sqlx::raw_sql("BEGIN; SELECT FROM campaigns WHERE id = 'stuck' FOR UPDATE").execute(&mut operator).await.unwrap();

    let lowered = shop.api(0).patch("/v1/campaigns/small", json!({ "quantity": 5 })).await.expect("200");

    assert_eq!(lowered["issued"], 3);
    race(&shop, "small", 3..9).await.expect_winners(2);
    drop(operator);
    shop.add_worker(&[]);
    shop.holders("small", 5).await;
    shop.holders("stuck", 3).await;
    assert_eq!(shop.number("SELECT count(*) FROM refusals").await, 0);
}

#[tokio::test]
async fn more_gates_than_one_step_has_are_all_rebuilt() {
    let shop = Shop::open().await;
    let ids = Vec::from_iter((0..300).map(|number| format!("c{number}")));
    let create = async |id: &String| {
        shop.api(0).campaign(id, 2, json!({})).await;
        shop.api(1).insist(id, "early").await.expect("202 accepted");
    };
    futures_util::StreamExt::for_each_concurrent(futures_util::stream::iter(&ids), 8, create).await;

    shop.lose_gates().await;

    for id in &ids {
        race(&shop, id, 0..2).await.expect_winners(1);
    }
    wait::until("the coupons", async || shop.number("SELECT count(*) FROM coupons").await == 600).await;
    shop.at_rest().await;
}
