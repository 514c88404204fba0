//! Finds the end of a request whose framing leaves no doubt. Every other request is hyper's to judge.

use std::mem::MaybeUninit;

use crate::extract::MAX_BODY_BYTES;
use crate::headers::Headers;

/// Head and body together.
pub(super) const MAX_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
const _: () = assert!(MAX_BYTES <= MAX_BODY_BYTES, "a plain body is never too large");

/// HTTP/1.1 on a connection that stays open, with a `Content-Length` or without a body.
pub(super) struct Plain<'head, 'a> {
    pub method: &'a str,
    pub target: &'a str,
    pub headers: &'head [httparse::Header<'a>],
    pub body: &'a [u8],
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Found<T> {
    /// With its length.
    Whole(T, usize),
    Unfinished,
    Other,
}

/// Looks at the request with which `received` starts.
pub(super) fn find<'a, T>(received: &'a [u8], read: impl FnOnce(Plain<'_, 'a>) -> T) -> Found<T> {
    let (mut head, mut headers) = (httparse::Request::new(&mut []), [MaybeUninit::uninit(); MAX_HEADERS]);
    let body_start = match head.parse_with_uninit_headers(received, &mut headers) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) if received.len() < MAX_BYTES => return Found::Unfinished,
        _ => return Found::Other,
    };
    let (Some(method), Some(target), Some(1)) = (head.method, head.path, head.version) else { return Found::Other };
    let headers = &*head.headers;
    let is_plain = method != "CONNECT"
        && ["transfer-encoding", "expect", "upgrade"].iter().all(|name| headers.value(name).is_none())
        && headers.values("connection").all(|value| value.eq_ignore_ascii_case(b"keep-alive"));
    let end = body_length(headers).map(|length| body_start + usize::from(length));
    let Some(end) = end.filter(|end| is_plain && *end <= MAX_BYTES) else { return Found::Other };
    match received.get(body_start..end) {
        Some(body) => Found::Whole(read(Plain { method, target, headers, body }), end),
        None => Found::Unfinished,
    }
}

fn body_length(headers: &[httparse::Header]) -> Option<u16> {
    let mut lengths = headers.values("content-length");
    match (lengths.next(), lengths.next()) {
        (None, _) => Some(0),
        (Some(digits @ [b'0'..=b'9', ..]), None) => str::from_utf8(digits).ok()?.parse().ok(),
        _ => None,
    }
}

#[cfg(test)]
#[path = "plain_fuzz.rs"]
mod fuzz;

#[cfg(test)]
mod tests {
    use super::*;

    fn body_of(request: &str) -> Found<&[u8]> {
        find(request.as_bytes(), |plain| plain.body)
    }

    #[test]
    fn a_request_is_unfinished_until_its_last_byte_and_ends_there() {
        let request = "POST / HTTP/1.1\r\nConnection: Keep-Alive\r\ncontent-LENGTH: 2\r\n\r\n{}";
        for cut in 0..request.len() {
            assert_eq!(body_of(&request[..cut]), Found::Unfinished, "{cut}");
        }
        assert_eq!(body_of(&request.repeat(2)), Found::Whole(&b"{}"[..], request.len()));
    }

    #[test]
    fn any_doubt_about_the_framing_is_left_to_hyper() {
        for headers in [
            "Transfer-Encoding: chunked\r\nContent-Length: 2",
            "Content-Length: 2\r\nContent-Length: 2",
            "Content-Length: +2",
            "Content-Length: 2, 2",
            "Content-Length:",
            "Content-Length : 2",
            "Content-Length: 20000",
            "Content-Length: 18446744073709551618",
            "Expect: 100-continue",
            "Connection: keep-alive, close",
        ] {
            assert_eq!(body_of(&format!("POST / HTTP/1.1\r\n{headers}\r\n\r\n{{}}")), Found::Other, "{headers}");
        }
        assert_eq!(body_of("GET / HTTP/1.0\r\n\r\n"), Found::Other);
    }
}
