//! The library file, against its header and its manual.

use std::collections::BTreeSet;
use std::process::Command;

use crate::support::{Case, Mgpu, Target};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn cases() -> Vec<Case> {
    let case = |name, test: fn()| Case::new(name, move |_| test()).only(Target::is_opencl_cpu);
    vec![
        case("the_header_declares_exactly_the_exports", the_header_declares_exactly_the_exports),
        case("the_manual_lists_every_export", the_manual_lists_every_export),
        case("no_driver_is_linked", no_driver_is_linked),
    ]
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn exports() -> BTreeSet<String> {
    let symbols = output(Command::new("nm").args(["-D", "--defined-only", "-j"]).arg(Mgpu::path()));
    symbols.lines().map(str::to_owned).collect()
}

fn the_header_declares_exactly_the_exports() {
    let header = format!("{ROOT}/ffi/mgpu.h");
    for (language, standard) in [("c", "-std=c99"), ("c++", "-std=c++11")] {
        let strict = ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", standard];
        output(Command::new("gcc").args(strict).args(["-x", language, &header]));
    }
    // Without its comments, the header has a parenthesis only after a function's name.
    let code = output(Command::new("gcc").args(["-E", "-P", &header]));
    let names = code.split('(').filter_map(|before| before.rsplit([' ', '*', '\n']).next());
    let declared: BTreeSet<_> =
        names.filter(|it| it.starts_with("mgpu")).map(str::to_owned).collect();
    assert_eq!(declared, exports());
    assert_eq!(declared.len(), 67);
}

fn the_manual_lists_every_export() {
    let manual = std::fs::read_to_string(format!("{ROOT}/docs/abi.md")).unwrap();
    let rows: String = manual.lines().filter(|line| line.starts_with("| `mgpu")).collect();
    let listed = rows.split('`').filter(|it| it.starts_with("mgpu")).map(str::to_owned);
    assert_eq!(listed.collect::<BTreeSet<_>>(), exports());
}

fn no_driver_is_linked() {
    let dynamic = output(Command::new("readelf").arg("-d").arg(Mgpu::path()));
    let needed = dynamic.lines().filter(|line| line.contains("NEEDED"));
    let system = ["libc.so", "libm.so", "libgcc_s.so", "ld-linux", "libdl.so", "libpthread.so"];
    let others: Vec<_> = needed.filter(|line| !system.iter().any(|it| line.contains(it))).collect();
    assert_eq!(others, [""; 0]);
    assert!(dynamic.contains("NODELETE"), "{dynamic}");
}
