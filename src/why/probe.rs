//! Changed copies of a checked pattern, and the expressions that they select.

use crate::event::{Text, Value};
use crate::language::*;

/// A header that only the sample's events have: their number in it. No pattern can spell it.
pub const NUMBER: &str = "\0number";

pub fn expr(kind: ExprKind) -> Expr {
    Expr { kind, span: Span::default() }
}

pub fn of(variable: VariableId, attribute: Attribute) -> Expr {
    expr(ExprKind::Of { variable, element: Element::Each, attribute })
}

pub fn number_of(variable: VariableId) -> Expr {
    of(variable, Attribute::Header(NUMBER.into()))
}

pub fn literal(value: Value) -> Expr {
    expr(ExprKind::Literal(value))
}

pub fn list_of(variable: VariableId, argument: Expr) -> Expr {
    let list = Aggregate { function: Fold::List, variable, argument: Some(argument) };
    expr(ExprKind::Aggregate(list.into()))
}

/// True exactly when `part` holds, which it also does when it is absent.
pub fn holds(part: &Expr) -> Expr {
    expr(ExprKind::And(vec![part.clone(), literal(Value::Bool(true))]))
}

/// The values of a record that [`Probe::selecting`] asked for.
pub fn selected(record: &Value) -> Vec<Value> {
    let Value::Object(fields) = record else { return Vec::new() };
    fields.iter().map(|(_, value)| value.clone()).collect()
}

/// The least and the most events that a variable binds.
pub fn counts(repeat: Repeat) -> (u32, Option<u32>) {
    match repeat {
        Repeat::Once => (1, Some(1)),
        Repeat::Times(count) => (count, Some(count)),
        Repeat::Run { min, max } | Repeat::Collection { min, max } => (min, max),
    }
}

pub fn is_negated(member: &Member) -> bool {
    matches!(member.role, Role::Negated { .. })
}

pub fn set_of<'a>(members: impl IntoIterator<Item = &'a Member>) -> VariableSet {
    members.into_iter().fold(0, |set, member| set | 1 << member.variable)
}

/// A pattern of one branch that reports all its matches.
#[derive(Clone)]
pub struct Probe(pub Pattern);

impl Probe {
    pub fn of_branch(pattern: &Pattern, branch: Branch) -> Self {
        Self(Pattern {
            branches: vec![branch],
            consuming: false,
            reset: None,
            suppress: None,
            sinks: Vec::new(),
            order: Vec::new(),
            ..pattern.clone()
        })
    }

    /// Matches each event of the variable's stream that has a key.
    pub fn of_variable(pattern: &Pattern, variable: VariableId) -> Self {
        let member =
            Member { variable, role: Role::Positive, earlier: 0, later: 0, skipped: false };
        let mut probe =
            Self::of_branch(pattern, Branch { members: vec![member], parts: Vec::new() });
        probe.0.variables[variable].repeat = Repeat::Once;
        (probe.0.window, probe.0.session) = (None, Vec::new());
        probe
    }

    pub fn selecting(mut pattern: Pattern, values: impl IntoIterator<Item = Expr>) -> Pattern {
        let named = |(n, value): (usize, Expr)| Item::Named(Text::from(n.to_string()), value);
        pattern.alert = Alert::default();
        pattern.select = Some(values.into_iter().enumerate().map(named).collect());
        pattern
    }

    pub fn branch(&self) -> &Branch {
        &self.0.branches[0]
    }

    pub fn members_mut(&mut self) -> &mut [Member] {
        &mut self.0.branches[0].members
    }

    pub fn positives(&self) -> impl Iterator<Item = &Member> {
        self.branch().members.iter().filter(|member| !is_negated(member))
    }

    pub fn without_parts(mut self, unwanted: impl Fn(usize, Owner) -> bool) -> Self {
        self.0.branches[0].parts.retain(|(part, owner)| !unwanted(*part, *owner));
        self
    }

    pub fn without_tests(self) -> Self {
        self.without_parts(|_, owner| owner == Owner::Match)
    }

    /// Takes out the other variables, and the parts that name them.
    pub fn only(mut self, kept: VariableSet) -> Self {
        let gone = set_of(&self.branch().members) & !kept;
        let Pattern { branches, parts, .. } = &mut self.0;
        let skipped = set_of(branches[0].members.iter().filter(|member| member.skipped));
        branches[0].parts.retain(|(part, owner)| match owner {
            Owner::Variable(owner) if gone >> owner & 1 == 1 => false,
            _ => parts[*part].variables() & gone & !skipped == 0,
        });
        branches[0].members.retain_mut(|member| {
            member.earlier &= kept;
            member.later &= kept;
            kept >> member.variable & 1 == 1
        });
        self
    }

    pub fn without_negations(self) -> Self {
        let positives = set_of(self.positives());
        self.only(positives)
    }

    pub fn requiring(mut self, variable: VariableId, part: Expr) -> Self {
        self.0.branches[0].parts.push((self.0.parts.len(), Owner::Variable(variable)));
        self.0.parts.push(part);
        self
    }

    /// Makes a variable a run. As in the checker, its parts that look ahead become tests.
    pub fn with_run(mut self, variable: VariableId, min: u32, max: u32) -> Self {
        let Pattern { branches, parts, variables, .. } = &mut self.0;
        let Branch { members, parts: owners } = &mut branches[0];
        let earlier = members.iter().find(|it| it.variable == variable).map_or(0, |it| it.earlier);
        let ahead = set_of(members.iter()) & !earlier & !(1 << variable);
        for (part, owner) in owners {
            if *owner == Owner::Variable(variable) && parts[*part].variables() & ahead != 0 {
                *owner = Owner::Match;
            }
        }
        variables[variable].repeat = Repeat::Run { min, max: Some(max) };
        self
    }
}
