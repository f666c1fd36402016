#![doc = include_str!("../../docs/loops.md")]

// The way of a loop: a public function wraps its views and bodies in a source (`source.rs`) and a
// destination (`destination.rs`), and calls one of the three loops in `run.rs`. That gathers the
// operands into a nest with no types (`nest.rs`), which `host/` or `device/` then goes through.
//
// The loops trust `Items`, `Slots` and `Borrows` to read and write just the operands that they
// declare. Users cannot implement those, since `Join` and `Shape` are not exported, and must never be.

mod compact;
mod compare;
mod consumer;
mod counters;
mod destination;
#[cfg(feature = "cuda")]
mod device;
mod extremes;
mod gather;
mod host;
mod iterate;
mod native;
mod nest;
mod over;
mod random;
mod range;
mod reduce;
mod run;
mod scan;
mod sort;
mod source;
mod spread;
mod sums;
mod transform;
mod zip;

#[cfg(feature = "cuda")]
pub use self::device::compile_for_gpu;
#[cfg(feature = "cuda")]
#[doc(hidden)]
pub use self::device::stand_in;
pub use self::{
    compact::compact,
    counters::{Indices, Positions, indices, positions},
    destination::Destination,
    extremes::{argmax, argmin, max, min, nan_argmax, nan_argmin, nan_max, nan_min},
    gather::{gather, gather_rows, scatter},
    iterate::{Borrows, ZipIter, zip_iter},
    random::{Random, fill_normal, fill_uniform},
    range::{
        parallel_for, parallel_reduce, parallel_reduce_into, parallel_scan, parallel_sum,
        parallel_sum_into,
    },
    reduce::{reduce, reduce_axis, reduce_into},
    scan::{exclusive_scan, exclusive_scan_axis, inclusive_scan, inclusive_scan_axis},
    sort::{sort, sort_by_key, sorting_permutation},
    source::Source,
    sums::{sum, sum_axis},
    transform::{transform, update},
    zip::{Map, Zip, zip},
};
pub use crate::body::{
    AnySpace, Arithmetic, Bits, Body, Body2, Body3, Integer, Portable, Real, Scalar, Scratch,
    Summable, SummableElement, Value, scratch,
};
