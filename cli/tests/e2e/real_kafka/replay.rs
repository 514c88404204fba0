//! A database that was lost comes back from a backup and Kafka.

use firstcome_common::connect::kafka::Topic;
use firstcome_rig::wait;
use firstcome_stack::Signal;
use rdkafka::{Offset, TopicPartitionList};
use reqwest::Method;
use serde_json::json;

use crate::checkout::Held;
use crate::codes::import;
use crate::grants::{ended, grant, users};
use crate::holds::{Shelf, act};
use crate::shop::{Shop, race};
use crate::webhooks::Receiver;

#[tokio::test]
async fn an_empty_database_comes_back_whole_and_a_second_replay_adds_nothing() {
    let mut shop = Shop::open().await;
    let api = shop.api(0);
    shop.refuse_coupons_where("NEW.user_id = 'u3'").await;
    api.campaign("spring", 50, json!({ "metadata": { "a": 1 } })).await;
    race(&shop, "spring", 0..20).await.expect_winners(20);
    shop.run(&["rebuild", "--yes"]).await.expect(0);
    race(&shop, "spring", 20..40).await.expect_winners(20);
    api.patch("/v1/campaigns/spring", json!({ "quantity": 60 })).await.expect("200");
    api.raw(Method::PUT, "/v1/blocked-users/bot", "").await.expect("200");
    let key = api.post("/v1/keys", json!({ "role": "server" })).await.expect("201");
    api.raw(Method::DELETE, &format!("/v1/keys/{}", key["id"].as_str().unwrap()), "").await.expect("204");
    shop.holders("spring", 39).await;
    shop.workers.iter_mut().for_each(|worker| _ = worker.stop(Signal::SIGTERM));
    let before = shop.contents().await;

    shop.servers.lose_database(&shop.settings).await;
    shop.run(&["migrate"]).await.expect(0);
    assert!(shop.run(&["replay", "--dry-run"]).await.expect(0).contains("39 coupons"));
    assert!(shop.contents().await.is_empty());
    let (first, second) = tokio::join!(shop.run(&["replay", "--yes"]), shop.run(&["replay", "--yes"]));
    first.expect(0);
    second.expect(0);

    assert_eq!(shop.contents().await, before);
    assert!(shop.run(&["replay", "--yes"]).await.expect(0).contains("Applied 0"));
    assert_eq!(shop.contents().await, before);
}

#[tokio::test]
async fn services_left_running_across_a_restore_wait_for_the_replay() {
    let shop = Shop::open().await;
    shop.api(0).campaign("spring", 100, json!({})).await;
    race(&shop, "spring", 0..30).await.expect_winners(30);
    let dump = shop.servers.dump(&shop.settings);
    race(&shop, "spring", 30..60).await.expect_winners(30);
    shop.holders("spring", 60).await;
    shop.relayed().await;
    let coupons = "SELECT user_id || code FROM coupons ORDER BY 1";
    let before = shop.texts(coupons).await;

    // In place, so that no connection breaks.
    shop.servers.restore(&shop.settings, &dump);
    let restored = shop.texts(coupons).await;
    wait::until("the workers to say so", async || {
        shop.workers.iter().all(|worker| worker.output().contains("firstcome replay"))
    })
    .await;
    wait::until("the gateway to say so", async || shop.api(0).claim("spring", "u59").await.text.contains("replay"))
        .await;
    shop.api(1).post("/v1/campaigns/spring/pause", json!({})).await.expect_problem("503 unavailable", "replay");
    assert!(shop.run(&["doctor"]).await.expect(1).contains("firstcome replay"));
    assert!(restored.len() <= 30 && shop.texts(coupons).await == restored);

    shop.run(&["replay", "--yes"]).await.expect(0);
    assert_eq!(shop.texts(coupons).await, before);
    race(&shop, "spring", 60..120).await.expect_winners(40);
    shop.holders("spring", 100).await;
}

