//! The contract of docs/abi.md, sentence by sentence, through the C ABI.

mod events;
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

fn main() {
    support::run(vec![("events", events::cases())]);
}
