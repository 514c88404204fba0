//! What an on-call engineer and a frontend team are given: metrics, logs, the OpenAPI document and pages.

use firstcome_rig::api::Api;
use firstcome_rig::wait;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde_json::{Value, json};

use crate::shop::{Shop, race};

pub struct Metrics(u16, String);

impl Metrics {
    pub fn new() -> Self {
        let port = firstcome_stack::free_port();
        Self(port, format!("127.0.0.1:{port}"))
    }

    pub fn setting(&self) -> [(&str, &str); 1] {
        [("FIRSTCOME_METRICS_LISTEN", &self.1)]
    }

    async fn text(&self) -> String {
        Api::new(self.0).get("/metrics").await.text
    }

    pub async fn read(&self, series: &str) -> f64 {
        self.text().await.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap_or(f64::NAN)
    }
}

#[tokio::test]
async fn metrics_count_a_drop_under_fixed_labels_and_every_alert_has_its_series() {
    let mut shop = Shop::with(0, 0).await;
    let (gateway, worker) = (Metrics::new(), Metrics::new());
    let api = shop.add_gateway(&gateway.setting());
    shop.add_worker(&worker.setting());
    api.campaign("spring", 3, json!({})).await;

    race(&shop, "spring", 0..5).await.expect_winners(3);
    api.get("/spring").await.expect("404 not_found");
    api.get("/metrics").await.expect("404 not_found");

    wait::until("the count", async || worker.read(r#"firstcome_settled_total{outcome="issued"}"#).await == 3.0).await;
    assert_eq!(gateway.read(r#"firstcome_claims_total{outcome="sold_out"}"#).await, 2.0);
    assert_eq!(
        gateway.read(r#"firstcome_http_requests_total{route="POST /v1/campaigns/{id}/claims",status="202"}"#).await,
        3.0
    );
    assert_eq!([gateway.read("firstcome_ready").await, worker.read("firstcome_ready").await], [1.0; 2]);
    wait::until("the backlogs", async || worker.read(r#"firstcome_backlog{of="dead_letters"}"#).await == 0.0).await;
    let all = gateway.text().await + &worker.text().await;
    assert!(!gateway.text().await.contains("spring"));
    let alerts = include_str!("../../../deploy/alerts.yml");
    for name in alerts
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| word.starts_with("firstcome_"))
    {
        assert!(all.contains(&format!("\n{name}")), "{name}");
    }
}

#[tokio::test]
async fn a_request_id_and_a_trace_reach_the_worker_through_kafka() {
    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    let shop = Shop::with(1, 1).await;
    shop.api(0).campaign("spring", 3, json!({})).await;
    let traced =
        shop.api(0).with("x-request-id", "checkout-7").with("traceparent", &format!("00-{TRACE}-b7ad6b7169203331-01"));

    assert_eq!(traced.claim("spring", "kim").await.headers["x-request-id"], "checkout-7");
    assert_eq!(
        shop.api(0).with("traceparent", "nonsense").claim("spring", "lee").await.headers["x-request-id"].len(),
        16
    );

    for process in [&shop.gateways[0].process, &shop.workers[0]] {
        let line = wait::for_some("the log line", async || {
            let log = process.output();
            log.lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok())
                .find(|line| line["trace_id"] == TRACE)
        });
        assert_eq!(line.await["request_id"], "checkout-7");
    }
}

#[tokio::test]
async fn the_published_openapi_document_is_the_served_one() {
    let shop = Shop::with(1, 0).await;
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/openapi.json");

    let served = shop.api(0).as_nobody().get("/openapi.json").await.expect("200");

    if std::env::var_os("FIRSTCOME_TEST_UPDATE").is_some() {
        std::fs::write(file, format!("{served:#}\n")).unwrap();
    }
    let published: Value = serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    assert!(published == served, "run `FIRSTCOME_TEST_UPDATE=1 scripts/test openapi`, and review the change");
}

#[tokio::test]
async fn a_gateway_serves_the_console_under_a_strict_policy_and_no_example_shop() {
    let shop = Shop::with(1, 0).await;
    let public = shop.api(0).as_nobody();

    let policy = public.get("/console").await.headers["content-security-policy"].to_str().unwrap().to_owned();

    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    public.get("/shop").await.expect("404 not_found");
    public.post("/shop/session", json!({})).await.expect("404 not_found");
    assert!(shop.run(&["completions", "bash"]).await.expect(0).contains("dead-letters"));
}

#[tokio::test(flavor = "multi_thread")]
async fn spans_follow_a_claim_from_its_caller_through_the_gateway_to_the_worker() {
    let (sender, mut spans) = tokio::sync::mpsc::unbounded_channel();
    let collect = async move |body: axum::body::Bytes| {
        let scopes =
            ExportTraceServiceRequest::decode(body).unwrap().resource_spans.into_iter().flat_map(|all| all.scope_spans);
        scopes
            .flat_map(|scope| scope.spans)
            .filter(|span| span.trace_id == [7; 16])
            .for_each(|span| drop(sender.send(span)));
    };
    let (listener, mut shop) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Shop::unmigrated().await);
    shop.environment.push(("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", listener.local_addr().unwrap())));
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/v1/traces", axum::routing::post(collect))).into_future(),
    );
    let shop = shop.start(1, 1).await;
    shop.api(0).campaign("spring", 3, json!({})).await;

    let caller = format!("00-{}-{}-01", "07".repeat(16), "09".repeat(8));
    shop.api(0).with("traceparent", &caller).claim("spring", "kim").await.expect("202 accepted");

    wait::until("both spans", async || spans.len() == 2).await;
    let mut both = [spans.recv().await.unwrap(), spans.recv().await.unwrap()];
    both.sort_by(|one, other| one.name.cmp(&other.name));
    let [gateway, worker] = both;
    assert_eq!([&gateway.name, &worker.name], ["POST /v1/campaigns/{id}/claims", "settle a claim"]);
    assert_eq!([&gateway.parent_span_id, &worker.parent_span_id], [&vec![9; 8], &gateway.span_id]);
}
