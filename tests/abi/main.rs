//! The contract of docs/abi.md, sentence by sentence, through the C ABI.

mod bad_input;
mod bounds;
mod cache;
mod checking;
mod choice;
mod events;
mod exit;
mod exports;
mod fixtures;
mod foreign_memory;
mod guarded;
mod launches;
mod linked;
mod load;
mod memory;
mod model;
mod modules;
mod profiling;
mod refusals;
mod registration;
mod rust_api;
mod shield;
mod signals;
mod signatures;
mod streams;
#[path = "../support/mod.rs"]
mod support;

fn main() {
    support::run(vec![
        ("bad_input", bad_input::cases()),
        ("bounds", bounds::cases()),
        ("cache", cache::cases()),
        ("checking", checking::cases()),
        ("choice", choice::cases()),
        ("events", events::cases()),
        ("exit", exit::cases()),
        ("exports", exports::cases()),
        ("foreign_memory", foreign_memory::cases()),
        ("guarded", guarded::cases()),
        ("launches", launches::cases()),
        ("linked", linked::cases()),
        ("load", load::cases()),
        ("memory", memory::cases()),
        ("model", model::cases()),
        ("modules", modules::cases()),
        ("profiling", profiling::cases()),
        ("refusals", refusals::cases()),
        ("registration", registration::cases()),
        ("rust_api", rust_api::cases()),
        ("shield", shield::cases()),
        ("signals", signals::cases()),
        ("signatures", signatures::cases()),
        ("streams", streams::cases()),
    ]);
}
