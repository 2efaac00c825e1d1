//! What a pipeline's step does to a rule.

use std::collections::HashMap;

use regex::Regex;

use super::conditions::{Conditions, regex};
use crate::catalog::report::Place;
use crate::catalog::sigma::fault::{Read, choice, entries, fault, flag, required, scalar, scalars};
use crate::catalog::sigma::glob::{Glob, Piece};
use crate::catalog::sigma::model::{
    Detection, Header, LOGSOURCE_KEYS, Logsource, MAX_VALUES, Test, Wanted, too_many_values,
};
use crate::catalog::sigma::read::{logsource, search};
use crate::catalog::yaml::Node;

/// The values of each placeholder.
pub type Variables = HashMap<String, Vec<String>>;

type Mapping = Vec<(String, Vec<String>)>;

pub enum Transformation {
    /// With the fields that keywords are looked for in, if the mapping has a null key.
    MapFields(HashMap<String, Vec<String>>, Vec<String>),
    MapPrefixes(Mapping),
    Surround {
        prefix: String,
        suffix: String,
    },
    AddCondition {
        condition: Detection,
        is_template: bool,
    },
    ChangeLogsource(Logsource),
    FillPlaceholders {
        by_wildcard: bool,
        only: Option<Vec<String>>,
        except: Vec<String>,
    },
    ReplaceText(Regex, String),
    MapTexts(HashMap<String, Vec<String>>),
    DropTest,
    RefuseRule(String),
    RefuseTest(String),
    /// It concerns only the queries that pySigma writes.
    Nothing,
}

type Reader = fn(&Node) -> Read<Transformation>;

const TYPES: &[(&str, (&[&str], Reader))] = {
    use Transformation::*;
    &[
        ("field_name_mapping", (&["mapping"], map_fields)),
        ("field_name_prefix_mapping", (&["mapping"], |it| mapping(it).map(MapPrefixes))),
        ("field_name_prefix", (&["prefix"], |it| surround(text(it, "prefix")?, String::new()))),
        ("field_name_suffix", (&["suffix"], |it| surround(String::new(), text(it, "suffix")?))),
        ("add_condition", (&["conditions", "template", "negated", "name"], add_condition)),
        ("change_logsource", (&LOGSOURCE_KEYS, |it| logsource(Some(it)).map(ChangeLogsource))),
        ("value_placeholders", (&["include", "exclude"], |it| placeholders(it, false))),
        ("wildcard_placeholders", (&["include", "exclude"], |it| placeholders(it, true))),
        ("replace_string", (&["regex", "replacement"], replace_text)),
        ("map_string", (&["mapping"], |it| Ok(MapTexts(mapping(it)?.into_iter().collect())))),
        ("drop_detection_item", (&[], |_| Ok(DropTest))),
        ("rule_failure", (&["message"], |it| text(it, "message").map(RefuseRule))),
        ("detection_item_failure", (&["message"], |it| text(it, "message").map(RefuseTest))),
        ("set_state", (&["key", "val"], |_| Ok(Nothing))),
        ("add_field", (&["field"], |_| Ok(Nothing))),
        ("remove_field", (&["field"], |_| Ok(Nothing))),
        ("set_field", (&["fields"], |_| Ok(Nothing))),
    ]
};

fn text(step: &Node, key: &str) -> Read<String> {
    scalar(required(step, "this transformation", key)?, key).map(String::from)
}

fn mapping(step: &Node) -> Read<Mapping> {
    let mapped = entries(required(step, "this transformation", "mapping")?, "`mapping`")?;
    let entry = |(from, to): &(Node, Node)| match scalars(Some(to), "what it is mapped to")? {
        to if to.is_empty() => fault(from.place, "this is mapped to nothing"),
        to => Ok((if from.is_null() { "" } else { from.written() }.to_owned(), to)),
    };
    mapped.iter().map(entry).collect()
}

fn map_fields(step: &Node) -> Read<Transformation> {
    let mut fields: HashMap<_, _> = mapping(step)?.into_iter().collect();
    let keywords = fields.remove("").unwrap_or_default();
    Ok(Transformation::MapFields(fields, keywords))
}

fn surround(prefix: String, suffix: String) -> Read<Transformation> {
    Ok(Transformation::Surround { prefix, suffix })
}

