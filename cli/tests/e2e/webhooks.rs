//! Events, and webhooks to receivers that the test starts.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use firstcome_common::connect::kafka::Topic;
use firstcome_rig::wait;
use serde_json::{Value, json};

use crate::checkout::Held;
use crate::shop::{Shop, texts};

/// Answers by path: `/slow` never, `/moved` with a redirect, `/flaky` with a 500 the first time, and so on.
#[derive(Clone)]
pub struct Receiver {
    pub url: String,
    requests: Arc<Mutex<Vec<(String, HeaderMap, String)>>>,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let own = receiver.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
            own.requests.lock().unwrap().push((uri.path().into(), headers, body));
            let status = match uri.path() {
                "/slow" => std::future::pending().await,
                "/moved" => StatusCode::TEMPORARY_REDIRECT,
                "/flaky" if own.got("/flaky").len() == 1 => StatusCode::INTERNAL_SERVER_ERROR,
                "/some-hang" if own.count("/some-hang").is_multiple_of(10) => std::future::pending().await,
                "/down" | "/busy" => StatusCode::SERVICE_UNAVAILABLE,
                "/gone" => StatusCode::GONE,
                _ => StatusCode::NO_CONTENT,
            };
            (status, [if uri.path() == "/busy" { ("retry-after", "600") } else { ("location", "/elsewhere") }])
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        receiver
    }

    pub fn count(&self, path: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| request.0 == path).count()
    }

    pub fn got(&self, path: &str) -> Vec<(HeaderMap, String)> {
        let requests = self.requests.lock().unwrap();
        requests
            .iter()
            .filter(|request| request.0 == path)
            .map(|(_, headers, body)| (headers.clone(), body.clone()))
            .collect()
    }
}

pub async fn subscribe(shop: &Shop, url: String) -> Value {
    shop.run(&["webhook", "create", &url, "--events", "coupon.issued", "--json"]).await.json(0)
}

async fn delivery(shop: &Shop, webhook: &Value, is_ready: impl Fn(&Value) -> bool) -> Value {
    let path = format!("/v1/webhooks/{}/deliveries", webhook["id"].as_str().unwrap());
    wait::for_some("a delivery", async || shop.api(0).all(&path, 10).await.pop().filter(&is_ready)).await
}

#[tokio::test]
async fn each_public_fact_is_one_cloud_event_in_order() {
    let shop = Shop::open().await;
    let coupon = Held::new(&shop, "spring", json!({})).await;
    for verb in ["lock", "release", "redeem", "redeem", "refund"] {
        coupon.order(verb, "o1").await.expect("200");
    }
    shop.run(&["rebuild", "--yes"]).await.expect(0);
    shop.api(0).post("/v1/campaigns/spring/close", json!({})).await.expect("200");

    let events =
        wait::for_some("the events", async || Some(shop.records(Topic::Events).await).filter(|all| all.len() >= 7))
            .await;

    let steps = ["issued", "locked", "released", "redeemed", "refunded"].map(|step| format!("coupon.{step}"));
    assert_eq!(
        texts(&events, "type"),
        [&["campaign.created".into()], &steps[..], &["campaign.closed".into()]].concat()
    );
    assert_eq!(events[1]["data"], json!({ "code": coupon.1, "campaign": "spring", "user_id": "kim" }));
    assert!(events.iter().all(|event| event["specversion"] == "1.0" && !event.to_string().contains("epoch")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delivery_is_signed_retried_logged_and_resent_while_another_receiver_hangs() {
    let (mut shop, receiver) = (Shop::unmigrated().await, Receiver::start().await);
    shop.environment.push(("FIRSTCOME_WEBHOOK_ALLOW", "127.0.0.1/32".into()));
    let shop = shop.start(1, 1).await;
    let slow = subscribe(&shop, format!("{}/slow", receiver.url)).await;
    let moved = subscribe(&shop, format!("{}/moved", receiver.url)).await;
    let flaky = subscribe(&shop, format!("{}/flaky", receiver.url)).await;

    let coupon = Held::new(&shop, "spring", json!({})).await;

    delivery(&shop, &flaky, |delivery| delivery["attempts"][0]["status"] == 500).await;
    assert_eq!(delivery(&shop, &slow, |_| true).await["attempts"], json!([]));
    let done = delivery(&shop, &flaky, |delivery| delivery["state"] == "delivered").await;
    shop.run(&["webhook", "resend", flaky["id"].as_str().unwrap(), done["id"].as_str().unwrap()]).await.expect(0);
    delivery(&shop, &flaky, |delivery| delivery["attempts"][2]["status"] == 204).await;
    let oracle = standardwebhooks::Webhook::new(flaky["secret"].as_str().unwrap()).unwrap();
    for (headers, body) in receiver.got("/flaky") {
        oracle.verify(body.as_bytes(), &headers).unwrap();
        assert!(headers["webhook-id"] == done["id"].as_str().unwrap() && body.contains(&coupon.1));
    }

    shop.execute(
        "UPDATE deliveries SET queued_at = now() - interval '25 hours', next_try_at = now() WHERE state = 'pending'",
    )
    .await;
    assert_eq!(delivery(&shop, &moved, |delivery| delivery["state"] == "failed").await["attempts"][0]["status"], 307);
    assert!(receiver.got("/elsewhere").is_empty());
    let places = [shop.api(0).get("/v1/webhooks").await.text, json!(shop.records(Topic::Facts).await).to_string()];
    assert!(places.iter().all(|place| !place.contains("whsec_")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_loopback_receiver_is_refused_by_default_both_when_added_and_when_called() {
    let (mut shop, receiver) = (Shop::with(1, 1).await, Receiver::start().await);
    let lenient = shop.add_gateway(&[("FIRSTCOME_WEBHOOK_ALLOW", "127.0.0.1/32")]);
    let mut webhooks = Vec::new();
    for url in [receiver.url.clone(), receiver.url.replace("127.0.0.1", "localhost")] {
        let body = json!({ "url": url, "events": ["coupon.issued"] });
        shop.api(0)
            .post("/v1/webhooks", body.clone())
            .await
            .expect_problem("400 invalid_request", "FIRSTCOME_WEBHOOK_ALLOW");
        webhooks.push(lenient.post("/v1/webhooks", body).await.expect("201"));
    }

    Held::new(&shop, "spring", json!({})).await;

    for webhook in &webhooks {
        let tried = delivery(&shop, webhook, |delivery| delivery["attempts"][0].is_object()).await;
        assert!(tried["attempts"][0]["error"].as_str().unwrap().contains("private address"), "{tried}");
    }
    assert!(receiver.got("/").is_empty());
}
