use mlir_tree::MAX_NESTING;

use super::Module;

fn nested(depth: usize) -> String {
    "\"a.b\"() ({\n".repeat(depth) + &"}) : () -> ()\n".repeat(depth)
}

#[test]
fn nesting_is_limited() {
    let deepest = Module::parse(&nested(MAX_NESTING)).unwrap();
    assert_eq!(Module::parse(&deepest.to_string()).unwrap().ops().count(), MAX_NESTING);
    for depth in [MAX_NESTING + 1, 1_000_000] {
        let error = Module::parse(&nested(depth)).unwrap_err();
        assert_eq!(error.line, MAX_NESTING + 1);
        assert_eq!(error.reason, "regions nest more deeply than the limit of 256");
    }
}

#[test]
fn brackets_in_an_attribute_may_nest_to_any_depth() {
    let (open, close) = ("[".repeat(1_000_000), "]".repeat(1_000_000));
    let module = Module::parse(&format!("\"a.b\"() {{x = {open}{close}}} : () -> ()")).unwrap();
    assert_eq!(module.root.get("x").unwrap().text().len(), 2_000_000);
}

#[test]
fn mistakes_are_named() {
    for (text, reason) in [
        ("", "expected a name in quotes"),
        ("func.func @f()", "expected a name in quotes"),
        (r#""a.b"(%x) : (i1) -> ()"#, "%x is never defined"),
        (r#"%x, %x = "a.b"() : () -> (i1, i1)"#, "%x is defined twice"),
        (r#"%x:99999999999 = "a.b"() : () -> i1"#, "not one type for each"),
        (r#""a.b"() {x = "open} : () -> ()"#, "expected an attribute"),
        (r#""a.b"() : () -> () more"#, "expected the end of the file"),
    ] {
        let error = Module::parse(text).unwrap_err();
        assert!(error.reason.contains(reason), "{text}: {error}");
    }
}
