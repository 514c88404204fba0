//! Kafka loses accepted claims while no worker runs.

use firstcome_common::connect::kafka::Topic;
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;

use crate::shop::{Shop, race};

async fn survive(lose: impl AsyncFnOnce(&Shop)) {
    let mut shop = Shop::with(1, 0).await;
    shop.api(0).campaign("spring", 1500, json!({})).await;
    let winners = race(&shop, "spring", 0..1200).await.expect_winners(1200);
    let outbox = shop.gate_key("spring", "outbox");
    firstcome_rig::wait::until("an empty outbox", async || shop.redis::<i64>(&["HLEN", &outbox]).await == 1).await;

    lose(&shop).await;

    (0..2).for_each(|_| shop.add_worker(&[]));
    assert_eq!(shop.holders("spring", 1200).await, winners);
    assert_eq!(shop.number("SELECT count(*) FROM refusals").await, 0);
}

#[tokio::test]
async fn the_gates_winners_are_issued_after_the_topic_is_deleted() {
    survive(async |shop| shop.recreate_topic(Topic::Claims).await).await;
}

#[tokio::test]
async fn the_gates_winners_are_issued_after_their_records_have_expired() {
    survive(async |shop| {
        let mut expired = TopicPartitionList::new();
        for (partition, held) in (0..).zip(shop.kafka().extent(Topic::Claims).await.unwrap().partitions) {
            expired
                .add_partition_offset(&shop.kafka().name(Topic::Claims), partition, Offset::Offset(held.end))
                .unwrap();
        }
        shop.kafka_admin().delete_records(&expired, &Default::default()).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_rebuild_saves_the_winners_before_it_empties_the_gate() {
    survive(async |shop| {
        shop.recreate_topic(Topic::Claims).await;
        shop.run(&["rebuild", "--yes"]).await.expect(0);
    })
    .await;
}
