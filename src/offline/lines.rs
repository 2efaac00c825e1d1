//! Writes matches as text, one JSON line each.

use crate::engine::Match;
use crate::event::Value;
use crate::format::write_json;
use crate::language::{Pattern, Sink};
use crate::plan::Plan;

/// How each pattern's matches are written.
pub struct Lines {
    envelope: bool,
    /// By pattern.
    outlets: Vec<Outlet>,
}

struct Outlet {
    /// The start of the envelope for each sink outside a flow.
    openings: Vec<Vec<u8>>,
    /// Whether one of those sinks is not `NULLOUTPUT`.
    is_kept: bool,
    has_headers: bool,
}

impl Lines {
    pub fn new(plan: &Plan, envelope: bool) -> Self {
        let outlets = plan.patterns.iter().map(|it| Outlet::new(&it.definition.pattern, plan));
        Self { envelope, outlets: outlets.collect() }
    }

    /// False if the match stays inside a flow.
    pub fn write(&self, found: &Match, out: &mut Vec<u8>) -> bool {
        let outlet = &self.outlets[found.pattern];
        if self.envelope {
            for opening in &outlet.openings {
                out.extend_from_slice(opening);
                write_json(&found.key, out);
                out.extend_from_slice(b",\"time\":");
                write_json(&Value::Timestamp(found.time), out);
                if outlet.has_headers {
                    out.extend_from_slice(b",\"headers\":");
                    write_json(&found.header_object(), out);
                }
                out.extend_from_slice(b",\"value\":");
                write_json(&found.record, out);
                out.extend_from_slice(b"}\n");
            }
        } else if outlet.is_kept {
            write_json(&found.record, out);
            out.push(b'\n');
        }
        !outlet.openings.is_empty()
    }
}

impl Outlet {
    fn new(pattern: &Pattern, plan: &Plan) -> Self {
        let mut outlet =
            Self { openings: Vec::new(), is_kept: false, has_headers: pattern.alert.has_headers() };
        for (sink, _) in &pattern.sinks {
            let is_inside_flow = |name| {
                plan.stream_id(name)
                    .is_some_and(|id| plan.streams[id.index()].definition.topic.is_none())
            };
            let into = match sink {
                Sink::Stream(name) if is_inside_flow(name) => continue,
                Sink::Stream(name) | Sink::Topic(name) => name,
                Sink::Print => "PRINT",
                Sink::Null => "NULLOUTPUT",
            };
            let (name, into) = (Value::Str(pattern.name.clone()), Value::text(into));
            outlet.openings.push(format!(r#"{{"pattern":{name},"into":{into},"key":"#).into());
            outlet.is_kept |= *sink != Sink::Null;
        }
        outlet
    }
}
