//! Walks a flow, keeping the set of named streams that each component takes and gives.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::composites::Composites;
use super::generate::{Generator, Recipe, Site};
use super::parameters::Arguments;
use super::syntax::{Action, Shape, Step, Use};
use crate::catalog::draft::Draft;
use crate::catalog::locate::Locator;
use crate::catalog::model::{Component, DefinedIn};
use crate::catalog::report::{Place, Report};
use crate::catalog::yaml::Node;
use crate::event::Text;
use crate::language::{self, Sink};

/// Adds the flow's patterns to `generator`, and gives its outline.
pub fn flow(
    name: &str,
    steps: &[Step],
    composites: &Composites,
    generator: &mut Generator,
    report: &mut Report,
) -> Vec<Component> {
    let mut walk = Walk { flow: name, composites, generator, report, scope: Scope::default() };
    let outline = steps.iter().map(|step| walk.step(step)).collect();
    walk.warn_of_leftovers();
    outline
}

/// A flow, or one use of a composite.
#[derive(Default)]
struct Scope {
    /// As in [`Site::path`].
    path: String,
    arguments: Rc<Arguments>,
    streams: BTreeMap<Text, Live>,
    /// The components that removed streams.
    taken_by: HashMap<Text, Place>,
    /// The names of the composites used here.
    uses: HashMap<Text, Place>,
    /// Whether an error lost a component, after which no stream is known to be missing or unused.
    has_gaps: bool,
    /// What the current component has taken and given.
    takes: Vec<Text>,
    gives: Vec<Text>,
}

struct Live {
    recipe: Recipe,
    made_at: Place,
    is_read: bool,
}

struct Walk<'a, 'r> {
    flow: &'a str,
    composites: &'a Composites,
    generator: &'a mut Generator,
    report: &'a mut Report<'r>,
    scope: Scope,
}

impl Walk<'_, '_> {
    fn step(&mut self, step: &Step) -> Component {
        let action = step.action.as_ref().filter(|_| !self.generator.is_full());
        let subject = action.and_then(|action| self.act(step, action));
        self.scope.has_gaps |= subject.is_none();
        Component {
            label: format!("{} {}", step.kind, subject.unwrap_or_default()).trim_end().into(),
            takes: std::mem::take(&mut self.scope.takes),
            gives: std::mem::take(&mut self.scope.gives),
        }
    }

    /// Gives what the component is about, for its label; or None if it had to be left out.
    fn act(&mut self, step: &Step, action: &Action) -> Option<Text> {
        match action {
            Action::Source { from, into } => {
                let stream = self.scope.arguments.name(from, self.report)?;
                self.give(into.written(), into.place, Recipe::of(stream.clone()));
                return Some(stream);
            }
            Action::Sink { from, into } => {
                let recipe = self.take(from.written(), from.place, step);
                let name = self.scope.arguments.name(into, self.report)?;
                let sink = match name.as_str() {
                    "PRINT" => Sink::Print,
                    "NULLOUTPUT" => Sink::Null,
                    _ => Sink::Stream(name.clone()),
                };
                self.generate(step, from.written(), |generator, site, report| {
                    generator.sink(recipe, sink, site, report)
                });
                return Some(name);
            }
            Action::Mixer { from, into } => {
                let inputs =
                    from.iter().map(|from| self.take(from.written(), from.place, step)).collect();
                let mixed = self.generate(step, into.written(), |generator, site, report| {
                    generator.mix(inputs, site, report)
                });
                self.give(into.written(), into.place, mixed);
            }
            Action::Splitter { from, into } => {
                let input = self.take(from.written(), from.place, step);
                for (name, condition) in into {
                    self.transform(
                        step,
                        input.clone(),
                        condition.as_ref(),
                        &Shape::default(),
                        name,
                    );
                }
            }
            Action::Transformer { streams, condition, shape } => {
                for (input, into) in self.take_each(streams, step) {
                    self.transform(step, input, condition.as_ref(), shape, into);
                }
            }
            Action::Renamer(streams) => {
                for (input, into) in self.take_each(streams, step) {
                    self.give(into.written(), into.place, input);
                }
            }
            Action::Pattern(text) => return self.pattern(step, text),
            Action::Composite(used) => return self.composite(step, used),
        }
        Some(Text::default())
    }

