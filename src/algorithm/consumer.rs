//! What a scan does with its running totals.

use super::{
    destination::Slots,
    host::{Rows, RunningTotals},
};
use crate::body::{Packer, Program};

/// What a scan does with its running totals.
#[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only a GPU needs a description"))]
pub(super) trait Consumer<T, const R: usize>: Sync {
    /// Its operands are the nest's first.
    type Slots: Slots<R>;
    const PLACES: u8;
    const IS_PORTABLE: bool;
    /// Whether it looks at the total before each item, and whether the scan returns the last total.
    const USES_BEFORE: bool;
    const RETURNS_TOTAL: bool;
    /// Whether it writes for only some of the items, as `compact` does.
    const WRITES_LITTLE: bool = false;

    /// Takes the running totals for the elements of the rows, on the host.
    ///
    /// # Safety
    ///
    /// The rows are of the scan's nest, and no other call has their elements.
    unsafe fn take(&self, rows: &Rows, totals: RunningTotals<T, impl Fn(T) -> T>);

    /// C++ that sets `out` from `in`, `before` and `after`.
    fn describe(&self, program: &mut Program) -> String;
    fn pack<'a>(&'a self, to: &mut Packer<'a>);
}
