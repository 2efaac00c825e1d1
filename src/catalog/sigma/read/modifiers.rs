//! Reads one `field|modifier|...: values` of a search.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::catalog::report::Place;
use crate::catalog::sigma::fault::{Fault, Read, fault, flag, scalar};
use crate::catalog::sigma::glob::{Glob, Piece};
use crate::catalog::sigma::model::{Detection, MAX_VALUES, Test, Wanted, too_many_values};
use crate::catalog::yaml::{Kind, Node, Style};
use crate::event::Value;
use crate::language::{Comparison, nearest, parse_network};

#[derive(Clone, Copy, PartialEq)]
enum Modifier {
    All,
    Cased,
    Negated,
    Exists,
    /// Any text may come before the value, after it, or both.
    Open(bool, bool),
    Windash,
    Expand,
    Utf16 {
        big_endian: bool,
        marked: bool,
    },
    Base64,
    Base64Offset,
    Regex,
    Flag(char),
    Cidr,
    FieldRef,
    Compare(Comparison),
    TimePart,
}

const MODIFIERS: &[(&str, Modifier)] = &[
    ("all", Modifier::All),
    ("cased", Modifier::Cased),
    ("neq", Modifier::Negated),
    ("exists", Modifier::Exists),
    ("contains", Modifier::Open(true, true)),
    ("startswith", Modifier::Open(false, true)),
    ("endswith", Modifier::Open(true, false)),
    ("windash", Modifier::Windash),
    ("expand", Modifier::Expand),
    ("wide", Modifier::Utf16 { big_endian: false, marked: false }),
    ("utf16le", Modifier::Utf16 { big_endian: false, marked: false }),
    ("utf16be", Modifier::Utf16 { big_endian: true, marked: false }),
    ("utf16", Modifier::Utf16 { big_endian: false, marked: true }),
    ("base64", Modifier::Base64),
    ("base64offset", Modifier::Base64Offset),
    ("re", Modifier::Regex),
    ("i", Modifier::Flag('i')),
    ("ignorecase", Modifier::Flag('i')),
    ("m", Modifier::Flag('m')),
    ("multiline", Modifier::Flag('m')),
    ("s", Modifier::Flag('s')),
    ("dotall", Modifier::Flag('s')),
    ("cidr", Modifier::Cidr),
    ("fieldref", Modifier::FieldRef),
    ("lt", Modifier::Compare(Comparison::Less)),
    ("lte", Modifier::Compare(Comparison::LessOrEqual)),
    ("gt", Modifier::Compare(Comparison::Greater)),
    ("gte", Modifier::Compare(Comparison::GreaterOrEqual)),
    ("minute", Modifier::TimePart),
    ("hour", Modifier::TimePart),
    ("day", Modifier::TimePart),
    ("week", Modifier::TimePart),
    ("month", Modifier::TimePart),
    ("year", Modifier::TimePart),
];

const DASHES: [&str; 5] = ["-", "/", "\u{2013}", "\u{2014}", "\u{2015}"];

