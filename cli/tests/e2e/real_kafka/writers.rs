//! One database writes a namespace, whatever copies of it are started.

use firstcome_common::connect::kafka::Topic;
use firstcome_rig::deployment::Deployment;
use firstcome_rig::proxy::Proxy;
use firstcome_rig::servers::Servers;
use firstcome_rig::wait;
use firstcome_stack::Signal;
use reqwest::Method;
use serde_json::json;

use crate::holds::Shelf;
use crate::shop::{Shop, race};
use crate::webhooks::Receiver;

const OTHER_WRITER: &str = "is written by another database";

async fn selling() -> Shop {
    let shop = Shop::with(1, 1).await;
    shop.api(0).campaign("spring", 100, json!({})).await;
    race(&shop, "spring", 0..10).await.expect_winners(10);
    shop.holders("spring", 10).await;
    shop.relayed().await;
    shop
}

async fn is_fenced(deployment: &Deployment) -> bool {
    deployment.api(0).claim("spring", "u0").await.text.contains(OTHER_WRITER)
}

#[tokio::test]
async fn a_live_copy_writes_nothing_and_its_replay_is_refused() {
    let shop = selling().await;
    let copy = shop.elsewhere(shop.servers.copy_of(&shop.settings).await).start(1, 1).await;

    assert!(is_fenced(&copy).await);
    assert!(copy.run(&["replay", "--yes"]).await.expect(1).contains("--take-over"));
    assert!(copy.run(&["doctor"]).await.expect(1).contains("firstcome fork"));
    assert!(!copy.api(0).get("/readyz").await.expect("503 unavailable").to_string().contains("127.0.0.1"));

    race(&shop, "spring", 10..60).await.expect_winners(50);
    shop.holders("spring", 60).await;
    assert_eq!(copy.number("SELECT count(*) FROM coupons").await, 10);
    assert!(!copy.workers[0].output().contains("rebalanced"));
    assert!(!copy.redis::<bool>(&["EXISTS", &copy.gate_key("spring", "meta")]).await);
}

#[tokio::test]
async fn a_second_fresh_database_is_refused_by_name() {
    let first = Shop::with(0, 0).await;
    let second = first.elsewhere(first.servers.beside(&first.settings).await);

    let said = second.run(&["migrate"]).await.expect(0);

    let address = first.settings.database_url.rsplit('@').next().unwrap();
    assert!(said.contains(&format!("`{}` {OTHER_WRITER}, at {address}", first.settings.namespace)), "{said}");
    assert!(is_fenced(&second.start(1, 1).await).await);
}

