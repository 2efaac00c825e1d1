//! From a schema's JSON to its [`Types`].
//!
//! Registries hold schemas that Avro's specification forbids: names such as `my-db.public`, and
//! defaults that don't fit their type. Neither changes a record's bytes, so neither is checked
//! here. `apache-avro` refuses both.

use ahash::{AHashMap, AHashSet};
use serde_json::Value as Json;

use super::types::{Field, Type, Types, Unit};
use crate::event::Text;

impl Types {
    /// `references` may stand in any order, and use types that are nested in each other.
    pub fn parse(text: &str, references: &[(String, String)]) -> Result<Self, String> {
        parse(text, references).map_err(|cause| format!("the Avro schema is invalid: {cause}"))
    }
}

fn parse(text: &str, references: &[(String, String)]) -> Result<Types, String> {
    let json = |text: &str| {
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|it| it.to_string())
    };
    let root: Json = json(text)?;
    let referenced = references.iter().map(|(_, text)| json(text));
    let referenced = referenced.collect::<Result<Vec<Json>, _>>()?;
    let (enums, items, unions, records) = Default::default();
    let types = Types { root: Type::Null, enums, items, unions, records };
    let (definitions, aliases, named, unfilled) = Default::default();
    let mut builder = Builder { types, definitions, aliases, named, unfilled };
    [&root].into_iter().chain(&referenced).for_each(|schema| builder.define(schema, ""));
    let root = builder.add(&root, "")?;
    while let Some((index, record, namespace)) = builder.unfilled.pop() {
        builder.types.records[index as usize] = builder.fields(record, namespace)?;
    }
    Ok(Types { root, ..builder.types })
}

/// By namespace and name. Each with the namespace around it.
type Definitions<'a> = AHashMap<(&'a str, &'a str), (&'a Json, &'a str)>;

struct Builder<'a> {
    types: Types,
    definitions: Definitions<'a>,
    /// Apart, so that an alias never hides a name.
    aliases: Definitions<'a>,
    /// The records and enums so far, by their place in the JSON: a name may be defined twice.
    named: AHashMap<*const Json, Type>,
    /// Records whose fields are yet to be added, so that a chain of names takes no stack.
    unfilled: Vec<(u32, &'a Json, &'a str)>,
}

impl<'a> Builder<'a> {
    /// Lists the named types in `schema`.
    fn define(&mut self, schema: &'a Json, around: &'a str) {
        if let Json::Array(branches) = schema {
            return branches.iter().for_each(|branch| self.define(branch, around));
        }
        let Some(kind) = schema.get("type") else { return };
        match kind.as_str() {
            None => self.define(kind, around),
            Some("array") => self.define(&schema["items"], around),
            Some("map") => self.define(&schema["values"], around),
            Some("record" | "error" | "enum" | "fixed") => {
                let (namespace, name) = name_of(schema, around);
                let aliases = list(&schema["aliases"]).iter().filter_map(Json::as_str);
                self.definitions.entry((namespace, name)).or_insert((schema, around));
                for field in list(&schema["fields"]) {
                    self.define(&field["type"], namespace);
                }
                for alias in aliases {
                    self.aliases.entry(qualified(alias, namespace)).or_insert((schema, around));
                }
            }
            Some(_) => {}
        }
    }

    fn add(&mut self, schema: &'a Json, around: &'a str) -> Result<Type, String> {
        let kind = match schema {
            Json::String(name) => {
                return primitive(name).map_or_else(|| self.referred_to(name, around), Ok);
            }
            Json::Array(branches) => {
                let branches = branches.iter().map(|branch| self.add(branch, around));
                let branches = branches.collect::<Result<_, _>>()?;
                return Ok(Type::Union(push(&mut self.types.unions, branches)));
            }
            _ => part(schema, "type")?,
        };
        if let Some(known) = self.named.get(&std::ptr::from_ref(schema)) {
            return Ok(*known);
        }
        let plain = match kind.as_str() {
            Some("array") => Type::Array(self.item(part(schema, "items")?, around)?),
            Some("map") => Type::Map(self.item(part(schema, "values")?, around)?),
            Some("fixed") => {
                let size = schema["size"].as_u64().and_then(|size| size.try_into().ok());
                Type::Bytes(Some(size.ok_or("a `fixed` needs a `size` below 2^32")?))
            }
            Some("enum") => {
                let symbols = schema["symbols"].as_array().ok_or("an enum needs `symbols`")?;
                let symbols = symbols.iter().map(|symbol| symbol.as_str().map(Text::from));
                let symbols = symbols.collect::<Option<_>>().ok_or("a symbol must be text")?;
                Type::Enum(push(&mut self.types.enums, symbols))
            }
            Some("record" | "error") => {
                let index = push(&mut self.types.records, Vec::new());
                self.unfilled.push((index, schema, name_of(schema, around).0));
                Type::Record(index)
            }
            Some(name) if primitive(name).is_none() => return self.referred_to(name, around),
            _ => self.add(kind, around)?,
        };
        if matches!(plain, Type::Enum(_) | Type::Record(_)) {
            self.named.insert(schema, plain);
        }
        logical(schema, plain)
    }

