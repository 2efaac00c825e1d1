//! The library's public API.

#[cfg(feature = "service")]
#[test]
fn the_binary_has_the_version_of_the_library() {
    let mut sequela = std::process::Command::new(env!("CARGO_BIN_EXE_sequela"));
    let shown = String::from_utf8(sequela.arg("--version").output().unwrap().stdout).unwrap();
    assert_eq!(shown.trim(), format!("sequela {}", env!("CARGO_PKG_VERSION")));
}
