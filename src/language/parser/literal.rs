//! Numbers, durations, counts and the parameters that can stand for them.

use super::{Parse, Parser};
use crate::event::{Decimal, Micros, Value};
use crate::language::diagnostic::{Diagnostic, nearest};
use crate::language::duration::{LONGEST, UNITS, parse_duration, unit};
use crate::language::lexer::Kind;
use crate::language::limits;
use crate::language::tree::Span;

const DURATIONS: &str = "write it like 500ms, 10s, 5m, 2h, 1d or 10 MINUTES";

impl Parser<'_> {
    /// ```text
    /// 12    3.5    1e6    500ms    15 SECONDS    $limit    $n MINUTES
    /// ```
    pub(super) fn quantity(&mut self, negative: bool) -> Parse<Value> {
        let token = self.take();
        let value = match token.kind {
            Kind::Parameter => self.parameter(token.span)?,
            _ => self.number(token.span, negative)?,
        };
        let word = self.slice(self.span());
        if self.kind() != Kind::Word || unit(word).is_none() {
            return Ok(value);
        }
        self.take();
        let span = self.since(token.span);
        let Some(count) = value.as_f64().filter(|count| negative || *count >= 0.0) else {
            let message = format!("{word} needs a number of 0 or more before it, not {value}");
            return Err(Diagnostic::error(span, message).help(DURATIONS).into());
        };
        signed_duration(&format!("{} {word}", count.abs()), negative, span)
    }

    fn number(&self, span: Span, negative: bool) -> Parse<Value> {
        let text = self.slice(span);
        let sign = if negative { -1 } else { 1 };
        if let Ok(integer) = text.parse::<i128>() {
            return Ok(Value::whole(integer * sign));
        }
        match text.parse::<f64>() {
            Ok(float) if float.is_finite() => Ok(Value::Float(float * sign as f64 + 0.0)),
            Ok(_) => {
                let error = Diagnostic::error(span, "this number is too large");
                Err(error.help("the largest is about 1.8e308").into())
            }
            Err(_) => signed_duration(text, negative, span),
        }
    }

    fn parameter(&mut self, span: Span) -> Parse<Value> {
        let written = self.slice(span);
        let Some(parameters) = self.parameters else { return Ok(Value::Int(0)) };
        let Some(value) = parameters(&written[1..]) else {
            let error = Diagnostic::error(span, format!("there is no parameter `{written}`"));
            let help = "declare it under the composite's `parameters`, or write its value here";
            return Err(error.help(help).into());
        };
        self.repeat(value.bytes() / size_of::<Value>(), span)?;
        self.used.insert(written[1..].into(), value.clone());
        Ok(value)
    }

    /// ```text
    /// 10s    10 SECONDS    $window
    /// ```
    pub(super) fn duration(&mut self) -> Parse<Micros> {
        let start = self.ahead(0);
        if !matches!(start.kind, Kind::Number | Kind::Parameter) {
            let mut error = self.expected("a duration");
            if !self.at_name() {
                error.help.get_or_insert(DURATIONS.into());
            }
            return Err(error.into());
        }
        let value = self.quantity(false)?;
        let span = self.since(start.span);
        let error = match value {
            Value::Duration(length @ 0..=LONGEST) => return Ok(length),
            Value::Int(0) if start.kind == Kind::Parameter && self.parameters.is_none() => {
                return Ok(0);
            }
            Value::Str(text) => match parse_duration(&text) {
                Ok(length) => return Ok(length),
                Err(message) => duration_error(span, &message),
            },
            Value::Int(_) | Value::Float(_) | Value::Decimal(_) => self.missing_unit(span, &value),
            other => Diagnostic::error(span, format!("{other} is not a duration")).help(DURATIONS),
        };
        Err(error.into())
    }

    fn missing_unit(&self, span: Span, number: &Value) -> Diagnostic {
        let word = if self.at_name() { self.slice(self.span()) } else { "" };
        let unknown = || Diagnostic::error(self.span(), format!("`{word}` is not a unit of time"));
        if nearest(word, ["months", "quarters", "years"]).is_some() {
            unknown().help("months and years vary in length; count them in DAYS")
        } else if let Some(unit) = nearest(word, UNITS.iter().map(|(name, _)| *name)) {
            unknown().help(format!("did you mean {}S?", unit.to_uppercase()))
        } else {
            Diagnostic::error(span, format!("the duration {number} has no unit")).help(DURATIONS)
        }
    }

    /// ```text
    /// 10, 2)    10)
    /// ```
    pub(super) fn precision_and_scale(&mut self) -> Parse<(u8, u8)> {
        let start = self.span();
        let precision = self.count()?;
        let scale = if self.eat(Kind::Comma) { self.count()? } else { 0 };
        let span = self.since(start);
        self.expect(Kind::Close, "`)`")?;
        let unknown = self.parameters.is_none() && self.slice(span).contains('$');
        if unknown || ((1..=Decimal::DIGITS).contains(&precision) && scale <= precision) {
            return Ok((precision as u8, scale as u8));
        }
        let message = format!(
            "a decimal has 1 to {} digits, and its scale is how many of those follow the point",
            Decimal::DIGITS
        );
        Err(Diagnostic::error(span, message).help("write it like DECIMAL(10, 2)").into())
    }

    /// The n of `A[n]`.
    pub(super) fn count(&mut self) -> Parse<u32> {
        let start = self.span();
        if !matches!(self.kind(), Kind::Number | Kind::Parameter) {
            return Err(self.expected("a count").into());
        }
        let value = self.quantity(false)?;
        let count = value.as_i64().and_then(|count| u32::try_from(count).ok());
        count.filter(|count| *count <= limits::COUNT).ok_or_else(|| {
            let message = format!("a count is a whole number from 0 to {}", limits::COUNT);
            Diagnostic::error(self.since(start), message).into()
        })
    }
}

fn signed_duration(text: &str, negative: bool, span: Span) -> Parse<Value> {
    let length = parse_duration(text).map_err(|message| duration_error(span, &message))?;
    Ok(Value::Duration(if negative { -length } else { length }))
}

fn duration_error(span: Span, message: &str) -> Diagnostic {
    let (message, help) = message.split_once("; ").unwrap_or((message, DURATIONS));
    Diagnostic::error(span, message).help(help)
}
