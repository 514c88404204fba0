//! An erased id is nowhere, and nothing brings it back.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use firstcome_common::connect::kafka::Topic;
use firstcome_common::time;
use firstcome_rig::api::{Api, merged};
use firstcome_rig::wait;
use firstcome_stack::Signal;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::grants::{ended, grant};
use crate::seats::{hold, open_hall, step};
use crate::shop::Shop;
use crate::webhooks::Receiver;

const USER: &str = "kim@shop.example";

/// The stores that have the id.
async fn places_with_id(shop: &Shop) -> Vec<&'static str> {
    let letters = shop.texts("SELECT encode(decode(payload_base64, 'base64'), 'escape') FROM dead_letters").await;
    let mut gates = String::new();
    for key in shop.redis::<Vec<String>>(&["KEYS", &shop.gate_key("*", "*")]).await {
        let read = match &*shop.redis::<String>(&["TYPE", &key]).await {
            "set" => vec!["SMEMBERS", &key],
            "zset" => vec!["ZRANGE", &key, "0", "-1"],
            "hash" => vec!["HGETALL", &key],
            _ => continue,
        };
        gates += &shop.redis::<Vec<String>>(&read).await.concat();
    }
    let copies = shop.records(Topic::DeadLetters).await;
    let copies =
        copies.iter().flat_map(|letter| BASE64_STANDARD.decode(letter["payload_base64"].as_str().unwrap()).unwrap());
    let mut topics = Vec::new();
    for topic in [Topic::Facts, Topic::Claims] {
        let mut text = Vec::new();
        for (partition, held) in (0..).zip(shop.kafka().extent(topic).await.unwrap().partitions) {
            let mut reader = shop.kafka().read(topic, partition, held);
            while let Some(records) = reader.next().await.unwrap() {
                text.extend(records.into_iter().flat_map(|record| record.payload));
            }
        }
        topics.push(String::from_utf8(text).unwrap());
    }
    let stores = [
        ("tables", shop.servers.run_tool("pg_dump", &shop.settings, &[]) + &letters.concat()),
        ("gates", gates),
        ("claims", topics.pop().unwrap()),
        ("facts", topics.pop().unwrap()),
        ("dead letters", String::from_utf8(copies.collect()).unwrap()),
    ];
    stores.into_iter().filter(|(_, text)| text.contains(USER)).map(|(name, _)| name).collect()
}

