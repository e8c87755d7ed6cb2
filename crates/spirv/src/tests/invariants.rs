//! What must hold for any bytes. The fuzz target includes this file too.

use crate::{Error, Module, binary_length, identify};

/// Panics if the reader breaks a promise, and tells whether it accepted the bytes.
pub fn check(bytes: &[u8]) -> bool {
    identify(bytes);
    let word_at = |at: usize| Some(u32::from_le_bytes(*bytes.as_chunks().0.get(at)?));
    if let Ok(length) = binary_length(word_at) {
        assert!(length <= bytes.len(), "the length covers unreadable memory");
    }

    let Ok(module) = Module::parse(bytes) else {
        return false;
    };
    let again = reparse(module.words()).expect("a repaired module is refused");
    assert_eq!(again.words(), module.words(), "a repair needs repairing");
    assert_eq!(again.kernels(), module.kernels());

    if !module.kernels().is_empty() {
        // These may refuse a damaged module, and must not panic or hang on one.
        let _ = (module.alone(0), module.shares_variables());
        let _ = (module.local_reaches(0, [2, 1, 1]), module.with_local_checks(0));
    }

    if let Ok(grown) = module.with_dynamic_local_memory(1000) {
        let grown = reparse(&grown).expect("a grown module is refused");
        for (after, before) in grown.kernels().iter().zip(module.kernels()) {
            assert!(!after.uses_dynamic_local_memory);
            assert!(!before.uses_dynamic_local_memory || after.static_local_bytes >= 1000);
        }
    }
    true
}

fn reparse(words: &[u32]) -> Result<Module, Error> {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Module::parse(&bytes)
}
