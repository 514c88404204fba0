//! Rounds, tiers and eligibility. The gate's clock is set by hand, so a week takes seconds.

use std::collections::BTreeMap;

use firstcome_common::time::{self, Time};
use firstcome_rig::api::{Answer, Api, token};
use firstcome_rig::clock::WrongClock;
use firstcome_rig::{servers, wait};
use firstcome_stack::Redis;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::shop::{Shop, counts, tally, texts};

/// The sale week of the docs, moved to years that are still to come and with a hundredth of its coupons.
pub struct SaleWeek {
    pub shop: Shop,
    clock: WrongClock,
    _redis: (Redis, tempfile::TempDir),
}

impl SaleWeek {
    pub async fn open(workers: usize) -> Self {
        let (folder, clock) = (servers::scratch_folder(), WrongClock::ahead_by(0));
        let mut redis = Redis::start(&folder.path().join("redis"), None, "").unwrap();
        clock.impose_on(&mut redis.process);
        let mut shop = Shop::unmigrated().await;
        shop.settings.redis_url = redis.url();
        let shop = shop.start(2, workers).await;
        let page = include_str!("../../../docs/sale-week.md").split("```json").nth(1).unwrap();
        let mut week: Value = serde_json::from_str(&page.split("```").next().unwrap().replace("2030", "2058")).unwrap();
        for tier in week["tiers"].as_array_mut().unwrap() {
            tier["quantity"] = (tier["quantity"].as_i64().unwrap() / 100).into();
        }
        let file = folder.path().join("week.json");
        std::fs::write(&file, week.to_string()).unwrap();
        shop.run(&["campaign", "apply", "-f", file.to_str().unwrap()]).await.expect(0);
        Self { shop, clock, _redis: (redis, folder) }
    }

    /// In Seoul, on a day of March.
    pub fn set(&self, day: u32, clock: &str) {
        self.clock.set_ahead(at(day, clock).timestamp() + 1 - time::now().timestamp());
    }

    pub async fn claim(&self, user: usize, body: Value) -> Answer {
        let api = member(&self.shop.api(user), &format!("u{user}"), json!(["blue", "gold"]));
        let ask = async || Some(api.post("/v1/campaigns/sale-week/claims", body.clone()).await);
        wait::for_some("a final answer", async || ask().await.filter(|answer| !answer.says_repeat())).await
    }

    pub async fn race(&self, users: std::ops::Range<usize>) -> BTreeMap<String, usize> {
        let claims = users.map(|user| self.claim(user, json!({ "tier": (["ten", "twenty", "half"][user % 3]) })));
        tally(&join_all(claims).await)
    }
}

fn at(day: u32, clock: &str) -> Time {
    format!("2058-03-{day:02}T{clock}:00+09:00").parse().unwrap()
}

fn member(api: &Api, user: &str, grade: Value) -> Api {
    api.as_bearer(&token(&json!({ "sub": user, "exp": 4_000_000_000_u64, "grade": grade })))
}

#[tokio::test]
async fn the_sale_week_is_exact_through_a_flush_and_across_a_rounds_end() {
    let week = SaleWeek::open(1).await;
    let (shop, api) = (&week.shop, week.shop.api(0));
    let status = async || api.as_nobody().get("/v1/campaigns/sale-week/status").await.expect("200");
    week.claim(0, json!({ "tier": "half" })).await.expect("409 not_open");
    assert_eq!(
        (&status().await["state"], &status().await["next_round_at"]),
        (&json!("scheduled"), &json!(at(4, "10:00")))
    );

    week.set(4, "10:00");
    assert_eq!(week.race(0..6).await, counts([("202 accepted", 5), ("409 sold_out", 1)]));
    shop.lose_gates().await;
    assert_eq!(week.race(6..60).await, counts([("202 accepted", 5), ("409 sold_out", 49)]));
    assert_eq!((&status().await["state"], &status().await["tiers"][0]["left"]), (&json!("sold_out"), &json!(false)));

    week.set(4, "20:00");
    let ended = json!({ "tier": "half", "round": at(4, "10:00") });
    let repeat = week.claim(0, ended.clone()).await;
    assert_eq!(
        (repeat.status, &repeat.body["tier"], &repeat.body["round"]),
        (200, &json!("ten"), &json!(at(4, "10:00")))
    );
    assert_eq!(week.claim(0, json!({ "tier": "half" })).await.body["id"], repeat.body["id"], "one a day");
    week.claim(99, ended).await.expect("409 round_over");
    week.claim(99, json!({ "tier": "half", "round": at(5, "10:00") })).await.expect("409 not_open");
    week.claim(99, json!({ "tier": "half", "round": at(5, "10:01") }))
        .await
        .expect_problem("400 invalid_request", "no round");
    assert_eq!(week.race(60..120).await, counts([("202 accepted", 10), ("409 sold_out", 50)]));

    for (day, answer) in [(5, "202 accepted"), (6, "202 accepted"), (7, "409 user_limit")] {
        week.set(day, "10:00");
        week.claim(0, json!({ "tier": "half" })).await.expect(answer);
    }
    shop.holders("sale-week", 22).await;
    let rounds = api.all("/v1/campaigns/sale-week/rounds", 5).await;
    let issued = Vec::from_iter(rounds.iter().map(|round| round["issued"].as_i64().unwrap()));
    assert_eq!((&issued[..], &rounds[0]["quantity"]), (&[10, 10, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0][..], &json!(10)));
    let wallet = api.all("/v1/users/u0/coupons", 2).await;
    assert_eq!(
        (texts(&wallet, "tier").join(" "), &wallet[1]["offer"]["percent"]),
        ("ten half half".into(), &json!(50))
    );
    assert_eq!(texts(&api.all("/v1/users/u0/claims", 1).await, "tier").join(" "), "ten half half");
    api.patch("/v1/campaigns/sale-week", json!({ "opens_at": at(5, "00:00") })).await.expect("409 conflict");
    week.set(11, "00:00");
    week.claim(99, json!({ "tier": "ten" })).await.expect("409 closed");
}

