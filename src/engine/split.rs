//! Deals the changelog records of some tasks out to another number of tasks, key by key.
//!
//! Entries are copied as they are, and nothing is processed. The old tasks' clocks differ, so each
//! key is given its own as a head start. Only the keys are held, and not their entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashSet;
use smallvec::SmallVec;

use super::context::Context;
use super::head_starts::HeadStart;
use super::journal::{
    Changes, EVENTS, HEAD_STARTS, Journal, MARKS, SEGMENT_BYTES, TOTALS, join_chunks, parse_key,
    read_clock, read_event, read_totals,
};
use super::mismatch::Ledger;
use super::placement::Placement;
use super::segments::Life;
use super::state::Mark;
use super::tables::Tables;
use crate::event::{Corrupt, Event, Micros, Reader, Ring, Value, Writer, canonical};
use crate::plan::{GroupId, Plan};

/// For a group in place, the task that reads a key's events. None for other groups.
pub type InPlace = Box<dyn Fn(GroupId, &Value, Ring) -> Option<u32>>;

pub struct Splitter {
    plan: Arc<Plan>,
    in_place: InPlace,
    /// The tasks that there were, and will be.
    tasks: (Ring, Ring),
    /// By group.
    groups: Vec<Dealt>,
    /// The old task that is being dealt out.
    source: u32,
    /// By new task.
    changes: Vec<Changes>,
    /// Keys read no table, but evaluating them needs these.
    unused: (Tables, Ledger),
}

/// What has been dealt of one group.
struct Dealt {
    /// By old task.
    reached: Vec<HeadStart>,
    keys: AHashSet<Value>,
    /// The start of the segments that are being filled, and their latest expiry.
    head: (Vec<u8>, Micros),
    /// By new task, the entries of its open segment.
    open: BTreeMap<u32, Vec<u8>>,
    journals: BTreeMap<u32, Journal>,
}

impl Splitter {
    pub fn new(plan: Arc<Plan>, in_place: InPlace, old_tasks: u32, new_tasks: u32) -> Self {
        let dealt = |_| Dealt {
            reached: vec![HeadStart { clock: Micros::MIN, cursor: None }; old_tasks as usize],
            keys: AHashSet::new(),
            head: (Vec::new(), Micros::MIN),
            open: BTreeMap::new(),
            journals: BTreeMap::new(),
        };
        Self {
            groups: plan.groups.iter().map(dealt).collect(),
            plan,
            in_place,
            tasks: (Ring::new(old_tasks), Ring::new(new_tasks)),
            source: 0,
            changes: vec![Vec::new(); new_tasks as usize],
            unused: Default::default(),
        }
    }

    /// Deals an old task's records out. `clocks` are by the id of each group.
    pub fn take_task(
        &mut self,
        task: u32,
        records: impl IntoIterator<Item = (Vec<u8>, Vec<u8>)>,
        clocks: &BTreeMap<u64, Micros>,
    ) -> Result<(), Corrupt> {
        (0..self.groups.len()).for_each(|group| self.close(group));
        self.source = task;
        let mut numbers = BTreeMap::new();
        for (number, group) in self.plan.groups.iter().enumerate() {
            let clock = clocks.get(&group.id).copied().unwrap_or(Micros::MIN);
            self.groups[number].reached[task as usize].clock = clock;
            numbers.insert(group.id, number);
        }
        let mut records = records.into_iter().peekable();
        while let Some((key, value)) = records.next() {
            let (id, chunk) = parse_key(&key).ok_or(Corrupt("a state key has an unknown form"))?;
            match (numbers.get(&id), chunk) {
                (None, _) => {}
                (Some(&group), None) => {
                    let (clock, cursor) = read_clock(&value)?;
                    let reached = &mut self.groups[group].reached[task as usize];
                    *reached = reached.clone().max(HeadStart { clock, cursor });
                }
                (Some(&group), Some((number, 0))) => {
                    let (segment, _) = join_chunks((id, number), &value, &mut records)?;
                    self.deal_segment(group, &segment)?;
                }
                (Some(_), Some(_)) => return Err(Corrupt("a chunk of a segment is missing")),
            }
        }
        Ok(())
    }

    /// Every kind of segment is a head, and then entries that each belong to a key.
    fn deal_segment(&mut self, group: GroupId, segment: &[u8]) -> Result<(), Corrupt> {
        let (plan, reader) = (Arc::clone(&self.plan), &mut Reader(segment));
        let (expires, start) = (reader.signed()?, reader.0);
        let (kind, mut inputs) = (reader.byte()?, Vec::new());
        for input in plan.groups[group].inputs.iter().filter(|_| kind == EVENTS || kind == TOTALS) {
            inputs.push((*input, reader.columns(&plan.streams[input.index()].projection)?));
        }
        self.open(group, read_since(start, reader), expires);
        while !reader.is_empty() {
            let start = reader.0;
            let keys = match kind {
                EVENTS => self.keys_of(group, &read_event(reader, &inputs)?),
                TOTALS => [read_totals(reader, &inputs)?.1].into_iter().collect(),
                MARKS => {
                    let (_name, _incarnation) = (reader.text()?, reader.unsigned()?);
                    [(reader.value()?, Mark::read(reader)?).0].into_iter().collect()
                }
                HEAD_STARTS => {
                    [(reader.value()?, HeadStart::read(reader)?).0].into_iter().collect()
                }
                _ => return Err(Corrupt("a segment has an unknown kind")),
            };
            self.deal_entry(group, keys, read_since(start, reader));
        }
        self.close(group);
        Ok(())
    }

