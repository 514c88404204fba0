use std::sync::{Arc, Mutex};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use firstcome_common::connect::kafka::Topic;
use firstcome_rig::api::{merged, token};
use firstcome_rig::wait;
use futures_util::future::join_all;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::shop::Shop;

const CLAIMS: &str = "/v1/campaigns/spring/claims";
const LATER: u64 = 4_000_000_000;

#[tokio::test]
async fn a_key_does_what_its_role_allows_until_it_is_revoked() {
    let shop = Shop::with(2, 0).await;
    shop.api(0).campaign("spring", 10, json!({})).await;
    let server = shop.api(0).post("/v1/keys", json!({ "role": "server" })).await.expect("201");
    let reader = shop.api(0).post("/v1/keys", json!({ "role": "read" })).await.expect("201");
    let with = |key: &Value| shop.api(1).as_bearer(key["key"].as_str().unwrap());

    with(&server).claim("spring", "a").await.expect("202 accepted");
    with(&server).post("/v1/campaigns/spring/pause", json!({})).await.expect_problem("403 forbidden", "admin");
    with(&server).post("/v1/keys", json!({ "role": "admin" })).await.expect("403 forbidden");
    with(&reader).get("/v1/campaigns/spring/coupons").await.expect("200");
    with(&reader).claim("spring", "b").await.expect_problem("403 forbidden", "server");
    shop.api(1).as_nobody().claim("spring", "b").await.expect("401 unauthorized");
    shop.api(1).as_bearer("fck_made_up").claim("spring", "b").await.expect("401 unauthorized");

    shop.relayed().await;
    let stored =
        [shop.servers.run_tool("pg_dump", &shop.settings, &[]), json!(shop.records(Topic::Facts).await).to_string()];
    for place in stored.iter().chain([&shop.api(0).get("/v1/keys").await.text]) {
        assert!(place.contains(server["id"].as_str().unwrap()) && !place.contains(server["key"].as_str().unwrap()));
    }

    shop.api(0).raw(Method::DELETE, &format!("/v1/keys/{}", server["id"].as_str().unwrap()), "").await.expect("204");
    wait::until("the other gateway to refuse it", async || with(&server).get("/v1/campaigns").await.status == 401)
        .await;
    assert_eq!(shop.api(1).all("/v1/keys", 1).await.len(), 1);
}

#[tokio::test]
async fn a_user_acts_only_as_the_user_and_only_where_allowed() {
    let shop = Shop::with(1, 0).await;
    shop.api(0).campaign("spring", 10, json!({ "access": "users" })).await;
    shop.api(0).campaign("private", 10, json!({})).await;
    shop.api(0).claim("private", "kim").await.expect("202 accepted");
    let kim = shop.api(0).as_user("kim");

    assert_eq!(kim.raw(Method::POST, CLAIMS, "").await.expect("202 accepted")["user_id"], "kim");
    kim.claim("spring", "lee").await.expect_problem("403 forbidden", "user_id");
    kim.claim("private", "kim").await.expect_problem("403 forbidden", "access");
    assert_eq!(kim.all("/v1/users/me/claims", 10).await.len(), 1);
    for path in
        ["/v1/users/lee/claims", "/v1/users/me/claims?campaign=private", "/v1/campaigns/spring/coupons", "/v1/keys"]
    {
        kim.get(path).await.expect("403 forbidden");
    }
    assert_eq!(shop.api(0).get("/v1/campaigns/spring").await.body["admitted"], 1);
}

