//! Changes to the catalog. Each goes through the catalog topic, so every instance follows it.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::error::{Code, Error};
use super::figures;
use super::finding::Finding;
use super::handler::{Answer, Api, Call, definition, ok};
use super::proposal::{Proposal, refusal};
use crate::runtime::{Change, Refusal};

const KAFKA_PATIENCE: Duration = Duration::from_secs(20);
/// How often a pattern is checked anew because other changes came first.
const TRIES: usize = 10;

pub fn put(api: &Api, call: &Call) -> Answer {
    let text = Proposal::text_of(call)?;
    for _ in 0..TRIES {
        let deployment = api.deployment()?;
        let proposal = Proposal::check(api, &deployment, &text, Some(&call.name));
        proposal.catalog()?;
        // Based on the very version that it was checked against, or the check would prove nothing.
        let change = Change::Put { name: call.name.clone(), text: text.clone() };
        match submit(api, change, Some(deployment.version)) {
            Err(error)
                if error.code == Code::Conflict
                    && api.deployment()?.version != deployment.version =>
            {
                continue;
            }
            outcome => outcome?,
        }
        let status = if definition(&deployment, &call.name).is_ok() {
            StatusCode::OK
        } else {
            StatusCode::CREATED
        };
        let mut pattern = figures::described(api, &call.name)?;
        pattern["warnings"] = serde_json::json!(proposal.findings);
        return Ok((status, axum::Json(pattern)).into_response());
    }
    Err(Code::Conflict.because("other changes kept coming first; try again"))
}

pub fn delete(api: &Api, call: &Call) -> Answer {
    submit(api, Change::Delete(call.name.clone()), None)?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub fn stop(api: &Api, call: &Call) -> Answer {
    submit(api, Change::Stop(call.name.clone()), None)?;
    ok(figures::described(api, &call.name)?)
}

pub fn start(api: &Api, call: &Call) -> Answer {
    submit(api, Change::Start(call.name.clone()), None)?;
    ok(figures::described(api, &call.name)?)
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
