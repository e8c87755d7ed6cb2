//! What holds for any text at all. The fuzz target shares this file.

use super::Module;

/// Text that parses prints to text that parses to the same, and no view of it panics.
pub fn check(text: &str) -> bool {
    let Ok(module) = Module::parse(text) else {
        return false;
    };
    let printed = module.to_string();
    let again = Module::parse(&printed).unwrap_or_else(|error| panic!("{error}:\n{printed}"));
    assert_eq!(again.to_string(), printed);
    module.mentions("#a");
    for op in module.ops() {
        module.aliases.source_position(&op.location);
        op.operand_groups();
        for (_, it) in op.all_attributes() {
            let _ = (it.as_bytes(), it.as_integer(), it.as_integers(), it.as_list());
            let _ = (it.as_symbol(), it.as_case(), it.parameters(), it.as_type().as_function());
        }
        for it in op.defined_values().map(|value| &module.values[value]) {
            let _ = (it.bits(), it.as_vector(), it.as_struct(), it.as_array(), it.as_function());
            let _ = (it.as_memref(), it.pointer_space(), it.map_memrefs(&|memref| memref));
        }
    }
    true
}
