//! The choice of a *walk*, which is how a kernel's blocks go through a nest, and of the other
//! constants that the kernel is compiled for. `walks.cuh` has the code of each walk.
//!
//! A GPU's memory is fast only if neighbouring threads touch neighbouring addresses, and if each
//! thread has several loads in flight. For some loops over large views of `f32`:
//!
//! | Loop | Walk | A block's tile |
//! | --- | --- | --- |
//! | `c = a + b`, all contiguous | `Dense` | 256 threads, each with 2 vectors of 4 |
//! | The same, with gaps between rows | `AnyStrides` | 256 threads, each with 8 elements |
//! | The same, with `b` transposed | `Squares` | 64 by 64 elements |
//! | `parallel_for` with a short body | `AnyStrides` | 256 threads, each with 4 indices |
//! | One with an inner loop of 100 | `Teams` | 8 indices, each with 32 threads |

use std::ops::Range;

use super::{
    teams::{self, BLOCK},
    unit::KernelFamily,
};
use crate::{
    algorithm::{
        nest::{Nest, Operand, Role},
        over::MAX_ORDERED_AXES,
    },
    body::Needs,
    runtime::cuda::VECTOR,
    traverse::PerAxis,
};

/// The bytes that each thread should be loading at once. Fewer leave the memory idle, and more take
/// registers, so that fewer threads fit.
const IN_FLIGHT: usize = 64;
/// The most vectors or elements that a thread loads at once. The body's code is repeated for each.
const MAX_LOADS: usize = 8;
/// The indices that a thread takes in a loop over a range. The body does its own loading, so there
/// are no operands from which to work this out.
const RANGE_BATCH: usize = 4;
/// The most elements in a vector for a heavy body, which one thread has to work through in turn.
const HEAVY_VECTOR: usize = 4;
/// A heavy loop of fewer elements than this takes no vectors, so that each element gets a thread.
const MANY_HEAVY: usize = 2 << 20;
/// The threads in a block of a heavy store over a range. Heavy bodies need many registers, and
/// small blocks leave fewer of a multiprocessor's unused.
const HEAVY_THREADS: usize = 128;
/// The 4-byte elements in a sector, which is the least that a GPU's memory moves.
const SECTOR: usize = 8;
/// Padding may lengthen a row by one part in this many. Its threads are idle.
const PADDING_SHARE: usize = 16;
/// The elements in a tile of [`BlockWalk::Squares`]. `walks.cuh` has the same number.
pub(super) const AREA: usize = 4096;
/// The side of such a tile, if the nest is long enough in both directions for it to be square.
const SIDE: usize = 64;
/// The most axes that make up one side. Each costs the kernel a division.
const SIDE_AXES: usize = 3;

/// How a block covers one tile. All but the last name a struct in `walks.cuh`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockWalk {
    /// One axis, along which all views are contiguous and aligned, so that they move in vectors.
    Dense,
    /// Any nest, one element at a time.
    AnyStrides,
    /// One index for each team of threads.
    Teams,
    /// For a crosswise view: rectangles, which pass through shared memory. `width` is their length
    /// along the nest's fastest axes, and `axes` says how many axes make up each of the two sides.
    Squares { width: usize, axes: [usize; 2] },
    /// A reduction or a scan along an axis, whose kernel finds its own way. That axis is the nest's
    /// last.
    Along,
}

/// The constants that a kernel is compiled for. All but `window` go into its text.
#[derive(Clone)]
pub(super) struct KernelShape {
    pub family: KernelFamily,
    pub walk: BlockWalk,
    /// The axes that the kernel has room for. The simplified nest may use fewer.
    pub rank: usize,
    /// The threads in a block.
    pub threads: usize,
    /// The elements in a vector.
    pub vector: usize,
    /// The vectors that a thread takes from a `Dense` tile.
    pub unroll: usize,
    /// The elements that a thread loads at once where it cannot use vectors.
    pub batch: usize,
    /// The vectors that a thread takes from a tile of a scan.
    pub rounds: usize,
    /// The threads that share one iteration, or one line of a scan along an axis.
    pub team: usize,
    /// A bit for each view of which a block has a private copy: `COPY_MASK` in the C++.
    pub copied: u32,
    /// If [`pad_rows`](Self::pad_rows) has widened a range, the values of its variable that the
    /// body should see.
    pub window: Option<Range<usize>>,
    is_heavy: bool,
}

