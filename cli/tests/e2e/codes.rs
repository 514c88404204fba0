//! Codes from a pattern, and from an imported pool.

use std::collections::BTreeSet;

use firstcome_rig::api::{Answer, Api};
use reqwest::Method;
use serde_json::json;

use crate::checkout::Held;
use crate::shop::{Shop, race};

pub async fn import(api: &Api, campaign: &str, file: impl Into<reqwest::Body>) -> Answer {
    api.raw(Method::POST, &format!("/v1/campaigns/{campaign}/codes"), file).await
}

#[tokio::test]
async fn a_pool_gives_each_code_once_and_no_more_places_than_it_has_codes() {
    let shop = Shop::open().await;
    let api = shop.api(0);
    shop.refuse_coupons_where("NEW.user_id = 'refused'").await;
    api.campaign("spring", 100, json!({ "codes": { "source": "pool" } })).await;
    api.claim("spring", "early").await.expect("409 sold_out");

    let first = import(&api, "spring", "\u{feff}Code\r\n0017\r\n017\r\n17\r\nSave7k\r\nSAVE7K\r\n").await.expect("200");
    assert_eq!(first, json!({ "added": 4, "existing": 0, "repeated": 1 }));
    shop.api(1).waiting().claim("spring", "refused").await.expect("409 refused");
    race(&shop, "spring", 0..10).await.expect_winners(4);
    let second = import(&api, "spring", "17\nsave7K\n17\n18\n").await.expect("200");
    assert_eq!(second, json!({ "added": 1, "existing": 2, "repeated": 1 }));
    race(&shop, "spring", 10..20).await.expect_winners(1);

    shop.holders("spring", 5).await;
    let export = shop.run(&["coupon", "export", "spring"]).await.expect(0);
    let codes: BTreeSet<_> = export.lines().filter_map(|line| line.split(',').next()).collect();
    assert_eq!(codes, ["code", "0017", "017", "17", "18", "Save7k"].into());
}

#[tokio::test]
async fn a_code_is_found_in_any_case_and_with_stray_space() {
    let shop = Shop::with(1, 1).await;
    shop.api(0).campaign("spring", 1, json!({ "codes": { "source": "pool" } })).await;
    import(&shop.api(0), "spring", "SAVE7K").await.expect("200");
    shop.api(0).waiting().claim("spring", "kim").await.expect("201 issued");

    assert_eq!(Held(shop.api(0), "save7k".into()).order("redeem", "o1").await.expect("200")["code"], "SAVE7K");
    Held(shop.api(0), "SAVE7K%20".into()).order("redeem", "o2").await.expect("409 already_redeemed");
}

#[tokio::test]
async fn a_bad_file_is_refused_whole_and_another_charset_is_named_by_the_caller() {
    let shop = Shop::with(1, 0).await;
    let api = shop.api(0);
    shop.run(&["campaign", "create", "spring", "--quantity", "9", "--pool"]).await.expect(0);
    api.campaign("generated", 1, json!({})).await;
    let long: String = (0..25_000).map(|number| format!("C{number}\n")).collect();

    import(&api, "spring", format!("code\n{long}8.80123E+12\n"))
        .await
        .expect_problem("400 invalid_request", "line 25002");
    import(&api, "generated", "A1").await.expect_problem("409 conflict", "pool");
    let korean = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&korean, b"code\n\xba\xbd1\n").unwrap();
    let from_file = ["coupon", "import", "spring", korean.path().to_str().unwrap(), "--json"];
    assert!(shop.run(&from_file).await.expect(1).contains("--charset"));
    assert_eq!(shop.number("SELECT count(*) FROM pool_codes").await, 0);

    assert_eq!(shop.run(&[&from_file[..], &["--charset", "cp949"]].concat()).await.json(0)["added"], 1);
    assert_eq!(import(&api, "spring", "code\n봄1\n").await.expect("200")["existing"], 1);
}

#[tokio::test]
async fn codes_that_collide_are_drawn_again() {
    let shop = Shop::open().await;
    shop.api(0).campaign("spring", 12, json!({ "codes": { "prefix": "GO-", "pattern": "XXX" } })).await;
    // Nine of every 23 possible codes are taken.
    shop.api(0).campaign("other", 10_000, json!({})).await;
    shop.execute(
        "WITH signs AS (SELECT regexp_split_to_table('34679ACDEFGHJKMNPQRTWXY', '') AS sign)
         INSERT INTO coupons (epoch, sequence, issued_at, slot, campaign, user_id, request_key, code)
         SELECT epoch, row_number() OVER (), now(), 1, id, code, '', code FROM campaigns,
             (SELECT 'go-' || a.sign || b.sign || c.sign AS code FROM signs a, signs b, signs c WHERE a.sign < 'F') taken
         WHERE id = 'other'",
    )
    .await;

    race(&shop, "spring", 0..20).await.expect_winners(12);

    shop.holders("spring", 12).await;
    assert!(shop.number("SELECT count(*) FROM coupons WHERE campaign = 'spring' AND code LIKE 'GO-___'").await >= 10);
    shop.api(0)
        .patch("/v1/campaigns/spring", json!({ "quantity": 100 }))
        .await
        .expect_problem("400 invalid_request", "guess");
}

