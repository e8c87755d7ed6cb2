//! `mgpu inspect`: each kernel's signature and needs, and whether the device meets them.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use mgpu_oneapi::{DeviceInfo, KernelInfo, ModuleInfo};
use serde_json::{Value, json};

use crate::source::Source;
use crate::{DeviceOption, byte_size, lower, print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// A SPIR-V module (binary or text) or an MLIR program, or - for standard input
    file: PathBuf,

    #[command(flatten)]
    pub device: DeviceOption,

    #[command(flatten)]
    lowering: lower::Options,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let source = Source::read(&arguments.file)?;
    let contents = if source.is_mlir() {
        lower::binaries(&source, &arguments.lowering)?
    } else {
        vec![(source.name, source.bytes)]
    };
    // Signatures are worth seeing on a machine with no device, unless one was asked for.
    let device = match mgpu_oneapi::default_device() {
        Ok(device) => Some(device),
        Err(error) if arguments.device.name.is_some() => return Err(error.into()),
        Err(error) => {
            eprintln!("mgpu: the kernels are not held against a device: {error}");
            None
        }
    };
    let mut modules = Vec::new();
    for (name, content) in contents {
        let module =
            mgpu_oneapi::inspect(&content, device.as_ref()).with_context(|| name.clone())?;
        modules.push((name, module));
    }
    if arguments.json {
        print_json(&to_json(&modules, device.as_ref()))
    } else {
        print(to_text(&modules, device.as_ref())?)
    }
}

fn needs(kernel: &KernelInfo) -> Vec<String> {
    let mut needs = Vec::new();
    needs.extend(kernel.required_block.map(|[x, y, z]| format!("blocks of {x}x{y}x{z}")));
    needs.extend(kernel.required_subgroup.map(|size| format!("subgroups of {size}")));
    if kernel.static_local_bytes > 0 {
        needs.push(format!("{} of workgroup memory", byte_size(kernel.static_local_bytes)));
    }
    if kernel.has_unsized_local_memory {
        needs.push("workgroup memory that is sized at launch".into());
    }
    if kernel.prints {
        needs.push("printf".into());
    }
    needs.extend(kernel.imports.iter().map(|name| format!("the import `{}`", name.escape_debug())));
    needs
}

fn to_text(modules: &[(String, ModuleInfo)], device: Option<&DeviceInfo>) -> Result<String> {
    let mut text = String::new();
    if let Some(device) = device {
        writeln!(text, "device {device}")?;
    }
    if modules.is_empty() {
        writeln!(text, "The program has no kernels.")?;
    }
    for (name, module) in modules {
        writeln!(text, "module {name}")?;
        if module.is_native {
            writeln!(text, "  a native binary, whose kernels only its GPU's driver can list")?;
            if device.is_some_and(|device| !device.native_binaries) {
                writeln!(text, "  device        cannot run it: it loads no native binaries")?;
            }
            continue;
        }
        writeln!(text, "  capabilities  {}", module.capabilities.join(", "))?;
        for (label, features) in
            [("in hardware", &module.in_hardware), ("emulated", &module.emulated)]
        {
            if !features.is_empty() {
                writeln!(text, "  {label:14}{}", features.join(", "))?;
            }
        }
        for kernel in &module.kernels {
            writeln!(text, "  kernel {}", kernel.name.escape_debug())?;
            for (position, parameter) in kernel.parameters.iter().enumerate() {
                let note = if parameter.used { "" } else { " (unused)" };
                writeln!(text, "    {position:<12}{}{note}", parameter.type_name)?;
            }
            let needs = needs(kernel);
            if !needs.is_empty() {
                writeln!(text, "    needs       {}", needs.join(", "))?;
            }
            if device.is_some() && kernel.obstacles.is_empty() {
                writeln!(text, "    device      meets its needs")?;
            }
            for obstacle in &kernel.obstacles {
                writeln!(text, "    device      cannot run it: {obstacle}")?;
                writeln!(text, "    fix         {}", obstacle.advice())?;
            }
        }
    }
    Ok(text)
}

fn to_json(modules: &[(String, ModuleInfo)], device: Option<&DeviceInfo>) -> Value {
    let kernel = |kernel: &KernelInfo| {
        let parameters =
            kernel.parameters.iter().map(|it| json!({"type": it.type_name, "used": it.used}));
        let obstacles =
            kernel.obstacles.iter().map(|it| json!({"reason": it.to_string(), "fix": it.advice()}));
        json!({
            "name": kernel.name,
            "parameters": parameters.collect::<Value>(),
            "required_block": kernel.required_block,
            "required_subgroup": kernel.required_subgroup,
            "static_local_bytes": kernel.static_local_bytes,
            "unsized_local_memory": kernel.has_unsized_local_memory,
            "prints": kernel.prints,
            "imports": kernel.imports,
            "supported": device.map(|_| kernel.obstacles.is_empty()),
            "obstacles": obstacles.collect::<Value>(),
        })
    };
    let module = |(name, module): &(String, ModuleInfo)| {
        json!({
            "name": name,
            "native": module.is_native,
            "capabilities": module.capabilities,
            "in_hardware": module.in_hardware,
            "emulated": module.emulated,
            "kernels": module.kernels.iter().map(kernel).collect::<Value>(),
        })
    };
    json!({
        "device": device.map(|device| &device.selector),
        "modules": modules.iter().map(module).collect::<Value>(),
    })
}
