//! Where a campaign's codes come from, and how new ones are drawn.

use rand::seq::IndexedRandom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::Code;
use crate::text::words;
use crate::{Error, Result};

/// Without 0 O, 1 I L, 2 Z, 5 S, 8 B and U V, which look alike.
const ALPHABET: &[u8] = b"34679ACDEFGHJKMNPQRTWXY";
const DEFAULT_PATTERN: &str = "XXXXXXXXXXXXXXXX";
/// Default codes that are issued together start alike, so that they land on a few pages of their index and
/// not on one each. The rest of each, 58 bits, is its own.
const SHARED_CHARS: usize = 3;
const PLACEHOLDERS: [char; 2] = ['X', '#'];
const MAX_PART_BYTES: usize = 32;
/// At most one guess in this many hits a coupon, which is then of use only to its holder.
const MIN_SPARSENESS: f64 = 1000.0;

/// A bearer code is anybody's who guesses it.
const MIN_BEARER_SPARSENESS: f64 = 100_000.0;

words!(#[derive(Default)] Source {
    #[default] Generated = "generated",
    Pool = "pool",
    Shared = "shared",
    Bearer = "bearer",
    Import = "import",
});

impl Source {
    /// The others meet no crowd, so PostgreSQL alone decides.
    pub fn has_gate(self) -> bool {
        !matches!(self, Self::Bearer | Self::Import)
    }

    pub fn has_pool(self) -> bool {
        matches!(self, Self::Pool | Self::Bearer)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Codes {
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    prefix: Option<String>,
    /// Each `X` or `#` becomes a random character.
    #[serde(skip_serializing_if = "Option::is_none")]
    pattern: Option<String>,
    /// With `shared`, the word that everybody types.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
}

impl Codes {
    fn parts(&self) -> (&str, &str) {
        (self.prefix.as_deref().unwrap_or(""), self.pattern.as_deref().unwrap_or(DEFAULT_PATTERN))
    }

    pub(crate) fn check(&self, quantity: i64) -> Result<()> {
        let (prefix, pattern) = self.parts();
        let plain = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
        let places = pattern.matches(PLACEHOLDERS).count();
        let sparseness = if self.source == Source::Bearer { MIN_BEARER_SPARSENESS } else { MIN_SPARSENESS };
        let needed = (quantity as f64 * sparseness).log(ALPHABET.len() as f64).ceil() as usize;
        let has_form = self.prefix.as_ref().or(self.pattern.as_ref()).is_some();
        let problem = if has_form && matches!(self.source, Source::Pool | Source::Import) {
            "codes from a pool or an import take no prefix or pattern".into()
        } else if self.code.is_some() != (self.source == Source::Shared) {
            r#"codes.code and "source":"shared" go together"#.into()
        } else if self.code.as_ref().is_some_and(|code| !code.contains(char::is_alphanumeric)) {
            "codes.code needs a letter or a digit".into()
        } else if prefix.len().max(pattern.len()) > MAX_PART_BYTES {
            format!("codes.prefix and codes.pattern may each have at most {MAX_PART_BYTES} characters")
        } else if !prefix.chars().all(plain) || [prefix, pattern].concat().starts_with('-') {
            "codes.prefix may have only A-Z, a-z, 0-9, `-` and `_`, and a code may not start with `-`".into()
        } else if !pattern.chars().all(|character| PLACEHOLDERS.contains(&character) || character == '-') {
            "codes.pattern may have only `X` or `#`, for a random character, and `-`".into()
        } else if places < needed {
            format!(
                "codes.pattern is too easy to guess: {quantity} coupons need {needed} random characters, not {places}"
            )
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem))
    }

    /// Codes for one batch, without end.
    pub fn generate(&self) -> impl Iterator<Item = String> {
        let (prefix, pattern) = self.parts();
        let (shared, own) = pattern.split_at(if self.pattern.is_none() { SHARED_CHARS } else { 0 });
        let start = filled(prefix, shared);
        std::iter::repeat_with(move || filled(&start, own)).filter(|code| !spreadsheets_would_convert(code))
    }
}

fn filled(start: &str, pattern: &str) -> String {
    let (mut code, mut random) = (String::with_capacity(start.len() + pattern.len()), rand::rng());
    code.push_str(start);
    code.extend(pattern.chars().map(|mark| match mark {
        '-' => mark,
        _ => ALPHABET.choose(&mut random).map_or(mark, |byte| char::from(*byte)),
    }));
    code
}

/// Such as 3477, 34E77 and MAR-34. A code with any other letter stays text.
fn spreadsheets_would_convert(code: &str) -> bool {
    const CONVERTED: [&str; 14] =
        ["", "E", "JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
    let letters = || code.bytes().filter(u8::is_ascii_alphabetic).map(|letter| letter.to_ascii_uppercase());
    letters().nth(3).is_none() && CONVERTED.iter().any(|word| letters().eq(word.bytes()))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn codes_are_distinct_unambiguous_and_never_numbers() {
        let short = Codes { pattern: Some("XXXX".into()), ..Codes::default() };
        let codes: HashSet<_> = Codes::default().generate().take(100_000).collect();
        assert_eq!(codes.len(), 100_000);
        for code in codes.into_iter().chain(short.generate().take(100_000)) {
            assert!(!code.contains(|character| "0O1IL2Z5S8BUV".contains(character)), "{code}");
            assert!(code.parse::<f64>().is_err() && code != "MAY4", "{code}");
        }
    }
}
