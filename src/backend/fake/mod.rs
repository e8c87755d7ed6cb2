//! An in-memory back end for unit tests.