type Named = (&'static str, Modifier);

/// `key` has no field for keywords.
pub fn test(key: &str, place: Place, values: &Node) -> Read<Detection> {
    let mut names = key.split('|');
    let field = names.next().filter(|field| !field.is_empty()).map(String::from);
    let mut modifiers = names.map(|name| modifier(name, place)).collect::<Read<Vec<_>>>()?;
    let [all, cased, mut negated, exists] =
        [Modifier::All, Modifier::Cased, Modifier::Negated, Modifier::Exists]
            .map(|wanted| modifiers.extract_if(.., |it| it.1 == wanted).count() > 0);
    let mut choices = Vec::new();
    if exists {
        if let Some((other, _)) = modifiers.first() {
            return fault(place, format!("`exists` doesn't go with `{other}`"));
        }
        negated ^= !flag(Some(values), "the value of `exists`")?;
        choices.push(vec![Wanted::Present]);
    } else if values.one_or_many().is_empty() {
        choices.push(vec![Wanted::Null]);
    } else {
        let mut room = MAX_VALUES;
        for value in values.one_or_many() {
            let wanted = modified(value, &modifiers, field.is_none())?;
            room = room
                .checked_sub(wanted.len())
                .map_or_else(|| fault(place, too_many_values()), Ok)?;
            choices.push(wanted);
        }
    }
    let is_for_keywords = |wanted: &Wanted| matches!(wanted, Wanted::Text(_) | Wanted::Regex(..));
    if field.is_none() && !choices.iter().flatten().all(is_for_keywords) {
        return fault(place, "a keyword must be text or a regular expression");
    }
    let test = |wanted| Detection::Test(Test { place, field: field.clone(), wanted, cased });
    let detection = match all {
        true => Detection::All(choices.into_iter().map(test).collect()),
        false => test(choices.into_iter().flatten().collect()),
    };
    Ok(if negated { detection.negated() } else { detection })
}

fn modifier(name: &str, place: Place) -> Read<Named> {
    MODIFIERS.iter().find(|known| known.0 == name).copied().ok_or_else(|| {
        let near = nearest(name, MODIFIERS.iter().map(|known| known.0));
        let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        Fault { place, cause: format!("there is no modifier `{name}`{hint}") }
    })
}

/// All that one value may be.
fn modified(node: &Node, modifiers: &[Named], is_keyword: bool) -> Read<Vec<Wanted>> {
    let written = scalar(node, "a value")?;
    if node.is_null() {
        return Ok(vec![Wanted::Null]);
    }
    let mut values = match modifiers.first() {
        None => spellings(node).iter().map(|it| Form::Text(Glob::parse(it))).collect(),
        Some((_, Modifier::Regex)) => vec![Form::Text(Glob::literal(written))],
        Some(_) => vec![Form::Text(Glob::parse(written))],
    };
    for &(name, modifier) in modifiers {
        let mut changed = Vec::new();
        for value in values {
            let applied = apply(name, modifier, value);
            changed.extend(applied.map_err(|cause| Fault { place: node.place, cause })?);
            if changed.len() > MAX_VALUES {
                return fault(node.place, too_many_values());
            }
        }
        values = changed;
    }
    let is_open = is_keyword && !modifiers.iter().any(|it| matches!(it.1, Modifier::Open(..)));
    let finished = values.into_iter().map(|value| match value {
        Form::Text(glob) | Form::Bytes(glob) => Wanted::Text(glob.opened(is_open, is_open)),
        Form::Other(wanted) => wanted,
    });
    Ok(finished.collect())
}

/// The texts that equal a scalar. An event may hold a number as an integer, a float or text.
fn spellings(node: &Node) -> Vec<String> {
    let mut texts = vec![node.written().to_owned()];
    if matches!(node.kind, Kind::Scalar(_, Style::Plain))
        && let Some(number) = number(node.written())
    {
        let others = match number.as_i64() {
            Some(whole) => vec![whole.to_string(), format!("{whole}.0")],
            None => vec![number.to_string()],
        };
        texts.extend(others.into_iter().filter(|other| other != node.written()));
    }
    texts
}

fn number(text: &str) -> Option<Value> {
    let whole = match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    };
    whole.map(Value::Int).or_else(|| Value::decimal(text))
}

/// A value between two modifiers.
enum Form {
    Text(Glob),
    /// Each character stands for one byte.
    Bytes(Glob),
    Other(Wanted),
}