#[tokio::test]
async fn codes_that_an_ended_campaign_never_issues_are_free_again() {
    let mut shop = Shop::with(1, 0).await;
    let api = shop.api(0);
    for campaign in ["cancelled", "closed", "paused", "next"] {
        api.campaign(campaign, 10, json!({ "codes": { "source": "pool" } })).await;
    }
    for (campaign, verb, codes) in
        [("cancelled", "cancel", "A1\nA2"), ("closed", "close", "B1\nB2"), ("paused", "pause", "C1\nC2")]
    {
        import(&api, campaign, codes).await.expect("200");
        api.claim(campaign, "kim").await.expect("202 accepted");
        api.post(&format!("/v1/campaigns/{campaign}/{verb}"), json!({})).await.expect("200");
    }

    // The closed campaign still owes kim a code.
    let imported = import(&api, "next", "code\na1\nA2\nB1\nB2\nC1\nC2").await.expect("200");

    assert_eq!(imported, json!({ "added": 3, "existing": 3, "repeated": 0 }));
    shop.add_worker(&[]);
    race(&shop, "next", 0..5).await.expect_winners(3);
    shop.holders("next", 3).await;
    let codes = shop.texts("SELECT code FROM coupons WHERE campaign <> 'paused' ORDER BY 1").await;
    assert_eq!(codes, ["A2", "B1", "B2", "a1"]);
}

#[tokio::test]
async fn a_code_is_found_however_it_is_typed_and_like_codes_stay_apart() {
    let shop = Shop::with(1, 1).await;
    let api = shop.api(0);
    api.campaign("spring", 100, json!({ "codes": { "source": "pool" }, "per_user_limit": null })).await;
    let stored = ["SPRING-QJKX-GHCQ", "müller7", "SAVE7K", "straße-1", "скидка5", "봄-1", "AB-C1", "A-BC1", "X-YZ1"];
    api.post("/v1/campaigns/spring/codes", json!({ "codes": stored })).await.expect("200");
    for key in 0..stored.len() {
        api.with("idempotency-key", &key.to_string()).waiting().claim("spring", "kim").await.expect("201 issued");
    }
    import(&api, "spring", "code\nXY-Z1").await.expect("200");

    for (typed, meant) in [
        ("springqjkxghcq", "SPRING-QJKX-GHCQ"),
        ("Spring QJKX\u{a0}GHCQ", "SPRING-QJKX-GHCQ"),
        ("SPRING\u{2013}QJKX\u{2011}GHCQ", "SPRING-QJKX-GHCQ"),
        ("MÜLLER7", "müller7"),
        ("mu\u{308}ller7", "müller7"),
        ("\u{200e}SAVE\u{200b}7K", "SAVE7K"),
        ("ＳＡＶＥ-７Ｋ", "SAVE7K"),
        ("STRASSE1", "straße-1"),
        ("СКИДКА5", "скидка5"),
        ("봄 1", "봄-1"),
        ("ab-c1\u{200b}", "AB-C1"),
        ("a-bc1", "A-BC1"),
    ] {
        let coupon = Held(api.clone(), typed.into());
        assert_eq!(coupon.read().await.expect("200")["code"], meant);
        assert_eq!(coupon.order("lock", "o1").await.expect("200")["code"], meant);
    }
    for unsure in ["ABC1", "XY-Z1", "muller7", "-"] {
        Held(api.clone(), unsure.into()).order("redeem", "o1").await.expect("404 not_found");
    }
}

#[tokio::test]
async fn a_draw_that_is_closed_early_keeps_its_codes() {
    let shop = Shop::with(1, 0).await;
    let (api, pool) = (shop.api(0), json!({ "source": "pool" }));
    api.campaign("drawn", 1, json!({ "codes": pool, "admission": "draw", "closes_at": "2099-01-01T00:00:00Z" })).await;
    api.campaign("other", 1, json!({ "codes": pool })).await;
    import(&api, "drawn", "code\nA1").await.expect("200");
    api.post("/v1/campaigns/drawn/close", json!({})).await.expect("200");
    assert_eq!(import(&api, "other", "code\nA1").await.expect("200")["existing"], 1);

    api.post("/v1/campaigns/drawn/cancel", json!({})).await.expect("200");
    assert_eq!(import(&api, "other", "code\nA1").await.expect("200")["added"], 1);
}
