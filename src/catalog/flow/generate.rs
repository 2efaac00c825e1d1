//! Writes the patterns that components stand for.
//!
//! A stream of a flow is kept as a recipe, a union of filtered real streams, for as long as
//! possible. Sources, mixers, splitters, renamers and filters then cost no pattern of their own.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use super::parameters::Arguments;
use super::syntax::Shape;
use crate::catalog::draft::Draft;
use crate::catalog::locate::Locator;
use crate::catalog::model::DefinedIn;
use crate::catalog::report::{Place, Report};
use crate::catalog::yaml::Node;
use crate::event::Text;
use crate::language::{self, Sink, Span, quote};

/// Past these, a recipe becomes a real stream, so that repeated mixing and filtering stay linear.
const MAX_LEGS: usize = 64;
const MAX_CONDITIONS: usize = 16;
const MAX_PATTERNS: usize = 200_000;

/// A stream of a flow. It has no legs if an error lost it.
#[derive(Clone, Default)]
pub struct Recipe {
    legs: Vec<Leg>,
    /// Whether a mixer's promise of time order is still to be kept.
    mixed: bool,
}

/// The events of a real stream that meet all the conditions.
#[derive(Clone)]
struct Leg {
    stream: Text,
    conditions: Vec<Node>,
    /// Of the conditions, if any has parameters.
    arguments: Option<Rc<Arguments>>,
}

/// The component for which patterns are written.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub place: Place,
    pub flow: &'a str,
    /// The names of the composites around it, each followed by a dot.
    pub path: &'a str,
    /// The stream's name in the flow.
    pub stream: &'a str,
    pub arguments: &'a Rc<Arguments>,
}

impl Recipe {
    pub fn of(stream: Text) -> Self {
        Self { legs: vec![Leg { stream, conditions: Vec::new(), arguments: None }], mixed: false }
    }

