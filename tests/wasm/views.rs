//! Large views and threaded calls where there is neither `mmap` nor a thread.

use stridekit::{LayoutLeft, View, deep_copy};

/// Returns the last element of a transposed copy of 40 MB, which is 3999 + 2499.
#[unsafe(no_mangle)]
pub extern "C" fn last_of_a_large_copy() -> u32 {
    let rows = View::<u32, 2>::par_from_fn([4000, 2500], |[i, j]| (i + j) as u32).unwrap();
    let mut columns = View::<u32, 2, LayoutLeft>::zeros(rows.extents()).unwrap();
    deep_copy(&mut columns, &rows).unwrap();
    columns[[3999, 2499]]
}
