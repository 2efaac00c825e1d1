//! Finds each event's time: in its fields, in a header, or in its record's timestamp.

use super::error::{DecodeError, Reason, dotted, excerpt};
use super::record::Record;
use crate::catalog::{
    Readings, Stream, TimeFormat, TimeReader, TimeSource, better_unit, compact_format,
};
use crate::event::{MINUTE, Micros, Rfc3339, Text, Value};

/// An event this far behind its partition is a straggler whatever the `lateness`. Taking one for
/// the second pass of an hour would make the rest of the first pass late.
const STRAGGLING: Micros = 5 * MINUTE;

/// Reads epoch milliseconds, or RFC 3339 and its cousins.
pub fn parse_time(text: &str) -> Result<Micros, String> {
    let value = Value::text(text);
    let time = TimeReader::new(&TimeFormat::default()).read(&value);
    time.map_err(|cause| format!("{} {cause}", excerpt(&value)))
}

pub struct Timing {
    stream: Text,
    source: TimeSource,
    lateness: Micros,
    reader: TimeReader,
    /// One for each of the source's fields.
    slots: Vec<usize>,
    /// The slot whose whole numbers need only be scaled, once the unit has been judged.
    epoch_slot: usize,
    /// The greatest time in the partition.
    greatest: Micros,
    ambiguous: bool,
    /// Whether a time has been seen that shows the unit to be right or wrong.
    unit_judged: bool,
    warning: Option<String>,
}

impl Timing {
    /// `require` gives the slot of a field.
    pub fn new(stream: &Stream, require: &mut dyn FnMut(&[Text]) -> usize) -> Self {
        let source = stream.time.clone();
        let slots: Vec<_> = source.paths().iter().map(|path| require(path)).collect();
        Self {
            stream: stream.name.clone(),
            lateness: stream.lateness,
            reader: TimeReader::new(source.format().unwrap_or(&TimeFormat::default())),
            source,
            epoch_slot: usize::MAX,

            slots,
            greatest: Micros::MIN,
            ambiguous: false,
            unit_judged: false,
            warning: None,
        }
    }

    #[inline(always)]
    pub fn read(&mut self, record: &Record, slots: &[Value]) -> Result<Micros, DecodeError> {
        if let Some(Value::Int(number)) = slots.get(self.epoch_slot)
            && let Some(time) = self.reader.epoch(*number)
        {
            return Ok(time);
        }
        self.read_any(record, slots)
    }

    #[inline(never)]
    fn read_any(&mut self, record: &Record, slots: &[Value]) -> Result<Micros, DecodeError> {
        let elsewhere;
        let value = match &self.source {
            TimeSource::Field(..) => &slots[self.slots[0]],
            other => {
                elsewhere = match other {
                    TimeSource::Header(name, _) => header(record, name),
                    TimeSource::Record => record.timestamp.map_or(Value::Null, Value::Timestamp),
                    _ => self.joined(slots)?,
                };
                &elsewhere
            }
        };
        // A stray zero says nothing about the unit.
        if !self.unit_judged && !value.is_null() && value.as_i64() != Some(0) {
            self.judge_unit(value);
        }
        let near = || record.timestamp.unwrap_or_else(|| jiff::Timestamp::now().as_microsecond());
        let readings = self.reader.readings(value, &near);
        let time = self.choose(readings.map_err(|cause| self.fault(value, &cause))?);
        self.greatest = self.greatest.max(time);
        Ok(time)
    }

    /// Of a time that the clocks showed twice: the earlier, unless the partition is past it.
    fn choose(&mut self, Readings { earlier, later }: Readings) -> Micros {
        if earlier == later {
            return earlier;
        }
        self.ambiguous = true;
        let disorder = self.lateness.max(STRAGGLING).min((later - earlier) / 2);
        if earlier + disorder >= self.greatest { earlier } else { later }
    }