    fn item(&mut self, schema: &'a Json, around: &'a str) -> Result<u32, String> {
        let item = self.add(schema, around)?;
        Ok(push(&mut self.types.items, item))
    }

    /// As in Java, a bare name is also looked for outside any namespace.
    fn referred_to(&mut self, name: &'a str, around: &'a str) -> Result<Type, String> {
        let names = [qualified(name, around), qualified(name, "")];
        let find = |all: &Definitions<'a>| names.iter().find_map(|name| all.get(name).copied());
        let found = find(&self.definitions).or_else(|| find(&self.aliases));
        let (definition, around) = found.ok_or_else(|| format!("`{name}` is not defined"))?;
        self.add(definition, around)
    }

    fn fields(&mut self, record: &'a Json, namespace: &'a str) -> Result<Vec<Field>, String> {
        record["name"].as_str().ok_or("a record needs a `name`")?;
        let mut names = AHashSet::new();
        let field = |field: &'a Json| {
            let name = field["name"].as_str().ok_or("a field needs a `name`")?;
            if !names.insert(name) {
                return Err(format!("a record has two fields `{name}`"));
            }
            let of = part(field, "type").and_then(|of| self.add(of, namespace));
            let of = of.map_err(|cause| format!("the field `{name}`: {cause}"))?;
            Ok(Field { name: name.into(), of, default: field.get("default").cloned() })
        };
        record["fields"].as_array().ok_or("a record needs `fields`")?.iter().map(field).collect()
    }
}

fn primitive(name: &str) -> Option<Type> {
    Some(match name {
        "null" => Type::Null,
        "boolean" => Type::Boolean,
        "int" => Type::Int,
        "long" => Type::Long,
        "float" => Type::Float,
        "double" => Type::Double,
        "string" => Type::String,
        "bytes" => Type::Bytes(None),
        _ => return None,
    })
}

/// A logical type that is unknown, or doesn't fit the `plain` one, is ignored.
fn logical(schema: &Json, plain: Type) -> Result<Type, String> {
    use Unit::*;
    Ok(match (schema["logicalType"].as_str().unwrap_or_default(), plain) {
        ("decimal", Type::Bytes(size)) => {
            // Databases give scales that are negative or above the precision. Avro forbids those, but
            // the bytes are numbers all the same.
            let Some(scale) = schema.get("scale").map_or(Some(0), Json::as_i64) else {
                return Ok(plain);
            };
            let scale = scale.try_into().map_err(|_| "a decimal's scale is past 32,767")?;
            let precision = schema["precision"].as_u64().filter(|digits| *digits > 0);
            let precision = precision.and_then(|digits| digits.try_into().ok()).unwrap_or(u16::MAX);
            Type::Decimal { size, scale, precision }
        }
        ("big-decimal", Type::Bytes(None)) => Type::BigDecimal,
        ("uuid", Type::String) => Type::UuidText,
        ("uuid", Type::Bytes(size @ (None | Some(16)))) => Type::Uuid(size),
        ("duration", Type::Bytes(Some(12))) => Type::Period,
        ("date", Type::Int) => Type::Timestamp(Days),
        ("time-millis", Type::Int) => Type::TimeOfDay(Milliseconds),
        ("time-micros", Type::Long) => Type::TimeOfDay(Microseconds),
        ("timestamp-millis" | "local-timestamp-millis", Type::Long) => {
            Type::Timestamp(Milliseconds)
        }
        ("timestamp-micros" | "local-timestamp-micros", Type::Long) => {
            Type::Timestamp(Microseconds)
        }
        ("timestamp-nanos" | "local-timestamp-nanos", Type::Long) => Type::Timestamp(Nanoseconds),
        _ => plain,
    })
}

/// The namespace and the name of a named type.
fn name_of<'a>(schema: &'a Json, around: &'a str) -> (&'a str, &'a str) {
    let namespace = schema["namespace"].as_str().unwrap_or(around);
    qualified(schema["name"].as_str().unwrap_or_default(), namespace)
}

fn qualified<'a>(name: &'a str, namespace: &'a str) -> (&'a str, &'a str) {
    name.rsplit_once('.').unwrap_or((namespace, name))
}

fn part<'a>(schema: &'a Json, name: &str) -> Result<&'a Json, String> {
    schema.get(name).ok_or_else(|| format!("`{name}` is missing"))
}

fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn push<T>(list: &mut Vec<T>, item: T) -> u32 {
    list.push(item);
    list.len() as u32 - 1
}
