//! The live descriptors, by handle. A handle is never given out twice, so a destroyed one is
//! always recognised.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::matrix::{Dense, Sparse};
use super::spgemm::Counted;
use super::two_of_four::Plan;
use crate::error::{Error, Result};
use crate::runtime::handle::{Handle, Kind};
use crate::sync::{Mutex, Rank};

pub static VECTORS: Table<Dense> = Table::new(Kind::DenseVector, "dense vector");
pub static MATRICES: Table<Dense> = Table::new(Kind::DenseMatrix, "dense matrix");
pub static SPARSE: Table<Sparse> = Table::new(Kind::SparseMatrix, "sparse matrix");
/// None until the product has been computed.
pub static PRODUCTS: Table<Option<Arc<Counted>>> = Table::new(Kind::SpGemm, "SpGEMM");
/// The plan is None until the size query.
pub static TWO_OF_FOUR: Table<(Dense, Option<Plan>)> = Table::new(Kind::TwoOfFour, "2:4 matrix");
pub static BESIDE_TWO_OF_FOUR: Table<Dense> = Table::new(Kind::BesideTwoOfFour, "2:4 dense matrix");

pub struct Table<T> {
    kind: Kind,
    what: &'static str,
    state: Mutex<State<T>>,
}

struct State<T> {
    issued: u64,
    live: BTreeMap<u64, T>,
}

impl<T: Clone> Table<T> {
    const fn new(kind: Kind, what: &'static str) -> Self {
        let live = BTreeMap::new();
        let state = Mutex::new(Rank::Table, State { issued: 0, live });
        Self { kind, what, state }
    }

    pub fn create(&self, descriptor: T) -> Handle {
        let mut state = self.state.lock();
        let serial = state.issued;
        state.issued += 1;
        state.live.insert(serial, descriptor);
        Handle::new(self.kind, serial)
    }

    /// A copy, so that no lock is held while it is used. `name` is the operand's, for errors.
    pub fn get(&self, name: &str, handle: Handle) -> Result<T> {
        let found = self.change(handle, |descriptor| descriptor.clone());
        found.map_err(|error| error.context(name))
    }

    pub fn change<R>(&self, handle: Handle, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        let mut state = self.state.lock();
        let serial = handle.payload(self.kind);
        match serial.and_then(|serial| state.live.get_mut(&serial)) {
            Some(descriptor) => Ok(change(descriptor)),
            None => Err(self.missing(handle, state.issued)),
        }
    }

    /// Returns the descriptor, so that it is dropped outside the lock.
    pub fn destroy(&self, handle: Handle) -> Result<T> {
        let mut state = self.state.lock();
        let serial = handle.payload(self.kind);
        let removed = serial.and_then(|serial| state.live.remove(&serial));
        removed.ok_or_else(|| self.missing(handle, state.issued))
    }

    #[cold]
    fn missing(&self, handle: Handle, issued: u64) -> Error {
        match handle.payload(self.kind) {
            Some(serial) if serial < issued => Error::new(
                format!("the {} descriptor {handle:?} has been destroyed", self.what),
                "destroy a descriptor once, after the last call that takes it",
            ),
            _ => handle.invalid(self.what),
        }
    }
}
