//! Finds misspelt fields and wrong types where schemas are known.

use super::infer::Scope;
use super::{Outline, Outlines};
use crate::catalog::{Catalog, Format, Stream};
use crate::event::Kind;
use crate::format::encoder::sink_schema;
use crate::format::error::dotted;
use crate::format::{DecodeError, Schemas};
use crate::language::{Attribute, Expr, ExprKind, Function, Item};

/// The errors that schemas show, each naming its stream or pattern.
pub fn check_against_schemas(catalog: &Catalog, schemas: &dyn Schemas) -> Vec<String> {
    let mut outlines = Outlines::new(catalog, schemas);
    let mut errors = Vec::new();
    for stream in catalog.streams.values() {
        let is_binary = matches!(stream.format, Format::Avro | Format::Protobuf);
        if is_binary && stream.schema.is_none() && !schemas.is_configured() {
            let needs = "needs the `schema_registry` setting, or a `schema` of its own";
            errors.push(format!("stream `{}` {needs}", stream.name));
            continue;
        }
        let found = match stream.fed_by_patterns {
            true => check_sink(stream, &mut outlines),
            false => outlines.of_events(stream).map(|events| check_input(stream, &events)),
        };
        let found = match found {
            Ok(found) => found,
            Err(DecodeError::Unavailable(cause)) => return vec![cause],
            Err(bad) => vec![bad.to_string()],
        };
        errors.extend(found.iter().map(|error| format!("stream `{}`: {error}", stream.name)));
    }
    for definition in &catalog.patterns {
        let pattern = &definition.pattern;
        // If a stream's schema is at fault, that has been said.
        let Ok(scope) = outlines.scope(pattern) else { continue };
        let unknown = scope.unknown_exceptions().into_iter();
        errors.extend(unknown.map(|error| format!("pattern `{}`: {error}", pattern.name)));
        for expression in pattern.expressions() {
            expression.walk(&mut |part| {
                let error = scope.fault(part, catalog);
                errors.extend(error.map(|error| format!("pattern `{}`: {error}", pattern.name)));
            });
        }
    }
    errors
}

fn check_input(stream: &Stream, events: &Outline) -> Vec<String> {
    let declared = stream.fields.iter().map(|(path, _)| ("fields", path));
    let named = (stream.time.paths().iter().map(|path| ("time", path)))
        .chain(stream.key.iter().map(|path| ("key", path)))
        .chain(stream.explode.iter().map(|path| ("explode", path)));
    let fault = |(setting, path): (&str, &Vec<_>)| match events.at(path).map(|it| it.kind()) {
        Err(fault) => Some(format!("`{setting}`: the schema {fault}")),
        Ok(Some(kind @ (Kind::Boolean | Kind::Duration))) if setting == "time" => {
            Some(format!("the time field `{}` is of type {}", dotted(path), kind.name()))
        }
        Ok(_) => None,
    };
    named.chain(declared).filter_map(fault).collect()
}

fn check_sink(stream: &Stream, outlines: &mut Outlines) -> Result<Vec<String>, DecodeError> {
    if stream.format == Format::Json {
        return Ok(Vec::new());
    }
    let (_, types) = sink_schema(stream, outlines)?;
    let (Some(_), Outline::Object(written)) = (&stream.schema, outlines.of_events(stream)?) else {
        return Ok(Vec::new());
    };
    let schema = types.outline();
    let fault = |(name, outline): &(_, Outline)| match schema.at(std::slice::from_ref(name)) {
        Err(fault) => Some(format!("its schema {fault}")),
        Ok(field) => match (outline.kind()?, field.kind()?) {
            (_, Kind::Text) | (Kind::Duration, Kind::Number) => None,
            (Kind::Text | Kind::Number, Kind::Timestamp) => None,
            (own, due) => (own != due).then(|| {
                format!("`{name}` is of type {}, and {} in its schema", own.name(), due.name())
            }),
        },
    };
    let names: Vec<_> = written.iter().map(|(name, _)| name).collect();
    let lacking = types.required_fields().filter(|name| !names.contains(name));
    let lacking =
        lacking.map(|name| format!("its schema requires `{name}`, which no pattern writes"));
    Ok(written.iter().filter_map(fault).chain(lacking).collect())
}

