use mlir_tree::{Attribute, MemRef, Type};

use super::Module;

#[test]
fn memrefs_come_apart_and_go_together() {
    let text =
        "memref<?x4xvector<2xindex>, strided<[?, 1], offset: ?>, #gpu.address_space<global>>";
    let memref = Type::from(text).as_memref().unwrap();
    assert_eq!(memref.shape, Some(vec![None, Some(4)]));
    assert_eq!(memref.element.as_vector().unwrap().element, "index");
    assert_eq!(memref.layout.as_deref(), Some("strided<[?, 1], offset: ?>"));
    assert_eq!(memref.space.as_deref(), Some("#gpu.address_space<global>"));
    assert_eq!(Type::from(memref), text);
    assert_eq!(Type::from("memref<*xf32, 3>").as_memref().unwrap().rank(), None);
    assert_eq!(Type::from("memref<f32>").as_memref().unwrap().element_count(), Some(1));
}

#[test]
fn memrefs_are_changed_wherever_they_stand() {
    let before =
        Type::from(r#"(memref<2xmemref<f32>>, !a.b<"memref<i1>">) -> !async.value<memref<i8>>"#);
    let after = before.map_memrefs(&|memref| MemRef { space: Some("1".into()), ..memref });
    assert_eq!(
        after,
        r#"(memref<2xmemref<f32, 1>, 1>, !a.b<"memref<i1>">) -> !async.value<memref<i8, 1>>"#
    );
}

#[test]
fn llvm_types_give_their_members() {
    let members = Type::from("!llvm.struct<(ptr<1>, array<2 x i64>)>").as_struct().unwrap();
    assert_eq!(members[0].pointer_space(), Some(1));
    assert_eq!(members[1].as_array(), Some((2, "i64".into())));
    let (inputs, results) = Type::from("!llvm.func<void (ptr, f32)>").as_function().unwrap();
    assert_eq!((inputs, results), (vec!["!llvm.ptr".into(), "f32".into()], vec![]));
}

#[test]
fn strings_and_symbols_keep_every_byte() {
    let bytes: Vec<u8> = (0..=255).collect();
    assert_eq!(Attribute::string(&bytes).as_bytes(), Some(bytes));
    assert_eq!(Attribute::from(r#"@a::@"b::c""#).as_symbol().unwrap(), ["a", "b::c"]);
}

#[test]
fn strings_are_not_mentions_and_locations_lead_to_the_source() {
    let text = r##"#loc1 = loc("my\20file":3:4)
        "a.b"() {x = "#hidden.name", y = [#shown.name<1>]} : () -> () loc(#loc2)
        #loc2 = loc("name"(#loc1))"##;
    let module = Module::parse(text).unwrap();
    assert!(module.mentions("#shown.") && !module.mentions("#hidden."));
    assert_eq!(module.aliases.source_position(&module.root.location).unwrap(), "my file:3:4");
}
