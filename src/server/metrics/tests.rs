use super::*;
use crate::event::SECOND;
use crate::runtime::Restoring;

fn lines(page: Page, prefix: &str) -> Vec<String> {
    page.render().unwrap().lines().filter(|line| line.starts_with(prefix)).map(Into::into).collect()
}

#[test]
fn the_manual_lists_exactly_the_metrics_that_exist() {
    let page = describe(&Status::default(), Listing::default(), true, 0);
    let mut served: Vec<_> = (page.families.iter())
        .map(|family| format!("`{}` | {:?}", family.name(), family.get_field_type()).to_lowercase())
        .collect();
    let rows =
        include_str!("../../../docs/metrics.md").lines().filter(|l| l.starts_with("| `sequela_"));
    let name_and_type = |row: &str| row.split('|').skip(1).take(2).collect::<Vec<_>>().join("|");
    let mut listed: Vec<_> = rows.map(|row| name_and_type(row).trim().to_string()).collect();
    served.sort();
    listed.sort();
    assert_eq!(served, listed);
}

#[test]
fn a_hundred_thousand_patterns_give_a_bounded_page_with_the_right_sum() {
    let names: Vec<Text> = (0..100_000).map(|n| format!("p{n:06}").into()).collect();
    let figures = PatternStatus { matches: 2, ..PatternStatus::default() };
    let patterns = names.iter().map(|name| (name.clone(), figures.clone())).collect();
    let status = Status { patterns, ..Status::default() };
    let listing = Listing { patterns: names.iter().rev().collect(), ..Listing::default() };
    let matches = lines(describe(&status, listing, true, 0), "sequela_matches_total");
    assert_eq!(matches.len(), MOST_NAMED + 1);
    assert_eq!(matches[0], r#"sequela_matches_total{pattern="(other)"} 199600"#);
    assert_eq!(matches[1], r#"sequela_matches_total{pattern="p000000"} 2"#);
}

#[test]
fn a_silent_pattern_has_a_zero_and_its_name_is_escaped() {
    let name = Text::from("a\"b\nc");
    let listing = Listing { patterns: vec![&name], ..Listing::default() };
    let page = describe(&Status::default(), listing, true, 0);
    assert_eq!(
        lines(page, "sequela_matches_total"),
        [r#"sequela_matches_total{pattern="a\"b\nc"} 0"#]
    );
}

#[test]
fn partitions_restores_and_histograms_are_shown() {
    let name = Text::from("logins");
    let partition = PartitionStatus {
        stream: name.clone(),
        topic: "auth".into(),
        partition: 2,
        watermark: Some(4 * SECOND),
        ..PartitionStatus::default()
    };
    let restoring = Some(Restoring { done: 1, total: 4, lacks_memory: None });
    let task = TaskStatus { restoring, partitions: vec![partition], ..TaskStatus::default() };
    let mut status = Status { tasks: vec![task], ..Status::default() };
    status.commits.time.observe(SECOND / 200);
    status.commits.time.observe(SECOND);
    let listing = Listing { inputs: vec![&name], ..Listing::default() };
    let page = lines(describe(&status, listing, true, 10 * SECOND), "sequela_");
    for line in [
        r#"sequela_watermark_lag_seconds{stream="logins",topic="auth",partition="2"} 6"#,
        r#"sequela_restore_progress_ratio{task="0"} 0.25"#,
        r#"sequela_commit_duration_seconds_bucket{le="0.5"} 1"#,
        r#"sequela_commit_duration_seconds_bucket{le="1"} 2"#,
        r#"sequela_commit_duration_seconds_bucket{le="+Inf"} 2"#,
    ] {
        assert!(page.iter().any(|shown| shown == line), "{line} is not in {page:#?}");
    }
}

#[test]
fn the_mismatches_of_unnamed_patterns_are_summed_without_their_fields() {
    let names: Vec<Text> = (0..MOST_NAMED + 3).map(|n| format!("p{n:06}").into()).collect();
    let figures = |name: &Text| {
        let (kind, field) = ("overflow".into(), name.to_uppercase());
        let mismatch = crate::runtime::MismatchStatus { kind, field, count: 2, message: "".into() };
        (name.clone(), PatternStatus { data_mismatches: vec![mismatch], ..Default::default() })
    };
    let status = Status { patterns: names.iter().map(figures).collect(), ..Status::default() };
    let listing = Listing { patterns: names.iter().collect(), ..Listing::default() };
    let series = lines(describe(&status, listing, true, 0), "sequela_data_mismatches_total");
    assert_eq!(series.len(), MOST_NAMED + 1);
    assert_eq!(
        series[..2],
        [
            r#"sequela_data_mismatches_total{field="",kind="overflow",pattern="(other)"} 6"#,
            r#"sequela_data_mismatches_total{field="P000000",kind="overflow",pattern="p000000"} 2"#
        ]
    );
}
