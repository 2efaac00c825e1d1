//! Checks a pattern's text against the present catalog, without saving it.

use serde::Deserialize;
use serde_json::json;

use super::error::{Code, Error};
use super::finding::Finding;
use super::handler::{Answer, Api, Call, definition, ok};
use super::reach::Reach;
use super::{field_check, figures};
use crate::catalog::{Catalog, DefinedIn};
use crate::language;
use crate::runtime::Deployment;

/// An error that sums up the findings by the first error among them.
pub fn refusal(code: Code, findings: Vec<Finding>) -> Error {
    let first = findings.iter().find(|finding| finding.is_error());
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
    let checked = deployment.trials.try_pattern(name, text);
    let relevant =
        checked.problems.into_iter().filter(|problem| problem.is_error || problem.file == name);
    let mut findings: Vec<_> = relevant.map(|problem| Finding::of_problem(problem, name)).collect();
    let Some(catalog) = checked.catalog else { return (Err(Code::InvalidPattern), findings) };

    let files = deployment.trials.files_alone();
    let reach = Reach { settings: &api.settings, config: api.backend.service.config(), files };
    let own = catalog.patterns.iter().filter(|each| each.pattern.name == name);
    let misspelt: Vec<_> =
        own.clone().flat_map(|each| reach.misspelt(&deployment.catalog, &each.pattern)).collect();
    if !misspelt.is_empty() {
        return (Err(Code::InvalidPattern), misspelt);
    }
    let oversteps: Vec<_> = own.flat_map(|each| reach.oversteps(&catalog, &each.pattern)).collect();
    let verdict = if oversteps.is_empty() { Ok(catalog) } else { Err(Code::NotAllowed) };
    findings.splice(0..0, oversteps);
    (verdict, findings)
}

pub fn validate(api: &Api, call: &Call) -> Answer {
    let (text, deployment) = (Proposal::text_of(call)?, api.deployment()?);
    let Proposal { name, mut findings, verdict } = Proposal::check(api, &deployment, &text, None);
    let catalog = verdict.ok().map(|catalog| catalog.with_upstream(&name));
    findings.extend(catalog.iter().flat_map(|it| field_check::warnings(api, it, &name, &text)));
    let plan = catalog.map(|catalog| figures::plan_alone(&catalog, &name));
    ok(json!({
        "valid": plan.is_some(),
        "name": Some(&name).filter(|name| !name.is_empty()),
        "exists": definition(&deployment, &name).is_ok(),
        "problems": findings,
        "plan": plan,
    }))
}
