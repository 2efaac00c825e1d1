//! Spells compiled expressions.
//!
//! Without variable names, the text is an expression's identity: it decides what is shared, and it
//! is part of group ids and derived columns, which are stored. Tests pin it. What is stored is
//! spelled as the first release spelled it, which had floats for decimals.

use std::fmt::{Result, Write};

use crate::event::{Column, Rfc3339, Spelled, Text, Value};
use crate::language::{Element, Fold, Function};

use super::StreamPlan;
use super::expr::{Aggregate, Expr, Field, Place};

#[derive(Clone, Copy)]
pub struct Printer<'a> {
    pub streams: &'a [StreamPlan],
    /// By their number in the branch. Empty to leave the names out.
    pub variables: &'a [Text],
    pub keys: &'a [Text],
    pub as_stored: bool,
}

impl<'a> Printer<'a> {
    pub fn anonymous(streams: &'a [StreamPlan]) -> Self {
        Self { streams, variables: &[], keys: &[], as_stored: false }
    }

    pub fn stored(streams: &'a [StreamPlan]) -> Self {
        Self { as_stored: true, ..Self::anonymous(streams) }
    }

    pub fn show(&self, expr: &Expr) -> String {
        let mut text = String::new();
        // Writing to a string can't fail.
        let _ = self.write(&mut text, expr);
        text
    }

    fn write(&self, out: &mut String, expr: &Expr) -> Result {
        match expr {
            Expr::Constant(value) if self.as_stored => constant(out, &value.without_decimals()),
            Expr::Constant(value) => constant(out, value),
            Expr::Absent => out.write_str("ABSENT"),
            Expr::Key(index) => match self.keys.get(*index) {
                Some(key) => name(out, key),
                None => write!(out, "KEY[{}]", index + 1),
            },
            Expr::Field(field) => self.field(out, field),
            Expr::Time(place) => write!(out, "TIME({})", self.place(*place)),
            Expr::Partition(place) => write!(out, "PARTITION({})", self.place(*place)),
            Expr::Offset(place) => write!(out, "OFFSET({})", self.place(*place)),
            Expr::Duration => out.write_str("DURATION"),
            Expr::WindowStart => out.write_str("WINDOW_START"),
            Expr::WindowEnd => out.write_str("WINDOW_END"),
            Expr::Member(object, member) => {
                self.operand(out, object)?;
                out.push('.');
                name(out, member)
            }
            Expr::Index(operands) => {
                self.joined(out, &operands[..], "[")?;
                out.write_char(']')
            }
            Expr::Not(inner) | Expr::Negate(inner) => {
                out.push_str(if matches!(expr, Expr::Not(_)) { "NOT " } else { "- " });
                self.operand(out, inner)
            }
            Expr::And(sides) => self.joined(out, sides, " AND "),
            Expr::Or(sides) => self.joined(out, sides, " OR "),
            Expr::Compare(how, sides) => {
                self.joined(out, &sides[..], &format!(" {} ", how.symbol()))
            }
            Expr::Arithmetic(how, sides) => {
                self.joined(out, &sides[..], &format!(" {} ", how.symbol()))
            }
            Expr::In(operands) => {
                self.joined(out, &operands[..1], "")?;
                self.call(out, " IN ", &operands[1..])
            }
            Expr::Between(operands) => {
                self.operand(out, &operands[0])?;
                out.push_str(" BETWEEN ");
                self.joined(out, &operands[1..], " AND ")
            }
            Expr::Same(sides) => self.joined(out, &sides[..], " IS "),
            Expr::Case(operands) => self.call(out, "IF", operands),
            Expr::Coalesce(choices) => self.call(out, "COALESCE", choices),
            Expr::Call(call, arguments) => match call.0 {
                Function::Cast(to) => {
                    let to = if self.as_stored { to.without_decimals() } else { to };
                    self.call(out, &format!("CAST_{to}"), arguments)
                }
                likes @ Function::Likes(..) => {
                    self.joined(out, &arguments[..1], "")?;
                    self.call(out, &format!(" {} ", likes.name()), &arguments[1..])
                }
                function => self.call(out, function.name(), arguments),
            },
            Expr::Lookup(lookup) => {
                out.push_str("LOOKUP(");
                name(out, &lookup.0)?;
                write!(out, ", {})", self.show(&lookup.1))
            }
            Expr::List(items) => write!(out, "[{}]", self.show_all(items)),
            Expr::Object(object) => {
                out.push('{');
                for (index, (field, value)) in object.0.iter().zip(&object.1).enumerate() {
                    out.push_str(if index > 0 { ", " } else { "" });
                    name(out, field)?;
                    write!(out, ": {}", self.show(value))?;
                }
                out.write_char('}')
            }
            Expr::Quantified(quantifier, parts) => {
                let [list, condition] = parts.each_ref().map(|part| self.show(part));
                write!(out, "{}({list}, ITEM -> {condition})", quantifier.name())
            }
            Expr::Item(0) => out.write_str("ITEM"),
            Expr::Item(depth) => write!(out, "OUTER_ITEM({depth})"),
            Expr::Aggregate(aggregate) => self.aggregate(out, aggregate),
            Expr::Rolling(rolling) => {
                self.aggregate(out, &rolling.aggregate)?;
                write!(out, " OVER {}", Spelled(rolling.reach))?;
                rolling.step.iter().try_for_each(|step| write!(out, " STEP {}", Spelled(*step)))?;
                rolling.last.iter().try_for_each(|count| write!(out, " LAST {count}"))?;
                out.write_str(if rolling.excluding_current { " EXCLUDING CURRENT" } else { "" })
            }
        }
    }

