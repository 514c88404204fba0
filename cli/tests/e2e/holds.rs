//! Holds and sales.

use std::collections::BTreeSet;

use firstcome_common::connect::kafka::Topic;
use firstcome_rig::api::{Answer, Api, merged};
use firstcome_rig::wait;
use firstcome_stack::Signal;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::shop::{Shop, counts, tally};

/// The inventory `hall`, through one gateway. An item is named as `A1`, or as `shoe*3`.
pub struct Shelf(pub Api);

pub fn lines(items: &[&str]) -> Value {
    let line = |item: &&str| {
        let (id, quantity) = item.split_once('*').unwrap_or((item, "1"));
        json!({ "id": id, "quantity": quantity.parse::<i64>().unwrap() })
    };
    items.iter().map(line).collect()
}

pub async fn act(api: &Api, hold: &Value, verb: &str, body: Value) -> Answer {
    api.post(&format!("/v1/holds/{}/{verb}", hold["id"].as_str().unwrap()), body).await
}

impl Shelf {
    pub async fn stocked(shop: &Shop, items: &[&str], rules: Value) -> Self {
        shop.api(0)
            .post("/v1/inventories", merged(json!({ "id": "hall", "items": lines(items) }), rules))
            .await
            .expect("201");
        Self(shop.api(0))
    }

    pub async fn seats(shop: &Shop, rules: Value) -> Self {
        Self::stocked(shop, &["A1", "A2", "A3", "A4", "A5", "A6"], rules).await
    }

    pub async fn hold(&self, user: &str, items: &[&str]) -> Answer {
        self.0.post("/v1/inventories/hall/holds", json!({ "user_id": user, "items": lines(items) })).await
    }

    pub async fn sell(&self, user: &str, items: &[&str], order: &str) -> Answer {
        self.0
            .post("/v1/inventories/hall/sales", json!({ "user_id": user, "items": lines(items), "order_id": order }))
            .await
    }

    /// Available, held and sold.
    pub async fn counts(&self, item: &str) -> [i64; 3] {
        let item = self.0.get(&format!("/v1/inventories/hall/items/{item}")).await.expect("200");
        ["available", "held", "sold"].map(|field| item[field].as_i64().unwrap())
    }

    pub async fn sees_expire(&self, hold: &Value) {
        let path = format!("/v1/holds/{}", hold["id"].as_str().unwrap());
        wait::until("the deadline", async || self.0.get(&path).await.body["state"] == "expired").await;
    }
}

#[tokio::test]
async fn of_two_holds_that_do_not_both_fit_one_is_refused() {
    let shop = Shop::open().await;
    let (first, second) = (Shelf::stocked(&shop, &["shoe*5"], json!({})).await, Shelf(shop.api(1)));

    let (kim, lee) = tokio::join!(first.hold("kim", &["shoe*3"]), second.hold("lee", &["shoe*3"]));

    assert_eq!(tally([&kim, &lee]), counts([("201", 1), ("409 insufficient_stock", 1)]));
    second.hold("park", &["shoe*2"]).await.expect("201");
    assert_eq!(first.counts("shoe").await, [0, 5, 0]);
    shop.at_rest().await;
}

#[tokio::test]
async fn lines_in_opposite_orders_never_deadlock() {
    let shop = Shop::open().await;
    let hall = Shelf::stocked(&shop, &["X*200", "Y*200", "A1", "A2"], json!({})).await;
    let race = async |users: usize, [a, b]: [&'static str; 2]| {
        let hold = async |user: usize| {
            Shelf(shop.api(user)).hold(&format!("u{user}"), &if user < users / 2 { [a, b] } else { [b, a] }).await
        };
        tally(&join_all((0..users).map(hold)).await)
    };

    assert_eq!(race(200, ["X", "Y"]).await, counts([("201", 200)]));
    assert_eq!(race(2, ["A1", "A2"]).await, counts([("201", 1), ("409 insufficient_stock", 1)]));
    assert_eq!([hall.counts("Y").await, hall.counts("A2").await], [[0, 200, 0], [0, 1, 0]]);
}

#[tokio::test]
async fn a_crowd_gets_each_seat_once_and_its_winners_can_ask_again() {
    let shop = Shop::open().await;
    let seats: Vec<_> = (0..60).map(|number| format!("S{number}")).collect();
    let seats: Vec<_> = seats.iter().map(String::as_str).collect();
    let hall = Shelf::stocked(&shop, &seats, json!({ "access": "users" })).await;
    let ask = async |user: usize, gateway| {
        let name = format!("u{user}");
        Shelf(shop.api(gateway).as_user(&name)).hold(&name, &seats[user * 7 % 56..][..1 + user % 4]).await
    };

    let answers = join_all((0..400).map(|user| ask(user, user))).await;

    let mut taken = BTreeSet::new();
    for (user, answer) in
        answers.into_iter().enumerate().filter(|(_, answer)| answer.gist() != "409 insufficient_stock")
    {
        let hold = answer.expect("201");
        assert_eq!(hold["items"].as_array().unwrap().len(), 1 + user % 4);
        assert!(hold["items"].as_array().unwrap().iter().all(|line| taken.insert(line["id"].to_string())));
        assert_eq!(ask(user, user + 1).await.expect("200"), hold);
    }
    assert_eq!(hall.0.get("/v1/inventories/hall").await.expect("200")["held"], taken.len());
    shop.at_rest().await;
}

