//! Whatever is taken for a plain request, hyper reads in the same way and ends at the same byte.

use std::convert::Infallible;

use axum::body::{Body, to_bytes};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{Found, Plain, find};

const TARGET: &str = "/v1/campaigns/spring/claims";
const NEXT: &[u8] = b"GET /next HTTP/1.1\r\n\r\n";
const PIECES: &[&str] = &[
    "\r\n",
    "\n",
    "\r",
    " ",
    "\t",
    ":",
    ",",
    ";",
    "\0",
    "\x7f",
    "\u{e9}",
    "0",
    "2",
    "+",
    "-",
    "0x",
    "\r\n\r\n",
    "\r\n ",
    "HTTP/1.0",
    "Content-Length: 2\r\n",
    "content-length: 002\r\n",
    "Transfer-Encoding: chunked\r\n",
    "Transfer-Encoding: identity\r\n",
    "Connection: close\r\n",
    "Connection: Keep-Alive\r\n",
    "Upgrade: h2c\r\n",
    "Expect: 100-continue\r\n",
    "Idempotency-Key: b\r\n",
    "Host:\r\n",
];

#[derive(Debug, PartialEq)]
struct Read {
    method: String,
    target: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
}

fn read<'a>(method: &str, target: String, headers: impl Iterator<Item = (&'a str, &'a [u8])>, body: &[u8]) -> Read {
    let mut headers: Vec<_> = headers.map(|(name, value)| (name.to_ascii_lowercase(), value.to_vec())).collect();
    headers.sort_by(|a, b| a.0.cmp(&b.0));
    Read { method: method.into(), target, headers, body: body.into() }
}

async fn by_hyper(bytes: &[u8]) -> Vec<Read> {
    let requests = Mutex::new(Vec::new());
    let service = service_fn(|request: Request<hyper::body::Incoming>| async {
        let (head, body) = request.into_parts();
        let body = to_bytes(Body::new(body), usize::MAX).await.unwrap_or_default();
        let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        requests.lock().push(read(head.method.as_str(), head.uri.to_string(), headers, &body));
        Ok::<_, Infallible>(Response::new(Body::empty()))
    });
    let connection = TokioIo::new(tokio::io::join(bytes, tokio::io::sink()));
    let _ = http1::Builder::new().half_close(true).serve_connection(connection, service).await;
    requests.into_inner()
}

/// A sound claim with a few pieces put in, often at the start of a line, and a few bytes taken out.
fn damaged_claims() -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![4 => select(PIECES).prop_map(Vec::from), 1 => prop::collection::vec(any::<u8>(), 0..2)];
    prop::collection::vec((any::<Index>(), any::<bool>(), 0..3_usize, piece), 1..4).prop_map(|edits| {
        let head = "Host: shop\r\nAuthorization: Bearer abc\r\nIdempotency-Key: a\r\nContent-Length: 2";
        let mut bytes = format!("POST {TARGET} HTTP/1.1\r\n{head}\r\n\r\n{{}}").into_bytes();
        for (place, at_line, removed, piece) in edits {
            let place = place.index(bytes.len());
            let line = bytes[..place].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            bytes.splice(if at_line { line..line } else { place..bytes.len().min(place + removed) }, piece);
        }
        bytes
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn fuzz_hyper_agrees_with_the_fast_path(bytes in damaged_claims()) {
        let found = find(&bytes, |Plain { method, target, headers, body }| {
            read(method, target.into(), headers.iter().map(|header| (header.name, header.value)), body)
        });
        let Found::Whole(plain, length) = found else { return Ok(()) };
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();

        let requests = runtime.block_on(by_hyper(&[&bytes[..length], NEXT].concat()));

        // Any other is lent to hyper, which may refuse it.
        if (&*plain.method, &*plain.target) == ("POST", TARGET) {
            prop_assert_eq!(requests.first(), Some(&plain));
        }
        if let Some(first) = requests.first() {
            prop_assert_eq!((&first.body, requests.get(1).map(|next| &*next.target)), (&plain.body, Some("/next")));
        }
    }
}
