//! Holds the source to the table of layers in `docs/architecture.md`, and keeps its files from
//! importing each other in a circle.
//!
//! A *layer* is a module at the top of `src/`. A file *imports* the file that defines an item if it
//! names the item by a path, in a `use` or anywhere else. Items under `#[cfg(test)]` may import
//! anything, unless they are in the layer `testing`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// The names between the `::`. The path of a module begins below `crate`.
type Path = Vec<String>;

#[derive(Default)]
struct Module {
    file: String,
    /// Every path in it, as written.
    paths: BTreeSet<Path>,
    /// The names that its `use` declarations bring in.
    aliases: BTreeMap<String, Path>,
}

#[derive(Default)]
struct Source(BTreeMap<Path, Module>);

/// Gives the text of a file under `src/`.
type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Source {
    fn read(files: Files) -> Self {
        let mut source = Self::default();
        source.read_module(&[], files);
        source
    }

    fn read_module(&mut self, module: &[String], files: Files) {
        let stem = if module.is_empty() { "lib".into() } else { module.join("/") };
        let (file, text) = [format!("{stem}.rs"), format!("{stem}/mod.rs")]
            .into_iter()
            .find_map(|file| files(&file).map(|text| (file, text)))
            .unwrap_or_else(|| panic!("the module {stem} has no file"));
        self.0.entry(module.to_vec()).or_default().file = file;
        self.scan(module, text.parse().unwrap(), files);
    }

    fn scan(&mut self, module: &[String], tokens: TokenStream, files: Files) {
        let mut tokens: VecDeque<_> = tokens.into_iter().collect();
        while let Some(token) = tokens.pop_front() {
            match token {
                TokenTree::Group(group) if is_cfg_test(&group) => {
                    let exempt = module.first().is_some_and(|layer| layer != "testing");
                    while exempt && tokens.pop_front().is_some_and(|t| !ends_item(&t)) {}
                }
                TokenTree::Group(group) => self.scan(module, group.stream(), files),
                TokenTree::Ident(word) if word == "mod" => {
                    let child = [module, &[tokens.pop_front().unwrap().to_string()]].concat();
                    if let Some(TokenTree::Group(body)) = tokens.pop_front() {
                        let file = self.0[module].file.clone();
                        self.0.entry(child.clone()).or_default().file = file;
                        self.scan(&child, body.stream(), files);
                    } else {
                        self.read_module(&child, files);
                    }
                }
                TokenTree::Ident(word) if word == "use" => {
                    self.0.get_mut(module).unwrap().add_use(Vec::new(), &mut tokens);
                }
                TokenTree::Ident(word) => {
                    let mut path = vec![word.to_string()];
                    while take_colons(&mut tokens)
                        && let Some(TokenTree::Ident(word)) = tokens.front()
                    {
                        path.push(word.to_string());
                        tokens.pop_front();
                    }
                    if path.len() > 1 {
                        self.0.get_mut(module).unwrap().paths.insert(path);
                    }
                }
                _ => {}
            }
        }
    }

    /// Follows a path through modules and re-exports. Gives the modules in which its item was
    /// sought, of which the last defines it, or else the path in another crate that it stands for.
    fn resolve(&self, from: &[String], path: &[String]) -> Result<Vec<Path>, Path> {
        let mut module = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&[&module, &path[index..=index]].concat()) => {
                    module.push(name.clone());
                }
                _ => {
                    let alias = self.0[&module].aliases.get(name).filter(|to| to[0] != *name);
                    return match alias {
                        Some(to) => {
                            let trail =
                                self.resolve(&module, &[to, &path[index + 1..]].concat())?;
                            Ok([vec![module], trail].concat())
                        }
                        None if index == 0 => Err(path.to_vec()),
                        None => Ok(vec![module]),
                    };
                }
            }
        }
        Ok(vec![module])
    }

    /// What contradicts the table.
    fn trespasses(&self, table: &Table) -> BTreeSet<String> {
        let layers: BTreeSet<_> = self.0.keys().filter_map(|module| module.first()).collect();
        let rows: BTreeSet<_> = table.0.keys().collect();
        let mut found: BTreeSet<_> = (layers.symmetric_difference(&rows))
            .map(|layer| format!("{layer} is not both in the table and in the source"))
            .collect();
        for (name, Module { file, paths, .. }) in &self.0 {
            let Some((layer, row)) = name.first().and_then(|top| table.0.get_key_value(top)) else {
                continue;
            };
            let allowed = table.reach(layer);
            for path in paths {
                match self.resolve(name, path) {
                    Ok(trail) => {
                        let used = trail.iter().filter_map(|module| module.first());
                        let barred = used.filter(|used| !allowed.contains(used.as_str()));
                        found.extend(barred.map(|used| format!("{file} may not use {used}")));
                    }
                    Err(path) => {
                        let barred = row.never.iter().filter(|never| path.starts_with(never));
                        found.extend(barred.map(|it| format!("{file} knows {}", it.join("::"))));
                    }
                }
            }
        }
        found
    }

    /// The shortest circle through each file that is on one.
    ///
    /// A folder's `mod.rs` and the files below it are one module, and may use each other. So a
    /// circle counts unless it needs both a step down into a folder and a step up out of one.
    fn circles(&self) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for downwards in [true, false] {
            let mut imports: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
            for (name, module) in &self.0 {
                for path in &module.paths {
                    let Ok(Some(to)) = self.resolve(name, path).map(|mut all| all.pop()) else {
                        continue;
                    };
                    let skipped =
                        if downwards { name.starts_with(&to) } else { to.starts_with(name) };
                    if !skipped && self.0[&to].file != module.file {
                        imports.entry(&module.file).or_default().insert(&self.0[&to].file);
                    }
                }
            }
            found.extend(imports.keys().filter_map(|file| circle_through(file, &imports)));
        }
        found
    }
}

