//! The public API, as users meet it. One binary, so that it links once.

#[macro_use]
extern crate support;

#[cfg(any(unix, windows))]
mod against_ndarray;
#[cfg(any(unix, windows))]
mod blas;
mod cases;
mod conversions;
mod copies;
mod drop_in;
mod errors;
mod habits;
mod host_copies;
mod iterators;
mod mirrors;
mod neighbours;
mod shapes;
mod streams;
mod views;

use support::{elements, holding};
