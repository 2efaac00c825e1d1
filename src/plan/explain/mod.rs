//! A pattern's plan as two trees of operators: as written, and as it runs.

mod logical;
mod physical;

use std::fmt;

use serde::Serialize;

use crate::event::{Spelled, Text};
use crate::language::{Alert, Pattern, Repeat, Role, Sink, Window};

use super::pattern::{Branch, PatternPlan};
use super::{Observed, PatternId, Plan};

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub pattern: Text,
    pub logical: Node,
    pub physical: Node,
    /// What the planner chose, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Node {
    pub operator: &'static str,
    pub detail: Vec<String>,
    /// Rows out, where they were counted.
    pub rows: Option<u64>,
    pub inputs: Vec<Node>,
}

pub fn explain(plan: &Plan, pattern: PatternId, observed: Option<&Observed>) -> Explanation {
    let (physical, notes) = physical::describe(plan, pattern, observed);
    let pattern = &plan.patterns[pattern];
    Explanation {
        pattern: pattern.name().clone(),
        logical: logical::describe(pattern),
        physical,
        notes,
    }
}

impl Node {
    fn new(operator: &'static str, detail: Vec<String>, inputs: Vec<Node>) -> Self {
        Self { operator, detail, rows: None, inputs }
    }

    /// A node that reads this one.
    fn then(self, operator: &'static str, detail: Vec<String>) -> Self {
        Self::new(operator, detail, vec![self])
    }

