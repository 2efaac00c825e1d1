//! Random expressions over a pattern's variables.
//!
//! Events have these fields: `n`, their number; `t`, a letter; `x`, a small number or null;
//! `k`, `j` and `y`, which mix integers, floats, decimals, text and null; `l`, a list; and `s`, a text.

use fastrand::Rng;

use super::datum::Datum;
use super::exact::Exact;
use super::model::{Expr, Fold, Function, Index, Pattern, Repeat, Rolling};

pub const COMPARISONS: [&str; 6] = ["=", "!=", "<", "<=", ">", ">="];

/// Only as a float is it one.
const NEARLY_ONE: &str = "1.00000000000000000001";

pub fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

pub fn chance(rng: &mut Rng, percent: u32) -> bool {
    rng.u32(..100) < percent
}

pub fn letter(rng: &mut Rng) -> Datum {
    Datum::text(pick(rng, &["p", "p", "q", "q", "r"]))
}

pub fn number(rng: &mut Rng) -> Datum {
    match rng.u32(..10) {
        0 => Datum::Float(rng.i64(-2..8) as f64 / 2.0),
        1 => Datum::Decimal(Exact::parse(pick(
            rng,
            &["0.1", "0.2", "0.3", "-0.7", "1.5", "2", NEARLY_ONE],
        ))),
        _ => Datum::Int(rng.i64(0..5)),
    }
}

pub fn mixed(rng: &mut Rng) -> Datum {
    match rng.u32(..20) {
        0 => Datum::Null,
        1 => Datum::text("1"),
        2..=4 => Datum::Float(1.0),
        5..=8 => Datum::Int(2),
        9 => Datum::Decimal(Exact::parse(pick(rng, &["1", "2", NEARLY_ONE]))),
        _ => Datum::Int(1),
    }
}

pub fn binary(operator: &'static str, left: Expr, right: Expr) -> Expr {
    Expr::Binary(operator, Box::new(left), Box::new(right))
}

pub fn integer(value: i64) -> Expr {
    Expr::Literal(Datum::Int(value))
}

pub struct Conditions<'a> {
    pub rng: &'a mut Rng,
    pub pattern: &'a Pattern,
    /// The variables to draw from.
    pub pool: Vec<usize>,
    /// The unit of all times and durations.
    pub tick: i64,
}

