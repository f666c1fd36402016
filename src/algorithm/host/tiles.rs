//! Cutting a nest into tiles, and making each operand's part of a tile contiguous.
//!
//! [`choose_tile`] picks the extents of a tile, and a [`Tiling`] numbers the tiles. Each thread has
//! a [`Stage`], with which it takes one tile after another in three steps:
//!
//! ```text
//! enter   copies the tile of each buffered input into that input's buffer
//! run     calls the row loop, which sees each operand in its buffer or else where it lies
//! leave   copies the buffer of each buffered output to that output
//! ```
//!
//! An operand is *buffered* if it is not contiguous along the rows. In `c = a + b` over 4096 by
//! 4096 elements, where only `b` is transposed, a tile is 128 rows of 512. `a` and `c` are used in
//! place. `b` is read in 512 runs of 128, and `copy/` transposes those into its buffer. If nothing
//! is transposed, a tile is one row of 8,192 and there are no buffers.

use std::{alloc, ptr::NonNull};

use super::rows::{OperandPart, Rows};
use crate::{
    Error, Result,
    algorithm::nest::{Operand, Role},
    copy::{self, Memory, plan::Plan},
    space::{CacheLine, Place},
    traverse::{PerAxis, grow_tile, unravel},
};

/// Rows of fewer elements than this cost more to loop over than to pack, through buffers, into one
/// long row.
pub(super) const SHORT_ROW: usize = 16;
/// With a crosswise operand, the elements that a tile aims for along its rows, and along that
/// operand's own fastest axes. Shorter runs waste cache lines and prefetching, and longer ones need
/// larger buffers.
const CROSSED_ROW: usize = 512;
const CROSSED_RUN: usize = 128;
/// The most elements in such a tile, so that its buffers stay in the cache.
pub(super) const LARGEST_TILE: usize = 64 << 10;
/// Where a tile cuts a long row, or a run of a crosswise operand, it does so at a multiple of this
/// many elements. The pieces are then whole vectors.
const ROW_MULTIPLE: usize = 64;
const RUN_MULTIPLE: usize = 16;

/// Memory that starts on a cache line, and is written before it is read.
struct Buffer(NonNull<u8>, alloc::Layout);

impl Buffer {
    fn new(element: alloc::Layout, len: usize) -> Result<Buffer> {
        let bytes = (element.size() * len).max(1);
        let layout =
            alloc::Layout::from_size_align(bytes, element.align().max(align_of::<CacheLine>()));
        let memory = layout.ok().and_then(|layout| {
            // SAFETY: the size is not zero.
            Some(Buffer(NonNull::new(unsafe { alloc::alloc(layout) })?, layout))
        });
        memory.ok_or(Error::OutOfMemory { space: "host", bytes })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the allocator gave this pointer for this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}

/// Gapless strides, with the first axis fastest.
fn packed(extents: &[usize]) -> PerAxis<isize> {
    let step =
        |run: &mut isize, &extent: &usize| Some(std::mem::replace(run, *run * extent as isize));
    extents.iter().scan(1, step).collect()
}

/// The extents of a tile of about so many elements, which follow one another in the order of the
/// loop. It takes whole axes from the first on, and then a part of one.
pub(super) fn tile_in_order(extents: &[usize], elements: usize) -> PerAxis<usize> {
    let mut tile: PerAxis<usize> = extents.iter().map(|_| 1).collect();
    grow_tile(&mut tile, extents.iter().copied().enumerate(), 1, elements, ROW_MULTIPLE);
    tile
}

/// The extents of a tile of about so many elements. This is [`tile_in_order`], unless some operand
/// is crosswise. Then the tile is long in that operand's direction too, even if that takes more
/// elements.
pub(super) fn choose_tile(
    extents: &[usize],
    operands: &[Operand],
    elements: usize,
) -> PerAxis<usize> {
    let crosswise = operands.iter().filter(|operand| operand.is_crosswise());
    if crosswise.clone().next().is_none() {
        return tile_in_order(extents, elements);
    }
    // Operands that run in many directions make the tile too large, and then all its sides are
    // halved.
    let crossed = |halvings: usize| {
        let mut tile = tile_in_order(extents, (CROSSED_ROW >> halvings).min(elements));
        for operand in crosswise.clone() {
            let axes = operand.order().into_iter().map(|axis| (axis, extents[axis]));
            grow_tile(&mut tile, axes, 1, (CROSSED_RUN >> halvings).min(elements), RUN_MULTIPLE);
        }
        tile
    };
    let mut tile = (0..)
        .map(crossed)
        .find(|tile| tile.iter().product::<usize>() <= LARGEST_TILE)
        .expect("tiles shrink");
    // If the tile has come out smaller than was asked for, it grows, along the fastest axes first.
    for axis in 0..tile.len() {
        let factor = (elements / tile.iter().product::<usize>()).max(1);
        tile[axis] = extents[axis].min(tile[axis] * factor);
    }
    tile
}

/// The tiles of a simplified nest.
pub(super) struct Tiling<'a> {
    extents: &'a [usize],
    operands: &'a [Operand],
    /// The extents of a whole tile. Those at the far edges of the nest are smaller.
    pub tile: PerAxis<usize>,
    /// How many tiles lie along each axis.
    pub grid: PerAxis<usize>,
    /// How many leading axes may be merged into one row. A reduction along an axis limits this, so
    /// that no row mixes the reduced axis with others.
    mergeable: usize,
}

