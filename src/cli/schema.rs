//! `sequela schema`: prints a JSON Schema, for editors.

use std::io::Write;
use std::process::ExitCode;

use super::failure::Failure;

const PATTERNS: &str = include_str!("../../config/schemas/patterns.schema.json");
const SETTINGS: &str = include_str!("../../config/schemas/settings.schema.json");

#[derive(clap::Args)]
pub struct Arguments {
    /// The kind of file
    #[arg(value_enum, default_value = "patterns")]
    of: Kind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Patterns,
    Settings,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let schema = match arguments.of {
        Kind::Patterns => PATTERNS,
        Kind::Settings => SETTINGS,
    };
    std::io::stdout().write_all(schema.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use serde::de::value::{Error, MapDeserializer};
    use serde::de::{Deserialize, Deserializer, Error as _, IntoDeserializer, Visitor};
    use serde_json::{Value as Json, json};

    use crate::cli::settings::Settings;

    /// Follows a path of field names, and fails with the fields of the struct that it finds there.
    struct Probe<'a>(&'a [&'a str]);

    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
            Err(Error::custom(""))
        }

        fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.visit_some(self)
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            fields: &[&str],
            visitor: V,
        ) -> Result<V::Value, Error> {
            match self.0.split_first() {
                Some((name, rest)) => {
                    visitor.visit_map(MapDeserializer::new([(*name, Probe(rest))].into_iter()))
                }
                None => Err(Error::custom(fields.join(" "))),
            }
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    impl IntoDeserializer<'_> for Probe<'_> {
        type Deserializer = Self;

        fn into_deserializer(self) -> Self {
            self
        }
    }

    fn compare(schema: &Json, path: &[&str]) {
        let fields = Settings::deserialize(Probe(path)).unwrap_err().to_string();
        let properties = schema["properties"].as_object().cloned().unwrap_or_default();
        assert_eq!(
            properties.keys().map(String::as_str).collect::<BTreeSet<_>>(),
            fields.split_whitespace().collect(),
            "config/schemas/settings.schema.json (left) and the settings differ at {path:?}"
        );
        for (name, inner) in &properties {
            compare(inner, &[path, &[name]].concat());
        }
        let lists = ["enum", "examples"].iter().filter_map(|key| schema[key].as_array()).flatten();
        for value in
            lists.chain(["default", "minimum", "maximum"].iter().filter_map(|key| schema.get(key)))
        {
            let mut file = json!({"application_id": "app"});
            *path.iter().fold(&mut file, |inner, name| &mut inner[name]) = value.clone();
            Settings::parse(&file.to_string(), Path::new(""), [])
                .unwrap_or_else(|error| panic!("{file}: {error}"));
        }
    }

    #[test]
    fn the_settings_schema_has_every_setting_and_only_values_that_are_accepted() {
        compare(&super::SETTINGS.parse().unwrap(), &[]);
    }
}
