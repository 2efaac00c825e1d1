//! The `--input` arguments.

use super::expand::expand;
use crate::language::nearest;
use crate::offline::InputFile;
use crate::plan::Plan;

/// Reads `STREAM=FILE` words. A bare file belongs to the stream named before it, as a shell's
/// wildcard leaves it, or to the only stream there is.
pub fn parse_inputs(words: &[String], plan: &Plan) -> Result<Vec<InputFile>, String> {
    let readable = plan.streams.iter().filter(|it| it.read && !it.definition.fed_by_patterns);
    let names: Vec<_> = readable.map(|stream| stream.definition.name.as_str()).collect();
    let mut current = names.first().copied().filter(|_| names.len() == 1);
    let mut inputs: Vec<InputFile> = Vec::new();
    for word in words {
        // Exports are often in folders such as `day=2025-01-15`.
        let is_file =
            |name| plan.stream_id(name).is_none() && expand(word).is_ok_and(|it| it[0].exists());
        let (name, file) = match word.split_once('=') {
            Some((name, file)) if !is_file(name) => (name, file),
            _ => (current.ok_or(format!("--input takes STREAM=FILE, not `{word}`"))?, &**word),
        };
        current = Some(name);
        let stream = plan.stream_id(name).ok_or_else(|| match nearest(name, names.clone()) {
            Some(near) => format!("there is no stream `{name}`; did you mean `{near}`?"),
            None => format!("there is no stream `{name}`; the patterns read: {}", names.join(", ")),
        })?;

        if plan.streams[stream.index()].definition.fed_by_patterns {
            return Err(format!("stream `{name}` is written by patterns, so it takes no file"));
        } else if file.is_empty() {
            return Err(format!("`{word}` names no file"));
        } else if file == "-" && inputs.iter().any(|input| input.path.is_none()) {
            return Err("only one input can be standard input".into());
        }
        match file {
            "-" => inputs.push(InputFile { stream, path: None }),
            _ => inputs
                .extend(expand(file)?.into_iter().map(|it| InputFile { stream, path: Some(it) })),
        }
    }
    Ok(inputs)
}

/// Ends the process as a wrong argument does, with status 2.
pub fn wrong_usage(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{message}\n")).exit()
}
