//! Writes a correlation as a pattern that consumes its events.
//!
//! `temporal_ordered` is a sequence. Every other type is one collection, which needs its events on
//! one stream and with one set of field names. Where they aren't, a *tap* copies them to such a stream.

use super::detection::condition;
use super::writer::Writer;
use crate::catalog::draft::Draft;
use crate::catalog::sigma::fault::{Read, fault};
use crate::catalog::sigma::model::{Correlation, Detection, Header, Measure};
use crate::event::{Spelled, Text, Value};
use crate::language::quote;

/// The newest events that an alert holds.
const EVENTS_SHOWN: usize = 10;
/// As many as a pattern may have.
const MAX_VARIABLES: usize = 64;

/// The events of one of a correlation's rules.
pub struct Input<'a> {
    pub stream: Text,
    /// None for the alerts of another correlation.
    pub detection: Option<&'a Detection>,
    /// For each field of `group-by`, and then each measured field, the paths where it may be.
    pub fields: Vec<Vec<String>>,
}

impl Input<'_> {
    fn field(&self, number: usize, variable: &str) -> String {
        first_of(self.fields[number].iter().map(|path| format!("{variable}{path}")))
    }

    fn condition(&self, variable: &str, writer: &mut Writer) -> Read<String> {
        self.detection.map_or(Ok("TRUE".into()), |it| condition(it, variable, writer))
    }
}

/// The patterns, and the stream that the taps write if there are any. `sinks` is pattern text.
pub fn correlation(
    name: &str,
    header: &Header,
    correlation: &Correlation,
    inputs: &[Input],
    sinks: &str,
) -> Read<(Vec<Draft>, Option<Text>)> {
    let task = Task { name, header, correlation, inputs, sinks };
    if correlation.measure == Measure::RulesInOrder {
        return Ok((vec![task.sequence()?], None));
    }
    // The rules whose events are alike go together, so that an event that two detect counts once.
    let mut alike: Vec<Vec<usize>> = Vec::new();
    for (number, input) in inputs.iter().enumerate() {
        let is_like =
            |other: &Input| (&other.stream, &other.fields) == (&input.stream, &input.fields);
        match alike.iter_mut().find(|known| is_like(&inputs[known[0]])) {
            Some(known) => known.push(number),
            None => alike.push(vec![number]),
        }
    }
    if let [all] = &alike[..] {
        let mut writer = Writer::default();
        let events = task.events_of(all, &mut writer)?;
        return Ok((vec![task.collection(events, writer)?], None));
    }
    // No topic has a `:` in its name.
    let stream = Text::from(format!("{name}:events"));
    let taps = alike.iter().map(|rules| task.tap(rules, &stream));
    let mut drafts = taps.collect::<Read<Vec<_>>>()?;
    let events = Events {
        stream: stream.clone(),
        clause: String::new(),
        rules: (1..=inputs.len()).map(|number| format!("Event.rule{number}")).collect(),
        fields: (1..=inputs[0].fields.len()).map(|number| format!("Event.field{number}")).collect(),
        whole: "Event.event",
    };
    drafts.push(task.collection(events, Writer::default())?);
    Ok((drafts, Some(stream)))
}

struct Task<'a> {
    name: &'a str,
    header: &'a Header,
    correlation: &'a Correlation,
    inputs: &'a [Input<'a>],
    sinks: &'a str,
}

/// The events of the variable `Event`, in pieces of pattern text.
struct Events {
    stream: Text,
    /// `WHERE` with its condition, or nothing.
    clause: String,
    /// Whether each rule detects the event.
    rules: Vec<String>,
    /// As [`Input::fields`].
    fields: Vec<String>,
    whole: &'static str,
}

/// The pieces of pattern text in which a sequence and a collection differ.
struct Clauses {
    events: String,
    from: String,
    /// For each field of `group-by`, each variable's value.
    keys: Vec<Vec<String>>,
    conditions: String,
    /// For each field of `group-by`, the newest event's value.
    group: Vec<String>,
    count: String,
    start: String,
    end: String,
    shown: String,
}

