//! Defining, steering and reading inventories.

use firstcome_rig::{servers, wait};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::holds::{Shelf, act, lines};
use crate::shop::{Shop, counts, tally};

#[tokio::test]
async fn creating_again_is_harmless_and_a_bad_definition_stores_nothing() {
    let shop = Shop::with(1, 0).await;
    let create = async |body: Value| shop.api(0).post("/v1/inventories", body).await;

    for (items, extra, cause) in [
        (lines(&["A1", "A1"]), json!({}), "listed twice"),
        (lines(&["A1*-1"]), json!({}), "quantity of `A1`"),
        (lines(&["A1"]), json!({ "hold_seconds": 0 }), "hold_seconds"),
        (lines(&["A1"]), json!({ "hold_seconds": 9, "max_hold_seconds": 5 }), "hold_seconds"),
        (lines(&["A1"]), json!({ "closes_at": "2020-01-01T00:00:00Z" }), "closes_at"),
    ] {
        let body = firstcome_rig::api::merged(json!({ "id": "hall", "items": items }), extra);
        create(body).await.expect_problem("400 invalid_request", cause);
    }

    let made = create(json!({ "id": "hall", "items": lines(&["A1", "A2"]) })).await.expect("201");
    assert_eq!(create(json!({ "id": "hall", "items": lines(&["A2", "A1"]) })).await.expect("200"), made);
    create(json!({ "id": "hall", "items": lines(&["A1"]) })).await.expect("409 conflict");
    create(json!({ "id": "later", "items": lines(&["A1"]), "opens_at": "2999-01-01T00:00:00Z" })).await.expect("201");
    let early = json!({ "user_id": "kim", "items": lines(&["A1"]) });
    shop.api(0).post("/v1/inventories/later/holds", early).await.expect("409 not_open");
    assert_eq!(shop.api(0).all("/v1/inventories", 1).await.len(), 2);
}

#[tokio::test]
async fn a_restock_or_a_pause_is_in_force_at_once_on_every_gateway() {
    let shop = Shop::open().await;
    let (hall, other) = (Shelf::stocked(&shop, &["shoe*20"], json!({})).await, Shelf(shop.api(1)));
    let restock = async |quantity| {
        hall.0.raw(Method::PUT, "/v1/inventories/hall/items/shoe", json!({ "quantity": quantity }).to_string()).await
    };
    let sell = async |users: std::ops::Range<usize>| {
        tally(
            &join_all(users.map(async |user| other.sell(&format!("u{user}"), &["shoe"], &format!("o{user}")).await))
                .await,
        )
    };
    assert_eq!(sell(0..50).await, counts([("201", 20), ("409 insufficient_stock", 30)]));

    restock(19).await.expect_problem("409 conflict", "20 sold");
    assert_eq!(restock(30).await.expect("200")["available"], 10);
    hall.0.post("/v1/inventories/hall/pause", json!({})).await.expect("200");
    assert_eq!(sell(50..52).await, counts([("409 paused", 2)]));
    hall.0.post("/v1/inventories/hall/resume", json!({})).await.expect("200");

    assert_eq!(sell(50..100).await, counts([("201", 10), ("409 insufficient_stock", 40)]));
}

#[tokio::test]
async fn the_seat_map_is_public_and_its_tag_follows_every_change() {
    let shop = Shop::with(2, 0).await;
    let hall = Shelf::stocked(&shop, &["A1", "A2"], json!({ "access": "users", "hold_seconds": 4 })).await;
    let (public, path) = (shop.api(1).as_nobody(), "/v1/inventories/hall/availability");
    let map = |a1: i64, a2: i64| json!([{ "id": "A1", "available": a1 }, { "id": "A2", "available": a2 }]);
    let first = public.get(path).await;
    let tag = first.headers["etag"].to_str().unwrap().to_owned();
    assert_eq!(
        (&first.body["items"], first.headers["cache-control"].to_str().unwrap()),
        (&map(1, 1), "public, max-age=1")
    );
    hall.0.with("if-none-match", &format!("W/{tag}")).get(path).await.expect("304");

    let paid = hall.hold("kim", &["A1"]).await.expect("201");
    act(&hall.0, &paid, "confirm", json!({ "order_id": "o1" })).await.expect("200");
    hall.hold("lee", &["A2"]).await.expect("201");

    assert_eq!(public.with("if-none-match", &tag).get(path).await.expect("200")["items"], map(0, 0));
    wait::until("the expiry to show", async || public.get(path).await.body["items"] == map(0, 1)).await;
    hall.0.post("/v1/inventories", json!({ "id": "private", "items": lines(&["A1"]) })).await.expect("201");
    public.get("/v1/inventories/private/availability").await.expect("404 not_found");
}

#[tokio::test]
async fn the_audit_names_an_item_whose_counts_are_wrong() {
    let shop = Shop::with(1, 0).await;
    Shelf::seats(&shop, json!({})).await.sell("kim", &["A2"], "o1").await.expect("201");
    shop.run(&["audit", "--inventory", "hall"]).await.expect(0);

    shop.execute("UPDATE items SET sold = 0").await;

    assert_eq!(shop.run(&["audit", "--json"]).await.json(1)["inventories"][0]["wrong_items"], json!(["A2"]));
}

#[tokio::test]
async fn an_operator_creates_an_inventory_from_a_spreadsheet() {
    let (shop, folder) = (Shop::with(1, 0).await, servers::scratch_folder());
    let create = async |id: &str, text: &str| {
        let file = folder.path().join(id);
        std::fs::write(&file, text).unwrap();
        shop.run(&["inventory", "create", id, file.to_str().unwrap()]).await
    };

    create("stock", "\u{feff}Spring stock;;\r\nName;ID;Quantity\r\nShoe;007;1,200\r\n;;\r\nHat;=1;3.00\r\n")
        .await
        .expect(0);
    create("seats", "A1\nA2\n").await.expect(0);

    let export = shop.run(&["inventory", "export", "stock"]).await.expect(0);
    assert_eq!(
        export,
        "id,quantity,held,sold,available,section,row,number,category,rank\r\n007,1200,0,0,1200,,,,,\r\n'=1,3,0,0,3,,,,,\r\n"
    );
    assert_eq!(shop.run(&["inventory", "show", "seats", "--json"]).await.json(0)["available"], 2);
    for (text, cause) in [
        ("id,qty\nA1,5\n", "no column `quantity`"),
        ("id,quantity\nA1,1\nA2,1.5\n", "line 3: `1.5` is not a whole number"),
        ("id,quantity\nA1,1.000\n", "line 2"),
        ("id,quantity\nA1,1\nA1,2\n", "line 3: `A1` is listed twice"),
    ] {
        assert!(create("bad", text).await.expect(1).contains(cause), "{text}");
    }
    assert_eq!(shop.run(&["inventory", "list", "--json"]).await.json(0).as_array().unwrap().len(), 2);
}