impl<'a> Tiling<'a> {
    pub fn new(
        extents: &'a [usize],
        operands: &'a [Operand],
        tile: PerAxis<usize>,
        mergeable: usize,
    ) -> Self {
        let grid =
            extents.iter().zip(&tile).map(|(extent, &taken)| extent.div_ceil(taken)).collect();
        Tiling { extents, operands, tile, grid, mergeable }
    }

    pub fn len(&self) -> usize {
        self.grid.iter().product()
    }

    /// Whether this operand goes through a buffer. A view must be contiguous along the first axis.
    /// If the tile is short there, it must be so along all mergeable axes, which then make one long
    /// row.
    fn is_buffered(&self, operand: &Operand) -> bool {
        let packed = packed(&self.tile);
        let contiguous_axes = if self.tile[0] < SHORT_ROW { self.mergeable } else { 1 };
        operand.role != Role::Count
            && (0..contiguous_axes)
                .any(|axis| self.tile[axis] > 1 && operand.strides[axis] != packed[axis])
    }
}

/// One thread's buffers, and the tile that it is at.
pub(super) struct Stage<'a> {
    tiling: &'a Tiling<'a>,
    /// For each operand, its buffer if it has one. This is empty until the first tile, since a
    /// thread may come too late for any.
    buffers: Vec<Option<Buffer>>,
    /// Where the row loop finds each operand.
    parts: Vec<OperandPart>,
    /// The first index of the current tile.
    origin: PerAxis<usize>,
    /// The extents of the current tile.
    pub extents: PerAxis<usize>,
}

impl<'a> Stage<'a> {
    pub fn new(tiling: &'a Tiling<'a>) -> Self {
        let (origin, extents) = (tiling.tile.clone(), tiling.tile.clone());
        Stage { tiling, buffers: Vec::new(), parts: Vec::new(), origin, extents }
    }

    fn allocate(&mut self) -> Result<()> {
        let tile = &self.tiling.tile;
        self.parts = self.tiling.operands.iter().map(OperandPart::whole).collect();
        for (operand, part) in self.tiling.operands.iter().zip(&mut self.parts) {
            let buffer = self
                .tiling
                .is_buffered(operand)
                .then(|| Buffer::new(operand.element, tile.iter().product()));
            self.buffers.push(buffer.transpose()?);
            if let Some(Some(buffer)) = self.buffers.last() {
                (part.start, part.strides) = (buffer.0.as_ptr(), packed(tile));
            }
        }
        Ok(())
    }

    /// Moves to the tile with this number, and copies nothing. The numbers run fastest along the
    /// first axis.
    pub fn move_to(&mut self, number: usize) {
        let Tiling { extents, tile, grid, .. } = self.tiling;
        self.origin.fill(0);
        unravel(number, grid.iter().copied().enumerate(), |axis, at| {
            self.origin[axis] = at * tile[axis]
        });
        for axis in 0..extents.len() {
            self.extents[axis] = tile[axis].min(extents[axis] - self.origin[axis]);
        }
    }

    /// Moves to a tile that no other thread writes, and fills the buffers that the row loop reads.
    pub fn enter(&mut self, number: usize) -> Result<()> {
        if self.parts.is_empty() {
            self.allocate()?;
        }
        self.move_to(number);
        for (index, operand) in self.tiling.operands.iter().enumerate() {
            match (operand.role, &self.buffers[index]) {
                (_, None) => self.parts[index].start = self.start_of(operand),
                (Role::Write, _) => {}
                // SAFETY: the tile is within the operand, and the buffer holds a whole tile.
                _ => unsafe { copy(&self.extents, &self.parts[index], &self.part_of(operand)) }?,
            }
        }
        Ok(())
    }

    /// Calls `row_loop`, which must have been made for this nest, on rows that cover the entered
    /// tile in order.
    pub fn run(&self, row_loop: &mut dyn FnMut(&Rows)) {
        // SAFETY: `enter` made each part valid over the tile.
        unsafe { Rows::cover(&self.extents, &self.parts, self.tiling.mergeable, row_loop) }
    }

    /// Copies what the row loop wrote in buffers to the outputs.
    pub fn leave(&self) -> Result<()> {
        for (index, operand) in self.tiling.operands.iter().enumerate() {
            if operand.is_output() && self.buffers[index].is_some() {
                // SAFETY: as in `enter`, and the tile is this thread's.
                unsafe { copy(&self.extents, &self.part_of(operand), &self.parts[index]) }?;
            }
        }
        Ok(())
    }

    fn start_of(&self, operand: &Operand) -> *mut u8 {
        let offset: isize = self
            .origin
            .iter()
            .zip(&operand.strides)
            .map(|(&at, stride)| at as isize * stride)
            .sum();
        operand.start.wrapping_offset(offset * operand.size() as isize)
    }

    /// The current tile of `operand` itself, and never of its buffer.
    pub fn part_of(&self, operand: &Operand) -> OperandPart {
        OperandPart { start: self.start_of(operand), ..OperandPart::whole(operand) }
    }
}

/// # Safety
///
/// Both parts are valid over `extents` and disjoint, and no other thread touches `dst`.
unsafe fn copy(extents: &[usize], dst: &OperandPart, src: &OperandPart) -> Result<()> {
    let plan = Plan::between(dst.size, extents, &dst.strides, &src.strides);
    let on_host = |part: &OperandPart| Memory { start: part.start, place: Place::Host };
    // SAFETY: the caller's promise.
    unsafe { copy::copy(&plan, on_host(dst), on_host(src)) }
}
