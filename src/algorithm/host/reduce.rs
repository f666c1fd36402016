//! Reductions.
//!
//! Each tile gives one total for each output that it touches. A *run* of tiles along the reduced axes
//! is one thread's job, and its totals are merged in order. If an output has several runs, their
//! totals are then merged in pairs. No step depends on which thread does it.

use std::sync::Mutex;

use super::{
    Direct, TINY, collect,
    fold::fold,
    most_for_one_thread,
    rows::{Rows, vectorised},
    store_all, threads_for,
    tiles::{LARGEST_TILE, SHORT_ROW, Stage, Tiling, choose_tile},
};
use crate::{
    Result,
    algorithm::{
        destination::{Nowhere, Slots},
        nest::{Nest, Role},
        run::joined,
        source::Items,
    },
    body::{Function, Proof, Value},
    runtime::{sync::lock, threads},
    traverse::PerAxis,
};

/// The items in a tile. A loop over a range first stores its items, and so takes what fits L1.
const TILE: usize = 16 << 10;
const STORED_TILE: usize = 4 << 10;
/// With slow items, tiles are smaller until there are this many to share out.
const HEAVY_TILES: usize = 256;
/// The most totals that are merged in a row, which bounds the rounding error.
const MAX_STEPS: usize = 128;
/// Runs grow past one tile only while there are this many to share out.
const WANTED_RUNS: usize = 256;
/// The most outputs, and the most rows that meet in each, of a reduction that needs no tiles.
const SMALL_AXIS: usize = 512;
/// The bytes of totals that take in rows one after another: they stay in L1.
const ACCUMULATORS: usize = 16 << 10;

/// A reduction's source and operation, with the kernels that are compiled for them.
struct Kernels<'a, S, F, const R: usize> {
    src: &'a S,
    op: &'a F,
}

impl<T: Value, S: Items<R, Item = T>, F: Function<(T, T), Value = T>, const R: usize>
    Kernels<'_, S, F, R>
{
    #[inline(always)]
    fn combine(&self, p: T, q: T) -> T {
        // SAFETY: an operation assigns to no view.
        unsafe { self.op.call((p, q), &Proof::NONE) }
    }

    /// Writes each row's total to `totals`, or for a loop over a range each item. Returns how many.
    ///
    /// # Safety
    ///
    /// The rows hold the source's operands and are this thread's, and `totals` has room.
    #[inline(always)]
    unsafe fn along(&self, rows: &Rows, totals: *mut T) -> usize {
        if const { S::IS_INDEXED } {
            // SAFETY: the caller's promise.
            unsafe { collect::<Nowhere<T>, S, R>(self.src, rows, totals) };
            return rows.elements();
        }
        let op = self.op;
        vectorised(
            true,
            self.src,
            rows,
            #[inline(always)]
            // SAFETY: the caller's promise, and an operation assigns to no view.
            move |src, rows, _| unsafe {
                for row in 0..rows.count {
                    totals.add(row).write(fold(
                        rows.len,
                        #[inline(always)]
                        |column| src.item(&mut rows.at(row, column)),
                        #[inline(always)]
                        |p, q| op.call((p, q), &Proof::NONE),
                    ));
                }
                rows.count
            },
        )
    }

    /// Combines each row with the next `rows.len` totals, going round them, or at first sets those.
    ///
    /// # Safety
    ///
    /// As for `along`. `width` is a multiple of the rows' length, and `done` elements have come before.
    #[inline(always)]
    unsafe fn across(&self, rows: &Rows, totals: *mut T, width: usize, done: usize) {
        let op = self.op;
        vectorised(
            true,
            self.src,
            rows,
            #[inline(always)]
            // SAFETY: the caller's promise, and an operation assigns to no view.
            move |src, rows, _| unsafe {
                let (mut at, mut is_first) = (done % width, done < width);
                for row in 0..rows.count {
                    let mut column = 0;
                    while column < rows.len {
                        let (total, item) =
                            (totals.add(at + column), src.item(&mut rows.at(row, column)));
                        total.write(if is_first {
                            item
                        } else {
                            op.call((total.read(), item), &Proof::NONE)
                        });
                        column += 1;
                    }
                    at += rows.len;
                    if at == width {
                        (at, is_first) = (0, false);
                    }
                }
            },
        )
    }

    /// The total of values that are stored.
    fn total(&self, values: &[T]) -> T {
        if let [one] = values {
            return *one;
        }
        vectorised(
            true,
            &(values, self),
            &Rows::new(),
            #[inline(always)]
            |(values, this), _, _| {
                fold(
                    values.len(),
                    #[inline(always)]
                    // SAFETY: `fold` asks only for these.
                    |k| unsafe { *values.get_unchecked(k) },
                    #[inline(always)]
                    |p, q| this.combine(p, q),
                )
            },
        )
    }

    fn merge(&self, totals: &mut [T], later: &[T]) {
        totals
            .iter_mut()
            .zip(later)
            .for_each(|(total, &later)| *total = self.combine(*total, later));
    }

    /// Appends what [`along`](Self::along) gives for the stage's tile.
    fn tile_along(&self, stage: &Stage, totals: &mut Vec<T>) {
        stage.run(&mut |rows| {
            totals.reserve(if S::IS_INDEXED { rows.elements() } else { rows.count });
            // SAFETY: the stage is the source's, and this writes as many totals as it says.
            unsafe {
                let written = self.along(rows, totals.as_mut_ptr().add(totals.len()));
                totals.set_len(totals.len() + written);
            }
        })
    }
}

