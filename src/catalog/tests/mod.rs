mod admission;
mod errors;
mod files;
mod flows;
mod inputs;
mod schema;
mod sigma;

use super::*;

fn sources(files: &[(&str, &str)]) -> Sources {
    let files = files.iter().map(|(name, text)| Source::new(*name, *text)).collect();
    Sources { files, ..Sources::default() }
}

fn catalog(yaml: &str) -> Catalog {
    Catalog::from_yaml(yaml).unwrap()
}

/// Checks that the problems are exactly at the places between `«` and `»`, and that each one's
/// message and help hold the words given for it.
#[track_caller]
fn problems_at(marked: &str, words: &[&str]) -> Checked {
    let (mut text, mut places) = (String::new(), Vec::new());
    for character in marked.chars() {
        match character {
            '«' => places.push(text.len()..text.len()),
            '»' => places.last_mut().unwrap().end = text.len(),
            _ => text.push(character),
        }
    }
    let checked = Catalog::build(&Sources::of_file("f.yaml", &text));
    let shown = Problems(checked.problems.clone());
    assert_eq!(places.len(), words.len());
    assert_eq!(checked.problems.len(), words.len(), "{shown:?}");
    for ((problem, place), words) in checked.problems.iter().zip(places).zip(words) {
        let before = text[..place.start].trim_start_matches('\u{feff}');
        let line = 1 + before.matches('\n').count();
        let column = 1 + before.rsplit('\n').next().unwrap().chars().count();
        assert_eq!((problem.line, problem.column), (line, column), "{shown:?}");
        assert!(place.is_empty() || problem.span == place, "{:?} {shown:?}", problem.span);
        let said = format!("{}; {}", problem.message, problem.help.as_deref().unwrap_or_default());
        assert!(said.contains(words), "no {words:?} in {shown:?}");
        assert!(problem.to_string().contains(&format!("f.yaml:{line}:{column}")), "{shown:?}");
    }
    checked
}

#[track_caller]
fn refused(marked: &str, words: &[&str]) {
    assert!(problems_at(marked, words).catalog.is_none());
}

#[track_caller]
fn warned(marked: &str, words: &[&str]) {
    assert!(problems_at(marked, words).catalog.is_some());
}

fn names(catalog: &Catalog) -> Vec<&str> {
    catalog.patterns.iter().map(|definition| definition.pattern.name.as_str()).collect()
}