    /// Takes an event that was on its way to the last task taken, through the shuffle.
    pub fn admit(&mut self, event: &Event) {
        let plan = Arc::clone(&self.plan);
        for (number, group) in plan.groups.iter().enumerate() {
            let Some(input) = group.inputs.iter().position(|it| *it == event.stream) else {
                continue;
            };
            let HeadStart { clock, cursor } = &self.groups[number].reached[self.source as usize];
            let is_repeat = event.time < *clock || event.time == *clock && cursor.is_some();
            let keys = self.keys_of(number, event);
            let is_shuffled = |key| (self.in_place)(number, key, self.tasks.0).is_none();
            if is_repeat || !keys.first().is_some_and(is_shuffled) {
                continue;
            }
            if self.groups[number].head.0.is_empty() {
                let mut head = vec![EVENTS];
                for input in &group.inputs {
                    Writer(&mut head).columns(&plan.streams[input.index()].projection);
                }
                self.open(number, &head, Micros::MIN);
            }
            let kept = group.stores.iter().filter_map(|store| store.retention).max().unwrap_or(0);
            let expires = &mut self.groups[number].head.1;
            *expires = event.time.saturating_add(kept).max(*expires);
            let mut entry = Vec::new();
            Writer(&mut entry).unsigned(input as u64);
            Writer(&mut entry).event(event);
            self.deal_entry(number, keys, &entry);
        }
    }

    /// The records for each new task since the last call.
    pub fn take_changes(&mut self) -> Vec<Changes> {
        self.changes.iter_mut().map(std::mem::take).collect()
    }

    /// Adds the head starts and the clocks. Returns the clock of every new task, by each group's id.
    pub fn finish(&mut self) -> BTreeMap<u64, Micros> {
        let mut clocks = BTreeMap::new();
        for group in 0..self.groups.len() {
            self.close(group);
            let (id, dealt) = (self.plan.groups[group].id, &mut self.groups[group]);
            let (reached, keys) = (dealt.reached.clone(), std::mem::take(&mut dealt.keys));
            let times = reached.iter().map(|head_start| head_start.clock);
            let clock = times.clone().min().unwrap_or(Micros::MIN);
            self.open(group, &[HEAD_STARTS], times.max().unwrap_or(clock));
            for key in keys {
                let head_start = &reached[self.owner(group, &key, self.tasks.0) as usize];
                if *head_start > (HeadStart { clock, cursor: None }) {
                    let mut entry = Vec::new();
                    Writer(&mut entry).value(&key);
                    head_start.write(&mut Writer(&mut entry));
                    self.push(group, self.owner(group, &key, self.tasks.1), &entry);
                }
            }
            self.close(group);
            for (task, journal) in &mut self.groups[group].journals {
                journal.write_clock(id, clock, None, &mut self.changes[*task as usize]);
            }
            clocks.insert(id, clock);
        }
        clocks
    }

    /// The event's key under each route. A restore drops it where no filter takes it.
    fn keys_of(&self, group: GroupId, event: &Event) -> SmallVec<[Value; 1]> {
        let context = Context { plan: &self.plan, tables: &self.unused.0, ledger: &self.unused.1 };
        let routes = self.plan.groups[group].routes.iter().filter(|it| it.stream == event.stream);
        let keys = routes.filter_map(|route| context.owned_key(&route.key, event));
        keys.map(canonical).collect()
    }

    fn owner(&self, group: GroupId, key: &Value, tasks: Ring) -> u32 {
        let shuffled =
            || Placement { task: 0, ring: tasks }.owner(&self.plan.groups[group], 0, key);
        (self.in_place)(group, key, tasks).unwrap_or_else(shuffled)
    }

    /// An event is stored for the source's keys. Its other keys need a head start too, since a
    /// restore takes it for each key that the new task owns.
    fn deal_entry(&mut self, group: GroupId, keys: SmallVec<[Value; 1]>, entry: &[u8]) {
        let own = keys.iter().filter(|key| self.owner(group, key, self.tasks.0) == self.source);
        let mut owners: SmallVec<[u32; 2]> =
            own.map(|key| self.owner(group, key, self.tasks.1)).collect();
        owners.sort_unstable();
        owners.dedup();
        owners.into_iter().for_each(|owner| self.push(group, owner, entry));
        self.groups[group].keys.extend(keys);
    }

    fn open(&mut self, group: GroupId, head: &[u8], expires: Micros) {
        self.groups[group].head = (head.into(), expires);
    }

    fn push(&mut self, group: GroupId, task: u32, entry: &[u8]) {
        let body = self.groups[group].open.entry(task).or_default();
        body.extend_from_slice(entry);
        if body.len() >= SEGMENT_BYTES {
            let body = std::mem::take(body);
            self.write(group, task, &body);
        }
    }

    fn close(&mut self, group: GroupId) {
        let open = std::mem::take(&mut self.groups[group].open).into_iter();
        open.filter(|it| !it.1.is_empty()).for_each(|(task, body)| self.write(group, task, &body));
        self.groups[group].head.0.clear();
    }

    fn write(&mut self, group: GroupId, task: u32, body: &[u8]) {
        let Dealt { head: (head, expires), journals, .. } = &mut self.groups[group];
        let (id, changes) = (self.plan.groups[group].id, &mut self.changes[task as usize]);
        journals.entry(task).or_default().write_segment(
            (id, head),
            Life::until(*expires),
            body,
            changes,
        );
    }
}

/// What `reader` has read since it stood at `start`.
fn read_since<'a>(start: &'a [u8], reader: &Reader) -> &'a [u8] {
    &start[..start.len() - reader.0.len()]
}