impl KernelShape {
    /// The shape for a simplified nest that had `rank` axes, before its walk is chosen. All that
    /// this sets follows from the loop's types.
    pub fn new(family: KernelFamily, nest: &Nest, rank: usize, is_heavy: bool) -> KernelShape {
        let is_read = |operand: &&Operand| matches!(operand.role, Role::Read | Role::Update);
        let streamed = nest
            .operands
            .iter()
            .filter(|o| o.role != Role::Count && (family != KernelFamily::Reduce || is_read(o)));
        // Vectors need elements that divide them evenly. The widest element fills one, and narrower
        // ones move in shorter vectors of as many elements.
        let is_word =
            |operand: &Operand| operand.size().is_power_of_two() && operand.size() <= VECTOR;
        let widest = streamed.clone().map(Operand::size).max().unwrap_or(4);
        let vector = match nest.order.is_none() && streamed.clone().all(is_word) {
            true if is_heavy && family != KernelFamily::Scan => (VECTOR / widest).min(HEAVY_VECTOR),
            true if !is_heavy => VECTOR / widest,
            _ => 1,
        };
        let read = nest.operands.iter().filter(is_read).map(Operand::size);
        // How many loads of `each` bytes make up `IN_FLIGHT`, as a power of two. A load counts as
        // at least the 4 bytes of a register.
        let fitting = |each: usize| {
            if is_heavy { 1 } else { 1 << (IN_FLIGHT / each).clamp(1, MAX_LOADS).ilog2() }
        };
        KernelShape {
            family,
            walk: BlockWalk::AnyStrides,
            rank: rank.max(1),
            threads: BLOCK,
            team: 1,
            copied: 0,
            window: None,
            is_heavy,
            vector,
            unroll: fitting(vector * read.clone().sum::<usize>().max(4)),
            batch: match nest.order {
                _ if is_heavy => 1,
                Some(_) => RANGE_BATCH,
                None => fitting(read.map(|size| size.max(4)).sum::<usize>().max(4)).max(2),
            },
            rounds: 1,
        }
    }

    /// Whether the nest is one axis, along which each view is contiguous and starts on a whole
    /// vector of its own.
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

    /// Picks the walk, the team and the private copies for a simplified nest, whose axes this may
    /// reorder or pad. Returns the number of tiles.
    pub fn choose_walk(&mut self, nest: &mut Nest, needs: Option<&Needs>) -> usize {
        if let Some(tiles) = self.choose_squares(nest) {
            return tiles;
        }
        if let Some(needs) = needs {
            self.team = teams::width(needs, nest.len());
            self.threads = teams::threads(needs, self.team);
            if self.is_heavy && self.team == 1 {
                if self.family == KernelFamily::Store && needs.added.is_empty() {
                    self.threads = self.threads.min(HEAVY_THREADS);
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

    /// Widens the fastest range of a loop with several axes to whole sectors, if that idles few
    /// threads. So `1..511` becomes `0..512`, and the threads for 0 and 511 do nothing. A warp over
    /// the inside of a grid then writes whole sectors, where it would otherwise split one at each
    /// end.
    fn pad_rows(&mut self, nest: &mut Nest) {
        let Some(&[variable, _, ..]) = nest.order.as_deref() else { return };
        let (counter, extent) = (nest.outputs().len() + variable, nest.extents[0]);
        let start = &mut nest.operands[counter].start;
        let lead = start.addr() % SECTOR;
        let padded = (lead + extent).next_multiple_of(SECTOR);
        if padded - extent <= extent / PADDING_SHARE {
            self.window = Some(start.addr()..start.addr() + extent);
            (*start, nest.extents[0]) = (start.wrapping_sub(lead), padded);
        }
    }

    /// Picks [`BlockWalk::Squares`] and returns the number of tiles, if some view is crosswise and
    /// tiles would be at least a quarter full.
    ///
    /// Side `x` starts with the nest's first axis, and side `y` with the fastest axis of the
    /// crosswise view that has the largest elements. The nest's axes are then put in the order `x`,
    /// `y`, and the rest.
    fn choose_squares(&mut self, nest: &mut Nest) -> Option<usize> {
        let crosswise =
            nest.operands.iter().filter(is_streamed).filter(|operand| operand.is_crosswise());
        let across = crosswise
            .max_by_key(|operand| operand.size())
            .filter(|_| nest.order.is_none())?
            .order();
        let length =
            |side: &[usize]| side.iter().map(|&axis| nest.extents[axis]).product::<usize>();
        // A side takes one more axis while it is short, or while its last tile would be partly
        // empty.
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
        (self.walk, self.threads) = (BlockWalk::Squares { width, axes: [x.len(), y.len()] }, BLOCK);
        nest.permute(&[x, y, rest].map(|axes| axes.to_vec()).concat());
        Some(tiles)
    }

    /// All that the kernel's text depends on beside the loop's types, as one number:
    ///
    /// ```text
    /// bit     0           1         2..12   12..16   16..20   20..24    24..64
    /// holds   is_proved   is_wide   walk    copied   team     threads   order of the axes
    /// ```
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
        // Each axis takes 5 bits. With more axes than fit there are only two orders, which the
        // first axis tells apart.
        let order = nest
            .order
            .iter()
            .flatten()
            .take(MAX_ORDERED_AXES)
            .fold(0, |code, &axis| code << 5 | axis as u64);
        let sharing = (self.threads.ilog2() << 8 | self.team.ilog2() << 4 | self.copied) as u64;
        order << 24 | sharing << 12 | (walk as u64) << 2 | (is_wide as u64) << 1 | is_proved as u64
    }
}

/// Whether the operand is read or written at every index, unlike the result of a reduction.
fn is_streamed(operand: &&Operand) -> bool {
    operand.role != Role::Count && !(operand.is_output() && operand.strides[0] == 0)
}
