//! The logical plan: each construct as its relational operator, in written order.

use crate::language::{self, Owner, Role};
use crate::plan::pattern::{Branch, PatternPlan};

use super::{Node, finish, list, position, repetition};

pub fn describe(plan: &PatternPlan) -> Node {
    let written = plan.definition.pattern.branches.iter().zip(&plan.branches);
    finish(
        plan,
        written.filter_map(|(written, planned)| branch(plan, written, planned)).collect(),
        None,
    )
}

fn branch(plan: &PatternPlan, written: &language::Branch, planned: &Branch) -> Option<Node> {
    let pattern = &plan.definition.pattern;
    let parts = |owner: Owner, wanted: &dyn Fn(u64) -> bool| -> Vec<String> {
        let owned = written.parts.iter().filter(|(_, other)| *other == owner);
        let parts = owned.map(|(part, _)| &pattern.parts[*part]);
        parts.filter(|part| wanted(part.variables())).map(|part| part.show(pattern)).collect()
    };
    let mut order: Vec<_> = planned.variables.iter().enumerate().collect();
    order.sort_by_key(|(_, variable)| variable.is_negated());

    let (mut tree, mut bound) = (None, 0);
    for (index, variable) in order {
        let declared = &pattern.variables[variable.id];
        let (owner, alone) = (Owner::Variable(variable.id), 1 << variable.id);
        let source = format!("{} AS {}", declared.stream, declared.name);
        let mut node = Node::new("Source", vec![source], Vec::new());
        let filter = parts(owner, &|named| named == alone);
        if !filter.is_empty() {
            node = node.then("Filter", filter);
        }
        if !declared.key.is_empty() {
            node =
                node.then("Key by", vec![list(declared.key.iter().map(|key| key.show(pattern)))]);
        }
        let mut detail = position(plan, planned, index, bound);
        if let Some((operator, how)) = repetition(variable.repeat, &declared.name) {
            node = node.then(operator, vec![how, detail[1].clone()]);
        }
        let joining = parts(owner, &|named| named != alone);
        tree = Some(match tree {
            None if joining.is_empty() => node,
            None => node.then("Filter", joining),
            Some(left) => {
                detail.extend(joining);
                let operator = match variable.role {
                    Role::Positive => "Window join",
                    Role::Next => "First-match join",
                    Role::Negated { .. } => "Anti join",
                };
                Node::new(operator, detail, vec![left, node])
            }
        });
        bound |= 1 << index;
    }
    let tests = parts(Owner::Match, &|_| true);
    if tests.is_empty() { tree } else { tree.map(|tree| tree.then("Filter", tests)) }
}
