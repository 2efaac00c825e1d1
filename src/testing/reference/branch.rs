//! The branches of a pattern, and whom each part of a condition belongs to.

use super::model::{Expr, Mention, Operator, Pattern, Repeat, Term};

/// One choice at each `OR`. The nesting is boiled down to who must come before whom.
#[derive(Clone, Debug, Default)]
pub struct Branch {
    /// In written order, negated ones included.
    pub variables: Vec<usize>,
    /// The optional steps that it goes without. They are absent, but have their place in the order.
    pub skipped: Vec<usize>,
    order: Vec<(usize, usize)>,
    /// The right sides of `NEXT`.
    pub next: Vec<usize>,
    /// The negated variables that have a `FOR`.
    reaches: Vec<(usize, i64)>,
    /// The variables of each side of each `AND`.
    pub sides: Vec<Vec<usize>>,
}

pub fn branches(term: &Term) -> Vec<Branch> {
    match term {
        Term::One(variable) => vec![Branch { variables: vec![*variable], ..Branch::default() }],
        Term::Optional(variable) => vec![
            Branch { variables: vec![*variable], ..Branch::default() },
            Branch { skipped: vec![*variable], ..Branch::default() },
        ],
        Term::Not(variables, reach) => vec![Branch {
            variables: variables.clone(),
            reaches: variables.iter().filter_map(|&at| Some((at, (*reach)?))).collect(),
            ..Branch::default()
        }],
        Term::Join(Operator::Or, left, right) => [branches(left), branches(right)].concat(),
        Term::Join(operator, left, right) => {
            let rights = branches(right);
            let joined = |left: Branch| {
                rights.iter().map(|right| left.join(*operator, right)).collect::<Vec<_>>()
            };
            branches(left).into_iter().flat_map(joined).collect()
        }
    }
}

impl Branch {
    fn join(&self, operator: Operator, right: &Self) -> Self {
        let mut both = self.clone();
        both.variables.extend(&right.variables);
        both.skipped.extend(&right.skipped);
        both.order.extend(&right.order);
        both.next.extend(&right.next);
        both.reaches.extend(&right.reaches);
        both.sides.extend(right.sides.iter().cloned());
        if operator == Operator::And {
            both.sides.extend([self.steps(), right.steps()]);
        } else {
            for earlier in self.steps() {
                both.order.extend(right.steps().into_iter().map(|later| (earlier, later)));
            }
        }
        if operator == Operator::Next {
            both.next.push(right.steps()[0]);
        }
        both
    }

    /// Its variables and those that it skips, in written order.
    pub fn steps(&self) -> Vec<usize> {
        let mut steps = [&self.variables[..], &self.skipped].concat();
        steps.sort_unstable();
        steps
    }

    /// The branch that has one of the steps that this one skips.
    pub fn with(&self, skipped: usize) -> Self {
        let mut with = self.clone();
        with.variables.push(skipped);
        with.variables.sort_unstable();
        with
    }

    /// Its negations after all events.
    pub fn trailing<'a>(&'a self, pattern: &'a Pattern) -> impl Iterator<Item = usize> + 'a {
        self.negations(pattern).filter(|&at| self.trails(pattern, at))
    }

    pub fn has(&self, variable: usize) -> bool {
        self.variables.contains(&variable)
    }

    pub fn precedes(&self, earlier: usize, later: usize) -> bool {
        self.order.contains(&(earlier, later))
    }

    pub fn reach(&self, negated: usize) -> Option<i64> {
        self.reaches.iter().find(|(variable, _)| *variable == negated).map(|(_, reach)| *reach)
    }

    pub fn positives<'a>(&'a self, pattern: &'a Pattern) -> impl Iterator<Item = usize> + 'a {
        self.variables.iter().copied().filter(|&at| !pattern.variables[at].negated)
    }

    pub fn negations<'a>(&'a self, pattern: &'a Pattern) -> impl Iterator<Item = usize> + 'a {
        self.variables.iter().copied().filter(|&at| pattern.variables[at].negated)
    }

    /// Whether no positive step stands before `variable`.
    pub fn leads(&self, pattern: &Pattern, variable: usize) -> bool {
        !self.positives(pattern).any(|other| self.precedes(other, variable))
    }

    /// Whether no positive step stands after `variable`.
    pub fn trails(&self, pattern: &Pattern, variable: usize) -> bool {
        !self.positives(pattern).any(|other| self.precedes(variable, other))
    }

    /// What a match waits for after its last event: the window, and the longest fixed `FOR`.
    pub fn wait(&self, pattern: &Pattern) -> (bool, Option<i64>) {
        let last = || self.trailing(pattern).filter(|at| !pattern.waits.contains_key(at));
        let collects_to_the_edge = pattern.has_fixed_windows()
            && self
                .positives(pattern)
                .any(|at| pattern.repeat(at).is_collection() && self.trails(pattern, at));
        (
            collects_to_the_edge || last().any(|at| self.reach(at).is_none()),
            last().filter_map(|at| self.reach(at)).max(),
        )
    }
}

/// A part of `WHERE` or `HAVING`, as one branch sees it.
pub struct Part<'a> {
    pub expr: &'a Expr,
    pub owner: Owner,
    /// The branch's variables that it names, in written order.
    pub named: Vec<usize>,
    /// The repeated ones among them whose elements it names.
    pub elements: Vec<usize>,
    pub looks_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Nothing,
    Match,
    Variable(usize),
}

impl<'a> Part<'a> {
    pub fn all(pattern: &'a Pattern, branch: &Branch) -> Vec<Self> {
        let test = |expr| Self { owner: Owner::Match, ..Self::new(pattern, branch, expr) };
        let tests = pattern.having.iter().map(test);
        pattern
            .conditions
            .iter()
            .map(|expr| Self::new(pattern, branch, expr))
            .chain(tests)
            .collect()
    }

    pub fn new(pattern: &Pattern, branch: &Branch, expr: &'a Expr) -> Self {
        let mentions = expr.mentions();
        let those = |wanted: &dyn Fn(usize, Mention) -> bool| -> Vec<usize> {
            let is_named = |at: &usize| mentions.iter().any(|&(v, how)| v == *at && wanted(v, how));
            branch.variables.iter().copied().filter(is_named).collect()
        };
        let named = those(&|_, _| true);
        let summarised = those(&|_, how| how == Mention::Summary);
        let elements =
            those(&|at, how| how != Mention::Summary && pattern.repeat(at) != Repeat::Plain);
        let looks_back = !those(&|_, how| how == Mention::Previous).is_empty();

        let is_collection = |at: &&usize| pattern.repeat(**at).is_collection();
        let owner = match named.last() {
            None if mentions.is_empty() => Owner::Match,
            None => Owner::Nothing,
            Some(&last) => {
                if let Some(&negated) = named.iter().find(|&&at| pattern.variables[at].negated) {
                    Owner::Variable(negated)
                } else if summarised.iter().any(|at| *at == last || is_collection(&at)) {
                    Owner::Match
                } else if let Some(&collection) = elements.iter().find(is_collection) {
                    Owner::Variable(collection)
                } else if (branch.next.contains(&last)
                    || matches!(pattern.repeat(last), Repeat::Run(..)))
                    && named.iter().any(|&at| at != last && !branch.precedes(at, last))
                {
                    Owner::Match
                } else {
                    Owner::Variable(last)
                }
            }
        };
        Self { expr, owner, named, elements, looks_back }
    }
}
