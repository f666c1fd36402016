//! Reductions as element-wise loops.
//!
//! A tile of accumulators takes in a group of tiles along the reduced axes, and is then folded in
//! halves. A run of groups is merged into one result. If there are several runs, their results are
//! reduced in the same way. No step depends on which thread does it.

use std::slice;

use super::{
    Kernel, parts_if_tiny,
    rows::{Part, Rows},
    share,
    tiles::{Buffer, Stage, Tiling, copy, packed, unravel},
};
use crate::{
    Result,
    algorithm::{
        nest::{Nest, Operand, Role},
        value::trace::Term,
    },
    copy::plan::PerAxis,
};

/// The bytes of accumulators to aim for: they stay in the first-level cache.
const ACCUMULATORS: usize = 8 << 10;
/// The most items that one accumulator takes in a row, which bounds the rounding error.
const MAX_GROUP: usize = 128;
/// Groups are smaller, down to the second figure, until there are this many to share out.
const WANTED_GROUPS: usize = 64;
const MIN_GROUP: usize = 16;
/// Runs grow past one group only while there are this many to share out.
const WANTED_RUNS: usize = 1024;
/// A long row along a reduced axis goes round a few accumulators, for about so many laps.
const LAPS: usize = 8;
const MIN_LANES: usize = 32;
const MAX_LANES: usize = 128;

/// `take` combines the outputs with the nest's inputs, and `merge` with a second set like them.
pub fn reduce(nest: &Nest, identity: &[Term], take: Kernel, merge: Kernel) -> Result<()> {
    let (outputs, rank) = (nest.outputs(), nest.extents.len());
    let bytes: usize = outputs.iter().map(|output| output.kind.size).sum();
    let is_reduced: PerAxis<bool> = (0..rank).map(|axis| nest.is_reduced(axis)).collect();
    let only = |reduced: bool, extents: &[usize]| -> PerAxis<usize> {
        (0..rank).map(|axis| if is_reduced[axis] == reduced { extents[axis] } else { 1 }).collect()
    };
    if let Some(parts) = parts_if_tiny(nest) {
        let kept = only(false, &nest.extents);
        for (output, &Term { mut bits, .. }) in parts.iter().zip(identity) {
            let (start, strides) = ((&raw mut bits).cast(), kept.iter().map(|_| 0).collect());
            // SAFETY: with strides of 0, one value is a part of any extents.
            unsafe { copy(&kept, output, &Part { start, strides, size: output.size }) }?;
        }
        // SAFETY: the parts are the nest's own operands. Along a reduced axis, each row is one item.
        unsafe { Rows::cover(&nest.extents, &parts, &mut |rows| take(rows)) };
        return Ok(());
    }

    let lanes = (nest.extents[0] / LAPS).next_power_of_two().clamp(MIN_LANES, MAX_LANES);
    let laps = |row: usize| if is_reduced[0] { (row / lanes).max(1) } else { 1 };
    let wanted = (ACCUMULATORS / bytes.next_power_of_two()).max(MAX_LANES);
    let tiling = Tiling::new(nest, wanted * laps(nest.extents[0]).min(LAPS), true);
    let mut held = tiling.tile.clone();
    if laps(held[0]) > 1 {
        held[0] = lanes;
    }
    let (kept_grid, reduced_grid) = (only(false, &tiling.grid), only(true, &tiling.grid));
    let [kept_tiles, steps] =
        [&kept_grid, &reduced_grid].map(|grid| grid.iter().product::<usize>());
    let group = (kept_tiles * steps / WANTED_GROUPS).clamp(MIN_GROUP, MAX_GROUP);
    let group = group.min(MAX_GROUP / laps(tiling.tile[0])).max(1);
    let groups = steps.div_ceil(group);
    let run = (kept_tiles * groups / WANTED_RUNS).clamp(1, MAX_GROUP);
    let runs = groups.div_ceil(run);

    // Each run's results lie along one more axis.
    let mut next = Nest::default();
    next.extents = only(false, &nest.extents);
    next.extents.push(runs);
    next.operands = outputs.to_vec();
    next.operands.iter_mut().for_each(|output| output.strides.push(0));
    let mut partials = Vec::new();
    for output in outputs.iter().filter(|_| runs > 1) {
        let mut buffer = Buffer::new(next.len() * output.kind.size)?;
        let (start, strides) = (buffer.start(), packed(&next.extents));
        next.operands.push(Operand { role: Role::Read, kind: output.kind, start, strides });
        partials.push(buffer);
    }
    for partial in &mut next.operands[outputs.len()..] {
        (0..rank).filter(|&axis| is_reduced[axis]).for_each(|axis| partial.strides[axis] = 0);
    }
    let targets = &next.operands[partials.len()..];

    share(kept_tiles * runs, nest.len(), &|claims| {
        let (mut stage, mut scratch) = (Stage::new(&tiling), Vec::new());
        let groups_of = |item: usize| {
            let first = item / kept_tiles * run;
            (first..groups.min(first + run)).map(move |group| (item % kept_tiles, group))
        };
        for (kept, group_index) in claims.flat_map(groups_of) {
            let kept = unravel(kept, &kept_grid);
            let first = group_index * group;
            for step in first..steps.min(first + group) {
                let mut position = unravel(step, &reduced_grid);
                position.iter_mut().zip(&kept).for_each(|(at, kept)| *at += kept);
                stage.enter(&position)?;
                if step == first {
                    for (part, value) in stage.parts.iter_mut().zip(identity) {
                        part.strides = packed(&held);
                        // SAFETY: an output's part is a buffer of a whole tile.
                        unsafe { fill(part, held.iter().product(), value.bits) };
                    }
                }
                if held[0] == tiling.tile[0] {
                    stage.run(&mut |rows| take(rows));
                } else {
                    // SAFETY: the stage is at a tile, and each row has `lanes` accumulators.
                    unsafe { take_in_laps(&stage, lanes, outputs.len(), &mut scratch, take) };
                }
            }
            let accumulators = &stage.parts[..outputs.len()];
            // SAFETY: as above, and `fill` wrote the part that is held.
            unsafe { fold(accumulators, &held, &is_reduced, merge) };
            scratch.clear();
            for target in targets {
                let mut part = stage.part_of(target);
                let run_step = target.strides[rank] * part.size as isize;
                part.start = part.start.wrapping_offset((group_index / run) as isize * run_step);
                scratch.push(part);
            }
            let extents = only(false, &stage.extents);
            if group_index % run == 0 {
                for (result, accumulator) in scratch.iter().zip(accumulators) {
                    // SAFETY: these results of this run are this item's alone.
                    unsafe { copy(&extents, result, accumulator) }?;
                }
            } else {
                scratch.extend_from_slice(accumulators);
                // SAFETY: as above, and the run's first group has written them.
                unsafe { Rows::cover(&extents, &scratch, &mut |rows| merge(rows)) };
            }
        }
        Ok(())
    })?;
    if runs == 1 {
        return Ok(());
    }
    next.simplify(Role::Read);
    reduce(&next, identity, merge, merge)
}

