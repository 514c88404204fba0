//! One operation of the OpenAPI document. Each extractor and each kind of answer adds its own part.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::App;
use crate::problem::{Problem, ProblemBody, Result};

pub trait Describe {
    fn describe(operation: &mut Operation);
}

pub struct Operation<'a> {
    path: &'static str,
    schemas: &'a mut SchemaGenerator,
    pub needs_key: bool,
    fields: Value,
    parameters: Vec<Value>,
    problems: BTreeMap<StatusCode, BTreeSet<&'static str>>,
}

/// Spelled out in place, because what a type accepts can differ from what it writes under the same name.
pub fn input_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().into()
}

impl<'a> Operation<'a> {
    pub(super) fn new(path: &'static str, schemas: &'a mut SchemaGenerator) -> Self {
        Self { path, schemas, needs_key: false, fields: json!({}), parameters: Vec::new(), problems: BTreeMap::new() }
    }

    pub fn problem(&mut self, example: Problem) -> &mut Self {
        self.problems.entry(example.status).or_default().insert(example.code);
        self
    }

    /// `who` may call it.
    pub fn secured(&mut self, who: &str, optional: bool) {
        self.fields["security"] = if optional { json!([{ "bearer": [] }, {}]) } else { json!([{ "bearer": [] }]) };
        self.fields["description"] = who.into();
        self.problem(Problem::unauthorized("")).problem(Problem::forbidden("")).problem(Problem::rate_limited(""));
    }

    fn parameter(&mut self, place: &str, name: &str, mut schema: Value) {
        // Outside JSON there is no null, and no number that is not also text.
        if let Some(first) = schema["type"].get(0) {
            schema["type"] = first.clone();
        }
        self.parameters.push(json!({ "in": place, "name": name, "required": place == "path", "schema": schema }));
        self.problem(Problem::invalid(""));
    }

    pub fn header(&mut self, name: &str, description: &str) {
        self.parameter("header", name, json!({ "type": "string", "description": description }));
    }

    pub fn path<T: JsonSchema>(&mut self) {
        let schema = input_schema::<T>();
        let schemas = schema["prefixItems"].as_array().cloned().unwrap_or_else(|| vec![schema]);
        let names = self.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        names.zip(schemas).for_each(|(name, schema)| self.parameter("path", name, schema));
        self.problem(Problem::not_found(""));
    }

    pub fn query<T: JsonSchema>(&mut self) {
        for (name, schema) in input_schema::<T>()["properties"].as_object().into_iter().flatten() {
            self.parameter("query", name, schema.clone());
            if ["campaign", "inventory"].contains(&&**name) {
                self.problem(Problem::not_found(""));
            }
        }
    }

    pub fn json_body<T: JsonSchema>(&mut self) {
        self.body("application/json", input_schema::<T>());
    }

    pub fn body(&mut self, media_type: &str, schema: Value) {
        self.fields["requestBody"]["required"] = (schema.get("required").is_some() || media_type == "text/csv").into();
        self.fields["requestBody"]["content"][media_type]["schema"] = schema;
        self.problem(Problem::invalid("")).problem(Problem::too_large("")).problem(Problem::too_slow(""));
    }

    pub fn empty_answer(&mut self, status: u16, description: &str) -> &mut Value {
        let answer = &mut self.fields["responses"][status.to_string()];
        answer["description"] = description.into();
        answer
    }

    pub fn answer<T: JsonSchema>(&mut self, status: u16, description: &str) -> &mut Value {
        let schema = self.schemas.subschema_for::<T>();
        let answer = self.empty_answer(status, description);
        answer["content"]["application/json"]["schema"] = schema.into();
        answer
    }

    pub(super) fn finish(mut self, tag: &str, summary: &str) -> Value {
        let problem = self.schemas.subschema_for::<ProblemBody>();
        for (status, codes) in std::mem::take(&mut self.problems) {
            let description = codes.iter().map(|code| format!("`{code}`")).collect::<Vec<_>>().join(", ");
            let answer = self.empty_answer(status.as_u16(), &description);
            answer["content"]["application/problem+json"]["schema"] =
                json!({ "allOf": [problem, { "type": "object", "properties": { "code": { "enum": codes } } }] });
            if Problem::says_when_to_retry(status) {
                answer["headers"]["Retry-After"] = json!({ "required": true, "schema": { "type": "integer" } });
            }
        }
        let Self { mut fields, parameters, .. } = self;
        let words = summary.split(|letter: char| !letter.is_alphanumeric());
        let words = words.filter(|word| !["", "a", "an", "the", "s"].contains(word));
        fields["operationId"] = words.collect::<Vec<_>>().join("_").to_lowercase().into();
        (fields["tags"], fields["summary"], fields["parameters"]) = (json!([tag]), summary.into(), parameters.into());
        fields
    }
}

impl Describe for State<App> {
    fn describe(_: &mut Operation) {}
}

impl<T: JsonSchema> Describe for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.answer::<T>(200, "As it now stands");
    }
}

impl<T: Describe> Describe for Result<T> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
        operation.problem(Problem::unavailable(""));
    }
}
