//! Shared codes and bearer codes.

use firstcome_rig::api::{Answer, Api};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::codes::import;
use crate::shop::{Shop, counts, tally, texts};

pub async fn type_code(api: &Api, code: &str, user: &str) -> Answer {
    api.post(&format!("/v1/codes/{code}/claims"), json!({ "user_id": user })).await
}

#[tokio::test]
async fn a_shared_code_claims_a_coupon_with_a_code_of_its_own() {
    let shop = Shop::with(2, 1).await;
    let (api, shared) = (shop.api(0), json!({ "codes": { "source": "shared", "code": "SUMMER24" } }));
    api.campaign("summer", 2, shared).await;

    let claim = type_code(&shop.api(1).waiting(), "summer-24", "kim").await.expect("201 issued");

    assert_eq!(type_code(&api, "SUMMER24", "kim").await.expect("200 issued"), claim);
    api.get(&format!("/v1/coupons/{}", claim["coupon"]["code"].as_str().unwrap())).await.expect("200");
    api.get("/v1/coupons/SUMMER24").await.expect("404 not_found");
    type_code(&api, "summer24", "lee").await.expect("202 accepted");
    type_code(&api, "summer24", "park").await.expect("409 sold_out");
    let again =
        json!({ "id": "again", "name": "x", "quantity": 1, "codes": { "source": "shared", "code": "Summer 24" } });
    api.post("/v1/campaigns", again.clone()).await.expect_problem("409 conflict", "`summer`");
    api.post("/v1/campaigns/summer/close", json!({})).await.expect("200");
    api.post("/v1/campaigns", again).await.expect("201");
    assert_eq!(type_code(&api, "SUMMER24", "park").await.expect("202 accepted")["campaign"], "again");
}

#[tokio::test]
async fn a_bearer_code_goes_to_one_of_those_who_race_for_it() {
    let shop = Shop::with(2, 0).await;
    let api = shop.api(0);
    api.campaign("flyers", 3, json!({ "codes": { "source": "bearer", "pattern": "XXXX-XXXX" }, "per_user_limit": 2 }))
        .await;
    for added in [5, 0] {
        let generate =
            api.with("idempotency-key", "k").post("/v1/campaigns/flyers/codes", json!({ "generate": 5 })).await;
        assert_eq!(generate.expect("200")["added"], added);
    }
    let codes = texts(&api.all("/v1/campaigns/flyers/codes", 2).await, "code");
    let typed = codes[0].replace('-', " ").to_lowercase();

    let answers =
        join_all((0..20).map(async |user| type_code(&shop.api(user), &typed, &format!("u{user}")).await)).await;

    assert_eq!(tally(&answers), counts([("201 issued", 1), ("409 code_taken", 19)]));
    let won = &answers.iter().find(|answer| answer.status == 201).unwrap().body;
    let winner = won["user_id"].as_str().unwrap();
    assert_eq!(
        (&won["coupon"]["code"], &type_code(&api, &codes[0], winner).await.expect("200 issued")),
        (&json!(codes[0]), won)
    );
    type_code(&api, &codes[1], winner).await.expect("201 issued");
    type_code(&api, &codes[2], winner).await.expect("409 user_limit");
    api.post("/v1/campaigns/flyers/pause", json!({})).await.expect("200");
    type_code(&api, &codes[2], "kim").await.expect("409 paused");
    api.post("/v1/campaigns/flyers/resume", json!({})).await.expect("200");
    type_code(&api, &codes[3], "kim").await.expect("201 issued");
    type_code(&api, &codes[2], "lee").await.expect("409 sold_out");
    api.claim("flyers", "lee").await.expect("409 conflict");

    api.raw(Method::DELETE, "/v1/campaigns/flyers/codes", "").await.expect("204");
    assert_eq!(texts(&api.all("/v1/campaigns/flyers/codes", 9).await, "state"), ["issued"; 3]);
    type_code(&api, &codes[2], "lee").await.expect("404 not_found");
    shop.run(&["audit"]).await.expect(0);
}

#[tokio::test]
async fn after_ten_wrong_guesses_even_a_right_one_wins_nothing_new() {
    let shop = Shop::with(1, 0).await;
    let api = shop.api(0);
    api.campaign("flyers", 9, json!({ "codes": { "source": "bearer" } })).await;
    import(&api, "flyers", "code\nOWN1\nTAKEN1\nFREE1\n").await.expect("200");
    type_code(&api, "OWN1", "kim").await.expect("201 issued");
    type_code(&api, "TAKEN1", "lee").await.expect("201 issued");
    type_code(&api, "TAKEN1", "kim").await.expect("409 code_taken");

    let guesses = join_all((0..30).map(async |guess| type_code(&api, &format!("G{guess}"), "kim").await)).await;

    assert_eq!(tally(&guesses), counts([("404 not_found", 9), ("429 rate_limited", 21)]));
    type_code(&api, "FREE1", "kim").await.expect("429 rate_limited");
    type_code(&api, "OWN1", "kim").await.expect("200 issued");
    type_code(&api, "FREE1", "lee").await.expect("201 issued");
}

#[tokio::test]
async fn a_printed_code_is_not_lost_to_a_shared_one_that_is_typed_alike() {
    let shop = Shop::with(1, 1).await;
    let api = shop.api(0);
    api.campaign("summer", 9, json!({ "codes": { "source": "shared", "code": "SUMMER24" } })).await;
    api.campaign("flyers", 9, json!({ "codes": { "source": "bearer", "pattern": "XXXXXX" } })).await;
    assert_eq!(import(&api, "flyers", "code\nSUMMER-24\nSUMMER24").await.expect("200")["added"], 1);

    assert_eq!(type_code(&api, "summer-24", "kim").await.body["campaign"], "flyers");
    assert_eq!(type_code(&api, "summer 24", "lee").await.body["campaign"], "summer");

    api.post("/v1/campaigns/summer/close", json!({})).await.expect("200");
    assert_eq!(type_code(&api, "summer 24", "kim").await.body["campaign"], "flyers");
    assert_eq!(import(&api, "flyers", "code\nSUMMER24").await.expect("200")["added"], 1);
    // Twice as many would be too easy to guess.
    for added in [1000, 0] {
        let generate =
            api.with("idempotency-key", "k").post("/v1/campaigns/flyers/codes", json!({ "generate": 1000 })).await;
        assert_eq!(generate.expect("200")["added"], added);
    }
}
