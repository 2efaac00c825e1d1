//! What an engine lends to the code that evaluates expressions.

use std::borrow::Cow;

use crate::event::{Event, Micros, MismatchKind, Value};
use crate::plan::{Expr, Flaw, KeyPart, PatternId, Place, Plan, Scope};

use super::mismatch::{Culprit, Ledger, describe};
use super::output::{Limits, Output};
use super::tables::{Miss, Tables};
use super::tally::Tallies;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub plan: &'a Plan,
    pub tables: &'a Tables,
    pub ledger: &'a Ledger,
}

pub struct Work<'a> {
    pub context: Context<'a>,
    pub limits: Limits,
    /// Whether a spent budget may stop a clock within one time.
    pub stops_within_time: bool,
    pub tallies: &'a mut Tallies,
    pub out: &'a mut Output,
}

impl Work<'_> {
    /// Counts and reports the mismatches since the last call as those of `pattern`.
    #[inline]
    pub fn blame(&mut self, pattern: PatternId) {
        self.blame_shared(Culprit::Pattern(pattern));
    }

    /// As [`Work::blame`], for something that several patterns may share.
    #[inline]
    pub fn blame_shared(&mut self, culprit: Culprit) {
        if self.context.ledger.has_pending() {
            self.blame_pending(culprit);
        }
    }

    #[cold]
    fn blame_pending(&mut self, culprit: Culprit) {
        let Context { plan, ledger, .. } = self.context;
        if let Some((pattern, unlike)) = ledger.blame(culprit, plan, &mut self.out.mismatches) {
            self.tallies.of(pattern, plan).counts.mismatches += unlike;
        }
    }
}

impl Context<'_> {
    #[cold]
    pub fn note_unlike(&self, expr: &Expr, left: &Value, right: &Value) {
        let describe = || describe::unlike(self.plan, expr, left, right);
        self.ledger.note(expr, (MismatchKind::UnlikeTypes, 0), describe);
    }

    #[cold]
    pub fn note_flaw(&self, expr: &Expr, flaw: Flaw, value: &Value) {
        let describe = || describe::flawed(self.plan, expr, flaw, value);
        self.ledger.note(expr, (flaw.kind, flaw.operand), describe);
    }

    #[inline]
    pub fn excuse(&self, expr: &Expr) {
        if self.ledger.has_pending() {
            self.ledger.excuse(expr);
        }
    }

    /// The row that the `LOOKUP` at `expr` finds, or null.
    pub fn look_up(&self, expr: &Expr, table: &str, key: &Value) -> Value {
        self.tables.find(table, key).unwrap_or_else(|miss| {
            match miss {
                Miss::UnlikeKey => {
                    let describe = || describe::unlike_key(self.plan, expr, table, key);
                    self.ledger.note(expr, (MismatchKind::UnlikeKeys, 0), describe);
                }
                Miss::Unfit(flaw) => self.note_flaw(expr, flaw, key),
            }
            Value::Null
        })
    }

    /// An event's key under a route: null when there is none to have, a list for several parts.
    /// None if the event lacks it. A key that is no field of the event is kept in `computed`.
    #[inline(always)]
    pub fn key<'e>(
        &self,
        parts: &[KeyPart],
        event: &'e Event,
        computed: &'e mut Option<Value>,
    ) -> Option<&'e Value> {
        if let [KeyPart { expr: Expr::Field(field), keeps_null, .. }] = parts {
            return Some(event.value(field.slot as usize))
                .filter(|it| *keeps_null || !it.is_null());
        }
        *computed = self.owned_key(parts, event);
        computed.as_ref()
    }

    /// The same, as a value of its own.
    pub fn owned_key(&self, parts: &[KeyPart], event: &Event) -> Option<Value> {
        let part = |part: &KeyPart| {
            let value = part.expr.value(&Alone { context: *self, event });
            (part.keeps_null || !value.is_null()).then_some(value)
        };
        match parts {
            [] => Some(Value::Null),
            [only] => part(only),
            _ => parts.iter().map(part).collect::<Option<_>>().map(Value::List),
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
    fn field(&self, place: Place, slot: usize) -> Option<Cow<'_, Value>> {
        self.event.field(place, slot)
    }

    fn position(&self, place: Place) -> Option<(Micros, i32, i64)> {
        self.event.position(place)
    }

    fn state(&self, _: &Expr) -> Value {
        Value::Null
    }

    fn look_up(&self, expr: &Expr, table: &str, key: &Value) -> Value {
        self.context.look_up(expr, table, key)
    }

    fn unlike(&self, expr: &Expr, left: &Value, right: &Value) {
        self.context.note_unlike(expr, left, right);
    }

    fn flawed(&self, expr: &Expr, flaw: Flaw, value: &Value) {
        self.context.note_flaw(expr, flaw, value);
    }

    fn excuse(&self, expr: &Expr) {
        self.context.excuse(expr);
    }
}
