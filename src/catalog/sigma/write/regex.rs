//! Spells a rule's regular expression, which is PCRE, as Rust's `regex` crate reads it.

/// PCRE takes several characters as plain where `regex` gives them a meaning or refuses them.
pub fn from_pcre(source: &str, flags: &str) -> String {
    let mut spelt = if flags.is_empty() { String::new() } else { format!("(?{flags})") };
    let (mut rest, mut class_start) = (source, None);
    while let Some(character) = rest.chars().next() {
        let after = &rest[character.len_utf8()..];
        let mut length = character.len_utf8();
        let mut is_plain = false;
        match (character, class_start) {
            ('\\', _) => match after.chars().next() {
                Some(next) if "<>".contains(next) || !next.is_ascii() => {
                    spelt.push(next);
                    rest = &after[next.len_utf8()..];
                    continue;
                }
                Some('p' | 'P' | 'x') if after[1..].starts_with('{') => {
                    length = rest.find('}').map_or(2, |end| end + 1);
                }
                next => length += usize::from(next.is_some()),
            },
            ('[', None) => {
                length += usize::from(after.starts_with('^'));
                class_start = Some(spelt.len() + length);
            }
            ('[', Some(_)) => match named_class(rest) {
                Some(whole) => length = whole,
                None => is_plain = true,
            },
            (']', Some(start)) if start < spelt.len() => class_start = None,
            (']' | '&' | '~', Some(_)) => is_plain = true,
            ('-', Some(_)) => {
                is_plain = is_shorthand(after)
                    || spelt.get(spelt.len().saturating_sub(2)..).is_some_and(is_shorthand);
            }
            ('{', None) => is_plain = !is_count(after),
            _ => {}
        }
        spelt.extend([if is_plain { "\\" } else { "" }, &rest[..length]]);
        rest = &rest[length..];
    }
    spelt
}

/// The length of a leading `[:alpha:]`.
fn named_class(text: &str) -> Option<usize> {
    let (name, _) = text.strip_prefix("[:")?.split_once(":]")?;
    name.bytes().all(|it| it.is_ascii_alphabetic() || it == b'^').then_some(name.len() + 4)
}

/// Whether it begins with a class such as `\w`, which can't end a range.
fn is_shorthand(text: &str) -> bool {
    text.strip_prefix('\\').is_some_and(|it| it.starts_with(['w', 'W', 'd', 'D', 's', 'S']))
}

/// Whether it begins with `3}`, `3,}` or `3,5}`.
fn is_count(text: &str) -> bool {
    let after = text.trim_start_matches(|it: char| it.is_ascii_digit() || it == ',');
    text.starts_with(|it: char| it.is_ascii_digit()) && after.starts_with('}')
}
