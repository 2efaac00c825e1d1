//! Prints matches, one JSON line each.

use std::io::{self, IsTerminal, Write};

use super::report::Report;
use crate::engine::Match;
use crate::event::Value;
use crate::format::write_json;
use crate::language::{Pattern, Sink};
use crate::plan::Plan;

const BUFFER_BYTES: usize = 64 << 10;

pub struct Printer {
    envelope: bool,
    /// By pattern.
    outlets: Vec<Outlet>,
    buffer: Vec<u8>,
    is_terminal: bool,
}

struct Outlet {
    /// The start of the envelope for each sink outside a flow.
    openings: Vec<Vec<u8>>,
    /// Whether one of those sinks is not `NULLOUTPUT`.
    is_kept: bool,
}

impl Printer {
    pub fn new(plan: &Plan, envelope: bool) -> Self {
        let outlets = plan.patterns.iter().map(|it| Outlet::new(&it.definition.pattern, plan));
        let is_terminal = io::stdout().is_terminal();
        Self { envelope, outlets: outlets.collect(), buffer: Vec::new(), is_terminal }
    }

    /// Empties `matches`. Nothing stays buffered, so a reader of the pipe sees them at once.
    pub fn print(&mut self, matches: &mut Vec<Match>, report: &mut Report) -> io::Result<()> {
        for found in matches.drain(..) {
            let (outlet, out) = (&self.outlets[found.pattern], &mut self.buffer);
            report.matched += u64::from(!outlet.openings.is_empty());
            if self.envelope {
                for opening in &outlet.openings {
                    out.extend_from_slice(opening);
                    write_json(&found.key, out);
                    out.extend_from_slice(b",\"time\":");
                    write_json(&Value::Timestamp(found.time), out);
                    out.extend_from_slice(b",\"value\":");
                    write_json(&found.record, out);
                    out.extend_from_slice(b"}\n");
                }
            } else if outlet.is_kept {
                write_json(&found.record, out);
                out.push(b'\n');
            }
            if out.len() >= BUFFER_BYTES {
                self.flush(report)?;
            }
        }
        if self.buffer.is_empty() { Ok(()) } else { self.flush(report) }
    }

    fn flush(&mut self, report: &Report) -> io::Result<()> {
        let write = || io::stdout().lock().write_all(&self.buffer);
        let outcome = if self.is_terminal { report.above_the_bar(write) } else { write() };
        self.buffer.clear();
        outcome.map_err(|error| io::Error::new(error.kind(), format!("cannot print: {error}")))
    }
}

impl Outlet {
    fn new(pattern: &Pattern, plan: &Plan) -> Self {
        let mut outlet = Self { openings: Vec::new(), is_kept: false };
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
