//! The outline of a JSON Schema. Records are not validated against it.

use serde_json::Value as Json;

use super::{Outline, Tracer};

pub fn outline(text: &str, references: &[(String, String)]) -> Result<Outline, String> {
    let parse = |text: &str| {
        serde_json::from_str(text).map_err(|error| format!("the JSON Schema is invalid: {error}"))
    };
    let documents = references.iter().map(|(name, text)| Ok((name.as_str(), parse(text)?)));
    let documents = Documents(documents.collect::<Result<_, String>>()?);
    let root = parse(text)?;
    Ok(documents.outline(&root, &root, &mut Tracer::default()))
}

struct Documents<'a>(Vec<(&'a str, Json)>);

impl Documents<'_> {
    fn outline(&self, schema: &Json, document: &Json, tracer: &mut Tracer<String>) -> Outline {
        if let Some(target) = schema["$ref"].as_str() {
            let (file, pointer) = target.split_once('#').unwrap_or((target, ""));
            let other = self.0.iter().find(|(name, _)| *name == file).map(|(_, other)| other);
            let document = other.or(file.is_empty().then_some(document));
            let found = document.and_then(|document| Some((document.pointer(pointer)?, document)));
            let Some((schema, document)) = found else { return Outline::Unknown };
            return tracer.inside(target.into(), |tracer| self.outline(schema, document, tracer));
        }
        let combined = ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|k| schema[k].as_array());
        let parts = combined.flatten().filter(|part| part["type"] != "null");
        let mut outlines: Vec<_> = parts.map(|part| self.outline(part, document, tracer)).collect();
        let types = match &schema["type"] {
            Json::Array(types) => types.iter().filter_map(Json::as_str).collect(),
            Json::Null if schema["properties"].is_object() => vec!["object"],
            only => Vec::from_iter(only.as_str()),
        };
        for name in types {
            outlines.push(match name {
                "null" => continue,
                "boolean" => Outline::Boolean,
                "integer" => Outline::Integer,
                "number" => Outline::Float,
                "string" => Outline::Text,
                "array" => Outline::List(self.outline(&schema["items"], document, tracer).into()),
                _ => self.object(schema, document, tracer),
            });
        }
        Outline::any_of(outlines)
    }

    /// Listed properties are taken to be all, unless the schema says that there are more.
    fn object(&self, schema: &Json, document: &Json, tracer: &mut Tracer<String>) -> Outline {
        let is_open = !matches!(schema["additionalProperties"], Json::Null | Json::Bool(false))
            || ["patternProperties", "if", "dependentSchemas"].iter().any(|k| !schema[k].is_null());
        match schema["properties"].as_object() {
            Some(properties) if !is_open => {
                let field =
                    |(name, of): (&String, _)| (name.into(), self.outline(of, document, tracer));
                Outline::Object(properties.iter().map(field).collect())
            }
            _ => Outline::Map(Box::default()),
        }
    }
}
