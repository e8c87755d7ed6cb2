use super::*;

#[test]
fn the_cache_is_shown_and_cleared_and_other_files_stay() {
    let scratch = Scratch::new();
    let entries = || scratch.mgpu(&["cache", "--json"]).json()["entries"].clone();
    assert_eq!(entries(), 0);
    scratch.mgpu(&["run", &in_repository("examples/vector_add.mlir")]).succeeds();
    let notes = scratch.write("cache/notes.txt", "mine");
    assert_eq!(entries(), 1);
    let folder = scratch.path("cache");
    assert_contains(&scratch.mgpu(&["cache"]).succeeds(), &[folder.to_str().unwrap(), "1 module,"]);

    assert_contains(&scratch.mgpu(&["cache", "clear"]).succeeds(), &["removed 1 module"]);
    assert_eq!(entries(), 0);
    assert!(notes.exists());
}

#[test]
fn a_cache_that_is_off_or_unusable_says_so() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.mgpu(&["cache", "--json"]).env("MGPU_CACHE_DIR", "off").json()["enabled"],
        false
    );
    scratch.write("cache", "a file");
    scratch.mgpu(&["cache", "clear"]).fails_with(&["cannot use the cache", "MGPU_CACHE_DIR"]);
}
