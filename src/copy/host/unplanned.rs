//! Small copies, which `view/small_copy.rs` sends here before any plan is made.
//!
//! A matrix of 12 x 12 doubles is transposed in less time than it takes to build a plan and weigh
//! the kernels. With up to three axes there is little to decide, and it all fits in registers.
//! The axes are sorted by their destination strides, and then:
//!
//! | If | The copy is |
//! | --- | --- |
//! | The fastest axis is contiguous on both sides | One memcpy, or `moves` a row at a time |
//! | Each side is contiguous along a different axis | `transpose::try_unplanned` |
//! | Neither, but the elements are few | `moves`, an element at a time |
//!
//! More axes often merge into three. If they do not, or if the copy is too large for these, it is
//! handed back to the caller.

use std::ptr;

use super::{
    machine::Machine,
    moves,
    simd::{LANE, LINE},
    transpose::{self, FITS_L1},
};
use crate::copy::plan::Axis;

/// The most elements to move one by one. For more, a plan may find a vector kernel that repays the
/// planning. The wider the elements, the less such a kernel gains on each.
const fn few_elements(size: usize) -> usize {
    if size < 4 { 1024 } else { 2048 }
}

/// The most elements, or short rows, to copy along three axes. For more, it pays to let a plan
/// join two of them into the rows or the columns of one larger matrix.
const FEW_IN_LAYERS: usize = 512;

/// Copies an element of `size` bytes for each index of two axes, given in any order. Returns false,
/// with nothing written, if a plan would do better.
///
/// # Safety
///
/// No extent is 0. Each element can be read at `src` and written at `dst`, the two sets are
/// disjoint, and nothing else touches the destination or writes the source meanwhile.
#[inline(never)]
pub(crate) unsafe fn two_axes(size: usize, axes: &[Axis; 2], dst: *mut u8, src: *const u8) -> bool {
    let (inner, outer) = in_order(axes[0], axes[1]);
    // SAFETY: the caller's promise.
    unsafe { try_copy(size, [inner, outer, Axis::UNIT], dst, src) }
}

/// [`two_axes`] for three axes.
///
/// # Safety
///
/// As for `two_axes`.
#[inline(never)]
pub(crate) unsafe fn three_axes(
    size: usize,
    axes: &[Axis; 3],
    dst: *mut u8,
    src: *const u8,
) -> bool {
    let (a, b) = in_order(axes[0], axes[1]);
    let (b, outer) = in_order(b, axes[2]);
    let (inner, middle) = in_order(a, b);
    // SAFETY: the caller's promise. Each list of axes has the same elements.
    unsafe {
        // If no axes merge, the one that is contiguous in the source goes second, since a transpose
        // takes its matrix from the first two.
        if let Some(both) = inner.merged(&middle) {
            two_axes(size, &[both, outer], dst, src)
        } else if let Some(both) = middle.merged(&outer) {
            two_axes(size, &[inner, both], dst, src)
        } else if outer.src == size as isize {
            try_copy(size, [inner, outer, middle], dst, src)
        } else {
            try_copy(size, [inner, middle, outer], dst, src)
        }
    }
}

/// [`two_axes`] for any number of axes. It returns false unless neighbours in the list merge into
/// at most three.
///
/// # Safety
///
/// As for `two_axes`.
#[inline(never)]
pub(crate) unsafe fn many_axes(size: usize, axes: &[Axis], dst: *mut u8, src: *const u8) -> bool {
    // `last` is the axis that is still growing, and `earlier` holds the finished ones, newest first.
    // A place that is not yet taken holds `Axis::UNIT`.
    let (mut last, mut earlier) = (Axis::UNIT, [Axis::UNIT; 2]);
    for &axis in axes.iter().filter(|axis| axis.extent > 1) {
        if let Some(both) = axis.merged(&last).or_else(|| last.merged(&axis)) {
            last = both;
        } else if earlier[1].extent == 1 {
            (last, earlier) = (axis, [last, earlier[0]]);
        } else {
            return false;
        }
    }
    // SAFETY: the caller's promise. The merged axes have the same elements.
    unsafe {
        match earlier[1].extent {
            1 => two_axes(size, &[last, earlier[0]], dst, src),
            _ => three_axes(size, &[last, earlier[0], earlier[1]], dst, src),
        }
    }
}

/// Puts the axis that is faster in the destination first. An axis of extent 1 counts as slowest.
#[inline(always)]
fn in_order(a: Axis, b: Axis) -> (Axis, Axis) {
    let slowness = |axis: Axis| if axis.extent > 1 { axis.dst.unsigned_abs() } else { usize::MAX };
    if slowness(a) <= slowness(b) { (a, b) } else { (b, a) }
}

/// Picks a row of the module's table. The first of `axes` is the destination's fastest.
///
/// # Safety
///
/// As for `two_axes`.
#[inline(always)]
unsafe fn try_copy(size: usize, axes: [Axis; 3], dst: *mut u8, src: *const u8) -> bool {
    let [inner, middle, layers] = axes;
    let (machine, elements) = (Machine::get(), inner.extent * middle.extent * layers.extent);
    let (level, has_rows) =
        (machine.level, (inner.src, inner.dst) == (size as isize, size as isize));
    // Until there is work for several threads, a plan would only pick `moves` for long rows. The
    // same goes for a copy with one axis, if it repeats one word or has words of 8 bytes or more.
    // A reversed row is the exception, since a plan can give it to a faster kernel.
    let has_long_rows = has_rows && inner.extent * size >= LINE;
    let is_one_simple_axis = elements == inner.extent
        && (moves::repeats_word(&inner, size) || size >= 8 && inner.src != -inner.dst);
    let needs_no_plan = has_long_rows || is_one_simple_axis;
    if elements * size > if needs_no_plan { machine.small_bytes } else { FITS_L1 } {
        return false;
    }
    let is_few = layers.extent == 1 || elements <= FEW_IN_LAYERS;
    // SAFETY: the caller's promise. Each branch copies just these elements.
    unsafe {
        if has_rows {
            let row = inner.extent * size;
            let is_flat =
                middle.extent == 1 || (middle.src, middle.dst) == (row as isize, row as isize);
            if is_flat && layers.extent == 1 {
                ptr::copy_nonoverlapping(src, dst, elements * size);
            } else if row >= LANE || middle.extent * layers.extent <= FEW_IN_LAYERS {
                // Rows are the blocks here. The longer of the other axes makes the inner loop,
                // unless `middle` is long enough as it is.
                let keeps_order = moves::is_long(&middle, row) || middle.extent >= layers.extent;
                (level.moves)(
                    dst,
                    src,
                    row,
                    &if keeps_order { [middle, layers] } else { [layers, middle] },
                );
            } else {
                return false;
            }
        } else if !(is_few && transpose::try_unplanned(level, size, axes, dst, src)) {
            if !is_one_simple_axis && (elements > few_elements(size) || !is_few) {
                return false;
            }
            // The longest axis is the inner loop, unless the destination's own is long enough.
            let [inner, middle, layers] = match axes.map(|axis| axis.extent) {
                [a, b, c] if moves::is_long(&inner, size) || a >= b.max(c) => axes,
                [_, b, c] if b >= c => [middle, inner, layers],
                _ => [layers, inner, middle],
            };
            for at in (0..layers.extent).map(|layer| layers.at(layer)) {
                (level.moves)(dst.offset(at.dst), src.offset(at.src), size, &[inner, middle]);
            }
        }
    }
    true
}
