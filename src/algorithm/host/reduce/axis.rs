//! Reductions along one axis.
//!
//! The nest comes from `spread.rs`. Its rows should follow the memory of the input, so there are
//! two cases, which `reducer.rs` draws. In a large row-major matrix, the rows run *along* the
//! reduced axis if that is axis 1, and each is folded to one total. If it is axis 0 they lie
//! *across* it, and each is combined into a row of totals. Only the inputs are tiled. Each output
//! is stored once, when its total is complete.

use super::{
    HEAVY_TILES, LARGEST_ON_STACK, TILE,
    reducer::Reducer,
    schedule::{MAX_STEPS, Schedule},
};
use crate::{
    Result,
    algorithm::{
        destination::Slots,
        host::{
            direct::Direct,
            most_for_one_thread,
            rows::Rows,
            store_all, threads_for,
            tiles::{LARGEST_TILE, SHORT_ROW, Tiling, choose_tile},
        },
        nest::{Nest, Role},
        source::Items,
    },
    body::{Function, Value},
    traverse::PerAxis,
};

/// The most outputs of a reduction that takes no tiles, whose totals lie on the stack. It also
/// limits the rows that are combined across, one after another, which bounds the rounding error.
const SMALL_AXIS: usize = 512;
/// The bytes in a row of totals, when the rows lie across the reduced axis. Every row of the tile
/// is combined into it, so it should stay in L1.
const ACCUMULATORS: usize = 16 << 10;

/// Reduces along one axis. The nest is not empty. It begins with the outputs of a `D`, whose stride
/// is 0 along the reduced axis and no other.
pub fn reduce_axis<T, D, S, F, const K: usize, const R: usize>(
    mut nest: Nest,
    src: &S,
    initial: T,
    op: &F,
    is_heavy: bool,
) -> Result<()>
where
    T: Value,
    D: Slots<K, Item = T>,
    S: Items<R, Item = T>,
    F: Function<(T, T), Value = T>,
{
    let reducer = Reducer::<S, F, R> { src, op };
    let (tile, is_along) = arrange_axes(&mut nest, size_of::<T>(), is_heavy);
    let (reduced, (outputs, inputs)) =
        (if is_along { 0 } else { tile.len() - 1 }, nest.operands.split_at(D::OPERANDS));
    // A row may span the reduced axis alone if that is the first, and otherwise all axes but it.
    let tiling = Tiling::new(&nest.extents, inputs, tile, reduced.max(1));
    let (steps, kept_tiles) = (tiling.grid[reduced], tiling.len() / tiling.grid[reduced]);
    let schedule = Schedule {
        tiling: &tiling,
        steps,
        tile_number: &|kept, step| {
            if is_along { kept * steps + step } else { step * kept_tiles + kept }
        },
        totals_of: &|stage, totals: &mut Vec<T>| {
            if is_along {
                return reducer.tile_along(stage, totals);
            }
            let (width, mut done) = (stage.extents[..reduced].iter().product(), 0);
            totals.reserve(width);
            // SAFETY: the stage is the source's, and its first step along the last axis sets each
            // total.
            unsafe {
                stage.run(&mut |rows| {
                    reducer.across(rows, totals.as_mut_ptr(), width, done);
                    done += rows.elements();
                });
                totals.set_len(width);
            }
        },
        merge: &|totals, later| reducer.merge(totals, later),
        finish: &|stage, mut totals| {
            let parts: Vec<_> = outputs.iter().map(|output| stage.part_of(output)).collect();
            let mut kept = stage.extents.clone();
            kept[reduced] = 1;
            // SAFETY: these outputs are this tile's alone, and there is a total for each, in order.
            unsafe {
                Rows::cover(&kept, &parts, kept.len(), &mut |rows| {
                    store_all::<D, K>(rows, totals, |total| reducer.combine(initial, total));
                    totals = &totals[rows.elements()..];
                })
            }
        },
    };
    schedule.run(threads_for(nest.len(), is_heavy))
}

