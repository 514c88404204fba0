use std::collections::BTreeSet;

use firstcome_rig::wait;
use futures_util::future::join_all;
use serde_json::json;

use crate::shop::{Shop, counts, race, tally, texts};

#[tokio::test]
async fn a_crowd_through_two_gateways_gets_exactly_the_quantity() {
    let shop = Shop::open().await;
    shop.api(0).campaign("spring", 1000, json!({})).await;

    let winners = race(&shop, "spring", 0..1600).await.expect_winners(1000);

    assert_eq!(shop.holders("spring", 1000).await, winners);
    let campaign = shop.api(1).get("/v1/campaigns/spring").await.expect("200");
    let state = json!([campaign["state"], campaign["admitted"], campaign["issued"], campaign["remaining"]]);
    assert_eq!(state, json!(["sold_out", 1000, 1000, 0]));
    let coupons = shop.api(0).all("/v1/campaigns/spring/coupons", 333).await;
    assert_eq!(texts(&coupons, "user_id").into_iter().collect::<BTreeSet<_>>(), winners);
    assert_eq!(texts(&coupons, "code").into_iter().collect::<BTreeSet<_>>().len(), 1000);
}

#[tokio::test]
async fn with_the_workers_stopped_claims_are_still_exact_and_listed() {
    let mut shop = Shop::with(2, 0).await;
    shop.api(0).campaign("spring", 3, json!({})).await;

    let first = shop.api(0).claim("spring", "u0").await.expect("202 accepted");
    for (turn, gist) in [(1, "202 accepted"), (2, "202 accepted"), (3, "409 sold_out"), (4, "409 sold_out")] {
        shop.api(turn).claim("spring", &format!("u{turn}")).await.expect(gist);
    }
    assert_eq!(shop.api(1).claim("spring", "u0").await.expect("200 accepted"), first);
    assert_eq!(shop.api(1).all("/v1/users/u0/claims?campaign=spring", 10).await, std::slice::from_ref(&first));
    assert!(shop.api(0).all("/v1/users/u4/claims", 10).await.is_empty());
    shop.api(0).with("prefer", "wait=1").claim("spring", "u0").await.expect("200 accepted");
    let lag = shop.run(&["audit", "--wait", "0"]).await.expect(3);
    assert!(lag.contains("u0") && lag.contains("(lag)"), "{lag}");

    shop.add_worker(&[]);
    assert_eq!(shop.holders("spring", 3).await, ["u0", "u1", "u2"].map(String::from).into());
    let issued = shop.api(1).claim("spring", "u0").await.expect("200 issued");
    assert_eq!((&issued["id"], &issued["coupon"]["state"]), (&first["id"], &json!("issued")));
    assert_eq!(shop.api(0).all("/v1/users/u0/claims", 10).await, [issued]);
}

#[tokio::test]
async fn a_hundred_clicks_take_one_place_and_early_claims_take_none() {
    let shop = Shop::open().await;
    shop.api(0).campaign("spring", 10, json!({ "opens_at": "2999-01-01T00:00:00Z" })).await;
    shop.api(1).claim("spring", "early").await.expect("409 not_open");
    shop.api(0).patch("/v1/campaigns/spring", json!({ "opens_at": "2020-01-01T00:00:00+09:00" })).await.expect("200");

    let clicks = join_all((0..100).map(async |turn| shop.api(turn).claim("spring", "eager").await)).await;
    assert_eq!(clicks.iter().filter(|click| click.status == 202).count(), 1, "{:?}", tally(&clicks));
    assert!(clicks.iter().all(|click| click.body["id"].is_string() && click.body["id"] == clicks[0].body["id"]));

    race(&shop, "spring", 0..9).await.expect_winners(9);
    assert!(shop.holders("spring", 10).await.contains("eager"));
}

#[tokio::test]
async fn a_caller_who_waits_gets_the_coupon() {
    let shop = Shop::open().await;
    shop.api(0).campaign("spring", 1, json!({})).await;

    let claim =
        shop.api(1).waiting().post("/v1/campaigns/spring/claims", json!({ "user_id": 17 })).await.expect("201 issued");

    assert_eq!(claim["coupon"]["code"], shop.texts("SELECT code FROM coupons WHERE user_id = '17'").await[0]);
    assert_eq!(shop.api(0).claim("spring", " 17 ").await.expect("200 issued"), claim);
}

