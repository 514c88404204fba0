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

/// The `q` that a header such as `Accept` gives to `choice`, or 0 if it does not name it.
pub fn weight<'a>(headers: impl Headers<'a>, name: &'static str, choice: &str) -> f32 {
    let mut listed = headers.values(name).flat_map(|value| str::from_utf8(value).unwrap_or("").split(','));
    let weight = listed.find_map(|entry| {
        let mut parts = entry.split(';').map(str::trim);
        let is_choice = parts.next()?.eq_ignore_ascii_case(choice);
        is_choice.then(|| {
            parts.find_map(|part| part.strip_prefix(['q', 'Q'])?.strip_prefix('=')?.parse().ok()).unwrap_or(1.0)
        })
    });
    weight.unwrap_or(0.0)
}
