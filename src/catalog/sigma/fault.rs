//! Why a rule or a pipeline can't be used, and the readers of scalars that may find so.

use crate::catalog::report::Place;
use crate::catalog::yaml::{Kind, Node};

#[derive(Clone, Debug)]
pub struct Fault {
    pub place: Place,
    pub cause: String,
}

pub type Read<T> = Result<T, Fault>;

pub fn fault<T>(place: Place, cause: impl Into<String>) -> Read<T> {
    Err(Fault { place, cause: cause.into() })
}

/// The value under `key`, which `what` can't do without.
pub fn required<'n>(map: &'n Node, what: &str, key: &str) -> Read<&'n Node> {
    map.get(key).map_or_else(|| fault(map.place, format!("{what} needs `{key}`")), Ok)
}

pub fn scalar<'n>(node: &'n Node, what: &str) -> Read<&'n str> {
    match &node.kind {
        Kind::Scalar(text, _) => Ok(text),
        _ => fault(node.place, format!("{what} must be a single value")),
    }
}

/// One scalar or a list of them. None is an empty list.
pub fn scalars(node: Option<&Node>, what: &str) -> Read<Vec<String>> {
    let items = node.map_or(&[][..], Node::one_or_many);
    items.iter().map(|item| scalar(item, what).map(String::from)).collect()
}

pub fn entries<'n>(node: &'n Node, what: &str) -> Read<&'n [(Node, Node)]> {
    match node.is_map() || node.is_null() {
        true => Ok(node.entries()),
        false => fault(node.place, format!("{what} must be a map of `name: value`")),
    }
}

/// False if it is left out. Sigma's tools read YAML 1.1, which has `yes` and `no`.
pub fn flag(node: Option<&Node>, what: &str) -> Read<bool> {
    let Some(node) = node else { return Ok(false) };
    match node.written().to_ascii_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => fault(node.place, format!("{what} must be `true` or `false`")),
    }
}

pub fn only_keys<'k>(
    map: &Node,
    what: &str,
    known: impl IntoIterator<Item = &'k str> + Clone,
) -> Read<()> {
    for (key, _) in entries(map, what)? {
        let name = key.written();
        if !known.clone().into_iter().any(|it| it == name) {
            return unknown(key, &format!("a key of {what}"), known);
        }
    }
    Ok(())
}

/// `node` is not `what`, since it is none of `known`.
pub fn unknown<'k, T>(
    node: &Node,
    what: &str,
    known: impl IntoIterator<Item = &'k str>,
) -> Read<T> {
    let known = known.into_iter().collect::<Vec<_>>().join(", ");
    fault(node.place, format!("`{}` is not supported as {what}; there are {known}", node.written()))
}

pub fn choice<T: Copy>(node: &Node, what: &str, choices: &[(&str, T)]) -> Read<T> {
    let written = scalar(node, what)?;
    match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(written)) {
        Some((_, value)) => Ok(*value),
        None => unknown(node, what, choices.iter().map(|(name, _)| *name)),
    }
}
