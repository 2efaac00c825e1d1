//! Turns one stream's records into events.

use std::sync::Arc;

use super::MAX_RECORD_BYTES;
use super::coerce::Coercion;
use super::error::{DecodeError, Reason, dotted, excerpt};
use super::payload::Payloads;
use super::record::Record;
use super::schemas::{NoRegistry, Schemas};
use super::shape::{Shape, value_at};
use super::time::Timing;
use crate::catalog::{Format, Stream, TimeFormat};
use crate::event::{Column, Event, Micros, Origin, Projection, StreamId, Text, Value, Values};

pub struct Decoder {
    stream: Stream,
    id: StreamId,
    payloads: Payloads,
    shape: Shape,
    /// The event being read: the projection's slots, then those that only the decoder needs.
    slots: Vec<Value>,
    width: usize,
    timing: Timing,
    /// Each declared type, with the slots that hold its field and how far down its path they stand.
    coercions: Vec<(Coercion, Vec<(usize, usize)>)>,
    whole_slot: Option<usize>,
    key_slot: Option<usize>,
    header_slots: Vec<(usize, Text)>,
}

impl Decoder {
    pub fn new(
        stream: &Stream,
        id: StreamId,
        projection: &Projection,
        schemas: Arc<dyn Schemas>,
    ) -> Self {
        let width = projection.columns.len();
        let (mut shape, mut header_slots) = (Shape::default(), Vec::new());
        let mut paths: Vec<(usize, &[Text])> = Vec::new();
        for (slot, column) in projection.columns.iter().enumerate() {
            match column {
                Column::Field(path) => paths.push((shape.require(path, slot), path)),
                Column::Header(name) => header_slots.push((slot, name.clone())),
                _ => {}
            }
        }
        let mut count = width;
        let mut require = |path: &[Text]| {
            let slot = shape.require(path, count);
            count = count.max(slot + 1);
            slot
        };
        let plain = TimeFormat::default();
        let timing = Timing::new(stream, &mut require);
        // A declared field is checked even when no pattern reads it, so that which records are
        // bad doesn't depend on the patterns.
        let coercions = stream.fields.iter().map(|(path, to)| {
            let above = paths.iter().filter(|(_, p)| p.len() < path.len() && path.starts_with(p));
            let mut holders: Vec<_> = above.map(|(slot, above)| (*slot, above.len())).collect();
            holders.push((require(path), path.len()));
            let format = stream.time.format_of(path).unwrap_or(&plain);
            (Coercion::new(path, *to, format), holders)
        });
        let coercions = coercions.collect();
        Self {
            stream: stream.clone(),
            id,
            payloads: Payloads::new(
                stream.format,
                stream.schema.as_ref(),
                &shape,
                (schemas, stream.topic.as_ref().unwrap_or(&stream.name)),
            ),
            shape,
            slots: vec![Value::Null; count],
            width,
            timing,
            coercions,
            whole_slot: projection.slot(&Column::Whole),
            key_slot: projection.slot(&Column::RecordKey),
            header_slots,
        }
    }

    /// For records that are JSON whatever the stream's topic holds: those of tests and files.
    pub fn for_json(stream: &Stream, id: StreamId, projection: &Projection) -> Self {
        let stream = Stream { format: Format::Json, schema: None, ..stream.clone() };
        Self::new(&stream, id, projection, Arc::new(NoRegistry))
    }

    /// Appends the record's events, all or none. [`Column::Whole`] is filled only in the events
    /// that `wanted` accepts.
    pub fn decode(
        &mut self,
        record: &Record,
        wanted: &dyn Fn(&Event) -> bool,
        out: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        let before = out.len();
        self.append(record, wanted, out).inspect_err(|_| {
            out.truncate(before);
            self.slots.fill(Value::Null);
        })
    }

    /// Says, once, that the time's unit is plainly wrong, and which setting mends it.
    pub fn take_warning(&mut self) -> Option<String> {
        self.timing.take_warning()
    }

    /// Says what the next record follows: the greatest time in its partition, which settles a time
    /// that the clocks showed twice. A decoder that reads one partition in order needn't be told.
    #[inline]
    pub fn follow(&mut self, greatest: Micros) {
        self.timing.follow(greatest);
    }

