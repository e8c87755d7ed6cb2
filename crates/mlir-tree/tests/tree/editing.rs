use super::Module;

#[test]
fn a_replacement_reaches_uses_that_stand_before_the_definition() {
    let mut module = Module::parse(
        r#""a.f"() ({
             ^early: "a.use"(%x#1) : (i8) -> ()
             ^late: %x:2 = "a.old"() : () -> (i1, i8) loc("f":1:2)
           }) : () -> ()"#,
    )
    .unwrap();
    let outcome = module.root.rewrite(&mut module.values, |op, b| {
        if op.name == "a.old" {
            let new = b.op("a.new", &[]).with("n", "1").result("i8");
            b.values.replace(op.results[1], new);
        } else {
            b.push(op);
        }
        Ok::<(), ()>(())
    });
    assert_eq!(outcome, Ok(()));
    let expected = r#""a.f"() ({
^early:
"a.use"(%v0) : (i8) -> ()
^late:
%v0 = "a.new"() {n = 1} : () -> (i8) loc("f":1:2)
}) : () -> ()
"#;
    assert_eq!(module.to_string(), expected);
}
