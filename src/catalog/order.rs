//! Puts each pattern after those whose matches it reads, and refuses cycles.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ahash::AHashMap;

use super::draft::Draft;
use super::report::Report;
use crate::event::Text;

/// Keeps the written order as far as it can. Patterns in or below a cycle come last.
pub fn upstream_first(drafts: Vec<Draft>, report: &mut Report) -> Vec<Draft> {
    let mut writers_left: AHashMap<&Text, usize> = AHashMap::new();
    for (name, _) in drafts.iter().flat_map(Draft::writes) {
        *writers_left.entry(name).or_default() += 1;
    }
    let mut readers: AHashMap<&Text, Vec<usize>> = AHashMap::new();
    let mut inputs_left = vec![0; drafts.len()];
    for (index, draft) in drafts.iter().enumerate() {
        for (name, _) in draft.reads().filter(|(name, _)| writers_left.contains_key(name)) {
            readers.entry(name).or_default().push(index);
            inputs_left[index] += 1;
        }
    }
    let mut ready: BinaryHeap<_> =
        (0..drafts.len()).filter(|&index| inputs_left[index] == 0).map(Reverse).collect();
    let mut ranks = vec![usize::MAX; drafts.len()];
    let mut placed = 0;
    while let Some(Reverse(index)) = ready.pop() {
        ranks[index] = placed;
        placed += 1;
        for (name, _) in drafts[index].writes() {
            if *writers_left.entry(name).and_modify(|left| *left -= 1).or_default() > 0 {
                continue;
            }
            for reader in readers.remove(name).unwrap_or_default() {
                inputs_left[reader] -= 1;
                ready.extend((inputs_left[reader] == 0).then_some(Reverse(reader)));
            }
        }
    }
    let stuck = drafts.iter().zip(&ranks).filter(|(_, rank)| **rank == usize::MAX);
    report_cycles(&stuck.map(|(draft, _)| draft).collect::<Vec<_>>(), report);
    let mut ranked: Vec<_> = ranks.into_iter().zip(drafts).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, draft)| draft).collect()
}

/// Every stuck pattern reads another one, so a walk upstream from any of them ends in a cycle.
fn report_cycles(stuck: &[&Draft], report: &mut Report) {
    const MAX_SHOWN: usize = 10;
    let mut writer = AHashMap::new();
    for (index, draft) in stuck.iter().enumerate() {
        writer.extend(draft.writes().map(|(name, _)| (name, index)));
    }
    let mut visited = vec![false; stuck.len()];
    for start in 0..stuck.len() {
        let (mut walk, mut index) = (Vec::new(), start);
        while !std::mem::replace(&mut visited[index], true) {
            let input = stuck[index].reads().find(|(name, _)| writer.contains_key(name));
            let Some((stream, span)) = input else { return };
            walk.push((index, stream, span));
            index = writer[stream];
        }
        let Some(entry) = walk.iter().position(|(visited, ..)| *visited == index) else { continue };
        let (cycle, (_, stream, span)) = (&walk[entry..], walk[entry]);
        let mut path = String::new();
        for (reader, stream, _) in cycle.iter().rev().take(MAX_SHOWN) {
            path += &format!("{stream} -> pattern {} -> ", stuck[*reader].pattern().name);
        }
        let back_at = cycle.last().map_or(stream, |(_, stream, _)| stream);
        path += if cycle.len() > MAX_SHOWN { "..." } else { back_at };
        let name = &stuck[index].pattern().name;
        report
            .error(
                stuck[index].place(span, report),
                format!("`{name}` reads its own matches, in a cycle: {path}"),
            )
            .help("write the matches INTO a stream that nothing before them reads");
    }
}