    fn joined(&self, slots: &[Value]) -> Result<Value, DecodeError> {
        let mut text = Text::default();
        for (slot, path) in self.slots.iter().zip(self.source.paths()) {
            match &slots[*slot] {
                Value::Null => {
                    return Err(missing(format_args!("the time field `{}`", dotted(path))));
                }
                Value::Str(part) => text.push_str(part.trim()),
                // A date of Avro's, Protobuf's or Connect's, and its time of day.
                Value::Timestamp(day) => text.extend(Rfc3339(*day).to_string().split('T').take(1)),
                Value::Duration(since) => {
                    text.extend(Rfc3339(*since).to_string().split(['T', 'Z']).nth(1))
                }
                other => text.push_str(
                    &other.as_i64().map_or_else(|| other.to_string(), |it| it.to_string()),
                ),
            }
            text.push(' ');
        }
        text.pop();
        Ok(Value::Str(text))
    }

    #[inline]
    pub fn follow(&mut self, greatest: Micros) {
        self.greatest = greatest;
    }

    pub fn take_ambiguous(&mut self) -> bool {
        std::mem::take(&mut self.ambiguous)
    }

    #[inline]
    pub fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    #[cold]
    fn fault(&self, value: &Value, cause: &str) -> DecodeError {
        let paths: Vec<_> = self.source.paths().iter().map(|path| dotted(path)).collect();
        let place = match &self.source {
            TimeSource::Field(..) => format!("the time field `{}`", paths.concat()),
            TimeSource::Fields(..) => format!("the time fields `{}`", paths.join("`, `")),
            TimeSource::Header(name, _) => format!("the time header `{name}`"),
            TimeSource::Record => self.source.to_string(),
        };
        match value {
            Value::Null => missing(place),
            _ => Reason::BadTime.because(format!("{place}: {} {cause}", excerpt(value))),
        }
    }

    #[cold]
    fn judge_unit(&mut self, value: &Value) {
        self.unit_judged = true;
        self.warning = self.unit_warning(value);
        if let TimeSource::Field(_, TimeFormat { format: None, zone: None, .. }) = self.source {
            self.epoch_slot = self.slots[0];
        }
    }

    fn unit_warning(&self, value: &Value) -> Option<String> {
        let (source, format) = match &self.source {
            TimeSource::Field(path, format) => (format!("field: {}", dotted(path)), format),
            TimeSource::Header(name, format) => (format!("header: {name}"), format),
            TimeSource::Record | TimeSource::Fields(..) => return None,
        };
        let is_implausible = self.reader.is_implausible(value);
        let is_unsaid = format.unit.is_none() && format.format.is_none();
        let set = |setting: &str| format!("set `time: {{{source}, {setting}}}`");
        let advice = match (compact_format(value), better_unit(value)) {
            (Some(digits), _) if is_implausible || is_unsaid => {
                format!("its digits look like a date: {}", set(&format!("format: \"{digits}\"")))
            }
            _ if !is_implausible => return None,
            (_, Some(unit)) => format!("its unit looks wrong: {}", set(&format!("unit: {unit}"))),
            _ if is_unsaid => {
                format!("it is read as milliseconds: for seconds, {}", set("unit: s"))
            }
            _ => return None,
        };
        let lands = match self.reader.read(value).map(jiff::Timestamp::from_microsecond) {
            Ok(Ok(time)) => format!("in {}", time.strftime("%Y")),
            _ => "outside the years 0 to 9999".to_owned(),
        };
        Some(format!("stream `{}`: the time {} is {lands}; {advice}", self.stream, excerpt(value)))
    }
}

fn missing(place: impl std::fmt::Display) -> DecodeError {
    Reason::MissingTime.because(format!("{place} is missing"))
}

/// Text, or the eight bytes of a Java `long`.
fn header(record: &Record, name: &str) -> Value {
    let Some(bytes) = record.headers.last(name) else { return Value::Null };
    match <[u8; 8]>::try_from(bytes) {
        Ok(long) if long[0] < b' ' => Value::Int(i64::from_be_bytes(long)),
        _ => Value::Str(Text::from_utf8_lossy(bytes)),
    }
}
