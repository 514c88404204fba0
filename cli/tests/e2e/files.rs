//! Files as shops export them, through the API and the commands.

use firstcome_rig::api::{Answer, Api};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::codes::import;
use crate::shop::{Shop, texts};

async fn send(api: &Api, job: &str, file: &'static str) -> Answer {
    api.raw(Method::PUT, &format!("/v1/campaigns/sorry/grants/{job}"), file).await
}

async fn audience(api: &Api, job: &str) -> Vec<String> {
    texts(&api.all(&format!("/v1/campaigns/sorry/grants/{job}/results"), 100).await, "user_id")
}

async fn shop() -> (Shop, Api) {
    let shop = Shop::with(1, 0).await;
    shop.api(0).campaign("sorry", 100, json!({})).await;
    shop.api(0).campaign("pool", 100, json!({ "codes": { "source": "pool" } })).await;
    let api = shop.api(0);
    (shop, api)
}

async fn run_on(shop: &Shop, content: &str, command: &[&str]) -> Value {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    shop.run(&[command, &[file.path().to_str().unwrap(), "--json"]].concat()).await.json(0)
}

#[tokio::test]
async fn a_quote_left_open_is_refused_by_its_line() {
    let (_shop, api) = shop().await;

    let stray = "user_id,name\nu1,\"Ace\nu2,Bo\nu3,\"Cy Lee\"\nu4,Di\n";
    send(&api, "stray", stray).await.expect_problem("400 invalid_request", "line 2");
    send(&api, "cut", "user_id\n\"u100\"\n\"u10").await.expect_problem("400 invalid_request", "line 3");

    assert!(api.all("/v1/campaigns/sorry/grants", 10).await.is_empty());
}

#[tokio::test]
async fn a_quoted_cell_may_end_in_a_line_break() {
    let (_shop, api) = shop().await;

    send(&api, "notes", "user_id,note\nu1,\"one\ntwo\n\"\nu2,\n").await.expect("202");

    assert_eq!(audience(&api, "notes").await, ["u1", "u2"]);
}

#[tokio::test]
async fn an_unknown_heading_never_becomes_a_code_or_a_user() {
    let (shop, api) = shop().await;

    import(&api, "pool", "CouponCode\nSAVE7K\nSAVE8K\n").await.expect_problem("400 invalid_request", "`CouponCode`");
    send(&api, "mail", "E-mail\nkim@shop.example\n").await.expect_problem("400 invalid_request", "--no-header");

    assert_eq!(shop.number("SELECT count(*) FROM pool_codes").await, 0);
    send(&api.with("content-type", "text/csv; header=absent"), "names", "kim\nlee\n").await.expect("202");
    assert_eq!(audience(&api, "names").await, ["kim", "lee"]);
    assert_eq!(run_on(&shop, "SAVE\nMORE\n", &["coupon", "import", "pool", "--no-header"]).await["added"], 2);
}

#[tokio::test]
async fn an_apostrophe_that_keeps_a_number_text_is_no_part_of_it() {
    let (_shop, api) = shop().await;

    send(&api, "shopify", "user_id,name\n'7000000000101,Kim\n").await.expect("202");

    assert_eq!(audience(&api, "shopify").await, ["7000000000101"]);
}

#[tokio::test]
async fn invisible_marks_around_a_value_or_a_header_count_for_nothing() {
    let (_shop, api) = shop().await;

    send(&api, "csv", "\u{200b}user_id\u{200e},name\n\u{200e}u1\u{200b},Kim\n").await.expect("202");
    send(&api, "json", "{\"user_ids\":[\"\u{202a}u1\u{202c}\",\"u1\"]}").await.expect("202");

    assert_eq!([audience(&api, "csv").await, audience(&api, "json").await], [["u1"]; 2]);
}

#[tokio::test]
async fn a_column_of_any_name_can_be_chosen() {
    let (shop, api) = shop().await;
    let members = "Name,Email Address\nKim,kim@shop.example\n";

    send(&api, "http?column=Email%20Address", members).await.expect("202");
    run_on(
        &shop,
        members,
        &["grant", "send", "sorry", "cli", "--column", "Email Address", "--no-wait", "-y", "--file"],
    )
    .await;

    assert_eq!([audience(&api, "http").await, audience(&api, "cli").await], [["kim@shop.example"]; 2]);
    let codes = run_on(&shop, "No,Voucher\n1,A1\n", &["coupon", "import", "pool", "--column", "Voucher"]).await;
    assert_eq!(codes["added"], 1);
    for (id, file, options) in [
        ("a", "id,Name,Stock\nshoe,Shoe,7\n", &["--column", "Stock"][..]),
        ("b", "ID,SKU,Stock\n1,shoe,7\n", &["--column", "SKU", "--column", "Stock"]),
        ("c", "ID,SKU\n1,shoe\n", &["--column", "SKU", "--each", "7"]),
        ("d", "shoe,7\n", &["--no-header", "--column", "1", "--column", "2"]),
    ] {
        run_on(&shop, file, &[&["inventory", "create", id], options].concat()).await;
        assert_eq!(api.get(&format!("/v1/inventories/{id}/items/shoe")).await.body["quantity"], 7, "{file}");
    }
}

#[tokio::test]
async fn json_with_a_byte_order_mark_is_still_json() {
    let (_shop, api) = shop().await;
    send(&api, "marked", "\u{feff}{\"user_ids\":[\"u1\"]}").await.expect("202");
    assert_eq!(audience(&api, "marked").await, ["u1"]);
}

#[tokio::test]
async fn json_is_never_taken_for_one_value_of_a_csv_file() {
    let ((shop, _), file) = (shop().await, NamedTempFile::new().unwrap());
    for json in [r#"{"user_ids":["m1"]}"#, "\u{feff}[\n \"m1\"]", r#"[{"id":"A1"}]"#, "[101]\n"] {
        std::fs::write(&file, json).unwrap();
        for command in [&["user", "erase", "--yes", "--file"][..], &["inventory", "create", "hall"]] {
            let said = shop.run(&[command, &[file.path().to_str().unwrap()]].concat()).await.expect(1);
            assert!(said.contains("is JSON"), "{said}");
        }
    }
}

#[tokio::test]
async fn an_export_goes_through_a_link_and_to_a_dash() {
    let ((shop, _), folder) = (shop().await, tempfile::tempdir().unwrap());
    let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
    std::fs::write(&file, "old").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();

    shop.run(&["coupon", "export", "sorry", "--output", link.to_str().unwrap()]).await.expect(0);

    assert!(link.is_symlink() && std::fs::read_to_string(file).unwrap().starts_with("code,"));
    assert!(shop.run(&["coupon", "export", "sorry", "--output", "-"]).await.expect(0).starts_with("code,"));
}
