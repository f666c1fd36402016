//! The choice of how a kernel's blocks go through a nest. `walks.cuh` has the ways.

use std::ops::Range;

use super::{teams, unit::KernelFamily};
use crate::{
    algorithm::nest::{Nest, Operand, Role},
    body::Needs,
    runtime::cuda::VECTOR,
    traverse::PerAxis,
};

/// The bytes that each thread should be loading at once to keep the memory busy.
const IN_FLIGHT: usize = 64;
/// With fewer slow elements than this, each gets a thread of its own.
const MANY_HEAVY: usize = 2 << 20;
/// The 4-byte elements in a sector, which is the least that a GPU's memory moves.
const SECTOR: usize = 8;
/// The elements in a tile of [`BlockWalk::Squares`], the side of a square one, and the most axes in a side.
pub(super) const AREA: usize = 4096;
const SIDE: usize = 64;
const SIDE_AXES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockWalk {
    Dense,
    AnyStrides,
    Teams,
    /// A tile's width, and how many axes make up each of its sides.
    Squares {
        width: usize,
        axes: [usize; 2],
    },
    /// A reduction or a scan along an axis.
    Along,
}

/// The constants that a kernel is compiled for. `operands.cuh` says what they mean.
#[derive(Clone)]
pub(super) struct KernelShape {
    pub family: KernelFamily,
    pub walk: BlockWalk,
    pub rank: usize,
    pub threads: usize,
    pub vector: usize,
    pub unroll: usize,
    pub batch: usize,
    pub rounds: usize,
    pub team: usize,
    /// `COPY_MASK` in `prelude.cuh`.
    pub copied: u32,
    /// If the rows of a range have been padded, the values of their variable that are in the range.
    pub window: Option<Range<usize>>,
    is_heavy: bool,
}

impl KernelShape {
    /// For a simplified nest that had `rank` axes. All but the walk follows from the loop's types.
    pub fn new(family: KernelFamily, nest: &Nest, rank: usize, is_heavy: bool) -> KernelShape {
        let is_read = |operand: &&Operand| matches!(operand.role, Role::Read | Role::Update);
        let streamed = nest
            .operands
            .iter()
            .filter(|o| o.role != Role::Count && (family != KernelFamily::Reduce || is_read(o)));
        let is_word =
            |operand: &Operand| operand.size().is_power_of_two() && operand.size() <= VECTOR;
        let widest = streamed.clone().map(Operand::size).max().unwrap_or(4);
        let vector = match nest.order.is_none() && streamed.clone().all(is_word) {
            true if is_heavy && family != KernelFamily::Scan => (VECTOR / widest).min(4),
            true if !is_heavy => VECTOR / widest,
            _ => 1,
        };
        let read = nest.operands.iter().filter(is_read).map(Operand::size);
        let fitting =
            |each: usize| if is_heavy { 1 } else { 1 << (IN_FLIGHT / each).clamp(1, 8).ilog2() };
        KernelShape {
            family,
            walk: BlockWalk::AnyStrides,
            rank: rank.max(1),
            threads: 256,
            team: 1,
            copied: 0,
            window: None,
            is_heavy,
            vector,
            unroll: fitting(vector * read.clone().sum::<usize>().max(4)),
            batch: match nest.order {
                _ if is_heavy => 1,
                Some(_) => 4,
                None => fitting(read.map(|size| size.max(4)).sum::<usize>().max(4)).max(2),
            },
            rounds: 1,
        }
    }

    pub fn is_dense(&self, nest: &Nest) -> bool {
        let is_aligned = |operand: &Operand| {
            let bytes = self.vector * operand.size();
            operand.strides[0] == 1
                && operand
                    .start
                    .addr()
                    .is_multiple_of(VECTOR.min(1 << bytes.trailing_zeros().min(4)))
        };
        nest.order.is_none()
            && nest.extents.len() == 1
            && nest.operands.iter().filter(is_streamed).all(is_aligned)
    }

