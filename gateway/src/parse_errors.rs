//! Puts a parser's complaint in the caller's words. Serde names Rust's types, which mean nothing to a caller.

use crate::problem::Problem;

/// A complaint repeats the caller's text, which may be long.
const MAX_DETAIL_CHARS: usize = 500;
const WHOLE_NUMBER: &str = "expected a whole number in the allowed range";
const PLAIN_WORDS: [(&str, &str); 12] = [
    ("expected i64", WHOLE_NUMBER),
    ("expected i32", WHOLE_NUMBER),
    ("invalid digit found in string", WHOLE_NUMBER),
    ("cannot parse integer from empty string", WHOLE_NUMBER),
    ("number too large to fit in target type", WHOLE_NUMBER),
    ("number too small to fit in target type", WHOLE_NUMBER),
    ("expected f64", "expected a number"),
    ("expected a sequence", "expected a list"),
    ("expected a map", "expected an object"),
    ("type: sequence", "type: a list"),
    ("type: map", "type: an object"),
    ("Failed to deserialize query string", "in the query"),
];

pub fn in_plain_words(cause: impl ToString) -> String {
    let cause = cause.to_string();
    let cause = match cause.rsplit_once("expected struct ") {
        Some((start, _)) => format!("{start}expected an object"),
        None => cause,
    };
    let plain = PLAIN_WORDS.iter().fold(cause, |cause, (rusty, plain)| cause.replace(rusty, plain));
    plain.chars().take(MAX_DETAIL_CHARS).collect()
}

pub fn invalid(cause: impl ToString) -> Problem {
    Problem::invalid(in_plain_words(cause))
}