#[tokio::test]
async fn deliveries_that_were_queued_after_the_backup_are_queued_again() {
    let (mut shop, loopback) = (Shop::with(0, 0).await, [("FIRSTCOME_WEBHOOK_ALLOW", "127.0.0.0/8")]);
    shop.add_worker(&loopback);
    let webhook = json!({ "url": Receiver::start().await.url, "events": ["coupon.issued"] });
    shop.add_gateway(&loopback).post("/v1/webhooks", webhook).await.expect("201");
    let dump = shop.servers.dump(&shop.settings);
    Held::new(&shop, "spring", json!({})).await;
    let queued = async || shop.texts("SELECT event_id FROM deliveries").await.pop();
    let event = wait::for_some("the delivery", queued).await;
    shop.relayed().await;

    shop.servers.restore(&shop.settings, &dump);
    shop.run(&["replay", "--yes"]).await.expect(0);

    assert_eq!(wait::for_some("the delivery", queued).await, event);
}

#[tokio::test]
async fn claims_that_had_no_outcome_are_settled_by_the_replay_itself() {
    let shop = Shop::with(1, 0).await;
    shop.api(0).campaign("spring", 10, json!({})).await;
    let winners = race(&shop, "spring", 0..10).await.expect_winners(10);

    shop.servers.lose_database(&shop.settings).await;
    shop.run(&["migrate"]).await.expect(0);
    assert!(shop.run(&["replay", "--yes"]).await.expect(0).contains("10 issued"));

    assert_eq!(shop.holders("spring", 10).await, winners);
}

#[tokio::test]
async fn a_gap_in_the_facts_is_refused_before_anything_is_written() {
    let shop = Shop::with(1, 0).await;
    shop.api(0).campaign("first", 1, json!({})).await;
    shop.relayed().await;
    shop.api(0).campaign("second", 1, json!({})).await;
    shop.relayed().await;
    shop.run(&["doctor"]).await.expect(0);
    let mut expired = TopicPartitionList::new();
    expired.add_partition_offset(&shop.kafka().name(Topic::Facts), 0, Offset::Offset(2)).unwrap();
    shop.kafka_admin().delete_records(&expired, &Default::default()).await.unwrap();
    assert!(shop.run(&["doctor"]).await.expect(1).contains("firstcome compact"));

    shop.servers.lose_database(&shop.settings).await;
    shop.run(&["migrate"]).await.expect(0);

    assert!(shop.run(&["replay", "--yes"]).await.expect(1).contains("gap"));
    assert!(shop.contents().await.is_empty());
}

#[tokio::test]
async fn recreated_topics_start_from_their_beginning() {
    let shop = Shop::open().await;
    shop.api(0).campaign("spring", 40, json!({})).await;
    for user in 0..20 {
        race(&shop, "spring", user..user + 1).await.expect_winners(1);
    }
    shop.holders("spring", 20).await;
    shop.relayed().await;

    shop.recreate_topic(Topic::Claims).await;
    shop.recreate_topic(Topic::Facts).await;

    race(&shop, "spring", 20..60).await.expect_winners(20);
    shop.holders("spring", 40).await;
    shop.relayed().await;
}