fn add_condition(step: &Node) -> Read<Transformation> {
    let condition = search(required(step, "`add_condition`", "conditions")?)?;
    let is_negated = flag(step.get("negated"), "`negated`")?;
    Ok(Transformation::AddCondition {
        condition: if is_negated { condition.negated() } else { condition },
        is_template: flag(step.get("template"), "`template`")?,
    })
}

fn placeholders(step: &Node, by_wildcard: bool) -> Read<Transformation> {
    let names = |node| scalars(node, "a placeholder's name");
    let only = step.get("include").map(|node| names(Some(node))).transpose()?;
    Ok(Transformation::FillPlaceholders { by_wildcard, only, except: names(step.get("exclude"))? })
}

fn replace_text(step: &Node) -> Read<Transformation> {
    let found = regex(required(step, "`replace_string`", "regex")?)?;
    Ok(Transformation::ReplaceText(found, from_python(&text(step, "replacement")?)))
}

/// A replacement as the `regex` crate spells it: `\1` and `\g<name>` are groups.
fn from_python(replacement: &str) -> String {
    let (mut spelt, escaped) = (String::new(), replacement.replace('$', "$$"));
    let mut rest = escaped.as_str();
    while let Some((before, after)) = rest.split_once('\\') {
        spelt.push_str(before);
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let named = after.strip_prefix("g<").and_then(|it| it.split_once('>'));
        if let Some((group, after)) = named.or((digits > 0).then(|| after.split_at(digits))) {
            spelt.extend(["${", group, "}"]);
            rest = after;
        } else {
            spelt.push('\\');
            rest = after.strip_prefix('\\').unwrap_or(after);
        }
    }
    spelt + rest
}

impl Transformation {
    /// Also gives the keys that this type has.
    pub fn read(kind: &Node, step: &Node) -> Read<(Self, &'static [&'static str])> {
        let (keys, read) = choice(kind, "a transformation", TYPES)?;
        Ok((read(step)?, keys))
    }

    pub fn on_rule(
        &self,
        header: &Header,
        logsource: &mut Logsource,
        detection: Detection,
    ) -> Read<Detection> {
        match self {
            Self::AddCondition { condition, is_template } => {
                let fill = &mut |mut test: Test| {
                    if *is_template {
                        test = with_texts(test, |glob| vec![filled_in(glob, logsource)]);
                    }
                    Read::Ok(Some(Detection::Test(test)))
                };
                let added = condition.clone().rewrite(fill)?;
                // One level, however many are added, since every pass recurses.
                let own = match detection {
                    Detection::All(parts) => parts,
                    other => vec![other],
                };
                return Ok(Detection::All(added.into_iter().chain(own).collect()));
            }
            Self::ChangeLogsource(new) => *logsource = new.clone(),
            Self::RefuseRule(message) => return refuse(header.place, message),
            _ => {}
        }
        Ok(detection)
    }

    pub fn on_test(
        &self,
        mut test: Test,
        conditions: &Conditions,
        variables: &Variables,
    ) -> Read<Option<Detection>> {
        let (place, field) = (test.place, test.field.as_deref());
        match self {
            _ if !conditions.hold_for_values(&test) => {}
            Self::MapFields(..) | Self::MapPrefixes(_) | Self::Surround { .. } => {
                return Ok(Some(self.with_fields_renamed(test, conditions)));
            }
            _ if !conditions.hold_for_field(field) => {}
            Self::DropTest => return Ok(None),
            Self::RefuseTest(message) => return refuse(place, message),
            Self::ReplaceText(found, replacement) => {
                test = with_texts(test, |glob| vec![replaced(glob, found, replacement)]);
            }
            Self::MapTexts(mapping) => {
                test = with_texts(test, |glob| match mapping.get(&glob.to_plain()) {
                    Some(texts) => texts.iter().map(|text| Glob::parse(text)).collect(),
                    None => vec![glob],
                });
            }
            Self::FillPlaceholders { by_wildcard, only, except } => {
                let values = |name: &str, in_regex: bool| {
                    let is_listed = |names: &Vec<String>| names.iter().any(|it| it == name);
                    let read = if in_regex { Glob::literal } else { Glob::parse };
                    match by_wildcard {
                        _ if is_listed(except) || !only.as_ref().is_none_or(is_listed) => None,
                        true => Some(vec![read(if in_regex { ".*" } else { "*" })]),
                        false => Some(variables.get(name)?.iter().map(|it| read(it)).collect()),
                    }
                };
                fill_placeholders(&mut test, values)?;
            }
            _ => {}
        }
        Ok(Some(Detection::Test(test)))
    }

    /// The fields that take the place of `field`, which may be itself.
    pub fn renamed(&self, field: &str, conditions: &Conditions) -> Vec<String> {
        let renamed = match self {
            _ if !conditions.hold_for_field(Some(field)) => None,
            Self::MapFields(mapping, _) => mapping.get(field).cloned(),
            Self::MapPrefixes(mapping) => mapping.iter().find_map(|(from, to)| {
                let rest = field.strip_prefix(from)?;
                Some(to.iter().map(|prefix| format!("{prefix}{rest}")).collect())
            }),
            Self::Surround { prefix, suffix } => Some(vec![format!("{prefix}{field}{suffix}")]),
            _ => None,
        };
        renamed.unwrap_or_else(|| vec![field.into()])
    }

    fn with_fields_renamed(&self, mut test: Test, conditions: &Conditions) -> Detection {
        for wanted in std::mem::take(&mut test.wanted) {
            let Wanted::Field { name, before, after } = wanted else {
                test.wanted.push(wanted);
                continue;
            };
            let names = self.renamed(&name, conditions).into_iter();
            test.wanted.extend(names.map(|name| Wanted::Field { name, before, after }));
        }
        let mut fields = match (&test.field, self) {
            (Some(field), _) => self.renamed(field, conditions),
            (None, Self::MapFields(_, fields)) if conditions.hold_for_field(None) => fields.clone(),
            (None, _) => Vec::new(),
        };
        if fields.len() > 1 {
            let on = |field| Detection::Test(Test { field: Some(field), ..test.clone() });
            return Detection::Any(fields.into_iter().map(on).collect());
        }
        Detection::Test(Test { field: fields.pop(), ..test })
    }
}

