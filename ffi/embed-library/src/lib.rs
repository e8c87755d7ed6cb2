//! `cargo install` installs only executables, so `mgpu` carries the library.
//!
//! One run of rustc writes both the rlib that the tool links and the shared object, side by side.
//! Cargo tells only rustc where, and the name has a hash in some builds. A macro runs inside
//! rustc, so it can read that from the command line, with no second build.

use std::env;
use std::path::PathBuf;

use proc_macro::TokenStream;

/// Expands to the bytes of the shared object, as a `&'static [u8]`.
#[proc_macro]
pub fn embed_library(_: TokenStream) -> TokenStream {
    let code = match linked_rlib() {
        Some(rlib) => format!("include_bytes!({:?})", rlib.with_extension("so")),
        // `cargo check`, clippy and rustdoc build no library, and no executable either.
        None => "&[]".to_owned(),
    };
    code.parse().expect("the expansion is an expression")
}

fn linked_rlib() -> Option<PathBuf> {
    env::args_os()
        .filter_map(|argument| Some(argument.to_str()?.strip_prefix("mgpu_oneapi=")?.into()))
        .find(|path: &PathBuf| path.extension().is_some_and(|it| it == "rlib"))
}
