//! What the tests print of a pattern.

use crate::event::Spelled;
use crate::language::*;

pub fn diagnostic(diagnostic: &Diagnostic, text: &str) -> String {
    let marked = &text[diagnostic.span.start as usize..diagnostic.span.end as usize];
    let severity = if diagnostic.is_error() { "error" } else { "warning" };
    format!("{severity} at «{marked}»: {diagnostic}")
}

/// Each variable as `earlier<name<later`, and then each part after what it belongs to.
pub fn branches(pattern: &Pattern) -> Vec<String> {
    let name = |variable: VariableId| pattern.variables[variable].name.as_str();
    let names = |set| members(set).map(name).collect::<String>();
    let mut lines = Vec::new();
    for branch in &pattern.branches {
        let places = branch.members.iter().map(|member| {
            let role = match member.role {
                _ if member.skipped => "without ".into(),
                Role::Positive => String::new(),
                Role::Next => "next ".into(),
                Role::Negated { reach: None } => "not ".into(),
                Role::Negated { reach: Some(reach) } => format!("for {} not ", Spelled(reach)),
            };
            format!(
                "{}<{role}{}<{}",
                names(member.earlier),
                name(member.variable),
                names(member.later)
            )
        });
        lines.push(places.collect::<Vec<_>>().join(", "));
        lines.extend(branch.parts.iter().map(|(part, owner)| {
            let owner =
                if let Owner::Variable(variable) = owner { name(*variable) } else { "match" };
            format!("  {owner}: {}", pattern.parts[*part].show(pattern))
        }));
    }
    let resets = pattern.reset.iter().flat_map(|reset| &reset.parts);
    lines.extend(resets.map(|part| format!("reset: {}", pattern.parts[*part].show(pattern))));
    lines
}

pub fn clauses(pattern: &Pattern) -> Vec<String> {
    let mut lines = Vec::new();
    for Variable { name, stream, repeat, key, .. } in &pattern.variables {
        let keys = pattern.keys.iter().zip(key);
        let keys = keys.fold(String::new(), |all, (name, key)| {
            format!("{all}, key {name} = {}", key.show(pattern))
        });
        lines.push(format!("{name} of {stream}: {repeat:?}{keys}"));
    }
    lines.extend(pattern.parts.iter().map(|part| format!("if {}", part.show(pattern))));
    lines.extend(pattern.window.map(|window| match window {
        Window::Interval(length) => format!("within {}", Spelled(length)),
        Window::Aligned { size, slide } => format!("{} every {}", Spelled(size), Spelled(slide)),
        Window::Local { size, .. } => format!("{} in {:?}", Spelled(size), pattern.zone),
        Window::Session { gap, longest } => {
            format!("session {} up to {}", Spelled(gap), Spelled(longest))
        }
    }));
    lines.extend(pattern.time_field.iter().map(|(field, _)| format!("timed by {field}")));
    lines.extend(pattern.select.iter().flatten().map(|item| match item {
        Item::Named(name, value) => format!("{name} = {}", value.show(pattern)),
        Item::Spread(variable, except) => {
            let except = except.iter().map(|path| format!(" -{}", path.join(".")));
            format!("{}.*{}", pattern.variables[*variable].name, except.collect::<String>())
        }
    }));
    let waits = pattern.variables.iter().filter_map(|it| Some((&it.name, it.wait.as_ref()?)));
    lines.extend(waits.map(|(name, wait)| format!("{name} waits {}", wait.show(pattern))));
    let Alert { key, headers, labels } = &pattern.alert;
    lines.extend(key.iter().map(|key| format!("keyed by {}", key.show(pattern))));
    lines.extend(headers.iter().map(|(name, it)| format!("header {name} = {}", it.show(pattern))));
    lines.extend(labels.iter().map(|(name, text)| format!("label {name} = {text}")));
    lines.extend(pattern.warm_up.map(|warm_up| format!("warm up {warm_up:?}")));
    let sinks = pattern.sinks.iter().filter(|(sink, _)| *sink != Sink::Stream("out".into()));
    lines.extend(sinks.map(|(sink, _)| format!("into {sink:?}")));
    lines.extend((!pattern.order.is_empty()).then(|| format!("order {:?}", pattern.order)));
    lines
}
