//! The outline of a value: its type, as far as a schema tells it.

use crate::catalog::FieldType;
use crate::event::{Kind, Text, Value};

/// The type of a value, which may also be null.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Outline {
    #[default]
    Unknown,
    Boolean,
    Integer,
    /// Any number.
    Float,
    Text,
    Timestamp,
    Duration,
    List(Box<Outline>),
    /// An object whose names are not known.
    Map(Box<Outline>),
    /// An object with these fields and no others.
    Object(Vec<(Text, Outline)>),
}

impl Outline {
    pub fn of_value(value: &Value) -> Self {
        match value {
            Value::Bool(_) => Self::Boolean,
            Value::Int(_) => Self::Integer,
            Value::Float(_) | Value::Decimal(_) => Self::Float,
            Value::Str(_) => Self::Text,
            Value::Timestamp(_) => Self::Timestamp,
            Value::Duration(_) => Self::Duration,
            Value::Null | Value::List(_) | Value::Object(_) => Self::Unknown,
        }
    }

    pub fn declared(declared: FieldType) -> Self {
        match declared {
            FieldType::Boolean => Self::Boolean,
            FieldType::Integer => Self::Integer,
            FieldType::Float | FieldType::Decimal => Self::Float,
            FieldType::String => Self::Text,
            FieldType::Timestamp => Self::Timestamp,
            FieldType::Duration => Self::Duration,
            FieldType::Json => Self::Unknown,
        }
    }

    /// The outline of a value that has one of these.
    pub fn any_of(outlines: impl IntoIterator<Item = Self>) -> Self {
        outlines.into_iter().reduce(Self::or).unwrap_or_default()
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer, Self::Float) | (Self::Float, Self::Integer) => Self::Float,
            (Self::List(a), Self::List(b)) => Self::List(a.or(*b).into()),
            (Self::Object(mut fields), Self::Object(others)) => {
                for (name, other) in others {
                    match fields.iter_mut().find(|(known, _)| *known == name) {
                        Some((_, known)) => *known = std::mem::take(known).or(other),
                        None => fields.push((name, other)),
                    }
                }
                Self::Object(fields)
            }
            (a, b) if a == b => a,
            _ => Self::Unknown,
        }
    }

    /// The outline of the field `name`. None if there can be no such field.
    pub fn member(&self, name: &str) -> Option<Self> {
        match self {
            Self::Unknown => Some(Self::Unknown),
            Self::Map(item) => Some((**item).clone()),
            Self::Object(fields) => fields.iter().find(|it| it.0 == name).map(|it| it.1.clone()),
            _ => None,
        }
    }

    /// Applies `change` at each step down `path`, whose end it is told of. Lists on the way are entered.
    pub fn change_along(&mut self, path: &[Text], change: &impl Fn(&mut Self, bool)) {
        match (path.split_first(), self) {
            (Some(_), Self::List(item)) => item.change_along(path, change),
            (Some((name, rest)), Self::Object(fields)) => {
                for (_, field) in fields.iter_mut().filter(|field| field.0 == *name) {
                    change(field, rest.is_empty());
                    field.change_along(rest, change);
                }
            }
            (Some(_), Self::Map(item)) => **item = Self::Unknown,
            _ => {}
        }
    }

    /// The outline at `path`, or what is wrong with the path.
    pub fn at(&self, path: &[Text]) -> Result<Self, String> {
        let Some((name, rest)) = path.split_first() else { return Ok(self.clone()) };
        let nested = self.nested_at(name, rest);
        let dotted = |length| self.member(&path[..length].join("."))?.at(&path[length..]).ok();
        nested.or_else(|fault| (2..=path.len()).find_map(dotted).ok_or(fault))
    }

    fn nested_at(&self, name: &str, rest: &[Text]) -> Result<Self, String> {
        match (self.member(name), self) {
            (Some(member), _) => member.at(rest),
            (None, Self::Object(fields)) => {
                let near = crate::language::nearest(name, fields.iter().map(|it| it.0.as_str()));
                let advice = near.map(|near| format!("; did you mean `{near}`?"));
                Err(format!("has no field `{name}`{}", advice.unwrap_or_default()))
            }
            (None, _) => {
                let kind = self.kind().map_or("", Kind::name);
                Err(format!("has no field `{name}`: the field before it is of type {kind}"))
            }
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        Some(match self {
            Self::Unknown => return None,
            Self::Boolean => Kind::Boolean,
            Self::Integer | Self::Float => Kind::Number,
            Self::Text => Kind::Text,
            Self::Timestamp => Kind::Timestamp,
            Self::Duration => Kind::Duration,
            Self::List(_) => Kind::List,
            Self::Map(_) | Self::Object(_) => Kind::Object,
        })
    }
}

/// Follows named types, which may contain themselves or be used so often that the tree explodes.
pub struct Tracer<Name> {
    open: Vec<Name>,
    allowance: usize,
}

impl<Name> Default for Tracer<Name> {
    fn default() -> Self {
        Self { open: Vec::new(), allowance: 2_000 }
    }
}

impl<Name: PartialEq> Tracer<Name> {
    /// The outline of the type `name`, which is unknown inside itself.
    pub fn inside(&mut self, name: Name, outline: impl FnOnce(&mut Self) -> Outline) -> Outline {
        if self.allowance == 0 || self.open.len() >= 32 || self.open.contains(&name) {
            return Outline::Unknown;
        }
        self.allowance -= 1;
        self.open.push(name);
        let outline = outline(self);
        self.open.pop();
        outline
    }
}