    /// The real stream that this is, if it is just one.
    fn as_stream(&self) -> Option<&Text> {
        match self.legs.as_slice() {
            [only] if only.conditions.is_empty() => Some(&only.stream),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Generator {
    drafts: Vec<Draft>,
    /// The drafts that write each internal stream.
    writers: BTreeMap<Text, Vec<usize>>,
    /// How often each generated name has been asked for.
    taken: BTreeMap<String, usize>,
}

impl Generator {
    pub fn mix(&mut self, inputs: Vec<Recipe>, site: Site, report: &mut Report) -> Recipe {
        let mixed = inputs.len() > 1 || inputs.iter().any(|input| input.mixed);
        let recipe =
            Recipe { legs: inputs.into_iter().flat_map(|input| input.legs).collect(), mixed };
        if recipe.legs.len() > MAX_LEGS {
            self.reshape(recipe, &Shape::default(), site, report)
        } else {
            recipe
        }
    }

    pub fn transform(
        &mut self,
        mut input: Recipe,
        condition: Option<&Node>,
        shape: &Shape,
        site: Site,
        report: &mut Report,
    ) -> Recipe {
        let texts = || condition.into_iter().chain(&shape.select).map(Node::written);
        // `OVER` sees all events of its stream, whatever the conditions say, and a key hides the
        // field of its name. Both therefore need their input as one real stream.
        let has_state = !shape.partition_by.is_empty() || texts().any(mentions_over);
        let has_parameters = texts().any(|text| text.contains('$'));
        let can_take_more = |leg: &Leg| {
            let same_scope =
                leg.arguments.as_ref().is_none_or(|own| Rc::ptr_eq(own, site.arguments));
            leg.conditions.len() < MAX_CONDITIONS && (same_scope || !has_parameters)
        };
        if has_state {
            input = Recipe::of(self.realize(input, site, report));
        } else if !input.legs.iter().all(can_take_more) {
            input = self.reshape(input, &Shape::default(), site, report);
        }
        for leg in &mut input.legs {
            leg.conditions.extend(condition.cloned());
            if has_parameters || has_state {
                leg.arguments = Some(site.arguments.clone());
            }
        }
        if has_state || !shape.select.is_empty() {
            self.reshape(input, shape, site, report)
        } else {
            input
        }
    }

    /// A real stream with the events of `recipe`.
    pub fn realize(&mut self, recipe: Recipe, site: Site, report: &mut Report) -> Text {
        match recipe.as_stream() {
            Some(stream) => stream.clone(),
            None => self.copy(recipe, site, report),
        }
    }

    /// A new real stream with the events of `recipe`.
    pub fn copy(&mut self, recipe: Recipe, site: Site, report: &mut Report) -> Text {
        self.write_new(&recipe, &Shape::default(), site, report)
    }

    fn reshape(
        &mut self,
        recipe: Recipe,
        shape: &Shape,
        site: Site,
        report: &mut Report,
    ) -> Recipe {
        Recipe { mixed: recipe.mixed, ..Recipe::of(self.write_new(&recipe, shape, site, report)) }
    }

    fn write_new(
        &mut self,
        recipe: &Recipe,
        shape: &Shape,
        site: Site,
        report: &mut Report,
    ) -> Text {
        let stream = self.new_stream(site);
        for leg in &recipe.legs {
            self.write(leg, shape, "", &Sink::Stream(stream.clone()), site, report);
        }
        stream
    }

    pub fn sink(&mut self, recipe: Recipe, sink: Sink, site: Site, report: &mut Report) {
        if recipe.mixed {
            // On one plain variable, CONSUMING ALL changes nothing but that order is needed.
            for leg in &Recipe::of(self.realize(recipe, site, report)).legs {
                self.write(leg, &Shape::default(), "CONSUMING ALL\n", &sink, site, report);
            }
            return;
        }
        let lacks_sink =
            |index: &usize| self.drafts[*index].pattern().sinks.iter().all(|(own, _)| *own != sink);
        let writers = recipe.as_stream().and_then(|stream| self.writers.get(stream));
        if let Some(writers) = writers.filter(|writers| writers.iter().all(lacks_sink)) {
            for &index in writers {
                let sinks = &mut self.drafts[index].pattern_mut().sinks;
                sinks
                    .push((sink.clone(), sinks.first().map_or(Span::default(), |(_, span)| *span)));
            }
            return;
        }
        for leg in &recipe.legs {
            self.write(leg, &Shape::default(), "", &sink, site, report);
        }
    }

    /// The name of a new internal stream. No topic has a `:` in its name.
    pub fn new_stream(&mut self, site: Site) -> Text {
        let name = self.unique(format!("{}:{}{}", site.flow, site.path, site.stream));
        self.writers.insert(name.clone(), Vec::new());
        name
    }

    /// Repeats are numbered within one use of a composite, so other uses leave a name alone.
    fn unique(&mut self, name: String) -> Text {
        match *self.taken.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name.into(),
            count => self.unique(format!("{name}.{count}")),
        }
    }

    pub fn add(&mut self, draft: Draft, at: Place, report: &mut Report) {
        for (sink, _) in &draft.pattern().sinks {
            if let Sink::Stream(name) = sink
                && let Some(writers) = self.writers.get_mut(name)
            {
                writers.push(self.drafts.len());
            }
        }
        self.drafts.push(draft);
        if self.drafts.len() == MAX_PATTERNS + 1 {
            report.error(at, format!("the flows make more than {MAX_PATTERNS} patterns"));
        }
    }

    pub fn is_full(&self) -> bool {
        self.drafts.len() > MAX_PATTERNS
    }

    fn write(
        &mut self,
        leg: &Leg,
        shape: &Shape,
        clauses: &str,
        sink: &Sink,
        site: Site,
        report: &mut Report,
    ) {
        if self.is_full() {
            return;
        }
        let name = self.unique(format!("{}.{}{}", site.flow, site.path, site.stream));
        let mut text = Writing::default();
        text.push(&format!(
            "PATTERN {} := Event\nFROM {} AS Event\n",
            quote(&name),
            quote(&leg.stream)
        ));
        text.clause("PARTITION BY ", &shape.partition_by, ", ", "");
        match leg.conditions.len() {
            1 => text.clause("WHERE ", &leg.conditions, "", ""),
            _ => text.clause("WHERE (", &leg.conditions, ") AND (", ")\n"),
        }
        text.push(clauses);
        text.clause("SELECT ", &shape.select, ", ", "");
        text.push(if shape.select.is_empty() { "SELECT Event.*\nINTO " } else { "INTO " });
        text.push(&match sink {
            Sink::Stream(name) | Sink::Topic(name) => quote(name),
            Sink::Print => "PRINT".into(),
            Sink::Null => "NULLOUTPUT".into(),
        });
        let arguments = leg.arguments.as_ref().unwrap_or(site.arguments);
        let parsed = language::parse_with(&text.text, &|name| arguments.get(name));
        let locator = Locator::Generated { component: site.place, pieces: text.pieces.into() };
        locator.report(parsed.diagnostics, report);
        if let Some(pattern) = parsed.pattern {
            self.add(
                Draft::new(pattern, text.text.into(), DefinedIn::Flow, locator),
                site.place,
                report,
            );
        }
    }

    /// The patterns, and the internal streams that some pattern reads. The others are dropped.
    pub fn finish(mut self) -> (Vec<Draft>, BTreeSet<Text>) {
        let read: HashSet<Text> =
            self.drafts.iter().flat_map(Draft::reads).map(|(name, _)| name.clone()).collect();
        let is_needless = |name: &Text| self.writers.contains_key(name) && !read.contains(name);
        for draft in &mut self.drafts {
            let sinks = &mut draft.pattern_mut().sinks;
            sinks.retain(|(sink, _)| !matches!(sink, Sink::Stream(name) if is_needless(name)));
            if sinks.is_empty() {
                sinks.push((Sink::Null, Span::default()));
            }
        }
        (self.drafts, self.writers.into_keys().filter(|name| read.contains(name)).collect())
    }
}

/// A false alarm, such as `'game over'`, only costs a pattern more.
fn mentions_over(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word.eq_ignore_ascii_case("over"))
}

/// Pattern text, and where in it the user's scalars stand.
#[derive(Default)]
struct Writing {
    text: String,
    pieces: Vec<(usize, Node)>,
}

impl Writing {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Each item ends its line, in case that it ends in a comment.
    fn clause(&mut self, opening: &str, items: &[Node], between: &str, closing: &str) {
        for (index, item) in items.iter().enumerate() {
            self.push(if index == 0 { opening } else { between });
            self.pieces.push((self.text.len(), item.clone()));
            self.push(item.written());
            self.push("\n");
        }
        self.push(if items.is_empty() { "" } else { closing });
    }
}
