//! Functions of lists and objects.

use crate::event::{Text, Value};

/// Visits each value at any depth that is neither a list, an object nor null.
pub fn for_each_leaf(value: &Value, visit: &mut impl FnMut(&Value)) {
    match value {
        Value::Null => {}
        Value::List(items) => items.iter().for_each(|item| for_each_leaf(item, visit)),
        Value::Object(fields) => fields.iter().for_each(|(_, field)| for_each_leaf(field, visit)),
        leaf => visit(leaf),
    }
}

pub fn leaves(value: &Value) -> Value {
    let mut leaves = Vec::new();
    for_each_leaf(value, &mut |leaf| leaves.push(leaf.clone()));
    Value::List(leaves.into())
}

pub fn has_field(object: &Value, names: &[Value]) -> Option<Value> {
    let path: Option<Vec<_>> = names.iter().map(|name| name.as_str().map(Text::from)).collect();
    Some(Value::Bool(object.at(&path?).is_some()))
}

pub fn tail(items: &[Value], count: i64) -> Option<Value> {
    let skipped = items.len().saturating_sub(usize::try_from(count).ok()?);
    Some(Value::List(items[skipped..].into()))
}