#[tokio::test]
async fn with_another_limit_each_key_is_a_claim_up_to_the_limit() {
    let shop = Shop::open().await;
    shop.api(0).campaign("three", 100, json!({ "per_user_limit": 3 })).await;
    shop.api(0).campaign("any", 7, json!({ "per_user_limit": null })).await;
    let claim = async |campaign, user, key: usize| {
        shop.api(key).with("idempotency-key", &format!("k{key}")).claim(campaign, user).await
    };

    shop.api(0).claim("three", "kim").await.expect_problem("400 invalid_request", "Idempotency-Key");
    let limited = join_all((0..10).map(|key| claim("three", "kim", key))).await;
    assert_eq!(tally(&limited), counts([("202 accepted", 3), ("409 user_limit", 7)]));
    claim("three", "kim2", 0).await.expect("202 accepted");
    let unlimited = join_all((0..10).map(|key| claim("any", "kim", key))).await;
    assert_eq!(tally(&unlimited), counts([("202 accepted", 7), ("409 sold_out", 3)]));

    let listed = texts(&shop.api(0).all("/v1/users/kim/claims", 2).await, "id");
    let won = limited.iter().chain(&unlimited).filter_map(|answer| answer.body["id"].as_str().map(String::from));
    assert_eq!((listed.len(), listed.into_iter().collect()), (10, won.collect::<BTreeSet<_>>()));

    shop.holders("any", 7).await;
    shop.run(&["rebuild", "--yes"]).await.expect(0);
    let again = join_all((0..10).map(|key| claim("three", "kim", key))).await;
    assert_eq!(tally(&again), counts([("200 issued", 3), ("409 user_limit", 7)]));
}

#[tokio::test]
async fn a_blocked_user_loses_an_unsettled_place_and_cannot_retake_it() {
    let mut shop = Shop::with(2, 0).await;
    shop.api(0).campaign("spring", 1, json!({})).await;
    shop.api(0).claim("spring", "bot").await.expect("202 accepted");

    shop.api(0).raw(reqwest::Method::PUT, "/v1/blocked-users/bot", "").await.expect("200");
    shop.api(0).claim("spring", "bot").await.expect("403 blocked");
    shop.add_worker(&[]);
    wait::until("the place to come back", async || shop.api(1).claim("spring", "human").await.status == 202).await;

    shop.api(1).claim("spring", "bot").await.expect("403 blocked");
    assert_eq!(shop.holders("spring", 1).await, ["human".to_owned()].into());
    assert_eq!(shop.api(1).all("/v1/users/bot/claims", 10).await[0]["reason"], "blocked");
    assert_eq!(texts(&shop.api(1).all("/v1/blocked-users", 10).await, "user_id"), ["bot"]);
    shop.api(0).raw(reqwest::Method::DELETE, "/v1/blocked-users/bot", "").await.expect("204");
    shop.api(1).claim("spring", "bot").await.expect("409 sold_out");
}

#[tokio::test]
async fn the_export_shows_formulas_as_text_and_other_ids_unchanged() {
    let shop = Shop::with(1, 1).await;
    shop.api(0).campaign("spring", 10, json!({})).await;
    for user in ["=2+3", "+2", "@A1", "0017", "김,\"민지\""] {
        shop.api(0).waiting().claim("spring", user).await.expect("201 issued");
    }

    let export = shop.api(0).with("accept", "text/csv").get("/v1/campaigns/spring/coupons").await.text;

    assert!(export.starts_with("code,campaign,user_id,state,"), "{export}");
    for cell in [",'=2+3,", ",'+2,", ",'@A1,", ",0017,", r#","김,""민지""","#] {
        assert!(export.contains(cell), "{cell} is not in {export}");
    }
}

#[tokio::test]
async fn a_crowd_of_losers_needs_no_redis_yet_winners_and_new_stock_are_never_missed() {
    let mut shop = Shop::with(1, 1).await;
    let metrics = crate::observing::Metrics::new();
    let busy = shop.add_gateway(&metrics.setting());
    shop.api(0).campaign("spring", 1, json!({})).await;
    shop.api(0).claim("spring", "w1").await.expect("202 accepted");

    for quantity in 2..5 {
        let mut losers = 0;
        firstcome_rig::wait::until("a loser who costs no call", async || {
            for _ in 0..50 {
                losers += 1;
                busy.claim("spring", &format!("l{losers}")).await.expect("409 sold_out");
            }
            let calls = metrics.read("firstcome_gate_calls_total").await;
            for _ in 0..3 {
                busy.claim("spring", "late").await.expect("409 sold_out");
            }
            metrics.read("firstcome_gate_calls_total").await < calls + 3.0
        })
        .await;
        assert_eq!(busy.claim("spring", "w1").await.status, 200);

        shop.api(0).patch("/v1/campaigns/spring", json!({ "quantity": quantity })).await.expect("200");
        shop.api(quantity).claim("spring", &format!("w{quantity}")).await.expect("202 accepted");
        assert_eq!(busy.claim("spring", &format!("w{quantity}")).await.status, 200);
    }
    shop.holders("spring", 4).await;
}

#[tokio::test]
async fn a_winner_who_is_blocked_later_still_gets_the_same_claim_again() {
    let shop = Shop::with(1, 1).await;
    let keyed = |key| shop.api(0).with("idempotency-key", key);
    shop.api(0).campaign("spring", 10, json!({ "per_user_limit": 2 })).await;
    let won = keyed("first").waiting().claim("spring", "kim").await.expect("201 issued");

    shop.api(0).raw(reqwest::Method::PUT, "/v1/blocked-users/kim", "").await.expect("200");

    assert_eq!(keyed("first").claim("spring", "kim").await.expect("200 issued"), won);
    keyed("second").claim("spring", "kim").await.expect("403 blocked");
}
