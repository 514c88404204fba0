//! Leased admission: gateways admit from blocks of places.

use std::collections::BTreeSet;

use firstcome_rig::api::{Answer, Api};
use firstcome_rig::deployment::Deployment;
use firstcome_rig::wait;
use firstcome_stack::Signal;
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::observing::Metrics;
use crate::shop::Shop;

async fn leased(shop: &Deployment, quantity: usize) {
    shop.api(0).campaign("spring", quantity, json!({ "admission": "leased", "per_user_limit": null })).await;
}

async fn claim(api: &Api, user: usize) -> Answer {
    api.with("idempotency-key", "k").insist("spring", &format!("u{user}")).await
}

#[tokio::test]
async fn claims_that_come_one_by_one_share_a_call_to_redis() {
    let mut shop = Shop::with(0, 1).await;
    let metrics = Metrics::new();
    let api = shop.add_gateway(&metrics.setting());
    leased(&shop, 100_000).await;

    let began = std::time::Instant::now();
    for user in 0..1000 {
        claim(&api, user).await.expect("202 accepted");
    }

    // Two blocks would do. On a slow machine each second adds a return, a new block, and the clearing of a
    // claim that was on its way to Kafka.
    let calls = metrics.read("firstcome_gate_calls_total").await;
    assert!(calls <= 3.0 + 3.0 * began.elapsed().as_secs_f64().floor(), "{calls}");
    shop.holders("spring", 1000).await;
    let limited = json!({ "id": "other", "name": "x", "quantity": 1, "admission": "leased" });
    api.post("/v1/campaigns", limited).await.expect_problem("400 invalid_request", "per_user_limit");
}

#[tokio::test]
async fn an_uneven_fleet_that_loses_gateways_with_their_blocks_still_issues_exactly_the_quantity() {
    let mut shop = Shop::with(5, 2).await;
    leased(&shop, 1500).await;
    let mut winners = BTreeSet::new();
    for (gateway, signal) in [(4, Signal::SIGTERM), (3, Signal::SIGKILL)] {
        claim(&shop.api(gateway), gateway).await.expect("202 accepted");
        winners.insert(format!("u{gateway}"));
        shop.gateways[gateway].process.stop(signal);
        let blocks: String = shop.redis(&["HGET", &shop.gate_key("spring", "meta"), "blocks"]).await;
        assert!(signal == Signal::SIGKILL || blocks == "{}", "{blocks}");
    }

    let gateway = |user: usize| [0, 0, 0, 0, 0, 0, 0, 1, 1, 2][user % 10];
    let ask = async |user| (user, claim(&shop.api(gateway(user)), user).await);
    let answers: Vec<_> = stream::iter(10..2010).map(ask).buffer_unordered(50).collect().await;
    let won = answers.iter().filter(|(_, answer)| answer.gist() != "409 sold_out");
    winners.extend(won.map(|(user, _)| format!("u{user}")));

    assert_eq!(shop.holders("spring", 1500).await, winners);
    claim(&shop.api(2), 3).await.expect("200 issued");
}

#[tokio::test]
async fn a_repeat_through_another_gateway_or_a_refusal_strands_no_place() {
    let shop = Shop::open().await;
    leased(&shop, 100).await;
    shop.refuse_coupons_where("NEW.user_id = 'u7'").await;

    for user in 0..10 {
        assert_eq!(claim(&shop.api(0), user).await.body["id"], claim(&shop.api(1), user).await.body["id"]);
    }
    shop.holders("spring", 9).await;
    shop.api(0).post("/v1/campaigns/spring/pause", json!({})).await.expect("200");
    claim(&shop.api(1), 10).await.expect("409 paused");
    shop.api(0).post("/v1/campaigns/spring/resume", json!({})).await.expect("200");
    for user in 10..101 {
        claim(&shop.api(0), user).await.expect("202 accepted");
    }

    wait::until("the sell-out", async || claim(&shop.api(1), 200).await.gist() == "409 sold_out").await;
    assert!(!shop.holders("spring", 100).await.contains("u7"));
}

#[tokio::test]
async fn a_refusal_belongs_to_its_ticket_so_the_next_try_is_judged_anew() {
    let shop = Shop::open().await;
    leased(&shop, 10_000).await;
    shop.refuse_coupons_where("NEW.user_id IN ('u1', 'u2')").await;

    // Once through the gateway whose block has the refused ticket, and once through one with a block as old.
    for (user, gateway) in [(1, 0), (2, 1)] {
        claim(&shop.api(1), 100 + user).await.expect("202 accepted");
        claim(&shop.api(0).waiting(), user).await.expect("409 refused");
        shop.execute("ALTER TABLE coupons DISABLE TRIGGER refuse").await;
        claim(&shop.api(gateway).waiting(), user).await.expect("201 issued");
        shop.execute("ALTER TABLE coupons ENABLE TRIGGER refuse").await;
    }

    shop.holders("spring", 4).await;
    assert_eq!(shop.number("SELECT count(*) FROM epochs").await, 1, "no rebuild may hide a miscount");
}

#[tokio::test]
async fn a_holder_keeps_its_place_when_only_one_of_its_tickets_is_refused() {
    let mut shop = Shop::with(2, 0).await;
    leased(&shop, 10_000).await;
    let (meta, count) = (shop.gate_key("spring", "meta"), shop.gate_key("spring", "count"));
    let blocks_are_back = async |shop: &Shop| {
        wait::until("the blocks", async || shop.redis::<String>(&["HGET", &meta, "blocks"]).await == "{}").await;
    };
    claim(&shop.api(0), 1).await.expect("202 accepted");
    shop.refuse_coupons_where("NEW.sequence = 1").await;
    // A replay settles, and leaves the refused place to a worker.
    blocks_are_back(&shop).await;
    shop.run(&["replay", "--yes"]).await.expect(0);
    claim(&shop.api(1), 1).await.expect("202 accepted");
    blocks_are_back(&shop).await;

    shop.add_worker(&[]);

    shop.holders("spring", 1).await;
    wait::until("the refusal's turn", async || shop.number("SELECT count(*) FROM refusals WHERE owed").await == 0)
        .await;
    assert_eq!((shop.redis::<i64>(&["GET", &count]).await, shop.number("SELECT count(*) FROM epochs").await), (1, 1));
}