    /// Picks the walk for a simplified nest, whose axes this may reorder. Returns its number of tiles.
    pub fn choose_walk(&mut self, nest: &mut Nest, needs: Option<&Needs>) -> usize {
        if let Some(tiles) = self.choose_squares(nest) {
            return tiles;
        }
        if let Some(needs) = needs {
            self.team = teams::width(needs, nest.len());
            self.threads = teams::threads(needs, self.team);
            if self.is_heavy && self.team == 1 {
                // Slow bodies need many registers, and small blocks leave fewer of those unused.
                if self.family == KernelFamily::Store && needs.added.is_empty() {
                    self.threads = self.threads.min(128);
                }
                self.pad_rows(nest);
            }
        }
        let is_dense = self.is_dense(nest) && (!self.is_heavy || nest.len() >= MANY_HEAVY);
        let per_block;
        (self.walk, per_block) = match self.team {
            2.. => (BlockWalk::Teams, self.threads / self.team),
            _ if is_dense => (BlockWalk::Dense, self.threads * self.unroll * self.vector),
            _ => (BlockWalk::AnyStrides, self.threads * self.batch),
        };
        let tiles = nest.len().div_ceil(per_block);
        self.copied = needs.map_or(0, |needs| teams::copied(needs, nest.len(), tiles));
        tiles
    }

    /// Widens the rows of a range to whole sectors of memory, if that idles few threads. A warp over the
    /// inside of a grid then writes whole sectors, where it would else split one at each end.
    fn pad_rows(&mut self, nest: &mut Nest) {
        let Some(&[variable, _, ..]) = nest.order.as_deref() else { return };
        let (counter, extent) = (nest.outputs().len() + variable, nest.extents[0]);
        let start = &mut nest.operands[counter].start;
        let lead = start.addr() % SECTOR;
        let padded = (lead + extent).next_multiple_of(SECTOR);
        if padded - extent <= extent / 16 {
            self.window = Some(start.addr()..start.addr() + extent);
            (*start, nest.extents[0]) = (start.wrapping_sub(lead), padded);
        }
    }

    fn choose_squares(&mut self, nest: &mut Nest) -> Option<usize> {
        let crosswise =
            nest.operands.iter().filter(is_streamed).filter(|operand| operand.is_crosswise());
        let across = crosswise
            .max_by_key(|operand| operand.size())
            .filter(|_| nest.order.is_none())?
            .order();
        let length =
            |side: &[usize]| side.iter().map(|&axis| nest.extents[axis]).product::<usize>();
        // A side takes one more axis while it is short, or while its last tile would be partly empty.
        let wants_more = |side: &[usize], enough: usize| {
            side.len() < SIDE_AXES
                && (length(side) < enough
                    || (length(side) < 8 * SIDE && !length(side).is_multiple_of(SIDE)))
        };
        let (mut x, mut y) = (PerAxis::from_iter([0]), PerAxis::new());
        for &axis in across.iter().take_while(|&&axis| axis != 0) {
            if y.is_empty() || (length(&y) < SIDE && wants_more(&y, SIDE)) {
                y.push(axis);
            }
        }
        let height = length(&y).next_power_of_two().min(SIDE);
        let mut rest: PerAxis<usize> =
            (1..nest.extents.len()).filter(|axis| !y.contains(axis)).collect();
        while !rest.is_empty() && wants_more(&x, AREA / height) {
            x.push(rest.remove(0));
        }
        let width = length(&x).next_power_of_two().min(AREA / height);
        let (sides, height) = ([length(&x), length(&y)], AREA / width);
        if sides[0].min(width) * sides[1].min(height) < AREA / 4 {
            return None;
        }
        let tiles = sides[0].div_ceil(width) * sides[1].div_ceil(height) * length(&rest);
        (self.walk, self.threads) = (BlockWalk::Squares { width, axes: [x.len(), y.len()] }, 256);
        nest.permute(&[x, y, rest].map(|axes| axes.to_vec()).concat());
        Some(tiles)
    }

    /// All that the kernel's text depends on beside the loop's types, as a number.
    pub fn variant(&self, nest: &Nest, is_wide: bool, is_proved: bool) -> u64 {
        let walk = match self.walk {
            BlockWalk::Dense => 0,
            BlockWalk::AnyStrides => 1,
            BlockWalk::Along => 2,
            BlockWalk::Teams => 3,
            BlockWalk::Squares { width, axes } => {
                (width.ilog2() as usize + 1) << 4 | axes[0] << 2 | axes[1]
            }
        };
        // Past 8 axes there are only two orders, which the first axis tells apart.
        let order =
            nest.order.iter().flatten().take(8).fold(0, |code, &axis| code << 5 | axis as u64);
        let sharing = (self.threads.ilog2() << 8 | self.team.ilog2() << 4 | self.copied) as u64;
        order << 24 | sharing << 12 | (walk as u64) << 2 | (is_wide as u64) << 1 | is_proved as u64
    }
}

/// Whether the operand is read or written at every index, unlike the result of a reduction.
fn is_streamed(operand: &&Operand) -> bool {
    operand.role != Role::Count && !(operand.is_output() && operand.strides[0] == 0)
}
