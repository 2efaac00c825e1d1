//! How the functions of time read their arguments.

use std::sync::LazyLock;

use crate::catalog::{TimeFormat, TimeReader};
use crate::event::{Micros, Value};
use crate::language::{Function, Type};

/// What a function takes in place of its stream's time field.
pub enum TimeArgument {
    /// The field, read as any other value is.
    Field,
    /// The event's time.
    Event,
    /// The field by its unit and format, but in no zone: the hour of `09:00` is 9.
    Unzoned(TimeReader),
}

impl TimeArgument {
    pub fn concerns(function: Function) -> bool {
        matches!(function, Function::Hour | Function::Weekday | Function::Cast(Type::Timestamp))
    }

    pub fn of(function: Function, is_given_zone: bool, format: &TimeFormat) -> Self {
        let is_plain = format.format.is_none() && format.unit.is_none();
        match function {
            Function::Cast(Type::Timestamp) if !is_plain => Self::Event,
            Function::Hour | Function::Weekday => match &format.zone {
                Some(_) if is_given_zone => Self::Event,
                _ if is_plain => Self::Field,
                None => Self::Event,
                Some(_) => {
                    Self::Unzoned(TimeReader::new(&TimeFormat { zone: None, ..format.clone() }))
                }
            },
            _ => Self::Field,
        }
    }
}

/// Whatever a stream's time field may hold without settings.
pub fn any_time(value: &Value) -> Option<Micros> {
    static PLAIN: LazyLock<TimeReader> = LazyLock::new(|| TimeReader::new(&TimeFormat::default()));
    PLAIN.read(value).ok()
}