fn refuse<T>(place: Place, message: &str) -> Read<T> {
    fault(place, format!("the pipeline refuses it: {message}"))
}

fn with_texts(mut test: Test, replace: impl Fn(Glob) -> Vec<Glob>) -> Test {
    for wanted in std::mem::take(&mut test.wanted) {
        match wanted {
            Wanted::Text(glob) => test.wanted.extend(replace(glob).into_iter().map(Wanted::Text)),
            other => test.wanted.push(other),
        }
    }
    test
}

fn replaced(glob: Glob, found: &Regex, replacement: &str) -> Glob {
    let plain = glob.to_plain();
    match Glob::from_plain(&found.replace_all(&plain, replacement)) {
        _ if !found.is_match(&plain) => glob,
        new if glob.placeholder().is_some() => new.with_placeholders(),
        new => new,
    }
}

/// With the logsource's own `$category`, `$product` and `$service`.
fn filled_in(glob: Glob, logsource: &Logsource) -> Glob {
    let parts = LOGSOURCE_KEYS.iter().zip(&logsource.0);
    Glob::from_plain(&parts.fold(glob.to_plain(), |text, (key, part)| {
        let part = part.as_deref().unwrap_or_default();
        text.replace(&format!("${{{key}}}"), part).replace(&format!("${key}"), part)
    }))
}

/// `values` is given a placeholder's name, and whether it stands in a regular expression.
fn fill_placeholders(
    test: &mut Test,
    values: impl Fn(&str, bool) -> Option<Vec<Glob>>,
) -> Read<()> {
    for wanted in std::mem::take(&mut test.wanted) {
        let (glob, flags) = match &wanted {
            Wanted::Text(glob) if glob.placeholder().is_some() => (glob, None),
            Wanted::Regex(glob, flags) => (glob, Some(flags)),
            _ => {
                test.wanted.push(wanted);
                continue;
            }
        };
        let room = MAX_VALUES.saturating_sub(test.wanted.len());
        let filled = glob.multiplied(room, |_, piece| match piece {
            Piece::Placeholder(name) => values(name, flags.is_some()),
            _ => None,
        });
        let Some(filled) = filled else { return fault(test.place, too_many_values()) };
        test.wanted.extend(filled.into_iter().map(|glob| match flags {
            Some(flags) => Wanted::Regex(glob, flags.clone()),
            None => Wanted::Text(glob),
        }));
    }
    Ok(())
}
