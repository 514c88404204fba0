//! The routes that the console has needed. Its pages are tested in a browser.

use firstcome_rig::api::merged;
use reqwest::Method;
use serde_json::{Value, json};

use crate::checkout::Held;
use crate::orders::Order;
use crate::shop::{Shop, texts};

#[tokio::test]
async fn one_search_finds_anything_and_only_support_finds_a_code_that_is_nobodys() {
    let shop = Shop::open().await;
    let api = shop.api(0);
    let off = json!({ "discount": { "percent": 10 } });
    let (single, ordered) = (Held::new(&shop, "spring", off.clone()).await, Held::new(&shop, "fall", off).await);
    single.cart("lock", json!({ "order_id": "o1" })).await.expect("200");
    Order::new(&api, "o2").lock(1, &[&ordered.1]).await.expect("201");
    api.campaign("flyers", 5, json!({ "name": "봄맞이 100% SPRING", "codes": { "source": "bearer" } })).await;
    api.post("/v1/campaigns/flyers/codes", json!({ "codes": ["FLY-1"] })).await.expect("200");
    api.post("/v1/inventories", json!({ "id": "hall", "items": [{ "id": "A1" }] })).await.expect("201");
    let sale = json!({ "user_id": "lee", "order_id": "o3", "items": [{ "id": "A1" }] });
    let sale = api.post("/v1/inventories/hall/sales", sale).await.expect("201");
    let key = api.post("/v1/keys", json!({ "role": "read", "name": "Finance" })).await.expect("201");
    let reader = api.with("authorization", &format!("Bearer {}", key["key"].as_str().unwrap()));

    let (coupon, hold) = (format!("coupon {}", single.1), format!("hold {}", sale["id"].as_str().unwrap()));
    for (text, expected) in [
        ("Sprin", "campaign flyers, campaign spring"),
        ("봄맞이", "campaign flyers"),
        ("%25", "campaign flyers"),
        ("_", ""),
        ("kim", "user kim"),
        ("lee", "user lee"),
        ("Kim", ""),
        (&single.1.to_lowercase(), &coupon),
        ("o1", &coupon),
        ("o2", "order o2"),
        ("o3", &hold),
        (&hold[5..], &hold),
        ("HAL", "inventory hall"),
        ("fly%201", "unclaimed_code flyers"),
    ] {
        let found = api.get(&format!("/v1/search?text={text}")).await.expect("200");
        let [kinds, ids] = ["kind", "id"].map(|field| texts(found["data"].as_array().unwrap(), field));
        let found = Vec::from_iter(kinds.iter().zip(ids).map(|(kind, id)| format!("{kind} {id}")));
        assert_eq!(found.join(", "), expected, "{text}");
    }
    assert_eq!(reader.get("/v1/search?text=FLY-1").await.expect("200")["data"], json!([]));
    assert_eq!(
        reader.get("/v1/own-key").await.expect("200"),
        json!({ "id": key["id"], "name": "Finance", "role": "read" })
    );

    api.post("/v1/campaigns/flyers/close", json!({})).await.expect("200");
    for (query, expected) in
        [("ended=true", "flyers"), ("ended=false", "fall spring"), ("search=ING&ended=false", "spring")]
    {
        let listed = api.get(&format!("/v1/campaigns?{query}")).await.expect("200");
        assert_eq!(texts(listed["data"].as_array().unwrap(), "id").join(" "), expected);
    }
}

#[tokio::test]
async fn a_dry_run_says_the_most_that_a_campaign_can_cost() {
    let shop = Shop::open().await;
    let off = |amount: i64| json!({ "amount": amount, "currency": "USD" });
    let week = json!({
        "time_zone": "Asia/Seoul", "opens_at": "2040-03-04T00:00:00+09:00", "closes_at": "2040-03-11T00:00:00+09:00",
        "rounds": { "at": ["10:00", "20:00"] },
        "tiers": [{ "id": "small", "quantity": 6, "discount": off(100) }, { "id": "large", "quantity": 1, "discount": off(900) }],
    });
    let capped = json!({ "discount": { "percent": 15, "max_amount": 500, "currency": "USD" } });
    let uncapped = json!({ "discount": { "percent": 15 } });
    for (terms, changes, coupons, cost) in [
        (&week, json!({}), 98, json!({ "USD": 14 * 1500 })),
        (&week, json!({ "quantity": 20 }), 20, json!({ "USD": 14 * 900 + 6 * 100 })),
        (&week, json!({ "closes_at": null }), 1000, json!({ "USD": 1000 * 900 })),
        (&week, json!({ "budget": { "uses": 2 } }), 98, json!({ "USD": 1800 })),
        (&capped, json!({}), 1000, json!({ "USD": 500_000 })),
        (&capped, json!({ "budget": off(7000) }), 1000, json!({ "USD": 7000 })),
        (&uncapped, json!({ "budget": off(7000) }), 1000, json!({ "USD": 7000 })),
        (&uncapped, json!({}), 1000, Value::Null),
    ] {
        let definition = merged(merged(json!({ "id": "a", "name": "a", "quantity": 1000 }), terms.clone()), changes);
        let tried = shop.api(0).post("/v1/campaigns?dry_run=true", definition.clone()).await.expect("200");
        assert_eq!((&tried["at_most"]["coupons"], &tried["at_most"]["cost"]), (&json!(coupons), &cost), "{definition}");
        if *terms == week {
            assert_eq!(
                [&tried["next_rounds"][0], &tried["next_rounds"][3]],
                ["2040-03-04T01:00:00Z", "2040-03-05T11:00:00Z"]
            );
        }
    }
}

#[tokio::test]
async fn a_preview_finds_the_header_as_an_upload_would_and_guesses_no_column() {
    let shop = Shop::open().await;
    let preview = async |file: &'static str| {
        shop.api(0).raw(Method::POST, "/v1/previews/rows?columns=user_id,state", file.to_owned()).await.expect("200")
    };

    let titled = preview("\u{feff}Members\r\n\r\nName;User ID;STATE\r\n민지;u1;used\r\n").await;
    assert_eq!(titled["found"], json!({ "user_id": "User ID", "state": "STATE" }));
    assert_eq!(titled["rows"], json!([["민지", "u1", "used"]]));
    let bare = preview("u1001\nu1002\n").await;
    assert_eq!((&bare["has_header"], &bare["found"]), (&json!(false), &json!({ "user_id": "1" })));
    let foreign = preview("회원 목록\n이름\t아이디\n민지\tu1\n").await;
    assert_eq!((&foreign["headings"], &foreign["found"]), (&json!(["이름", "아이디"]), &json!({})));
    assert_eq!(preview("alice\nbob\n").await["found"], json!({}));
}
