//! Small copies of up to three axes, which go to a kernel with no plan.
//!
//! A matrix of 12 x 12 doubles is transposed in less time than it takes to sort its axes in memory
//! and weigh the kernels. With so few axes there is little to decide, and it all fits in registers.

use std::ptr;

use super::{
    machine::Machine,
    moves,
    simd::{LANE, LINE},
    transpose::{self, FITS_L1},
};
use crate::{copy::plan::Axis, traverse::continues};

/// From about this many single words on, the planner may find a way that is worth its time.
const FEW_WORDS: usize = 1024;
/// And from this many words on for three axes, of which it can make one matrix.
const FEW_IN_LAYERS: usize = 512;

/// Copies a word of `word` bytes for each index of two axes. Returns false, with nothing written, if
/// a plan would do better.
///
/// # Safety
///
/// No extent is 0, and the words are valid at these pointers, as a plan's would be.
#[inline(never)]
pub(crate) unsafe fn two_axes(word: usize, axes: &[Axis; 2], dst: *mut u8, src: *const u8) -> bool {
    let (inner, outer) = in_order(axes[0], axes[1]);
    // SAFETY: the caller's promise.
    unsafe { try_copy(word, [inner, outer, Axis::UNIT], dst, src) }
}

/// The same for three axes.
///
/// # Safety
///
/// As for `two_axes`.
#[inline(never)]
pub(crate) unsafe fn three_axes(
    word: usize,
    axes: &[Axis; 3],
    dst: *mut u8,
    src: *const u8,
) -> bool {
    let (a, b) = in_order(axes[0], axes[1]);
    let (b, outer) = in_order(b, axes[2]);
    let (inner, middle) = in_order(a, b);
    let merged = |inner: Axis, outer: Axis| {
        (continues(inner.src, inner.extent, outer.src)
            && continues(inner.dst, inner.extent, outer.dst))
        .then_some(Axis { extent: inner.extent * outer.extent, ..inner })
    };
    // SAFETY: the caller's promise. Each list of axes has the same words.
    unsafe {
        if let Some(both) = merged(inner, middle) {
            two_axes(word, &[both, outer], dst, src)
        } else if let Some(both) = merged(middle, outer) {
            two_axes(word, &[inner, both], dst, src)
        } else if outer.src == word as isize {
            try_copy(word, [inner, outer, middle], dst, src)
        } else {
            try_copy(word, [inner, middle, outer], dst, src)
        }
    }
}

/// The one that is faster in the destination first, and a unit axis last.
#[inline(always)]
fn in_order(a: Axis, b: Axis) -> (Axis, Axis) {
    let slowness = |axis: Axis| if axis.extent > 1 { axis.dst.unsigned_abs() } else { usize::MAX };
    if slowness(a) <= slowness(b) { (a, b) } else { (b, a) }
}

/// # Safety
///
/// As for `two_axes`.
#[inline(always)]
unsafe fn try_copy(word: usize, axes: [Axis; 3], dst: *mut u8, src: *const u8) -> bool {
    let [inner, middle, layers] = axes;
    let (machine, words) = (Machine::get(), inner.extent * middle.extent * layers.extent);
    let (level, has_rows) =
        (machine.level, (inner.src, inner.dst) == (word as isize, word as isize));
    // A plan would add nothing to long rows, until there is work for several threads.
    if words * word > if has_rows && inner.extent * word >= LINE { machine.small } else { FITS_L1 }
    {
        return false;
    }
    let is_few = layers.extent == 1 || words <= FEW_IN_LAYERS;
    // SAFETY: the caller's promise. Each way copies just these words.
    unsafe {
        if has_rows {
            let row = inner.extent * word;
            let is_flat =
                middle.extent == 1 || (middle.src, middle.dst) == (row as isize, row as isize);
            if is_flat && layers.extent == 1 {
                ptr::copy_nonoverlapping(src, dst, words * word);
            } else if row >= LANE || middle.extent * layers.extent <= FEW_WORDS / 2 {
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
        } else if !(is_few && transpose::try_unplanned(level, word, axes, dst, src)) {
            if words > FEW_WORDS || !is_few {
                return false;
            }
            // The longest axis is the inner loop, unless the destination's own is long enough.
            let [inner, middle, layers] = match axes.map(|axis| axis.extent) {
                [a, b, c] if moves::is_long(&inner, word) || a >= b.max(c) => axes,
                [_, b, c] if b >= c => [middle, inner, layers],
                _ => [layers, inner, middle],
            };
            for at in (0..layers.extent).map(|layer| layers.at(layer)) {
                (level.moves)(dst.offset(at.dst), src.offset(at.src), word, &[inner, middle]);
            }
        }
    }
    true
}
