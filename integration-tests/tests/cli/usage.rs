use crate::support::Folder;

#[test]
fn wrong_usage_exits_with_2() {
    let ran = Folder::with(&[]).run(&["frobnicate"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (2, ""));
    assert!(ran.stderr.contains("frobnicate"), "{ran:?}");
}
