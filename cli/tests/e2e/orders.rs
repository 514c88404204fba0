use firstcome_common::connect::kafka::Topic;
use firstcome_rig::api::{Answer, Api, merged};
use firstcome_rig::wait;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::checkout::Held;
use crate::shop::{Shop, counts, tally, texts};

pub struct Order(pub Api, pub String);

pub fn cart() -> Value {
    json!({ "user_id": "kim", "currency": "KRW", "lines": [
        { "id": "shirt", "amount": 30_000, "quantity": 3, "tags": ["brand:acme"] },
        { "id": "socks", "amount": 10_001, "tags": ["brand:acme", "sale"] },
        { "id": "post", "amount": 3000, "tags": ["shipping"] },
    ] })
}

impl Order {
    pub fn new(api: &Api, id: impl ToString) -> Self {
        Self(api.clone(), format!("/v1/orders/{}", id.to_string()))
    }

    pub async fn put(&self, version: i64, codes: &[&str], changes: Value) -> Answer {
        self.0.put(&self.1, merged(merged(cart(), json!({ "codes": codes, "version": version })), changes)).await
    }

    pub async fn lock(&self, version: i64, codes: &[&str]) -> Answer {
        self.put(version, codes, json!({})).await
    }

    pub async fn post(&self, verb: &str, version: i64) -> Answer {
        self.0.post(&format!("{}/{verb}", self.1), json!({ "version": version })).await
    }

    pub async fn refund(&self, id: &str, units: &[(&str, i64)]) -> Answer {
        let lines = Vec::from_iter(units.iter().map(|(id, quantity)| json!({ "id": id, "quantity": quantity })));
        self.0.post(&format!("{}/refunds", self.1), json!({ "id": id, "lines": lines })).await
    }

    pub async fn until_lapsed(&self) {
        wait::until("the lapse", async || self.0.get(&self.1).await.body["state"] == "expired").await;
    }
}

pub fn numbers(rows: &Value, field: &str) -> Vec<i64> {
    rows.as_array().unwrap().iter().filter_map(|row| row[field].as_i64()).collect()
}

/// 10% of all but the postage, 5,000 off the brand, and free postage.
pub async fn three_coupons(shop: &Shop) -> [Held; 3] {
    let acme = json!({ "tags": ["brand:acme"], "except": ["sale"] });
    let ten = json!({ "discount": { "percent": 10 }, "applies_to": { "except": ["shipping"] }, "access": "users" });
    let brand = json!({ "discount": { "amount": 5000, "currency": "KRW" }, "applies_to": acme, "stack": "brand", "min_order": 30_000 });
    let post = json!({ "discount": { "percent": 100 }, "applies_to": { "tags": ["shipping"] }, "stack": "shipping" });
    [Held::new(shop, "ten", ten).await, Held::new(shop, "brand", brand).await, Held::new(shop, "post", post).await]
}

async fn state(coupon: &Held) -> Value {
    coupon.read().await.body["state"].take()
}

