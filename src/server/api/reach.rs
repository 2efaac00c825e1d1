//! Which topics a pattern sent through the API may read and write.

use std::collections::BTreeSet;

use ahash::AHashMap;

use super::finding::Finding;
use crate::catalog::{Catalog, DefinedIn, TableSource};
use crate::event::Text;
use crate::language::{ExprKind, Pattern, Sink, Span, nearest};
use crate::runtime::{Config, InternalTopics};
use crate::server::settings::{Names, Settings};

pub struct Reach<'a> {
    pub settings: &'a Settings,
    pub config: &'a Config,
    /// The catalog of the files alone.
    pub files: &'a Catalog,
}

impl Reach<'_> {
    /// Where `pattern`, as part of `catalog`, oversteps.
    pub fn oversteps(&self, catalog: &Catalog, pattern: &Pattern) -> Vec<Finding> {
        let of_files = self.topics_of_files();
        let mut findings = Vec::new();
        let mut check = |topic: &Text, span, verb, allowed: &Option<Names>, by_default| {
            let help = if self.is_reserved(topic, verb) {
                "it is one of Kafka's or sequela's own topics".into()
            } else if allowed.as_ref().map_or(by_default, |names| names.contains(topic)) {
                return;
            } else if allowed.is_some() {
                format!("add it to the setting `http.{verb}_topics`")
            } else {
                format!("declare it in a pattern file, or set `http.{verb}_topics`")
            };
            let message =
                format!("a pattern sent through the API may not {verb} the topic `{topic}`");
            findings.push(Finding::error(span, message, help));
        };
        for variable in &pattern.variables {
            if let Some(topic) =
                catalog.streams.get(&variable.stream).and_then(|s| s.topic.as_ref())
            {
                check(
                    topic,
                    variable.stream_span,
                    "read",
                    &self.settings.read_topics,
                    of_files.contains(topic),
                );
            }
        }
        for (table, span) in lookups(pattern) {
            if let Some(TableSource::Topic(topic, _)) = catalog.tables.get(table).map(|t| &t.source)
            {
                check(topic, span, "read", &self.settings.read_topics, true);
            }
        }
        for (sink, span) in &pattern.sinks {
            if let Some(topic) = catalog.topic_of(sink) {
                check(topic, *span, "write", &self.settings.write_topics, of_files.contains(topic));
            }
        }
        findings.extend(self.disturbance(catalog, pattern));
        findings
    }

    /// The streams of `pattern` that are out of reach, not in the `running` catalog, and spelt almost
    /// like one that is. To call that a matter of permission would mislead.
    pub fn misspelt(&self, running: &Catalog, pattern: &Pattern) -> Vec<Finding> {
        let read = pattern
            .variables
            .iter()
            .map(|it| (&it.stream, it.stream_span, &self.settings.read_topics));
        let written = pattern.sinks.iter().filter_map(|(sink, span)| match sink {
            Sink::Stream(name) => Some((name, *span, &self.settings.write_topics)),
            _ => None,
        });
        let unknown = read.chain(written).filter(|(name, _, allowed)| {
            !running.streams.contains_key(*name)
                && !allowed.as_ref().is_some_and(|names| names.contains(name))
                && !self.topics_of_files().contains(name)
        });
        let slips = unknown.filter_map(|(name, span, _)| {
            let meant = nearest(name, running.streams.keys().map(Text::as_str))?;
            let help = format!("did you mean `{meant}`?");
            Some(Finding::error(span, format!("there is no stream `{name}`"), help))
        });
        slips.collect()
    }

    fn topics_of_files(&self) -> BTreeSet<&Text> {
        let declared = self.files.streams.values().filter_map(|stream| stream.topic.as_ref());
        let sinks = self.files.patterns.iter().flat_map(|each| &each.pattern.sinks);
        declared.chain(sinks.filter_map(|(sink, _)| self.files.topic_of(sink))).collect()
    }

    fn is_reserved(&self, topic: &str, verb: &str) -> bool {
        let internal = InternalTopics::of(&self.config.application_id);
        topic.starts_with("__")
            || internal.with_purposes(self.config.tasks).iter().any(|(name, _)| *name == topic)
            || (verb == "write" && self.config.dead_letter_topic == topic)
    }

    /// A pattern can change a stream for all its readers: by writing to it, which ends the reading
    /// of its topic, or by naming its time field. The files' patterns are safe from that.
    fn disturbance(&self, catalog: &Catalog, pattern: &Pattern) -> Option<Finding> {
        for (sink, span) in &pattern.sinks {
            let Sink::Stream(name) = sink else { continue };
            let reads_it = |reader: &Pattern| reader.variables.iter().any(|v| v.stream == *name);
            let is_input =
                self.files.streams.get(name).is_some_and(|stream| !stream.fed_by_patterns);
            if is_input && self.files.patterns.iter().any(|each| reads_it(&each.pattern)) {
                let message = format!(
                    "`{name}` is an input of the files' patterns, which would lose its topic"
                );
                return Some(Finding::error(*span, message, "write to another stream"));
            }
        }
        let (_, span) = pattern.time_field.as_ref()?;
        let before: AHashMap<_, _> =
            self.files.patterns.iter().map(|each| (&each.pattern.name, each.meaning)).collect();
        let changed = (catalog.patterns.iter().filter(|each| each.defined_in != DefinedIn::Api))
            .find(|each| before.get(&each.pattern.name) != Some(&each.meaning))?;
        let message =
            format!("this would change the time of a stream that `{}` reads", changed.pattern.name);
        Some(Finding::error(*span, message, "write the window without brackets"))
    }
}

