#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sequela::fuzzing::inputs(bytes));
