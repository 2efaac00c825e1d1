//! Reads the components of a flow, as far as that needs no knowledge of the others.

use crate::catalog::draft::pattern_text;
use crate::catalog::locate::{Locator, check_comments};
use crate::catalog::report::{Place, Report};
use crate::catalog::yaml::Node;
use crate::language::check_expression;

/// Each kind of component, with its settings.
pub const COMPONENTS: &[(&str, &[&str])] = &[
    ("source", &["from", "into"]),
    ("sink", &["from", "into"]),
    ("mixer", &["from", "into"]),
    ("splitter", &["from", "into"]),
    ("transformer", &["from", "into", "where", "select", "partition_by"]),
    ("renamer", &[]),
    ("pattern", &[]),
    ("composite", &["use", "as", "with", "from", "into"]),
];

pub struct Step {
    /// The place of the word that names its kind.
    pub place: Place,
    pub kind: &'static str,
    /// Whether the streams that it reads stay in the flow.
    pub keep: bool,
    /// None if it has errors.
    pub action: Option<Action>,
}

pub enum Action {
    Source {
        from: Node,
        into: Node,
    },
    Sink {
        from: Node,
        into: Node,
    },
    Mixer {
        from: Vec<Node>,
        into: Node,
    },
    /// Each output with its condition.
    Splitter {
        from: Node,
        into: Vec<(Node, Option<Node>)>,
    },
    /// Each input with its output.
    Transformer {
        streams: Vec<(Node, Node)>,
        condition: Option<Node>,
        shape: Shape,
    },
    Renamer(Vec<(Node, Node)>),
    Pattern(Node),
    Composite(Use),
}

/// The clauses of a transformer other than its condition.
#[derive(Default)]
pub struct Shape {
    pub select: Vec<Node>,
    pub partition_by: Vec<Node>,
}

/// One use of a composite.
pub struct Use {
    pub composite: Node,
    pub name: Node,
    pub arguments: Vec<(Node, Node)>,
    pub from: Option<Node>,
    pub into: Option<Node>,
}

pub fn steps(flow: &Node, report: &mut Report) -> Vec<Step> {
    report.list(flow, "`flow`").iter().map(|node| step(node, report)).collect()
}

fn step(node: &Node, report: &mut Report) -> Step {
    let errors = report.errors();
    let keys: Vec<_> = COMPONENTS.iter().map(|(kind, _)| *kind).chain(["keep"]).collect();
    let spelt_well = report.known_keys(node, "a component", &keys);
    let keep = node.get("keep");
    let keep =
        keep.and_then(|keep| report.choice(keep, "`keep`", &[("true", true), ("false", false)]));
    let mut step =
        Step { place: node.place, kind: "", keep: keep.unwrap_or_default(), action: None };
    let mut kinds = node.entries().iter().filter_map(|(key, body)| {
        Some((key, body, COMPONENTS.iter().find(|(kind, _)| *kind == key.written())?))
    });
    match (kinds.next(), kinds.next()) {
        (Some((key, body, &(kind, settings))), None) => {
            (step.place, step.kind) = (key.place, kind);
            let action = action(kind, settings, body, report);
            step.action = action.filter(|_| report.errors() == errors);
        }
        (None, _) if !spelt_well => {}
        _ => {
            report
                .error(node.place, "an item of a flow is exactly one component")
                .help("begin each with `- `, as in `- source: orders`");
        }
    }
    step
}

fn action(kind: &str, settings: &[&str], body: &Node, report: &mut Report) -> Option<Action> {
    let what = &format!("a {kind}");
    let name = |node: &Node, report: &mut Report| report.text(node, "a name").map(|_| node.clone());
    let named = |key: &str, report: &mut Report| name(report.required(body, what, key)?, report);
    let optional = |key: &str, default: &Node, report: &mut Report| {
        name(body.get(key).unwrap_or(default), report)
    };
    let is_short = !body.is_map() && matches!(kind, "source" | "sink" | "composite");
    if !is_short && !settings.is_empty() && !report.known_keys(body, what, settings) {
        return None;
    }
    let main = |key: &str, report: &mut Report| {
        if is_short { name(body, report) } else { named(key, report) }
    };
    Some(match kind {
        "source" | "sink" => {
            let from = main("from", report)?;
            let into = optional("into", &from, report)?;
            if kind == "source" {
                Action::Source { from, into }
            } else {
                Action::Sink { from, into }
            }
        }
        "mixer" => {
            let from = report.required(body, what, "from").map(|from| names(from, report));
            Action::Mixer { into: named("into", report)?, from: from? }
        }
        "splitter" => {
            let into = report.required(body, what, "into").map(|into| outputs(into, report));
            Action::Splitter { from: named("from", report)?, into: into? }
        }
        "transformer" => transformer(body, report)?,
        "renamer" => {
            let pairs = report.map(body, what).iter();
            Action::Renamer(
                pairs.filter_map(|(old, new)| Some((old.clone(), name(new, report)?))).collect(),
            )
        }
        "pattern" => pattern_text(body, report).map(|_| Action::Pattern(body.clone()))?,
        _ => {
            let composite = main("use", report)?;
            Action::Composite(Use {
                name: optional("as", &composite, report)?,
                composite,
                arguments: body
                    .get("with")
                    .map_or(&[][..], |with| report.map(with, "`with`"))
                    .to_vec(),
                from: body.get("from").cloned(),
                into: body.get("into").cloned(),
            })
        }
    })
}

/// One name, or a list of at least one.
fn names(node: &Node, report: &mut Report) -> Vec<Node> {
    if node.one_or_many().is_empty() {
        report.error(node.place, "this list names no stream");
    }
    let items = node.one_or_many().iter();
    items.filter(|item| report.text(item, "a stream's name").is_some()).cloned().collect()
}

fn outputs(into: &Node, report: &mut Report) -> Vec<(Node, Option<Node>)> {
    if !into.is_map() {
        return names(into, report).into_iter().map(|name| (name, None)).collect();
    }
    let output = |(name, test): &(Node, Node)| {
        (
            name.clone(),
            Some(test).filter(|test| !test.is_null()).map(|test| condition(test, report)),
        )
    };
    into.entries().iter().map(output).collect()
}

/// Checks that `node` is one whole expression, so that it can be joined to others.
fn condition(node: &Node, report: &mut Report) -> Node {
    if let Some(text) = report.text(node, "a condition") {
        check_comments(node, report);
        Locator::Scalar(node.clone()).report(check_expression(text), report);
    }
    node.clone()
}

fn transformer(body: &Node, report: &mut Report) -> Option<Action> {
    let condition = body.get("where").map(|test| condition(test, report));
    let mut items = |key: &str| {
        let items = body.get(key).map_or(&[][..], Node::one_or_many);
        for item in items {
            report.text(item, &format!("an item of `{key}`"));
            check_comments(item, report);
        }
        items.to_vec()
    };
    let shape = Shape { select: items("select"), partition_by: items("partition_by") };
    let from = names(report.required(body, "a transformer", "from")?, report);
    let into = body.get("into").map_or_else(|| from.clone(), |into| names(into, report));
    if into.len() != from.len() {
        report
            .error(body.get("into")?.place, "a transformer gives one stream for each that it takes")
            .help("to merge streams use a `mixer`, and to split one a `splitter`");
    }
    Some(Action::Transformer { streams: from.into_iter().zip(into).collect(), condition, shape })
}