    /// Whether a time that the clocks showed twice was read since the last call.
    pub fn take_ambiguous(&mut self) -> bool {
        self.timing.take_ambiguous()
    }

    #[inline]
    fn append(
        &mut self,
        record: &Record,
        wanted: &dyn Fn(&Event) -> bool,
        out: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        if record.value.len() > MAX_RECORD_BYTES {
            return Err(DecodeError::too_large());
        }
        if self.stream.unnest.is_some() || !self.payloads.project(record, &mut self.slots)? {
            return self.append_each(record, out);
        }
        let mut event = self.event(record, 0)?;
        if let Some(slot) = self.whole_slot
            && wanted(&event)
        {
            let whole = self.payloads.value(record)?;
            event.values[slot] = self.coerced(whole)?;
        }
        out.push(event);
        Ok(())
    }

    /// Reads the record whole, and makes an event of each object that it holds.
    #[inline(never)]
    fn append_each(&mut self, record: &Record, out: &mut Vec<Event>) -> Result<(), DecodeError> {
        let value = self.payloads.value(record)?;
        let mut elements = Vec::new();
        for outer in items(&value) {
            let Some(path) = &self.stream.unnest else {
                elements.push(outer);
                continue;
            };
            match value_at(outer, path) {
                Some(Value::Null) => {}
                Some(inner) => elements.extend(items(inner)),
                None => {
                    let message = format!("there is no list `{}` to unnest", dotted(path));
                    return Err(Reason::NotAnObject.because(message));
                }
            }
        }
        for (index, element) in elements.iter().enumerate() {
            out.push(self.element(record, element, index).map_err(
                |error| match elements.len() {
                    1 => error,
                    _ => error.within(format_args!("element {}", index + 1)),
                },
            )?);
        }
        Ok(())
    }

    fn element(
        &mut self,
        record: &Record,
        value: &Value,
        index: usize,
    ) -> Result<Event, DecodeError> {
        if !matches!(value, Value::Object(_)) {
            let message = format!("an event must be an object, not {}", excerpt(value));
            return Err(Reason::NotAnObject.because(message));
        }
        self.shape.fill_children(value, &mut self.slots);
        let mut event = self.event(record, index as u32)?;
        if let Some(slot) = self.whole_slot {
            event.values[slot] = self.coerced(value.clone())?;
        }
        Ok(event)
    }

    /// Makes an event of the filled slots, and leaves them null.
    #[inline(always)]
    fn event(&mut self, record: &Record, index: u32) -> Result<Event, DecodeError> {
        let time = self.timing.read(record, &mut self.slots)?;
        for (coercion, holders) in &self.coercions {
            for &(slot, depth) in holders {
                coercion.apply(&mut self.slots[slot], depth)?;
            }
        }
        if let Some(slot) = self.key_slot {
            self.slots[slot] = self.payloads.key(record)?;
        }
        for (slot, name) in &self.header_slots {
            self.slots[*slot] = header(record, name);
        }
        let (columns, own) = self.slots.split_at_mut(self.width);
        own.iter_mut().for_each(|value| *value = Value::Null);
        Ok(Event {
            time,
            stream: self.id,
            origin: Origin { index, ..Origin::at(record.partition, record.offset) },
            values: take_all(columns),
        })
    }

    fn coerced(&self, mut whole: Value) -> Result<Value, DecodeError> {
        self.coercions.iter().try_for_each(|(coercion, _)| coercion.apply(&mut whole, 0))?;
        Ok(whole)
    }
}

/// A few values are moved in one piece, which is much quicker than collecting them.
#[inline(always)]
fn take_all(slots: &mut [Value]) -> Values {
    let inline = std::array::from_fn(|at| slots.get_mut(at).map_or(Value::Null, std::mem::take));
    let mut values = Values::from_buf_and_len(inline, slots.len().min(Values::new().inline_size()));
    if let Some(rest @ [_, ..]) = slots.get_mut(values.len()..) {
        values.extend(rest.iter_mut().map(std::mem::take));
    }
    values
}

/// The items of a list, or else the value alone.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::List(items) => items,
        other => std::slice::from_ref(other),
    }
}

fn header(record: &Record, name: &str) -> Value {
    record.headers.last(name).map_or(Value::Null, |bytes| Value::Str(Text::from_utf8_lossy(bytes)))
}
