//! Results as JUnit XML: a suite for each file.

use std::time::Duration;

use super::verdict::Verdict;

pub fn report(verdicts: &[Verdict]) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    xml += &format!("<testsuites name=\"sequela\" {}>\n", totals(verdicts));
    for suite in verdicts.chunk_by(|a, b| a.file == b.file) {
        let file = escape(&suite[0].file);
        xml += &format!("  <testsuite name=\"{file}\" {}>\n", totals(suite));
        for verdict in suite {
            let (name, line, seconds) =
                (escape(&verdict.name), verdict.line, verdict.took.as_secs_f64());
            xml += &format!(
                "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" line=\"{line}\" time=\"{seconds:.3}\""
            );
            let details = escape(&verdict.details().collect::<Vec<_>>().join("\n"));
            xml += &match details.lines().next() {
                None => "/>\n".into(),
                Some(_) if verdict.passed() => {
                    format!(">\n      <system-out>{details}</system-out>\n    </testcase>\n")
                }
                Some(message) => {
                    format!(
                        ">\n      <failure message=\"{message}\">{details}</failure>\n    </testcase>\n"
                    )
                }
            };
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn totals(verdicts: &[Verdict]) -> String {
    let failures = verdicts.iter().filter(|verdict| !verdict.passed()).count();
    let seconds = verdicts.iter().map(|verdict| verdict.took).sum::<Duration>().as_secs_f64();
    format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"0\" time=\"{seconds:.3}\"",
        verdicts.len()
    )
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\n' | '\t' => escaped.push(character),
            // XML has no way at all to write these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.extend(character.escape_unicode()),
            _ => escaped.push(character),
        }
    }
    escaped
}