#[inline]
pub fn reduce<T: Value, S: Items<R, Item = T>, F: Function<(T, T), Value = T>, const R: usize>(
    nowhere: &Nowhere<T>,
    src: &S,
    initial: T,
    op: &F,
    is_heavy: bool,
) -> Result<T> {
    let (kernels, mut rows) = (Kernels::<S, F, R> { src, op }, Rows::new());
    let mut direct = Direct::<R>::new(&mut rows);
    src.join(&mut direct)?;
    if const { size_of::<T>() <= 32 }
        && direct.finish(most_for_one_thread(is_heavy), true).is_some()
        && if S::IS_INDEXED { rows.elements() } else { rows.count } <= TINY
    {
        let mut totals = [std::mem::MaybeUninit::<T>::uninit(); TINY];
        // SAFETY: the rows are the source's, there is room, and so many totals have been written.
        let totals = unsafe {
            let count = kernels.along(&rows, totals.as_mut_ptr().cast());
            std::slice::from_raw_parts(totals.as_ptr().cast::<T>(), count)
        };
        let total = if let [one] = totals { *one } else { kernels.total(totals) };
        return Ok(kernels.combine(initial, total));
    }
    let total = by_tiles(joined(nowhere, Role::Write, src)?, &kernels, is_heavy)?;
    Ok(total.map_or(initial, |total| kernels.combine(initial, total)))
}

#[inline(never)]
fn by_tiles<T: Value, S: Items<R, Item = T>, F: Function<(T, T), Value = T>, const R: usize>(
    mut nest: Nest,
    kernels: &Kernels<S, F, R>,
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
    let job = Job {
        tiling: &tiling,
        steps: tiling.len(),
        tile_number: &|_, step| step,
        totals_of: &|stage, totals| {
            kernels.tile_along(stage, totals);
            let total = kernels.total(totals);
            totals.clear();
            totals.push(total);
        },
        merge: &|totals, later| kernels.merge(totals, later),
        finish: &|_, totals| *lock(&result) = Some(totals[0]),
    };
    job.run(threads_for(nest.len(), is_heavy))?;
    Ok(*lock(&result))
}

/// The nest has the outputs of a `D`, whose stride is 0 along just the reduced axis.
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
    let kernels = Kernels::<S, F, R> { src, op };
    let (tile, is_along) = arrange_axes(&mut nest, size_of::<T>(), is_heavy);
    let (reduced, (outputs, inputs)) =
        (if is_along { 0 } else { tile.len() - 1 }, nest.operands.split_at(D::OPERANDS));
    let tiling = Tiling::new(&nest.extents, inputs, tile, reduced.max(1));
    let (steps, kept_tiles) = (tiling.grid[reduced], tiling.len() / tiling.grid[reduced]);
    let job = Job {
        tiling: &tiling,
        steps,
        tile_number: &|kept, step| {
            if is_along { kept * steps + step } else { step * kept_tiles + kept }
        },
        totals_of: &|stage, totals: &mut Vec<T>| {
            if is_along {
                return kernels.tile_along(stage, totals);
            }
            let (width, mut done) = (stage.extents[..reduced].iter().product(), 0);
            totals.reserve(width);
            // SAFETY: the stage is the source's, and its first step along the last axis sets each total.
            unsafe {
                stage.run(&mut |rows| {
                    kernels.across(rows, totals.as_mut_ptr(), width, done);
                    done += rows.elements();
                });
                totals.set_len(width);
            }
        },
        merge: &|totals, later| kernels.merge(totals, later),
        finish: &|stage, mut totals| {
            let parts: Vec<_> = outputs.iter().map(|output| stage.part_of(output)).collect();
            let mut kept = stage.extents.clone();
            kept[reduced] = 1;
            // SAFETY: these outputs are this tile's alone, and there is a total for each, in order.
            unsafe {
                Rows::cover(&kept, &parts, kept.len(), &mut |rows| {
                    store_all::<D, K>(rows, totals, |total| kernels.combine(initial, total));
                    totals = &totals[rows.elements()..];
                })
            }
        },
    };
    job.run(threads_for(nest.len(), is_heavy))
}

