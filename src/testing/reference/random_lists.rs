//! Random expressions of lists, objects and texts.

use fastrand::Rng;

use super::datum::Datum;
use super::functions::OF_TEXT;
use super::model::{Expr, Fold, Function, Index, Repeat};
use super::random_conditions::{COMPARISONS, Conditions, binary, chance, number, pick};

/// A value of the field `l`.
pub fn list(rng: &mut Rng) -> Datum {
    let item = |rng: &mut Rng| if chance(rng, 12) { Datum::Null } else { number(rng) };
    match rng.u32(..10) {
        0 | 1 => item(rng),
        _ => Datum::List((0..rng.usize(..4)).map(|_| item(rng)).collect()),
    }
}

impl Conditions<'_> {
    /// A condition on the items of a list, or on a list of `LIKE` patterns.
    pub fn of_a_list(&mut self) -> Expr {
        let (a, b) = (pick(self.rng, &self.pool), pick(self.rng, &self.pool));
        if chance(self.rng, 65) {
            return self.quantified(a, b, None);
        }
        let word = pick(self.rng, &["LIKE ANY", "LIKE ALL", "ILIKE ANY", "ILIKE ALL"]);
        let mut operands = vec![self.field(a, "s")];
        for _ in 0..self.rng.usize(1..4) {
            let pattern =
                pick(self.rng, &["p%", "%q%", "_q", "%/%r", "1%.1", "%0._._", "%", "%P%"]);
            operands.push(Expr::Literal(Datum::text(pattern)));
        }
        operands.extend(chance(self.rng, 30).then(|| self.field(b, "s")));
        Expr::Call(Function::Likes(word), operands)
    }

    /// `outer` is the item of the one around it.
    fn quantified(&mut self, a: usize, b: usize, outer: Option<&'static str>) -> Expr {
        let name = pick(self.rng, &["u", "v"]);
        let (item, operator) = (Expr::Item(name), pick(self.rng, &COMPARISONS));
        let condition = match (self.rng.u32(..6), outer) {
            (_, Some(outer)) => binary(operator, item, Expr::Item(outer)),
            (0, _) => self.quantified(b, a, Some(name)),
            (1, _) => Expr::Call(Function::IsNotNull, vec![Expr::Call(Function::Cap, vec![item])]),
            (2 | 3, _) => binary(operator, item, self.field(b, "x")),
            _ => binary(operator, item, Expr::Literal(number(self.rng))),
        };
        let list = match chance(self.rng, 80) {
            true => self.field(a, "l"),
            false => Expr::Call(Function::List, vec![self.field(a, "x"), self.field(b, "x")]),
        };
        Expr::Quantified(pick(self.rng, &["ANY", "ALL"]), list.into(), name, condition.into())
    }

    /// An item of `SELECT`.
    pub fn shaped(&mut self, variable: usize) -> Expr {
        let one = |variable, each: Expr| match self.pattern.repeat(variable) {
            Repeat::Plain => each,
            _ => Expr::Aggregate(Fold::Last, variable, Some(each.into())),
        };
        let field = |variable, name| one(variable, Expr::Field(variable, Index::None, name));
        let other = pick(self.rng, &self.pool);
        let (function, operands) = match self.rng.u32(..16) {
            0 => (Function::List, vec![field(variable, "x"), field(other, "l")]),
            1 => (Function::Object, vec![field(variable, "x"), field(other, "t")]),
            2 | 3 => {
                (Function::At(pick(self.rng, &[-3, -1, -1, 1, 2])), vec![field(variable, "l")])
            }
            4 => (Function::Day, vec![one(variable, Expr::Time(variable, Index::None))]),
            5 => (Function::OfText("SHA256(@)"), vec![field(variable, "t")]),
            _ => (Function::OfText(pick(self.rng, &OF_TEXT)), vec![field(variable, "s")]),
        };
        Expr::Call(function, operands)
    }
}
