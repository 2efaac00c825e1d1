//! What the language refuses.

use std::collections::BTreeSet;

use super::branch::{Branch, Owner, Part, branches};
use super::model::{Expr, Fold, Index, Mention, Operator, Pattern, Repeat, Term, Window};

type Verdict = Result<(), &'static str>;

fn refuse_if(broken: bool, why: &'static str) -> Verdict {
    if broken { Err(why) } else { Ok(()) }
}

/// The first rule that `pattern` breaks, if any.
pub fn judge(pattern: &Pattern) -> Verdict {
    next_takes_a_variable(&pattern.events)?;
    for variable in &pattern.variables {
        let (least, most) = variable.repeat.range();
        refuse_if(least > most, "the range is empty")?;
        refuse_if(least == 0 && !variable.repeat.is_collection(), "n = 0 outside a collection")?;
    }
    let branches = branches(&pattern.events);
    for branch in &branches {
        steps(pattern, branch)?;
        collections(pattern, branch)?;
        parts(pattern, branch)?;
        waits(pattern, branch)?;
    }
    names(pattern)?;
    fewer_matches(pattern, &branches)
}

fn next_takes_a_variable(term: &Term) -> Verdict {
    let Term::Join(operator, left, right) = term else { return Ok(()) };
    let is_variable = matches!(**right, Term::One(_));
    refuse_if(*operator == Operator::Next && !is_variable, "NEXT takes one variable")?;
    next_takes_a_variable(left).and(next_takes_a_variable(right))
}

fn steps(pattern: &Pattern, branch: &Branch) -> Verdict {
    let positives: Vec<_> = branch.positives(pattern).collect();
    let needs_no_event = positives.iter().all(|&at| pattern.repeat(at).range().0 == 0);
    refuse_if(needs_no_event, "a branch needs an event")?;
    let is_bounded = matches!(positives[..], [only] if pattern.repeat(only) == Repeat::Plain)
        && branch.negations(pattern).all(|at| branch.reach(at).is_some());
    refuse_if(pattern.window.is_none() && !is_bounded, "WITHIN is missing")?;

    for side in &branch.sides {
        let ends = [side[0], side[side.len() - 1]];
        refuse_if(ends.iter().any(|&at| pattern.variables[at].negated), "NOT at an end in AND")?;
        let collects = side.iter().any(|&at| pattern.repeat(at).is_collection());
        refuse_if(collects, "a collection inside AND")?;
    }
    for &at in &branch.skipped {
        let sides = || branch.sides.iter().filter(|side| side.contains(&at));
        let own = || positives.iter().filter(|other| sides().all(|side| side.contains(other)));
        let is_between =
            own().any(|&it| branch.precedes(it, at)) && own().any(|&it| branch.precedes(at, it));
        refuse_if(!is_between, "an optional step at an end")?;
    }
    for &at in &branch.next {
        // Inside AND, the step before it must be of its own sequence.
        let sides = || branch.sides.iter().filter(|side| side.contains(&at));
        let has_start = positives.iter().any(|&before| {
            branch.precedes(before, at) && sides().all(|side| side.contains(&before))
        });
        refuse_if(!has_start, "NEXT needs a positive step before it")?;
    }
    for at in branch.negations(pattern).filter(|&at| branch.reach(at).is_some()) {
        refuse_if(pattern.has_fixed_windows(), "FOR under fixed windows")?;
        refuse_if(!branch.leads(pattern, at) && !branch.trails(pattern, at), "FOR in the middle")?;
    }
    Ok(())
}

fn collections(pattern: &Pattern, branch: &Branch) -> Verdict {
    let positives: Vec<_> = branch.positives(pattern).collect();
    for (place, &at) in positives.iter().enumerate() {
        let Repeat::Collection(least, _) = pattern.repeat(at) else { continue };
        refuse_if(branch.next.contains(&at), "a collection touches NEXT")?;
        if let Some(&after) = positives.get(place + 1) {
            refuse_if(branch.next.contains(&after), "a collection touches NEXT")?;
            refuse_if(pattern.repeat(after).is_collection(), "two collections meet")?;
        } else {
            let before = branch.steps().into_iter().take_while(|&other| other != at).last();
            let follows_not = before.is_some_and(|before| !positives.contains(&before));
            refuse_if(least == 0 && follows_not, "an optional last collection after NOT")?;
        }
    }
    Ok(())
}