#[tokio::test]
async fn a_bad_token_is_refused_with_its_cause_and_takes_nothing() {
    let shop = Shop::with(1, 0).await;
    shop.api(0).campaign("spring", 10, json!({ "access": "users" })).await;
    let good = json!({ "sub": "kim", "exp": LATER });
    let part = |value: &Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    let just_past = firstcome_common::time::now().timestamp() - 2;

    for (bad, cause) in [
        (
            jsonwebtoken::encode(&Header::default(), &good, &EncodingKey::from_secret(&[7; 32]).unwrap()).unwrap(),
            "signature",
        ),
        (format!("{}.{}.", part(&json!({ "alg": "none" })), part(&good)), "none"),
        (token(&json!({ "sub": "kim", "exp": just_past })), "expired"),
        (token(&json!({ "sub": "kim", "exp": LATER, "nbf": LATER - 1 })), "not valid yet"),
        (token(&json!({ "sub": "kim" })), "exp"),
        (token(&json!({ "exp": LATER })), "sub"),
        (token(&json!({ "sub": "a\0", "exp": LATER })), "control character"),
        (token(&merged(good.clone(), json!({ "is_anonymous": true }))), "anonymous"),
        (token(&merged(good.clone(), json!({ "firebase": { "sign_in_provider": "anonymous" } }))), "anonymous"),
        ("a.b".into(), "JWT"),
    ] {
        shop.api(0).as_bearer(&bad).post(CLAIMS, json!({})).await.expect_problem("401 unauthorized", cause);
    }
    assert_eq!(shop.api(0).get("/v1/campaigns/spring").await.body["admitted"], 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn tokens_are_checked_against_a_jwks_that_rotates() {
    let new_key = |id: &str| {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let key = EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref());
        let public = merged(json!(Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap()), json!({ "kid": id }));
        let header = Header { kid: Some(id.into()), ..Header::new(Algorithm::ES256) };
        let claims = json!({ "sub": id, "exp": LATER, "iss": "login", "aud": "shop" });
        (public, move |changes| jsonwebtoken::encode(&header, &merged(claims.clone(), changes), &key).unwrap())
    };
    let ((old, sign_old), (new, sign_new)) = (new_key("old"), new_key("new"));
    let published = Arc::new(Mutex::new(Value::Null));
    let (listener, served) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), published.clone());
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let provider = axum::Router::new().fallback(async move || {
        Some(served.lock().unwrap().clone())
            .filter(Value::is_object)
            .map(axum::Json)
            .ok_or(StatusCode::SERVICE_UNAVAILABLE)
    });
    tokio::spawn(axum::serve(listener, provider).into_future());

    let mut shop = Shop::with(0, 0).await;
    let settings =
        [("FIRSTCOME_JWKS_URL", &*url), ("FIRSTCOME_JWT_ISSUER", "login"), ("FIRSTCOME_JWT_AUDIENCE", "shop, app")];
    let api = shop.add_gateway(&[&settings[..], &[("FIRSTCOME_JWT_SECRET", "")]].concat());
    api.campaign("spring", 10, json!({ "access": "users" })).await;
    let claim = async |token: String| api.as_bearer(&token).post(CLAIMS, json!({})).await;

    claim(sign_old(json!({}))).await.expect_problem("503 unavailable", "identity provider");
    *published.lock().unwrap() = json!({ "keys": [{ "kty": "unheard-of" }, old] });
    wait::until("the keys", async || claim(sign_old(json!({}))).await.status == 202).await;
    claim(sign_old(json!({ "aud": null, "client_id": "app" }))).await.expect("200 accepted");
    for wrong in [
        json!({ "aud": null, "client_id": "other" }),
        json!({ "aud": 7 }),
        json!({ "aud": "other", "client_id": "app" }),
    ] {
        claim(sign_old(wrong)).await.expect("401 unauthorized");
    }
    claim(sign_old(json!({ "aud": "other" }))).await.expect_problem("401 unauthorized", "audience");
    claim(sign_old(json!({ "iss": "other" }))).await.expect_problem("401 unauthorized", "issuer");
    claim(token(&json!({ "sub": "a", "exp": LATER, "iss": "login", "aud": "shop" }))).await.expect("401 unauthorized");
    *published.lock().unwrap() = json!({ "keys": [new] });
    wait::until("the new key", async || claim(sign_new(json!({}))).await.status == 202).await;
    claim(sign_old(json!({}))).await.expect_problem("401 unauthorized", "kid");
}

#[tokio::test]
async fn one_user_is_rate_limited_without_slowing_others() {
    let mut shop = Shop::with(0, 0).await;
    let api = shop.add_gateway(&[("FIRSTCOME_USER_RATE_LIMIT", "2")]);
    api.campaign("spring", 10, json!({ "access": "users" })).await;

    let clicks = join_all((0..40).map(async |_| api.as_user("kim").post(CLAIMS, json!({})).await)).await;

    let limited = clicks.iter().find(|click| click.gist() == "429 rate_limited").unwrap();
    assert!(limited.says_repeat() && clicks.iter().any(|click| click.status == 202));
    api.as_user("lee").post(CLAIMS, json!({})).await.expect("202 accepted");
}

#[tokio::test]
async fn browsers_may_call_only_from_listed_origins() {
    let mut shop = Shop::with(1, 0).await;
    let api = shop.add_gateway(&[("FIRSTCOME_CORS_ORIGINS", "https://shop.example/, https://m.shop.example")]);
    let preflight = async |api: &firstcome_rig::api::Api, origin| {
        let answer = api.as_nobody().with("origin", origin).with("access-control-request-method", "POST");
        answer.with("access-control-request-headers", "sentry-trace").raw(Method::OPTIONS, CLAIMS, "").await.headers
    };

    let allowed = preflight(&api, "https://shop.example").await;
    assert_eq!(allowed["access-control-allow-origin"], "https://shop.example");
    let headers = allowed["access-control-allow-headers"].to_str().unwrap();
    assert!(headers.contains("idempotency-key") && headers.contains("sentry-trace"));
    api.campaign("spring", 1, json!({ "access": "users" })).await;
    crate::queues::open(&api, "door", json!({})).await;
    for cached in ["/v1/campaigns/spring/status", "/v1/queues/door/status"] {
        assert_eq!(api.as_nobody().get(cached).await.headers["access-control-allow-origin"], "*");
    }
    assert!(!preflight(&api, "https://evil.example").await.contains_key("access-control-allow-origin"));
    assert!(!preflight(&shop.api(0), "https://shop.example").await.contains_key("access-control-allow-origin"));
}