#[tokio::test]
async fn rounds_open_without_a_worker_and_a_sell_out_ends_with_its_round() {
    let week = SaleWeek::open(0).await;
    week.set(4, "10:00");
    let (meta, mut next) = (week.shop.gate_key("sale-week", "meta"), 0);
    wait::until("a sold-out period", async || {
        next += 300;
        week.race(next - 300..next).await;
        week.shop.redis::<i64>(&["HGET", &meta, "promised_until"]).await > 0
    })
    .await;

    week.set(4, "20:00");

    week.claim(next, json!({ "tier": "half", "round": at(4, "20:00") })).await.expect("202 accepted");
    let claims = week.shop.api(0).all(&format!("/v1/users/u{next}/claims"), 9).await;
    assert_eq!((&claims[0]["round"], &claims[0]["tier"]), (&json!(at(4, "20:00")), &json!("half")));
}

#[tokio::test]
async fn only_a_token_that_fits_can_win_and_a_key_vouches() {
    let shop = Shop::with(1, 1).await;
    let (api, path) = (shop.api(0), "/v1/campaigns/club/claims");
    api.campaign("club", 5, json!({ "access": "users", "eligible": { "grade": ["vip", "7"] } })).await;

    for grade in [json!("VIP"), json!(null), json!(["blue"]), json!({ "vip": true })] {
        member(&api, "kim", grade).post(path, json!({})).await.expect("403 not_eligible");
    }
    member(&api, "kim", json!("vip")).post(path, json!({})).await.expect("202 accepted");
    member(&api, "lee", json!(7)).post(path, json!({})).await.expect("202 accepted");
    api.claim("club", "park").await.expect("202 accepted");

    assert_eq!(api.as_user("kim").post(path, json!({})).await.status, 200);
}

#[tokio::test]
async fn the_ledger_holds_each_tier_to_its_quantity_and_a_refused_place_returns_to_its_own() {
    let shop = Shop::with(1, 1).await;
    let api = shop.api(0);
    shop.refuse_coupons_where("NEW.user_id = 'refused'").await;
    api.campaign("tiers", 99, json!({ "tiers": [{ "id": "a", "quantity": 1 }, { "id": "b", "quantity": 3 }] })).await;
    let claim = async |user: &str, tier: Value| {
        api.waiting().post("/v1/campaigns/tiers/claims", json!({ "user_id": user, "tier": tier })).await
    };
    claim("kim", json!(null)).await.expect_problem("400 invalid_request", "tier is required");
    claim("refused", json!("a")).await.expect("409 refused");
    claim("kim", json!("a")).await.expect("201 issued");
    claim("lee", json!("a")).await.expect("409 sold_out");

    shop.redis::<()>(&["HSET", &shop.gate_key("tiers", "meta"), "taken::a", "0"]).await;
    assert!(shop.run(&["audit"]).await.expect(1).contains("places in"));
    claim("lee", json!("a")).await.expect_problem("409 refused", "over_limit");

    let grant = async |query: &str, body: Value| {
        api.raw(Method::PUT, &format!("/v1/campaigns/tiers/grants/g{query}"), body.to_string()).await
    };
    grant("", json!({ "user_ids": ["x"] })).await.expect_problem("400 invalid_request", "tier is required");
    grant("", json!({ "user_ids": ["w", "x", "y", "z"], "tier": "b" })).await.expect("409 insufficient_stock");
    grant("?tier=b", json!({ "user_ids": ["kim", "y", "z"] })).await.expect("202");
    shop.holders("tiers", 3).await;
    assert_eq!(shop.texts("SELECT tier FROM coupons ORDER BY user_id").await, ["a", "b", "b"]);
}

#[tokio::test]
async fn unsound_rounds_and_tiers_are_refused_by_name() {
    let api = &Shop::with(1, 0).await;
    let (api, tiers) = (api.api(0), json!([{ "id": "a", "quantity": 1 }]));
    let rounds = |more| firstcome_rig::api::merged(json!({ "at": ["10:00"], "quantity": 1 }), more);
    for (fields, cause) in [
        (json!({ "rounds": rounds(json!({})), "time_zone": null }), "time_zone"),
        (json!({ "rounds": rounds(json!({ "at": ["24:00"] })) }), "time of day"),
        (json!({ "rounds": rounds(json!({ "at": ["9:00", "09:00:00"] })) }), "twice"),
        (json!({ "rounds": rounds(json!({ "quantity": null })) }), "rounds.quantity is required"),
        (json!({ "rounds": rounds(json!({})), "tiers": tiers }), "leave out rounds.quantity"),
        (
            json!({ "rounds": rounds(json!({})), "opens_at": "2058-01-01T11:00:00Z", "closes_at": "2058-01-01T12:00:00Z" }),
            "first round",
        ),
        (json!({ "tiers": tiers, "admission": "leased", "per_user_limit": null }), "leased"),
        (json!({ "tiers": [{ "id": "a", "quantity": 1, "discount": { "amount": 5 } }] }), "`a`: discount.currency"),
        (json!({ "tiers": tiers, "codes": { "source": "bearer" } }), "bearer"),
        (json!({ "eligible": { "grade": [] } }), "eligible.grade"),
    ] {
        let body =
            firstcome_rig::api::merged(json!({ "id": "x", "name": "x", "quantity": 5, "time_zone": "UTC" }), fields);
        api.post("/v1/campaigns", body).await.expect_problem("400 invalid_request", cause);
    }
}
