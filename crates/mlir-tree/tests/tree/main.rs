mod editing;
mod invariants;
mod refusals;
mod round_trip;
mod views;

use mlir_tree::Module;
