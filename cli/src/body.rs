//! Makes a request's body from a command's flags.

use serde_json::Value;

/// One object from several. Nulls are left out, so an option that was not given means the API's default.
pub fn fields(objects: impl IntoIterator<Item = Value>) -> Value {
    let all = objects.into_iter().flat_map(|object| object.as_object().cloned().unwrap_or_default());
    all.filter(|(_, value)| !value.is_null()).collect()
}

/// Sets those that were given, also if they were given as null.
pub fn with_nulls<const N: usize>(mut body: Value, fields: [(&str, &Option<Value>); N]) -> Value {
    for (name, value) in fields {
        value.iter().for_each(|value| body[name] = value.clone());
    }
    body
}

pub fn limit(text: &str) -> Result<Value, &'static str> {
    if text == "none" {
        Ok(Value::Null)
    } else {
        text.parse::<i64>().map(Value::from).map_err(|_| "give a number or `none`")
    }
}

pub fn name_or_none(text: &str) -> Result<Value, std::convert::Infallible> {
    Ok(if text == "none" { Value::Null } else { text.into() })
}

pub fn any_json(text: &str) -> serde_json::Result<Value> {
    if text == "none" { Ok(Value::Null) } else { serde_json::from_str(text) }
}
