//! From a schema's text to its descriptors, and from a record's indexes to its message type.

use base64::Engine;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{FileDescriptor, MessageDescriptor};
use protox::file::{File, FileResolver, GoogleFileResolver};
use smallvec::SmallVec;

use crate::format::MAX_DEPTH;
use crate::format::binary::{Fault, unzigzag, varint};

const MAIN: &str = "sequela-main.proto";

/// Imports that a registry takes for granted, so that schemas don't list them as references.
const BUILT_IN: [(&str, &str); 6] = [
    (
        "confluent/meta.proto",
        "package confluent; import 'google/protobuf/descriptor.proto';
         message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
         extend google.protobuf.FileOptions { Meta file_meta = 1088; }
         extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
         extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
         extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
         extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type;
         message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type;
         message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
    (
        "google/type/latlng.proto",
        "package google.type; message LatLng { double latitude = 1; double longitude = 2; }",
    ),
    (
        "google/type/money.proto",
        "package google.type;
         message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
];

struct Files(Vec<(String, String)>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        if let Ok(standard) = GoogleFileResolver::new().open_file(name) {
            return Ok(standard);
        }
        let Some((_, text)) = self.0.iter().find(|(known, _)| known == name) else {
            let found = BUILT_IN.iter().find(|(known, _)| *known == name);
            let (_, text) = found.ok_or_else(|| protox::Error::file_not_found(name))?;
            return File::from_source(name, &format!("syntax = 'proto3'; {text}"));
        };
        // Some registries give back the descriptor that a client registered, in Base64.
        let Ok(bytes) = base64::prelude::BASE64_STANDARD.decode(text.trim()) else {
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
    compiler.descriptor_pool().get_file_by_name(MAIN).ok_or_else(|| "the schema is empty".into())
}

/// Reads which of a file's messages a record holds: its place at each level of nesting.
#[inline]
pub fn read_indexes(bytes: &mut &[u8]) -> Result<SmallVec<[usize; 4]>, Fault> {
    let mut index = || usize::try_from(unzigzag(varint(bytes)?)).map_err(|_| Fault::Length);
    match index()? {
        0 => Ok(SmallVec::from_slice(&[0])),
        count @ ..MAX_DEPTH => (0..count).map(|_| index()).collect(),
        _ => Err(Fault::Depth),
    }
}

pub fn message_at(file: &FileDescriptor, indexes: &[usize]) -> Option<MessageDescriptor> {
    let (first, nested) = indexes.split_first()?;
    let outer = file.messages().nth(*first)?;
    nested.iter().try_fold(outer, |message, index| message.child_messages().nth(*index))
}
