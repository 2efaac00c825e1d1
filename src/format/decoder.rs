//! Turns one stream's records into events.

use std::sync::Arc;

use super::MAX_RECORD_BYTES;
use super::coerce::Coercion;
use super::digits::Digits;
use super::error::{DecodeError, Reason, dotted, excerpt};
use super::explode::Exploder;
use super::record::Record;
use super::reshape::{JsonFields, nullify};
use super::schemas::{NoRegistry, Schemas};
use super::shape::Shape;
use super::stray;
use super::time::Timing;
use super::unpack::Unpacker;
use super::watch::Watch;
use crate::catalog::{Dialect, FieldType, Format, Schema, Stream};
use crate::event::{Census, Column, Event, Micros, Projection, StreamId, Text, Value};

pub struct Decoder {
    stream: Stream,
    id: StreamId,
    unpacker: Unpacker,
    json_fields: JsonFields,
    exploder: Option<Exploder>,
    route: Route,
    shape: Shape,
    /// The projection's slots. While an event is read, it also has those that only the decoder needs.
    width: usize,
    read_width: usize,
    timing: Timing,
    /// Each declared type, with the slots that hold its field and how far down its path they stand.
    coercions: Vec<(Coercion, Vec<(usize, usize)>)>,
    whole_slot: Option<usize>,
    key_slot: Option<usize>,
    header_slots: Vec<(usize, Text)>,
    /// Whether there is a coercion, a key slot or a header slot.
    has_extras: bool,
    schemas: Arc<dyn Schemas>,
    /// With a decoder of whole events, for the few records whose names it asks for.
    watch: Option<Box<(Watch, Decoder)>>,
    /// The records until the watch's next look.
    countdown: u64,
    /// The path of each slot that a pattern reads.
    read: Vec<(usize, Vec<Text>)>,
    /// Whether bytes that aren't text have been let through, and whether that has been said.
    passed_strays: bool,
    told_of_strays: bool,
}

/// How much of a record must be built to make its events.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    /// Only the fields in use.
    Fields,
    /// The same, which `null_values` then applies to.
    FieldsAndNulls,
    Whole,
}

impl Decoder {
    pub fn new(
        stream: &Stream,
        id: StreamId,
        projection: &Projection,
        schemas: Arc<dyn Schemas>,
    ) -> Self {
        let width = projection.columns.len();
        let mut shape = Shape { digits: Digits::of(&stream.fields), ..Shape::default() };
        let mut header_slots = Vec::new();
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

        let timing = Timing::new(stream, &mut require);
        // A declared field is checked even when no pattern reads it, so that which records are
        // bad doesn't depend on the patterns.
        let declared = stream.fields.iter().filter(|(_, to)| *to != FieldType::Json);
        let coercions = declared.map(|(path, to)| {
            let above = paths.iter().filter(|(_, p)| p.len() < path.len() && path.starts_with(p));
            let mut holders: Vec<_> = above.map(|(slot, above)| (*slot, above.len())).collect();
            holders.push((require(path), path.len()));

            (Coercion::new(path, *to, stream.time.format_of(path).is_some()), holders)
        });
        let coercions: Vec<_> = coercions.collect();
        let key_slot = projection.slot(&Column::RecordKey);
        let unpacker = Unpacker::of_stream(stream, &shape, schemas.clone());
        let json_fields = JsonFields::new(&stream.fields, &stream.dialect);
        let route = match (&stream.unnest, &stream.explode) {
            (None, None) if unpacker.is_direct() && json_fields.is_empty() => {
                if stream.dialect.null_values.is_empty() {
                    Route::Fields
                } else {
                    Route::FieldsAndNulls
                }
            }
            _ => Route::Whole,
        };
        Self {
            stream: stream.clone(),
            id,
            unpacker,
            json_fields,
            exploder: stream.explode.as_deref().map(Exploder::new),
            route,
            shape,
            width,
            read_width: count,
            timing,
            has_extras: !coercions.is_empty() || key_slot.is_some() || !header_slots.is_empty(),
            coercions,
            whole_slot: projection.slot(&Column::Whole),
            key_slot,
            header_slots,
            read: paths.iter().map(|(slot, path)| (*slot, path.to_vec())).collect(),
            passed_strays: false,
            told_of_strays: false,
            schemas,
            watch: None,
            countdown: u64::MAX,
        }
    }