/// Gives the tile, and tells whether rows run *along* the reduced axis, which is then the first.
/// Otherwise it is the last, and rows lie across it.
fn arrange_axes(nest: &mut Nest, total_bytes: usize, is_heavy: bool) -> (PerAxis<usize>, bool) {
    nest.simplify(Role::Read);
    let reduced = nest.reduced_axis();
    let (elements, rank, extent) = (nest.len(), nest.extents.len(), nest.extents[reduced]);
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

/// Does a small reduction of a matrix whose operands are plain rows, and says whether it has.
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
    if const { R != 2 || size_of::<T>() > 32 } {
        return Ok(false);
    }
    let (kernels, mut inputs, mut outputs) =
        (Kernels::<S, F, R> { src, op }, Rows::new(), Rows::new());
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
    // SAFETY: the rows are the source's and the destination's, and either kernel writes one total for
    // each output.
    unsafe {
        match is_along {
            true => _ = kernels.along(&inputs, totals.as_mut_ptr().cast()),
            false => kernels.across(&inputs, totals.as_mut_ptr().cast(), inputs.len, 0),
        }
        let totals = std::slice::from_raw_parts(totals.as_ptr().cast::<T>(), outputs.len);
        store_all::<D, K>(&outputs, totals, |total| kernels.combine(initial, total));
    }
    Ok(true)
}

/// The order in which a reduction's tiles meet, apart from its types of source and operation.
struct Job<'a, T> {
    tiling: &'a Tiling<'a>,
    /// How many tiles lie along the reduced axes.
    steps: usize,
    /// From a place along the kept axes, and one along the reduced ones.
    tile_number: &'a (dyn Fn(usize, usize) -> usize + Sync),
    /// Fills an empty vector with the totals of the stage's tile.
    totals_of: &'a (dyn Fn(&Stage, &mut Vec<T>) + Sync),
    merge: &'a (dyn Fn(&mut [T], &[T]) + Sync),
    /// Takes the last totals of the outputs that the stage's tile touches.
    finish: &'a (dyn Fn(&Stage, &[T]) + Sync),
}

impl<T: Value> Job<'_, T> {
    fn run(&self, threads: usize) -> Result<()> {
        let &Job { tiling, steps, tile_number, totals_of, merge, finish } = self;
        let (kept_tiles, run) =
            (tiling.len() / steps, (tiling.len() / WANTED_RUNS).clamp(1, MAX_STEPS));
        let runs = steps.div_ceil(run);
        let waiting = if runs > 1 { kept_tiles * runs } else { 0 };
        let partials: Vec<Mutex<Vec<T>>> = (0..waiting).map(|_| Mutex::default()).collect();
        threads::share_loop(kept_tiles * runs, threads, &|claims| {
            let (mut stage, mut totals, mut later) = (Stage::new(tiling), Vec::new(), Vec::new());
            for item in claims {
                let (kept, first) = (item % kept_tiles, item / kept_tiles * run);
                totals.clear();
                for step in first..steps.min(first + run) {
                    stage.enter(tile_number(kept, step))?;
                    if step == first {
                        totals_of(&stage, &mut totals);
                    } else {
                        later.clear();
                        totals_of(&stage, &mut later);
                        merge(&mut totals, &later);
                    }
                }
                match partials.get(item) {
                    Some(partial) => lock(partial).extend(&totals),
                    None => finish(&stage, &totals),
                }
            }
            Ok(())
        })?;
        if runs == 1 {
            return Ok(());
        }
        threads::share_loop(kept_tiles, threads, &|claims| {
            let mut stage = Stage::new(tiling);
            for kept in claims {
                let partial = |run: usize| lock(&partials[run * kept_tiles + kept]);
                let mut left = runs;
                while left > 1 {
                    let half = left.div_ceil(2);
                    (half..left)
                        .for_each(|upper| merge(&mut partial(upper - half), &partial(upper)));
                    left = half;
                }
                stage.move_to(tile_number(kept, 0));
                finish(&stage, &partial(0));
            }
            Ok(())
        })
    }
}
