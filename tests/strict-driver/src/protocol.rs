//! What the driver and its `strict-device` process say to each other.
//!
//! The process gets the socket as its standard input, and the descriptor of the memory file as its
//! argument. Every request has one reply; a launch may first send any number of faults.

use std::io::{self, Write};

use borsh::{BorshDeserialize, BorshSerialize};

#[derive(BorshSerialize, BorshDeserialize)]
pub enum Request {
    Compile { spirv: Vec<u8>, flags: String },
    Load { module: usize, program: Vec<u8> },
    Unload { module: usize },
    Launch(Dispatch),
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Dispatch {
    pub module: usize,
    pub kernel: String,
    pub arguments: Vec<Argument>,
    pub local_size: [usize; 3],
    pub global_size: [usize; 3],
    pub revoke: Vec<Grant>,
    pub grant: Vec<Grant>,
}

#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub enum Argument {
    Value(Vec<u8>),
    Pointer(usize),
    Local(usize),
}

/// Pages of the memory file that kernels may use. One is also the answer to a fault.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub struct Grant {
    pub address: usize,
    pub length: usize,
    pub offset: usize,
    pub writable: bool,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub enum Reply {
    Done,
    Failed(String),
    /// With the bytes of local memory that each kernel declares.
    Compiled {
        program: Vec<u8>,
        local_memory: Vec<(String, u32)>,
    },
    Fault {
        address: usize,
        write: bool,
    },
}

pub fn send(mut socket: impl Write, message: &impl BorshSerialize) -> io::Result<()> {
    socket.write_all(&borsh::to_vec(message)?)
}
