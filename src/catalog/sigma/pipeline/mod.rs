//! pySigma's processing pipelines, which fit rules to the events of one source.

mod conditions;
mod transformations;

use std::collections::HashMap;
use std::rc::Rc;

use super::fault::{Read, entries, fault, only_keys, required, scalar, scalars};
use super::model::{Detection, Header, Logsource, MAX_VALUES, too_many_values};
use crate::catalog::yaml::Node;
use conditions::{Conditions, Subject};
use transformations::{Transformation, Variables};

/// The last three concern only the queries that pySigma writes.
const KEYS: [&str; 7] = [
    "name",
    "priority",
    "vars",
    "transformations",
    "allowed_backends",
    "postprocessing",
    "finalizers",
];

/// The pipelines of one entry of `sigma`, as one.
#[derive(Default)]
pub struct Pipeline {
    /// By priority, and then as they are listed.
    steps: Vec<(i64, Rc<Step>)>,
    variables: Variables,
}

struct Step {
    id: Option<String>,
    conditions: Conditions,
    transformation: Transformation,
}

/// The steps that were applied to a rule. They also rename the fields of its correlations.
#[derive(Clone, Default)]
pub struct Applied(Vec<Rc<Step>>);

impl Pipeline {
    pub fn add(&mut self, document: &Node) -> Read<()> {
        only_keys(document, "a pipeline", KEYS)?;
        let priority = match document.get("priority") {
            Some(node) => match node.written().parse() {
                Ok(priority) => priority,
                Err(_) => return fault(node.place, "`priority` must be a whole number"),
            },
            None => 0,
        };
        let variables = document.get("vars").map_or(Ok(&[][..]), |it| entries(it, "`vars`"))?;
        let variables = variables.iter().map(|(name, values)| {
            Ok((name.written().to_owned(), scalars(Some(values), "a variable's value")?))
        });
        self.variables.extend(variables.collect::<Read<HashMap<_, _>>>()?);
        for node in document.get("transformations").map_or(&[][..], Node::one_or_many) {
            entries(node, "a transformation")?;
            let kind = required(node, "a transformation", "type")?;
            let (transformation, own_keys) = Transformation::read(kind, node)?;
            let keys = ["id", "type"].iter().chain(own_keys).chain(conditions::KEYS).copied();
            only_keys(node, &format!("`{}`", kind.written()), keys)?;
            let id = node.get("id").map(|id| scalar(id, "`id`").map(String::from)).transpose()?;
            let step = Step { id, conditions: Conditions::read(node)?, transformation };
            self.steps.push((priority, Rc::new(step)));
        }
        self.steps.sort_by_key(|(priority, _)| *priority);
        Ok(())
    }

    pub fn apply(
        &self,
        header: &Header,
        mut logsource: Logsource,
        mut detection: Detection,
    ) -> Read<(Detection, Applied)> {
        let (mut applied, mut ids) = (Applied::default(), Vec::new());
        for (_, step) in &self.steps {
            let subject =
                Subject { header, logsource: &logsource, detection: &detection, ids: &ids };
            if !step.conditions.hold_for_rule(&subject) {
                continue;
            }
            let Step { transformation, conditions, id } = &**step;
            detection = transformation.on_rule(header, &mut logsource, detection)?;
            let mut room = MAX_VALUES;
            let left = detection.rewrite(&mut |test| {
                let left = transformation.on_test(test, conditions, &self.variables)?;
                match room.checked_sub(left.as_ref().map_or(0, Detection::values)) {
                    Some(rest) => room = rest,
                    None => return fault(header.place, too_many_values()),
                }
                Ok(left)
            })?;
            let Some(left) = left else {
                return fault(header.place, "the pipeline drops all of its conditions");
            };
            detection = left;
            ids.extend(id.as_deref());
            applied.0.push(step.clone());
        }
        Ok((detection, applied))
    }
}

impl Applied {
    /// The fields of an event that stand for a rule's field.
    pub fn fields_for(&self, field: &str) -> Vec<String> {
        self.0.iter().fold(vec![field.to_owned()], |fields, step| {
            let renamed = |it: &String| step.transformation.renamed(it, &step.conditions);
            let mut fields: Vec<_> = fields.iter().flat_map(renamed).collect();
            let mut seen = std::collections::HashSet::new();
            fields.retain(|field| seen.insert(field.clone()));
            fields
        })
    }
}