#[tokio::test]
async fn after_a_replay_a_spent_coupon_is_still_spent_and_a_pool_goes_on() {
    let shop = Shop::open().await;
    let dump = shop.servers.dump(&shop.settings);
    let mut coupons = Vec::new();
    for verbs in ["lock", "redeem", "redeem refund", "lock release"] {
        let coupon = Held::new(&shop, &verbs.replace(' ', "-"), json!({ "discount": { "percent": 10 } })).await;
        for verb in verbs.split(' ') {
            coupon.order(verb, "o1").await.expect("200");
        }
        coupons.push(coupon);
    }
    coupons[3].post("revoke", json!({ "reason": "fraud" })).await.expect("200");
    shop.api(0).campaign("pool", 10, json!({ "codes": { "source": "pool" } })).await;
    import(&shop.api(0), "pool", "A1\nA2\n").await.expect("200");
    shop.api(0).waiting().claim("pool", "kim").await.expect("201 issued");
    shop.relayed().await;
    let before = shop.contents().await;

    shop.servers.lose_database(&shop.settings).await;
    shop.servers.restore(&shop.settings, &dump);
    wait::until("the loss to be noticed", async || coupons[1].order("redeem", "o2").await.text.contains("replay"))
        .await;
    shop.run(&["replay", "--yes"]).await.expect(0);

    assert_eq!(shop.contents().await, before);
    coupons[0].order("redeem", "o2").await.expect("409 locked");
    coupons[1].order("redeem", "o2").await.expect("409 already_redeemed");
    coupons[2].order("redeem", "o1").await.expect("409 order_refunded");
    coupons[3].order("redeem", "o2").await.expect("409 revoked");
    assert_eq!(shop.api(0).waiting().insist("pool", "lee").await.body["coupon"]["code"], "A2");
}

#[tokio::test]
async fn holds_sales_and_grants_come_back_and_a_job_sent_again_grants_nobody_twice() {
    let mut shop = Shop::open().await;
    let api = shop.api(0);
    let hall = Shelf::seats(&shop, json!({})).await;
    let dump = shop.servers.dump(&shop.settings);
    let held = hall.hold("kim", &["A1", "A2"]).await.expect("201");
    let sold = hall.sell("lee", &["A3"], "o1").await.expect("201");
    act(&api, &hall.sell("lee", &["A4"], "o2").await.expect("201"), "refund", json!({})).await.expect("200");
    api.raw(Method::PUT, "/v1/inventories/hall/items/B1", r#"{"quantity":7}"#).await.expect("201");
    api.campaign("sorry", 20_000, json!({ "per_user_limit": 5 })).await;
    grant(&api, "march", &users(0..6000)).await.expect("202");
    ended(&api, "march").await;
    shop.workers.iter_mut().for_each(|worker| _ = worker.stop(Signal::SIGTERM));
    let before = shop.contents().await;

    shop.servers.lose_database(&shop.settings).await;
    shop.servers.restore(&shop.settings, &dump);
    shop.run(&["replay", "--yes"]).await.expect(0);

    assert_eq!(shop.contents().await, before);
    shop.add_worker(&[]);
    wait::until("the gateway", async || api.get("/readyz").await.status == 200).await;
    assert_eq!(hall.hold("kim", &["A1", "A2"]).await.expect("200"), held);
    assert_eq!(hall.sell("lee", &["A3"], "o1").await.expect("200"), sold);
    hall.hold("park", &["A3", "A4"]).await.expect("409 insufficient_stock");
    assert_eq!(grant(&api, "march", &users(0..6000)).await.expect("200")["granted"], 6000);
    shop.holders("sorry", 6000).await;
}

#[tokio::test]
async fn a_replay_outwaits_a_long_batch() {
    let shop = Shop::with(1, 0).await;
    shop.api(0).campaign("spring", 1, json!({})).await;
    shop.api(0).claim("spring", "kim").await.expect("202 accepted");
    let mut batch = shop.database().await;
    sqlx::raw_sql("BEGIN; SELECT FROM campaigns FOR UPDATE").execute(&mut batch).await.unwrap();
    let waits =
        "SELECT xact_start::text FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let end_during_second_wait = async {
        let first = wait::for_some("a wait", async || shop.texts(waits).await.pop()).await;
        wait::until("another", async || shop.texts(waits).await.iter().any(|began| *began != first)).await;
        drop(batch);
    };

    let (replay, ()) = tokio::join!(shop.run(&["replay", "--yes"]), end_during_second_wait);

    assert!(replay.expect(0).contains("1 issued"));
}
