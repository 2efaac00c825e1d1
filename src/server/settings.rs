//! The `http` section of the settings.

use std::fmt;

use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// `host:port`. Port 0 takes any free one.
    pub listen: String,
    pub token: Option<Token>,
    /// Refuses every request that would change a pattern.
    pub read_only: bool,
    /// The topics that patterns sent through the API may read. None for those of the files.
    pub read_topics: Option<Names>,
    /// Likewise for the topics that they may write.
    pub write_topics: Option<Names>,
    /// The `Host` names to answer to, besides `localhost` and IP addresses.
    pub allowed_hosts: Names,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:9464".into(),
            token: None,
            read_only: false,
            read_topics: None,
            write_topics: None,
            allowed_hosts: Names::default(),
        }
    }
}

/// The API's bearer token.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Token(String);

impl Token {
    /// Takes a time that depends on the length of `offered` alone.
    pub fn admits(&self, offered: &[u8]) -> bool {
        let own = self.0.as_bytes();
        let differences = (offered.iter().zip(own.iter().cycle()))
            .fold(0, |differences, (a, b)| std::hint::black_box(differences | (a ^ b)));
        (differences == 0) & (offered.len() == own.len())
    }
}

impl TryFrom<String> for Token {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // A token from a file or a Secret often ends in a line break, which no header can carry.
        match text.trim() {
            "" => Err("the token is empty"),
            token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Self(token.into())),
            _ => Err("the token travels in a header, so it must be ASCII without spaces"),
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

/// Names in which `*` stands for any run of characters. Given as a list, or as one text with
/// commas, which is all that an environment variable can hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names(pub Vec<String>);

impl Names {
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|wildcard| fits(wildcard, name))
    }
}

fn fits(wildcard: &str, name: &str) -> bool {
    let Some((head, rest)) = wildcard.split_once('*') else { return wildcard == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(head).and_then(|name| name.strip_suffix(tail));
    between
        .and_then(|name| {
            middle.split('*').try_fold(name, |name, part| Some(name.split_once(part)?.1))
        })
        .is_some()
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a list of names, or names with commas between")]
        enum Given {
            List(Vec<String>),
            Text(String),
        }
        Ok(Self(match Given::deserialize(deserializer)? {
            Given::List(names) => names,
            Given::Text(text) => {
                text.split(',').map(str::trim).filter(|n| !n.is_empty()).map(Into::into).collect()
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_token_is_admitted() {
        let token = Token::try_from("sesame\n".to_string()).unwrap();
        assert!(token.admits(b"sesame"));
        for wrong in ["", "s", "sesam", "sesamE", "sesamesesame", "sesame "] {
            assert!(!token.admits(wrong.as_bytes()), "{wrong}");
        }
        assert_eq!(format!("{token:?}"), "<hidden>");
        assert!(Token::try_from(" ".to_string()).is_err());
    }

    #[test]
    fn a_star_stands_for_any_run_of_characters() {
        for (wildcard, name, expected) in [
            ("alerts", "alerts", true),
            ("alerts", "alerts2", false),
            ("alerts.*", "alerts.eu", true),
            ("alerts.*", "alerts", false),
            ("*", "", true),
            ("a*a", "a", false),
            ("a*b*c", "a-b-c", true),
            ("a*b*c", "a-c", false),
        ] {
            assert_eq!(fits(wildcard, name), expected, "{wildcard} on {name}");
        }
    }

    #[test]
    fn names_come_as_a_list_or_with_commas() {
        let names = |json| serde_json::from_str::<Names>(json).unwrap().0;
        assert_eq!(names(r#"["a", "b"]"#), ["a", "b"]);
        assert_eq!(names(r#""a, b,""#), ["a", "b"]);
    }
}
