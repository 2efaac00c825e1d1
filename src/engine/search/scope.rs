//! What expressions see: one key's state, and the events bound so far.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use crate::engine::aggregate::{Total, distinct, is_unfit};
use crate::engine::cells::Number;
use crate::engine::context::Context;
use crate::engine::row::Row;
use crate::engine::state::{Address, Buffer, KeyId, KeyedState};
use crate::event::{Kind, Micros, Value, is_numeral};
use crate::language::{Element, Fold};
use crate::plan::{
    Aggregate, Condition, Expr, FieldComparison, Flaw, Member, PatternPlan, Place, Rolling, Scope,
    history_start,
};

use super::bound::{Bound, long};
use super::found::Found;
use super::memo::Memo;

/// Up to this many events, a fresh total is cheaper than keeping a running one.
const FEW: usize = 24;

/// One pattern's view of one key.
pub struct View<'a> {
    pub context: Context<'a>,
    pub pattern: &'a PatternPlan,
    pub key: &'a Value,
    /// Within a computed `FOR`, what stands in for the tables.
    memo: Option<&'a Memo<'a>>,
    /// None for a pattern that stores nothing.
    state: Option<(&'a [u32], &'a KeyedState, KeyId)>,
}

impl<'a> View<'a> {
    #[inline]
    pub fn of_key(
        context: Context<'a>,
        member: &'a Member,
        state: &'a KeyedState,
        key: KeyId,
    ) -> Self {
        let value = state.keys().get(key);
        Self {
            context,
            pattern: &member.plan,
            key: value,
            memo: None,
            state: Some((&*member.stores, state, key)),
        }
    }

    pub fn stateless(context: Context<'a>, pattern: &'a PatternPlan, key: &'a Value) -> Self {
        Self { context, pattern, key, memo: None, state: None }
    }

    pub(super) fn with_memo(&self, memo: &'a Memo<'a>) -> Self {
        Self { memo: Some(memo), ..*self }
    }

    /// The key's events in a feed: all of them, or those with these index values.
    #[inline(always)]
    pub fn buffer(&self, feed: usize, index: Option<&Value>) -> Option<&'a Buffer> {
        let (feeds, state, key) = self.state?;
        match index {
            Some(values) => state.indexed(feeds[feed], key, values),
            None => state.stores().get(Address { store: feeds[feed], key, index: key }),
        }
    }

    #[inline]
    pub fn outgrows_cache(&self) -> bool {
        self.state.is_some_and(|(_, state, _)| state.stores().outgrows_cache())
    }

    pub fn rows_at(&self, feed: usize, time: Micros) -> impl Iterator<Item = &'a Row> {
        self.buffer(feed, None).into_iter().flat_map(move |buffer| {
            let mut range = 0..buffer.rows.len();
            buffer.skip(&mut range, |row| row.time < time);
            buffer.rows.range(range).take_while(move |row| row.time == time)
        })
    }
}

/// A side of a hash join. None if a part is null, since that equals nothing.
pub fn index_value(parts: &[Expr], scope: &Bindings) -> Option<Value> {
    let mut values =
        parts.iter().map(|part| Some(part.value(scope)).filter(|value| !value.is_null()));
    if parts.len() == 1 { values.next()? } else { values.collect::<Option<_>>().map(Value::List) }
}

/// Decides a comparison of the fields of variables that aren't repeated, as [`compare`] does.
#[inline(always)]
pub fn compare_lone(fields: &FieldComparison, bound: &[Bound]) -> Option<bool> {
    compare(fields, |place| match (place.element, bound.get(usize::from(place.variable))?) {
        (Element::Each, Bound::One(row)) => Some(row),
        _ => None,
    })
}

