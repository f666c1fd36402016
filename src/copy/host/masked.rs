//! The kernel for small steps, on processors that can load and store any chosen bytes of a vector.
//!
//! A *cell* is as much of the plan as lies within one cache line's length on both sides. A masked
//! load takes its bytes and no others, one permutation reorders them, and a masked store puts them
//! down. For every third byte of a row, a cell is 22 bytes: bytes 0, 3, .., 63 go to 0, 1, .., 21.
//!
//! A cell holds the plan's first few axes whole, which makes an *item*, and some items along the
//! next axis. From RGB to BGR an item is a pixel, and a cell has 21.

use super::{
    background::Background,
    moves::Loops,
    simd::{LINE, Level, MaskedBytes},
};
use crate::copy::plan::{Axis, Offsets, Plan, Walk};

/// Cycles to work out a cell.
const SETUP: usize = 300;

/// Copies an item for each index of an inner and a middle axis. The inner one has the strides that
/// the cell was made for.
///
/// # Safety
///
/// The processor has the kernel's instruction set, and each item is valid on both sides.
pub(super) type MaskedFn = unsafe fn(*mut u8, *const u8, &Cell, &[Axis; 2]);

pub(super) struct Cell {
    items: usize,
    /// Of the lowest byte in the source, from the first item's first element. In the destination
    /// that element is the lowest, since a plan's strides are positive there.
    lowest: isize,
    /// One bit for each byte that is loaded, and that is stored.
    loaded: u64,
    stored: u64,
    /// For each byte that is stored, the one that was loaded for it.
    picks: [u8; LINE],
}

/// A way to cut a plan into cells, with its cost.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    kernel: MaskedFn,
    /// The axes in an item.
    depth: usize,
    items: usize,
    pub cycles: usize,
}

impl Cut {
    /// The cheapest, if `uses` runs of it save on `rival` cycles each.
    #[inline]
    pub fn find(plan: &Plan, level: &Level, rival: usize, uses: usize) -> Option<Cut> {
        let kernel = level.masked.filter(|_| plan.block <= LINE / 4 && rival * uses > 2 * SETUP)?;
        let (mut src_span, mut dst_span) = (plan.block, plan.block);
        let mut rows: usize = plan.axes.iter().map(|axis| axis.extent).product();
        let mut best: Option<Cut> = None;
        for (depth, axis) in plan.axes.iter().enumerate() {
            let (src, dst) = (axis.src.unsigned_abs(), axis.dst as usize);
            let items = match src {
                0 => (LINE - dst_span) / dst + 1,
                // A short last cell is cut off a whole one, so items must not overlap.
                _ if src < src_span => 1,
                _ => ((LINE - dst_span) / dst).min((LINE - src_span) / src) + 1,
            };
            let items = items.min(axis.extent);
            rows /= axis.extent;
            let cycles = rows * (3 + 4 * axis.extent.div_ceil(items));
            if best.is_none_or(|best| cycles < best.cycles) {
                best = Some(Cut { kernel, depth, items, cycles });
            }
            src_span += src * (axis.extent - 1);
            dst_span += dst * (axis.extent - 1);
            if src_span.max(dst_span) > LINE {
                break;
            }
        }
        best.filter(|cut| cut.cycles + SETUP / uses < rival)
    }
}

/// A plan made ready for the kernel.
pub(super) struct Masked {
    kernel: MaskedFn,
    cell: Cell,
    loops: Loops,
}

impl Masked {
    pub fn new(plan: &Plan, Cut { kernel, depth, items, .. }: Cut) -> Masked {
        let (item, outside) = plan.axes.split_at(depth);
        let mut axes = plan.axes.clone();
        axes.truncate(depth + 1);
        axes[depth].extent = items;
        let lowest = axes.iter().map(|axis| axis.at(axis.extent - 1).src.min(0)).sum();
        let mut cell = Cell { items, lowest, loaded: 0, stored: 0, picks: [0; LINE] };
        for at in Walk::new(&axes, Offsets { src: -lowest, dst: 0 }) {
            for (from, to) in (at.src as usize..).zip(at.dst as usize..).take(plan.block) {
                (cell.loaded, cell.stored) = (cell.loaded | 1 << from, cell.stored | 1 << to);
                cell.picks[to] = from as u8;
            }
        }
        let bytes = item.iter().fold(plan.block, |bytes, axis| bytes * axis.extent);
        Masked { kernel, cell, loops: Loops::new(bytes, plan.origin, outside, Some(0)) }
    }

    /// # Safety
    ///
    /// The plan is valid at these pointers.
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, background: Option<&mut Background>) {
        // SAFETY: these items are the plan's, and the level was the processor's.
        self.loops.for_each_plane(background, |at, axes| unsafe {
            (self.kernel)(dst.offset(at.dst), src.offset(at.src), &self.cell, axes)
        });
    }
}

/// # Safety
///
/// As for [`MaskedFn`].
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only AVX-512 has masks"))]
pub(super) unsafe fn kernel<V: MaskedBytes>(
    dst: *mut u8,
    src: *const u8,
    cell: &Cell,
    &[inner, middle]: &[Axis; 2],
) {
    let (whole, rest) = (inner.extent / cell.items, inner.extent % cell.items);
    // The bytes of so many items. If there are any, they are fewer than a cell's.
    let low = |items: usize, stride: isize| !(u64::MAX << (items * stride.unsigned_abs()));
    let rest_stored = cell.stored & low(rest, inner.dst);
    let rest_loaded = match inner.src {
        _ if rest == 0 => 0,
        1.. => cell.loaded & low(rest, inner.src),
        0 => cell.loaded,
        _ => cell.loaded & !low(cell.items - rest, inner.src),
    };
    let (step, loaded, stored) = (inner.at(cell.items), cell.loaded, cell.stored);
    // SAFETY: the caller's promise. The masks leave out every byte that is not an item's.
    unsafe {
        let picks = V::load(cell.picks.as_ptr());
        for row in (0..middle.extent).map(|row| middle.at(row)) {
            let mut to = dst.wrapping_offset(row.dst);
            let mut from = src.wrapping_offset(row.src + cell.lowest);
            for _ in 0..whole {
                picks.permute(to, stored, from, loaded);
                (to, from) = (to.wrapping_offset(step.dst), from.wrapping_offset(step.src));
            }
            if rest > 0 {
                picks.permute(to, rest_stored, from, rest_loaded);
            }
        }
    }
}
