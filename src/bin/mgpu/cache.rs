//! `mgpu cache`: shows and clears the cache of built modules.

use anyhow::Result;
use serde_json::json;

use crate::{byte_size, print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// What to do
    #[arg(value_enum, default_value_t)]
    action: Action,

    /// Print JSON; after `clear`, it says what was removed
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Action {
    /// Print the cache's folder and size; MGPU_CACHE_DIR moves it
    #[default]
    Show,
    /// Remove the cached modules, and no other files
    Clear,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let status = match arguments.action {
        Action::Show => mgpu_oneapi::cache_status()?,
        Action::Clear => mgpu_oneapi::clear_cache()?,
    };
    if arguments.json {
        return print_json(&status.map_or(json!({"enabled": false}), |status| {
            json!({
                "enabled": true,
                "folder": status.folder.to_string_lossy(),
                "entries": status.entries,
                "bytes": status.bytes,
                "max_bytes": status.max_bytes,
            })
        }));
    }
    let Some(status) = status else {
        return print("The cache is off. Set MGPU_CACHE_DIR to a folder to turn it on.\n");
    };
    let plural = if status.entries == 1 { "" } else { "s" };
    let content = format!("{} module{plural}, {}", status.entries, byte_size(status.bytes));
    let folder = status.folder.display();
    print(match arguments.action {
        Action::Show => format!("{folder}: {content} of at most {}\n", byte_size(status.max_bytes)),
        Action::Clear => format!("{folder}: removed {content}\n"),
    })
}
