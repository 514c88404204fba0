use std::io::Read;

use firstcome_rig::api::{Answer, Api, merged};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::shop::{Shop, counts, tally, texts};

/// The seats `<row>-<number>`, both from 1. An earlier row is better.
pub async fn open_hall(api: &Api, rows: usize, numbers: usize, settings: Value) {
    let seat = |row, number| json!({ "id": format!("{row}-{number}"), "row": row, "number": number, "rank": row });
    let items = Vec::from_iter((1..=rows).flat_map(|row| (1..=numbers).map(move |number| seat(row, number))));
    api.post("/v1/inventories", merged(json!({ "id": "hall", "items": items }), settings)).await.expect("201");
}

pub async fn hold(api: &Api, user: &str, wish: Value) -> Answer {
    api.post("/v1/inventories/hall/holds", merged(json!({ "user_id": user }), wish)).await
}

pub async fn step(api: &Api, hold: &Value, verb: &str, body: Value) -> Answer {
    api.post(&format!("/v1/holds/{}/{verb}", hold["id"].as_str().unwrap()), body).await
}

pub fn seats_of(hold: &Value) -> String {
    texts(hold["items"].as_array().unwrap(), "id").join(" ")
}

#[tokio::test]
async fn groups_that_all_want_the_best_are_all_seated_while_seats_fit() {
    let shop = Shop::with(2, 0).await;
    open_hall(&shop.api(0), 20, 9, json!({})).await;
    let ask =
        async |nth: usize| hold(&shop.api(nth), &format!("u{}", nth / 2), json!({ "best": { "count": 3 } })).await;

    let answers = join_all((0..200).map(ask)).await;

    assert_eq!(tally(&answers), counts([("200", 60), ("201", 60), ("409 insufficient_stock", 80)]));
    assert_eq!(shop.api(0).all("/v1/inventories/hall/holds?state=held", 25).await.len(), 60);
    shop.at_rest().await;
}

#[tokio::test]
async fn a_plan_from_a_file_has_sections_aisles_and_categories() {
    let shop = Shop::with(1, 0).await;
    let (api, file) = (shop.api(0), shop.servers.folder.path().join("plan.csv"));
    let create = async |text: &str| {
        std::fs::write(&file, text).unwrap();
        shop.run(&["inventory", "create", "hall", file.to_str().unwrap()]).await
    };
    for (text, cause) in [
        ("id,row,seat no,quantity\nA1,A,1,1\n", "`seat no`"),
        ("id,section,row,number,qty\nA1,B,A,1,0\n", "`qty`"),
        ("id,block,row,number\nA1,B,A,1\n", "`block`"),
        ("id,row,number\nA1,A,1\nA2,A,1\n", "same section, row and number"),
        ("id,row,number\nA1,A,1\nA2,A,NaN\n", "line 3: `A2` has a row and no number"),
        ("id,section,row,number\nA1,B,1,1\nA2,,,2\n", "line 3"),
        ("id,row,number,category\nA1,A,1,#N/A\n", "left behind"),
    ] {
        assert!(create(text).await.expect(1).contains(cause), "{text}");
    }
    let front = [1, 2, 3, 5, 6].map(|number| format!("A{number};Front;A;{number};VIP;1\n"));
    let back = [1, 2, 3, 4].map(|number| format!("NA{number};Back;NA;{number};R;2\n"));
    create(&format!("ID;Section;Row;Number;Category;Rank\n{}{}", front.concat(), back.concat())).await.expect(0);
    let best = async |user, best| hold(&api, user, json!({ "best": best })).await;

    best("a", json!({ "count": 1, "category": "S" })).await.expect("400 invalid_request");
    best("a", json!({ "count": 4, "section": "Front" })).await.expect("409 insufficient_stock");
    assert_eq!(seats_of(&best("a", json!({ "count": 2 })).await.expect("201")), "A5 A6");
    assert_eq!(seats_of(&best("b", json!({ "count": 2 })).await.expect("201")), "NA1 NA2");
    assert_eq!(seats_of(&best("c", json!({ "count": 4, "split": true })).await.expect("201")), "A1 A2 A3 NA3");

    let plan = api.get("/v1/inventories/hall/plan").await.expect("200");
    assert_eq!(
        plan["items"][5],
        json!({ "id": "NA1", "section": "Back", "row": "NA", "number": 1, "category": "R", "rank": 2 })
    );
    let asking = api.with("accept-encoding", "br, gzip;q=0.5");
    let map = asking.request(Method::GET, "/v1/inventories/hall/availability?section=Back").send().await.unwrap();
    let (tag, mut text) = (map.headers()["etag"].to_str().unwrap().to_owned(), String::new());
    flate2::read::GzDecoder::new(&*map.bytes().await.unwrap()).read_to_string(&mut text).unwrap();
    assert!(text.ends_with(r#"{"id":"NA4","available":1}]}"#) && !text.contains(r#""A1""#));
    asking.with("if-none-match", &tag).get("/v1/inventories/hall/availability?section=Back").await.expect("304");
    api.get("/v1/inventories/hall/availability?section=Side").await.expect("404 not_found");
}

#[tokio::test]
async fn one_of_three_seats_comes_back_once() {
    let shop = Shop::with(1, 0).await;
    let api = shop.api(0);
    open_hall(&api, 1, 4, json!({ "max_units_per_user": 3 })).await;
    let sell = async || {
        api.post("/v1/inventories/hall/sales", json!({ "user_id": "kim", "order_id": "o1", "best": { "count": 3 } }))
            .await
    };
    let sale = sell().await.expect("201");
    let refund = async |key, seat| {
        step(&api.with("idempotency-key", key), &sale, "refund", json!({ "items": [{ "id": seat }] })).await
    };

    refund("", "1-2").await.expect_problem("400 invalid_request", "Idempotency-Key");
    let kept = refund("r1", "1-2").await.expect("200");
    assert_eq!(
        (seats_of(&kept), &kept["state"], &kept["refunded_items"][0]["id"]),
        ("1-1 1-3".into(), &json!("confirmed"), &json!("1-2"))
    );
    hold(&api, "kim", json!({ "items": [{ "id": "1-2" }] })).await.expect("201");
    assert_eq!((refund("r1", "1-2").await.expect("200"), sell().await.expect("200")), (kept.clone(), kept));
    refund("r1", "1-1").await.expect("409 conflict");
    refund("r2", "1-2").await.expect("409 conflict");
    shop.at_rest().await;

    assert_eq!(step(&api, &sale, "refund", json!({})).await.expect("200")["state"], "refunded");
    let hall = shop.run(&["inventory", "edit", "hall", "--max-units-per-user", "none", "--json"]).await.json(0);
    assert_eq!((&hall["held"], &hall["sold"], &hall["max_units_per_user"]), (&json!(1), &json!(0), &Value::Null));
    api.patch("/v1/inventories/hall", json!({ "hold_seconds": 0 })).await.expect("400 invalid_request");
    shop.at_rest().await;
}

#[tokio::test]
async fn a_seat_with_a_number_cannot_be_restocked_for_two() {
    let shop = Shop::with(1, 0).await;
    open_hall(&shop.api(0), 1, 2, json!({})).await;
    let restock =
        async |quantity| shop.api(0).put("/v1/inventories/hall/items/1-1", json!({ "quantity": quantity })).await;
    restock(2).await.expect_problem("400 invalid_request", "a seat with a number");
    restock(0).await.expect("200");
}
