//! Reads only the fields in use, by a plan made once for a schema.

use super::read::Reader;
use super::types::{Type, Types};
use crate::event::Value;
use crate::format::DecodeError;
use crate::format::binary::Fault;
use crate::format::shape::Shape;

pub struct Projector {
    types: Types,
    /// None if the schema is not that of a record.
    steps: Option<Vec<Step>>,
}

enum Step {
    Skip(Type),
    Slot(Type, usize),
    /// Builds the value, and takes from it what is in use.
    Fill(Type, Shape),
    /// A nested record.
    Fields(Vec<Step>),
    /// A union: one step for each branch.
    Choose(Vec<Step>),
}

impl Projector {
    pub fn new(types: Types, shape: &Shape) -> Self {
        let steps = match types.root {
            Type::Record(index) => Some(fields(&types, index, shape)),
            _ => None,
        };
        Self { types, steps }
    }

    pub fn types(&self) -> &Types {
        &self.types
    }

    /// Fills `slots`, which start null. False, with nothing read, if the schema is no record's.
    #[inline]
    pub fn project(&self, bytes: &[u8], slots: &mut [Value]) -> Result<bool, DecodeError> {
        let Some(steps) = &self.steps else { return Ok(false) };
        let mut reader = Reader::new(&self.types, bytes);
        match run(steps, &mut reader, 1, slots).and_then(|()| reader.end()) {
            Ok(()) => Ok(true),
            Err(fault) => Err(fault.explain("Avro")),
        }
    }
}

fn fields(types: &Types, record: u32, shape: &Shape) -> Vec<Step> {
    let fields = types.records[record as usize].iter();
    fields.map(|field| step(types, field.of, shape.child(&field.name))).collect()
}

fn step(types: &Types, of: Type, shape: Option<&Shape>) -> Step {
    let Some(shape) = shape else { return Step::Skip(of) };
    match (of, shape.slot) {
        (_, Some(slot)) if shape.children.is_empty() => Step::Slot(of, slot),
        (Type::Record(index), None) => Step::Fields(fields(types, index, shape)),
        (Type::Union(index), None) => {
            let branches = types.unions[index as usize].iter();
            Step::Choose(branches.map(|branch| step(types, *branch, Some(shape))).collect())
        }
        _ => Step::Fill(of, shape.clone()),
    }
}

fn run(
    steps: &[Step],
    reader: &mut Reader,
    depth: usize,
    slots: &mut [Value],
) -> Result<(), Fault> {
    for step in steps {
        match step {
            Step::Skip(of) => reader.skip(*of, depth)?,
            Step::Slot(of, slot) => reader.value_into(*of, depth, &mut slots[*slot])?,
            Step::Fill(of, shape) => shape.fill(reader.value(*of, depth)?, slots),
            Step::Fields(steps) => run(steps, reader, depth + 1, slots)?,
            Step::Choose(branches) => {
                let branch = reader.choose(branches)?;
                run(std::slice::from_ref(branch), reader, depth, slots)?;
            }
        }
    }
    Ok(())
}
