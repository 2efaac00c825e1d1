//! What an engine lends to the code that evaluates expressions, and its record of type mismatches.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use ahash::AHashSet;

use crate::event::{Event, Kind, Value};
use crate::plan::{Expr, KeyPart, PatternId, Place, Plan, Printer, Scope};

use super::memory::Spares;
use super::output::{Limits, Mismatch, Output};
use super::tables::Tables;
use super::tally::Tallies;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub plan: &'a Plan,
    pub tables: &'a Tables,
    pub unlike: &'a Unlike,
}

pub struct Work<'a> {
    pub context: Context<'a>,
    pub limits: Limits,
    /// Whether a spent budget may stop a clock within one time.
    pub stops_within_time: bool,
    pub tallies: &'a mut Tallies,
    pub spares: &'a mut Spares,
    pub out: &'a mut Output,
}

impl Work<'_> {
    /// Counts and reports the type mismatches since the last call as those of `pattern`.
    #[inline]
    pub fn blame(&mut self, pattern: PatternId) {
        let unlike = self.context.unlike;
        if unlike.count.get() > 0 {
            self.tallies.of(pattern, self.context.plan).counts.mismatches += unlike.count.take();
            let messages = unlike.messages.take().into_iter();
            self.out.mismatches.extend(messages.map(|(place, message)| Mismatch {
                pattern,
                place,
                message,
            }));
        }
    }
}

/// The type mismatches, such as text compared with a number, that no pattern is blamed for yet.
#[derive(Debug, Default)]
pub struct Unlike {
    count: Cell<u64>,
    /// The addresses of the expressions that were reported under this plan.
    reported: RefCell<AHashSet<usize>>,
    messages: RefCell<Vec<(usize, String)>>,
}

impl Context<'_> {
    #[cold]
    pub fn note_unlike(&self, expr: &Expr, left: &Value, right: &Value) {
        self.unlike.count.set(self.unlike.count.get() + 1);
        let place = std::ptr::from_ref(expr).addr();
        if !self.unlike.reported.borrow_mut().insert(place) {
            return;
        }
        let describe = |value: &Value| {
            let shown: String = value.to_string().chars().take(60).collect();
            format!("the {} {shown}", value.kind().name())
        };
        let remedy = match [left.kind(), right.kind()] {
            [Kind::Text, Kind::Number] | [Kind::Number, Kind::Text] => {
                "; declare the field's type under the stream's `fields`, or use CAST"
            }
            [Kind::Text, Kind::Timestamp] | [Kind::Timestamp, Kind::Text] => {
                "; use CAST(... AS TIMESTAMP)"
            }
            _ => "",
        };
        let message = format!(
            "`{}` met {} and {}, which gives null{remedy}",
            Printer::anonymous(&self.plan.streams).show(expr),
            describe(left),
            describe(right),
        );
        self.unlike.messages.borrow_mut().push((place, message));
    }

    /// An event's key under a route: null when there is none to have, a list for several parts.
    /// None if the event lacks it.
    #[inline]
    pub fn key<'e>(&self, parts: &[KeyPart], event: &'e Event) -> Option<Cow<'e, Value>> {
        let part = |part: &KeyPart| {
            let value = match &part.expr {
                Expr::Field(field) => Cow::Borrowed(event.value(field.slot as usize)),
                computed => Cow::Owned(computed.value(&Alone { context: *self, event })),
            };
            (part.keeps_null || !value.is_null()).then_some(value)
        };
        match parts {
            [] => Some(Cow::Owned(Value::Null)),
            [only] => part(only),
            _ => {
                let values = parts.iter().map(|one| part(one).map(Cow::into_owned));
                Some(Cow::Owned(Value::List(values.collect::<Option<_>>()?)))
            }
        }
    }
}

/// One event with the tables: the scope of filters, keys and derived columns.
pub struct Alone<'a> {
    pub context: Context<'a>,
    pub event: &'a Event,
}

impl Scope for Alone<'_> {
    #[inline]
    fn event(&self, _: Place) -> Option<&Event> {
        Some(self.event)
    }

    fn state(&self, expr: &Expr) -> Value {
        match expr {
            Expr::Lookup(lookup) => self.context.tables.get(&lookup.0, &lookup.1.value(self)),
            _ => Value::Null,
        }
    }

    fn unlike(&self, expr: &Expr, left: &Value, right: &Value) {
        self.context.note_unlike(expr, left, right);
    }
}
