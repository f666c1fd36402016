//! The kernel for small steps, on processors that can load and store any chosen bytes of a vector.
//! That takes AVX-512 VBMI.
//!
//! An ordinary vector would touch the gaps between elements, which may be another thread's. A mask
//! leaves them out. A *cell* is as much of the plan as lies within 64 bytes on both sides, and
//! takes one masked load, one permutation and one masked store. For every third byte of a row, a
//! cell is 22 bytes:
//!
//! ```text
//! source         a . . b . . c . .  ..  v      bytes 0, 3, 6, .., 63 are loaded
//! destination    a b c .. v                    bytes 0, 1, 2, .., 21 are stored
//! ```
//!
//! A cell holds the plan's first few axes whole, which makes a *group*, and as many groups along
//! the next axis as fit. Above, a group is one byte. From RGB to BGR it is a pixel, and a cell has
//! 21.
//!
//! [`CellChoice::find`] sizes the cell for `kernel.rs`, [`Masked::new`] works out its masks, and
//! the loops of `moves` call [`kernel`].

use super::{
    background::Background,
    moves::PlaneLoops,
    simd::{LINE, MaskedBytes, SimdLevel},
};
use crate::copy::plan::{Axis, Offsets, Plan, Walk};

/// About how many cycles it takes to work out a cell's masks.
const SETUP_CYCLES: usize = 300;

/// Copies a group for each index of an inner and a middle axis. The inner one has the strides that
/// the masks were made for.
///
/// # Safety
///
/// The processor has the kernel's instruction set, and each group is valid on both sides.
pub(super) type MaskedFn = unsafe fn(*mut u8, *const u8, &CellMasks, &[Axis; 2]);

/// The masks and the permutation that copy one cell, wherever it lies.
pub(super) struct CellMasks {
    /// The groups in a cell.
    groups: usize,
    /// The offset of the cell's lowest source byte from its first element, which is negative if an
    /// axis is reversed. The destination needs none, since a plan's strides are positive there.
    lowest: isize,
    /// Bit `i` is set if byte `i` of the source's 64 is loaded.
    loaded: u64,
    /// Bit `i` is set if byte `i` of the destination's 64 is stored.
    stored: u64,
    /// For each byte that is stored, the index of the loaded byte that goes there.
    picks: [u8; LINE],
}

/// A size of cell for a plan, and what the plan would cost with it.
#[derive(Clone, Copy)]
pub(super) struct CellChoice {
    kernel: MaskedFn,
    /// How many of the plan's axes lie within a group.
    depth: usize,
    /// The groups in a cell.
    groups: usize,
    pub cycles: usize,
}

impl CellChoice {
    /// The cheapest size of cell, if it takes fewer cycles than `to_beat` with its setup spread
    /// over `uses`. `None` also if the instruction set has no masked kernel.
    #[inline]
    pub fn find(plan: &Plan, level: &SimdLevel, to_beat: usize, uses: usize) -> Option<CellChoice> {
        let kernel =
            level.masked.filter(|_| plan.block <= LINE / 4 && to_beat * uses > 2 * SETUP_CYCLES)?;
        // Try groups of no axis, of one, and so on, while the bytes that one spans fit a vector.
        let (mut src_span, mut dst_span) = (plan.block, plan.block);
        let mut rows: usize = plan.axes.iter().map(|axis| axis.extent).product();
        let mut best: Option<CellChoice> = None;
        for (depth, axis) in plan.axes.iter().enumerate() {
            let (src, dst) = (axis.src.unsigned_abs(), axis.dst as usize);
            let groups = match src {
                0 => (LINE - dst_span) / dst + 1,
                // The masks of a short last cell are cut from those of a whole one, which works
                // only if the groups do not interleave in the source.
                _ if src < src_span => 1,
                _ => ((LINE - dst_span) / dst).min((LINE - src_span) / src) + 1,
            };
            let groups = groups.min(axis.extent);
            rows /= axis.extent;
            let cycles = rows * (3 + 4 * axis.extent.div_ceil(groups));
            if best.is_none_or(|best| cycles < best.cycles) {
                best = Some(CellChoice { kernel, depth, groups, cycles });
            }
            src_span += src * (axis.extent - 1);
            dst_span += dst * (axis.extent - 1);
            if src_span.max(dst_span) > LINE {
                break;
            }
        }
        best.filter(|choice| choice.cycles + SETUP_CYCLES / uses < to_beat)
    }
}

/// A plan made ready for the kernel.
pub(super) struct Masked {
    kernel: MaskedFn,
    cell: CellMasks,
    loops: PlaneLoops,
}

impl Masked {
    pub fn new(plan: &Plan, CellChoice { kernel, depth, groups, .. }: CellChoice) -> Masked {
        let (group, outside) = plan.axes.split_at(depth);
        let mut axes = plan.axes.clone();
        axes.truncate(depth + 1);
        axes[depth].extent = groups;
        let lowest = axes.iter().map(|axis| axis.at(axis.extent - 1).src.min(0)).sum();
        let mut cell = CellMasks { groups, lowest, loaded: 0, stored: 0, picks: [0; LINE] };
        for at in Walk::new(&axes, Offsets { src: -lowest, dst: 0 }) {
            for (from, to) in (at.src as usize..).zip(at.dst as usize..).take(plan.block) {
                (cell.loaded, cell.stored) = (cell.loaded | 1 << from, cell.stored | 1 << to);
                cell.picks[to] = from as u8;
            }
        }
        let bytes = group.iter().fold(plan.block, |bytes, axis| bytes * axis.extent);
        Masked { kernel, cell, loops: PlaneLoops::new(bytes, plan.origin, outside, Some(0)) }
    }

    /// # Safety
    ///
    /// The plan is valid at these pointers.
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, background: Option<&mut Background>) {
        // SAFETY: these groups are the plan's, and the level was the processor's.
        self.loops.for_each_plane(background, |at, axes| unsafe {
            (self.kernel)(dst.offset(at.dst), src.offset(at.src), &self.cell, axes)
        });
    }
}

/// The body of every [`MaskedFn`].
///
/// # Safety
///
/// As for [`MaskedFn`].
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only AVX-512 has masks"))]
pub(super) unsafe fn kernel<V: MaskedBytes>(
    dst: *mut u8,
    src: *const u8,
    cell: &CellMasks,
    &[inner, middle]: &[Axis; 2],
) {
    let (whole, rest) = (inner.extent / cell.groups, inner.extent % cell.groups);
    // Each row ends in a short cell of `rest` groups. `low` is the mask of the bytes that so many
    // groups span. They are fewer than a whole cell's, or none, so the shift is by less than 64.
    let low = |groups: usize, stride: isize| !(u64::MAX << (groups * stride.unsigned_abs()));
    let rest_stored = cell.stored & low(rest, inner.dst);
    let rest_loaded = match inner.src {
        _ if rest == 0 => 0,
        1.. => cell.loaded & low(rest, inner.src),
        0 => cell.loaded,
        // The source runs backwards, so the first groups are the highest bytes.
        _ => cell.loaded & !low(cell.groups - rest, inner.src),
    };
    let (step, loaded, stored) = (inner.at(cell.groups), cell.loaded, cell.stored);
    // SAFETY: the caller's promise. The masks leave out every byte that is not a group's.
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