#[tokio::test]
async fn the_best_coupons_are_locked_redeemed_and_refunded_by_the_unit() {
    let shop = Shop::with(1, 1).await;
    let (api, [ten, brand, post]) = (shop.api(0), three_coupons(&shop).await);
    Held::new(&shop, "less", json!({ "discount": { "percent": 5 } })).await;
    Held::new(&shop, "other", json!({ "discount": { "percent": 90 }, "applies_to": { "tags": ["toys"] } })).await;
    Held::new(&shop, "large", json!({ "min_order": 40_002, "applies_to": { "tags": ["brand:acme"] } })).await;

    let ranking = api.post("/v1/users/kim/quotes", cart()).await.expect("200");
    assert_eq!(numbers(&ranking["data"], "discount"), [5000, 4000, 3000, 2150]);
    let mut refusals = texts(&ranking["data"].as_array().unwrap()[4..], "refusal");
    refusals.sort();
    assert_eq!(refusals, ["below_minimum", "not_applicable"]);
    assert_eq!(ranking["best"], json!({ "codes": [ten.1, brand.1, post.1], "discount": 12_000, "payable": 31_001 }));
    let own = api.as_user("kim").post("/v1/users/me/quotes", cart()).await.expect("200");
    assert_eq!(texts(own["data"].as_array().unwrap(), "campaign_name"), ["ten"]);
    api.as_user("lee").post("/v1/users/kim/quotes", cart()).await.expect("403 forbidden");

    let (order, codes) = (Order::new(&api, "o1"), [&*ten.1, &brand.1, &post.1]);
    let locked = order.lock(1, &codes).await.expect("201");
    assert_eq!((numbers(&locked["lines"], "discount"), &locked["payable"]), (vec![8000, 1000, 3000], &json!(31_001)));
    let again = api.post("/v1/users/kim/quotes", merged(cart(), json!({ "order_id": "o1" }))).await.body;
    assert_eq!(again["best"], ranking["best"]);
    order.refund("r0", &[("shirt", 1)]).await.expect("409 conflict");
    order.post("redeem", 1).await.expect("200");
    assert_eq!(api.all("/v1/users/kim/coupons?state=redeemed", 2).await.len(), 3);

    let first = order.refund("r1", &[("shirt", 1)]).await.expect("201");
    assert_eq!(
        (&first["amount"], order.refund("r1", &[("shirt", 1)]).await.expect("200")),
        (&json!(7333), first.clone())
    );
    order.refund("r1", &[("shirt", 2)]).await.expect_problem("409 conflict", "other lines");
    order.refund("r2", &[("socks", 1), ("shirt", 3)]).await.expect_problem("409 conflict", "2 units left");
    let printed = shop.run(&["order", "refund", "o1", "r2", "--line", "shirt=2", "--line", "post=1", "--yes"]).await;
    assert!(printed.expect(0).contains("14667"));
    assert_eq!(state(&brand).await, "redeemed");
    assert_eq!(order.refund("r3", &[("socks", 1)]).await.expect("201")["amount"], 9001);

    let ended = api.get(&order.1).await.expect("200");
    assert_eq!(
        (&ended["state"], &ended["refunded"], state(&brand).await),
        (&json!("refunded"), &json!(31_001), json!("issued"))
    );
    order.post("redeem", 1).await.expect("409 order_refunded");
    order.lock(2, &codes).await.expect("409 order_refunded");
    Order::new(&api, "o2").lock(1, &codes).await.expect("201");
    shop.at_rest().await;
}

#[tokio::test]
async fn an_order_takes_all_or_none_and_an_old_cart_never_comes_back() {
    let shop = Shop::with(1, 1).await;
    let (api, [ten, brand, post]) = (shop.api(0), three_coupons(&shop).await);
    let (order, rival) = (Order::new(&api, "o1"), Order::new(&api, "o2"));
    let half = Held::new(&shop, "half", json!({ "discount": { "percent": 50 } })).await;

    rival.lock(1, &[&post.1]).await.expect("201");
    assert_eq!(order.lock(1, &[&ten.1, &post.1]).await.expect("409 locked")["coupon"], post.1);
    order.lock(1, &[&ten.1, &half.1]).await.expect("409 not_stackable");
    order.lock(1, &[&ten.1, "NOSUCH"]).await.expect_problem("404 not_found", "NOSUCH");
    order.put(1, &[&ten.1], json!({ "user_id": "lee" })).await.expect("409 wrong_user");
    assert_eq!((state(&ten).await, api.get(&order.1).await.status), (json!("issued"), 404));

    let typed = format!("{}-{}", &ten.1[..8], &ten.1[8..]).to_lowercase();
    let first = order.lock(1, &[&typed]).await.expect("201");
    assert_eq!(order.lock(1, &[&typed]).await.expect("200"), first);
    order.lock(1, &[&half.1]).await.expect("409 conflict");
    order.lock(2, &[&half.1, &post.1]).await.expect("409 locked");
    assert_eq!(state(&ten).await, "locked");
    order.lock(3, &[&half.1, &brand.1]).await.expect("200");
    for stale in [order.lock(2, &[&ten.1]).await, order.post("redeem", 1).await, order.post("release", 2).await] {
        stale.expect("409 stale");
    }
    assert_eq!((state(&ten).await, state(&half).await), (json!("issued"), json!("locked")));

    assert_eq!(order.post("release", 4).await.expect("200")["state"], "released");
    order.lock(4, &[&half.1]).await.expect("409 stale");
    order.post("redeem", 4).await.expect("409 conflict");
    order.put(5, &[&half.1, &brand.1], json!({ "ttl_seconds": 1 })).await.expect("200");
    order.until_lapsed().await;
    rival.lock(2, &[&brand.1]).await.expect("200");
    order.post("redeem", 5).await.expect("409 locked");
    assert_eq!(state(&half).await, "issued");
    rival.lock(3, &[]).await.expect("200");
    assert_eq!(order.post("redeem", 5).await.expect("200")["discount"], 26_500);
    order.post("release", 5).await.expect("409 already_redeemed");

    let types = async || {
        let events = shop.records(Topic::Events).await;
        texts(&Vec::from_iter(events.into_iter().filter(|event| event["subject"] == "o1")), "type").join(" ")
    };
    wait::until("the events", async || types().await.ends_with("redeemed")).await;
    assert_eq!(types().await, "order.locked order.locked order.released order.locked order.redeemed");
}

