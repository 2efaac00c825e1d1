//! Says what the change would do to each pattern, and what that costs.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use super::Diff;
use crate::cli::failure::Failure;
use crate::cli::files::counted;
use crate::cli::instance::now;
use crate::cli::tables;
use crate::engine::Tables;
use crate::event::{Micros, Rfc3339, SECOND, Spelled, StreamId};
use crate::offline::{Probe, waiting_deadlines};
use crate::plan::{Ending, PatternId};
use crate::runtime::{Edit, Effect, InternalTopics, Takeover, Timing};

/// How much of a stream's history its topic holds.
#[derive(Clone, Copy)]
enum Held {
    NoTopic,
    All,
    /// What follows the gap, which is so long.
    Since(Micros, Micros),
}

impl Diff {
    pub fn print_effects(&self, out: &mut impl Write) -> Result<(), Failure> {
        let (id, version) = (&self.settings.application_id, self.running.deployment.edition);
        match version {
            0 => {
                writeln!(out, "`{id}` has never run, so it will read its inputs from `start_from`")?
            }
            _ => writeln!(out, "compared with version {version} of `{id}`")?,
        }
        let (streams, tables) = self.redefined();
        streams.iter().try_for_each(|name| writeln!(out, "~ stream {name}: other settings"))?;
        tables
            .iter()
            .try_for_each(|name| writeln!(out, "~ table {name}: other settings or rows"))?;

        let (plan, deadlines) = (&self.preview.plan, self.dropped_deadlines()?);
        let mut probe = Probe::new(&self.cluster, self.schemas.clone(), plan)?;
        let (sources, mut held, mut counts) = (plan.sources(), BTreeMap::new(), [0; 4]);
        for Effect { name, edit } in &self.preview.effects {
            let (kind, line, takeover) = match *edit {
                Edit::Added(takeover) => (0, format!("+ {name}: added"), Some(takeover)),
                Edit::Changed(takeover, _) => (1, format!("~ {name}: changed"), Some(takeover)),
                Edit::Reworded => (2, format!("= {name}: reworded, and keeps its state"), None),
                Edit::Removed => (3, format!("- {name}: removed"), None),
            };
            counts[kind] += 1;
            let mut notes = Vec::from_iter(takeover.filter(|_| version > 0).map(describe));
            if let (Some(Takeover::History(depth @ 1..)), Some(id)) =
                (takeover, plan.pattern_id(name))
            {
                let inputs = plan.patterns[id].inputs.iter().flat_map(|it| &sources[it.index()]);
                for stream in BTreeSet::from_iter(inputs.copied()) {
                    let held = match held.entry(stream) {
                        Entry::Occupied(known) => *known.get(),
                        Entry::Vacant(unknown) => *unknown.insert(Held::of(stream, &mut probe)?),
                    };
                    let topic = plan.streams[stream.index()].definition.topic.as_deref();
                    notes.push(held.describe(topic.unwrap_or_default(), depth));
                }
            }
            notes.extend(describe_timing(*edit));
            let dropped =
                self.running.deployment.plan.pattern_id(name).and_then(|id| deadlines.get(&id));
            notes
                .extend(dropped.map(|count| {
                    format!("drops {}", counted(*count as usize, "waiting deadline"))
                }));
            writeln!(out, "{line}")?;
            notes.iter().try_for_each(|note| writeln!(out, "    {note}"))?;
        }
        let [added, changed, reworded, removed] = counts;
        let same = self.proposed.patterns.len() - added - changed - reworded;
        let summary =
            format!("{added} added, {changed} changed, {reworded} reworded, {removed} removed");
        Ok(writeln!(out, "{summary}, {same} unchanged")?)
    }

    /// By running pattern, for those with deadlines that the change leaves to no successor. The state
    /// is read only if there are any.
    fn dropped_deadlines(&self) -> Result<BTreeMap<PatternId, u64>, Failure> {
        let running = &self.running.deployment;
        let dropped = self.preview.effects.iter().filter(|effect| {
            matches!(
                effect.edit,
                Edit::Removed | Edit::Changed(Takeover::Empty | Takeover::Stopped, _)
            )
        });
        let has_deadlines = |id: &PatternId| {
            running.plan.patterns[*id].branches.iter().any(|branch| branch.ending != Ending::Event)
        };
        let dropped = dropped.filter_map(|effect| running.plan.pattern_id(&effect.name));
        let dropped: Vec<_> = dropped.filter(has_deadlines).collect();
        if dropped.is_empty() {
            return Ok(BTreeMap::new());
        }
        // A table that is gone must not keep its patterns' removal from being shown.
        let tables = tables::load(&self.running_catalog()).unwrap_or_else(|_| Tables::default());
        let changelog = InternalTopics::of(&self.settings.application_id).changelog;
        let limits = self.settings.limits.of_engine();
        waiting_deadlines((&self.cluster, &changelog), running, (&tables, limits), &dropped)
    }
}

fn describe(takeover: Takeover) -> String {
    match takeover {
        Takeover::Stopped => "is stopped, and warms up when it is started".into(),
        Takeover::Stateless => "judges each event alone, and needs no history".into(),
        Takeover::StoredEvents => "takes over the stored events, and reads nothing again".into(),
        Takeover::History(depth) => format!("warms up on {} of history", Spelled(depth)),
        Takeover::Empty => "starts empty".into(),
    }
}

fn describe_timing(edit: Edit) -> Option<String> {
    let Edit::Changed(_, timing) = edit else { return None };
    match timing {
        Timing::Same => None,
        Timing::Shifted(shift) => {
            let way = if shift > 0 { "later" } else { "sooner" };
            Some(format!(
                "its deadlines come {} {way}, and each is judged once",
                Spelled(shift.abs())
            ))
        }
        Timing::Moved => Some(
            "warning: its matches' times move, so one near the switch may be lost or repeated"
                .into(),
        ),
    }
}

impl Held {
    fn of(stream: StreamId, probe: &mut Probe<crate::kafka::Cluster>) -> Result<Self, Failure> {
        if !probe.has_topic(stream)? {
            return Ok(Self::NoTopic);
        }
        let Some(gap) = probe.gap(stream, now())? else { return Ok(Self::All) };
        let newest = probe.newest(stream)?.unwrap_or(gap);
        Ok(Self::Since(gap, newest.saturating_sub(gap).max(0)))
    }

    fn describe(self, topic: &str, depth: Micros) -> String {
        match self {
            Self::NoTopic => format!("warning: there is no topic `{topic}`"),
            Self::Since(gap, length) if length < depth => format!(
                "warning: topic `{topic}` is whole only since {}, so matches that could be false are \
                 withheld for about {}",
                Rfc3339(gap),
                Spelled(roughly(depth - length))
            ),
            Self::All | Self::Since(..) => format!("topic `{topic}` holds all of it"),
        }
    }
}

/// Rounded up to a unit of which it has at least two.
fn roughly(length: Micros) -> Micros {
    let units = [86_400 * SECOND, 3_600 * SECOND, 60 * SECOND];
    let unit = units.into_iter().find(|unit| length >= 2 * unit).unwrap_or(SECOND);
    (length + unit - 1) / unit * unit
}
