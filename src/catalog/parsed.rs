//! The YAML of a catalog's files, kept so that the next catalog parses only the files that changed.

use std::sync::Arc;

use super::report::Report;
use super::sources::Source;
use super::yaml::{self, Node};

/// By the file's number in its report, which the places of its nodes hold. None for a file whose
/// parsing reported something, since that must be reported again.
#[derive(Clone, Debug, Default)]
pub struct ParsedFiles(Vec<Option<ParsedFile>>);

#[derive(Clone, Debug)]
struct ParsedFile {
    text: Arc<str>,
    documents: Arc<[Node]>,
}

impl ParsedFiles {
    /// The documents of `file`, which it keeps. `earlier` may have them already.
    pub(super) fn parse<'a>(
        &mut self,
        file: &'a Source,
        earlier: &Self,
        report: &mut Report<'a>,
    ) -> Arc<[Node]> {
        let (number, errors) = (report.add_file(&file.name, &file.text), report.errors());
        let known = earlier.0.get(number as usize).and_then(Option::as_ref);
        let documents = match known {
            Some(known) if Arc::ptr_eq(&known.text, &file.text) || known.text == file.text => {
                known.documents.clone()
            }
            _ => yaml::parse(number, &file.text, report).into(),
        };
        let parsed = ParsedFile { text: file.text.clone(), documents: documents.clone() };
        self.0.resize(number as usize, None);
        self.0.push((report.errors() == errors).then_some(parsed));
        documents
    }
}
