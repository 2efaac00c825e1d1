//! Makes a sink's schema from the outline of its records.

use serde_json::{Value as Json, json};

use crate::format::outline::Outline;

/// Every field may be null and defaults to it, so adding or removing a `SELECT` item is a
/// compatible change.
pub fn schema_of(stream: &str, outline: &Outline) -> Result<String, String> {
    if !matches!(outline, Outline::Object(_)) {
        return Err(
            "the fields of `SELECT A.*` are not known; list them, or give a `schema`".into()
        );
    }
    let letters = stream.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    let name: String = letters.collect();
    let name = if is_name(&name) { name } else { format!("_{name}") };
    Ok(plain(&format!("sequela.{name}_match"), outline)?.to_string())
}

/// `name` is the full name that a record here would take.
fn plain(name: &str, outline: &Outline) -> Result<Json, String> {
    Ok(match outline {
        Outline::Unknown => json!(["boolean", "long", "double", "string"]),
        Outline::Boolean => json!("boolean"),
        Outline::Integer => json!("long"),
        Outline::Float | Outline::Duration => json!("double"),
        Outline::Text => json!("string"),
        Outline::Timestamp => json!({"type": "long", "logicalType": "timestamp-micros"}),
        Outline::List(item) => json!({"type": "array", "items": optional(name, item)?}),
        Outline::Map(item) => json!({"type": "map", "values": optional(name, item)?}),
        Outline::Object(fields) => {
            let field = |(field, outline): &(crate::event::Text, Outline)| {
                if !is_name(field) {
                    return Err(format!("`{field}` can't name an Avro field; rename it with `AS`"));
                }
                let of = optional(&format!("{name}.{field}_record"), outline)?;
                Ok(json!({"name": field.as_str(), "type": of, "default": null}))
            };
            let fields: Vec<_> = fields.iter().map(field).collect::<Result<_, _>>()?;
            json!({"type": "record", "name": name, "fields": fields})
        }
    })
}

fn optional(name: &str, outline: &Outline) -> Result<Json, String> {
    Ok(match plain(name, outline)? {
        Json::Array(branches) => [json!("null")].into_iter().chain(branches).collect(),
        only => json!(["null", only]),
    })
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