/// None unless both fields are packed numbers of one type.
#[inline(always)]
fn compare<'a>(fields: &FieldComparison, row: impl Fn(Place) -> Option<&'a Row>) -> Option<bool> {
    let [left, right] = &fields.sides;
    let left = row(left.place)?.number(left.slot as usize)?;
    let order = match (left, row(right.place)?.number(right.slot as usize)?) {
        (Number::Int(left), Number::Int(right)) => left.cmp(&right),
        (Number::Float(left), Number::Float(right)) => left.partial_cmp(&right)?,
        _ => return None,
    };
    Some(fields.comparison.holds(order))
}

/// The element that `A.x` and `A[i-1].x` stand for at the moment.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    /// None for whichever variable is named.
    variable: Option<u8>,
    row: &'a Row,
    previous: Option<&'a Row>,
}

#[derive(Clone, Copy)]
pub struct Bindings<'a> {
    view: &'a View<'a>,
    bound: &'a [Bound<'a>],
    cursor: Option<Cursor<'a>>,
    /// Of a finished match.
    duration: Option<Micros>,
    window: Option<(Micros, Micros)>,
}

impl<'a> Bindings<'a> {
    #[inline]
    pub fn new(view: &'a View<'a>, bound: &'a [Bound<'a>]) -> Self {
        Self { view, bound, cursor: None, duration: None, window: None }
    }

    pub fn of_row(view: &'a View<'a>, row: &'a Row) -> Self {
        Self {
            cursor: Some(Cursor { variable: None, row, previous: None }),
            ..Self::new(view, &[])
        }
    }

    #[inline]
    pub fn of_match(view: &'a View<'a>, found: &'a Found) -> Self {
        let duration = Some(found.last.time - found.first.time);
        Self { duration, window: found.window, ..Self::new(view, &found.bound) }
    }

    /// With `DURATION` known, ahead of the rest of the match.
    pub fn lasting(self, duration: Micros) -> Self {
        Self { duration: Some(duration), ..self }
    }

    /// With `row` as the variable's event, or as its element after `previous`.
    #[inline]
    pub fn at(self, variable: u8, row: &'a Row, previous: Option<&'a Row>) -> Self {
        Self { cursor: Some(Cursor { variable: Some(variable), row, previous }), ..self }
    }

    /// As [`Expr::value`]. Most of what is selected is a field, which needs no evaluator.
    #[inline(always)]
    pub fn value(&self, expr: &Expr) -> Value {
        let Expr::Field(field) = expr else { return expr.value(self) };
        self.row(field.place).map_or(Value::Null, |row| row.value(field.slot as usize).into_owned())
    }

    /// Whether the condition holds for the elements at hand.
    #[inline]
    pub fn holds(&self, condition: &Condition) -> bool {
        let decided = condition.fields.as_ref().and_then(|it| compare(it, |place| self.row(place)));
        decided.unwrap_or_else(|| condition.expr.holds(self))
    }

    /// Whether the condition holds, for every element that it speaks of.
    #[inline]
    pub fn meets(&self, condition: &Condition) -> bool {
        let Some(each) = condition.each else { return self.holds(condition) };
        let rows = &self.bound[usize::from(each)];
        (usize::from(condition.from_second)..rows.len())
            .all(|index| self.element(each, rows, index).is_none_or(|scope| scope.holds(condition)))
    }

    /// Whether `row` qualifies for a variable that isn't bound to it.
    pub fn qualifies(
        &self,
        variable: usize,
        qualifiers: &[Condition],
        row: &'a Row,
        previous: Option<&'a Row>,
    ) -> bool {
        let scope = self.at(variable as u8, row, previous);
        qualifiers.iter().all(|condition| match condition.each {
            Some(each) if usize::from(each) != variable => {
                // The cursor is needed for the other variable's elements.
                let mut bound: SmallVec<[Bound; 4]> = self.bound.into();
                bound[variable] = Bound::One(row);
                Bindings::new(self.view, &bound).meets(condition)
            }
            _ => (condition.from_second && previous.is_none()) || scope.holds(condition),
        })
    }

    fn element(&self, variable: u8, rows: &Bound<'a>, index: usize) -> Option<Self> {
        Some(self.at(
            variable,
            rows.get(index)?,
            index.checked_sub(1).and_then(|before| rows.get(before)),
        ))
    }

    #[inline(always)]
    fn row(&self, place: Place) -> Option<&'a Row> {
        let bound = || self.bound.get(usize::from(place.variable));
        match (place.element, &self.cursor) {
            (Element::Each, Some(cursor))
                if cursor.variable.is_none_or(|one| one == place.variable) =>
            {
                Some(cursor.row)
            }
            (Element::Each, _) => bound()?.first(),
            (Element::Previous, cursor) => cursor.as_ref()?.previous,
            (Element::Nth(number), _) => bound()?.get((number as usize).checked_sub(1)?),
        }
    }

    fn aggregate(&self, expr: &Expr, aggregate: &Aggregate, rows: &Bound<'a>) -> Value {
        let result = self.fold(expr, aggregate, rows);
        match (aggregate.function, &result) {
            (Fold::Sum | Fold::Avg | Fold::Stddev, Value::Null) => {
                self.doubt_null(expr, aggregate, rows)
            }
            (Fold::Min | Fold::Max, Value::Str(text)) if is_numeral(text) => {
                let flaw = Flaw::text_order([&result].into_iter());
                flaw.into_iter().for_each(|flaw| self.flawed(expr, flaw, &result));
            }
            _ => {}
        }
        result
    }

    /// A total is null for want of numbers or for overflow. Its last two elements tell which.
    #[cold]
    fn doubt_null(&self, expr: &Expr, aggregate: &Aggregate, rows: &Bound<'a>) {
        let number = |back: usize| {
            let scope = self.element(aggregate.variable, rows, rows.len().checked_sub(back)?)?;
            Some(aggregate.argument.value(&scope)).filter(|value| value.kind() == Kind::Number)
        };
        if let Some(last) =
            number(1).filter(|_| aggregate.function != Fold::Stddev || number(2).is_some())
        {
            self.flawed(expr, Flaw::OVERFLOW, &last);
        }
    }

    /// What the element at hand gives an aggregate.
    #[inline]
    pub fn term(&self, expr: &Expr, aggregate: &Aggregate) -> Value {
        let value = aggregate.argument.value(self);
        if is_unfit(aggregate.function, &value) {
            self.unlike(expr, &value, &Value::Int(0));
        }
        value
    }

    #[inline]
    fn fold(&self, expr: &Expr, aggregate: &Aggregate, rows: &Bound<'a>) -> Value {
        let &Aggregate { function, variable, .. } = aggregate;
        let value = |index: usize| {
            let scope = self.element(variable, rows, index);
            scope.map_or(Value::Null, |scope| scope.term(expr, aggregate))
        };
        let mut indexes = usize::from(aggregate.from_second).min(rows.len())..rows.len();
        match (function, rows, aggregate.running) {
            (Fold::First, ..) => indexes.next().map_or(Value::Null, value),
            (Fold::Last, ..) => indexes.next_back().map_or(Value::Null, value),
            (Fold::List, ..) => Value::List(indexes.map(value).collect()),
            _ if aggregate.counts_events() => Value::Int(indexes.len() as i64),
            (_, Bound::Condensed(buffer, panes, rows), Some(id)) => {
                self.fold_panes((expr, aggregate, id), buffer, long(panes), long(rows))
            }
            (Fold::ListDistinct, ..) => distinct(indexes.map(value)),
            (_, Bound::Stretch(buffer, range), Some(id)) if indexes.len() > FEW => {
                let wanted = range.start + indexes.start..range.end;
                buffer.total(id, function, wanted, |index| value(index - range.start))
            }
            _ => Total::of(function, indexes.map(&value)).result(),
        }
    }

    #[inline(never)]
    fn fold_panes(
        &self,
        (expr, aggregate, id): (&Expr, &Aggregate, u64),
        buffer: &'a Buffer,
        panes: Range<usize>,
        rows: Range<usize>,
    ) -> Value {
        let pattern = self.view.pattern;
        let feed = match expr {
            Expr::Rolling(rolling) => rolling.feed,
            _ => pattern.branches[0].variables[0].feed,
        };
        let totals =
            pattern.needs.feeds[feed].condensing.as_ref().and_then(|it| it.totals.as_ref());
        let Some((totals, place)) = totals.and_then(|it| Some((it, it.place(aggregate)?))) else {
            return Value::Null;
        };
        let value =
            |row: usize| self.at(aggregate.variable, &buffer.rows[row], None).term(expr, aggregate);
        if aggregate.function == Fold::ListDistinct {
            let known = buffer.panes()[panes].iter().flat_map(|pane| pane.values(place));
            return distinct(known.chain(rows.map(value)));
        }
        if totals.slides {
            return buffer.total_with_panes(id, aggregate.function, (panes, place), rows, value);
        }
        let mut total = Total::mergeable(aggregate.function);
        panes.clone().for_each(|pane| buffer.panes()[pane].join(&mut total, place, pane, 1));
        rows.for_each(|row| total.change(&value(row), panes.end + row, 1));
        total.result()
    }

    fn rolling(&self, expr: &Expr, rolling: &Rolling) -> Value {
        let Some(current) = self.row(rolling.place) else { return Value::Null };
        let history = self.view.buffer(rolling.feed, None).map(|buffer| {
            let mut range = 0..buffer.rows.len();
            let start = history_start(current.time, rolling.reach, rolling.step);
            buffer.skip(&mut range, |row| row.time < start);
            buffer.keep(&mut range, |row| match rolling.excluding_current {
                true => row.order(current).is_lt(),
                false => row.order(current).is_le(),
            });
            if let Some(newest) = rolling.last {
                range.start = range.start.max(range.end.saturating_sub(newest as usize));
            }
            Bound::stretch(buffer, buffer.panes_between(|row| row.time < start, |_| false), range)
        });
        self.aggregate(expr, &rolling.aggregate, &history.unwrap_or_default())
    }
}

