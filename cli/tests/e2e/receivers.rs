//! Webhooks to receivers that hang, fail, move and change their secrets.

use firstcome_rig::wait;
use serde_json::{Value, json};

use crate::shop::{Shop, race};
use crate::webhooks::{Receiver, subscribe};

async fn with_coupons<const N: usize>(count: usize, paths: [&str; N]) -> (Shop, Receiver, [Value; N]) {
    let (mut shop, receiver) = (Shop::unmigrated().await, Receiver::start().await);
    shop.environment.push(("FIRSTCOME_WEBHOOK_ALLOW", "127.0.0.1/32".into()));
    let (shop, mut webhooks) = (shop.start(1, 1).await, Vec::new());
    for path in paths {
        webhooks.push(subscribe(&shop, format!("{}{path}", receiver.url)).await);
    }
    shop.api(0).campaign("spring", count, json!({})).await;
    race(&shop, "spring", 0..count).await.expect_winners(count);
    (shop, receiver, webhooks.try_into().unwrap())
}

fn path_of(webhook: &Value) -> String {
    format!("/v1/webhooks/{}", webhook["id"].as_str().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_that_hang_do_not_fill_the_window() {
    let (shop, receiver, _) = with_coupons(600, ["/some-hang"]).await;

    wait::until("every event", async || receiver.count("/some-hang") >= 600).await;

    // By the receiver's order of events: a window of 32 that they filled would have waited for a time-out.
    let begun_after_a_failure = "SELECT count(*) FROM deliveries WHERE (attempts -> 0 ->> 'at')::timestamptz > (
        SELECT min((attempts -> 0 ->> 'at')::timestamptz) + interval '10 s' FROM deliveries WHERE failures > 0)";
    wait::until("a time-out", async || shop.number("SELECT count(*) FROM deliveries WHERE failures > 0").await > 0)
        .await;
    assert_eq!(shop.number(begun_after_a_failure).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_receiver_in_trouble_is_left_alone_until_it_is_edited() {
    let (shop, receiver, [down, busy, gone]) = with_coupons(500, ["/down", "/busy", "/gone"]).await;
    let api = shop.api(0);
    for webhook in [&down, &busy] {
        wait::until("a pause", async || api.get(&path_of(webhook)).await.body["backing_off_until"].is_string()).await;
    }
    wait::until("the end", async || api.get(&path_of(&gone)).await.body["enabled"] == false).await;
    assert!(receiver.count("/busy") <= 32 && receiver.count("/gone") <= 32);

    let rotated = api.post(&format!("{}/rotate", path_of(&down)), json!({})).await.expect("200");
    shop.run(&["webhook", "edit", down["id"].as_str().unwrap(), "--receiver", &format!("{}/mended", receiver.url)])
        .await
        .expect(0);

    wait::until("every event", async || receiver.count("/mended") >= 500).await;
    let (headers, body) = receiver.got("/mended").remove(0);
    for secret in [&down["secret"], &rotated["secret"]] {
        standardwebhooks::Webhook::new(secret.as_str().unwrap()).unwrap().verify(body.as_bytes(), &headers).unwrap();
    }
    assert!(down["secret"] != rotated["secret"] && !api.get("/v1/changes").await.text.contains("mended"));
    shop.execute("UPDATE deliveries SET queued_at = now() - interval '25 hours'").await;
    wait::until("the rest to expire", async || {
        shop.number("SELECT count(*) FROM deliveries WHERE state = 'pending'").await == 0
    })
    .await;
}
