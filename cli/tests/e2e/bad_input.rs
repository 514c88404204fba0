use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use firstcome_rig::api::merged;
use reqwest::Method;
use serde_json::{Value, json};

use crate::shop::Shop;

#[tokio::test]
async fn a_bad_claim_names_its_cause_and_takes_nothing() {
    let shop = Shop::with(1, 0).await;
    let api = shop.api(0);
    api.campaign("spring", 10, json!({})).await;

    for (body, cause) in [
        (r#"{"user_id":"#.into(), "not valid JSON"),
        (r#"{"user_id":"a"} trailing"#.into(), "not valid JSON"),
        (r#"["a"]"#.into(), "JSON object"),
        (r#"{"user_id":"a","userId":"b"}"#.into(), "userId"),
        (r#"{"user_id":"a","user_id":"b"}"#.into(), "duplicate"),
        (String::new(), "user_id is required"),
        (json!({ "user_id": " " }).to_string(), "empty"),
        (json!({ "user_id": "x".repeat(257) }).to_string(), "too long"),
        (json!({ "user_id": "a\u{1f}b" }).to_string(), "control character"),
        (json!({ "user_id": 1.5 }).to_string(), "user_id"),
        (json!({ "user_id": ["a"] }).to_string(), "user_id"),
    ] {
        api.raw(Method::POST, "/v1/campaigns/spring/claims", body).await.expect_problem("400 invalid_request", cause);
    }
    let too_large = api.claim("spring", &"x".repeat(40_000)).await;
    assert_eq!(too_large.headers["connection"], "close");
    too_large.expect_problem("413 too_large", "32768");
    api.with("idempotency-key", &"k".repeat(129))
        .claim("spring", "a")
        .await
        .expect_problem("400 invalid_request", "Idempotency-Key");
    api.claim("autumn", "a").await.expect_problem("404 not_found", "autumn");
    api.claim("a%00", "a").await.expect_problem("400 invalid_request", "control character");

    assert_eq!(api.get("/v1/campaigns/spring").await.body["admitted"], 0);
}

#[tokio::test]
async fn a_bad_campaign_names_its_cause_and_is_not_stored() {
    let shop = Shop::with(1, 0).await;
    let api = shop.api(0);

    for (change, cause) in [
        (json!({ "quantity": 0 }), "quantity"),
        (json!({ "quantity": -1 }), "quantity"),
        (json!({ "quantity": 1.5 }), "quantity"),
        (json!({ "quantity": 1_000_000_001 }), "quantity"),
        (json!({ "per_user_limit": 0 }), "per_user_limit"),
        (json!({ "id": "a{b}" }), "campaign id"),
        (json!({ "name": "" }), "name"),
        (json!({ "access": "all" }), "access"),
        (json!({ "opens_at": "tomorrow" }), "opens_at"),
        (json!({ "opens_at": "2030-01-02T00:00:00Z", "closes_at": "2030-01-01T00:00:00Z" }), "closes_at"),
        (json!({ "metadata": { "a": "\0" } }), "NUL"),
        (json!({ "metadata": { "a": "x".repeat(9000) } }), "metadata"),
        (json!({ "applies_to": { "tags": [] } }), "applies_to.tags"),
        (json!({ "applies_to": {} }), "applies_to"),
        (json!({ "stack": "a b" }), "stack"),
        (json!({ "budget": {} }), "budget"),
        (json!({ "budget": { "amount": 5 } }), "budget.currency"),
        (
            json!({ "budget": { "amount": 5, "currency": "USD" }, "discount": { "amount": 1, "currency": "KRW" } }),
            "currency",
        ),
        (json!({ "colour": "red" }), "colour"),
        (json!({ "metadata": { "a": f64::MAX } }), "metadata"),
    ] {
        let body = merged(json!({ "id": "spring", "name": "Spring", "quantity": 1 }), change);
        api.post("/v1/campaigns", body).await.expect_problem("400 invalid_request", cause);
    }
    assert!(api.all("/v1/campaigns", 10).await.is_empty());

    api.campaign("spring", 5, json!({})).await;
    api.patch("/v1/campaigns/spring", json!({ "quantity": 0 })).await.expect_problem("400 invalid_request", "quantity");
    api.patch("/v1/campaigns/spring", json!({ "access": "all" })).await.expect_problem("400 invalid_request", "access");
    for (query, cause) in [("limit=0", "limit"), ("limit=1001", "limit"), ("cursor=x", "cursor"), ("page=2", "page")] {
        api.get(&format!("/v1/campaigns?{query}")).await.expect_problem("400 invalid_request", cause);
    }
    api.get("/v1/nothing").await.expect_problem("404 not_found", "/v1/nothing");
    api.raw(Method::PUT, "/v1/campaigns/spring", "").await.expect_problem("405 method_not_allowed", "PUT");
}

#[tokio::test]
async fn a_service_that_cannot_start_says_why_in_one_line() {
    let mut shop = Shop::unmigrated().await;
    assert!(shop.run(&["worker"]).await.expect(1).contains("firstcome migrate"));
    shop.run(&["migrate"]).await.expect(0);
    let nowhere = format!("127.0.0.1:{}", firstcome_stack::free_port());

    for (setting, value, cause) in [
        ("DATABASE_URL", format!("postgres://me:hunter2@{nowhere}/db"), "PostgreSQL"),
        ("REDIS_URL", format!("redis://me:hunter2@{nowhere}"), "Redis"),
        ("KAFKA_BROKERS", nowhere.clone(), "Kafka"),
        ("KAFKA_PROPERTIES", "sasl.pasword=hunter2".into(), "sasl.pasword"),
        ("FIRSTCOME_NAMESPACE", "other".into(), "belongs to"),
        ("FIRSTCOME_ADMIN_KEY", String::new(), "not set"),
        ("FIRSTCOME_JWT_SECRET", "hunter2".into(), "32"),
        ("FIRSTCOME_JWKS_URL", format!("http://{nowhere}"), "FIRSTCOME_JWT_ISSUER"),
        ("FIRSTCOME_CORS_ORIGINS", "*".into(), "not an origin"),
    ] {
        shop.environment = vec![(setting, value)];
        let said = shop.run(&["gateway"]).await.expect(1);
        assert!(said.contains(setting) && said.contains(cause) && !said.contains("hunter2"), "{said}");
        assert_eq!(said.lines().count(), 1, "{said}");
    }
}

#[tokio::test]
async fn a_time_that_cannot_be_stored_is_refused_with_what_to_write() {
    let shop = Shop::with(1, 0).await;
    let api = shop.api(0);
    api.campaign("spring", 1, json!({})).await;

    for (time, advice) in [
        ("2030-03-01T10:00:00", "2030-03-01T10:00:00+09:00"),
        ("2030-06-30T23:59:60.500Z", "leap second"),
        ("+200000-01-01T00:00:00Z", "9999"),
    ] {
        let new = |field: &str| json!({ "id": "new", "name": "New", "quantity": 1, field: time });
        api.post("/v1/campaigns", new("opens_at")).await.expect_problem("400 invalid_request", advice);
        api.post("/v1/campaigns", new("valid_until")).await.expect_problem("400 invalid_request", "valid_until");
        let hall = json!({ "id": "hall", "items": [{ "id": "A1" }], "closes_at": time });
        api.post("/v1/inventories", hall).await.expect_problem("400 invalid_request", advice);
        api.patch("/v1/campaigns/spring", json!({ "closes_at": time }))
            .await
            .expect_problem("400 invalid_request", advice);
    }
    let cursor = BASE64_URL_SAFE_NO_PAD.encode(json!(["-200000-01-01T00:00:00Z", uuid::Uuid::nil()]).to_string());
    for list in ["users/kim/holds", "dead-letters"] {
        api.get(&format!("/v1/{list}?cursor={cursor}")).await.expect_problem("400 invalid_request", "cursor");
    }
}

/// Each of the values in each place of a body that its schema has.
fn misplaced(schema: &Value, values: &[Value]) -> Vec<Value> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let in_fields =
        fields.flat_map(|(name, field)| misplaced(field, values).into_iter().map(move |value| json!({ name: value })));
    let in_items = schema.get("items").into_iter().flat_map(|item| misplaced(item, values)).map(|value| json!([value]));
    in_fields.chain(in_items).chain(values.iter().cloned()).collect()
}

#[tokio::test]
async fn no_value_in_any_place_of_any_request_gets_a_503_or_a_rust_type_for_an_answer() {
    let shop = Shop::with(1, 0).await;
    let api = shop.api(0);
    api.campaign("x", 1, json!({ "codes": { "source": "pool" } })).await;
    let document = api.get("/openapi.json").await.body;
    let values =
        [json!("?"), json!(1.5), json!(1_u64 << 40), json!(u64::MAX), json!(true), json!([[]]), json!({}), json!(null)];
    let rusty = ["i32", "i64", "u32", "u64", "f64", "usize", "struct", "enum", "sequence", "Uuid", "unit", "variant"];

    for (path, methods) in document["paths"].as_object().unwrap() {
        let path: Vec<_> = path.split('/').map(|part| if part.starts_with('{') { "x" } else { part }).collect();
        for (method, operation) in methods.as_object().unwrap() {
            let bodies = operation["requestBody"]["content"]["application/json"].get("schema");
            let bodies = bodies.into_iter().flat_map(|schema| misplaced(schema, &values));
            let parameters = operation["parameters"].as_array().unwrap().iter().filter(|one| one["in"] == "query");
            let queries = parameters.flat_map(|one| {
                ["", "1.5", "9999999999999999999"].map(|bad| format!("?{}={bad}", one["name"].as_str().unwrap()))
            });
            for (query, body) in bodies.map(|body| (String::new(), body)).chain(queries.map(|query| (query, json!({}))))
            {
                let request = api.request(method.to_uppercase().parse().unwrap(), &(path.join("/") + &query));
                let answer = firstcome_rig::api::send(request.json(&body)).await;
                let detail = answer.body["detail"].as_str().unwrap_or("");
                let is_plain = !detail.split(|sign: char| !sign.is_alphanumeric()).any(|word| rusty.contains(&word));
                assert!(
                    answer.status < 500 && is_plain && !detail.contains("not valid JSON"),
                    "{path:?}{query} {body}: {detail}"
                );
            }
        }
    }
}
