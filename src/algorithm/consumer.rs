//! What a scan does with its running totals.
//!
//! All scans work out their totals in the same way, in `host/scan.rs` or
//! `kernels/algorithm/scan.cuh`. They differ in their *consumer*, which gets the totals before and
//! after each item:
//!
//! ```text
//! items     3   1   4
//! totals  0   3   4   8
//!
//! StoreTotals (scan.rs)    stores 3 4 8 for `inclusive_scan`, or 0 3 4 for `exclusive_scan`
//! ThenBody (over.rs)       calls the last body of `parallel_scan` with (0, 3), (3, 4), (4, 8)
//! StoreKept (compact.rs)   stores an item wherever a running count goes up
//! ```

use super::{
    destination::Slots,
    host::{Rows, RunningTotals},
};
use crate::body::{Packer, Program};

/// Takes the running totals, of type `T`, of a scan of rank `R`.
#[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only a GPU needs a description"))]
pub(super) trait Consumer<T, const R: usize>: Sync {
    /// The destination that it writes, whose operands are the first of the nest.
    type Slots: Slots<R>;
    /// As for [`Items`](super::source::Items).
    const PLACES: u8;
    const IS_PORTABLE: bool;
    /// Whether it looks at the total before each item. A GPU saves a shuffle if not.
    const USES_BEFORE: bool;
    /// Whether the caller wants the last total, for which it must wait for a GPU.
    const RETURNS_TOTAL: bool;
    /// Whether it writes for only some of the items, as `compact` does.
    const WRITES_LITTLE: bool = false;

    /// Takes the running totals for the elements of the rows, on the host.
    ///
    /// # Safety
    ///
    /// The rows are of the scan's nest, and no other call has their elements.
    unsafe fn take(&self, rows: &Rows, totals: RunningTotals<T, impl Fn(T) -> T>);

    /// The C++ statement that does the work of `take` for one item. It has the counters in `in` and
    /// the totals in `before` and `after`, and sets `out` to what should be stored in `Slots`.
    fn describe(&self, program: &mut Program) -> String;
    /// Packs the values that the C++ from `describe` uses.
    fn pack<'a>(&'a self, to: &mut Packer<'a>);
}
