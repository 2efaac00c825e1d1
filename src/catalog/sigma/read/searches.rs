//! Reads a `detection`: its search identifiers, and the condition that joins them.

use super::{condition, modifiers};
use crate::catalog::sigma::fault::{Read, entries, fault, required};
use crate::catalog::sigma::model::Detection;
use crate::catalog::yaml::Node;

/// `other` is a key beside `condition` that is no search identifier.
pub fn detection(node: &Node, other: &str) -> Read<Detection> {
    let named = entries(node, "`detection`")?.iter().map(|(name, body)| (name.written(), body));
    let searches = named.filter(|(name, _)| !["condition", other].contains(name));
    let searches = searches.map(|(name, body)| Ok((name, search(body)?)));
    let searches = searches.collect::<Read<Vec<_>>>()?;
    condition::resolve(required(node, "`detection`", "condition")?, &searches)
}

/// A map's entries must all hold, and any of a list's items. Plain values are keywords.
pub fn search(node: &Node) -> Read<Detection> {
    let items = node.one_or_many();
    if items.is_empty() || (node.is_map() && node.entries().is_empty()) {
        fault(node.place, "this search is empty")
    } else if node.is_map() {
        let test = |(key, values): &(Node, Node)| modifiers::test(key.written(), key.place, values);
        node.entries().iter().map(test).collect::<Read<_>>().map(Detection::All)
    } else if items.iter().any(|item| item.is_map() || item.is_list()) {
        items.iter().map(search).collect::<Read<_>>().map(Detection::Any)
    } else {
        modifiers::test("", node.place, node)
    }
}
