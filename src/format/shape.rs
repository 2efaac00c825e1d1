//! The paths in use, as a tree whose nodes name slots.

use super::digits::Digits;
use crate::event::{Text, Value};

#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// Where the whole value at this path goes, if it is in use.
    pub slot: Option<usize>,
    pub children: Vec<(Text, Shape)>,
    /// At the root: the fields that are decimals.
    pub digits: Digits,
}

impl Shape {
    /// The slot of `path`, which becomes `unused` if it has none yet.
    pub fn require(&mut self, path: &[Text], unused: usize) -> usize {
        let Some((name, rest)) = path.split_first() else {
            return *self.slot.get_or_insert(unused);
        };
        let known = self.children.iter().position(|(child, _)| child == name);
        let index = known.unwrap_or_else(|| {
            self.children.push((name.clone(), Self::default()));
            self.children.len() - 1
        });
        self.children[index].1.require(rest, unused)
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|(child, _)| child == name).map(|(_, shape)| shape)
    }

    /// Sets every slot at or below this path from the value at this path.
    #[inline]
    pub fn fill(&self, value: Value, slots: &mut [Value]) {
        if !self.children.is_empty() {
            self.fill_children(&value, slots);
        }
        if let Some(slot) = self.slot {
            slots[slot] = value;
        }
    }

    pub fn fill_children(&self, value: &Value, slots: &mut [Value]) {
        for (name, child) in &self.children {
            child.fill(value.field(name).cloned().unwrap_or_default(), slots);
        }
        if let Value::Object(fields) = value
            && self.children.iter().any(|(_, child)| !child.children.is_empty())
            && fields.iter().any(|(name, _)| name.contains('.'))
        {
            self.fill_nulls(value, slots);
        }
    }

    /// Gives each slot below this path that is still null what `value` has for it, by any spelling.
    pub fn fill_nulls(&self, value: &Value, slots: &mut [Value]) {
        self.walk(&mut Vec::new(), &mut |path, shape| {
            if let Some(slot) = shape.slot.filter(|slot| slots[*slot].is_null()) {
                slots[slot] = value.at(path).cloned().unwrap_or_default();
            }
        });
    }

    /// The names that would stand for several steps down from this path, such as `log.level`.
    pub fn dotted_names(&self) -> Vec<Text> {
        let mut names = Vec::new();
        self.walk(&mut Vec::new(), &mut |path, _| {
            names.extend((path.len() > 1).then(|| path.join(".").into()));
        });
        names
    }

    fn walk(&self, path: &mut Vec<Text>, visit: &mut impl FnMut(&[Text], &Self)) {
        for (name, child) in &self.children {
            path.push(name.clone());
            visit(path, child);
            child.walk(path, visit);
            path.pop();
        }
    }
}