impl Task<'_> {
    /// Of these rules, which are alike.
    fn events_of(&self, rules: &[usize], writer: &mut Writer) -> Read<Events> {
        let first = &self.inputs[rules[0]];
        let rules = rules.iter().map(|&rule| self.inputs[rule].condition("Event", writer));
        let rules = rules.collect::<Read<Vec<_>>>()?;
        Ok(Events {
            stream: first.stream.clone(),
            clause: format!("WHERE {}\n", rules.join("\n  OR ")),
            rules,
            fields: (0..first.fields.len()).map(|number| first.field(number, "Event")).collect(),
            whole: "Event",
        })
    }

    fn tap(&self, rules: &[usize], into: &str) -> Read<Draft> {
        let mut writer = Writer::default();
        let events = self.events_of(rules, &mut writer)?;
        let mut items = vec!["Event AS event".to_owned()];
        items.extend((1..).zip(&events.fields).map(|(n, field)| format!("{field} AS field{n}")));
        if self.correlation.measure == Measure::Rules {
            let flags = rules.iter().zip(&events.rules);
            items.extend(flags.map(|(rule, flag)| format!("{flag} AS rule{}", rule + 1)));
        }
        let name = format!("{}.{}", self.name, rules[0] + 1);
        let text = format!(
            "PATTERN {} := Event\nFROM {} AS Event\n{}SELECT {}\nINTO {}",
            quote(&name),
            quote(&events.stream),
            events.clause,
            items.join(", "),
            quote(into)
        );
        writer.finish(text, self.header.place)
    }

    fn collection(&self, events: Events, mut writer: Writer) -> Read<Draft> {
        let (group, measured) = events.fields.split_at(self.correlation.group_by.len());
        let number = || format!("CAST({} AS DECIMAL)", measured.join(""));
        let count = match self.correlation.measure {
            Measure::Events => "COUNT(Event)".into(),
            Measure::DistinctValues => match measured {
                [only] => format!("COUNT(DISTINCT {})", comparable(only)),
                _ => {
                    let known = list(measured, " AND ", |it| format!("{it} IS NOT NULL"));
                    format!("COUNT(DISTINCT IF({known}, [{}]))", list(measured, ", ", comparable))
                }
            },
            Measure::Rules | Measure::RulesInOrder => {
                list(&events.rules, " + ", |rule| format!("MAX(IF({rule}, 1, 0))"))
            }
            Measure::Sum => format!("SUM({})", number()),
            Measure::Average => format!("AVG({})", number()),
            Measure::Percentile(rank) => format!("PERCENTILE({}, {:?})", number(), rank / 100.0),
        };
        let bounds = self.correlation.bounds.iter().map(|(how, bound)| {
            let bound = writer.value(bound.clone(), self.header.place);
            format!("{count} {} {bound}", how.symbol())
        });
        let having = bounds.collect::<Vec<_>>().join(" AND ");
        let clauses = Clauses {
            events: "Event+".into(),
            from: format!("{} AS Event", quote(&events.stream)),
            keys: group.iter().map(|field| vec![field.clone()]).collect(),
            conditions: format!("{}HAVING {having}", events.clause),
            group: group.iter().map(|field| format!("LAST({field})")).collect(),
            count,
            start: "FIRST(TIME(Event))".into(),
            end: "LAST(TIME(Event))".into(),
            shown: format!("TAIL(LIST({}), {EVENTS_SHOWN})", events.whole),
        };
        self.finish(clauses, writer)
    }

    /// A branch for each choice of as many rules as the condition asks for.
    fn sequence(&self) -> Read<Draft> {
        let (rules, place) = (self.inputs.len(), self.header.place);
        let meets = |count: &usize| {
            let (count, mut bounds) = (Value::Int(*count as i64), self.correlation.bounds.iter());
            bounds.all(|(how, bound)| count.compare(bound).is_some_and(|order| how.holds(order)))
        };
        let Some(count) = (1..=rules).find(meets) else {
            return fault(place, format!("no number of its {rules} rules meets its condition"));
        };
        let Some(choices) = choices(rules, count) else {
            let cause = format!("any {count} of {rules} rules in order are too many to try");
            return fault(place, format!("{cause}: they make more than {MAX_VARIABLES} steps"));
        };
        let steps: Vec<_> = (1..)
            .zip(choices.concat())
            .map(|(n, rule)| (format!("Event{n}"), &self.inputs[rule]))
            .collect();
        let branches = || steps.chunks(count);
        let names = |steps: &[(String, &Input)], between| list(steps, between, |it| it.0.clone());
        let of_last = |read: &dyn Fn(&str, &Input) -> String| {
            first_of(branches().map(|steps| read(&steps[count - 1].0, steps[count - 1].1)))
        };
        let mut writer = Writer::default();
        let conditions = steps.iter().map(|(name, input)| input.condition(name, &mut writer));
        let conditions = conditions.collect::<Read<Vec<_>>>()?;
        let fields = 0..self.correlation.group_by.len();
        let key = |field| steps.iter().map(|(name, input)| input.field(field, name)).collect();
        let newest = count.saturating_sub(EVENTS_SHOWN);
        let shown = |steps: &[(String, &Input)]| {
            format!("IF({} IS NOT NULL, [{}])", steps[0].0, names(&steps[newest..], ", "))
        };
        let sequences: Vec<_> = branches().map(|it| format!("({})", names(it, " SEQ "))).collect();
        let clauses = Clauses {
            events: sequences.join(" OR "),
            from: list(&steps, ", ", |(name, input)| format!("{} AS {name}", quote(&input.stream))),
            keys: fields.clone().map(key).collect(),
            conditions: format!("WHERE {}", conditions.join("\n  AND ")),
            group: fields.map(|field| of_last(&|name, input| input.field(field, name))).collect(),
            count: count.to_string(),
            start: first_of(branches().map(|steps| format!("TIME({})", steps[0].0))),
            end: of_last(&|name, _| format!("TIME({name})")),
            shown: first_of(branches().map(shown)),
        };
        self.finish(clauses, writer)
    }

    fn finish(&self, clauses: Clauses, mut writer: Writer) -> Read<Draft> {
        let Clauses { events, from, keys, conditions, group, count, start, end, shown } = clauses;
        let names = &self.correlation.group_by;
        let keys: Vec<_> = names.iter().zip(&keys).collect();
        let keys = list(&keys, ", ", |(name, values)| {
            format!("({}) AS {}", list(values, ", ", comparable), key_name(name))
        });
        let partition = if keys.is_empty() { keys } else { format!("PARTITION BY {keys}\n") };
        let group: Vec<_> = names.iter().zip(&group).collect();
        let group = list(&group, ", ", |(name, value)| format!("{}: {value}", quote(name)));
        let rule = writer.value(self.header.to_value(), self.header.place);
        let (name, sinks) = (quote(self.name), self.sinks);
        let timespan = Spelled(self.correlation.timespan);
        let text = format!(
            "PATTERN {name} := {events}\nFROM {from}\n{partition}{conditions}\n\
             WITHIN {timespan}\nCONSUMING ALL\n\
             SELECT {rule} AS rule, {{{group}}} AS group, {count} AS count,\n  \
             {start} AS start, {end} AS end, {shown} AS events\nINTO {sinks}"
        );
        writer.finish(text, self.header.place)
    }
}

