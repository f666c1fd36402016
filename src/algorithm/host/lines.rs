//! A scan of each line along an axis.
//!
//! The lines do not depend on each other, so threads need not exchange totals as in `scan.rs`. A
//! thread takes a *bundle*, which is the lines that pass through one tile, and follows it along the
//! axis tile by tile. It keeps one running total for each line. For a scan down the columns of a
//! matrix:
//!
//! ```text
//!           bundle 0   bundle 1
//! step 0    tile 0     tile 1       |
//! step 1    tile 2     tile 3       |  the scanned axis
//! step 2    tile 4     tile 5       v
//! ```
//!
//! The items of each tile are collected in a buffer, replaced there by their totals, and then
//! stored.

use super::{
    collect, store_all, threads_for,
    tiles::{Stage, Tiling, choose_tile},
};
use crate::{
    Result,
    algorithm::{destination::Slots, nest::Nest, source::Items},
    body::{Function, Proof, Value},
    runtime::threads,
};

/// The most items in a tile, whose buffer should fit L1.
const TILE: usize = 4 << 10;
/// The fewest that a tile may shrink to, so that every thread gets a bundle.
const SMALL_TILE: usize = 512;

/// Stores the total after each item if `is_inclusive`, and else the one before. The nest has the
/// outputs of a `D` and then the source's operands, and is not empty.
pub fn scan_lines<T, D, S, F, const R: usize>(
    mut nest: Nest,
    (axis, is_inclusive): (usize, bool),
    src: &S,
    initial: T,
    op: &F,
    is_heavy: bool,
) -> Result<()>
where
    T: Value,
    D: Slots<R, Item = T>,
    S: Items<R, Item = T>,
    F: Function<(T, T), Value = T>,
{
    let (axis, threads) = (nest.sort_around(axis), threads_for(nest.len(), is_heavy));
    let Nest { extents, operands, .. } = &nest;
    // One thread's share of the items if the lines follow memory, and else of the lines, which then
    // lie side by side.
    let share = if axis == 0 { nest.len() } else { nest.len() / extents[axis] } / threads;
    let tile = choose_tile(extents, operands, share.clamp(SMALL_TILE, TILE));
    let tiling = Tiling::new(extents, operands, tile, extents.len());
    let (steps, faster_tiles) = (tiling.grid[axis], tiling.grid[..axis].iter().product::<usize>());
    // Moves a line's total past one item, and replaces that item with what should be stored.
    let advance = |total: &mut T, item: &mut T| {
        // SAFETY: an operation assigns to no view.
        let after = unsafe { op.call((*total, *item), &Proof::NONE) };
        (*item, *total) = (if is_inclusive { after } else { *total }, after);
    };
    threads::share_loop(tiling.len() / steps, threads, &|claims| {
        let (mut stage, mut items, mut totals) = (Stage::new(&tiling), Vec::<T>::new(), Vec::new());
        for bundle in claims {
            totals.clear();
            for step in 0..steps {
                // The bundle's place along the axes that are slower and faster than the scanned
                // one.
                let (slower, faster) = (bundle / faster_tiles, bundle % faster_tiles);
                stage.enter((slower * steps + step) * faster_tiles + faster)?;
                items.clear();
                stage.run(&mut |rows| {
                    items.reserve(rows.elements());
                    // SAFETY: the stage is the scan's, and this writes an item for each element.
                    unsafe {
                        collect::<D, S, R>(src, rows, items.as_mut_ptr().add(items.len()));
                        items.set_len(items.len() + rows.elements());
                    }
                });
                // `items` is a series of slabs. Each has `len` rows, with one item for each of
                // `width` lines.
                let (width, len) = (stage.extents[..axis].iter().product(), stage.extents[axis]);
                totals.resize(items.len() / len, initial);
                for (slab, totals) in items.chunks_mut(width * len).zip(totals.chunks_mut(width)) {
                    if let [total] = totals {
                        slab.iter_mut().for_each(|item| advance(total, item));
                        continue;
                    }
                    for row in slab.chunks_mut(width) {
                        totals.iter_mut().zip(row).for_each(|(total, item)| advance(total, item));
                    }
                }
                let mut left = &items[..];
                stage.run(&mut |rows| {
                    // SAFETY: the stage is the scan's, and at this thread's tile.
                    unsafe { store_all::<D, R>(rows, left, |total| total) };
                    left = &left[rows.elements()..];
                });
                stage.leave()?;
            }
        }
        Ok(())
    })
}
