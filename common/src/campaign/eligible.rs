//! Whom a campaign is for, by what their tokens say of them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Result;
use crate::text::{MAX_NAME_BYTES, check_line, check_range};

const MAX_CLAIMS: i64 = 10;
const MAX_VALUES: i64 = 100;

/// For each named claim of a user's token, the values of which it must have one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Eligible(BTreeMap<String, Vec<String>>);

impl Eligible {
    pub(super) fn check(&self) -> Result<()> {
        check_range("the number of names in eligible", self.0.len() as i64, 1..=MAX_CLAIMS)?;
        for (name, values) in &self.0 {
            check_line("a name in eligible", name, MAX_NAME_BYTES)?;
            check_range(&format!("the number of values of eligible.{name}"), values.len() as i64, 1..=MAX_VALUES)?;
            values
                .iter()
                .try_for_each(|value| check_line(&format!("a value of eligible.{name}"), value, MAX_NAME_BYTES))?;
        }
        Ok(())
    }

    /// `claims` is a token's JSON. Only those that are named are read.
    pub fn admits(&self, claims: &[u8]) -> bool {
        let Ok(claims) = serde_json::from_slice::<BTreeMap<String, &RawValue>>(claims) else { return false };
        self.0.iter().all(|(name, wanted)| {
            let is_wanted = |value: &Value| match value {
                Value::String(text) => wanted.contains(text),
                Value::Bool(_) | Value::Number(_) => wanted.contains(&value.to_string()),
                _ => false,
            };
            match claims.get(name).and_then(|claim| serde_json::from_str(claim.get()).ok()) {
                Some(Value::Array(list)) => list.iter().any(is_wanted),
                claim => claim.as_ref().is_some_and(is_wanted),
            }
        })
    }
}
