//! The steps that plans are made of: a front, then the host's steps, then a route.

pub mod front;
pub mod host;
pub mod reference;
pub mod route;
pub mod sparse;
pub mod xe;
