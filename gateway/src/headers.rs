//! Headers, whether hyper has them in a map or they are lines of bytes.

use axum::http::HeaderMap;

pub trait Headers<'a>: Copy {
    fn values(self, name: &'static str) -> impl Iterator<Item = &'a [u8]>;

    fn value(self, name: &'static str) -> Option<&'a [u8]> {
        self.values(name).next()
    }

    /// A value that is not UTF-8 counts as absent.
    fn text(self, name: &'static str) -> Option<&'a str> {
        str::from_utf8(self.value(name)?).ok()
    }
}

impl<'a> Headers<'a> for &'a HeaderMap {
    fn values(self, name: &'static str) -> impl Iterator<Item = &'a [u8]> {
        self.get_all(name).into_iter().map(|value| value.as_bytes())
    }
}

impl<'a> Headers<'a> for &[httparse::Header<'a>] {
    fn values(self, name: &'static str) -> impl Iterator<Item = &'a [u8]> {
        self.iter().filter(move |header| header.name.eq_ignore_ascii_case(name)).map(|header| header.value)
    }
}

pub fn write_header(bytes: &mut Vec<u8>, name: &str, value: &[u8]) {
    for part in [name.as_bytes(), b": ", value, b"\r\n"] {
        bytes.extend_from_slice(part);
    }
}