    fn generate<T>(
        &mut self,
        step: &Step,
        stream: &str,
        work: impl FnOnce(&mut Generator, Site, &mut Report) -> T,
    ) -> T {
        let Scope { path, arguments, .. } = &self.scope;
        let site = Site { place: step.place, flow: self.flow, path, stream, arguments };
        work(self.generator, site, self.report)
    }

    fn transform(
        &mut self,
        step: &Step,
        input: Recipe,
        condition: Option<&Node>,
        shape: &Shape,
        into: &Node,
    ) {
        let output = self.generate(step, into.written(), |generator, site, report| {
            generator.transform(input, condition, shape, site, report)
        });
        self.give(into.written(), into.place, output);
    }

    fn pattern(&mut self, step: &Step, text: &Node) -> Option<Text> {
        let locator = Locator::Scalar(text.clone());
        let parsed = language::parse_with(text.written(), &|name| self.scope.arguments.get(name));
        locator.report(parsed.diagnostics, self.report);
        let mut pattern = parsed.pattern?;
        let mut inputs: BTreeMap<Text, Text> = BTreeMap::new();
        for variable in &mut pattern.variables {
            let name = &variable.stream;
            if !inputs.contains_key(name) {
                let recipe =
                    self.take(name, locator.place(variable.stream_span, self.report), step);
                let real = self.generate(step, name, |generator, site, report| {
                    let real = generator.realize(recipe, site, report);
                    // Two copies of a stream are two streams: their events are not the same events.
                    match inputs.values().any(|other| *other == real) {
                        true => generator.copy(Recipe::of(real), site, report),
                        false => real,
                    }
                });
                inputs.insert(name.clone(), real);
            }
            variable.stream = inputs[name].clone();
        }
        for (sink, span) in &mut pattern.sinks {
            if let Sink::Stream(name) = sink {
                let real =
                    self.generate(step, name, |generator, site, _| generator.new_stream(site));
                self.give(name, locator.place(*span, self.report), Recipe::of(real.clone()));
                *name = real;
            }
        }
        pattern.name.insert_str(0, &self.scope.path);
        let name = pattern.name.clone();
        let draft = Draft::new(pattern, text.written().into(), DefinedIn::Flow, locator);
        self.generator.add(draft, step.place, self.report);
        Some(name)
    }

    fn composite(&mut self, step: &Step, used: &Use) -> Option<Text> {
        let composite = self.composites.get(used)?;
        let name = self.scope.arguments.name(&used.name, self.report)?;
        if let Some(earlier) = self.scope.uses.insert(name.clone(), used.name.place) {
            self.report
                .error(used.name.place, format!("two composites here are named `{name}`"))
                .clashes_with(earlier)
                .help("name each use with `as`: its state is kept under that name");
            return None;
        }
        let arguments = self.scope.arguments.pass(
            &used.arguments,
            &composite.parameters,
            used.composite.place,
            self.report,
        );
        let from = self.outer_names(used.from.as_ref(), &composite.inputs, "takes", step);
        let into = self.outer_names(used.into.as_ref(), &composite.outputs, "gives", step);
        let (arguments, from, into) = (Rc::new(arguments?), from?, into?);

        let inputs: Vec<_> =
            from.iter().map(|(name, place)| self.take(name, *place, step)).collect();
        let inner =
            Scope { path: format!("{}{name}.", self.scope.path), arguments, ..Scope::default() };
        let outer = std::mem::replace(&mut self.scope, inner);
        for (input, recipe) in composite.inputs.iter().zip(inputs) {
            self.give(input.written(), input.place, recipe);
        }
        for step in &composite.steps {
            self.step(step);
        }
        let outputs: Vec<_> = composite
            .outputs
            .iter()
            .map(|name| self.remove(name.written(), name.place, name.place))
            .collect();
        self.warn_of_leftovers();
        self.scope = outer;
        for ((name, place), recipe) in into.iter().zip(outputs) {
            self.give(name, *place, recipe);
        }
        Some(name)
    }