/// Puts the nest's axes in order, and returns the extents of a tile and whether rows run along the
/// reduced axis. If they do, that axis is the first of the nest, and otherwise it is the last.
fn arrange_axes(nest: &mut Nest, total_bytes: usize, is_heavy: bool) -> (PerAxis<usize>, bool) {
    nest.simplify(Role::Read);
    let reduced = nest.reduced_axis();
    let (elements, rank, extent) = (nest.len(), nest.extents.len(), nest.extents[reduced]);
    // Rows run along the reduced axis if memory does and they are not too short, or if there are
    // too few outputs to make a row across it.
    let is_along =
        extent > 1 && ((reduced == 0 && extent >= SHORT_ROW / 2) || elements / extent < SHORT_ROW);
    if rank == 1 {
        nest.push_unit_axis(|_| 1);
    }
    let mut order: Vec<usize> = (0..nest.extents.len()).filter(|&axis| axis != reduced).collect();
    let last = order.len();
    order.insert(if is_along { 0 } else { last }, reduced);
    nest.permute(&order);
    let (extents, inputs) = (&nest.extents, &nest.operands[nest.outputs().len()..]);
    let most = if is_heavy { (elements / HEAVY_TILES).max(2) } else { usize::MAX };
    let mut tile;
    if is_along {
        tile = choose_tile(extents, inputs, TILE.min(most));
    } else {
        tile = choose_tile(extents, inputs, (ACCUMULATORS / total_bytes.max(1)).clamp(1, most));
        let width: usize = tile[..last].iter().product();
        tile[last] = (LARGEST_TILE.min(most) / width).clamp(1, MAX_STEPS).min(extent);
    }
    (tile, is_along)
}

/// The short way for a small matrix whose operands are plain rows: one row loop, with no nest.
/// Returns false, and has done nothing, if the reduction is not of that kind.
#[inline]
pub fn reduce_small_axis<T, D, S, F, const K: usize, const R: usize>(
    dst: &D,
    src: &S,
    axis: usize,
    initial: T,
    op: &F,
    is_heavy: bool,
) -> Result<bool>
where
    T: Value,
    D: Slots<K, Item = T>,
    S: Items<R, Item = T>,
    F: Function<(T, T), Value = T>,
{
    if const { R != 2 || size_of::<T>() > LARGEST_ON_STACK } {
        return Ok(false);
    }
    let (reducer, mut inputs, mut outputs) =
        (Reducer::<S, F, R> { src, op }, Rows::new(), Rows::new());
    let (mut direct_in, mut direct_out) =
        (Direct::<R>::new(&mut inputs), Direct::<K>::new(&mut outputs));
    src.join(&mut direct_in)?;
    dst.join(&mut direct_out, Role::Write)?;
    let (Some(is_by_columns), Some(_)) = (
        direct_in.finish(most_for_one_thread(is_heavy), false),
        direct_out.finish(SMALL_AXIS, true),
    ) else {
        return Ok(false);
    };
    let is_along = is_by_columns == (axis == 0);
    if outputs.len != if is_along { inputs.count } else { inputs.len }
        || (!is_along && inputs.count > SMALL_AXIS)
    {
        return Ok(false);
    }
    let mut totals = [std::mem::MaybeUninit::<T>::uninit(); SMALL_AXIS];
    // SAFETY: the rows are the source's and the destination's, and either row loop writes one total
    // for each output.
    unsafe {
        match is_along {
            true => _ = reducer.along(&inputs, totals.as_mut_ptr().cast()),
            false => reducer.across(&inputs, totals.as_mut_ptr().cast(), inputs.len, 0),
        }
        let totals = std::slice::from_raw_parts(totals.as_ptr().cast::<T>(), outputs.len);
        store_all::<D, K>(&outputs, totals, |total| reducer.combine(initial, total));
    }
    Ok(true)
}
