//! The parameters of composites. Each has a type, so that `007` or `5m` never changes its meaning
//! with the way it looks.

use std::collections::HashMap;

use crate::catalog::model::FieldType;
use crate::catalog::read::TYPES;
use crate::catalog::report::{Place, Report};
use crate::catalog::yaml::{Kind, Node, Style};
use crate::event::{Text, Value};

pub struct Parameter {
    name: Text,
    kind: Type,
    default: Option<Value>,
}

impl Parameter {
    pub fn is_decimal(&self) -> bool {
        self.kind.of == FieldType::Decimal
    }
}

#[derive(Clone, Copy)]
struct Type {
    of: FieldType,
    is_list: bool,
}

/// The values of the parameters in one use of a composite.
#[derive(Default)]
pub struct Arguments(HashMap<Text, Value>);

/// Reads `name: float`, `name: [string]` or `name: {type: float, default: 1}`.
pub fn declare(name: &Node, node: &Node, report: &mut Report) -> Option<Parameter> {
    let mut written = node;
    if node.is_map() {
        report.known_keys(node, "a parameter", &["type", "default"]).then_some(())?;
        written = report.required(node, "a parameter", "type")?;
    }
    let element = if let [only] = written.one_or_many() { only } else { written };
    let of = report.choice(element, "a parameter's type", TYPES)?;
    let kind = Type { of, is_list: written.is_list() };
    let default = match node.get("default") {
        Some(default) => Some(Arguments::default().value(default, kind, report)?),
        None => None,
    };
    Some(Parameter { name: name.written().into(), kind, default })
}

impl Arguments {
    pub fn get(&self, name: &str) -> Option<Value> {
        self.0.get(name).cloned()
    }

    /// The arguments that `given`, written among these ones, makes for `parameters`.
    pub fn pass(
        &self,
        given: &[(Node, Node)],
        parameters: &[Parameter],
        at: Place,
        report: &mut Report,
    ) -> Option<Self> {
        let errors = report.errors();
        let mut values = HashMap::new();
        for (name, node) in given {
            match parameters.iter().find(|parameter| parameter.name == name.written()) {
                Some(parameter) => {
                    values.extend(
                        self.value(node, parameter.kind, report)
                            .map(|value| (parameter.name.clone(), value)),
                    );
                }
                None => {
                    let help =
                        report.suggest(name.written(), parameters.iter().map(|p| p.name.as_str()));
                    report
                        .error(name.place, format!("unknown parameter `{}`", name.written()))
                        .help(help);
                }
            }
        }
        (report.errors() == errors).then_some(())?;
        for Parameter { name, default, .. } in parameters {
            match default {
                _ if values.contains_key(name) => {}
                Some(default) => _ = values.insert(name.clone(), default.clone()),
                None => {
                    report
                        .error(at, format!("the parameter `{name}` needs a value"))
                        .help(format!("give it as `with: {{{name}: ...}}`"));
                }
            }
        }
        (report.errors() == errors).then_some(Self(values))
    }

    /// A name that may be given as `$parameter`.
    pub fn name(&self, node: &Node, report: &mut Report) -> Option<Text> {
        let Some(parameter) = reference(node) else { return Some(node.written().into()) };
        let name = match self.look_up(parameter, node.place, report)? {
            Value::Str(text) => text,
            other => other.to_string().into(),
        };
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-/".contains(c);
        if name.is_empty() || !name.chars().all(is_legal) {
            report
                .error(node.place, format!("`${parameter}` is {name:?}, which can't be a name"))
                .help("use letters, digits, `.`, `_`, `-` and `/`");
            return None;
        }
        Some(name)
    }

    fn look_up(&self, name: &str, at: Place, report: &mut Report) -> Option<Value> {
        if !self.0.contains_key(name) {
            let mut known: Vec<_> = self.0.keys().map(Text::as_str).collect();
            known.sort_unstable();
            let help = report.suggest(name, known);
            report.error(at, format!("unknown parameter `${name}`")).help(help);
        }
        self.get(name)
    }

    fn value(&self, node: &Node, kind: Type, report: &mut Report) -> Option<Value> {
        const WHAT: &str = "the parameter";
        let value = match (reference(node), kind.of) {
            (Some(name), _) => self.look_up(name, node.place, report)?,
            _ if kind.is_list => {
                let element = Type { is_list: false, ..kind };
                let items = report.list(node, WHAT).iter();
                Value::List(items.filter_map(|item| self.value(item, element, report)).collect())
            }
            (_, FieldType::String) if matches!(node.kind, Kind::Scalar(..)) && !node.is_null() => {
                Value::text(node.written())
            }
            (_, FieldType::Decimal) if let Some(exact) = Value::decimal(node.written()) => exact,
            (_, FieldType::Duration) => Value::Duration(report.duration(node, WHAT)?),
            (_, FieldType::Timestamp) => Value::Timestamp(report.time(node, WHAT)?),
            _ => node.to_value(false),
        };
        let fitted = kind.fit(&value);
        if fitted.is_none() {
            let name = TYPES.iter().find(|(_, of)| *of == kind.of).map_or("", |(name, _)| name);
            let list = if kind.is_list { "list of " } else { "" };
            report.error(
                node.place,
                format!("the parameter's type is {list}{name}, but this is {value}"),
            );
        }
        fitted
    }
}

impl Type {
    fn fit(self, value: &Value) -> Option<Value> {
        match (self.of, value) {
            (_, Value::List(items)) if self.is_list => {
                let element = Self { is_list: false, ..self };
                items.iter().map(|item| element.fit(item)).collect::<Option<_>>().map(Value::List)
            }
            _ if self.is_list => None,
            (FieldType::Float, _) => value.as_f64().map(Value::Float),
            (FieldType::Decimal, _) => value.as_decimal().map(Value::Decimal),
            (FieldType::Boolean, Value::Bool(_))
            | (FieldType::Integer, Value::Int(_))
            | (FieldType::String, Value::Str(_))
            | (FieldType::Timestamp, Value::Timestamp(_))
            | (FieldType::Duration, Value::Duration(_)) => Some(value.clone()),
            _ => None,
        }
    }
}

/// The `name` of an unquoted `$name`.
fn reference(node: &Node) -> Option<&str> {
    match &node.kind {
        Kind::Scalar(text, Style::Plain) => text.strip_prefix('$'),
        _ => None,
    }
}
