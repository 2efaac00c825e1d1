//! Evaluates expressions, with SQL's three-valued logic.

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;

use smallvec::SmallVec;

use crate::event::{Micros, MismatchKind, Text, Value};
use crate::language::{Arithmetic, Comparison, Function, Quantifier};

use super::expr::{Expr, Place};
use super::scalar::{Cure, Flaw, arithmetic, negate};
use super::scope::{Scope, WithItem};

/// The items that an `ANY` or an `ALL` may try, together with those within it.
const MOST_ITEMS: u32 = 10_000_000;
const TOO_MANY_ITEMS: Flaw = Flaw {
    kind: MismatchKind::Overflow,
    operand: 0,
    fault: "as its count of items, and gave null at the limit of ten million tries",
    cure: Cure::Say("make each item an event, with the stream's `explode`"),
};

/// The result depends on a variable of another branch.
struct Absent;

type Truth = Result<Option<bool>, Absent>;

impl Expr {
    /// Whether a part of a condition holds: it is true, or absent.
    #[inline]
    pub fn holds<S: Scope>(&self, scope: &S) -> bool {
        matches!(self.truth(scope), Ok(Some(true)) | Err(Absent))
    }

    /// The value, with absence as null.
    #[inline]
    pub fn value<S: Scope>(&self, scope: &S) -> Value {
        self.evaluate(scope).map_or(Value::Null, Cow::into_owned)
    }

    /// The value of a field or a constant, which nearly all operands are.
    #[inline(always)]
    fn stored<'a, S: Scope>(&'a self, scope: &'a S) -> Option<Cow<'a, Value>> {
        match self {
            Self::Field(field) => scope.field(field.place, field.slot as usize),
            Self::Constant(value) => Some(Cow::Borrowed(value)),
            _ => None,
        }
    }

    #[inline]
    fn truth<S: Scope>(&self, scope: &S) -> Truth {
        if let Self::Compare(comparison, sides) = self
            && let Some(left) = sides[0].stored(scope)
            && let Some(right) = sides[1].stored(scope)
        {
            return Ok(self.compare(*comparison, &left, &right, scope));
        }
        self.compound_truth(scope)
    }

    fn compound_truth<S: Scope>(&self, scope: &S) -> Truth {
        Ok(match self {
            Self::Compare(comparison, sides) => {
                let (left, right) = (sides[0].evaluate(scope)?, sides[1].evaluate(scope)?);
                self.compare(*comparison, &left, &right, scope)
            }
            Self::Not(inner) => inner.truth(scope)?.map(|truth| !truth),
            Self::And(sides) => return connect(false, sides.iter().map(|side| side.truth(scope))),
            Self::Or(sides) => return connect(true, sides.iter().map(|side| side.truth(scope))),
            Self::In(operands) => {
                let Some((value, list)) = operands.split_first() else { return Ok(None) };
                let value = value.evaluate(scope)?;
                let mut found = Some(false);
                for item in list {
                    match self.compare(Comparison::Equal, &value, &*item.evaluate(scope)?, scope) {
                        Some(true) => found = Some(true),
                        None if found == Some(false) => found = None,
                        _ => {}
                    }
                }
                found
            }
            Self::Between(operands) => {
                let [value, low, high] = &**operands;
                let value = value.evaluate(scope)?;
                let (low, high) = (low.evaluate(scope)?, high.evaluate(scope)?);
                let above = self.compare(Comparison::GreaterOrEqual, &value, &low, scope);
                let below = self.compare(Comparison::LessOrEqual, &value, &high, scope);
                return connect(false, [Ok(above), Ok(below)].into_iter());
            }
            Self::Same(sides) => Some(sides[0].guarded(scope) == sides[1].guarded(scope)),
            Self::Quantified(quantifier, parts) => {
                let list = parts[0].evaluate(scope)?;
                return self.over_items(*quantifier, &list, &parts[1], scope);
            }
            // A text is tested where it lies, without a copy of it or of the patterns.
            Self::Call(call, arguments)
                if matches!(call.0, Function::Like | Function::Ilike | Function::Likes(..))
                    && let Some(Value::Str(text)) =
                        arguments.first().and_then(|it| it.stored(scope)).as_deref()
                    && let Some(truth) = call.1.test(text) =>
            {
                Some(truth)
            }
            _ => match &*self.evaluate(scope)? {
                Value::Bool(truth) => Some(*truth),
                Value::Null => None,
                other => {
                    scope.unlike(self, other, &Value::Bool(true));
                    None
                }
            },
        })
    }

