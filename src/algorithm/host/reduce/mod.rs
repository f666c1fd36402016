//! Reductions on the CPU. This file reduces a whole source to one value.
//!
//! Each tile gives one total, and the tiles' totals are then combined. The order of all that
//! follows from the extents and strides alone, and not from which thread takes which tile. So a
//! float sum has the same bits on any number of threads. For the `sum` of a million contiguous
//! floats:
//!
//! ```text
//! by_tiles         cuts the nest into 61 tiles of up to 16,448 items
//! Schedule::run    shares the tiles between threads                       schedule.rs
//! Reducer::along   is the row loop, which gives the total of each row     reducer.rs
//! fold             adds up one row, in 16 accumulators                    fold.rs
//! Schedule::run    combines the 61 totals in pairs
//! reduce           combines `initial` with the result
//! ```
//!
//! A `parallel_sum` goes the same way, but first stores the items of a tile and then folds those.
//! `axis.rs` uses the same parts for a reduction along one axis.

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

/// The items in a tile. Smaller tiles spend more time on finding their rows, and larger ones share
/// out less evenly. These three constants set the order of a float sum, and so its last bits.
const TILE: usize = 16 << 10;
/// The same for a loop over a range, whose items are stored before they are folded and should fit
/// L1.
const STORED_TILE: usize = 4 << 10;
/// A heavy loop has smaller tiles, so that there are about this many to share out. The number
/// cannot follow the threads, as it does in a store, or the result would too.
const HEAVY_TILES: usize = 256;
/// The most bytes in a total for which a small reduction keeps an array of totals on the stack.
const LARGEST_ON_STACK: usize = 32;

/// Combines `initial` and all items of `src`. A small source of plain rows needs no nest.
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

/// The total of the nest's items, or `None` if it has none. It is not inlined, so that the short
/// way in [`reduce`] stays small.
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
