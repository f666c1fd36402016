//! Reductions.
//!
//! Each tile gives one total for each output that it touches. A *run* of tiles along the reduced axes
//! is one thread's job, and its totals are merged in order. If an output has several runs, their
//! totals are then merged in pairs. No step depends on which thread does it.

mod axis;
mod fold;
mod reducer;
mod schedule;

use std::sync::Mutex;

pub use self::axis::{reduce_axis, reduce_small_axis};
use self::{reducer::Reducer, schedule::Schedule};
use super::{
    Direct, TINY, most_for_one_thread,
    rows::Rows,
    threads_for,
    tiles::{Tiling, choose_tile},
};
use crate::{
    Result,
    algorithm::{
        destination::Nowhere,
        nest::{Nest, Role},
        run::joined,
        source::Items,
    },
    body::{Function, Value},
    runtime::sync::lock,
};

/// The items in a tile. A loop over a range first stores its items, and so takes what fits L1.
const TILE: usize = 16 << 10;
const STORED_TILE: usize = 4 << 10;
/// With slow items, tiles are smaller until there are this many to share out.
const HEAVY_TILES: usize = 256;
const LARGEST_ON_STACK: usize = 32;

#[inline]
pub fn reduce<T: Value, S: Items<R, Item = T>, F: Function<(T, T), Value = T>, const R: usize>(
    nowhere: &Nowhere<T>,
    src: &S,
    initial: T,
    op: &F,
    is_heavy: bool,
) -> Result<T> {
    let (reducer, mut rows) = (Reducer::<S, F, R> { src, op }, Rows::new());
    let mut direct = Direct::<R>::new(&mut rows);
    src.join(&mut direct)?;
    if const { size_of::<T>() <= LARGEST_ON_STACK }
        && direct.finish(most_for_one_thread(is_heavy), true).is_some()
        && if S::IS_INDEXED { rows.elements() } else { rows.count } <= TINY
    {
        let mut totals = [std::mem::MaybeUninit::<T>::uninit(); TINY];
        // SAFETY: the rows are the source's, there is room, and so many totals have been written.
        let totals = unsafe {
            let count = reducer.along(&rows, totals.as_mut_ptr().cast());
            std::slice::from_raw_parts(totals.as_ptr().cast::<T>(), count)
        };
        let total = if let [one] = totals { *one } else { reducer.total(totals) };
        return Ok(reducer.combine(initial, total));
    }
    let total = by_tiles(joined(nowhere, Role::Write, src)?, &reducer, is_heavy)?;
    Ok(total.map_or(initial, |total| reducer.combine(initial, total)))
}

#[inline(never)]
fn by_tiles<T: Value, S: Items<R, Item = T>, F: Function<(T, T), Value = T>, const R: usize>(
    mut nest: Nest,
    reducer: &Reducer<S, F, R>,
    is_heavy: bool,
) -> Result<Option<T>> {
    if nest.len() == 0 {
        return Ok(None);
    }
    nest.simplify(Role::Read);
    let Nest { extents, operands, .. } = &nest;
    let most = if S::IS_INDEXED { STORED_TILE } else { TILE };
    let elements = if is_heavy { (nest.len() / HEAVY_TILES).clamp(1, most) } else { most };
    let tiling =
        Tiling::new(extents, operands, choose_tile(extents, operands, elements), extents.len());
    let result = Mutex::new(None);
    let schedule = Schedule {
        tiling: &tiling,
        steps: tiling.len(),
        tile_number: &|_, step| step,
        totals_of: &|stage, totals| {
            reducer.tile_along(stage, totals);
            let total = reducer.total(totals);
            totals.clear();
            totals.push(total);
        },
        merge: &|totals, later| reducer.merge(totals, later),
        finish: &|_, totals| *lock(&result) = Some(totals[0]),
    };
    schedule.run(threads_for(nest.len(), is_heavy))?;
    Ok(*lock(&result))
}
