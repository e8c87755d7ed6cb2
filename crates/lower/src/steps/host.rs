//! What host code needs before `gpu-to-llvm`, on either route.

use crate::host::{deallocation, stack, tokens, transfers};
use crate::plan::{Action, Step};

pub const TOKENS: Step = Step {
    name: "tokens",
    purpose: "give tokens to the gpu ops that lower only with one",
    action: Action::Custom(tokens::add_where_missing),
};

pub const ALL_TOKENS: Step = Step { action: Action::Custom(tokens::add), ..TOKENS };

pub const CALLS: &[Step] = &[
    Step {
        name: "deallocations",
        purpose: "call the runtime for each gpu.dealloc that has no token",
        action: Action::Rewrite(deallocation::lower),
    },
    Step {
        name: "transfers",
        purpose: "call the runtime for copies of views, and for fills of any width",
        action: Action::Rewrite(transfers::lower),
    },
    Step {
        name: "stack",
        purpose: "release the stack that launches and registrations take in a loop",
        action: Action::Rewrite(stack::release),
    },
];
