//! The constructs that the random cases must reach.

use super::branch::{Branch, branches};
use super::model::{Pattern, Repeat};

/// Those that their spelling gives away.
const SPELLED: [&str; 48] = [
    "[i-1]",
    "HAVING",
    "DURATION",
    "SUM(",
    "COUNT(DISTINCT",
    "STDDEV",
    "TIME(",
    "BETWEEN",
    "COALESCE",
    "AS DECIMAL",
    "LOOKUP",
    "OVER",
    "FILTER",
    "EXCLUDING",
    "PARTITION BY k",
    "PARTITION BY (",
    "TUMBLING",
    "SLIDING",
    "CONSUMING",
    "SUPPRESS",
    "RESET",
    "SESSION",
    "DAYS IN",
    "?",
    "ANY(",
    "ALL(",
    "LIKE ANY",
    "LIKE ALL",
    "MEDIAN",
    "PERCENTILE",
    "_BY(",
    "LIST(DISTINCT",
    " STEP ",
    " LAST ",
    "EXCEPT",
    "KEYED BY",
    "HEADERS",
    "[-",
    "{a:",
    "DATE_TRUNC",
    "TRIM",
    "SHA256",
    "PARSE_JSON",
    "NULLIF",
    "(cidr",
    "(prefix",
    "(suffix",
    "(contains",
];

/// Each construct, and whether `pattern` uses it.
pub fn constructs(pattern: &Pattern) -> Vec<(&'static str, bool)> {
    let branches = branches(&pattern.events);
    let any = |test: &dyn Fn(&Branch, usize) -> bool| {
        branches.iter().any(|branch| branch.variables.iter().any(|&at| test(branch, at)))
    };
    // Whether a negation or a collection has no positive step before it, and none after it.
    let placed = |is_negation: bool, place: (bool, bool)| {
        any(&|branch, at| {
            let variable = pattern.variables[at];
            (if is_negation { variable.negated } else { variable.repeat.is_collection() })
                && (branch.leads(pattern, at), branch.trails(pattern, at)) == place
        })
    };
    let mut all = vec![
        ("AND", any(&|branch, _| !branch.sides.is_empty())),
        ("OR", branches.iter().filter(|it| it.skipped.is_empty()).count() > 1),
        ("a computed FOR", !pattern.waits.is_empty()),
        ("NEXT", any(&|branch, _| !branch.next.is_empty())),
        ("NOT first", placed(true, (true, false))),
        ("NOT in the middle", placed(true, (false, false))),
        ("NOT last", placed(true, (false, true))),
        ("NOT with FOR", any(&|branch, at| branch.reach(at).is_some())),
        ("A[n]", any(&|_, at| matches!(pattern.repeat(at), Repeat::Any(2..)))),
        ("a run", any(&|_, at| matches!(pattern.repeat(at), Repeat::Run(..)))),
        ("a collection alone", placed(false, (true, true))),
        ("a collection first", placed(false, (true, false))),
        ("a collection in the middle", placed(false, (false, false))),
        ("a collection last", placed(false, (false, true))),
        ("n = 0", any(&|_, at| pattern.repeat(at).range().0 == 0)),
        ("ORDER", !pattern.order.is_empty()),
        ("no SELECT", pattern.select.is_empty()),
    ];
    let text = pattern.to_string();
    all.extend(SPELLED.map(|spelling| (spelling, text.contains(spelling))));
    all
}
