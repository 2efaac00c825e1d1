//! Random patterns. They are drawn freely, so many break a rule of the language.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::functions::HOUR;
use super::model::{
    Expr, Fold, Index, KeyPart, KeySource, Operator, Pattern, Repeat, Term, Variable, Window,
};
use super::print;
use super::random_conditions::{Conditions, chance, pick};
use super::refusal::judge;

/// The engine changes its methods as things grow, and the matcher can afford one large thing at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    Usual,
    /// One short pattern, and many events on one key.
    Long,
    /// Many short patterns.
    Crowd,
}

pub struct Patterns<'a> {
    pub rng: &'a mut Rng,
    pub streams: Vec<char>,
    pub tick: i64,
    pub size: Size,
    /// The draws that were thrown away, each with the rule that it breaks.
    pub refused: Vec<(Pattern, &'static str)>,
}

impl Patterns<'_> {
    /// A pattern that the language allows. With `like`, it has the same streams and key, so that the
    /// two can share their work. One that `feeds` others writes the fields that events have.
    pub fn allowed(&mut self, like: Option<&Pattern>, feeds: bool) -> Pattern {
        let steps = match self.size {
            Size::Usual => pick(self.rng, &[1, 1, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 5]),
            Size::Long => pick(self.rng, &[1, 1, 2, 2, 2, 3]),
            Size::Crowd => pick(self.rng, &[1, 2, 2]),
        };
        let shaped = match like {
            Some(like) if self.rng.bool() => {
                let mut shaped = like.clone();
                shaped.conditions.retain(|_| self.rng.bool());
                shaped.window = self.window().or(shaped.window);
                let bare = Pattern { having: Vec::new(), ..without_output(shaped) };
                if judge(&bare).is_ok() { bare } else { like.clone() }
            }
            _ => self.until_allowed(|this| this.shape(steps, like)),
        };
        let mut pattern = self.until_allowed(|this| this.with_fewer_matches(shaped.clone()));
        if pattern.waits.is_empty() {
            pattern = self.until_allowed(|this| this.with_waits(pattern.clone()));
        }
        let extra = self.rng.usize(..3) + self.rng.usize(..2);
        self.add_conditions(&mut pattern, extra);
        let mut pattern = self.until_allowed(|this| this.with_output(pattern.clone(), feeds));
        pattern.order = Vec::new();
        if self.rng.bool() {
            pattern.order = positives(&pattern);
            self.rng.shuffle(&mut pattern.order);
        }
        pattern
    }

    fn until_allowed(&mut self, draw: impl Fn(&mut Self) -> Pattern) -> Pattern {
        loop {
            let drawn = draw(self);
            if let Some(pattern) = self.keep_if_allowed(drawn) {
                return pattern;
            }
        }
    }

    fn keep_if_allowed(&mut self, pattern: Pattern) -> Option<Pattern> {
        let Err(why) = judge(&pattern) else { return Some(pattern) };
        self.refused.push((pattern, why));
        None
    }

    fn ticks(&mut self, most: i64) -> i64 {
        self.rng.i64(1..=most) * self.tick
    }

    fn shape(&mut self, steps: usize, like: Option<&Pattern>) -> Pattern {
        let mut variables = Vec::new();
        let events = self.term(steps, &mut variables);
        let field = |name| KeyPart { name, source: KeySource::Field };
        let mut partition = match self.rng.u32(..20) {
            0..=7 => vec![field("k")],
            8 => vec![field("k"), field("j")],
            9 => vec![KeyPart { name: "parity", source: KeySource::Parity }],
            10..=12 if variables.len() > 1 => {
                let fields = variables.iter().map(|_| pick(self.rng, &["k", "j"])).collect();
                vec![KeyPart { name: "id", source: KeySource::Fields(fields) }]
            }
            _ => Vec::new(),
        };
        if let Some(like) = like.filter(|it| it.partition.iter().all(|part| part.name != "id")) {
            partition = like.partition.clone();
        }
        Pattern {
            name: "p".to_owned(),
            events,
            variables,
            waits: BTreeMap::new(),
            partition,
            conditions: Vec::new(),
            having: Vec::new(),
            window: self.window(),
            consuming: false,
            reset: None,
            suppress: None,
            select: Vec::new(),
            spread: None,
            keyed_by: None,
            header: None,
            sink: 'z',
            order: Vec::new(),
        }
    }

    fn window(&mut self) -> Option<Window> {
        let longest = match self.size {
            Size::Long => pick(self.rng, &[8, 40, 100]),
            _ => pick(self.rng, &[8, 8, 8, 40]),
        };
        match self.rng.u32(..25) {
            0..=2 => None,
            20..=22 => Some(Window::Session { gap: self.ticks(3), longest: self.ticks(longest) }),
            19 | 23 | 24 if self.tick == HOUR => Some(Window::Local(pick(self.rng, &[1, 1, 2]))),
            3..=5 => Some(Window::Tumbling(self.ticks(longest))),
            6 | 7 => {
                let slide = self.ticks(4);
                Some(Window::Sliding { size: self.ticks(8), slide })
            }
            8 if chance(self.rng, 30) => Some(Window::Interval(0)),
            _ => Some(Window::Interval(self.ticks(longest))),
        }
    }

    fn term(&mut self, steps: usize, variables: &mut Vec<Variable>) -> Term {
        use Operator::{And, Next, Or, Seq};
        if steps > 1 {
            let operator = pick(
                self.rng,
                &[Seq, Seq, Seq, Seq, Seq, Seq, Seq, Next, Next, Next, And, And, And, Or],
            );
            let left = if chance(self.rng, 65) { steps - 1 } else { self.rng.usize(1..steps) };
            let (left, right) = (self.term(left, variables), self.term(steps - left, variables));
            return Term::Join(operator, Box::new(left), Box::new(right));
        }
        let first = variables.len();
        if first > 0 && chance(self.rng, 14) {
            let stream = pick(self.rng, &self.streams);
            variables.push(Variable { stream, repeat: Repeat::Plain, negated: false });
            return Term::Optional(first);
        }
        let negated = chance(self.rng, 32);
        for _ in 0..if negated && chance(self.rng, 12) { 2 } else { 1 } {
            let repeat = if negated { Repeat::Plain } else { self.repeat() };
            variables.push(Variable { stream: pick(self.rng, &self.streams), repeat, negated });
        }
        if !negated {
            return Term::One(first);
        }
        Term::Not((first..variables.len()).collect(), chance(self.rng, 50).then(|| self.ticks(6)))
    }

    /// Makes some `FOR`s computed, half of the time all by one expression.
    fn with_waits(&mut self, mut pattern: Pattern) -> Pattern {
        let terms = with_a_for(&pattern.events);
        let mut draw = Conditions {
            rng: self.rng,
            pattern: &pattern,
            pool: positives(&pattern),
            tick: self.tick,
        };
        let (common, mut waits) = (draw.wait(), BTreeMap::new());
        for variables in terms {
            if chance(draw.rng, 65) {
                let wait = if draw.rng.bool() { common.clone() } else { draw.wait() };
                waits.extend(variables.iter().map(|&at| (at, wait.clone())));
            }
        }
        pattern.waits = waits;
        pattern
    }

    fn repeat(&mut self) -> Repeat {
        let least = pick(self.rng, &[0, 1, 1, 1, 2, 2, 2, 3]);
        let most = self.rng.bool().then(|| (least + self.rng.usize(..3)).max(1));
        match self.rng.u32(..40) {
            0..=3 => Repeat::Any(least),
            4..=9 => Repeat::Run(least, most),
            10..=17 => Repeat::Collection(least, most),
            18..=20 => Repeat::Collection(0, most),
            21 => Repeat::Collection(3, Some(2)),
            _ => Repeat::Plain,
        }
    }

    fn with_fewer_matches(&mut self, mut pattern: Pattern) -> Pattern {
        pattern.consuming = chance(self.rng, 28);
        pattern.suppress = chance(self.rng, 15).then(|| self.ticks(6));
        if pattern.reset.is_none() && chance(self.rng, 20) {
            pattern.reset = Some(self.rng.usize(..=pattern.variables.len()));
            if pattern.reset == Some(pattern.variables.len()) {
                let stream = pick(self.rng, &self.streams);
                pattern.variables.push(Variable { stream, repeat: Repeat::Plain, negated: false });
                for part in &mut pattern.partition {
                    if let KeySource::Fields(fields) = &mut part.source {
                        fields.push(pick(self.rng, &["k", "j"]));
                    }
                }
            }
        }
        pattern
    }

    fn add_conditions(&mut self, pattern: &mut Pattern, extra: usize) {
        let everyone: Vec<_> = (0..pattern.variables.len()).collect();
        let mut draw =
            Conditions { rng: self.rng, pattern, pool: everyone.clone(), tick: self.tick };
        let (mut parts, mut tests) = (Vec::new(), Vec::new());
        for variable in everyone {
            let blocks = pattern.variables[variable].negated || pattern.reset == Some(variable);
            if chance(draw.rng, if blocks { 60 } else { 20 }) {
                parts.push(draw.kind_of(variable));
            }
            if self.size == Size::Crowd {
                parts.extend((0..draw.rng.usize(..3)).map(|_| draw.against_constant(variable)));
            }
        }
        if chance(draw.rng, 20) {
            parts.extend(draw.equalities());
        }
        let wanted = (0..extra).filter(|_| chance(draw.rng, 70)).count();
        parts.extend((0..wanted).map(|_| draw.part()));
        draw.pool.retain(|&at| is_in_events(pattern, at));
        tests.extend((wanted..extra).map(|_| draw.part()));
        if chance(draw.rng, 8) {
            let place = if chance(draw.rng, 90) { &mut tests } else { &mut parts };
            place.push(draw.duration_test());
        }
        self.rng.shuffle(&mut parts);
        let parts = parts.into_iter().map(|part| (part, false));
        for (part, is_test) in parts.chain(tests.into_iter().map(|part| (part, true))) {
            let mut longer = pattern.clone();
            if is_test { &mut longer.having } else { &mut longer.conditions }.push(part);
            if let Some(longer) = self.keep_if_allowed(longer) {
                *pattern = longer;
            }
        }
    }

    fn with_output(&mut self, pattern: Pattern, feeds: bool) -> Pattern {
        let pattern = without_output(pattern);
        if !feeds && chance(self.rng, 12) {
            return pattern;
        }
        let pool = positives(&pattern);
        let one = |variable, fold, field| {
            let each = Expr::Field(variable, Index::None, field);
            match pattern.repeat(variable) {
                Repeat::Plain => each,
                _ => Expr::Aggregate(fold, variable, Some(Box::new(each))),
            }
        };
        let mut select = Vec::new();
        let mut some =
            |field| chance(self.rng, 10).then(|| one(pick(self.rng, &pool), Fold::First, field));
        let (keyed_by, header) = (some("y"), some("s"));
        let spread = Some(pick(self.rng, &pool))
            .filter(|&at| pattern.repeat(at) == Repeat::Plain && !feeds && chance(self.rng, 12));
        select.extend(spread.map(|_| ("t".to_owned(), Expr::Duration)));
        // Some leave the events unnamed, so that a plan may keep only running aggregates.
        if feeds || chance(self.rng, 80) {
            let name = |at| format!("of_{}", print::name(at));
            select.extend(pool.iter().map(|&at| (name(at), one(at, Fold::List, "n"))));
        }
        if feeds {
            for field in ["n", "t", "x", "y", "k", "j", "l", "s"] {
                select.push((field.to_owned(), one(pick(self.rng, &pool), Fold::Last, field)));
            }
        } else {
            let mut draw = Conditions { rng: self.rng, pattern: &pattern, pool, tick: self.tick };
            for at in 0..draw.rng.usize(usize::from(select.is_empty())..3) {
                let variable = pick(draw.rng, &draw.pool);
                select.push((format!("item{at}"), draw.item(variable)));
            }
            if let Some(key) = pattern.partition.first().filter(|_| chance(self.rng, 30)) {
                select.push(("scope".to_owned(), Expr::Key(key.name)));
            }
            if pattern.has_fixed_windows() {
                let edge = pick(self.rng, &[Expr::WindowStart, Expr::WindowEnd]);
                select.push(("edge".to_owned(), edge));
            }
        }
        Pattern { select, spread, keyed_by, header, ..pattern }
    }
}

fn without_output(pattern: Pattern) -> Pattern {
    Pattern { select: Vec::new(), spread: None, keyed_by: None, header: None, ..pattern }
}

/// The variables of each `NOT` that has a `FOR`.
fn with_a_for(term: &Term) -> Vec<&[usize]> {
    match term {
        Term::Not(variables, Some(_)) => vec![variables],
        Term::Join(_, left, right) => [with_a_for(left), with_a_for(right)].concat(),
        _ => Vec::new(),
    }
}

fn is_in_events(pattern: &Pattern, variable: usize) -> bool {
    fn holds(term: &Term, variable: usize) -> bool {
        match term {
            Term::One(it) | Term::Optional(it) => *it == variable,
            Term::Not(those, _) => those.contains(&variable),
            Term::Join(_, left, right) => holds(left, variable) || holds(right, variable),
        }
    }
    holds(&pattern.events, variable)
}

/// The variables that some match binds.
pub fn positives(pattern: &Pattern) -> Vec<usize> {
    let is_bound = |&at: &usize| !pattern.variables[at].negated && is_in_events(pattern, at);
    (0..pattern.variables.len()).filter(is_bound).collect()
}