/// Splits the first axis into laps of `lanes` elements, which all meet the same accumulators.
///
/// # Safety
///
/// The stage's parts are valid and `take`'s, but the first `outputs` are only `lanes` wide.
unsafe fn take_in_laps(
    stage: &Stage,
    lanes: usize,
    outputs: usize,
    parts: &mut Vec<Part>,
    take: Kernel,
) {
    let (laps, rest) = (stage.extents[0] / lanes, stage.extents[0] % lanes);
    let mut extents = stage.extents.clone();
    extents.insert(0, lanes);
    parts.clone_from(&stage.parts);
    for (index, part) in parts.iter_mut().enumerate() {
        part.strides.insert(1, if index < outputs { 0 } else { lanes as isize });
    }
    for (width, count) in [(lanes, laps), (rest, 1)] {
        (extents[0], extents[1]) = (width, count);
        if width * count > 0 {
            // SAFETY: the caller's promise. One row is done before the next begins.
            unsafe { Rows::cover(&extents, parts, &mut |rows| take(rows)) };
        }
        for part in &mut parts[outputs..] {
            part.start = part.start.wrapping_add(width * count * part.size);
        }
    }
}

/// Leaves the results at index 0 of the reduced axes.
///
/// # Safety
///
/// The accumulators are this thread's, initialised over `tile`, and of `merge`'s types.
unsafe fn fold(accumulators: &[Part], tile: &[usize], is_reduced: &[bool], merge: Kernel) {
    let mut extents: PerAxis<usize> = tile.iter().copied().collect();
    let mut halves = [accumulators, accumulators].concat();
    for axis in (0..tile.len()).rev().filter(|&axis| is_reduced[axis]) {
        while extents[axis] > 1 {
            let lower = extents[axis].div_ceil(2);
            for (upper, whole) in halves[accumulators.len()..].iter_mut().zip(accumulators) {
                let offset = lower * whole.strides[axis] as usize * whole.size;
                upper.start = whole.start.wrapping_add(offset);
            }
            extents[axis] -= lower;
            // SAFETY: the two halves are disjoint parts of the accumulators.
            unsafe { Rows::cover(&extents, &halves, &mut |rows| merge(rows)) };
            extents[axis] = lower;
        }
    }
}

/// # Safety
///
/// The part starts a buffer of `len` elements, which is a whole number of words.
unsafe fn fill(part: &Part, len: usize, value: u64) {
    let bytes = value.to_ne_bytes();
    let word = u64::from_ne_bytes(std::array::from_fn(|at| bytes[at & (part.size - 1)]));
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(part.start.cast(), (len * part.size).div_ceil(8)) }
        .fill(std::mem::MaybeUninit::new(word));
}