/// Equal for values that Sigma takes for equal.
fn comparable(value: impl AsRef<str>) -> String {
    format!("LOWER(CAST({} AS STRING))", value.as_ref())
}

/// A key would hide a variable or an item of the same name.
fn key_name(field: &str) -> String {
    match field.trim_end_matches(|it: char| it.is_ascii_digit()) {
        "Event" | "item" | "other" => format!("{field}_"),
        _ => quote(field),
    }
}

fn list<'a, T>(items: &'a [T], between: &str, spell: impl Fn(&'a T) -> String) -> String {
    items.iter().map(spell).collect::<Vec<_>>().join(between)
}

fn first_of(values: impl Iterator<Item = String>) -> String {
    match &values.collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        several => format!("COALESCE({})", several.join(", ")),
    }
}

/// Every way to take `count` of so many rules, in order. None if that makes too many variables.
fn choices(rules: usize, count: usize) -> Option<Vec<Vec<usize>>> {
    (0..count).try_fold(vec![Vec::new()], |begun: Vec<Vec<usize>>, step| {
        let longer = begun.iter().flat_map(|chosen| {
            let next = chosen.last().map_or(0, |last| last + 1)..=rules - count + step;
            next.map(move |rule| [chosen, &[rule][..]].concat())
        });
        Some(longer.collect::<Vec<_>>()).filter(|it| it.len() * count <= MAX_VARIABLES)
    })
}