fn parts(pattern: &Pattern, branch: &Branch) -> Verdict {
    for part in Part::all(pattern, branch) {
        let negated = part.named.iter().filter(|&&at| pattern.variables[at].negated).count();
        refuse_if(negated > 1, "a part names two negated variables")?;
        refuse_if(negated == 1 && !part.elements.is_empty(), "a negation names elements")?;
        refuse_if(part.elements.len() > 1, "a part names the elements of two variables")?;
        let collects =
            matches!(part.owner, Owner::Variable(at) if pattern.repeat(at).is_collection());
        refuse_if(collects && part.looks_back, "A[i-1] decides what is collected")?;
    }
    Ok(())
}

fn waits(pattern: &Pattern, branch: &Branch) -> Verdict {
    let leads = pattern.waits.keys().any(|&at| branch.has(at) && branch.leads(pattern, at));
    refuse_if(leads, "a computed FOR before the events")?;
    let forgets = pattern.consuming || pattern.reset.is_some();
    for at in branch.positives(pattern).filter(|&at| forgets && branch.leads(pattern, at)) {
        let Repeat::Collection(least, _) = pattern.repeat(at) else { continue };
        let moves = |expr: &Expr| match expr {
            Expr::Duration => true,
            Expr::Aggregate(fold, of, _) => *of == at && (*fold != Fold::Last || least == 0),
            Expr::Field(of, Index::At(_), _) => *of == at,
            _ => false,
        };
        refuse_if(
            pattern.waits.values().any(|wait| wait.any(&moves)),
            "a deadline that could move",
        )?;
    }
    Ok(())
}

fn names(pattern: &Pattern) -> Verdict {
    let items = || pattern.of_the_match();
    for (at, _) in pattern.having.iter().chain(items()).flat_map(Expr::mentions) {
        refuse_if(pattern.variables[at].negated, "HAVING or SELECT names a negated variable")?;
    }
    for (at, how) in items().flat_map(Expr::mentions) {
        let is_element = how != Mention::Summary && pattern.repeat(at) != Repeat::Plain;
        refuse_if(is_element, "SELECT names elements")?;
    }
    let is_duration = |expr: &Expr| matches!(expr, Expr::Duration);
    refuse_if(pattern.conditions.iter().any(|part| part.any(&is_duration)), "DURATION in WHERE")
}

fn fewer_matches(pattern: &Pattern, branches: &[Branch]) -> Verdict {
    if pattern.consuming {
        let slides = matches!(pattern.window, Some(Window::Sliding { .. }));
        refuse_if(slides, "CONSUMING under SLIDING")?;
        let wait = |branch: &Branch| {
            let computed = branch
                .trailing(pattern)
                .filter_map(|at| Some((pattern.waits.get(&at)?.to_string(), branch.reach(at))));
            (branch.wait(pattern), computed.collect::<BTreeSet<_>>())
        };
        let differ = branches.iter().any(|it| wait(it) != wait(&branches[0]));
        refuse_if(
            differ && !pattern.has_sessions(),
            "CONSUMING with branches that end differently",
        )?;
    }
    let Some(reset) = pattern.reset else { return Ok(()) };
    refuse_if(pattern.has_fixed_windows(), "RESET under fixed windows")?;
    refuse_if(pattern.repeat(reset) != Repeat::Plain, "RESET on a repeated variable")?;
    if !branches.iter().any(|branch| branch.has(reset)) {
        for mentions in pattern.conditions.iter().map(Expr::mentions) {
            let own = mentions.iter().filter(|(at, _)| *at == reset).count();
            refuse_if(own > 0 && own < mentions.len(), "a part of RESET names another variable")?;
        }
    }
    Ok(())
}