impl Scope for Bindings<'_> {
    #[inline]
    fn field(&self, place: Place, slot: usize) -> Option<Cow<'_, Value>> {
        self.row(place).map(|row| row.value(slot))
    }

    fn position(&self, place: Place) -> Option<(Micros, i32, i64)> {
        self.row(place).map(|row| (row.time, row.partition, row.offset))
    }

    fn state(&self, expr: &Expr) -> Value {
        let value = match expr {
            Expr::Key(index) => match self.view.key {
                Value::List(parts) if self.view.pattern.named_keys > 1 => {
                    parts.get(*index).cloned()
                }
                lone => Some(lone.clone()),
            },
            Expr::Duration => self.duration.map(Value::Duration),
            Expr::WindowStart => self.window.map(|(start, _)| Value::Timestamp(start)),
            Expr::WindowEnd => self.window.map(|(_, end)| Value::Timestamp(end)),
            Expr::Aggregate(aggregate) => {
                let rows = self.bound.get(usize::from(aggregate.variable));
                rows.map(|rows| self.aggregate(expr, aggregate, rows))
            }
            Expr::Rolling(rolling) => Some(self.rolling(expr, rolling)),
            _ => None,
        };
        value.unwrap_or_default()
    }

    fn look_up(&self, expr: &Expr, table: &str, key: &Value) -> Value {
        let look_up = || self.view.context.look_up(expr, table, key);
        self.view.memo.map_or_else(look_up, |memo| memo.row(table, key, look_up))
    }

    fn unlike(&self, expr: &Expr, left: &Value, right: &Value) {
        self.view.context.note_unlike(expr, left, right);
    }

    fn flawed(&self, expr: &Expr, flaw: Flaw, value: &Value) {
        self.view.context.note_flaw(expr, flaw, value);
    }

    fn excuse(&self, expr: &Expr) {
        self.view.context.excuse(expr);
    }
}
