//! A pattern's *reach*: how far before a match's time the events that decide it can lie.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::event::{Micros, StreamId};
use crate::language::WarmUp;

use super::{PatternId, PatternPlan, Plan};

impl Plan {
    /// By pattern: its window, `FOR`, `OVER` and `SUPPRESS`, and those of the patterns that feed it.
    pub fn reaches(&self) -> Vec<Micros> {
        let mut by_stream = vec![0; self.streams.len()];
        let reach = |id: PatternId| {
            let pattern = &self.patterns[id];
            let upstream = pattern.inputs.iter().map(|input| by_stream[input.index()]).max();
            let quiet = pattern.definition.pattern.suppress.unwrap_or(0);
            let reach =
                pattern.horizon().saturating_add(quiet).saturating_add(upstream.unwrap_or(0));
            for stream in self.chained(id) {
                by_stream[stream.index()] = reach.max(by_stream[stream.index()]);
            }
            reach
        };
        (0..self.patterns.len()).map(reach).collect()
    }

    /// By pattern, how much history a warm-up reads: its reach, or less by its `WARM UP`.
    pub fn histories(&self) -> Vec<Micros> {
        let history = |(pattern, reach): (&Arc<PatternPlan>, Micros)| match pattern
            .definition
            .pattern
            .warm_up
        {
            Some(WarmUp::For(length)) => length.min(reach),
            Some(WarmUp::None) => 0,
            None => reach,
        };
        self.patterns.iter().zip(self.reaches()).map(history).collect()
    }

    /// By stream, the topics' streams that it is, or is derived from.
    pub fn sources(&self) -> Vec<BTreeSet<StreamId>> {
        let own = (0..).zip(&self.streams).map(|(id, stream)| {
            BTreeSet::from_iter((!stream.definition.fed_by_patterns).then_some(StreamId(id)))
        });
        let mut sources: Vec<_> = own.collect();
        for (id, pattern) in self.patterns.iter().enumerate() {
            for stream in self.chained(id) {
                let inputs = pattern.inputs.iter().flat_map(|input| &sources[input.index()]);
                let more: Vec<_> = inputs.copied().collect();
                sources[stream.index()].extend(more);
            }
        }
        sources
    }
}

#[cfg(test)]
mod tests {
    use crate::catalog::Catalog;
    use crate::event::SECOND;
    use crate::plan::{Plan, Rules};

    #[test]
    fn a_reach_adds_up_the_clauses_and_the_longest_chain() {
        let yaml = "patterns:
  - PATTERN each := A FROM a AS A INTO x
  - PATTERN quiet := A SEQ B FROM a AS A, b AS B WITHIN 10s SUPPRESS FOR 5s INTO x
  - PATTERN reader := X FROM x AS X WHERE COUNT(X) OVER 100s > 1 INTO y";
        let plan = Plan::new(&Catalog::from_yaml(yaml).unwrap(), Rules::default());
        let reach = |name| plan.reaches()[plan.pattern_id(name).unwrap()] / SECOND;
        assert_eq!(["each", "quiet", "reader"].map(reach), [0, 15, 115]);
    }
}