    /// `condition`, joined over the items of `list`.
    #[inline(never)]
    fn over_items(
        &self,
        quantifier: Quantifier,
        list: &Value,
        condition: &Expr,
        outer: &dyn Scope,
    ) -> Truth {
        let decisive = quantifier == Quantifier::Any;
        let items = match list {
            Value::Null => return Ok(None),
            Value::List(items) if items.is_empty() => return Ok(Some(!decisive)),
            Value::List(items) => items,
            lone => std::slice::from_ref(lone),
        };
        let own = Cell::new(0);
        let tried = outer.items_tried().unwrap_or(&own);
        let allowed =
            items.iter().take_while(|_| tried.replace(tried.get().saturating_add(1)) < MOST_ITEMS);
        let truth = connect(
            decisive,
            allowed.map(|item| condition.truth(&WithItem { outer, item, tried })),
        );
        if own.get() > MOST_ITEMS {
            outer.flawed(self, TOO_MANY_ITEMS, &Value::Int(items.len() as i64));
            return Ok(None);
        }
        truth
    }

    #[inline(always)]
    fn compare<S: Scope>(&self, how: Comparison, a: &Value, b: &Value, scope: &S) -> Option<bool> {
        let order = match (a, b, how) {
            (Value::Int(a), Value::Int(b), _) => a.cmp(b),
            (Value::Str(_), Value::Str(_), Comparison::Equal) => return Some(a == b),
            _ => self.order(how, a, b, scope)?,
        };
        Some(how.holds(order))
    }

    fn order<S: Scope>(
        &self,
        how: Comparison,
        a: &Value,
        b: &Value,
        scope: &S,
    ) -> Option<Ordering> {
        let order = a.compare(b);
        if let (Value::Str(_), Value::Str(_), false) = (a, b, how == Comparison::NotEqual) {
            self.doubt_text_order(a, b, scope);
        }
        if order.is_some() || a.is_null() || b.is_null() {
            return order;
        }
        // Lists and objects are equal or not, but have no order.
        if a.kind() == b.kind() && matches!(how, Comparison::Equal | Comparison::NotEqual) {
            return Some(if a == b { Ordering::Equal } else { Ordering::Less });
        }
        scope.unlike(self, a, b);
        None
    }

    #[inline(never)]
    fn doubt_text_order<S: Scope>(&self, a: &Value, b: &Value, scope: &S) {
        if let Some(flaw) = Flaw::text_order([a, b].into_iter()) {
            let is_constant = matches!(self.operands(), [Self::Constant(_), _]);
            let (operand, value) = if is_constant { (1, b) } else { (0, a) };
            scope.flawed(self, Flaw { operand, ..flaw }, value);
        }
    }

    /// The value of an operand that may be null: one of `COALESCE` or of `IS`.
    #[inline]
    fn guarded<'a, S: Scope>(&'a self, scope: &'a S) -> Cow<'a, Value> {
        if let Some(value) = self.stored(scope) {
            return value;
        }
        let value = self.compute(scope).unwrap_or_default();
        if value.is_null() {
            scope.excuse(self);
        }
        Cow::Owned(value)
    }

    /// Several members in a row, as in `LOOKUP(t, k).geo.lat`. A dotted name may stand for some of them.
    #[inline(never)]
    fn path<S: Scope>(&self, scope: &S) -> Result<Value, Absent> {
        let (mut root, mut steps, mut names) = (self, Vec::new(), Vec::new());
        while let Self::Member(object, name) = root {
            steps.insert(0, root);
            names.insert(0, name.clone());
            root = object;
        }
        let root = root.evaluate(scope)?;
        let member = |object: Value, (step, name): (&&Self, &Text)| {
            object.field(name).cloned().unwrap_or_else(|| step.missed(&object, None, scope))
        };
        let found = root.at(&names).cloned();
        Ok(found.unwrap_or_else(|| steps.iter().zip(&names).fold(root.into_owned(), member)))
    }

    /// The null of a step into a value that has no such field or item.
    #[cold]
    fn missed<S: Scope>(&self, within: &Value, index: Option<&Value>, scope: &S) -> Value {
        if let Some(flaw) = Flaw::of_step(within, index) {
            scope.flawed(self, flaw, index.filter(|_| flaw.operand == 1).unwrap_or(within));
        }
        Value::Null
    }

    #[cold]
    fn explain_null<S: Scope>(&self, operator: Arithmetic, sides: [&Value; 2], scope: &S) {
        let [left, right] = sides;
        if left.as_str().is_some() || right.as_str().is_some() {
            return scope.unlike(self, left, right);
        }
        let flaw = Flaw::of_arithmetic(operator, left, right);
        scope.flawed(self, flaw, sides[flaw.operand]);
    }

