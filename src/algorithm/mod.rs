#![doc = include_str!("../../docs/loops.md")]

// # How this folder works
//
// Every loop here is a *store*, a *reduction* or a *scan*. It wraps its arguments in a
// source and a destination, and calls `run.rs`, which picks the host or a GPU at compile time.
//
// ```text
// parallel_for([1..n], body!(|[i]| y[[i]] = x[[i - 1]]))                       range.rs
//   source       `OverRange`: its item for index i is what the body returns    over.rs
//   destination  `Nowhere`, since the body writes y itself                     destination.rs
//   run::store                                                                 run.rs
//     nest       n - 1 indices, and one operand: a counter that starts at 1    nest.rs
//     host::store      cuts the nest into tiles for the threads                host/mod.rs
//     device::store    compiles a kernel, and launches a block for each tile   device/mod.rs
// ```
//
// `parallel_sum` and `sum` take the same way through `run::reduce`, and `parallel_scan` and
// `inclusive_scan` through `run::scan`. Read `host/mod.rs` or `device/mod.rs` next: each goes on
// with this example.
//
// # Words
//
// - A *source* gives one *item* for each index, and a *destination* takes one. `Items` and `Slots`
//   are those two traits as the loops see them.
// - An *operand* is something that the loop itself steps through: a view in a source or a
//   destination, or a counter. The views that a body indexes, as x and y above, are not operands.
//   They are *captures*, which `src/body/` looks after.
// - A *counter* is an operand with no memory, whose value is a part of the index.
// - A *nest* is a loop with its types forgotten: its extents and its operands. A source or a
//   destination *joins* a nest by adding its operands to it.
// - A *tile* is the part of a nest's indices that one host thread or GPU block takes at a time.
// - A *total* is what the operation of a reduction or a scan, `op`, has made of some items. It need
//   not be a sum. A scan hands its running totals to a *consumer*.
// - A body is *heavy* if one call may take long, as with a loop inside it. Then even a few indices
//   are worth sharing between threads.
// - A body is *proved* if its ranges show that its indices stay in bounds, so that it can leave out
//   their checks.
// - For a GPU, a source *describes* itself as C++, once, and *packs* its captures into the kernel's
//   argument, for each launch.
//
// # Files
//
// ```text
// public loops    range, transform, reduce, scan
// built on those  sums, extremes, compact, gather, random, compare
// sources         source (views and tuples), zip, counters, over (the body of a range)
// destinations    destination, consumer (of a scan)
// machinery       run, nest, spread, native, host/, device/
// on their own    sort/, iterate
// ```
//
// # Soundness
//
// The loops trust `Items`, `Slots` and `Borrows` to read and write just the operands that they
// declare. Users cannot implement those traits, since their methods name `Join` and `FirstView`.
// Those two are not exported, and must never be.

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
