//! The stream diagram: a column for each stream, a row for each component, a dot where they meet.

use std::collections::{HashMap, HashSet};

use crate::catalog::model::{Catalog, Component, DefinedIn};
use crate::event::Text;
use crate::language::Sink;

/// Draws each flow, and then the patterns outside flows; or else only `pattern`.
pub fn diagram(catalog: &Catalog, pattern: Option<&str>) -> String {
    let flows = catalog.flows.iter().filter(|_| pattern.is_none());
    let mut drawings: Vec<_> =
        flows.map(|flow| draw(&format!("flow {}", flow.name), &flow.components)).collect();
    let patterns = catalog.patterns.iter().filter(|definition| match pattern {
        Some(name) => definition.pattern.name == name,
        None => definition.defined_in != DefinedIn::Flow,
    });
    let mut components: Vec<_> = patterns
        .map(|definition| Component {
            label: format!("pattern {}", definition.pattern.name),
            takes: definition
                .pattern
                .variables
                .iter()
                .map(|variable| variable.stream.clone())
                .collect(),
            gives: definition.pattern.sinks.iter().map(|(sink, _)| sink_name(sink)).collect(),
        })
        .collect();
    if !components.is_empty() {
        add_sources_and_sinks(&mut components, catalog);
        drawings.push(draw("patterns", &components));
    }
    drawings.join("\n")
}

fn sink_name(sink: &Sink) -> Text {
    match sink {
        Sink::Stream(name) | Sink::Topic(name) => name.clone(),
        Sink::Print => "PRINT".into(),
        Sink::Null => "NULLOUTPUT".into(),
    }
}

/// Makes a flow of plain patterns: each stream lasts from its first mention to its last.
fn add_sources_and_sinks(components: &mut Vec<Component>, catalog: &Catalog) {
    let (mut sources, mut sinks) = (Vec::new(), Vec::new());
    let mut last_reader = HashMap::new();
    let mut written = HashSet::new();
    for (row, component) in components.iter().enumerate() {
        for name in &component.takes {
            if last_reader.insert(name.clone(), row).is_none() && !written.contains(name) {
                sources.push(Component {
                    label: format!("source {name}"),
                    takes: Vec::new(),
                    gives: vec![name.clone()],
                });
            }
        }
        for name in &component.gives {
            let is_internal =
                catalog.streams.get(name).is_some_and(|stream| stream.topic.is_none());
            if written.insert(name.clone()) && !is_internal {
                sinks.push(Component {
                    label: format!("sink {name}"),
                    takes: vec![name.clone()],
                    gives: Vec::new(),
                });
            }
        }
    }
    for (row, Component { takes, gives, .. }) in components.iter_mut().enumerate() {
        gives.extend(
            takes
                .iter()
                .filter(|name| last_reader[*name] > row || written.contains(*name))
                .cloned(),
        );
    }
    components.splice(..0, sources);
    components.extend(sinks);
}

fn draw(title: &str, components: &[Component]) -> String {
    const GAP: usize = 2;
    let width = |text: &str| text.chars().count();
    let margin = components.iter().map(|c| width(&c.label)).fold(width(title), usize::max) + GAP;
    let mut drawing = format!("{title:margin$}");
    let (mut columns, mut end) = (HashMap::new(), 0);
    for name in components.iter().flat_map(|c| c.takes.iter().chain(&c.gives)) {
        columns.entry(name).or_insert_with(|| {
            drawing += &format!("{name}{:GAP$}", "");
            end += width(name) + GAP;
            end - width(name) - GAP
        });
    }
    end_line(&mut drawing);
    let mut between = vec![' '; end];
    for Component { label, takes, gives } in components {
        let mut row = between.clone();
        let dots = || takes.iter().chain(gives).map(|name| columns[name]);
        for cell in &mut row[dots().min().unwrap_or(0)..dots().max().unwrap_or(0)] {
            *cell = if *cell == '│' { '┼' } else { '─' };
        }
        dots().for_each(|at| row[at] = '●');
        takes.iter().for_each(|name| between[columns[name]] = ' ');
        gives.iter().for_each(|name| between[columns[name]] = '│');
        for (label, cells) in [(label.as_str(), &row), ("", &between)] {
            drawing += &format!("{label:margin$}");
            drawing.extend(cells);
            end_line(&mut drawing);
        }
    }
    end_line(&mut drawing);
    drawing
}

fn end_line(drawing: &mut String) {
    drawing.truncate(drawing.trim_end().len());
    drawing.push('\n');
}