async fn use_everything(shop: &Shop, api: &Api) {
    let (own, later) = (json!({ "user_id": USER }), time::now() + Duration::from_secs(3600));
    let keyed = api.waiting().with("idempotency-key", &format!("{USER}-1"));
    api.campaign("spring", 2, json!({ "discount": { "percent": 10 } })).await;
    let code = keyed.claim("spring", USER).await.expect("201 issued")["coupon"]["code"].take();
    let order = json!({ "currency": "KRW", "lines": [{ "id": "a", "amount": 1000 }], "codes": [code], "version": 1 });
    api.put("/v1/orders/o1", merged(order, own.clone())).await.expect("201");
    api.post("/v1/orders/o1/redeem", json!({ "version": 1 })).await.expect("200");
    let tiers = json!([{ "id": "ten", "quantity": 5, "discount": { "percent": 10 } }]);
    api.campaign("tiered", 5, json!({ "per_user_limit": 2, "tiers": tiers })).await;
    let tiered = keyed.post("/v1/campaigns/tiered/claims", merged(json!({ "tier": "ten" }), own.clone())).await;
    let code = tiered.expect("201 issued")["coupon"]["code"].take();
    for verb in ["revoke", "reinstate"] {
        api.post(
            &format!("/v1/coupons/{}/{verb}", code.as_str().unwrap()),
            json!({ "reason": format!("{USER} called") }),
        )
        .await
        .expect("200");
    }
    api.campaign("sorry", 5, json!({})).await;
    grant(api, "march", &[USER.into(), "lee".into()].into()).await.expect("202");
    ended(api, "march").await;
    shop.refuse_coupons_where("NEW.campaign = 'barred'").await;
    api.campaign("barred", 5, json!({})).await;
    keyed.claim("barred", USER).await.expect("409 refused");
    api.campaign("raffle", 5, json!({ "admission": "draw", "closes_at": later })).await;
    api.claim("raffle", USER).await.expect("202 entered");
    open_hall(api, 1, 3, json!({})).await;
    let sale = merged(json!({ "order_id": "o2", "items": [{ "id": "1-2" }, { "id": "1-3" }] }), own.clone());
    let sale = api.post("/v1/inventories/hall/sales", sale).await.expect("201");
    step(&keyed, &sale, "refund", json!({ "items": [{ "id": "1-3" }] })).await.expect("200");
    hold(&keyed, USER, json!({ "items": [{ "id": "1-1" }] })).await.expect("201");
    for user in [USER, "lee"] {
        crate::waiting_lists::join(api, user, json!({ "items": [{ "id": "1-1" }] })).await.expect("201");
    }
    crate::queues::open(api, "door", json!({})).await;
    crate::queues::enter(api, "door", USER).await;
    for method in [Method::PUT, Method::DELETE] {
        api.raw(method, &format!("/v1/blocked-users/{USER}"), "").await;
    }
    shop.kafka().publish(Topic::Claims, "", format!("hello {USER}").as_bytes()).await.unwrap();
    wait::until("the copy", async || !shop.records(Topic::DeadLetters).await.is_empty()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_erased_id_is_in_no_store_and_neither_a_replay_nor_a_backup_brings_it_back() {
    let mut shop = Shop::unmigrated().await;
    shop.environment.push(("FIRSTCOME_WEBHOOK_ALLOW", "127.0.0.1/32".into()));
    let mut shop = shop.start(2, 1).await;
    let api = shop.api(0);
    let webhook = json!({ "url": Receiver::start().await.url, "events": ["coupon.issued", "coupon.revoked", "waiting_list.left", "hold.created"] });
    api.post("/v1/webhooks", webhook).await.expect("201");
    use_everything(&shop, &api).await;
    assert_eq!(places_with_id(&shop).await, ["tables", "gates", "claims", "facts", "dead letters"]);
    let (backup, report) = (shop.servers.dump(&shop.settings), api.get("/v1/campaigns/spring/report").await.text);

    shop.run(&["user", "erase", USER, "--yes"]).await.expect(0);

    shop.at_rest().await;
    assert_eq!(api.get("/v1/campaigns/spring/report").await.text, report);
    let states =
        shop.texts("SELECT last_step ->> 'action' FROM coupons WHERE is_alias(user_id) ORDER BY campaign").await;
    assert_eq!(states, ["revoked", "redeemed", "revoked"]);
    assert_eq!(crate::waiting_lists::entry(&api, "lee").await["state"], "offered");
    let contents = shop.contents().await;
    for is_compacted in [false, true] {
        if is_compacted {
            shop.run(&["compact", "--yes"]).await.expect(0);
            assert_eq!(places_with_id(&shop).await, [""; 0]);
        }
        shop.relayed().await;
        shop.workers.iter_mut().for_each(|worker| _ = worker.stop(Signal::SIGTERM));
        shop.servers.lose_database(&shop.settings).await;
        shop.servers.restore(&shop.settings, &backup);
        shop.run(&["replay", "--yes"]).await.expect(0);
        assert!(!places_with_id(&shop).await.contains(&"tables"));
        assert_eq!(shop.contents().await, contents);
        shop.add_worker(&[]);
        shop.at_rest().await;
    }

    api.post("/v1/orders/o1/refunds", json!({ "id": "r1", "lines": [{ "id": "a", "quantity": 1 }] }))
        .await
        .expect("201");
    for code in shop.texts("SELECT code FROM coupons WHERE is_alias(user_id)").await {
        api.post(&format!("/v1/coupons/{code}/reinstate"), json!({})).await.expect("409 revoked");
    }
    assert_eq!(shop.api(1).insist("spring", USER).await.status, 202);
    shop.api(1).insist("spring", "lee").await.expect("409 sold_out");
    api.claim("raffle", USER).await.expect("202 entered");
    assert_eq!(shop.texts("SELECT user_id FROM draw_entries").await, [USER]);
    shop.at_rest().await;
}

#[tokio::test]
async fn erasing_beside_a_drop_rebuilds_no_gate_and_frees_no_stock() {
    let shop = Shop::open().await;
    for (campaign, settings) in
        [("spring", json!({})), ("summer", json!({ "admission": "leased", "per_user_limit": null }))]
    {
        shop.api(0).campaign(campaign, 600, settings).await;
        let claim =
            async |nth| shop.api(nth).with("idempotency-key", "k").insist(campaign, &format!("u{nth}")).await.status;
        let winners = async |users: std::ops::Range<usize>| {
            join_all(users.map(claim)).await.into_iter().filter(|status| *status < 300).count()
        };
        assert_eq!(winners(0..200).await, 200);
        shop.holders(campaign, 200).await;
        let erase = async |nth| shop.api(nth).post(&format!("/v1/users/u{nth}/erase"), json!({})).await.expect("200");

        let (_, rest) = tokio::join!(join_all((0..200).map(erase)), winners(1000..1500));

        assert_eq!(rest, 400);
        shop.holders(campaign, 600).await;
    }
    assert_eq!(shop.number("SELECT count(*) FROM coupons WHERE is_alias(user_id)").await, 400);
    assert_eq!(shop.number("SELECT count(*) FROM epochs").await, 2);
}

#[tokio::test]
async fn a_worker_finishes_an_erasure_and_compacts_when_that_is_due() {
    let mut shop = Shop::with(1, 0).await;
    let api = shop.api(0);
    api.campaign("spring", 2, json!({})).await;
    api.claim("spring", USER).await.expect("202 accepted");
    api.post(&format!("/v1/users/{USER}/erase"), json!({}))
        .await
        .expect_problem("503 unavailable", "a worker will finish it");

    shop.add_worker(&[]);
    wait::until("its end", async || shop.number("SELECT count(*) FROM erasures").await == 0).await;
    assert!(places_with_id(&shop).await.contains(&"claims"));
    shop.execute("UPDATE changes SET at = at - interval '22 days'").await;

    wait::until("a snapshot", async || {
        shop.number("SELECT count(*) FROM ledger WHERE isfinite(cut_before)").await == 1
    })
    .await;
    assert_eq!(places_with_id(&shop).await, [""; 0]);
}
