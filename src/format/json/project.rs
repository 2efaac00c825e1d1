//! Reads only the fields in use.
//!
//! A stream's records nearly always spell their names alike and in the same order. So each object
//! remembers the bytes that led up to each of its values last time, such as `,"user":`. When they
//! are there again, one comparison does the work of checking the punctuation, reading the name and
//! looking it up.

use ahash::AHashMap;
use wide::u8x16;

use super::scan::{self, Problem, Scanned};
use super::source::{Pad, Source};
use super::{plain, tree};
use crate::event::{Text, Value};
use crate::format::MAX_DEPTH;
use crate::format::digits::Digits;
use crate::format::error::DecodeError;
use crate::format::shape::Shape;

/// Bounds on what is remembered. Members past them are read the long way.
const MAX_LEADS: usize = 512;
const MAX_LEAD_BYTES: usize = 128;

pub struct Projector {
    top: Object,
    pad: Pad,
}

/// Fills slots from the object at one path.
struct Object {
    shape: Shape,
    digits: Digits,
    /// Whether the value at this path keeps its digits.
    is_decimal: bool,
    uses: AHashMap<Text, Use>,
    /// One for each child of `shape`.
    children: Vec<Object>,
    /// By the member's place in the object.
    leads: Vec<Lead>,
    /// Each dotted name in use. Its value waits here until the nested ones have been read.
    dotted: Vec<(Text, Value)>,
}

#[derive(Clone, Copy, Default)]
enum Use {
    #[default]
    Skip,
    Slot(u32),
    /// Paths go on into this child.
    Enter(u32),
    /// The name holds several steps of a path.
    Dotted(u32),
}

/// The bytes between one value, or the opening brace, and the next value.
#[derive(Default)]
struct Lead {
    /// The first sixteen of `bytes`, and which of those exist.
    head: u8x16,
    mask: u8x16,
    bytes: Vec<u8>,
    usage: Use,
}

impl Lead {
    fn learn(&mut self, bytes: &[u8], usage: Use) {
        let (mut head, length) = ([0; 16], bytes.len().min(16));
        head[..length].copy_from_slice(&bytes[..length]);
        self.head = u8x16::from_array(head);
        self.mask = u8x16::from_array((u128::MAX >> (128 - 8 * length)).to_le_bytes());
        self.bytes.clear();
        self.bytes.extend_from_slice(bytes);
        self.usage = usage;
    }

    #[inline(always)]
    fn stands(&self, text: impl Source, at: usize) -> bool {
        text.chunk(at) & self.mask == self.head
            && (self.bytes.len() <= 16 || self.goes_on(text, at))
    }

    /// Whether the bytes after the first sixteen are there too.
    #[inline(always)]
    fn goes_on(&self, text: impl Source, at: usize) -> bool {
        let is_there = |place: usize| {
            let own = self.bytes[place..].first_chunk().copied().map(u8x16::from_array);
            own == Some(text.chunk(at + place))
        };
        let last = self.bytes.len() - 16;
        (16..last).step_by(16).all(is_there) && is_there(last)
    }
}

/// Reads members for as long as they come as they did last time, and have plain values. Returns how
/// many they were, and the position after them.
#[inline(never)]
fn follow(
    leads: &[Lead],
    text: &impl Source,
    mut at: usize,
    slots: &mut [Value],
) -> (usize, usize) {
    let (text, mut unread) = (*text, leads);
    while let [lead, rest @ ..] = unread
        && lead.stands(text, at)
    {
        let after = match lead.usage {
            Use::Skip => plain::skip(text, at + lead.bytes.len()),
            Use::Slot(slot) if let Some(slot) = slots.get_mut(slot as usize) => {
                plain::read(text, at + lead.bytes.len(), slot)
            }
            _ => None,
        };
        let Some(after) = after else { break };
        (at, unread) = (after, rest);
    }
    (leads.len() - unread.len(), at)
}

impl Projector {
    pub fn new(shape: &Shape) -> Self {
        Self { top: Object::at(shape, &shape.digits, false), pad: Pad::default() }
    }

    /// Fills `slots`, which start null. False, with nothing read, if the text holds no object.
    #[inline(always)]
    pub fn project(&mut self, bytes: &[u8], slots: &mut [Value]) -> Result<bool, DecodeError> {
        match self.pad.hold(bytes) {
            Some(text) => self.top.project(text, slots),
            None => self.project_uncopied(bytes, slots),
        }
    }

    #[inline(never)]
    fn project_uncopied(&mut self, bytes: &[u8], slots: &mut [Value]) -> Result<bool, DecodeError> {
        self.top.project(scan::utf8(bytes)?, slots)
    }
}

impl Object {
    fn at(shape: &Shape, digits: &Digits, is_decimal: bool) -> Self {
        let usage = |index: usize, name: &str, child: &Shape| match child.slot {
            Some(slot) if child.children.is_empty() && !digits.are_kept(name) => {
                Use::Slot(slot as u32)
            }
            _ => Use::Enter(index as u32),
        };
        let named = shape.children.iter().enumerate();
        let named = named.map(|(i, (name, child))| (name.clone(), usage(i, name, child)));
        let dotted = shape.dotted_names();
        Self {
            shape: shape.clone(),
            digits: digits.clone(),
            is_decimal,
            uses: named.chain(dotted.iter().cloned().zip((0..).map(Use::Dotted))).collect(),
            dotted: dotted.into_iter().map(|name| (name, Value::Null)).collect(),
            children: shape
                .children
                .iter()
                .map(|(name, child)| Self::at(child, digits, digits.are_kept(name)))
                .collect(),
            leads: Vec::new(),
        }
    }

