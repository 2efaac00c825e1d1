//! Changes to the catalog. Each goes through the catalog topic, so every instance follows it.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::error::{Code, Error};
use super::figures;
use super::finding::Finding;
use super::handler::{Answer, Api, Call, definition};
use super::proposal::{Proposal, refusal};
use crate::runtime::{Change, Deployment, Refusal};

const KAFKA_PATIENCE: Duration = Duration::from_secs(20);
/// How often a pattern is checked anew because other changes came first.
const TRIES: usize = 10;

pub fn put(api: &Api, call: &Call) -> Answer {
    let text = Proposal::text_of(call)?;
    let change = Change::Put { name: call.name.clone(), text: text.clone() };
    let (status, warnings) = submit_checked(api, call, &change, |deployment| {
        let proposal = Proposal::check(api, deployment, &text, Some(&call.name));
        proposal.catalog()?;
        let existed = definition(deployment, &call.name).is_ok();
        Ok((if existed { StatusCode::OK } else { StatusCode::CREATED }, proposal.findings))
    })?;
    let mut pattern = figures::described(api, &call.name)?;
    pattern["warnings"] = serde_json::json!(warnings);
    Ok((status, figures::tagged(pattern)).into_response())
}

pub fn delete(api: &Api, call: &Call) -> Answer {
    submit_plain(api, call, Change::Delete(call.name.clone()))?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub fn stop(api: &Api, call: &Call) -> Answer {
    submit_plain(api, call, Change::Stop(call.name.clone()))?;
    figures::one(api, call)
}

pub fn start(api: &Api, call: &Call) -> Answer {
    submit_plain(api, call, Change::Start(call.name.clone()))?;
    figures::one(api, call)
}

fn submit_plain(api: &Api, call: &Call, change: Change) -> Result<(), Error> {
    match call.precondition.is_given() {
        true => submit_checked(api, call, &change, |_| Ok(())),
        false => submit(api, change, None),
    }
}

/// The change is based on the very version that it was checked against, or the checks would prove
/// nothing.
fn submit_checked<T>(
    api: &Api,
    call: &Call,
    change: &Change,
    check: impl Fn(&Deployment) -> Result<T, Error>,
) -> Result<T, Error> {
    for _ in 0..TRIES {
        let deployment = api.deployment()?;
        let current = definition(&deployment, &call.name).ok();
        call.precondition.check(&call.name, current.map(|it| &**it))?;
        let checked = check(&deployment)?;
        match submit(api, change.clone(), Some(deployment.edition)) {
            Err(error)
                if error.code == Code::Conflict
                    && api.deployment()?.edition != deployment.edition => {}
            Err(error) if error.code == Code::Conflict => return Err(held_up(api).unwrap_or(error)),
            outcome => return outcome.map(|()| checked),
        }
    }
    Err(Code::Conflict.because("other changes kept coming first; try again"))
}

/// Nothing can be checked against a catalog version that doesn't run yet.
fn held_up(api: &Api) -> Option<Error> {
    let status = api.backend.service.status();
    let awaited = status.change_waits_for.as_ref()?;
    let why = format!("an earlier change waits for {awaited}; try again once it runs, or undo it");
    Some(Code::Conflict.because(why))
}

fn submit(api: &Api, change: Change, based_on: Option<u64>) -> Result<(), Error> {
    let (verb, name) = match &change {
        Change::Put { name, .. } => ("saved", name.clone()),
        Change::Delete(name) => ("deleted", name.clone()),
        Change::Stop(name) => ("stopped", name.clone()),
        Change::Start(name) => ("started", name.clone()),
    };
    match api.backend.service.submit(change, based_on, KAFKA_PATIENCE) {
        Ok(version) => {
            tracing::info!(pattern = ?name, version, "a pattern was {verb} through the API");
            Ok(())
        }
        Err(unknown @ Refusal::Unknown(_)) => Err(Code::NotFound.because(unknown.to_string())),
        Err(Refusal::Conflict(message)) => Err(Code::Conflict.because(message)),
        Err(Refusal::Unavailable(message)) => Err(Code::Unavailable.because(message)),
        Err(Refusal::Invalid(problems)) => {
            let findings =
                problems.0.into_iter().map(|problem| Finding::of_problem(problem, &name));
            Err(refusal(Code::InvalidPattern, findings.collect()))
        }
    }
}