impl Module {
    /// Reads one tree of a `use` declaration, up to its `,` or `;`.
    fn add_use(&mut self, mut path: Path, tokens: &mut VecDeque<TokenTree>) {
        let mut alias = None;
        while let Some(token) = tokens.pop_front() {
            match token {
                TokenTree::Ident(word) if word == "as" => {
                    alias = tokens.pop_front().map(|name| name.to_string());
                }
                TokenTree::Ident(word) if word == "self" && !path.is_empty() => {}
                TokenTree::Ident(word) => path.push(word.to_string()),
                TokenTree::Group(list) => {
                    let mut list: VecDeque<_> = list.stream().into_iter().collect();
                    while !list.is_empty() {
                        self.add_use(path.clone(), &mut list);
                    }
                    path.clear();
                }
                other if ends_item(&other) => break,
                _ => {}
            }
        }
        if let Some(last) = path.last() {
            self.aliases.insert(alias.unwrap_or_else(|| last.clone()), path.clone());
            self.paths.insert(path);
        }
    }
}

fn is_cfg_test(attribute: &Group) -> bool {
    attribute.delimiter() == Delimiter::Bracket
        && attribute.to_string().replace(' ', "") == "[cfg(test)]"
}

fn ends_item(token: &TokenTree) -> bool {
    match token {
        TokenTree::Punct(mark) => matches!(mark.as_char(), ';' | ','),
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => false,
    }
}

fn take_colons(tokens: &mut VecDeque<TokenTree>) -> bool {
    let is_colon = |at| matches!(tokens.get(at), Some(TokenTree::Punct(it)) if it.as_char() == ':');
    let found = is_colon(0) && is_colon(1);
    if found {
        tokens.drain(..2);
    }
    found
}

/// Spelled from its first file by name, so that each circle has one spelling.
fn circle_through(start: &str, imports: &BTreeMap<&str, BTreeSet<&str>>) -> Option<String> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(mut way) = ways.pop_front() {
        for &next in imports.get(way[way.len() - 1]).into_iter().flatten() {
            if next == start {
                let first = (0..way.len()).min_by_key(|&index| way[index])?;
                way.rotate_left(first);
                return Some(format!("{} -> {}", way.join(" -> "), way[0]));
            }
            if seen.insert(next) {
                ways.push_back([&way[..], &[next]].concat());
            }
        }
    }
    None
}

struct Row {
    may_use: Vec<String>,
    /// What the last column has in backticks: other crates, or paths in them.
    never: Vec<Path>,
}

struct Table(BTreeMap<String, Row>);

impl Table {
    fn parse(page: &str) -> Self {
        let lines = page.lines().skip_while(|line| !line.starts_with("| `src/` |")).skip(2);
        let rows = lines.take_while(|line| line.starts_with('|')).map(|line| {
            let cells: Vec<_> = line.split('|').map(str::trim).collect();
            let ["", layer, _job, may_use, never, ""] = cells[..] else {
                panic!("this row doesn't have four cells: {line}");
            };
            let may_use = may_use.split_terminator(", ").map(String::from).collect();
            let never = never.split('`').skip(1).step_by(2);
            let never = never.map(|path| path.split("::").map(String::from).collect()).collect();
            (layer.trim_matches('`').to_string(), Row { may_use, never })
        });
        Self(rows.collect())
    }

