//! Settings, pattern files and the API, as the binary's own schemas describe them. Other tests hold
//! those schemas to the code that reads the files, and to the API's real answers.

use serde_json::Value;

use super::Surface;

/// Clients that are generated from the API's document have these names, so they are kept.
const API_TYPES: &str = "#/components/schemas/";

pub fn list_file(schema: &Value, label: &str, surface: &mut Surface) {
    Walk { document: schema, surface, within: Vec::new() }.schema(schema, label, false);
}

/// Returns the method and the path of each operation.
pub fn list_api(document: &Value, surface: &mut Surface) -> Vec<(String, String)> {
    let mut walk = Walk { document, surface, within: Vec::new() };
    let mut operations = Vec::new();
    for (path, item) in members(&document["paths"]) {
        for (method, operation) in members(item).filter(|(name, _)| *name != "parameters") {
            let method = method.to_uppercase();
            walk.operation(item, operation, &format!("api {method} {path}"));
            operations.push((method, path.clone()));
        }
    }
    for (name, schema) in members(&document["components"]["schemas"]) {
        walk.schema(schema, &format!("api type {name}"), true);
    }
    operations
}

struct Walk<'a> {
    document: &'a Value,
    surface: &'a mut Surface,
    /// The references being followed, since a schema may contain itself.
    within: Vec<&'a str>,
}

impl<'a> Walk<'a> {
    fn resolve(&self, value: &'a Value) -> &'a Value {
        value["$ref"].as_str().map_or(value, |it| self.document.pointer(&it[1..]).unwrap())
    }

    fn operation(&mut self, item: &'a Value, operation: &'a Value, at: &str) {
        for parameter in items(&item["parameters"]).chain(items(&operation["parameters"])) {
            let parameter = self.resolve(parameter);
            let (place, name) = (text(&parameter["in"]), text(&parameter["name"]));
            self.schema(&parameter["schema"], &format!("{at} {place} {name}"), false);
        }
        self.body(&operation["requestBody"], &format!("{at} request"), false);
        for (status, answer) in members(&operation["responses"]) {
            self.surface.insert(format!("{at} answer {status}"));
            self.body(answer, &format!("{at} answer {status}"), true);
        }
    }

    fn body(&mut self, body: &'a Value, at: &str, is_answer: bool) {
        for (media_type, content) in members(&self.resolve(body)["content"]) {
            self.schema(&content["schema"], &format!("{at} {media_type} "), is_answer);
        }
    }

    /// A field that is required is a promise in an answer, and only a demand elsewhere.
    fn schema(&mut self, schema: &'a Value, at: &str, is_answer: bool) {
        let mut note = |fact: String| self.surface.insert(format!("{} {fact}", at.trim_end()));
        if let Some(reference) = schema["$ref"].as_str() {
            if let Some(name) = reference.strip_prefix(API_TYPES) {
                note(format!("is {name}"));
            } else if !self.within.contains(&reference) {
                self.within.push(reference);
                self.schema(self.resolve(schema), at, is_answer);
                self.within.pop();
            }
            return;
        }
        let types = items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str);
        // An answer may stop being null.
        for name in types.filter(|name| !is_answer || *name != "null") {
            note(format!("is {name}"));
        }
        for choice in items(&schema["enum"]) {
            note(format!("= {}", text(choice)));
        }
        if let Some(default) = schema.get("default") {
            note(format!("defaults to {}", text(default)));
        }

        let field = |name: &str| format!("{at}{}{name}", if at.ends_with(' ') { "" } else { "." });
        for (name, inner) in members(&schema["properties"]) {
            let always = is_answer && items(&schema["required"]).any(|it| it == name);
            self.surface.insert(field(name) + if always { " is always there" } else { "" });
            self.surface.insert(field(name));
            self.schema(inner, &field(name), is_answer);
        }
        for (pattern, inner) in members(&schema["patternProperties"]) {
            self.schema(inner, &field(&format!("/{pattern}/")), is_answer);
        }
        for (keyword, at) in [("additionalProperties", field("*")), ("items", format!("{at}[]"))] {
            if schema[keyword].is_object() {
                self.schema(&schema[keyword], &at, is_answer);
            }
        }
        for inner in ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|it| items(&schema[it])) {
            self.schema(inner, at, is_answer);
        }
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