    #[inline]
    fn evaluate<'a, S: Scope>(&'a self, scope: &'a S) -> Result<Cow<'a, Value>, Absent> {
        match self.stored(scope) {
            Some(value) => Ok(value),
            None => self.compute(scope).map(Cow::Owned),
        }
    }

    fn compute<S: Scope>(&self, scope: &S) -> Result<Value, Absent> {
        let of = |place: &Place, read: fn((Micros, i32, i64)) -> Value| {
            scope.position(*place).map_or(Value::Null, read)
        };
        Ok(match self {
            Self::Absent => return Err(Absent),
            Self::Constant(_) | Self::Field(_) => {
                self.stored(scope).unwrap_or_default().into_owned()
            }
            Self::Time(place) => of(place, |(time, ..)| Value::Timestamp(time)),
            Self::Partition(place) => of(place, |(_, partition, _)| Value::Int(partition.into())),
            Self::Offset(place) => of(place, |(.., offset)| Value::Int(offset)),
            Self::Member(object, _) if matches!(**object, Self::Member(..)) => self.path(scope)?,
            Self::Member(object, name) => {
                let object = object.evaluate(scope)?;
                object.field(name).cloned().unwrap_or_else(|| self.missed(&object, None, scope))
            }
            Self::Index(operands) => {
                let (within, index) = (operands[0].evaluate(scope)?, operands[1].evaluate(scope)?);
                let found = item(&within, &index).cloned();
                found.unwrap_or_else(|| self.missed(&within, Some(&index), scope))
            }
            Self::Negate(inner) => {
                let value = inner.evaluate(scope)?;
                let result = negate(&value);
                if result.is_null() && !value.is_null() {
                    scope.flawed(self, Flaw::of_negation(&value), &value);
                }
                result
            }
            Self::Arithmetic(operator, sides) => {
                let (left, right) = (sides[0].evaluate(scope)?, sides[1].evaluate(scope)?);
                let result = arithmetic(*operator, &left, &right);
                if result.is_null() && !left.is_null() && !right.is_null() {
                    self.explain_null(*operator, [&left, &right], scope);
                }
                result
            }
            Self::Case(operands) => {
                let (arms, otherwise) = operands.as_chunks();
                for [condition, result] in arms {
                    if condition.truth(scope)? == Some(true) {
                        return result.compute(scope);
                    }
                }
                return otherwise.first().map_or(Ok(Value::Null), |result| result.compute(scope));
            }
            Self::Coalesce(choices) => {
                let mut values = choices.iter().map(|choice| choice.guarded(scope));
                values.find(|value| !value.is_null()).unwrap_or_default().into_owned()
            }
            Self::Call(call, arguments) => {
                let values = arguments.iter().map(|argument| argument.compute(scope));
                let values = values.collect::<Result<SmallVec<[Value; 4]>, _>>()?;
                call.1.apply(&values, &|flaw, value| scope.flawed(self, flaw, value))
            }
            Self::Lookup(lookup) => scope.look_up(self, &lookup.0, &*lookup.1.evaluate(scope)?),
            Self::Item(depth) => scope.item(*depth).cloned().unwrap_or_default(),
            Self::List(items) => Value::List(items.iter().map(|item| item.value(scope)).collect()),
            Self::Object(object) => {
                let values = object.1.iter().map(|value| value.value(scope));
                Value::Object(object.0.iter().cloned().zip(values).collect())
            }
            Self::Key(_)
            | Self::Duration
            | Self::WindowStart
            | Self::WindowEnd
            | Self::Aggregate(_)
            | Self::Rolling(_) => scope.state(self),
            Self::Not(_)
            | Self::And(_)
            | Self::Or(_)
            | Self::Compare(..)
            | Self::In(_)
            | Self::Between(_)
            | Self::Quantified(..)
            | Self::Same(_) => self.truth(scope)?.map_or(Value::Null, Value::Bool),
        })
    }
}

/// `OR` when `decisive` is true, and `AND` when it is false. Absent sides are dropped.
fn connect(decisive: bool, sides: impl Iterator<Item = Truth>) -> Truth {
    let mut result = Err(Absent);
    for side in sides.flatten() {
        match side {
            Some(truth) if truth == decisive => return Ok(side),
            Some(_) if result.is_ok() => {}
            _ => result = Ok(side),
        }
    }
    result
}

fn item<'a>(within: &'a Value, index: &Value) -> Option<&'a Value> {
    match (within, index) {
        (Value::List(items), _) => {
            let index = index.as_i64()?;
            let distance = usize::try_from(index.unsigned_abs()).ok()?;
            items.get(if index < 0 {
                items.len().checked_sub(distance)?
            } else {
                distance.checked_sub(1)?
            })
        }
        (Value::Object(_), Value::Str(name)) => within.field(name),
        _ => None,
    }
}
