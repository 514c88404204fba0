//! However a request is framed, and whatever came before it on its connection, the answer is the same.

use std::collections::BTreeMap;

use firstcome_rig::api::ADMIN_KEY;
use firstcome_rig::wait;
use firstcome_stack::Signal;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::shop::Shop;

const HEALTH: &str = "GET /healthz HTTP/1.1\r\n\r\n";

struct Wire(BufReader<TcpStream>);

#[derive(Debug, PartialEq)]
struct Heard {
    status: u16,
    headers: BTreeMap<String, String>,
    body: String,
}

impl Wire {
    async fn to(shop: &Shop) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", shop.gateways[0].port)).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    async fn say(mut self, text: &str, bytes_at_a_time: usize) -> Self {
        for piece in text.as_bytes().chunks(bytes_at_a_time) {
            self.0.write_all(piece).await.unwrap();
        }
        self
    }

    async fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        line.trim_end().into()
    }

    /// The next final answer.
    async fn hear(&mut self) -> Heard {
        loop {
            let (status, mut headers) = (self.line().await[9..12].parse().unwrap(), BTreeMap::new());
            while let Some((name, value)) = self.line().await.split_once(": ") {
                assert_eq!(headers.insert(name.to_owned(), value.to_owned()), None, "{name} came twice");
            }
            if status != 100 {
                assert!(headers.remove("date").unwrap().ends_with(" GMT"));
                let mut body = vec![0; headers["content-length"].parse().unwrap()];
                self.0.read_exact(&mut body).await.unwrap();
                return Heard { status, headers, body: String::from_utf8(body).unwrap() };
            }
        }
    }
}

fn head(campaign: &str, key: &str, more: &str) -> String {
    format!("POST /v1/campaigns/{campaign}/claims HTTP/1.1\r\nAuthorization: Bearer {key}\r\n{more}")
}

fn with_length(head: &str, body: &str) -> String {
    format!("{head}Content-Length: {}\r\n\r\n{body}", body.len())
}

fn in_chunks(head: &str, body: &str) -> String {
    format!("{head}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len())
}

fn user(id: &str) -> String {
    json!({ "user_id": id }).to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_claim_gets_one_answer_in_any_framing() {
    let mut shop = Shop::with(0, 1).await;
    let api = shop.add_gateway(&[("FIRSTCOME_CORS_ORIGINS", "https://shop.example")]);
    api.campaign("spring", 1, json!({})).await;
    api.waiting().claim("spring", "first").await.expect("201 issued");

    for (status, campaign, key, more, body) in [
        (200, "spring", ADMIN_KEY, "Origin: https://shop.example\r\n", user("first")),
        (409, "spring", ADMIN_KEY, "Origin: https://other.example\r\n", user("second")),
        (404, "autumn", ADMIN_KEY, "", user("second")),
        (401, "spring", "unknown", "Prefer: wait=soon\r\n", "{".into()),
        (400, "spring", ADMIN_KEY, "Prefer: wait=1.5\r\n", "{".into()),
        (400, "spring", ADMIN_KEY, "", r#"{"user":"second"}"#.into()),
    ] {
        let head = head(campaign, key, &format!("X-Request-Id: mine\r\n{more}"));
        let plain = with_length(&head, &body);
        let expected = Wire::to(&shop).await.say(&plain, usize::MAX).await.hear().await;
        assert_eq!((expected.status, &*expected.headers["x-request-id"]), (status, "mine"), "{expected:?}");

        for (request, bytes_at_a_time) in [
            (plain.clone(), plain.len() - 1),
            (plain.replace("/claims", "/claims?"), usize::MAX),
            (in_chunks(&head, &body), usize::MAX),
            (with_length(&format!("{head}Expect: 100-continue\r\n"), &body), usize::MAX),
        ] {
            assert_eq!(Wire::to(&shop).await.say(&request, bytes_at_a_time).await.hear().await, expected, "{request}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_sent_together_are_answered_in_order() {
    let shop = Shop::with(1, 0).await;

    for bytes_at_a_time in [usize::MAX, 100, 1] {
        let campaign = format!("by-{bytes_at_a_time}");
        shop.api(0).campaign(&campaign, 3, json!({})).await;
        let head = head(&campaign, ADMIN_KEY, "");
        let requests = [
            (with_length(&head, &user("a")), 202),
            (HEALTH.into(), 200),
            // A body stays a body, also when its request is refused unread.
            (with_length("POST /v1/nothing HTTP/1.1\r\n", &with_length(&head, &user("inside"))), 404),
            (with_length(&head, &user("b")), 202),
            (in_chunks(&head, &user("c")), 202),
            (with_length(&head, &user("d")), 409),
        ];
        // In pieces, hyper may close after a request whose body it did not get to read.
        let requests = requests.iter().filter(|(_, status)| *status != 404 || bytes_at_a_time == usize::MAX);
        let (text, expected): (String, Vec<u16>) = requests.cloned().collect();

        let mut wire = Wire::to(&shop).await.say(&text, bytes_at_a_time).await;

        for status in expected {
            assert_eq!(wire.hear().await.status, status, "{bytes_at_a_time} bytes at a time");
        }
    }
}

/// Claims that wait for a coupon in a shop without a worker.
async fn patient_claims(shop: &Shop) -> [Wire; 2] {
    shop.api(0).campaign("spring", 2, json!({})).await;
    let head = head("spring", ADMIN_KEY, "Prefer: wait=30\r\n");
    let plain = Wire::to(shop).await.say(&with_length(&head, &user("a")), usize::MAX).await;
    let chunked = Wire::to(shop).await.say(&in_chunks(&head, &user("b")), usize::MAX).await;
    wait::until("the claims", async || shop.api(0).get("/v1/campaigns/spring").await.body["admitted"] == 2).await;
    [plain, chunked]
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_waits_on_for_a_client_that_has_hung_up() {
    let shop = Shop::with(1, 0).await;

    for mut wire in patient_claims(&shop).await {
        wire.0.shutdown().await.unwrap();

        assert_eq!(wire.line().await, "");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gateway_that_stops_closes_each_connection_after_its_last_answer() {
    let mut shop = Shop::with(1, 0).await;
    let mut resting = Wire::to(&shop).await.say(HEALTH, usize::MAX).await;
    assert_eq!(resting.hear().await.status, 200);
    let waiting = patient_claims(&shop).await;

    assert!(shop.gateways.pop().unwrap().process.stop(Signal::SIGTERM).unwrap().success());

    assert_eq!(resting.line().await, "");
    for mut wire in waiting {
        let last = wire.hear().await;
        assert_eq!((last.status, &*last.headers["connection"], &*wire.line().await), (202, "close", ""));
    }
}

#[tokio::test]
async fn an_idle_connection_is_closed_after_the_time_that_is_set() {
    let mut shop = Shop::with(0, 0).await;
    shop.add_gateway(&[("FIRSTCOME_IDLE_TIMEOUT", "1")]);
    let mut stream = TcpStream::connect(("127.0.0.1", shop.gateways[0].port)).await.unwrap();
    stream.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").await.unwrap();

    // Well below the default.
    let mut answer = String::new();
    let closed = tokio::time::timeout(std::time::Duration::from_secs(40), stream.read_to_string(&mut answer)).await;

    assert!(closed.is_ok() && answer.starts_with("HTTP/1.1 200"));
}