    fn rows(self, rows: Option<u64>) -> Self {
        Self { rows, ..self }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, lead: &str, indent: &str) -> fmt::Result {
        write!(f, "{lead}{}", self.operator)?;
        if !self.detail.is_empty() {
            write!(f, ": {}", self.detail.join("; "))?;
        }
        let rows_in: Vec<_> =
            self.inputs.iter().flat_map(|one| one.rows).map(|n| n.to_string()).collect();
        match self.rows {
            Some(rows) if rows_in.is_empty() => writeln!(f, "  [{rows} out]")?,
            Some(rows) => writeln!(f, "  [{} in, {rows} out]", rows_in.join(" + "))?,
            None => writeln!(f)?,
        }
        for (number, input) in self.inputs.iter().enumerate() {
            let (corner, rail) =
                if number + 1 < self.inputs.len() { ("├ ", "│ ") } else { ("└ ", "  ") };
            input.write(f, &format!("{indent}{corner}"), &format!("{indent}{rail}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "PATTERN {}\n\nLogical plan", self.pattern)?;
        self.logical.write(f, "  ", "  ")?;
        writeln!(f, "\nPhysical plan")?;
        self.physical.write(f, "  ", "  ")?;
        writeln!(f)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "- {note}"))
    }
}

/// All that follows the branches. `counted` is the rows out of the union, `CONSUMING`, and the rest.
fn finish(plan: &PatternPlan, mut branches: Vec<Node>, counted: Option<[u64; 3]>) -> Node {
    let pattern = &plan.definition.pattern;
    let rows = |stage: usize| counted.map(|counted| counted[stage]);
    let mut node = match branches.len() {
        1 => branches.remove(0),
        _ => Node::new("Union", Vec::new(), branches).rows(rows(0)),
    };
    if pattern.consuming {
        node = node.then("Consume", vec!["first in rank".into()]).rows(rows(1));
    }
    if let Some(reset) = &pattern.reset {
        let on = format!("on {}", pattern.variables[reset.variable].name);
        node = node.then("Reset", vec![on]).rows(rows(1));
    }
    if let Some(quiet) = pattern.suppress {
        node = node.then("Suppress", vec![format!("for {}", Spelled(quiet))]).rows(rows(2));
    }
    let items = pattern.select.iter().flatten().map(|item| match item {
        crate::language::Item::Named(name, _) => name.to_string(),
        crate::language::Item::Spread(variable, except) => {
            let (name, paths) = (
                &pattern.variables[*variable].name,
                list(except.iter().map(|path| path.join("."))),
            );
            if except.is_empty() {
                format!("{name}.*")
            } else {
                format!("{name}.* EXCEPT ({paths})")
            }
        }
    });
    let items = pattern.select.as_ref().map_or("the default record".into(), |_| list(items));
    let sinks = pattern.sinks.iter().map(|(sink, _)| match sink {
        Sink::Stream(name) => name.to_string(),
        Sink::Topic(topic) => format!("KAFKA(topic {topic})"),
        Sink::Print => "PRINT".into(),
        Sink::Null => "NULLOUTPUT".into(),
    });
    let detail = [list(sinks)].into_iter().chain(alert(pattern)).collect();
    node.then("Project", vec![items]).rows(rows(2)).then("Sink", detail).rows(rows(2))
}

fn alert(pattern: &Pattern) -> impl Iterator<Item = String> {
    let Alert { key, headers, labels } = &pattern.alert;
    let key = key.iter().map(|key| format!("keyed by {}", key.show(pattern)));
    let headers =
        list(headers.iter().map(|(name, value)| format!("{name}: {}", value.show(pattern))));
    let labels = list(labels.iter().map(|(name, text)| format!("{name}: {text}")));
    let named =
        [("headers", headers), ("labels", labels)].into_iter().filter(|it| !it.1.is_empty());
    key.chain(named.map(|(what, all)| format!("{what} {{{all}}}")))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn names(plan: &PatternPlan, branch: &Branch) -> Vec<Text> {
    let variables = &plan.definition.pattern.variables;
    branch.variables.iter().map(|variable| variables[variable.id].name.clone()).collect()
}

/// The operator that makes a repeated variable's groups of events.
fn repetition(repeat: Repeat, name: &str) -> Option<(&'static str, String)> {
    let counts = |min: u32, max: Option<u32>| match max {
        Some(max) if max == min => min.to_string(),
        Some(max) => format!("{min} to {max}"),
        None => format!("{min} or more"),
    };
    Some(match repeat {
        Repeat::Once => return None,
        Repeat::Times(count) => ("Self join", format!("any {count} of {name}")),
        Repeat::Run { min, max } => ("Fold", format!("a run of {} {name}", counts(min, max))),
        Repeat::Collection { min, max } => {
            ("Window aggregate", format!("{} {name}", counts(min, max)))
        }
    })
}

/// Where a variable stands against the `bound` ones, and how far its join reaches.
fn position(plan: &PatternPlan, branch: &Branch, index: usize, bound: u64) -> Vec<String> {
    let (variable, names) = (&branch.variables[index], names(plan, branch));
    let mut place = names[index].to_string();
    for (word, set) in [("after", variable.earlier), ("before", variable.later)] {
        if set & bound != 0 {
            let others = crate::language::members(set & bound).map(|one| names[one].to_string());
            place = format!("{place} {word} {}", list(others));
        }
    }
    if variable.skipped {
        place = format!("no event could be {place}");
    }
    let pattern = &plan.definition.pattern;
    let reach = match (variable.role, plan.window()) {
        (Role::Negated { reach: Some(bound) }, _)
            if let Some(wait) = &pattern.variables[variable.id].wait =>
        {
            format!("for {} up to {}", wait.show(pattern), Spelled(bound))
        }
        (_, Window::Local { size, .. }) => {
            format!("tumbling {} in {}", Spelled(size), pattern.zone.as_deref().unwrap_or_default())
        }
        (_, Window::Session { gap, longest }) => {
            format!("session {} up to {}", Spelled(gap), Spelled(longest))
        }
        (Role::Negated { reach: Some(reach) }, _) => format!("for {}", Spelled(reach)),
        (_, Window::Interval(length)) => format!("within {}", Spelled(length)),
        (_, Window::Aligned { size, slide }) if size == slide => {
            format!("tumbling {}", Spelled(size))
        }
        (_, Window::Aligned { size, slide }) => {
            format!("sliding {} every {}", Spelled(size), Spelled(slide))
        }
    };
    vec![place, reach]
}
