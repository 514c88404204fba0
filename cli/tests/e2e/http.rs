//! The gateway's limits, and how it stops.

use firstcome_rig::api::ADMIN_KEY;
use firstcome_rig::proxy::{Link, Proxy};
use firstcome_rig::wait;
use firstcome_stack::Signal;
use futures_util::future::join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::grants::{ended, grant, users};
use crate::shop::{Shop, race};

/// All that the gateway says before it hangs up.
async fn say(port: u16, bytes: String) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let _ = stream.write_all(bytes.as_bytes()).await;
    let mut answer = Vec::new();
    let _ = stream.read_to_end(&mut answer).await;
    String::from_utf8(answer).unwrap()
}

#[tokio::test]
async fn oversized_and_unfinished_requests_are_cut_off() {
    let shop = Shop::with(1, 0).await;
    let port = shop.gateways[0].port;
    let head = format!("POST /v1/campaigns HTTP/1.1\r\nAuthorization: Bearer {}\r\n", firstcome_rig::api::ADMIN_KEY);

    let (huge_head, half_head, half_body) = tokio::join!(
        say(port, format!("{head}X-Padding: {}", "x".repeat(64 << 10))),
        say(port, head.clone()),
        say(port, format!("{head}Content-Length: 10\r\n\r\n{{")),
    );

    assert!(huge_head.starts_with("HTTP/1.1 431"), "{huge_head}");
    assert_eq!(half_head, "");
    assert!(half_body.starts_with("HTTP/1.1 408"), "{half_body}");
}

#[tokio::test(flavor = "multi_thread")]
async fn beyond_its_queue_a_gateway_sheds_claims_and_takes_nothing_for_them() {
    let mut shop = Shop::with(0, 1).await;
    let proxy = Proxy::to(shop.servers.stack.redis.port).await;
    let redis_url = proxy.in_url(&shop.settings.redis_url);
    let api = shop.add_gateway(&[("REDIS_URL", &redis_url), ("FIRSTCOME_MAX_WAITING_CLAIMS", "5")]);
    api.campaign("spring", 100, json!({})).await;
    proxy.set(Link::Distant(std::time::Duration::from_millis(300)));

    let answers = join_all((0..50).map(async |user| api.claim("spring", &format!("u{user}")).await)).await;

    let (shed, taken): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 503);
    assert!(!shed.is_empty() && shed.iter().all(|answer| answer.says_repeat()));
    shop.holders("spring", taken.len()).await;
}

/// A proxy that speaks HTTP/1.0 takes a closed connection for the end of the file.
#[tokio::test]
async fn an_export_that_breaks_off_does_not_look_whole() {
    let shop = Shop::with(1, 1).await;
    shop.api(0).campaign("sorry", 16_000, json!({})).await;
    grant(&shop.api(0), "march", &users(0..16_000)).await.expect("202");
    ended(&shop.api(0), "march").await;
    shop.execute("UPDATE coupons SET last_step = '7' WHERE sequence = 16000").await;
    let mut proxy = TcpStream::connect(("127.0.0.1", shop.gateways[0].port)).await.unwrap();
    let head = format!("Authorization: Bearer {ADMIN_KEY}\r\nAccept: text/csv\r\n\r\n");

    proxy.write_all(format!("GET /v1/campaigns/sorry/coupons HTTP/1.0\r\n{head}").as_bytes()).await.unwrap();

    assert_eq!(proxy.read_to_end(&mut Vec::new()).await.unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
}

#[tokio::test(flavor = "multi_thread")]
async fn on_sigterm_services_finish_what_they_have_and_exit_cleanly() {
    let mut shop = Shop::with(2, 0).await;
    shop.api(0).campaign("spring", 10, json!({})).await;
    let api = shop.api(1);
    let waiting = tokio::spawn(async move { api.waiting().claim("spring", "patient").await });
    wait::until("the claim", async || shop.api(0).get("/v1/campaigns/spring").await.body["admitted"] == 1).await;

    assert!(shop.gateways.pop().unwrap().process.stop(Signal::SIGTERM).unwrap().success());
    waiting.await.unwrap().expect("202 accepted");

    shop.add_worker(&[]);
    race(&shop, "spring", 0..20).await.expect_winners(9);
    shop.holders("spring", 10).await;
    assert!(shop.workers[0].stop(Signal::SIGTERM).unwrap().success());
}

#[tokio::test]
async fn headers_mean_what_their_specifications_say() {
    let shop = Shop::with(1, 1).await;
    let api = shop.api(0);
    api.campaign("spring", 5, json!({ "per_user_limit": 2 })).await;

    let quoted = api.waiting().with("idempotency-key", r#""k1""#).claim("spring", "kim").await.expect("201 issued");
    for wait in ["wait=1.5", "wait=soon"] {
        assert_eq!(
            api.with("prefer", wait).with("idempotency-key", "k1").claim("spring", "kim").await.body["id"],
            quoted["id"]
        );
    }
    for (accept, kind) in
        [("text/csv;q=0", "json"), ("application/json, text/csv;q=0.5", "json"), ("Text/CSV, */*", "csv")]
    {
        let answer = api.with("accept", accept).get("/v1/campaigns/spring/coupons").await;
        assert!(answer.headers["content-type"].to_str().unwrap().contains(kind), "{accept}");
    }
    assert_eq!(api.with("cookie", &"a".repeat(80 << 10)).get("/healthz").await.status, 431);
}
