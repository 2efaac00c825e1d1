//! The engine through the library's API, one JSON event at a time: `cargo bench`.

use std::fs;
use std::path::Path;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use sequela::{Matcher, Patterns};

const WORKLOADS: [&str; 7] = ["seq2", "seq3", "rare_last", "next", "nseq", "absence", "iter3"];

/// Patterns that hold every event of their window, and should cost the same however many that is.
const HOT_KEY: [(&str, &str); 4] = [
    ("absence", "A SEQ NOT B FROM events AS A, events AS B WHERE B.type = 'none'"),
    ("sum", "A+ FROM events AS A HAVING SUM(A.value) < 0"),
    ("consuming", "A[5] FROM events AS A CONSUMING ALL"),
    ("over", "A FROM events AS A WHERE AVG(A.value) OVER WINDOW < 0"),
];

/// Events a millisecond apart, of four types over a thousand keys.
fn events(count: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(42);
    let event = |index| {
        let (time, kind) = (1_700_000_000_000 + index, random.char('A'..='D'));
        let (id, value) = (random.u32(..1000), random.u32(..1000));
        format!(r#"{{"ts":{time},"type":"{kind}","id":"k{id}","value":{value},"note":"unread"}}"#)
    };
    (0..count).map(event).collect()
}

fn count_matches(patterns: &Patterns, events: &[String]) -> usize {
    let mut matcher = Matcher::new(patterns).expect("the patterns need no tables");
    let mut matches = 0;
    for batch in events.chunks(1024) {
        for event in batch {
            matcher.push("events", event).expect("the event is valid");
        }
        matches += matcher.take_matches().len();
    }
    matches + matcher.finish().len()
}

fn workloads(criterion: &mut Criterion) {
    let events = events(100_000);
    let mut group = criterion.benchmark_group("workload");
    group.throughput(Throughput::Elements(events.len() as u64)).sample_size(10);
    for name in WORKLOADS {
        let path =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("benches/workloads/{name}.yaml"));
        let yaml = fs::read_to_string(path).expect("the workload is in the repository");
        let patterns = Patterns::from_yaml(&yaml).expect("the workload is valid");
        group.bench_function(name, |bencher| bencher.iter(|| count_matches(&patterns, &events)));
    }
}

fn hot_key(criterion: &mut Criterion) {
    let events = events(400_000);
    let mut group = criterion.benchmark_group("one key, by events in its window");
    group.throughput(Throughput::Elements(events.len() as u64)).sample_size(10);
    for (name, pattern) in HOT_KEY {
        for held in [2_000, 200_000] {
            let text =
                format!("PATTERN p := {pattern} WITHIN WINDOW SELECT DURATION AS took INTO out");
            let text = text.replace("WINDOW", &format!("{held}ms"));
            let yaml = format!("streams: {{events: {{time: ts}}}}\npatterns: [\"{text}\"]");
            let patterns = Patterns::from_yaml(&yaml).expect("the pattern is valid");
            let id = BenchmarkId::new(name, held);
            group.bench_function(id, |bencher| bencher.iter(|| count_matches(&patterns, &events)));
        }
    }
}

criterion_group!(benches, workloads, hot_key);
criterion_main!(benches);
