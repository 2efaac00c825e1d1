//! The words for a mismatch that evaluation met: the field to count it under, and the message.

use crate::catalog::null_advice;
use crate::event::{Column, Kind, MismatchKind, Text, Value};
use crate::plan::{Cure, Expr, Flaw, Plan, Printer};

pub fn unlike(plan: &Plan, expr: &Expr, left: &Value, right: &Value) -> (Text, String) {
    let compares =
        matches!(expr, Expr::Compare(..) | Expr::In(_) | Expr::Between(_) | Expr::Arithmetic(..));
    let advice = null_advice(left).or_else(|| null_advice(right)).map(|it| format!("; {it}"));
    let remedy = match [left.kind(), right.kind()] {
        [Kind::Text, Kind::Number | Kind::Timestamp]
        | [Kind::Number | Kind::Timestamp, Kind::Text]
            if let Some(advice) = &advice =>
        {
            advice
        }
        [Kind::Text, Kind::Boolean] if !compares => {
            "; text is no condition, and `||` is OR: join texts with CONCAT"
        }
        [Kind::Text, Kind::Number | Kind::Boolean] | [Kind::Number | Kind::Boolean, Kind::Text] => {
            "; declare the field's type under the stream's `fields`, or use CAST"
        }
        [Kind::Text | Kind::Number, Kind::Timestamp]
        | [Kind::Timestamp, Kind::Text | Kind::Number] => "; use CAST(... AS TIMESTAMP)",
        [Kind::Text, Kind::Text] => "; join texts with CONCAT, or declare numbers under `fields`",
        [Kind::List, _] | [_, Kind::List] => "; use CONTAINS(list, x), an index, or `explode`",
        [Kind::Object, _] | [_, Kind::Object] => "; name one of the object's fields",
        _ => "; convert one side with CAST",
    };
    let message = format!(
        "`{}` met {} and {}, which gives null{remedy}",
        Printer::anonymous(&plan.streams).show(expr),
        shown(left),
        shown(right),
    );
    let text_side = expr.operands().get(usize::from(right.kind() == Kind::Text));
    (field(plan, text_side.unwrap_or(expr), expr), message)
}

pub fn flawed(plan: &Plan, expr: &Expr, flaw: Flaw, value: &Value) -> (Text, String) {
    let operand = operand(expr, flaw.operand);
    let cure = match (flaw.cure, input_field(plan, operand)) {
        (Cure::Say(cure), _) => cure.into(),
        (Cure::Declare("integer" | "float" | "decimal" | "timestamp"), _)
            if let Some(advice) = null_advice(value) =>
        {
            advice
        }
        // Converting one side alone would make the two unlike.
        (Cure::Declare(wanted), Some(_))
            if flaw.kind == MismatchKind::TextOrder && expr.operands().len() > 1 =>
        {
            let fields = expr.operands().iter().filter_map(|operand| input_field(plan, operand));
            let mut fields: Vec<_> = fields.map(|(_, path)| format!("{path}: {wanted}")).collect();
            fields.dedup();
            format!("declare `fields: {{{}}}`, and CAST any other side", fields.join(", "))
        }
        (Cure::Declare(wanted), Some((stream, path))) => declare(stream, &path, wanted),
        (Cure::Declare("json"), None) => "declare it as `json` under its `fields`".into(),
        (Cure::Declare(wanted), None) => format!("use CAST(... AS {})", wanted.to_uppercase()),
        (Cure::Explode, Some((stream, path))) => {
            format!("take one item, as in {path}[1], or set `explode: {path}` on stream `{stream}`")
        }
        (Cure::Explode, None) => "take one of its items, as in [1]".into(),
    };
    let text = Printer::anonymous(&plan.streams).show(expr);
    (field(plan, operand, expr), format!("`{text}` met {}, {}; {cure}", shown(value), flaw.fault))
}

/// Of a `LOOKUP` in `table` that missed because the table's keys are `theirs`.
pub fn unlike_key(plan: &Plan, expr: &Expr, table: &str, key: &Value) -> (Text, String) {
    let operand = operand(expr, 0);
    let theirs = if key.kind() == Kind::Text { "numbers" } else { "text" };
    let cure = match input_field(plan, operand) {
        Some((stream, path)) if key.kind() == Kind::Number => declare(stream, &path, "string"),
        _ if key.kind() == Kind::Number => "use CAST(... AS STRING)".into(),
        _ => format!("declare the key as `string` under the `fields` of table `{table}`"),
    };
    let text = Printer::anonymous(&plan.streams).show(expr);
    let message = format!(
        "`{text}` met {}, but such keys are {theirs} in the table, and never equal; {cure}",
        shown(key)
    );
    (field(plan, operand, expr), message)
}

pub fn declare(stream: &str, path: &str, wanted: &str) -> String {
    format!("declare `fields: {{{path}: {wanted}}}` on stream `{stream}`")
}

/// `the text "5"`
pub fn shown(value: &Value) -> String {
    let text: String = value.to_string().chars().take(60).collect();
    format!("the {} {text}", value.kind().name())
}

pub fn column_name(column: &Column) -> Text {
    match column {
        Column::Field(path) => path.join(".").into(),
        Column::Header(name) => format!("HEADER('{name}')").into(),
        Column::RecordKey => "KEY()".into(),
        Column::Derived(text) => text.clone(),
        Column::Whole | Column::Unused => Text::default(),
    }
}

fn operand(expr: &Expr, number: usize) -> &Expr {
    match expr {
        Expr::Rolling(rolling) => &rolling.aggregate.argument,
        _ => expr.operands().get(number).unwrap_or(expr),
    }
}

/// The first column that the operand reads, or else that the whole expression does.
fn field(plan: &Plan, operand: &Expr, whole: &Expr) -> Text {
    fn first(plan: &Plan, expr: &Expr) -> Option<Text> {
        match expr {
            Expr::Field(field) => Some(column_name(
                &plan.streams[field.stream.index()].projection.columns[field.slot as usize],
            )),
            Expr::Member(object, name) => Some(format!("{}.{name}", first(plan, object)?).into()),
            Expr::Rolling(rolling) => first(plan, &rolling.aggregate.argument),
            _ => expr.operands().iter().find_map(|operand| first(plan, operand)),
        }
    }
    first(plan, operand).or_else(|| first(plan, whole)).unwrap_or_default()
}

/// The stream and the path, if `expr` is just a field that the stream's settings can convert.
fn input_field<'a>(plan: &'a Plan, expr: &Expr) -> Option<(&'a str, String)> {
    let Expr::Field(field) = expr else { return None };
    let stream = &plan.streams[field.stream.index()];
    let Column::Field(path) = &stream.projection.columns[field.slot as usize] else { return None };
    (!stream.definition.fed_by_patterns).then(|| (stream.definition.name.as_str(), path.join(".")))
}