    fn operand(&self, out: &mut String, expr: &Expr) -> Result {
        let loose = matches!(
            expr,
            Expr::Not(_)
                | Expr::Negate(_)
                | Expr::And(_)
                | Expr::Or(_)
                | Expr::Compare(..)
                | Expr::Arithmetic(..)
                | Expr::In(_)
                | Expr::Between(_)
                | Expr::Same(_)
        ) || matches!(expr, Expr::Call(call, _) if matches!(call.0, Function::Likes(..)));
        if loose { write!(out, "({})", self.show(expr)) } else { self.write(out, expr) }
    }

    fn joined(&self, out: &mut String, operands: &[Expr], between: &str) -> Result {
        for (index, operand) in operands.iter().enumerate() {
            out.push_str(if index > 0 { between } else { "" });
            self.operand(out, operand)?;
        }
        Ok(())
    }

    fn call(&self, out: &mut String, function: &str, arguments: &[Expr]) -> Result {
        write!(out, "{function}({})", self.show_all(arguments))
    }

    /// With commas between.
    pub fn show_all(&self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.show(expr)).collect::<Vec<_>>().join(", ")
    }

    fn aggregate(&self, out: &mut String, aggregate: &Aggregate) -> Result {
        let whole = Place { variable: aggregate.variable, element: Element::Each };
        match (aggregate.function, &aggregate.argument) {
            (Fold::Count, Expr::Constant(Value::Bool(true))) => {
                write!(out, "COUNT({})", self.place(whole))
            }
            (function @ (Fold::MinBy | Fold::MaxBy), Expr::List(pair)) => {
                self.call(out, function.name(), pair)
            }
            (function, argument) => out.write_str(&function.called_with(self.show(argument))),
        }
    }

    fn place(&self, place: Place) -> String {
        let Some(variable) = self.variables.get(usize::from(place.variable)) else {
            return String::new();
        };
        match place.element {
            Element::Each => variable.to_string(),
            Element::Previous => format!("{variable}[i-1]"),
            Element::Nth(index) => format!("{variable}[{index}]"),
        }
    }

    fn field(&self, out: &mut String, field: &Field) -> Result {
        let place = self.place(field.place);
        match &self.streams[field.stream.index()].projection.columns[field.slot as usize] {
            Column::Field(path) => {
                out.push_str(&place);
                for (index, step) in path.iter().enumerate() {
                    out.push_str(if index > 0 || !place.is_empty() { "." } else { "" });
                    name(out, step)?;
                }
                Ok(())
            }
            Column::Whole | Column::Unused => write!(out, "EVENT({place})"),
            Column::RecordKey => write!(out, "KEY({place})"),
            Column::Header(header) => {
                write!(out, "HEADER({place})['{}']", header.replace('\'', "''"))
            }
            Column::Derived(text) if place.is_empty() => out.write_str(text),
            Column::Derived(text) => write!(out, "{place}.{text}"),
        }
    }
}

/// Quotes whatever could be read as something else, such as a field called `NULL`.
fn name(out: &mut String, name: &str) -> Result {
    let plain = name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && name.starts_with(|c: char| !c.is_ascii_digit())
        && name.contains(char::is_lowercase);
    if plain { out.write_str(name) } else { write!(out, "`{}`", name.replace('`', "``")) }
}

fn constant(out: &mut String, value: &Value) -> Result {
    match value {
        Value::Null => out.write_str("NULL"),
        Value::Bool(truth) => out.write_str(if *truth { "TRUE" } else { "FALSE" }),
        Value::Str(text) => write!(out, "'{}'", text.replace('\'', "''")),
        Value::Timestamp(time) => write!(out, "TIMESTAMP '{}'", Rfc3339(*time)),
        Value::Duration(length) => write!(out, "{}", Spelled(*length)),
        Value::Decimal(number) => write!(out, "DECIMAL '{number}'"),
        Value::Int(_) | Value::Float(_) | Value::List(_) | Value::Object(_) => {
            write!(out, "{value}")
        }
    }
}
