//! `mgpu devices`: lists the devices, and says why a back end has none.

use std::fmt::Write;

use anyhow::{Result, ensure};
use mgpu_oneapi::{Backend, DeviceInfo, Error};
use serde_json::{Value, json};

use crate::{DeviceOption, byte_size, print, print_json, self_test};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub device: DeviceOption,

    /// Run a small kernel on each device, and check its result
    #[arg(long)]
    test: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Entry {
    backend: Backend,
    info: DeviceInfo,
    is_default: bool,
    /// With `--test`: the outcome, and the message of a failure.
    test: Option<Result<(), String>>,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let survey = mgpu_oneapi::devices();
    let default = mgpu_oneapi::default_device();
    let (mut entries, mut absent) = (Vec::new(), Vec::new());
    for (backend, found) in survey {
        match found {
            Ok(devices) => entries.extend(devices.into_iter().map(|info| Entry {
                backend,
                is_default: default.as_ref().is_ok_and(|it| it.selector == info.selector),
                test: arguments.test.then(|| self_test::in_child(&info.selector)),
                info,
            })),
            Err(why) => absent.push((backend, why)),
        }
    }
    if arguments.json {
        print_json(&to_json(&entries, &absent))?;
    } else {
        print(to_text(&entries, &absent)?)?;
    }

    // The listing has given each back end's reason already.
    ensure!(!entries.is_empty(), "no usable device");
    default?;
    let failed = entries.iter().filter(|entry| matches!(entry.test, Some(Err(_))));
    let failed: Vec<&str> = failed.map(|entry| entry.info.selector.as_str()).collect();
    ensure!(failed.is_empty(), "the test failed on {}", failed.join(", "));
    Ok(())
}

fn abilities(info: &DeviceInfo) -> Vec<&'static str> {
    let all = [
        ("fp16", info.has_f16()),
        ("fp64", info.has_f64()),
        ("system-usm", info.system_memory),
        ("page-mapping", info.maps_host_pages),
        ("native-binaries", info.native_binaries),
    ];
    all.into_iter().filter(|it| it.1).map(|it| it.0).collect()
}

fn to_text(entries: &[Entry], absent: &[(Backend, Error)]) -> Result<String> {
    let mut text = String::new();
    for Entry { info, is_default, test, .. } in entries {
        let mark = if *is_default { " (default)" } else { "" };
        let subgroups: Vec<String> = info.subgroup_sizes.iter().map(u32::to_string).collect();
        writeln!(text, "{}: {}, {}{mark}", info.selector, info.kind.name(), info.name)?;
        writeln!(text, "  driver     {}", info.driver)?;
        writeln!(
            text,
            "  memory     {}, and {} for each block",
            byte_size(info.memory_bytes),
            byte_size(info.local_memory_bytes)
        )?;
        write!(
            text,
            "  threads    {} compute units, blocks of up to {}",
            info.compute_units, info.max_block_threads
        )?;
        if !subgroups.is_empty() {
            write!(text, ", subgroups of {}", subgroups.join("/"))?;
        }
        writeln!(text, "\n  abilities  {}", abilities(info).join(", "))?;
        match test {
            Some(Ok(())) => writeln!(text, "  test       passed")?,
            Some(Err(message)) => {
                writeln!(text, "  test       FAILED: {}", message.replace('\n', "\n    "))?
            }
            None => {}
        }
    }
    for (backend, why) in absent {
        writeln!(
            text,
            "{}: no device\n  reason     {why}\n  fix        {}",
            backend.name(),
            why.advice()
        )?;
    }
    Ok(text)
}

fn to_json(entries: &[Entry], absent: &[(Backend, Error)]) -> Value {
    let device = |Entry { backend, info, is_default, test }: &Entry| {
        let test =
            test.as_ref().map(|it| json!({"passed": it.is_ok(), "message": it.as_ref().err()}));
        json!({
            "selector": info.selector,
            "backend": backend.name(),
            "name": info.name,
            "kind": info.kind.name(),
            "default": is_default,
            "driver": info.driver,
            "memory_bytes": info.memory_bytes,
            "local_memory_bytes": info.local_memory_bytes,
            "compute_units": info.compute_units,
            "max_block_threads": info.max_block_threads,
            "subgroup_sizes": info.subgroup_sizes,
            "abilities": abilities(info),
            "test": test,
        })
    };
    let reason = |(backend, why): &(Backend, Error)| json!({"backend": backend.name(), "reason": why.to_string(), "fix": why.advice()});
    json!({
        "devices": entries.iter().map(device).collect::<Value>(),
        "unavailable": absent.iter().map(reason).collect::<Value>(),
    })
}
