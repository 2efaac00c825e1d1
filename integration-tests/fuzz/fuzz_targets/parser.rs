#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| sequela::fuzzing::pattern(text));
