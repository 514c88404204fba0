//! A caller's own JSON. It is checked once, and then kept as text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::text::{RESERVED_KEY, json};
use crate::{Error, Result};

const MAX_METADATA_BYTES: usize = 8 << 10;

pub(super) type Fields = Map<String, Value>;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(inline, with = "Fields", description = "")]
pub struct Metadata(Box<RawValue>);

impl Metadata {
    pub(super) fn new(fields: &Fields) -> Result<Self> {
        check(fields).map(|()| Self(to_raw_value(fields).expect("JSON serializes")))
    }
}

fn check(metadata: &Fields) -> Result<()> {
    const MAX_DEPTH: usize = 16;
    fn problem(value: &Value, depth: usize) -> Option<&'static str> {
        let nul = |text: &String| text.contains('\0').then_some("contains a NUL character");
        match value {
            _ if depth > MAX_DEPTH => Some("is nested more than 16 levels deep"),
            Value::String(text) => nul(text),
            // PostgreSQL writes it back in full, and that could no longer be read.
            Value::Number(number) if number.as_f64().is_none_or(|number| number.abs() > 1e300) => {
                Some("has a number beyond 1e300")
            }
            Value::Object(fields) if fields.contains_key(RESERVED_KEY) => {
                Some("has a key that the JSON parser reserves")
            }
            Value::Array(items) => items.iter().find_map(|item| problem(item, depth + 1)),
            Value::Object(fields) => fields.iter().find_map(|(key, value)| nul(key).or(problem(value, depth + 1))),
            _ => None,
        }
    }
    if json(metadata).len() > MAX_METADATA_BYTES {
        return Err(Error::Invalid(format!("metadata is larger than {MAX_METADATA_BYTES} bytes")));
    }
    problem(&Value::Object(metadata.clone()), 0)
        .map_or(Ok(()), |problem| Err(Error::Invalid(format!("metadata {problem}"))))
}