#[tokio::test]
async fn taking_over_stops_the_writer_and_keeps_all_that_it_accepted_or_sold() {
    let mut old = selling().await;
    let new = old.elsewhere(old.servers.copy_of(&old.settings).await).start(1, 1).await;
    old.workers[0].stop(Signal::SIGTERM);
    race(&old, "spring", 10..30).await.expect_winners(20);

    let (hall, mut sold) = (Shelf::seats(&old, json!({})).await, 0);
    old.api(0).raw(Method::PUT, "/v1/inventories/hall/items/B1", r#"{"quantity":1000000}"#).await.expect("201");
    let sell = async {
        while hall.sell("kim", &["B1"], &format!("o{sold}")).await.status == 201 {
            sold += 1;
        }
    };

    tokio::join!(new.run(&["replay", "--take-over", "--yes"]), sell).0.expect(0);

    assert_eq!(new.number("SELECT count(*) FROM holds").await, sold);
    assert!(is_fenced(&old).await);
    old.add_worker(&[]);
    race(&new, "spring", 30..130).await.expect_winners(70);
    assert!(new.holders("spring", 100).await.contains("u29"));
    assert_eq!(old.number("SELECT count(*) FROM coupons").await, 10);
}

#[tokio::test]
async fn a_replaced_database_with_changes_of_its_own_cannot_be_replayed_onto() {
    let mut old = selling().await;
    let new = old.elsewhere(old.servers.copy_of(&old.settings).await);
    old.gateways.clear();
    old.workers.clear();
    old.execute("INSERT INTO outbox (entry, bytes, facts) VALUES (gen_random_uuid(), 0, '')").await;

    new.run(&["replay", "--yes"]).await.expect(0);
    new.start(1, 0).await.api(0).campaign("summer", 1, json!({})).await;

    assert!(old.run(&["replay", "--yes"]).await.expect(1).contains("changes that Kafka never got"));
}

#[tokio::test(flavor = "multi_thread")]
async fn under_the_writers_address_a_database_takes_over_unasked_once_the_other_is_silent() {
    let (mut shop, standby) = (Shop::with(0, 0).await, Servers::start(None));
    let proxy = Proxy::to(shop.servers.stack.postgres.port).await;
    let mut failed_over = shop.elsewhere(shop.settings.clone());
    failed_over.settings.database_url = proxy.in_url(&shop.settings.database_url);
    failed_over.add_gateway(&[]).campaign("spring", 5, json!({})).await;
    failed_over.gateways.clear();
    shop.add_gateway(&[]);
    shop.relayed().await;
    let promoted = standby.installation(&shop.settings.namespace).await;
    standby.restore(&promoted, &shop.servers.dump(&shop.settings));
    proxy.point_at(standby.stack.postgres.port);
    failed_over.settings.database_url = proxy.in_url(&promoted.database_url);

    let api = failed_over.add_gateway(&[]);

    assert!(is_fenced(&failed_over).await);
    shop.gateways.clear();
    wait::until("the takeover", async || api.claim("spring", "kim").await.gist().ends_with("accepted")).await;
}

#[tokio::test]
async fn a_lost_writers_topic_is_named_and_heals_with_migrate() {
    let shop = selling().await;
    let name = shop.kafka().name(Topic::Writers);

    shop.kafka_admin().delete_topics(&[&name], &Default::default()).await.unwrap();

    wait::until("the cause", async || shop.api(0).get("/readyz").await.text.contains(&name)).await;
    wait::until("the topic", async || shop.run(&["migrate"]).await.code == 0).await;
    race(&shop, "spring", 10..20).await.expect_winners(10);
    shop.holders("spring", 20).await;
}

#[tokio::test]
async fn a_fork_has_its_own_whole_history_and_calls_no_receiver() {
    let (mut shop, loopback) = (selling().await, [("FIRSTCOME_WEBHOOK_ALLOW", "127.0.0.0/8")]);
    let webhook = json!({ "url": Receiver::start().await.url, "events": ["coupon.issued"] });
    shop.add_gateway(&loopback).post("/v1/webhooks", webhook).await.expect("201");
    let mut copy = shop.elsewhere(shop.servers.copy_of(&shop.settings).await);
    let staging = format!("{}_staging", shop.settings.namespace);
    assert!(copy.run(&["fork", "--yes"]).await.expect(1).contains("is in use"));
    assert!(shop.run(&["fork", "--yes", "--namespace", &staging]).await.expect(1).contains("no copy"));
    copy.settings.namespace = staging.parse().unwrap();
    assert!(copy.run(&["migrate"]).await.expect(1).contains("firstcome fork"));

    copy.run(&["fork", "--yes"]).await.expect(0);
    copy.run(&["fork", "--yes"]).await.expect(0);

    let mut copy = copy.start(1, 1).await;
    race(&copy, "spring", 100..120).await.expect_winners(20);
    copy.holders("spring", 30).await;
    wait::until("its events", async || copy.records(Topic::Events).await.len() >= 20).await;
    assert_eq!(copy.number("SELECT count(*) FROM deliveries").await, 0);
    assert_eq!(copy.api(0).get("/v1/webhooks").await.body["data"][0]["enabled"], false);
    race(&shop, "spring", 10..15).await.expect_winners(5);
    shop.holders("spring", 15).await;
    copy.replayed(&shop.servers, 0).await;
}

#[tokio::test]
async fn a_copy_is_not_upgraded_beside_workers_of_the_first_release_and_their_own_database_is_not_forked() {
    let mut shop = selling().await;
    shop.gateways.clear();
    // Leaves a worker in the group, no record of a writer, and a schema from before there were any.
    shop.kafka_admin().delete_topics(&[&shop.kafka().name(Topic::Writers)], &Default::default()).await.unwrap();
    let copy = shop.elsewhere(shop.servers.beside(&shop.settings).await);
    wait::until("the topic to go", async || shop.kafka().describe(Topic::Writers).await.is_err()).await;
    shop.execute("ALTER TABLE ledger RENAME facts_term TO not_there_yet").await;

    assert!(copy.run(&["migrate"]).await.expect(1).contains("workers of version 0.1.0"));
    assert!(shop.run(&["fork", "--yes", "--namespace", "staging"]).await.expect(1).contains("are using this database"));
}