#[tokio::test]
async fn holds_and_sales_outlast_a_killed_gateway_and_a_flushed_redis() {
    let mut shop = Shop::open().await;
    let hall = Shelf::seats(&shop, json!({})).await;
    hall.sell("kim", &["A4"], "o1").await.expect("201");
    let held = hall.hold("lee", &["A1"]).await.expect("201");

    shop.gateways[0].process.stop(Signal::SIGKILL);
    shop.lose_gates().await;

    let other = Shelf(shop.api(1));
    assert_eq!(
        other.hold("park", &["A3", "A4", "A5", "A6"]).await.expect("409 insufficient_stock")["items"],
        json!(["A4"])
    );
    assert_eq!([other.counts("A5").await, other.counts("A6").await], [[1, 0, 0]; 2]);
    assert_eq!(act(&other.0, &held, "confirm", json!({ "order_id": "o2" })).await.expect("200")["state"], "confirmed");
}

#[tokio::test]
async fn units_come_back_once_however_often_they_are_returned() {
    let shop = Shop::open().await;
    let hall = Shelf::stocked(&shop, &["shoe*100"], json!({ "hold_seconds": 1 })).await;
    let sales = join_all((0..3).map(async |turn| Shelf(shop.api(turn)).sell("kim", &["shoe*3"], "o1").await)).await;
    assert_eq!((tally(&sales), hall.counts("shoe").await), (counts([("200", 2), ("201", 1)]), [97, 0, 3]));
    hall.sell("kim", &["shoe*4"], "o1").await.expect_problem("409 conflict", "order");

    let refunds =
        join_all((0..10).map(async |turn| act(&shop.api(turn), &sales[0].body, "refund", json!({})).await)).await;
    assert_eq!((tally(&refunds), hall.counts("shoe").await), (counts([("200", 10)]), [100, 0, 0]));
    assert_eq!(hall.sell("kim", &["shoe*3"], "o1").await.expect("200")["state"], "refunded");

    let held = hall.hold("lee", &["shoe*2"]).await.expect("201");
    hall.sees_expire(&held).await;
    act(&hall.0, &held, "release", json!({})).await.expect("409 hold_expired");
    assert_eq!(hall.counts("shoe").await, [100, 0, 0]);
}

#[tokio::test]
async fn a_late_payment_never_touches_the_next_buyer_although_no_worker_runs() {
    let shop = Shop::with(2, 0).await;
    let hall = Shelf::seats(&shop, json!({ "hold_seconds": 4 })).await;
    let (late, lucky) = (hall.hold("a", &["A1"]).await.expect("201"), hall.hold("c", &["A2"]).await.expect("201"));
    hall.sees_expire(&lucky).await;

    let next = Shelf(shop.api(1)).sell("b", &["A1"], "o2").await.expect("201");

    act(&hall.0, &late, "confirm", json!({ "order_id": "o1" })).await.expect("409 hold_expired");
    act(&hall.0, &late, "release", json!({})).await.expect("409 hold_expired");
    hall.sell("a", &["A1"], "o1").await.expect("409 insufficient_stock");
    act(&hall.0, &hall.hold("c", &["A3"]).await.expect("201"), "confirm", json!({ "order_id": "o3" }))
        .await
        .expect("200");
    hall.sell("c", &["A2"], "o3").await.expect("201");
    assert_eq!(hall.0.all("/v1/users/b/holds", 1).await, [next]);
    assert_eq!(hall.counts("A1").await, [0, 0, 1]);
}

#[tokio::test]
async fn a_hold_ends_once_and_is_extended_only_so_far() {
    let shop = Shop::with(1, 1).await;
    let hall = Shelf::seats(&shop, json!({ "hold_seconds": 100, "max_hold_seconds": 250 })).await;
    let lasts = |hold: Value| {
        let time = |field: &str| hold[field].as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap();
        (time("expires_at") - time("created_at")).num_seconds()
    };
    let (paid, dropped) =
        (hall.hold("kim", &["A1"]).await.expect("201"), hall.hold("kim", &["A2"]).await.expect("201"));
    for (key, seconds) in [("a", 160), ("a", 160), ("b", 220), ("a", 220), ("c", 250), ("d", 250)] {
        assert_eq!(
            lasts(
                act(&hall.0.with("idempotency-key", key), &paid, "extend", json!({ "seconds": 60 }))
                    .await
                    .expect("200")
            ),
            seconds
        );
    }

    for (hold, verb, body, answer) in [
        (&paid, "refund", json!({}), "409 conflict"),
        (&paid, "confirm", json!({ "order_id": "o1" }), "200"),
        (&paid, "confirm", json!({ "order_id": "o1" }), "200"),
        (&paid, "confirm", json!({ "order_id": "o2" }), "409 hold_ended"),
        (&paid, "release", json!({}), "409 hold_ended"),
        (&paid, "refund", json!({ "order_id": "o2" }), "409 conflict"),
        (&dropped, "release", json!({}), "200"),
        (&dropped, "release", json!({}), "200"),
        (&dropped, "confirm", json!({ "order_id": "o3" }), "409 hold_ended"),
        (&dropped, "extend", json!({ "seconds": 1 }), "409 hold_ended"),
    ] {
        assert_eq!(act(&hall.0, hold, verb, body).await.gist(), answer, "{verb}");
    }

    let kinds = wait::for_some("the events", async || {
        let events = shop.records(Topic::Events).await;
        let kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap().to_owned()).collect();
        Some(kinds).filter(|kinds| kinds.contains(&"hold.released".into()))
    });
    let expected = "inventory.created hold.created hold.created hold.extended hold.extended hold.extended \
        hold.confirmed hold.released";
    assert_eq!(kinds.await.join(" "), expected);
}

