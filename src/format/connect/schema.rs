//! Where a schema has named types, and the walk that reads them in a value.

use std::sync::Arc;

use ahash::AHashMap;

use super::named::Named;
use crate::event::{Text, Value};
use crate::format::json::parse_json;
use crate::format::outline::Outline;

/// Only the parts of a schema that lead to a named type.
#[derive(Clone, Debug, Default)]
pub enum Conversion {
    #[default]
    Keep,
    Read(Named),
    Fields(Arc<[(Text, Conversion)]>),
    /// The elements of a list.
    Items(Arc<Conversion>),
    /// The keys and the values of a map. Unless its keys are text it is a list of pairs.
    Entries(Arc<[Conversion; 2]>),
}

impl Conversion {
    /// Of the schema in a JSON envelope.
    pub fn of_json(schema: &Value) -> Self {
        if let Some(named) = named(schema, "name", "parameters") {
            return Self::Read(named);
        }
        let part = |name| schema.field(name).map(Self::of_json).unwrap_or_default();
        match text(schema, "type") {
            Some("struct") => Self::fields(schema, "field", Self::of_json),
            Some("array") => Self::items(part("items")),
            Some("map") => Self::entries(part("keys"), part("values")),
            _ => Self::Keep,
        }
    }

    /// Of an Avro schema, in which the converter notes each `connect.name`.
    pub fn of_avro(text: &str, references: &[(String, String)]) -> Self {
        let mut avro = Avro::default();
        let texts = references.iter().map(|(_, text)| text.as_str()).chain([text]);
        let schemas = texts.map(|text| parse_json(text.trim_start_matches('\u{feff}').as_bytes()));
        let mut last = Self::Keep;
        for schema in schemas {
            last = avro.conversion(&schema.unwrap_or_default(), "");
        }
        last
    }

    fn fields(schema: &Value, name_key: &str, mut of: impl FnMut(&Value) -> Self) -> Self {
        let Some(Value::List(fields)) = schema.field("fields") else { return Self::Keep };
        let field = |field| Some((text(field, name_key)?.into(), of(field)));
        let fields: Arc<[_]> = fields.iter().filter_map(field).filter(|it| it.1.acts()).collect();
        if fields.is_empty() { Self::Keep } else { Self::Fields(fields) }
    }

    fn items(item: Self) -> Self {
        if item.acts() { Self::Items(item.into()) } else { Self::Keep }
    }

    fn entries(key: Self, value: Self) -> Self {
        if key.acts() || value.acts() { Self::Entries([key, value].into()) } else { Self::Keep }
    }

    fn acts(&self) -> bool {
        !matches!(self, Self::Keep)
    }

    pub fn apply(&self, value: &mut Value) {
        match (self, value) {
            (Self::Read(named), value) => {
                if let Some(read) = named.read(value) {
                    *value = read;
                }
            }
            (Self::Fields(conversions), Value::Object(fields)) => {
                let fields = Arc::make_mut(fields);
                for (name, conversion) in conversions.iter() {
                    let field = fields.iter_mut().find(|field| field.0 == *name);
                    field.into_iter().for_each(|field| conversion.apply(&mut field.1));
                }
            }
            (Self::Items(item), Value::List(items)) => {
                Arc::make_mut(items).iter_mut().for_each(|it| item.apply(it));
            }
            (Self::Entries(entry), Value::Object(fields)) => {
                Arc::make_mut(fields).iter_mut().for_each(|field| entry[1].apply(&mut field.1));
            }
            (Self::Entries(entry), Value::List(pairs)) => {
                for pair in Arc::make_mut(pairs) {
                    let Value::List(pair) = pair else { continue };
                    entry.iter().zip(Arc::make_mut(pair)).for_each(|(part, it)| part.apply(it));
                }
            }
            _ => {}
        }
    }

    /// Changes an outline as [`Conversion::apply`] changes its values.
    pub fn apply_to_outline(&self, outline: &mut Outline) {
        match (self, outline) {
            (Self::Read(named), outline) => *outline = named.outline(),
            (Self::Fields(conversions), Outline::Object(fields)) => {
                for (name, conversion) in conversions.iter() {
                    let field = fields.iter_mut().find(|field| field.0 == *name);
                    field.into_iter().for_each(|field| conversion.apply_to_outline(&mut field.1));
                }
            }
            (Self::Items(item), Outline::List(items)) => item.apply_to_outline(items),
            (Self::Entries(entry), Outline::Map(values)) => entry[1].apply_to_outline(values),
            _ => {}
        }
    }
}

fn text<'a>(schema: &'a Value, key: &str) -> Option<&'a str> {
    schema.field(key)?.as_str()
}

fn named(schema: &Value, name_key: &str, parameters_key: &str) -> Option<Named> {
    let scale = schema.field(parameters_key).and_then(|parameters| parameters.field("scale"));
    let scale = scale.and_then(|scale| scale.as_i64().or_else(|| scale.as_str()?.parse().ok()));
    Named::of(text(schema, name_key)?, scale)
}

/// The records defined so far, by full name: Debezium's `after` only names the type of `before`.
#[derive(Default)]
struct Avro(AHashMap<String, Conversion>);

impl Avro {
    fn conversion(&mut self, schema: &Value, namespace: &str) -> Conversion {
        let full_name = |name: &str, namespace: &str| match namespace {
            _ if namespace.is_empty() || name.contains('.') => name.to_owned(),
            _ => format!("{namespace}.{name}"),
        };
        let kind = match schema {
            Value::Str(name) => {
                return self.0.get(&full_name(name, namespace)).cloned().unwrap_or_default();
            }
            // A value doesn't say which branch it came from, so only an optional type is followed.
            Value::List(branches) => {
                let others = branches.iter().filter(|branch| branch.as_str() != Some("null"));
                let mut all: Vec<_> = others.map(|it| self.conversion(it, namespace)).collect();
                return all.pop().filter(|_| all.is_empty()).unwrap_or_default();
            }
            _ => schema.field("type").unwrap_or(&Value::Null),
        };
        let own_namespace = text(schema, "namespace").unwrap_or(namespace);
        let name = text(schema, "name").map(|name| full_name(name, own_namespace));
        let mut part = |key| self.conversion(schema.field(key).unwrap_or(&Value::Null), namespace);
        let conversion = match (named(schema, "connect.name", "connect.parameters"), kind.as_str())
        {
            (Some(named), _) => Conversion::Read(named),
            (_, Some("array")) => Conversion::items(part("items")),
            (_, Some("map")) => Conversion::entries(Conversion::Keep, part("values")),
            (_, Some("record")) => {
                let inner =
                    name.as_ref().and_then(|name| name.rsplit_once('.')).map_or("", |it| it.0);
                Conversion::fields(schema, "name", |field| {
                    self.conversion(field.field("type").unwrap_or(&Value::Null), inner)
                })
            }
            _ if kind.is_null() => Conversion::Keep,
            _ => part("type"),
        };
        self.0.extend(name.map(|name| (name, conversion.clone())));
        conversion
    }
}
