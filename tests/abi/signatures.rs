//! The types in the header, against those of the exports and of the tests' own table.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use crate::support::exports::SIGNATURES;
use crate::support::{Case, Target};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What the calling convention sees of a type: `p`ointer, `i`nteger, `s`truct or `v`oid, and a size.
type Class = (char, usize);
/// By the function's name: the result, then the parameters.
type Signatures = BTreeMap<String, Vec<Class>>;

pub fn cases() -> Vec<Case> {
    let case = |name, test: fn()| Case::new(name, move |_| test()).only(Target::is_opencl_cpu);
    vec![case("of_the_exports", of_the_exports), case("of_the_tests", of_the_tests)]
}

/// Has the C++ compiler say what the header declares.
fn declared() -> Signatures {
    let mut program = String::from(
        r#"#include "mgpu.h"
        #include <cstdio>
        #include <type_traits>
        template <class T> void show() {
          if constexpr (std::is_void_v<T>) printf(" v0");
          else printf(" %c%zu", std::is_pointer_v<T> ? 'p' : std::is_integral_v<T> ? 'i' : 's', sizeof(T));
        }
        template <class R, class... A> void show(const char *name, R (*)(A...)) {
          printf("%s", name), show<R>(), (show<A>(), ...), puts("");
        }
        #define SHOW(name) show(#name, decltype(&name){});
        int main() {"#,
    );
    SIGNATURES.iter().for_each(|it| program += &format!("\nSHOW({})", it.symbol));
    fs::write("show.cpp", program + "}").unwrap();
    let arguments = ["-std=c++17", "show.cpp", "-o", "show", "-I", &format!("{ROOT}/ffi")];
    assert!(Command::new("g++").args(arguments).status().unwrap().success());
    let output = String::from_utf8(Command::new("./show").output().unwrap().stdout).unwrap();
    let class = |word: &str| (word.as_bytes()[0].into(), word[1..].parse().unwrap());
    let lines = output.lines().filter_map(|line| line.split_once(' '));
    lines.map(|(name, rest)| (name.to_owned(), rest.split(' ').map(class).collect())).collect()
}

/// Reads the exports from their source.
fn defined() -> Signatures {
    let class = |name: &str| match name.trim() {
        "" => ('v', 0),
        "i32" | "u32" => ('i', 4),
        "i64" | "u64" | "isize" | "usize" => ('i', 8),
        "Address" | "Handle" | "KernelHandle" | "ModuleHandle" | "Storage" | "Option<Body>" => {
            ('p', 8)
        }
        "MemRef1d" => ('s', 40),
        pointer if pointer.starts_with('*') => ('p', 8),
        unknown => panic!("teach this test the type `{unknown}`"),
    };
    let mut found = Signatures::new();
    for file in fs::read_dir(format!("{ROOT}/src/abi")).unwrap() {
        let source = fs::read_to_string(file.unwrap().path()).unwrap();
        for export in source.split("#[unsafe(no_mangle)]").skip(1) {
            let head = export.split_once(" fn ").unwrap().1.split('{').next().unwrap();
            let (name, rest) = head.split_once('(').unwrap();
            let (parameters, result) = rest.rsplit_once(')').unwrap();
            let types = parameters.split(',').filter_map(|it| Some(it.split_once(':')?.1));
            let result = result.trim().trim_start_matches("->");
            found.insert(name.to_owned(), [result].into_iter().chain(types).map(class).collect());
        }
    }
    found
}

fn of_the_exports() {
    let (mut declared, mut defined) = (declared(), defined());
    // A narrow integer arrives in 32 bits, with garbage above it.
    declared.values_mut().flatten().filter(|it| it.0 == 'i').for_each(|it| it.1 = it.1.max(4));
    // These read no argument, and never return.
    for all in [&mut declared, &mut defined] {
        all.retain(|name, _| !name.starts_with("mgpuTensorMap"));
    }
    assert!(declared.keys().eq(defined.keys()));
    declared.iter().for_each(|(name, classes)| assert_eq!(*classes, defined[name], "{name}"));
}

fn of_the_tests() {
    let declared = declared();
    for signature in SIGNATURES {
        let mut sizes: Vec<_> = declared[signature.symbol].iter().map(|class| class.1).collect();
        // Where the tests pass what compilers do, beyond the declared types.
        match signature.symbol {
            "mgpuModuleLoadJIT" => sizes.push(8),
            "mgpuLaunchKernel" => sizes[8] *= 2,
            "mgpuMemAlloc" => sizes[3] *= 4,
            "mgpuMemset16" => sizes[2] *= 2,
            _ => {}
        }
        assert_eq!(
            sizes,
            [&[signature.result], signature.parameters].concat(),
            "{}",
            signature.symbol
        );
    }
}