impl Conditions<'_> {
    /// `A.t = 'p'`, the usual way to tell the variables of one stream apart.
    pub fn kind_of(&mut self, variable: usize) -> Expr {
        binary("=", Expr::Field(variable, Index::None, "t"), Expr::Literal(letter(self.rng)))
    }

    /// A condition that an index over many patterns can serve.
    pub fn against_constant(&mut self, variable: usize) -> Expr {
        let field = |name| Expr::Field(variable, Index::None, name);
        let [a, b, c] = [number(self.rng), number(self.rng), mixed(self.rng)].map(Expr::Literal);
        match self.rng.u32(..6) {
            0 => binary("=", field("x"), a),
            1 => binary(pick(self.rng, &COMPARISONS), field("y"), c),
            2 => Expr::Call(Function::Between, vec![field("x"), a, b]),
            3 => Expr::Call(Function::In, vec![field("x"), a, b, c]),
            4 => binary(pick(self.rng, &COMPARISONS), a, field("x")),
            _ => binary(pick(self.rng, &COMPARISONS), field("x"), a),
        }
    }

    /// Equalities on one field that link all variables, or all but one: a key, or nearly.
    pub fn equalities(&mut self) -> Vec<Expr> {
        let mut linked = self.pool.clone();
        self.rng.shuffle(&mut linked);
        linked.truncate(linked.len() - usize::from(chance(self.rng, 25)));
        let field = pick(self.rng, &["k", "k", "j"]);
        let of = |variable| Expr::Field(variable, Index::None, field);
        (1..linked.len())
            .map(|at| binary("=", of(linked[self.rng.usize(..at)]), of(linked[at])))
            .collect()
    }

    /// A condition that isn't split further.
    pub fn part(&mut self) -> Expr {
        match self.rng.u32(..20) {
            0 | 1 => binary("OR", self.test(), self.test()),
            2 => binary("OR", binary("AND", self.test(), self.test()), self.test()),
            3 => Expr::Call(Function::Not, vec![binary("AND", self.test(), self.test())]),
            5 | 6 => self.of_a_list(),
            4 => {
                let function = pick(self.rng, &[Function::Not, Function::IsNotTrue]);
                Expr::Call(function, vec![self.test()])
            }
            _ => self.test(),
        }
    }

    pub fn duration_test(&mut self) -> Expr {
        binary(pick(self.rng, &COMPARISONS), Expr::Duration, self.span())
    }

    fn test(&mut self) -> Expr {
        let (a, b) = (pick(self.rng, &self.pool), pick(self.rng, &self.pool));
        let operator = pick(self.rng, &COMPARISONS);
        let constant = Expr::Literal(number(self.rng));
        let is_repeated = self.pattern.repeat(a) != Repeat::Plain;
        match self.rng.u32(..if is_repeated { 30 } else { 21 }) {
            0..=2 => binary(operator, self.numeric(a), constant),
            3 => binary(operator, constant, self.field(a, "x")),
            4..=7 => binary(operator, self.numeric(a), self.numeric(b)),
            8 | 9 => binary(operator, self.field(a, "x"), self.field(b, "x")),
            10 | 11 => {
                let fields = pick(self.rng, &[("k", "k"), ("j", "j"), ("k", "j"), ("y", "x")]);
                binary("=", self.field(a, fields.0), self.field(b, fields.1))
            }
            12 => binary(operator, self.field(a, "y"), Expr::Literal(mixed(self.rng))),
            13 => binary(operator, self.field(a, "y"), self.field(b, "y")),
            14 => {
                let low = if self.rng.bool() { constant } else { self.field(b, "x") };
                let high = match &low {
                    Expr::Literal(_) => integer(self.rng.i64(2..5)),
                    _ => binary("+", low.clone(), integer(2)),
                };
                Expr::Call(Function::Between, vec![self.field(a, "x"), low, high])
            }
            15 => {
                let (field, items) = match self.rng.bool() {
                    true => ("t", [letter(self.rng), letter(self.rng)]),
                    false => ("y", [mixed(self.rng), number(self.rng)]),
                };
                let operands = [self.field(a, field)].into_iter().chain(items.map(Expr::Literal));
                Expr::Call(Function::In, operands.collect())
            }
            16 => {
                let function = pick(self.rng, &[Function::IsNull, Function::IsNotNull]);
                Expr::Call(function, vec![self.field(a, "x")])
            }
            17 => binary("IS DISTINCT FROM", self.field(a, "x"), self.field(b, "x")),
            18 | 19 => {
                let (a, b) = (Expr::Time(a, self.index(a)), Expr::Time(b, self.index(b)));
                match self.rng.u32(..3) {
                    0 => binary(operator, a, b),
                    1 => binary(operator, binary("-", a, b), self.span()),
                    _ => binary(operator, a, binary(pick(self.rng, &["+", "-"]), b, self.span())),
                }
            }
            20 => match self.pattern.partition.first() {
                Some(key) if self.rng.bool() => binary(operator, Expr::Key(key.name), integer(1)),
                Some(key) => binary(operator, Expr::Key(key.name), self.field(a, "x")),
                None => binary(operator, constant, integer(2)),
            },
            21..=24 => {
                let previous = Expr::Field(a, Index::Previous, "x");
                binary(operator, Expr::Field(a, Index::Current, "x"), previous)
            }
            25..=27 => binary(operator, self.summary(a), constant),
            _ => binary(operator, self.summary(a), self.numeric(b)),
        }
    }

    /// One value for a whole match, as `SELECT` needs.
    pub fn item(&mut self, variable: usize) -> Expr {
        let of_each = |fold, field| {
            let argument = Expr::Field(variable, Index::None, field);
            Expr::Aggregate(fold, variable, Some(Box::new(argument)))
        };
        match (self.rng.u32(..14), self.pattern.repeat(variable)) {
            (10.., _) => self.shaped(variable),
            (0, _) => Expr::Whole(variable),
            (1, _) => Expr::Duration,
            (2, Repeat::Plain) => Expr::Time(variable, Index::None),
            (3, Repeat::Plain) => self.rolling(variable, Fold::Stddev),
            (_, Repeat::Plain) => self.numeric(variable),
            (2, _) => of_each(Fold::Stddev, "x"),
            (3, _) => of_each(
                pick(
                    self.rng,
                    &[Fold::List, Fold::ListDistinct, Fold::ListDistinct, Fold::First, Fold::Last],
                ),
                "y",
            ),
            _ => self.summary(variable),
        }
    }

    pub fn span(&mut self) -> Expr {
        Expr::Literal(Datum::Span(self.rng.i64(1..4) * self.tick))
    }

    fn index(&mut self, variable: usize) -> Index {
        match self.pattern.repeat(variable) {
            Repeat::Plain => Index::None,
            _ => pick(self.rng, &[Index::None, Index::None, Index::Current, Index::At(1)]),
        }
    }

    pub fn field(&mut self, variable: usize, field: &'static str) -> Expr {
        Expr::Field(variable, self.index(variable), field)
    }

    fn numeric(&mut self, variable: usize) -> Expr {
        let x = self.field(variable, "x");
        let other = pick(self.rng, &self.pool);
        match self.rng.u32(..20) {
            0 | 1 => binary(pick(self.rng, &["+", "-", "*", "/", "%"]), x, integer(2)),
            2 => binary(pick(self.rng, &["+", "-", "*", "%"]), x, self.field(other, "x")),
            3 => Expr::Call(Function::Abs, vec![binary("-", x, self.field(other, "x"))]),
            4 => Expr::Call(Function::Coalesce, vec![x, self.field(other, "x")]),
            5 => {
                // The test is never absent, a case on which the language is silent.
                let test = Expr::Call(Function::IsNotNull, vec![self.field(variable, "y")]);
                Expr::Call(Function::If, vec![test, x, self.field(other, "x")])
            }
            6 => Expr::Call(Function::Cap, vec![self.field(variable, "j")]),
            9 => Expr::Call(Function::Decimal, vec![x]),
            7 | 8 => {
                let rank = self.percentile();
                let fold = pick(
                    self.rng,
                    &[Fold::Count, Fold::Sum, Fold::Avg, Fold::Min, Fold::Max, rank],
                );
                self.rolling(variable, fold)
            }
            _ => x,
        }
    }

    /// These give quarters of the small numbers, so sums of them stay exact.
    fn percentile(&mut self) -> Fold {
        Fold::Percentile(pick(self.rng, &[0.5, 0.5, 0.0, 0.25, 0.75, 1.0]))
    }

    /// The `e` of `FOR e UP TO`: a whole number of ticks, which may be negative or null.
    pub fn wait(&mut self) -> Expr {
        let variable = pick(self.rng, &self.pool);
        let is_plain = self.pattern.repeat(variable) == Repeat::Plain;
        let of_one = |each: Expr| {
            if is_plain { each } else { Expr::Aggregate(Fold::Last, variable, Some(each.into())) }
        };
        let cap = |key| Expr::Call(Function::Cap, vec![key]);
        let count = match (self.rng.u32(..8), self.pattern.partition.first()) {
            (0, _) => return Expr::Duration,
            (1, Some(key)) => cap(Expr::Key(key.name)),
            (1, _) => cap(of_one(Expr::Field(variable, Index::None, "y"))),
            (2, _) => of_one(cap(Expr::Field(variable, Index::None, "y"))),
            (5, _) => {
                let other = pick(self.rng, &self.pool);
                let index = if self.pattern.repeat(other) == Repeat::Plain {
                    Index::None
                } else {
                    Index::At(1)
                };
                cap(binary(
                    "*",
                    of_one(Expr::Field(variable, Index::None, "y")),
                    Expr::Field(other, index, "y"),
                ))
            }
            (3, _) if !is_plain => Expr::Aggregate(Fold::Count, variable, None),
            (4, _) if !is_plain => Expr::Field(variable, Index::At(2), "n"),
            _ => binary(
                "-",
                binary("%", of_one(Expr::Field(variable, Index::None, "n")), integer(5)),
                integer(1),
            ),
        };
        binary("*", count, self.span())
    }

    fn rolling(&mut self, variable: usize, fold: Fold) -> Expr {
        let has_step = !matches!(fold, Fold::Percentile(_)) && chance(self.rng, 30);
        Expr::Rolling(Box::new(Rolling {
            fold,
            variable,
            filter: chance(self.rng, 30).then(|| self.kind_of(variable)),
            over: pick(self.rng, &[0, 1, 2, 3, 5, 8, 60]) * self.tick,
            step: has_step.then(|| self.rng.i64(1..6) * self.tick),
            last: (!has_step && chance(self.rng, 30)).then(|| pick(self.rng, &[1, 2, 3, 30])),
            excluding_current: chance(self.rng, 30),
        }))
    }

    /// A number that sums up a repeated variable.
    fn summary(&mut self, variable: usize) -> Expr {
        use Fold::{Avg, Count, Distinct, First, Last, Max, MaxBy, Min, MinBy, Sum};
        let x = |index| Expr::Field(variable, index, "x");
        let rank = self.percentile();
        let fold = pick(
            self.rng,
            &[Count, Distinct, Sum, Sum, Avg, Min, Max, First, Last, rank, MinBy, MaxBy],
        );
        let argument = match self.rng.u32(..10) {
            _ if matches!(fold, MinBy | MaxBy) => Expr::Call(
                Function::List,
                vec![Expr::Field(variable, Index::None, "n"), x(Index::None)],
            ),
            0 | 1 => return Expr::Aggregate(Count, variable, None),
            2 => return x(Index::At(self.rng.usize(1..4))),
            3 => binary("-", x(Index::Current), x(Index::Previous)),
            4 => binary("*", x(Index::None), integer(2)),
            _ if matches!(fold, Count | Distinct) => Expr::Field(variable, Index::None, "y"),
            _ => x(Index::None),
        };
        Expr::Aggregate(fold, variable, Some(Box::new(argument)))
    }
}