#[tokio::test]
async fn a_user_holds_four_seats_once_and_touches_nobody_elses() {
    let shop = Shop::with(1, 0).await;
    let hall = Shelf::seats(&shop, json!({ "access": "users", "max_units_per_user": 5 })).await;
    let (kim, lee) = (Shelf(hall.0.as_user("kim")), hall.0.as_user("lee"));

    kim.hold("kim", &["A1", "A2", "A3", "A4", "A5"]).await.expect_problem("409 hold_limit", "4 units");
    let held = kim.hold("kim", &["A1", "A2", "A3", "A4"]).await.expect("201");
    kim.hold("kim", &["A5"]).await.expect_problem("409 hold_limit", "live holds");
    assert_eq!(
        Shelf(kim.0.with("idempotency-key", "new")).hold("kim", &["A4", "A3", "A2", "A1"]).await.expect("200"),
        held
    );
    kim.hold("lee", &["A5"]).await.expect("403 forbidden");
    kim.sell("kim", &["A5"], "o1").await.expect("403 forbidden");
    act(&kim.0, &held, "confirm", json!({ "order_id": "o1" })).await.expect("403 forbidden");
    act(&lee, &held, "release", json!({})).await.expect("404 not_found");
    lee.get(&format!("/v1/holds/{}", held["id"].as_str().unwrap())).await.expect("404 not_found");
    assert_eq!(kim.0.all("/v1/users/me/holds", 10).await, std::slice::from_ref(&held));

    act(&hall.0, &held, "confirm", json!({ "order_id": "o1" })).await.expect("200");
    kim.hold("kim", &["A5", "A6"]).await.expect("409 user_limit");
    act(&kim.0, &kim.hold("kim", &["A5"]).await.expect("201"), "release", json!({})).await.expect("200");
    hall.0.raw(Method::PUT, "/v1/blocked-users/kim", "").await.expect("200");
    kim.hold("kim", &["A5"]).await.expect("403 blocked");
}

#[tokio::test]
async fn a_key_tells_a_repeat_from_a_second_hold_of_the_same_lines() {
    let shop = Shop::with(1, 0).await;
    let hall = Shelf::stocked(&shop, &["shoe*9"], json!({})).await;
    let keyed = |key| Shelf(hall.0.with("idempotency-key", key));

    let first = keyed("a").hold("kim", &["shoe"]).await.expect("201");
    keyed("b").hold("kim", &["shoe"]).await.expect("201");
    act(&hall.0, &first, "release", json!({})).await.expect("200");

    assert_eq!(keyed("a").hold("kim", &["shoe"]).await.expect("200")["state"], "released");
    keyed("a").hold("kim", &["shoe*2"]).await.expect_problem("409 conflict", "Idempotency-Key");
    assert_eq!(hall.counts("shoe").await, [8, 1, 0]);
}

#[tokio::test]
async fn bad_lines_are_refused_by_name_and_take_nothing() {
    let shop = Shop::with(1, 0).await;
    let hall = Shelf::stocked(&shop, &["shoe*5", "hat"], json!({})).await;

    for (items, cause) in [
        (&["shoe", "boot"][..], "no item `boot`"),
        (&[], "number of items"),
        (&["shoe", "hat", "shoe"], "`shoe` is listed twice"),
        (&["hat", "shoe*0"], "quantity of `shoe`"),
        (&["shoe*-1"], "quantity of `shoe`"),
        (&["shoe*9223372036854775807", "hat*9223372036854775807"], "quantity of `hat`"),
        (&[" "], "item id is empty"),
    ] {
        hall.hold("kim", items).await.expect_problem("400 invalid_request", cause);
    }
    Shelf(hall.0.as_user("kim")).hold("kim", &["hat"]).await.expect("403 forbidden");
    for id in ["hall.0", "nothing", "other.0"] {
        act(&hall.0, &json!({ "id": id }), "release", json!({})).await.expect("404 not_found");
    }
    assert_eq!([hall.counts("shoe").await, hall.counts("hat").await], [[5, 0, 0], [1, 0, 0]]);
}
