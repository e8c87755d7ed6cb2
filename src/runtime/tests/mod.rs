//! The owners together, on the in-memory back end.
