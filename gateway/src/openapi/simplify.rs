//! Rewrites schemas in the part of JSON Schema from which generators make clients that work.

use serde_json::{Map, Value, json};

pub fn simplify(document: &mut Value) {
    let definitions = document["components"]["schemas"].clone();
    visit(document, &definitions);
}

fn visit(value: &mut Value, definitions: &Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, definitions)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| visit(field, definitions));
            if fields.contains_key("type") || ["oneOf", "anyOf"].iter().any(|name| fields.contains_key(*name)) {
                merge_choices(fields, definitions);
                tidy(fields);
            }
        }
        _ => {}
    }
}

fn tidy(schema: &mut Map<String, Value>) {
    schema.retain(|name, value| name != "default" || !(value.is_null() || value.is_object() || value.is_array()));
    if let Some(only) = schema.remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if let Some(Value::Object(patterns)) = schema.remove("patternProperties") {
        schema.extend(patterns.into_values().map(|values| ("additionalProperties".into(), values)));
    }
    // An id may also be sent as a number, which no typed client needs.
    if let Some(Value::Array(types)) = schema.get_mut("type").filter(|types| types[0] == "string") {
        types.retain(|kind| kind != "integer");
        if types.len() == 1 {
            schema["type"] = "string".into();
        }
    }
}

/// Several kinds of object become one with all their fields, of which only the common ones are required. Several
/// kinds of text become one too.
fn merge_choices(schema: &mut Map<String, Value>, definitions: &Value) {
    let Some((keyword, listed)) =
        ["oneOf", "anyOf"].iter().find_map(|name| Some((*name, schema.get(*name)?.as_array()?)))
    else {
        return;
    };
    let (nulls, choices): (Vec<_>, Vec<_>) = listed.iter().partition(|choice| choice["type"] == "null");
    if choices.len() == 1 && choices[0].get("$ref").is_some() {
        return;
    }
    let resolve = |choice: &Value| {
        let named = choice["$ref"].as_str().and_then(|path| definitions.get(path.rsplit('/').next()?));
        let mut choice = named.unwrap_or(choice).clone();
        visit(&mut choice, definitions);
        choice
    };
    let mut merged = choices.into_iter().map(resolve).reduce(either).unwrap_or_default();
    if !nulls.is_empty() {
        merged["type"] = json!([merged["type"], "null"]);
    }
    schema.remove(keyword);
    for (name, value) in merged.as_object().cloned().unwrap_or_default() {
        match (schema.entry(name).or_insert_with(|| value.clone()), value) {
            (Value::Object(own), Value::Object(more)) => own.extend(more),
            (Value::Array(own), Value::Array(more)) if *own != more => own.extend(more),
            _ => {}
        }
    }
}

fn either(one: Value, other: Value) -> Value {
    if one == other {
        return one;
    }
    let list = |schema: &Value, name| schema[name].as_array().cloned().unwrap_or_default();
    let is_wider = one["type"].is_array();
    let mut merged = json!({ "type": if is_wider { &one["type"] } else { &other["type"] } });
    if one["format"] == other["format"] && one["format"].is_string() {
        merged["format"] = one["format"].clone();
    }
    if one["enum"].is_array() && other["enum"].is_array() {
        merged["enum"] = [list(&one, "enum"), list(&other, "enum")].concat().into();
    }
    if one["type"] == "object" {
        let mut properties = one["properties"].as_object().cloned().unwrap_or_default();
        for (name, schema) in other["properties"].as_object().cloned().unwrap_or_default() {
            let both = properties.remove(&name).map_or(schema.clone(), |own| either(own, schema));
            properties.insert(name, both);
        }
        let common = list(&one, "required").into_iter().filter(|name| list(&other, "required").contains(name));
        (merged["properties"], merged["required"]) = (properties.into(), common.collect());
    }
    merged
}
