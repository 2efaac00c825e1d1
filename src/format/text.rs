//! `format: text`: a line is an event, and `parse` finds more fields in it.

use regex::{CaptureLocations, Regex};

use super::error::{DecodeError, Reason, excerpt};
use crate::event::{Text, Value};

pub const LINE: &str = "line";

pub struct LineParser {
    /// An expression that can't be compiled is refused when its file is checked.
    parse: Option<(Regex, CaptureLocations)>,
    /// The names of the groups, and their numbers.
    groups: Vec<(Text, usize)>,
}

impl LineParser {
    pub fn new(parse: Option<&str>) -> Self {
        let regex = parse.and_then(|parse| Regex::new(parse).ok());
        let names = regex.iter().flat_map(Regex::capture_names).zip(0..);
        let groups = names.filter_map(|(name, number)| Some((name?.into(), number))).collect();
        Self { parse: regex.map(|regex| (regex.clone(), regex.capture_locations())), groups }
    }

    /// The fields of every event.
    pub fn names(&self) -> impl Iterator<Item = Text> {
        self.own_line().into_iter().chain(self.groups.iter().map(|(name, _)| name.clone()))
    }

    /// A group of that name takes the place of the whole line.
    fn own_line(&self) -> Option<Text> {
        self.groups.iter().all(|(name, _)| name != LINE).then(|| LINE.into())
    }

    pub fn event(&mut self, record: &str) -> Result<Value, DecodeError> {
        let line = record.strip_prefix('\u{feff}').unwrap_or(record).trim_end_matches(['\r', '\n']);
        if let Some((regex, found)) = &mut self.parse
            && regex.captures_read(found, line).is_none()
        {
            let line = excerpt(&Value::text(line));
            return Err(Reason::Unparsed.because(format!("the line doesn't fit `parse`: {line}")));
        }
        let group = |(name, number): &(Text, usize)| {
            let place = self.parse.as_ref().and_then(|(_, found)| found.get(*number));
            (name.clone(), place.map_or(Value::Null, |(start, end)| Value::text(&line[start..end])))
        };
        let whole = self.own_line().map(|name| (name, Value::text(line)));
        Ok(Value::Object(whole.into_iter().chain(self.groups.iter().map(group)).collect()))
    }
}
