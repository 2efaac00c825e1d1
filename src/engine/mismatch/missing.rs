//! Where a field that no event has had may be: under another name, or behind a setting.

use crate::event::Paths;
use crate::language::nearest;

pub struct Hint {
    pub text: String,
    /// The path that was likely meant.
    pub meant: Option<String>,
    /// The field can't be merely rare or optional.
    pub is_sure: bool,
}

/// What would reveal the field at `path`, given the paths that events do have.
pub fn reveal(path: &str, paths: &Paths) -> Option<Hint> {
    let sure = |text: String| Some(Hint { text, meant: None, is_sure: true });
    if paths.has(path) {
        return sure("it is nested, so write it without backticks".into());
    }
    if paths.has("schema") && paths.has("payload") && !path.starts_with("payload.") {
        return sure("the records are Kafka Connect's envelopes: set `connect: true`".into());
    }
    if let Some(setting) = obstacle(path, paths) {
        return sure(setting);
    }
    let reachable = || paths.names().filter(|name| paths.has(name));
    let suggest = |meant: &str, is_sure| {
        let text = format!("did you mean `{}`?", meant.escape_debug());
        Some(Hint { text, meant: Some(meant.into()), is_sure })
    };
    if let Some(meant) = reachable().find(|name| plain(name).eq(plain(path))) {
        return suggest(meant, true);
    }
    let deeper =
        paths.names().filter(|name| name.strip_suffix(path).is_some_and(|it| it.ends_with('.')));
    if let Some(meant) = deeper.min_by_key(|name| (!paths.has(name), name.len())) {
        let Some(setting) = obstacle(meant, paths) else { return suggest(meant, false) };
        let above = &meant[..meant.len() - path.len() - 1];
        return sure(match paths.get(above) {
            Some(held) if held.list && held.is_reachable => {
                format!("the items of `{above}` have it: set `unnest: {above}`")
            }
            _ => format!("it is at `{meant}`, and {setting}"),
        });
    }
    if let Some(meant) = nearest(path, reachable()) {
        return suggest(meant, is_slip(path, meant));
    }
    let last = path.rsplit('.').next();
    if let Some(meant) = reachable().find(|name| name.rsplit('.').next() == last) {
        return suggest(meant, false);
    }
    if paths.names().eq(["line"]) {
        return sure("the events are lines of text: name their parts with `parse`".into());
    }
    let (above, held) = starts(path).find_map(|above| Some((above, paths.get(above)?.plain?)))?;
    let text = format!("`{above}` is a {} value, which has no fields", held.name());
    Some(Hint { text, meant: None, is_sure: false })
}

/// Whether an object on the way to `path` has only ever been null, so that nothing can be said.
pub fn is_under_null(path: &str, paths: &Paths) -> bool {
    let mut held = starts(path).filter_map(|above| paths.get(above));
    held.any(|held| !(held.list || held.json || held.object || held.plain.is_some()))
}

/// The setting that opens the list, or the text, that lies on the way to `path`.
fn obstacle(path: &str, paths: &Paths) -> Option<String> {
    let held = || starts(path).filter_map(|above| Some((above, paths.get(above)?)));
    if let Some((text, _)) = held().find(|(_, held)| held.json) {
        return Some(format!(
            "`{text}` is text that holds JSON: declare `fields: {{{text}: json}}`"
        ));
    }
    held().filter(|(_, held)| held.list).last().map(|(list, _)| explode(list))
}

pub fn explode(list: &str) -> String {
    format!("`{list}` is a list: set `explode: {list}`, or take one item, as in {list}[1]")
}

/// `a` and `a.b`, of `a.b.c`.
fn starts(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(end, _)| &path[..end])
}

/// `userId`, `user_id` and `user.id` are one name.
fn plain(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// One wrong letter in a long name. `ip` and `id`, or `probe1` and `probe2`, may well both exist.
fn is_slip(written: &str, meant: &str) -> bool {
    let letters = |name: &str| name.replace(|it: char| it.is_ascii_digit(), "");
    let length = written.rsplit('.').next().map_or(0, str::len);
    length >= 5 && strsim::osa_distance(&letters(written), &letters(meant)) == 1
}
