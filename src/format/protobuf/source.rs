//! From a schema's text to its descriptors.

use base64::Engine;
use prost_reflect::FileDescriptor;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::built_in;

const MAIN: &str = "sequela-main.proto";

struct Files(Vec<(String, String)>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        if let Ok(standard) = GoogleFileResolver::new().open_file(name) {
            return Ok(standard);
        }
        let Some((_, text)) = self.0.iter().find(|(known, _)| known == name) else {
            let text = built_in::source(name).ok_or_else(|| protox::Error::file_not_found(name))?;
            return File::from_source(name, &text);
        };

        let Some(bytes) = descriptor(text) else {
            return File::from_source(name, text.trim_start_matches('\u{feff}'));
        };
        let file = FileDescriptorProto::decode(bytes.as_slice()).map_err(protox::Error::new)?;
        Ok(File::from_file_descriptor_proto(FileDescriptorProto {
            name: Some(name.into()),
            ..file
        }))
    }
}

pub fn compile(text: &str, references: &[(String, String)]) -> Result<FileDescriptor, String> {
    let files = references.iter().cloned().chain([(MAIN.into(), text.into())]).collect();
    let mut compiler = protox::Compiler::with_file_resolver(Files(files));
    compiler.open_file(MAIN).map_err(|error| format!("the Protobuf schema is invalid: {error}"))?;
    let file = compiler.descriptor_pool().get_file_by_name(MAIN).ok_or("the schema is empty")?;
    // A file that only passes on another stands for it.
    let passed_on: Vec<_> = file.public_dependencies().collect();
    Ok(match &passed_on[..] {
        [only] if file.messages().len() == 0 => only.clone(),
        _ => file,
    })
}

/// Whether the schema holds the entry types of its maps, as one does that came from a descriptor.
pub fn lists_map_entries(text: &str) -> bool {
    text.contains("option map_entry") || descriptor(text).is_some()
}

/// Some registries give back the descriptor that a client registered, in Base64.
fn descriptor(text: &str) -> Option<Vec<u8>> {
    base64::prelude::BASE64_STANDARD.decode(text.trim()).ok()
}
