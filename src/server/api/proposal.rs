//! Checks a pattern's text against the present catalog, without saving it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::{Code, Error};
use super::reach::Reach;
use super::{Answer, Api, Call, definition, figures, ok};
use crate::catalog::{Catalog, DefinedIn, Problem, Source, Sources};
use crate::language::{self, Diagnostic, Span};
use crate::runtime::Deployment;

/// An error or a warning about a proposed text.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    severity: &'static str,
    pub message: String,
    help: Option<String>,
    /// None when the place is in another pattern or a file.
    span: Option<Bytes>,
    line: Option<usize>,
    column: Option<usize>,
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Bytes {
    start: usize,
    end: usize,
}

impl Finding {
    pub fn error(span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Diagnostic::error(span, message).help(help).into()
    }

    fn new(is_error: bool, message: String, help: Option<String>, span: Option<Bytes>) -> Self {
        let severity = if is_error { "error" } else { "warning" };
        Self { severity, message, help, span, line: None, column: None }
    }

    /// `name` is the pattern whose text the caller has before them.
    pub fn of_problem(problem: Problem, name: &str) -> Self {
        let Problem { is_error, message, help, file, line, span, .. } = problem;
        match file == name {
            true => {
                Self::new(is_error, message, help, Some(Bytes { start: span.start, end: span.end }))
            }
            false => Self::new(is_error, format!("in {file}, line {line}: {message}"), help, None),
        }
    }

    fn locate(&mut self, text: &str) {
        let Some(before) = self.span.and_then(|span| text.get(..span.start)) else { return };
        self.line = Some(before.split('\n').count());
        self.column = before.rsplit('\n').next().map(|line| line.chars().count() + 1);
    }
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        let span =
            Bytes { start: diagnostic.span.start as usize, end: diagnostic.span.end as usize };
        Self::new(diagnostic.is_error(), diagnostic.message, diagnostic.help, Some(span))
    }
}

/// An error that sums up the findings by the first error among them.
pub fn refusal(code: Code, findings: Vec<Finding>) -> Error {
    let first = findings.iter().find(|finding| finding.severity == "error");
    let message = first.map_or_else(String::new, |finding| match &finding.help {
        Some(help) => format!("{}; {help}", finding.message),
        None => finding.message.clone(),
    });
    Error { code, message, problems: findings }
}

pub struct Proposal {
    /// Empty if the text can't be parsed.
    pub name: String,
    pub findings: Vec<Finding>,
    /// The catalog as it would be, or why it may not be.
    verdict: Result<Catalog, Code>,
}

impl Proposal {
    pub fn text_of(call: &Call) -> Result<String, Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Body {
            text: String,
        }
        Ok(call.json::<Body>(r#"{"text": "PATTERN ..."}"#)?.text)
    }

    /// `address` is the name that the text must have, if the request gave one.
    pub fn check(api: &Api, deployment: &Deployment, text: &str, address: Option<&str>) -> Self {
        let parsed = language::parse(text);
        let name = parsed.pattern.as_ref().map_or("", |pattern| &pattern.name).to_string();
        let (verdict, mut findings) = match &parsed.pattern {
            None => (
                Err(Code::InvalidPattern),
                parsed.diagnostics.into_iter().map(Into::into).collect(),
            ),
            Some(pattern) => match misnamed(deployment, pattern, address) {
                Some((code, finding)) => (Err(code), vec![finding]),
                None => fit_in(api, deployment, &name, text),
            },
        };
        findings.iter_mut().for_each(|finding| finding.locate(text));
        Self { name, findings, verdict }
    }

    pub fn catalog(&self) -> Result<&Catalog, Error> {
        self.verdict.as_ref().map_err(|code| refusal(*code, self.findings.clone()))
    }
}

fn misnamed(
    deployment: &Deployment,
    pattern: &language::Pattern,
    address: Option<&str>,
) -> Option<(Code, Finding)> {
    let (name, span) = (&pattern.name, pattern.name_span);
    if let Some(address) = address.filter(|address| name != address) {
        let message = format!("the text names `{name}`, but the address names `{address}`");
        return Some((Code::InvalidPattern, Finding::error(span, message, "use one name in both")));
    }
    definition(deployment, name).ok().filter(|known| known.defined_in != DefinedIn::Api)?;
    let message = format!("`{name}` belongs to the pattern files");
    Some((Code::Conflict, Finding::error(span, message, "change it there, or choose another name")))
}

fn fit_in(
    api: &Api,
    deployment: &Deployment,
    name: &str,
    text: &str,
) -> (Result<Catalog, Code>, Vec<Finding>) {
    let mut sources = Sources::clone(&deployment.sources);
    sources.patterns.retain(|source| source.name != name);
    sources.patterns.push(Source::new(name, Arc::from(text)));
    let checked = deployment.catalog.rebuild(&sources);
    let relevant =
        checked.problems.into_iter().filter(|problem| problem.is_error || problem.file == name);
    let mut findings: Vec<_> = relevant.map(|problem| Finding::of_problem(problem, name)).collect();
    let Some(catalog) = checked.catalog else { return (Err(Code::InvalidPattern), findings) };

    sources.patterns.clear();
    let files = deployment.catalog.rebuild(&sources).catalog.unwrap_or_default();
    let reach =
        Reach { settings: &api.settings, config: api.backend.service.config(), files: &files };
    let own = catalog.patterns.iter().filter(|each| each.pattern.name == name);
    let oversteps: Vec<_> = own.flat_map(|each| reach.oversteps(&catalog, &each.pattern)).collect();
    let verdict = if oversteps.is_empty() { Ok(catalog) } else { Err(Code::NotAllowed) };
    findings.splice(0..0, oversteps);
    (verdict, findings)
}

pub fn validate(api: &Api, call: &Call) -> Answer {
    let (text, deployment) = (Proposal::text_of(call)?, api.deployment()?);
    let Proposal { name, findings, verdict } = Proposal::check(api, &deployment, &text, None);
    let plan =
        verdict.ok().map(|catalog| figures::plan_alone(&catalog.with_upstream(&name), &name));
    ok(json!({
        "valid": plan.is_some(),
        "name": Some(&name).filter(|name| !name.is_empty()),
        "exists": definition(&deployment, &name).is_ok(),
        "problems": findings,
        "plan": plan,
    }))
}
