//! The topics that `migrate` makes.

use firstcome_common::connect::kafka::Topic;
use firstcome_stack::free_port;
use serde_json::json;

use crate::shop::{Shop, race};

#[tokio::test]
async fn the_claims_topic_grows_under_a_running_drop() {
    let shop = Shop::open().await;
    shop.api(0).campaign("spring", 40, json!({})).await;
    race(&shop, "spring", 0..20).await.expect_winners(20);

    shop.run(&["migrate", "--partitions", "11"]).await.expect(0);

    assert_eq!(shop.kafka().describe(Topic::Claims).await.unwrap().partitions, 11);
    race(&shop, "spring", 20..60).await.expect_winners(20);
    shop.holders("spring", 40).await;
}

#[tokio::test]
async fn brokers_that_are_down_do_not_decide_the_replicas() {
    let mut shop = Shop::unmigrated().await;
    shop.settings.kafka_brokers += &format!(",127.0.0.1:{},127.0.0.1:{}", free_port(), free_port());

    assert!(shop.run(&["migrate"]).await.expect(1).contains("--replicas 1"));

    shop.run(&["migrate", "--replicas", "1"]).await.expect(0);
    let layout = shop.kafka().layout(Topic::Facts).await.unwrap();
    assert_eq!(layout.settings["unclean.leader.election.enable"], "false");
}
