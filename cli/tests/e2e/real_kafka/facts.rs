//! Whatever is in the facts topic, and whatever was committed, the ledger can be replayed.

use firstcome_common::connect::kafka::Topic;
use firstcome_rig::wait;
use firstcome_stack::Signal;
use rdkafka::admin::{NewTopic, TopicReplication};
use reqwest::Method;
use serde_json::json;

use crate::checkout::Held;
use crate::codes::import;
use crate::shop::{Shop, race};

#[tokio::test]
async fn a_stray_record_is_set_aside_and_reported() {
    let mut shop = Shop::with(1, 0).await;
    shop.kafka().publish(Topic::Facts, "", b"hello").await.unwrap();
    shop.add_worker(&[]);
    shop.add_gateway(&[]).campaign("spring", 5, json!({})).await;

    race(&shop, "spring", 0..5).await.expect_winners(5);

    wait::until("the events", async || shop.records(Topic::Events).await.len() >= 6).await;
    wait::until("the report", async || shop.api(0).get("/v1/dead-letters").await.text.contains("not a record")).await;
    assert!(shop.replayed(0).await.contains("Set aside 1 stray"));
}

#[tokio::test]
async fn the_key_that_the_parser_reserves_is_refused_and_renamed_where_it_was_stored() {
    let mut shop = Shop::with(1, 0).await;
    let edit = r#"{"metadata":{"a":{"z":1,"$serde_json::private::RawValue":5}}}"#;
    // Leaves in the table and in the topic what version 0.1.0 made of that edit.
    shop.execute(
        "CREATE FUNCTION reserve() RETURNS trigger LANGUAGE plpgsql AS
             $f$ BEGIN NEW.facts := regexp_replace(NEW.facts, 'KEY', '$serde_json::private::RawValue'); RETURN NEW; END $f$;
         CREATE TRIGGER reserve BEFORE INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION reserve()",
    )
    .await;
    shop.api(0).campaign("odd", 1, json!({ "metadata": { "a": { "z": 1, "KEY": 5 } } })).await;
    shop.execute(&format!("UPDATE campaigns SET metadata = '{edit}'::jsonb -> 'metadata'")).await;

    shop.execute(include_str!("../../../../migrations/0011_reserved_key.sql")).await;

    let renamed = json!({ "a": { "z": 1, "_$serde_json::private::RawValue": 5 } });
    assert_eq!(shop.api(0).get("/v1/campaigns/odd").await.body["metadata"], renamed);
    shop.api(0).raw(Method::PATCH, "/v1/campaigns/odd", edit).await.expect_problem("400 invalid_request", "reserves");
    shop.replayed(0).await;
}

#[tokio::test]
async fn a_transaction_of_any_size_fits_a_topic_with_kafkas_default_limit() {
    let shop = Shop::unmigrated().await;
    let name = shop.kafka().name(Topic::Facts);
    let topic = NewTopic::new(&name, 1, TopicReplication::Fixed(1));
    shop.kafka_admin().create_topics([&topic], &Default::default()).await.unwrap().remove(0).unwrap();
    wait::until("the topic", async || shop.kafka().describe(Topic::Facts).await.is_ok()).await;
    let mut shop = shop.start(1, 1).await;
    shop.api(0).campaign("pool", 10_000, json!({ "codes": { "source": "pool" } })).await;
    let codes: String = (0..10_000).map(|number| format!("{number:A>128}\n")).collect();

    import(&shop.api(0), "pool", format!("code\n{codes}")).await.expect("200");

    shop.api(0).campaign("next", 1, json!({})).await;
    shop.replayed(0).await;
}

#[tokio::test]
async fn a_redemption_reaches_kafka_without_a_worker() {
    let mut shop = Shop::with(1, 1).await;
    let coupon = Held::new(&shop, "spring", json!({})).await;
    shop.workers.pop().unwrap().stop(Signal::SIGTERM);

    coupon.order("redeem", "o1").await.expect("200");

    shop.replayed(0).await;
    wait::until("the gateway", async || coupon.order("redeem", "o2").await.gist() == "409 already_redeemed").await;
}

#[tokio::test]
async fn a_second_entry_at_one_position_is_reported_as_a_fork() {
    let mut shop = Shop::with(1, 0).await;
    shop.api(0).campaign("spring", 5, json!({})).await;
    let term = shop.number("SELECT facts_term FROM ledger").await;
    let rival =
        json!({ "v": 1, "term": term, "entries": [{ "position": 1, "id": uuid::Uuid::new_v4(), "facts": [] }] });

    shop.kafka().publish(Topic::Facts, "", rival.to_string().as_bytes()).await.unwrap();

    assert!(shop.replayed(1).await.contains("The facts fork"));
}