#[tokio::test]
async fn an_order_id_belongs_to_one_of_the_two_ways_even_in_a_race() {
    let shop = Shop::with(2, 1).await;
    let [ten, ..] = three_coupons(&shop).await;
    ten.order("redeem", "o1").await.expect("409 not_applicable");
    let plain = Held::new(&shop, "plain", json!({})).await;

    for id in (0..20).map(|nth| format!("o{nth}")) {
        let order = Order::new(&shop.api(1), &id);
        let (single, whole) = tokio::join!(plain.order("lock", &id), order.lock(1, &[]));
        assert!([("200", "409 conflict"), ("409 conflict", "201")].contains(&(&single.gist(), &whole.gist())));
        assert_eq!(plain.order("release", &id).await.status, single.status);
    }

    let orders = Vec::from_iter((0..40).map(|nth| Order::new(&shop.api(nth), nth)));
    let codes = [&*ten.1];
    let answers = join_all(orders.iter().map(|order| order.lock(1, &codes))).await;
    assert_eq!(tally(&answers), counts([("201", 1), ("409 locked", 39)]));
}

#[tokio::test]
async fn a_bad_cart_names_its_cause() {
    let shop = Shop::with(1, 0).await;
    let order = Order::new(&shop.api(0), "o1");
    let line = |id: usize, amount: i64| json!({ "id": id, "amount": amount });
    for (change, cause) in [
        (json!({ "lines": [] }), "lines"),
        (json!({ "lines": Vec::from_iter((0..501).map(|id| line(id, 1))) }), "500"),
        (json!({ "lines": [line(1, 1), line(1, 2)] }), "twice"),
        (json!({ "lines": [line(1, -1)] }), "the line `1`"),
        (json!({ "lines": [line(1, 1 << 52), line(2, 1 << 52)] }), "sum"),
        (json!({ "lines": [{ "id": 1, "amount": 1, "quantity": 0 }] }), "quantity"),
        (json!({ "codes": vec!["A"; 11] }), "codes"),
        (json!({ "version": -1 }), "version"),
        (json!({ "ttl_seconds": 0 }), "ttl_seconds"),
    ] {
        order.put(1, &[], change).await.expect_problem("400 invalid_request", cause);
    }
    order.refund("r1", &[]).await.expect_problem("400 invalid_request", "lines");
    order.refund("r1", &[("shirt", -1)]).await.expect_problem("400 invalid_request", "quantity");
    order.post("redeem", 1).await.expect("404 not_found");
}

#[tokio::test]
async fn a_locked_order_can_change_its_currency() {
    let shop = Shop::with(1, 1).await;
    let ten = Held::new(&shop, "ten", json!({ "discount": { "percent": 10 } })).await;
    let order = Order::new(&shop.api(0), "o");
    order.lock(1, &[&ten.1]).await.expect("201");
    assert_eq!(order.put(2, &[&ten.1], json!({ "currency": "EUR" })).await.expect("200")["currency"], "EUR");
    assert_eq!(ten.read().await.body["currency"], "EUR");
}
