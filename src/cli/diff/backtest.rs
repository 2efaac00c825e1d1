//! Backtests the running patterns and the files, and shows the matches gained and lost.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use super::Diff;
use crate::catalog::Catalog;
use crate::cli::failure::Failure;
use crate::cli::instance::now;
use crate::cli::replay::Report;
use crate::cli::tables;
use crate::engine::Match;
use crate::event::{Micros, Rfc3339, Text};
use crate::kafka::Cluster;
use crate::language::ExprKind;
use crate::offline::{Difference, Frozen, Harvest, Lines, Merge, Setup, Topics, harvest};
use crate::plan::{Plan, Rules};
use crate::runtime::Edit;

impl Diff {
    pub fn print_backtest(
        &self,
        span: &Range<Micros>,
        show: usize,
        out: &mut impl Write,
    ) -> Result<(), Failure> {
        let (running, broker) = (self.running_catalog(), Frozen::new(&self.cluster));
        let names = self.affected([&running, &self.proposed]);
        writeln!(out, "\nfrom {} to {}", Rfc3339(span.start), Rfc3339(span.end))?;
        if names.is_empty() {
            return Ok(writeln!(out, "no pattern's matches can differ")?);
        }
        let mut before = self.run(&running, &names, &broker, span)?;
        let mut after = self.run(&self.proposed, &names, &broker, span)?;
        for name in &names {
            let [was, now] =
                [&mut before, &mut after].map(|all| all.remove(name).unwrap_or_default());
            let Difference { gained, lost, altered, same } =
                Difference::between(was.matches, now.matches);
            let (more, fewer, other) = (gained.len(), lost.len(), altered.len());
            write!(out, "{name}: {more} gained, {fewer} lost, {other} altered, {same} the same")?;
            if was.withheld + now.withheld > 0 {
                write!(out, "; withheld {} before and {} after", was.withheld, now.withheld)?;
            }
            writeln!(out)?;
            let mut print = |sign, found: &Match| {
                writeln!(out, "    {sign} {} {}", Rfc3339(found.time), found.record)
            };
            gained.iter().take(show).try_for_each(|found| print('+', found))?;
            lost.iter().take(show).try_for_each(|found| print('-', found))?;
            altered
                .iter()
                .take(show)
                .try_for_each(|it| print('<', &it.0).and(print('>', &it.1)))?;
        }
        Ok(())
    }

    /// The patterns whose matches may differ: those that are edited, those whose streams or tables
    /// are, and all that read the matches of these.
    fn affected(&self, catalogs: [&Catalog; 2]) -> BTreeSet<Text> {
        let effects = self.preview.effects.iter();
        let reworded: BTreeSet<_> =
            effects.clone().filter(|it| it.edit == Edit::Reworded).map(|it| &it.name).collect();
        let mut names: BTreeSet<_> =
            effects.filter(|it| it.edit != Edit::Reworded).map(|it| it.name.clone()).collect();
        let (streams, tables) = self.redefined();
        let mut streams = BTreeSet::from_iter(streams);
        // A rewording may send the matches elsewhere.
        let [old_sinks, new_sinks] = catalogs.map(|catalog| {
            let own = catalog.patterns.iter().filter(|it| reworded.contains(&it.pattern.name));
            let sinks =
                own.flat_map(|it| it.written_streams().map(|sink| (&it.pattern.name, sink)));
            sinks.collect::<BTreeSet<_>>()
        });
        streams
            .extend(old_sinks.symmetric_difference(&new_sinks).map(|(_, sink)| Text::from(*sink)));
        let looks_up =
            |expr: &ExprKind| matches!(expr, ExprKind::Lookup(table, _) if tables.contains(table));
        loop {
            let known = streams.len();
            for each in catalogs.iter().flat_map(|catalog| &catalog.patterns) {
                let pattern = &each.pattern;
                if names.contains(&pattern.name)
                    || pattern.variables.iter().any(|variable| streams.contains(&variable.stream))
                    || !tables.is_empty() && pattern.mentions(looks_up)
                {
                    names.insert(pattern.name.clone());
                    streams.extend(each.written_streams().map(Text::from));
                }
            }
            if streams.len() == known {
                return names;
            }
        }
    }

    fn run(
        &self,
        catalog: &Catalog,
        names: &BTreeSet<Text>,
        broker: &Frozen<Cluster>,
        span: &Range<Micros>,
    ) -> Result<BTreeMap<Text, Harvest>, Failure> {
        let catalog = catalog.with_upstream_of(|name| names.contains(name));
        if catalog.patterns.is_empty() {
            return Ok(BTreeMap::new());
        }
        let (plan, tables) =
            (Arc::new(Plan::new(&catalog, Rules::default())), tables::load(&catalog)?);
        let (mut report, reach) = (Report::new(plan.clone()), (broker, self.schemas.clone()));
        let topics = Topics::open(reach, now, &catalog, &plan, &tables, span, &mut report)?;
        let setup = Setup {
            plan: plan.clone(),
            tables,
            limits: self.settings.limits.of_engine(),
            budget: self.settings.budget(),
            span: span.clone(),
            gaps: topics.gaps.clone(),
            lines: Lines::new(&plan, false),
            keys: None,
        };
        let read = topics.beginning..span.end;
        harvest(
            &setup,
            &mut Merge::new(topics, &plan, read),
            |name| names.contains(name),
            &mut report,
        )
    }
}