fn lookups(pattern: &Pattern) -> Vec<(&Text, Span)> {
    let mut found = Vec::new();
    for expression in pattern.expressions() {
        expression.walk(&mut |part| {
            if let ExprKind::Lookup(table, _) = &part.kind {
                found.push((table, part.span));
            }
        });
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Source, Sources};

    const FILES: &str = "
streams: {logins: {topic: auth.logins}, spare: {}}
tables: {limits: {topic: customer-limits, key: id}}
patterns: ['PATTERN first := L FROM logins AS L INTO alerts']";

    fn check(settings: &str, clauses: &str, expected: &[&str]) {
        let mut sources = Sources::of_file("patterns.yaml", FILES);
        let files = Catalog::build(&sources).into_result().unwrap();
        sources.patterns.push(Source::new("p", format!("PATTERN p := A {clauses}")));
        let catalog = Catalog::build(&sources).into_result().unwrap();
        let pattern =
            &catalog.patterns.iter().find(|each| each.pattern.name == "p").unwrap().pattern;
        let (settings, config) =
            (&serde_saphyr::from_str(settings).unwrap(), &Config::new("app", "one"));
        let findings = Reach { settings, config, files: &files }.oversteps(&catalog, pattern);
        let prefix = "a pattern sent through the API may not ";
        let messages: Vec<_> =
            findings.iter().map(|each| each.message.trim_start_matches(prefix)).collect();
        assert_eq!(messages, expected, "{clauses}");
    }

    #[test]
    fn by_default_only_the_topics_of_the_files_are_in_reach() {
        check(
            "{}",
            "FROM logins AS A WHERE LOOKUP(limits, A.id).cap > 1 INTO alerts, spare, PRINT",
            &[],
        );
        check("{}", "FROM salaries AS A INTO alerts", &["read the topic `salaries`"]);
        check("{}", "FROM logins AS A INTO orders", &["write the topic `orders`"]);
        check("{}", "FROM logins AS A INTO KAFKA(topic orders)", &["write the topic `orders`"]);
    }

    #[test]
    fn the_settings_name_topics_and_replace_the_default() {
        let settings = "{read_topics: ['auth.*'], write_topics: ['api.*']}";
        check(settings, "FROM logins AS A INTO api.out, KAFKA(topic api.more)", &[]);
        check(
            settings,
            "FROM spare AS A INTO alerts",
            &["read the topic `spare`", "write the topic `alerts`"],
        );
        let lookup = "FROM logins AS A SELECT LOOKUP(limits, A.id) AS row INTO PRINT";
        check(settings, lookup, &["read the topic `customer-limits`"]);
    }

    #[test]
    fn internal_topics_are_never_in_reach() {
        let all = "{read_topics: '*', write_topics: '*'}";
        check(all, "FROM app-changelog AS A INTO PRINT", &["read the topic `app-changelog`"]);
        check(
            all,
            "FROM __consumer_offsets AS A INTO PRINT",
            &["read the topic `__consumer_offsets`"],
        );
        check(
            all,
            "FROM logins AS A INTO KAFKA(topic app-catalog)",
            &["write the topic `app-catalog`"],
        );
        check(
            all,
            "FROM logins AS A INTO app-dead-letters",
            &["write the topic `app-dead-letters`"],
        );
        check(all, "FROM app-dead-letters AS A INTO PRINT", &[]);
    }

    #[test]
    fn the_files_patterns_keep_their_input() {
        let lost = "`logins` is an input of the files' patterns, which would lose its topic";
        check("{}", "FROM spare AS A INTO logins", &[lost]);
        check("{}", "FROM spare AS A INTO KAFKA(topic auth.logins)", &[lost]);
        let retimed = "FROM logins AS A WITHIN INTERVAL [ts, INTERVAL 1 MINUTE] INTO PRINT";
        check("{}", retimed, &["this would change the time of a stream that `first` reads"]);
    }
}
