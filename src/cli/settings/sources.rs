//! Merges the file, the environment and secret files into one tree, and words its errors.
//!
//! No error here quotes a value of the wrong type: it could be a secret in the wrong place.

use std::io::Read;
use std::path::Path;

use config::{ConfigError, Map, Value, ValueKind};
use serde::de::DeserializeOwned;

use crate::cli::files::decode_text;

const PREFIX: &str = "SEQUELA__";
const FILE_SUFFIX: &str = "_file";
const MAX_FILE_BYTES: u64 = 1 << 20;

type Table = Map<String, Value>;

pub fn merge<T: DeserializeOwned>(
    yaml: &str,
    folder: &Path,
    environment: impl IntoIterator<Item = (String, String)>,
) -> Result<T, String> {
    let mut root = parse(yaml)?;
    let mut variables = Vec::new();
    for (name, value) in environment {
        if let Some(path) = name.strip_prefix(PREFIX) {
            set(&mut root, &setting_path(path), value);
            variables.push(name);
        }
    }
    resolve(&mut root, "", folder)?;
    Value::new(None, root).try_deserialize().map_err(|error| describe(error, None, &variables))
}

fn parse(yaml: &str) -> Result<Table, String> {
    let mut options = serde_saphyr::Options::default();
    options.with_snippet = false;
    // A password such as `007` or `no` stays as it is written.
    options.leading_zero_numbers_as_strings = true;
    options.strict_booleans = true;
    let root: Value = serde_saphyr::from_str_with_options(yaml, options)
        .map_err(|error| format!("not valid YAML: {error}"))?;
    match root.kind {
        ValueKind::Table(table) => Ok(table),
        ValueKind::Nil => Ok(Table::new()),
        _ => Err("settings must be a YAML mapping, such as `application_id: fraud`".into()),
    }
}

pub fn read_small_file(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err("the file is larger than 1 MiB".into());
    }
    Ok(decode_text(&bytes)?.into_owned())
}

/// `KAFKA__PROPERTIES__SASL_PASSWORD` is `kafka`, `properties`, `sasl.password`.
fn setting_path(variable: &str) -> Vec<String> {
    let mut path: Vec<String> = variable.to_lowercase().split("__").map(String::from).collect();
    if let [kafka, properties, name] = path.as_mut_slice()
        && kafka == "kafka"
        && properties == "properties"
        && name != "log_level"
    {
        *name = name.replace('_', ".");
        // These are the only properties of librdkafka's own that end in `.file`.
        if !name.starts_with("sasl.oauthbearer.assertion.")
            && let Some(secret) = name.strip_suffix(".file")
        {
            *name = format!("{secret}{FILE_SUFFIX}");
        }
    }
    path
}

fn set(table: &mut Table, path: &[String], value: String) {
    match path {
        [] => {}
        [name] => {
            // Either form in the environment overrides both forms in the file.
            match name.strip_suffix(FILE_SUFFIX) {
                Some(plain) => table.remove(plain),
                None => table.remove(&format!("{name}{FILE_SUFFIX}")),
            };
            table.insert(name.clone(), Value::new(None, value));
        }
        [name, rest @ ..] => {
            let mut inner =
                table.remove(name).and_then(|v| v.into_table().ok()).unwrap_or_default();
            set(&mut inner, rest, value);
            table.insert(name.clone(), Value::new(None, inner));
        }
    }
}

/// Replaces each `name_file: PATH` by `name: CONTENTS`, and drops settings that are left empty.
fn resolve(table: &mut Table, parent: &str, folder: &Path) -> Result<(), String> {
    table.retain(|_, value| !matches!(value.kind, ValueKind::Nil));
    let files: Vec<String> =
        table.keys().filter_map(|name| name.strip_suffix(FILE_SUFFIX)).map(String::from).collect();
    for name in files {
        let setting = format!("{parent}{name}{FILE_SUFFIX}");
        let path = table.remove(&format!("{name}{FILE_SUFFIX}")).and_then(|v| v.into_string().ok());
        let path = folder.join(path.ok_or_else(|| format!("`{setting}` must be a path"))?);
        // The path is not shown: it may be the secret itself, given to the wrong setting.
        let text = read_small_file(&path)
            .map_err(|why| format!("cannot read the file that `{setting}` names: {why}"))?;
        let contents = Value::new(None, text.trim_end_matches(['\r', '\n']));
        if table.insert(name.clone(), contents).is_some() {
            return Err(format!("give `{parent}{name}` or `{setting}`, not both"));
        }
    }
    for (name, value) in table {
        match &mut value.kind {
            ValueKind::Table(inner) => resolve(inner, &format!("{parent}{name}."), folder)?,
            ValueKind::Array(list) if name == "bootstrap_servers" => {
                let servers: Vec<String> = list.iter().map(Value::to_string).collect();
                value.kind = servers.join(",").into();
            }
            // As text, 2.5 is refused where an integer is due. As a float it would be rounded.
            ValueKind::Float(number) => value.kind = number.to_string().into(),
            _ => {}
        }
    }
    Ok(())
}

fn describe(error: ConfigError, setting: Option<String>, variables: &[String]) -> String {
    let message = match error {
        ConfigError::At { error, key, .. } => return describe(*error, key.or(setting), variables),
        ConfigError::Type { expected, key, .. } => {
            return format!("`{}` must be {expected}", key.or(setting).unwrap_or_default());
        }
        ConfigError::NotFound(name) => return format!("`{name}` is required"),
        other => other.to_string(),
    };
    // serde's wording is: unknown field `a`, expected one of `b`, `c`
    let mut quoted = message.split('`').skip(1).step_by(2);
    let parent = setting.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
    match (quoted.next(), &setting) {
        (Some(name), _) if message.starts_with("unknown field") => {
            unknown(&parent, name, &quoted.collect::<Vec<_>>(), variables)
        }
        (Some(name), _) if message.starts_with("missing field") => {
            format!("`{parent}{name}` is required")
        }
        (_, Some(setting)) if message.starts_with("invalid type") => {
            let expected = message.rsplit(", expected ").next().unwrap_or_default();
            let expected = if expected.starts_with("struct") { "a mapping" } else { expected };
            format!("`{setting}` must be {expected}")
        }
        (_, Some(setting)) => format!("`{setting}`: {message}"),
        (_, None) => message,
    }
}

fn unknown(parent: &str, name: &str, known: &[&str], variables: &[String]) -> String {
    let variable = format!("{PREFIX}{}{name}", parent.replace('.', "__")).to_uppercase();
    let origin = variables
        .iter()
        .find(|given| given.starts_with(&variable))
        .map(|given| format!(" (from {given})"))
        .unwrap_or_default();
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), other);
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let help = match nearest.filter(|nearest| likeness(nearest) > 0.75) {
        _ if name.split_once('.').is_some_and(|(section, _)| known.contains(&section)) => {
            "write each part of its name as a level of the YAML".into()
        }
        Some(nearest) => format!("did you mean `{parent}{nearest}`?"),
        None if parent == "kafka." && name.contains('.') => {
            "client properties go under `kafka.properties`".into()
        }
        None => format!("the settings here are {}", known.join(", ")),
    };
    format!("unknown setting `{parent}{name}`{origin}; {help}")
}