    /// For records that are JSON or text, whatever the stream's topic holds.
    pub fn for_json(stream: &Stream, id: StreamId, projection: &Projection) -> Self {
        let format = if stream.format == Format::Text { Format::Text } else { Format::Json };
        let stream = Stream { format, schema: None, ..stream.clone() };
        Self::new(&stream, id, projection, Arc::new(NoRegistry))
    }

    /// For the records of a file or a test, whose text is UTF-8 by now. `avro` is an Avro file's schema.
    pub fn for_file(
        stream: &Stream,
        id: StreamId,
        projection: &Projection,
        avro: Option<&Schema>,
    ) -> Self {
        let dialect = Dialect { encoding: None, ..stream.dialect.clone() };
        let stream = Stream { dialect, schema: avro.cloned(), ..stream.clone() };
        match avro {
            Some(_) => Self::new(
                &Stream { format: Format::Avro, ..stream },
                id,
                projection,
                Arc::new(NoRegistry),
            ),
            None => Self::for_json(&stream, id, projection),
        }
    }

    /// Makes it tell `census` what it sees of the columns of `projection`, which must be its own.
    pub fn watching(self, census: &Arc<Census>, projection: &Projection) -> Self {
        let whole = Projection { columns: vec![Column::Whole] };
        let whole = Self::new(&self.stream, self.id, &whole, self.schemas.clone());
        let watch = Some(Box::new((Watch::new(census.clone(), projection), whole)));
        Self { watch, countdown: 1, ..self }
    }

    /// Appends the record's events, all or none. [`Column::Whole`] is filled only in the events
    /// that `wanted` accepts.
    #[inline]
    pub fn decode(
        &mut self,
        record: &Record,
        wanted: &dyn Fn(&Event) -> bool,
        out: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        let before = out.len();
        self.append(record, wanted, out).inspect_err(|_| out.truncate(before))?;
        self.countdown -= 1;
        if self.countdown == 0 {
            self.look(record, &out[before..]);
        }
        Ok(())
    }

    #[cold]
    fn look(&mut self, record: &Record, events: &[Event]) {
        let Some((watch, decoder)) = self.watch.as_deref_mut() else { return };
        self.countdown = watch.look(events, || {
            let mut events = Vec::new();
            // A record may be bad only in a field that no pattern reads, and then gives no names.
            decoder.decode(record, &|_| true, &mut events).ok();
            events.into_iter().flat_map(|event| event.values).collect()
        });
    }

    /// Says, once each, that the time's unit, the encoding or `explode` is plainly wrong, and what mends it.
    pub fn take_warning(&mut self) -> Option<String> {
        let of_explode = self.exploder.as_mut().and_then(Exploder::take_warning);
        let of_explode =
            of_explode.map(|warning| format!("stream `{}`: {warning}", self.stream.name));
        of_explode.or_else(|| self.take_stray_warning()).or_else(|| self.timing.take_warning())
    }