    /// What a composite's inputs or outputs are called outside it: by default, the same.
    fn outer_names<'n>(
        &mut self,
        given: Option<&'n Node>,
        inner: &'n [Node],
        verb: &str,
        step: &Step,
    ) -> Option<Vec<(&'n str, Place)>> {
        let Some(given) = given else {
            return Some(inner.iter().map(|name| (name.written(), step.place)).collect());
        };
        if given.one_or_many().len() != inner.len() {
            let names: Vec<_> = inner.iter().map(Node::written).collect();
            self.report
                .error(
                    given.place,
                    format!("this composite {verb} the streams [{}]", names.join(", ")),
                )
                .help("name one stream for each, in that order");
            return None;
        }
        let names = given.one_or_many().iter();
        names.map(|name| Some((self.report.text(name, "a stream's name")?, name.place))).collect()
    }

    /// Takes all inputs before any output is given, so that names can be swapped.
    fn take_each<'n>(
        &mut self,
        streams: &'n [(Node, Node)],
        step: &Step,
    ) -> Vec<(Recipe, &'n Node)> {
        streams
            .iter()
            .map(|(from, into)| (self.take(from.written(), from.place, step), into))
            .collect()
    }

    fn take(&mut self, name: &str, at: Place, step: &Step) -> Recipe {
        self.scope.takes.push(name.into());
        match self.scope.streams.get_mut(name) {
            Some(live) if step.keep => {
                live.is_read = true;
                self.scope.gives.push(name.into());
                live.recipe.clone()
            }
            _ => self.remove(name, at, step.place),
        }
    }

    fn remove(&mut self, name: &str, at: Place, by: Place) -> Recipe {
        if let Some(live) = self.scope.streams.remove(name) {
            self.scope.taken_by.insert(name.into(), by);
            return live.recipe;
        }
        match self.scope.taken_by.get(name) {
            _ if self.scope.has_gaps => {}
            Some(earlier) => {
                self.report
                    .error(
                        at,
                        format!("an earlier component took the stream `{name}` out of the flow"),
                    )
                    .clashes_with(*earlier)
                    .help("add `keep: true` to that one");
            }
            None => {
                let help = match self.scope.streams.len() {
                    0 => format!("add `- source: {name}` above"),
                    _ => self.report.suggest(name, self.scope.streams.keys().map(Text::as_str)),
                };
                self.report
                    .error(at, format!("the flow has no stream `{name}` at this point"))
                    .help(help);
            }
        }
        Recipe::default()
    }

    fn give(&mut self, name: &str, at: Place, recipe: Recipe) {
        self.scope.gives.push(name.into());
        let live = Live { recipe, made_at: at, is_read: false };
        if let Some(earlier) =
            self.scope.streams.insert(name.into(), live).filter(|_| !self.scope.has_gaps)
        {
            self.report
                .error(at, format!("the flow already has a stream `{name}`"))
                .clashes_with(earlier.made_at)
                .help("give this one another name; a `mixer` can merge the two");
        }
    }

    fn warn_of_leftovers(&mut self) {
        for (name, live) in &self.scope.streams {
            if !live.is_read && !self.scope.has_gaps {
                self.report
                    .warning(
                        live.made_at,
                        format!("the stream `{name}` is never sunk, so its events go nowhere"),
                    )
                    .help(format!(
                        "add `- sink: {name}`; or, in a composite, list it under `outputs`"
                    ));
            }
        }
    }
}