    /// The layer, those that it may use, those that they may use, and so on.
    fn reach<'a>(&'a self, layer: &'a str) -> BTreeSet<&'a str> {
        let (mut reached, mut waiting) = (BTreeSet::from([layer]), vec![layer]);
        while let Some(next) = waiting.pop() {
            for used in &self.0.get(next).unwrap_or_else(|| panic!("{next} has no row")).may_use {
                assert_ne!(used, layer, "the table itself has a circle");
                if reached.insert(used) {
                    waiting.push(used);
                }
            }
        }
        reached
    }
}

fn project_file(name: &str) -> Option<String> {
    std::fs::read_to_string(format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))).ok()
}

fn project() -> Source {
    Source::read(&|file| project_file(&format!("src/{file}")))
}

fn example(files: &[(&str, &str)]) -> Source {
    Source::read(&|name| files.iter().find(|file| file.0 == name).map(|file| file.1.into()))
}

#[track_caller]
fn assert_finds(found: BTreeSet<String>, expected: &[&str]) {
    assert!(found.iter().eq(expected), "found {found:#?}, and expected {expected:#?}");
}

#[test]
fn each_layer_uses_only_what_the_table_allows() {
    let table = Table::parse(&project_file("docs/architecture.md").unwrap());
    assert_finds(project().trespasses(&table), &[]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_finds(project().circles(), &[]);
}

#[test]
fn a_trespass_is_found_however_it_is_spelled() {
    let table = Table::parse(
        "| `src/` | Its job | May use | Never knows |\n|---|---|---|---|\n\
         | `low` | | | threads (`std::thread`), `rdkafka` |\n\
         | `mid` | | low | |\n| `top` | | mid | |\n| `gone` | | | |",
    );
    let source = example(&[
        ("lib.rs", "mod low; mod mid; mod top; #[cfg(test)] mod new; pub use top::Top;"),
        ("low/mod.rs", "mod a; mod b; mod c; mod d; mod fine;"),
        (
            "low/a.rs",
            "use {std::{self as s, fmt}, crate::{mid::Mid}}; fn f() { s::thread::park() }",
        ),
        ("low/b.rs", "fn f() { println!(\"{}\", super::super::top::NAME) }"),
        ("low/c.rs", "#[cfg(test)] mod tests; use crate::Top;"),
        ("low/d.rs", "struct Client(rdkafka::Client);"),
        ("low/fine.rs", "/* crate::top::Top */ #[cfg(test)] mod tests { use crate::top::Top; }"),
        ("mid.rs", ""),
        ("top.rs", "use crate::low::Low;"),
        ("new.rs", ""),
    ]);
    let expected = [
        "gone is not both in the table and in the source",
        "low/a.rs knows std::thread",
        "low/a.rs may not use mid",
        "low/b.rs may not use top",
        "low/c.rs may not use top",
        "low/d.rs knows rdkafka",
        "new is not both in the table and in the source",
    ];
    assert_finds(source.trespasses(&table), &expected);
}

#[test]
fn a_circle_is_found_through_folders_and_re_exports() {
    let source = example(&[
        ("lib.rs", "mod a; mod down; mod b; mod up; mod fine; mod pair;"),
        ("a.rs", "use crate::down::Down;"),
        ("down/mod.rs", "mod inner; struct Down(inner::Inner);"),
        ("down/inner.rs", "use crate::a::A;"),
        ("b.rs", "use crate::up::inner::Inner;"),
        ("up/mod.rs", "pub mod inner; use crate::b::B;"),
        ("up/inner.rs", "use super::Up;"),
        ("fine/mod.rs", "mod inner; use inner::Inner;"),
        ("fine/inner.rs", "use super::Fine;"),
        ("pair/mod.rs", "mod x; mod y; pub use {x::X, y::Y};"),
        ("pair/x.rs", "use super::Y;"),
        ("pair/y.rs", "fn f() { crate::pair::X::new(); }"),
    ]);
    let expected = [
        "a.rs -> down/mod.rs -> down/inner.rs -> a.rs",
        "b.rs -> up/inner.rs -> up/mod.rs -> b.rs",
        "pair/x.rs -> pair/y.rs -> pair/x.rs",
    ];
    assert_finds(source.circles(), &expected);
}