    /// Only the warning about the encoding, which any record may be the first to raise.
    pub fn take_stray_warning(&mut self) -> Option<String> {
        let is_due = self.passed_strays && !std::mem::replace(&mut self.told_of_strays, true);
        is_due.then(|| stray::warning(&self.stream.name))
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

    #[inline(always)]
    fn append(
        &mut self,
        record: &Record,
        wanted: &dyn Fn(&Event) -> bool,
        out: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        if record.value.len() > MAX_RECORD_BYTES {
            return Err(DecodeError::too_large());
        }
        if self.route == Route::Fields {
            self.append_fields::<false>(record, wanted, out)
        } else {
            self.append_otherwise(record, wanted, out)
        }
    }

    #[inline(never)]
    fn append_otherwise(
        &mut self,
        record: &Record,
        wanted: &dyn Fn(&Event) -> bool,
        out: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        match self.route {
            Route::Whole => self.append_each(record, out),
            _ => self.append_fields::<true>(record, wanted, out),
        }
    }

    #[inline(always)]
    fn append_fields<const NULLS: bool>(
        &mut self,
        record: &Record,
        wanted: &dyn Fn(&Event) -> bool,
        out: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        let event = self.push_blank(record, 0, out);
        match self.unpacker.payloads.project(record, &mut event.values) {
            Ok(true) => {}
            // It may be a list, several objects or a string, or have a stray byte.
            Ok(false) | Err(DecodeError::Bad { .. }) => {
                out.pop();
                return self.append_each(record, out);
            }
            Err(unavailable) => return Err(unavailable),
        }
        if NULLS {
            self.nullify(event);
        }
        self.complete(record, event)?;
        if let Some(slot) = self.whole_slot.filter(|_| wanted(event)) {
            event.values[slot] = self.whole(record)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn whole(&mut self, record: &Record) -> Result<Value, DecodeError> {
        let whole = self.unpacker.value(record)?.unwrap_or_default();
        self.passed_strays |= self.unpacker.has_strays;

        self.coerced(whole)
    }

    /// Reads the record whole, and makes events of each object that it holds.
    #[inline(never)]
    fn append_each(&mut self, record: &Record, out: &mut Vec<Event>) -> Result<(), DecodeError> {
        let mut elements = self.unpacker.objects(record)?;
        if let Some(path) = &self.stream.unnest {
            for outer in std::mem::take(&mut elements) {
                let inner = outer.at(path).ok_or_else(|| {
                    Reason::NotAnObject
                        .because(format!("there is no list `{}` to unnest", dotted(path)))
                })?;
                if !inner.is_null() {
                    elements.append(&mut self.unpacker.elements(inner.clone()));
                }
            }
        }
        let (first, count) = (out.len(), elements.len());
        for (element, number) in elements.into_iter().zip(1..) {
            self.append_element(record, element, first, out).map_err(|error| match count {
                1 => error,
                _ => error.within(format_args!("element {number}")),
            })?;
        }
        self.passed_strays |= self.unpacker.has_strays;
        Ok(())
    }

    /// The record's events begin at `first` in `out`.
    fn append_element(
        &mut self,
        record: &Record,
        mut element: Value,
        first: usize,
        out: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        if !matches!(element, Value::Object(_)) {
            let message = format!("an event must be an object, not {}", excerpt(&element));
            return Err(Reason::NotAnObject.because(message));
        }
        self.unpacker.has_strays |= self.json_fields.parse(&mut element)?;
        let Some(exploder) = &mut self.exploder else {
            return self.append_object(record, element, first, out);
        };
        exploder
            .events(&element)?
            .into_iter()
            .try_for_each(|it| self.append_object(record, it, first, out))
    }

    fn append_object(
        &mut self,
        record: &Record,
        object: Value,
        first: usize,
        out: &mut Vec<Event>,
    ) -> Result<(), DecodeError> {
        let event = self.push_blank(record, (out.len() - first) as u32, out);
        self.shape.fill_children(&object, &mut event.values);
        self.nullify(event);
        if self.unpacker.has_strays
            && let Some((_, path)) = self.read.iter().find(|it| stray::is_marked(event.value(it.0)))
        {
            return Err(stray::refusal(format_args!("`{}`", dotted(path))));
        }
        self.complete(record, event)?;
        if let Some(slot) = self.whole_slot {
            event.values[slot] = self.coerced(object)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn push_blank<'a>(
        &self,
        record: &Record,
        index: u32,
        out: &'a mut Vec<Event>,
    ) -> &'a mut Event {
        let event = Event::push_blank(out, self.id, self.read_width);
        let origin = &mut event.origin;
        (origin.partition, origin.offset, origin.index) = (record.partition, record.offset, index);
        event
    }

    /// Finishes an event whose fields have been read.
    #[inline(always)]
    fn complete(&mut self, record: &Record, event: &mut Event) -> Result<(), DecodeError> {
        event.time = self.timing.read(record, &event.values)?;
        if self.has_extras {
            self.add_extras(record, event)?;
        }
        if self.read_width > self.width {
            event.values.truncate(self.width);
        }
        Ok(())
    }

    #[inline(never)]
    fn add_extras(&mut self, record: &Record, event: &mut Event) -> Result<(), DecodeError> {
        for (coercion, holders) in &mut self.coercions {
            coercion.note_event_time(event.time);
            for &mut (slot, depth) in holders {
                coercion.apply(&mut event.values[slot], depth)?;
            }
        }
        if let Some(slot) = self.key_slot {
            event.values[slot] = self.unpacker.key(record)?;
        }
        for (slot, name) in &self.header_slots {
            event.values[*slot] = header(record, name);
        }
        Ok(())
    }

    fn nullify(&self, event: &mut Event) {
        event.values.iter_mut().for_each(|value| nullify(value, &self.stream.dialect));
    }

    fn coerced(&self, mut whole: Value) -> Result<Value, DecodeError> {
        nullify(&mut whole, &self.stream.dialect);
        self.coercions.iter().try_for_each(|(coercion, _)| coercion.apply(&mut whole, 0))?;
        Ok(whole)
    }
}

fn header(record: &Record, name: &str) -> Value {
    record.headers.last(name).map_or(Value::Null, |bytes| Value::Str(Text::from_utf8_lossy(bytes)))
}
