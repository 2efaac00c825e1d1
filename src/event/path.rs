//! Finds a path in an object, whether that nests its names, joins them with dots, or mixes the two.

use std::sync::Arc;

use super::value::{Text, Value};

impl Value {
    /// The value at `path`. Of several spellings, the most nested one that isn't null wins.
    pub fn at(&self, path: &[Text]) -> Option<&Value> {
        if path.is_empty() { Some(self) } else { self.step(path).map(|(.., found)| found) }
    }

    /// As [`Value::at`], to change it.
    pub fn at_mut(&mut self, path: &[Text]) -> Option<&mut Value> {
        if path.is_empty() {
            return Some(self);
        }
        let (place, rest, _) = self.step(path)?;
        let Self::Object(fields) = self else { return None };
        Arc::make_mut(fields)[place].1.at_mut(rest)
    }

    /// Without the field at `path`, in any spelling, and in each item of a list on the way.
    pub fn without(&self, path: &[Text]) -> Value {
        let kept = |(name, value): &(Text, Value)| match (1..=path.len())
            .find(|length| spells(name, &path[..*length]))
        {
            Some(length) if length == path.len() => None,
            Some(length) => Some((name.clone(), value.without(&path[length..]))),
            // A dotted name such as `card.number` lies within `card`.
            None if name.match_indices('.').any(|(dot, _)| spells(&name[..dot], path)) => None,
            None => Some((name.clone(), value.clone())),
        };
        match self {
            Self::Object(fields) => Self::Object(fields.iter().filter_map(kept).collect()),
            Self::List(items) => Self::List(items.iter().map(|item| item.without(path)).collect()),
            other => other.clone(),
        }
    }

    /// The fields that `path` may go on through, the most nested spelling first. Each comes as its
    /// place, its value and the rest of the path.
    pub fn ways<'p>(&self, path: &'p [Text]) -> impl Iterator<Item = (usize, &Value, &'p [Text])> {
        let fields = if let Self::Object(fields) = self { &fields[..] } else { &[] };
        (1..=path.len()).filter_map(move |length| {
            let (names, rest) = path.split_at(length);
            let place = fields.iter().position(|(name, _)| spells(name, names))?;
            Some((place, &fields[place].1, rest))
        })
    }

    /// The way that wins, and the value at its end.
    fn step<'p>(&self, path: &'p [Text]) -> Option<(usize, &'p [Text], &Value)> {
        let mut null = None;
        for (place, inner, rest) in self.ways(path) {
            match inner.at(rest) {
                Some(found @ Self::Null) => null = null.or(Some((place, rest, found))),
                Some(found) => return Some((place, rest, found)),
                None => {}
            }
        }
        null
    }
}

/// Whether `joined` is `names` with dots between.
fn spells(joined: &str, names: &[Text]) -> bool {
    let Some((last, leading)) = names.split_last() else { return false };
    let after = |rest: &'_ str, name: &Text| -> Option<usize> {
        rest.strip_prefix(name.as_str())?.starts_with('.').then_some(name.len() + 1)
    };
    let start = leading.iter().try_fold(0, |at, name| Some(at + after(&joined[at..], name)?));
    start.is_some_and(|start| joined[start..] == **last)
}