fn apply(name: &'static str, modifier: Modifier, value: Form) -> Result<Vec<Form>, String> {
    let literal =
        |glob: &Glob| glob.as_literal().ok_or_else(|| format!("`{name}` takes no wildcards"));
    let numeric = |glob: &Glob| {
        let text = literal(glob)?;
        number(&text).ok_or_else(|| format!("`{name}` needs a number, not `{text}`"))
    };
    let wanted = match (modifier, value) {
        (Modifier::Open(before, after), Form::Text(glob) | Form::Bytes(glob)) => {
            return Ok(vec![Form::Text(glob.opened(before, after))]);
        }
        (Modifier::Expand, Form::Text(glob)) => {
            return Ok(vec![Form::Text(glob.with_placeholders())]);
        }
        (Modifier::Windash, Form::Text(glob)) => {
            let globs = with_each_dash(&glob).ok_or_else(too_many_values)?;
            return Ok(globs.into_iter().map(Form::Text).collect());
        }
        (Modifier::Utf16 { big_endian, marked }, Form::Text(glob)) => {
            return Ok(vec![Form::Bytes(utf16(glob, big_endian, marked))]);
        }
        (Modifier::Base64 | Modifier::Base64Offset, Form::Text(glob)) => {
            return Ok(base64(literal(&glob)?.as_bytes(), modifier));
        }
        (Modifier::Base64 | Modifier::Base64Offset, Form::Bytes(glob)) => {
            let bytes: Vec<_> = literal(&glob)?.chars().map(|byte| byte as u8).collect();
            return Ok(base64(&bytes, modifier));
        }
        (Modifier::Regex, Form::Text(glob)) => Wanted::Regex(glob, String::new()),
        (Modifier::Flag(flag), Form::Other(Wanted::Regex(source, flags))) => {
            Wanted::Regex(source, flags.replace(flag, "") + flag.encode_utf8(&mut [0; 4]))
        }
        (Modifier::Expand, Form::Other(Wanted::Regex(source, flags))) => {
            Wanted::Regex(source.with_placeholders(), flags)
        }
        // A regular expression is found anywhere as it is.
        (Modifier::Open(..), Form::Other(regex @ Wanted::Regex(..))) => regex,
        (Modifier::Cidr, Form::Text(glob)) => match literal(&glob)? {
            text if parse_network(&text).is_some() => Wanted::Network(text),
            text => return Err(format!("`{text}` is not a network")),
        },
        (Modifier::FieldRef, Form::Text(glob)) => {
            Wanted::Field { name: literal(&glob)?, before: false, after: false }
        }
        (Modifier::Open(before, after), Form::Other(Wanted::Field { name, .. })) => {
            Wanted::Field { name, before, after }
        }
        (Modifier::Compare(how), Form::Text(glob)) => Wanted::Number(how, numeric(&glob)?),
        (Modifier::TimePart, Form::Text(glob)) => {
            Wanted::TimePart(name, Comparison::Equal, numeric(&glob)?)
        }
        (Modifier::Compare(how), Form::Other(Wanted::TimePart(part, _, number))) => {
            Wanted::TimePart(part, how, number)
        }
        _ => return Err(format!("`{name}` can't come at this place among the modifiers")),
    };
    Ok(vec![Form::Other(wanted)])
}

/// A dash or a slash that begins a word is one of a command's flags.
fn with_each_dash(glob: &Glob) -> Option<Vec<Glob>> {
    let is_word = |at: Option<usize>| {
        let character = at.and_then(|at| glob.0.get(at)?.character());
        character.is_some_and(|it| it.is_alphanumeric() || it == '_')
    };
    glob.multiplied(MAX_VALUES, |at, piece| {
        let is_flag = matches!(piece, Piece::Exactly('-' | '/'))
            && !is_word(at.checked_sub(1))
            && is_word(Some(at + 1));
        is_flag.then(|| DASHES.map(Glob::literal).into())
    })
}

fn utf16(glob: Glob, big_endian: bool, marked: bool) -> Glob {
    let mut pieces = Vec::new();
    for piece in marked.then_some(Piece::Exactly('\u{feff}')).into_iter().chain(glob.0) {
        let Some(character) = piece.character() else {
            pieces.push(piece);
            continue;
        };
        for unit in character.encode_utf16(&mut [0; 2]) {
            let bytes = if big_endian { unit.to_be_bytes() } else { unit.to_le_bytes() };
            pieces.extend(bytes.map(|byte| Piece::Exactly(byte.into())));
        }
    }
    Glob(pieces)
}

fn base64(bytes: &[u8], modifier: Modifier) -> Vec<Form> {
    let texts = match modifier {
        Modifier::Base64 => vec![BASE64_STANDARD.encode(bytes)],
        _ => (0..3).map(|offset| base64_within(bytes, offset)).collect(),
    };
    texts.iter().map(|text| Form::Text(Glob::literal(text))).collect()
}

/// The digits that `bytes` alone decide, when `offset` other bytes come before them.
fn base64_within(bytes: &[u8], offset: usize) -> String {
    let encoded = BASE64_STANDARD.encode([&[0; 2][..offset], bytes].concat());
    let (first, end) = ((offset * 8).div_ceil(6), (offset + bytes.len()) * 8 / 6);
    encoded.get(first..end).unwrap_or_default().into()
}
