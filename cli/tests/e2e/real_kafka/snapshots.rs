//! `compact` cuts the topics, and Kafka alone still gives the whole ledger back.

use std::process::Stdio;

use firstcome_common::connect::kafka::Topic;
use firstcome_rig::wait;
use firstcome_stack::Signal;
use reqwest::Method;
use serde_json::json;

use crate::checkout::Held;
use crate::codes::import;
use crate::grants::{ended, grant, users};
use crate::holds::Shelf;
use crate::shop::{Shop, race};
use crate::webhooks::Receiver;

async fn held_records(shop: &Shop, topic: Topic) -> i64 {
    shop.kafka().extent(topic).await.unwrap().partitions.iter().map(|held| held.end - held.start).sum()
}

/// Large enough for a snapshot to take a while.
async fn grant_many(shop: &Shop) {
    shop.api(0).campaign("sorry", 30_000, json!({ "per_user_limit": 5 })).await;
    grant(&shop.api(0), "march", &users(0..30_000)).await.expect("202");
    ended(&shop.api(0), "march").await;
}

#[tokio::test]
async fn every_kind_of_row_comes_back_from_a_snapshot_that_was_taken_beside_a_drop() {
    let mut shop = Shop::with(1, 1).await;
    let api = shop.api(0);
    grant_many(&shop).await;
    shop.refuse_coupons_where("NEW.user_id = 'refused'").await;
    api.campaign("spring", 1_000_000, json!({ "metadata": { "tab\t\\N": "줄\n바꿈" } })).await;
    api.waiting().claim("spring", "refused").await.expect("409 refused");
    Held::new(&shop, "spent", json!({})).await.order("redeem", "o1").await.expect("200");
    Shelf::seats(&shop, json!({})).await.sell("lee", &["A3"], "o1").await.expect("201");
    api.campaign("pool", 10, json!({ "codes": { "source": "pool" } })).await;
    import(&api, "pool", "A1\nA2\n").await.expect("200");
    api.raw(Method::PUT, "/v1/blocked-users/bot", "").await.expect("200");
    api.post("/v1/keys", json!({ "role": "read" })).await.expect("201");
    shop.kafka().publish(Topic::Claims, "", b"hello").await.unwrap();

    let mut claimed = 0;
    let crowd = async {
        loop {
            claimed += 1;
            api.insist("spring", &format!("u{claimed}")).await;
        }
    };
    tokio::select! {
        compacted = shop.run(&["compact", "--yes"]) => compacted.expect(0),
        never = crowd => never,
    };

    api.insist("spring", &format!("u{claimed}")).await;
    shop.holders("spring", claimed).await;
    assert!(shop.run(&["doctor"]).await.expect(0).contains("whole ledger"));
    assert!(shop.replayed(0).await.contains("Loaded a snapshot"));
}

#[tokio::test]
async fn an_older_backup_is_replaced_but_for_its_webhooks_and_no_event_is_raised() {
    let (mut shop, loopback) = (Shop::with(0, 1).await, [("FIRSTCOME_WEBHOOK_ALLOW", "127.0.0.0/8")]);
    let api = shop.add_gateway(&loopback);
    let webhook = json!({ "url": Receiver::start().await.url, "events": ["hold.created"] });
    let kept = api.post("/v1/webhooks", webhook.clone()).await.expect("201");
    let deleted = api.post("/v1/webhooks", webhook).await.expect("201");
    api.campaign("spring", 30, json!({})).await;
    race(&shop, "spring", 0..10).await.expect_winners(10);
    let dump = shop.servers.dump(&shop.settings);
    race(&shop, "spring", 10..20).await.expect_winners(10);
    api.raw(Method::DELETE, &format!("/v1/webhooks/{}", deleted["id"].as_str().unwrap()), "").await.expect("204");
    shop.holders("spring", 20).await;
    shop.run(&["compact", "--yes"]).await.expect(0);
    assert_eq!(held_records(&shop, Topic::Claims).await, 0);
    shop.workers[0].stop(Signal::SIGTERM);
    let before = shop.contents().await;

    shop.servers.restore(&shop.settings, &dump);
    wait::until("the gateway to notice", async || api.claim("spring", "u0").await.text.contains("replay")).await;
    shop.run(&["replay", "--yes"]).await.expect(0);

    assert_eq!(shop.contents().await, before);
    assert_eq!(shop.texts("SELECT id::text FROM webhooks").await, [kept["id"].as_str().unwrap()]);
    shop.add_worker(&[]);
    race(&shop, "spring", 20..40).await.expect_winners(10);
    shop.holders("spring", 30).await;
    wait::until("the events", async || shop.records(Topic::Events).await.len() > 30).await;
    assert_eq!(shop.records(Topic::Events).await.len(), 31);
}

#[tokio::test]
async fn what_is_not_settled_or_announced_is_not_cut() {
    let mut shop = Shop::with(1, 0).await;
    shop.api(0).campaign("spring", 10, json!({})).await;
    race(&shop, "spring", 0..10).await.expect_winners(10);

    assert!(shop.run(&["compact", "--yes"]).await.expect(0).contains("Cut 0 records of facts and 0 of claims"));

    shop.lose_gates().await;
    shop.add_worker(&[]);
    shop.holders("spring", 10).await;
    wait::until("the events", async || shop.records(Topic::Events).await.len() == 11).await;
}

#[tokio::test]
async fn a_lost_facts_topic_is_filled_again_and_a_killed_compact_loses_nothing() {
    let mut shop = Shop::with(1, 1).await;
    grant_many(&shop).await;
    shop.holders("sorry", 30_000).await;
    shop.relayed().await;
    shop.recreate_topic(Topic::Facts).await;
    assert!(shop.run(&["doctor"]).await.expect(1).contains("firstcome compact"));
    shop.run(&["compact", "--yes"]).await.expect(0);
    shop.run(&["doctor"]).await.expect(0);

    // The snapshot stops at this table, with the coupons written.
    let mut locker = shop.database().await;
    sqlx::raw_sql("BEGIN; LOCK TABLE grant_pages").execute(&mut locker).await.unwrap();
    let records = held_records(&shop, Topic::Facts).await;
    let mut killed = shop.command(&["compact", "--yes"]).stdout(Stdio::null()).spawn().unwrap();
    wait::until("half a snapshot", async || held_records(&shop, Topic::Facts).await > records + 20).await;
    killed.kill().and_then(|()| killed.wait()).unwrap();
    drop(locker);

    shop.replayed(0).await;
}
