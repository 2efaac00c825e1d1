//! Reads what rules, filters and correlations have around their conditions.

use super::searches::detection;
use crate::catalog::report::Place;
use crate::catalog::sigma::fault::{Read, choice, entries, required, scalar, scalars};
use crate::catalog::sigma::model::{Filter, Header, LEVELS, LOGSOURCE_KEYS, Logsource};
use crate::catalog::yaml::Node;

pub fn header(document: &Node) -> Read<Header> {
    let text = |key: &str| {
        let written = document.get(key).map(|node| scalar(node, &format!("`{key}`")));
        written.transpose().map(|text| text.filter(|it| !it.trim().is_empty()).map(String::from))
    };
    let title = required(document, "a rule", "title")?;
    let authors = scalars(document.get("author"), "`author`")?;
    Ok(Header {
        place: title.place,
        id: text("id")?,
        name: text("name")?,
        title: scalar(title, "`title`")?.into(),
        level: document.get("level").map(|it| choice(it, "a level", LEVELS)).transpose()?,
        author: (!authors.is_empty()).then(|| authors.join(", ")),
        tags: scalars(document.get("tags"), "a tag")?,
    })
}

pub fn logsource(node: Option<&Node>) -> Read<Logsource> {
    let mut logsource = Logsource::default();
    let Some(node) = node else { return Ok(logsource) };
    entries(node, "`logsource`")?;
    for (part, key) in logsource.0.iter_mut().zip(LOGSOURCE_KEYS) {
        *part = node.get(key).map(|it| scalar(it, key).map(String::from)).transpose()?;
    }
    Ok(logsource)
}

/// The ids or names under `rules`.
pub fn references(node: &Node) -> Read<Vec<(String, Place)>> {
    let reference = |it: &Node| Ok((scalar(it, "a rule's id or name")?.into(), it.place));
    node.one_or_many().iter().map(reference).collect()
}

pub fn filter(document: &Node) -> Read<Filter> {
    let body = required(document, "a filter", "filter")?;
    let rules = required(body, "a filter", "rules")?;
    let is_for_all = rules.written().eq_ignore_ascii_case("any") || rules.one_or_many().is_empty();
    Ok(Filter {
        logsource: logsource(document.get("logsource"))?,
        rules: (!is_for_all).then(|| references(rules)).transpose()?,
        detection: detection(body, "rules")?,
    })
}
