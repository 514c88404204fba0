//! Putting mistakes right: terms, single coupons, whole campaigns, and definitions as files.

use reqwest::Method;
use serde_json::{Value, json};

use crate::checkout::Held;
use crate::codes::import;
use crate::shop::{Shop, texts};

#[tokio::test]
async fn any_term_changes_until_the_first_claim_even_one_that_no_worker_has_seen() {
    let shop = Shop::with(2, 0).await;
    let edit = async |body: Value| shop.api(0).patch("/v1/campaigns/spring", body).await;
    shop.api(0)
        .campaign("spring", 5, json!({ "discount": { "percent": 90 }, "valid_until": "2058-01-01T00:00:00Z" }))
        .await;

    edit(json!({ "discount": { "percent": 9 }, "tiers": [{ "id": "a", "quantity": 2 }] })).await.expect("200");

    shop.api(1)
        .post("/v1/campaigns/spring/claims", json!({ "user_id": "kim", "tier": "a" }))
        .await
        .expect("202 accepted");
    shop.lose_gates().await;
    edit(json!({ "discount": { "percent": 10 } })).await.expect_problem("409 conflict", "discount can no longer");
    edit(json!({ "valid_until": "2057-01-01T00:00:00Z" })).await.expect_problem("409 conflict", "later");
    edit(json!({ "valid_until": null })).await.expect("409 conflict");
    shop.api(0).raw(Method::DELETE, "/v1/campaigns/spring", "").await.expect("409 conflict");
    edit(json!({ "discount": { "percent": 9 }, "valid_until": "2058-12-31", "time_zone": "UTC" })).await.expect("200");
    let coupon = &shop.api(1).all("/v1/users/kim/coupons", 9).await[0];
    assert_eq!((&coupon["offer"]["percent"], &coupon["expires_at"]), (&json!(9), &json!("2059-01-01T00:00:00Z")));
}

#[tokio::test]
async fn a_deleted_campaign_frees_its_id_and_its_codes() {
    let shop = Shop::with(2, 1).await;
    let (api, pool) = (shop.api(0), json!({ "codes": { "source": "pool" } }));
    api.campaign("spring", 5, pool.clone()).await;
    import(&api, "spring", "A1\nA2\nA3\n").await.expect("200");

    shop.run(&["campaign", "delete", "spring", "--yes"]).await.expect(0);

    shop.api(1).claim("spring", "kim").await.expect("404 not_found");
    api.campaign("spring", 7, pool).await;
    assert_eq!(import(&api, "spring", "A1\nA2\nA3\n").await.expect("200")["added"], 3);
    shop.api(1).waiting().claim("spring", "kim").await.expect("201 issued");
    api.raw(Method::DELETE, "/v1/campaigns/spring/codes", "").await.expect("204");
    api.claim("spring", "lee").await.expect("409 sold_out");
    import(&api, "spring", "B1\n").await.expect("200");
    assert_eq!(texts(&api.all("/v1/campaigns/spring/codes", 1).await, "state"), ["issued", "available"]);
    assert_eq!(api.waiting().claim("spring", "lee").await.body["coupon"]["code"], "B1");
}

#[tokio::test]
async fn a_coupon_is_extended_under_its_lock_and_reinstated_after_a_revoke() {
    let shop = Shop::with(1, 1).await;
    let coupon = Held::new(&shop, "spring", json!({ "valid_days": 1 })).await;
    let extend = async |until: &str| coupon.post("extend", json!({ "expires_at": until, "reason": "sorry" })).await;
    coupon.order("lock", "o1").await.expect("200");

    for _ in 0..2 {
        assert_eq!(extend("2058-01-01T00:00:00Z").await.expect("200")["state"], "locked");
    }
    extend("2057-01-01T00:00:00Z").await.expect_problem("409 conflict", "later");
    let in_wallet = &shop.api(0).all("/v1/users/kim/coupons", 9).await[0];
    assert_eq!((&in_wallet["state"], &in_wallet["expires_at"]), (&json!("locked"), &json!("2058-01-01T00:00:00Z")));

    coupon.post("revoke", json!({ "reason": "fraud" })).await.expect("200");
    extend("2059-01-01T00:00:00Z").await.expect("409 revoked");
    shop.run(&["coupon", "reinstate", &coupon.1]).await.expect(0);
    coupon.order("redeem", "o2").await.expect("200");
    coupon.post("reinstate", json!({})).await.expect("409 already_redeemed");
    let history = texts(coupon.read().await.body["history"].as_array().unwrap(), "action").join(" ");
    assert_eq!(history, "issued locked extended revoked reinstated redeemed");
}

#[tokio::test]
async fn a_definition_goes_from_staging_to_production_with_a_diff() {
    let (staging, production) = (Shop::with(1, 0).await, Shop::with(1, 0).await);
    let file = tempfile::NamedTempFile::new().unwrap();
    let apply = async |more: &[&str]| {
        production.run(&[&["campaign", "apply", "-f", file.path().to_str().unwrap()], more].concat()).await
    };
    let export = async || {
        let definition = staging.run(&["campaign", "show", "spring", "--definition"]).await.json(0);
        std::fs::write(&file, format!("\u{feff}{definition}")).unwrap();
    };
    staging
        .run(&["campaign", "create", "spring", "--quantity", "5", "--percent", "10", "--per-user-limit", "none"])
        .await
        .expect(0);
    export().await;
    assert!(apply(&["--dry-run"]).await.expect(0).contains("would be created"));
    assert!(apply(&[]).await.expect(0).contains("is created"));
    assert!(apply(&[]).await.expect(0).contains("is unchanged"));

    staging.run(&["campaign", "edit", "spring", "--quantity", "6", "--percent", "15"]).await.expect(0);
    export().await;
    assert!(apply(&["--dry-run"]).await.expect(0).contains(r#"~ discount: {"percent":10} -> {"percent":15}"#));
    apply(&[]).await.expect(0);
    let now = production.api(0).get("/v1/campaigns/spring").await.body;
    assert_eq!(
        (&now["quantity"], &now["per_user_limit"], &now["discount"]["percent"]),
        (&json!(6), &json!(null), &json!(15))
    );

    production.api(0).with("idempotency-key", "k").claim("spring", "kim").await.expect("202 accepted");
    std::fs::write(&file, r#"[{"id":"new","name":"n","quantity":1},{"id":"spring","name":"s","quantity":6}]"#).unwrap();
    assert!(apply(&[]).await.expect(1).contains("nothing was changed"));
    let sharing =
        |id, code| json!({ "id": id, "name": id, "quantity": 1, "codes": { "source": "shared", "code": code } });
    production.api(0).post("/v1/campaigns", sharing("old", "TAKEN")).await.expect("201");
    for code in ["twin", "taken"] {
        std::fs::write(&file, json!([sharing("new", "TWIN"), sharing("other", code)]).to_string()).unwrap();
        apply(&[]).await.expect(1);
    }
    production.api(0).get("/v1/campaigns/new").await.expect("404 not_found");
}

#[tokio::test]
async fn a_campaign_with_a_coming_round_has_a_definition() {
    let shop = Shop::with(1, 0).await;
    shop.api(0).campaign("daily", 9, json!({ "time_zone": "UTC", "rounds": { "at": ["10:00"], "quantity": 3 } })).await;
    assert_eq!(shop.run(&["campaign", "show", "daily", "--definition"]).await.json(0)["rounds"]["quantity"], 3);
}
