//! Writes a detection as a condition, and a rule as a pattern of one event.

use super::regex::from_pcre;
use super::writer::Writer;
use crate::catalog::draft::Draft;
use crate::catalog::sigma::fault::{Read, fault};
use crate::catalog::sigma::glob::Glob;
use crate::catalog::sigma::model::{Detection, Header, Test, Wanted};
use crate::event::Value;
use crate::language::quote;

const TEXT: &str = "CAST(item AS STRING)";
/// So many from each of the 64 steps of a correlation stay within the limit of a pattern.
const MAX_PARTS: usize = 15;

/// `sinks` is pattern text.
pub fn rule(
    name: &str,
    header: &Header,
    detection: &Detection,
    stream: &str,
    sinks: &str,
) -> Read<Draft> {
    let mut writer = Writer::default();
    let condition = condition(detection, "Event", &mut writer)?;
    let rule = writer.value(header.to_value(), header.place);
    let (name, stream) = (quote(name), quote(stream));
    let text = format!(
        "PATTERN {name} := Event\nFROM {stream} AS Event\nWHERE {condition}\n\
         SELECT {rule} AS rule, Event AS event\nINTO {sinks}"
    );
    writer.finish(text, header.place)
}

/// In parts, so that `why` can tell which of them failed. `IS TRUE` makes each false rather than
/// null, and says that its fields may be missing.
pub fn condition(detection: &Detection, variable: &str, writer: &mut Writer) -> Read<String> {
    let parts = Some(detection.conjuncts()).filter(|parts| parts.len() <= MAX_PARTS);
    let part = |part: &Detection| match part {
        Detection::Not(_) => operand(part, variable, writer),
        _ => Ok(format!("{} IS TRUE", operand(part, variable, writer)?)),
    };
    let parts = parts.unwrap_or_else(|| vec![detection]).into_iter().map(part);
    Ok(parts.collect::<Read<Vec<_>>>()?.join("\n  AND "))
}

/// What follows a variable's name to read a rule's field.
pub fn field_path(field: &str) -> String {
    steps(field).map(|name| format!(".{}", quote(name))).collect()
}

fn steps(field: &str) -> impl Iterator<Item = &str> {
    let is_path = field.split('.').all(|name| !name.is_empty());
    field.splitn(if is_path { usize::MAX } else { 1 }, '.')
}

/// It can stand beside any operator.
fn operand(detection: &Detection, variable: &str, writer: &mut Writer) -> Read<String> {
    let (parts, operator) = match detection {
        Detection::All(parts) => (parts, "\n  AND "),
        Detection::Any(parts) => (parts, "\n  OR "),
        Detection::Not(inner) => {
            return Ok(format!("({} IS NOT TRUE)", operand(inner, variable, writer)?));
        }
        Detection::Test(one) => return test(one, variable, writer),
    };
    let parts = parts.iter().map(|part| operand(part, variable, writer));
    Ok(joined(parts.collect::<Read<_>>()?, operator))
}

fn joined(mut operands: Vec<String>, operator: &str) -> String {
    match operands.len() {
        0 => "FALSE".into(),
        1 => operands.remove(0),
        _ => format!("({})", operands.join(operator)),
    }
}

fn test(test: &Test, variable: &str, writer: &mut Writer) -> Read<String> {
    let subject = match &test.field {
        Some(field) => format!("{variable}{}", field_path(field)),
        None => format!("LEAVES({variable})"),
    };
    let mut value = |value: Value| writer.value(value, test.place);
    let filled = |glob: &Glob| match glob.placeholder() {
        Some(name) => fault(test.place, format!("no pipeline gives values for `%{name}%`")),
        None => Ok(()),
    };
    let (mut texts, mut networks) = (Vec::new(), Vec::new());
    let (mut of_item, mut of_field) = (Vec::new(), Vec::new());
    for wanted in &test.wanted {
        match wanted {
            Wanted::Text(glob) => texts.push(filled(glob).map(|()| Value::text(glob.to_like()))?),
            Wanted::Network(network) => networks.push(Value::text(network)),
            Wanted::Regex(glob, flags) => {
                filled(glob)?;
                let source = glob.as_literal().unwrap_or_else(|| glob.to_plain());
                let regex = value(Value::text(from_pcre(&source, flags)));
                of_item.push(format!("MATCHES({TEXT}, {regex})"));
            }
            Wanted::Number(how, bound) => {
                let bound = value(bound.clone());
                of_item.push(format!("CAST(item AS DECIMAL) {} {bound}", how.symbol()));
            }
            Wanted::TimePart(part, how, bound) => {
                let (how, bound) = (how.symbol(), value(bound.clone()));
                of_item.push(format!("DATE_PART('{part}', item) {how} {bound}"));
            }
            Wanted::Field { name, before, after } => {
                let same = compare_with_other(test.cased, *before, *after);
                of_item.push(format!("ANY({variable}{}, other -> {same})", field_path(name)));
            }
            Wanted::Null => of_field.push(format!("({subject} IS NULL)")),
            Wanted::Present => {
                let steps = steps(test.field.as_deref().unwrap_or_default());
                let names: Vec<_> = steps.map(|name| value(Value::text(name))).collect();
                of_field.push(format!("HAS_FIELD({variable}, {})", names.join(", ")));
            }
        }
    }
    if !texts.is_empty() {
        let like = if test.cased { "LIKE" } else { "ILIKE" };
        of_item.push(match <[_; 1]>::try_from(texts) {
            Ok([only]) => format!("{TEXT} {like} {}", value(only)),
            Err(texts) => format!("{TEXT} {like} ANY ({})", value(Value::List(texts.into()))),
        });
    }
    if !networks.is_empty() {
        of_item.push(format!("IN_CIDR(item, {})", value(Value::List(networks.into()))));
    }
    of_field.extend(of_item.iter().map(|test| format!("ANY({subject}, item -> {test})")));
    Ok(joined(of_field, " OR "))
}

fn compare_with_other(cased: bool, before: bool, after: bool) -> String {
    let [item, other] = ["item", "other"].map(|name| match cased {
        true => format!("CAST({name} AS STRING)"),
        false => format!("LOWER(CAST({name} AS STRING))"),
    });
    match (before, after) {
        (false, false) => format!("{item} = {other}"),
        (false, true) => format!("STARTS_WITH({item}, {other})"),
        (true, false) => format!("ENDS_WITH({item}, {other})"),
        (true, true) => format!("CONTAINS({item}, {other})"),
    }
}