impl Scope<'_> {
    /// A misspelt `EXCEPT` would let through the very field that it is there to keep out.
    fn unknown_exceptions(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for item in self.pattern.select.iter().flatten() {
            let Item::Spread(variable, except) = item else { continue };
            let (event, stream) =
                (&self.variables[*variable].0, &self.pattern.variables[*variable].stream);
            let names = except.iter().filter(|path| path.len() == 1);
            faults.extend(
                names.filter_map(|name| {
                    Some(format!("EXCEPT: `{stream}` {}", event.at(name).err()?))
                }),
            );
        }
        faults
    }

    fn fault(&self, expression: &Expr, catalog: &Catalog) -> Option<String> {
        use Function as F;
        const NUMERIC: &[Kind] = &[Kind::Number, Kind::Duration];
        match &expression.kind {
            ExprKind::Of { variable, attribute: Attribute::Field(path), .. } => {
                let stream = &self.pattern.variables[*variable].stream;
                let fault = self.variables[*variable].0.at(path).err()?;
                let source = if catalog.streams.get(stream)?.fed_by_patterns {
                    ""
                } else {
                    "the schema of "
                };
                Some(format!("`{}`: {source}`{stream}` {fault}", expression.show(self.pattern)))
            }
            ExprKind::Compare(..)
            | ExprKind::Same(..)
            | ExprKind::In(..)
            | ExprKind::Between(_) => {
                let mut operands = expression.children();
                let first = operands.next()?;
                let kind = self.of(first).kind()?;
                operands.find_map(|other| {
                    let unlike = self.of(other).kind().filter(|other| *other != kind)?;
                    let (a, b) = (first.show(self.pattern), other.show(self.pattern));
                    Some(format!(
                        "`{a}` ({}) can't be compared with `{b}` ({})",
                        kind.name(),
                        unlike.name()
                    ))
                })
            }
            ExprKind::Arithmetic(..) | ExprKind::Negate(_) => {
                self.unfit(expression.children(), &[Kind::Number, Kind::Duration, Kind::Timestamp])
            }
            ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Not(_) => {
                self.unfit(expression.children(), &[Kind::Boolean])
            }
            ExprKind::Call(function, arguments) => match function {
                F::Abs
                | F::Round
                | F::Floor
                | F::Ceil
                | F::Sqrt
                | F::Pow
                | F::Ln
                | F::DistanceKm => self.unfit(arguments, NUMERIC),
                F::Lower
                | F::Upper
                | F::StartsWith
                | F::EndsWith
                | F::Matches
                | F::InCidr
                | F::Like
                | F::Ilike
                | F::Likes(..)
                | F::Trim
                | F::Replace
                | F::Split
                | F::Sha256
                | F::ParseJson
                | F::Substring
                | F::SplitPart
                | F::RegexpExtract => self.unfit(arguments.first(), &[Kind::Text]),
                F::Hour | F::Weekday => self.unfit(arguments.first(), &[Kind::Timestamp]),
                _ => None,
            },
            ExprKind::Aggregate(aggregate) => self.unfit_fold(aggregate, NUMERIC),
            ExprKind::Rolling(rolling) => self.unfit_fold(&rolling.aggregate, NUMERIC),
            _ => None,
        }
    }

    fn unfit_fold(&self, aggregate: &crate::language::Aggregate, due: &[Kind]) -> Option<String> {
        let adds = aggregate.function.is_numeric();
        self.unfit(aggregate.argument.as_ref().filter(|_| adds), due)
    }

    fn unfit<'e>(
        &self,
        operands: impl IntoIterator<Item = &'e Expr>,
        due: &[Kind],
    ) -> Option<String> {
        operands.into_iter().find_map(|operand| {
            let kind = self.of(operand).kind().filter(|kind| !due.contains(kind))?;
            let shown = operand.show(self.pattern);
            Some(format!("`{shown}` is of type {}, where {} is due", kind.name(), due[0].name()))
        })
    }
}
