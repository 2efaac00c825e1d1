//! `sequela explain`: the plans of a set of patterns.

use std::fmt::Write as _;
use std::io::{ErrorKind, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;

use crate::catalog;
use crate::language::nearest;
use crate::plan::{Explanation, Node, Plan, Rules, explain};

use super::failure::Failure;
use super::files;

#[derive(clap::Args)]
pub struct Arguments {
    /// A pattern file, or a folder of them
    path: PathBuf,
    /// Only this pattern
    #[arg(long, value_name = "NAME")]
    pattern: Option<String>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The logical and the physical plan as trees
    Text,
    /// The same as a JSON array, one object a pattern
    Json,
    /// The physical plans as a Graphviz graph
    Dot,
    /// A column for each stream and a row for each component
    Diagram,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let catalog = files::load(&[arguments.path])?;
    let plan = Plan::new(&catalog, Rules::default());
    let chosen = match arguments.pattern.as_deref() {
        None => 0..plan.patterns.len(),
        Some(name) => plan.pattern_id(name).map(|id| id..id + 1).ok_or_else(|| {
            let hint = nearest(name, plan.patterns.iter().map(|pattern| pattern.name().as_str()))
                .map(|near| format!("; did you mean `{near}`?"));
            format!("there is no pattern `{name}`{}", hint.unwrap_or_default())
        })?,
    };
    let explanations = chosen.map(|id| explain(&plan, id, None));
    let text = match arguments.format {
        Format::Text => explanations.map(|one| one.to_string()).collect::<Vec<_>>().join("\n"),
        Format::Json => serde_json::to_string_pretty(&explanations.collect::<Vec<_>>())? + "\n",
        Format::Dot => dot(explanations)?,
        Format::Diagram => catalog::diagram(&catalog, arguments.pattern.as_deref()),
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn dot(explanations: impl Iterator<Item = Explanation>) -> Result<String, std::fmt::Error> {
    let mut out = String::from("digraph plan {\n  rankdir=BT;\n  node [shape=box];\n");
    let mut count = 0;
    for (number, explanation) in explanations.enumerate() {
        writeln!(
            out,
            "  subgraph cluster_{number} {{\n    label=\"{}\";",
            escape(&explanation.pattern)
        )?;
        dot_node(&explanation.physical, &mut count, &mut out)?;
        out.push_str("  }\n");
    }
    Ok(out + "}\n")
}

/// Returns the node's number.
fn dot_node(node: &Node, count: &mut usize, out: &mut String) -> Result<usize, std::fmt::Error> {
    *count += 1;
    let number = *count;
    let detail: String = node.detail.iter().map(|line| format!("\\n{}", escape(line))).collect();
    writeln!(out, "    n{number} [label=\"{}{detail}\"];", node.operator)?;
    for input in &node.inputs {
        let input = dot_node(input, count, out)?;
        writeln!(out, "    n{input} -> n{number};")?;
    }
    Ok(number)
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n")
}