    /// As [`Projector::project`].
    #[inline(always)]
    fn project(&mut self, source: impl Source, slots: &mut [Value]) -> Result<bool, DecodeError> {
        let text = source.text();
        let open = if source.byte(0) == b'{' { 0 } else { scan::space(text, 0) };
        if source.byte(open) != b'{' {
            return Ok(false);
        }
        match follow(&self.leads, &source, open + 1, slots) {
            (_, at) if at + 1 == text.len() && source.byte(at) == b'}' => Ok(true),
            followed => self.finish(source, open, followed, slots).map(|()| true),
        }
    }

    #[inline(never)]
    fn finish(
        &mut self,
        source: impl Source,
        open: usize,
        followed: (usize, usize),
        slots: &mut [Value],
    ) -> Result<(), DecodeError> {
        let text = source.text();
        let after = self.members::<false>(source, (open, 0), followed, slots);
        after.and_then(|after| scan::end(text, after)).map_err(|fault| fault.explain(text))
    }

    #[inline]
    fn object<const DOTTED: bool>(
        &mut self,
        source: impl Source,
        open: usize,
        depth: usize,
        slots: &mut [Value],
    ) -> Scanned {
        if depth >= MAX_DEPTH {
            return Err(Problem::Depth.at(open));
        }
        let followed = follow(&self.leads, &source, open + 1, slots);
        self.members::<DOTTED>(source, (open, depth), followed, slots)
    }

    /// Reads on from where [`follow`] stopped. Dotted names are taken only if `DOTTED`, so that objects
    /// without them pay nothing for them.
    fn members<const DOTTED: bool>(
        &mut self,
        source: impl Source,
        (open, depth): (usize, usize),
        (mut place, mut at): (usize, usize),
        slots: &mut [Value],
    ) -> Scanned {
        let text = source.text();
        loop {
            let usage = match self.leads.get(place) {
                Some(lead) if lead.stands(source, at) => {
                    at = scan::space(text, at + lead.bytes.len());
                    lead.usage
                }
                _ => {
                    let next = scan::space(text, at);
                    if scan::peek(text, next) == b'}' {
                        return Ok(next + 1);
                    }
                    let (usage, value) = self.unforeseen(text, at, place)?;
                    at = value;
                    usage
                }
            };
            at = match usage {
                Use::Skip => scan::skip(text, at, depth + 1)?,
                Use::Slot(slot) => {
                    tree::value_into(text, at, depth + 1, &mut slots[slot as usize])?
                }
                Use::Enter(child) => {
                    self.children[child as usize].enter(source, at, depth + 1, slots)?
                }
                Use::Dotted(index) if DOTTED => {
                    let (name, kept) = &mut self.dotted[index as usize];
                    let (value, after) = tree::member(name, text, at, depth + 1, &self.digits)?;
                    *kept = value;
                    after
                }
                Use::Dotted(_) => return self.dotted_object(source, open, depth, slots),
            };
            place += 1;
            if let Some(leads @ [_, ..]) = self.leads.get(place..) {
                let count;
                (count, at) = follow(leads, &source, at, slots);
                place += count;
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn dotted_object(
        &mut self,
        source: impl Source,
        open: usize,
        depth: usize,
        slots: &mut [Value],
    ) -> Scanned {
        let after = self.object::<true>(source.text(), open, depth, slots);
        let found = self.dotted.iter_mut().filter(|(_, value)| !value.is_null());
        let found = found.map(|(name, value)| (name.clone(), std::mem::take(value)));
        self.shape.fill_nulls(&Value::Object(found.collect()), slots);
        after
    }

    /// Reads the lead of the member at `place` the long way, and remembers it.
    #[inline(never)]
    fn unforeseen(&mut self, text: &str, start: usize, place: usize) -> Scanned<(Use, usize)> {
        let mut at = scan::space(text, start);
        if place > 0 {
            if scan::peek(text, at) != b',' {
                return Err(Problem::ObjectEnd.at(at));
            }
            at = scan::space(text, at + 1);
        }
        let (name, value) = scan::name(text, at)?;
        let usage = self.uses.get(&name).copied().unwrap_or_default();
        if value - start <= MAX_LEAD_BYTES && place < MAX_LEADS {
            if place == self.leads.len() {
                self.leads.push(Lead::default());
            }
            if let Some(lead) = self.leads.get_mut(place) {
                lead.learn(&text.as_bytes()[start..value], usage);
            }
        }
        Ok((usage, value))
    }

    #[inline(never)]
    fn enter(
        &mut self,
        source: impl Source,
        at: usize,
        depth: usize,
        slots: &mut [Value],
    ) -> Scanned {
        let text = source.text();
        if self.shape.slot.is_some() {
            let (value, after) = match self.is_decimal {
                true => tree::as_written(text, at, depth, &self.digits)?,
                false => tree::value(text, at, depth, &self.digits)?,
            };
            self.shape.fill(value, slots);
            return Ok(after);
        }
        // The name may have come before, and the last one wins.
        self.shape.fill_children(&Value::Null, slots);
        match scan::peek(text, at) {
            b'{' => self.object::<false>(source, at, depth, slots),
            _ => scan::skip(text, at, depth),
        }
    }
}
