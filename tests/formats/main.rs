//! The optional formats. Apart from the suite, so that turning them on rebuilds little.

#[macro_use]
extern crate support;

mod dlpack;
mod npy;
mod npy_with_numpy;
mod npz;

use support::{elements, holding};
