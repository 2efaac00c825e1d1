//! What expressions read their values from, and tell their flaws to.

use std::borrow::Cow;
use std::cell::Cell;

use crate::event::{Event, Micros, Value};

use super::expr::{Expr, Place};
use super::scalar::Flaw;

/// What an expression is evaluated on.
pub trait Scope {
    /// A column of the event at `place`. None if there is no such event.
    fn field(&self, place: Place, slot: usize) -> Option<Cow<'_, Value>>;

    /// The time, partition and offset of the event at `place`.
    fn position(&self, place: Place) -> Option<(Micros, i32, i64)>;

    /// The value of a key, an aggregate or a property of the match.
    fn state(&self, expr: &Expr) -> Value;
    /// The row that the `LOOKUP` at `expr` finds, or null.
    fn look_up(&self, expr: &Expr, table: &str, key: &Value) -> Value;
    /// The value of an [`Expr::Item`].
    fn item(&self, _depth: u8) -> Option<&Value> {
        None
    }

    /// Within an `ANY` or an `ALL`, how many items have been tried since the outermost began.
    fn items_tried(&self) -> Option<&Cell<u32>> {
        None
    }

    /// Hears that `expr` met values that can't be compared.
    fn unlike(&self, expr: &Expr, left: &Value, right: &Value);

    /// Hears that `expr` gave null, or a result that surely wasn't meant, because of `value`.
    fn flawed(&self, expr: &Expr, flaw: Flaw, value: &Value);

    /// Hears that the pattern allows for `expr` to be null, as it just was.
    fn excuse(&self, expr: &Expr);
}

/// One event and nothing else, for expressions that read no state.
impl Scope for Event {
    #[inline]
    fn field(&self, _: Place, slot: usize) -> Option<Cow<'_, Value>> {
        Some(Cow::Borrowed(self.value(slot)))
    }

    fn position(&self, _: Place) -> Option<(Micros, i32, i64)> {
        Some((self.time, self.origin.partition, self.origin.offset))
    }

    fn state(&self, _: &Expr) -> Value {
        Value::Null
    }

    fn look_up(&self, _: &Expr, _: &str, _: &Value) -> Value {
        Value::Null
    }

    fn unlike(&self, _: &Expr, _: &Value, _: &Value) {}

    fn flawed(&self, _: &Expr, _: Flaw, _: &Value) {}

    fn excuse(&self, _: &Expr) {}
}

/// The scope of the condition of an `ANY` or an `ALL`.
pub struct WithItem<'a> {
    pub outer: &'a dyn Scope,
    pub item: &'a Value,
    pub tried: &'a Cell<u32>,
}

impl Scope for WithItem<'_> {
    fn field(&self, place: Place, slot: usize) -> Option<Cow<'_, Value>> {
        self.outer.field(place, slot)
    }

    fn position(&self, place: Place) -> Option<(Micros, i32, i64)> {
        self.outer.position(place)
    }

    fn state(&self, expr: &Expr) -> Value {
        self.outer.state(expr)
    }

    fn look_up(&self, expr: &Expr, table: &str, key: &Value) -> Value {
        self.outer.look_up(expr, table, key)
    }

    fn item(&self, depth: u8) -> Option<&Value> {
        depth.checked_sub(1).map_or(Some(self.item), |depth| self.outer.item(depth))
    }

    fn items_tried(&self) -> Option<&Cell<u32>> {
        Some(self.tried)
    }

    fn unlike(&self, expr: &Expr, left: &Value, right: &Value) {
        self.outer.unlike(expr, left, right);
    }

    fn flawed(&self, expr: &Expr, flaw: Flaw, value: &Value) {
        self.outer.flawed(expr, flaw, value);
    }

    fn excuse(&self, expr: &Expr) {
        self.outer.excuse(expr);
    }
}
