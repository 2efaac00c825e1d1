//! Composites as they are defined, and how large they grow when they are used.

use std::collections::{BTreeMap, HashMap};

use super::parameters::{self, Parameter};
use super::syntax::{self, Action, Step, Use};
use crate::catalog::report::{Place, Report};
use crate::catalog::yaml::Node;
use crate::event::Text;

pub const COMPOSITE_KEYS: &[&str] = &["parameters", "inputs", "outputs", "flow"];
const MAX_NESTING: usize = 32;
/// In all flows together, with each use of a composite written out.
const MAX_COMPONENTS: usize = 200_000;

pub struct Composite {
    place: Place,
    pub parameters: Vec<Parameter>,
    pub inputs: Vec<Node>,
    pub outputs: Vec<Node>,
    pub steps: Vec<Step>,
    /// False if more than its steps had errors, so that its uses can't be judged.
    sound: bool,
}

#[derive(Default)]
pub struct Composites(BTreeMap<Text, Composite>);

impl Composites {
    pub fn define(&mut self, name: &Node, node: &Node, report: &mut Report) {
        let errors = report.errors();
        let what = format!("composite `{}`", name.written());
        let spelt_well = report.known_keys(node, &what, COMPOSITE_KEYS);
        let declared = node.get("parameters").map_or(&[][..], |n| report.map(n, "`parameters`"));
        let parameters = declared
            .iter()
            .filter_map(|(name, kind)| parameters::declare(name, kind, report))
            .collect();
        let [inputs, outputs] = ["inputs", "outputs"].map(|key| {
            let names = node.get(key).map_or(&[][..], Node::one_or_many).iter();
            names.filter(|name| report.text(name, "a stream's name").is_some()).cloned().collect()
        });
        let flow = if spelt_well { report.required(node, &what, "flow") } else { node.get("flow") };
        let sound = report.errors() == errors;
        let steps = flow.map(|flow| syntax::steps(flow, report)).unwrap_or_default();
        let composite = Composite { place: name.place, parameters, inputs, outputs, steps, sound };
        if let Some(earlier) = self.0.insert(name.written().into(), composite) {
            report
                .error(name.place, format!("{what} is defined twice"))
                .clashes_with(earlier.place);
        }
    }

    pub fn take_decimals(&self) -> bool {
        self.0.values().flat_map(|it| &it.parameters).any(Parameter::is_decimal)
    }

    /// The composite, if it can be used. If not, that has been reported.
    pub fn get(&self, used: &Use) -> Option<&Composite> {
        self.0.get(used.composite.written()).filter(|composite| composite.sound)
    }

    /// Measures every composite, used or not, and reports those that contain themselves.
    pub fn sizes(&self, report: &mut Report) -> Sizes<'_> {
        let mut sizes =
            Sizes { composites: self, known: HashMap::new(), path: Vec::new(), total: 0 };
        for (name, composite) in &self.0 {
            sizes.of_composite(name, composite.place, report);
        }
        sizes
    }
}

#[derive(Clone, Copy, Default)]
struct Size {
    components: usize,
    nesting: usize,
}

/// Counts what flows would expand to before they are expanded, so that refusal is quick.
pub struct Sizes<'a> {
    composites: &'a Composites,
    /// None for one that has no end.
    known: HashMap<&'a str, Option<Size>>,
    path: Vec<&'a str>,
    total: usize,
}

impl<'a> Sizes<'a> {
    /// Whether a flow may be expanded, besides those admitted so far.
    pub fn admit(&mut self, steps: &'a [Step], report: &mut Report) -> bool {
        steps.iter().all(|step| {
            let Some(size) = self.of_step(step, report) else { return false };
            self.total = self.total.saturating_add(size.components);
            if self.total > MAX_COMPONENTS {
                report.error(
                    step.place,
                    format!("the flows expand to more than {MAX_COMPONENTS} components"),
                );
            }
            self.total <= MAX_COMPONENTS
        })
    }

    fn of_step(&mut self, step: &'a Step, report: &mut Report) -> Option<Size> {
        let inner = match &step.action {
            Some(Action::Composite(used)) => {
                self.of_composite(used.composite.written(), used.composite.place, report)?
            }
            _ => Size::default(),
        };
        Some(Size { components: inner.components.saturating_add(1), ..inner })
    }

    fn of_composite(&mut self, name: &'a str, at: Place, report: &mut Report) -> Option<Size> {
        let Some(composite) = self.composites.0.get(name) else {
            let help = match self.composites.0.len() {
                0 => "define it under `composites`, or `import` the file that does".into(),
                _ => report.suggest(name, self.composites.0.keys().map(Text::as_str)),
            };
            report.error(at, format!("unknown composite `{name}`")).help(help);
            return Some(Size::default());
        };
        if let Some(start) = self.path.iter().position(|outer| *outer == name) {
            let path = self.path[start..].join(" -> ");
            report.error(at, format!("composite `{name}` contains itself: {path} -> {name}"));
            return None;
        }
        if !self.known.contains_key(name) && self.path.len() < MAX_NESTING {
            self.path.push(name);
            let size =
                composite.steps.iter().try_fold(Size { components: 0, nesting: 1 }, |sum, step| {
                    let inner = self.of_step(step, report)?;
                    let components = sum.components.saturating_add(inner.components);
                    Some(Size { components, nesting: sum.nesting.max(inner.nesting + 1) })
                });
            self.path.pop();
            self.known.insert(name, size);
        }
        match self.known.get(name) {
            Some(size) if size.is_none_or(|size| self.path.len() + size.nesting <= MAX_NESTING) => {
                *size
            }
            _ => {
                report.error(at, format!("composites nest more than {MAX_NESTING} deep here"));
                None
            }
        }
    }
}
