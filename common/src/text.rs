//! Rules for text that callers supply, and for enums that are stored as words.

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Result};

pub const MAX_NAME_BYTES: usize = 600;

/// What [`check_line`] allows, for the API's schema.
pub const LINE_PATTERN: &str = r"^\s*[^\s\x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*\s*$";

/// Checks one line of a caller's text. PostgreSQL cannot store NUL, and the gate uses a control
/// character as a separator.
pub fn check_line(what: &str, text: &str, max_bytes: usize) -> Result<()> {
    let problem = if text.trim().is_empty() {
        "is empty".to_owned()
    } else if text.len() > max_bytes {
        format!("is too long: {} bytes, where at most {max_bytes} are allowed", text.len())
    } else if text.chars().any(char::is_control) {
        "contains a control character".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("{what} {problem}")))
}

/// Without the white space and the invisible marks that copying leaves at either end.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|sign: char| {
        sign.is_whitespace()
            || matches!(sign, '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{feff}')
            || matches!(sign, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
    })
}

pub fn check_range(what: &str, number: i64, allowed: std::ops::RangeInclusive<i64>) -> Result<()> {
    if allowed.contains(&number) {
        return Ok(());
    }
    Err(Error::Invalid(format!("{what} must be between {} and {}, not {number}", allowed.start(), allowed.end())))
}

/// serde_json cannot read an object that begins with this key.
pub(crate) const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// For our own types, which have no map keys or floats that JSON could refuse.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types serialize")
}

/// For a field that tells `null` from being left out.
pub(crate) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(field).map(Some)
}

/// For an edit, in which a field that is left out stays as it is.
pub(crate) fn set<T: Clone>(field: &mut T, given: &Option<T>) {
    given.iter().for_each(|value| field.clone_from(value));
}

/// Declares an enum whose variants are the same words in JSON, SQL, Lua and messages.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, schemars::JsonSchema, sqlx::Type)]
        $(#[$doc])*
        #[sqlx(type_name = "text")]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] #[sqlx(rename = $word)] $variant),+
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err($crate::Error::Invalid(format!("`{word}` is not one of: {}", [$($word),+].join(", ")))),
                }
            }
        }

        // The derived one calls a number in its place a syntax error.
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(word: D) -> std::result::Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(word)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(self.as_str())
            }
        }
    };
}
pub(crate) use words;
