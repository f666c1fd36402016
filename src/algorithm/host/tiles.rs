//! Cutting a nest into tiles, and making each operand's part of a tile contiguous.

use super::rows::{Part, Rows};
use crate::{
    Error, Result,
    algorithm::nest::{Nest, Operand, Role},
    copy::{
        self, Memory,
        plan::{PerAxis, Plan},
    },
    space::{CacheLine, Place},
};

/// Rows shorter than this cost more to loop over than to pack.
const SHORT_ROW: usize = 16;
/// Where layouts differ: the elements to aim for along the rows, along each crosswise operand's
/// own fast axes, and at most in all.
const CROSSED_ROW: usize = 512;
const CROSSED_RUN: usize = 128;
const CROSSED_TILE: usize = 64 << 10;

/// Memory that starts on a cache line, and is written before it is read.
pub(super) struct Buffer(Vec<CacheLine>);

impl Buffer {
    pub fn new(bytes: usize) -> Result<Buffer> {
        let mut lines = Vec::new();
        let reserved = lines.try_reserve_exact(bytes.div_ceil(size_of::<CacheLine>()));
        reserved.map_err(|_| Error::OutOfMemory { space: "host", bytes })?;
        Ok(Buffer(lines))
    }

    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// Gapless strides, with the first axis fastest.
pub(super) fn packed(extents: &[usize]) -> PerAxis<isize> {
    let step =
        |run: &mut isize, &extent: &usize| Some(std::mem::replace(run, *run * extent as isize));
    extents.iter().scan(1, step).collect()
}

/// The tiles of a simplified nest. They follow from its extents and strides alone.
pub(super) struct Tiling<'a> {
    extents: &'a [usize],
    operands: &'a [Operand],
    pub tile: PerAxis<usize>,
    /// How many tiles lie along each axis.
    pub grid: PerAxis<usize>,
    /// Whether each output is a buffer of accumulators that stays from tile to tile.
    accumulates: bool,
}

impl<'a> Tiling<'a> {
    pub fn new(nest: &'a Nest, elements: usize, accumulates: bool) -> Self {
        let (extents, operands) = (&nest.extents[..], &nest.operands[..]);
        let in_order: PerAxis<usize> = (0..extents.len()).collect();
        let streamed = operands.iter().filter(|operand| !(accumulates && operand.is_output()));
        let crosswise = streamed.filter(|operand| operand.is_crosswise());
        let mut tile: PerAxis<usize> = extents.iter().map(|_| 1).collect();
        if crosswise.clone().next().is_some() {
            for halvings in 0.. {
                tile.fill(1);
                grow(&mut tile, extents, &in_order, CROSSED_ROW >> halvings);
                for operand in crosswise.clone() {
                    grow(&mut tile, extents, &operand.order(), CROSSED_RUN >> halvings);
                }
                if tile.iter().product::<usize>() <= CROSSED_TILE {
                    break;
                }
            }
        }
        for axis in in_order {
            let factor = (elements / tile.iter().product::<usize>()).max(1);
            tile[axis] = extents[axis].min(tile[axis] * factor);
        }
        let grid =
            extents.iter().zip(&tile).map(|(extent, &taken)| extent.div_ceil(taken)).collect();
        Tiling { extents, operands, tile, grid, accumulates }
    }

    /// Where in the grid the tile with this number lies.
    pub fn position(&self, number: usize) -> PerAxis<usize> {
        unravel(number, &self.grid)
    }

    fn is_buffered(&self, operand: &Operand) -> bool {
        let packed = packed(&self.tile);
        let contiguous_axes = if self.tile[0] < SHORT_ROW { self.tile.len() } else { 1 };
        operand.role == Role::Count
            || (self.accumulates && operand.is_output())
            || (0..contiguous_axes).any(|a| self.tile[a] > 1 && operand.strides[a] != packed[a])
    }
}

/// The index with this number, the first axis being fastest.
pub(super) fn unravel(mut number: usize, extents: &[usize]) -> PerAxis<usize> {
    let digit = |&extent: &usize| {
        let digit = number % extent;
        number /= extent;
        digit
    };
    extents.iter().map(digit).collect()
}

/// Takes axes in `order` until they hold about so many elements.
fn grow(tile: &mut [usize], extents: &[usize], order: &[usize], mut elements: usize) {
    for &axis in order {
        tile[axis] = tile[axis].max(extents[axis].min(elements));
        elements /= extents[axis];
    }
}

/// One thread's buffers, and the tile that it is at.
pub(super) struct Stage<'a> {
    tiling: &'a Tiling<'a>,
    /// Empty until the first tile, since a thread may come too late for any.
    buffers: Vec<Option<Buffer>>,
    pub parts: Vec<Part>,
    origin: PerAxis<usize>,
    pub extents: PerAxis<usize>,
}

impl<'a> Stage<'a> {
    pub fn new(tiling: &'a Tiling<'a>) -> Self {
        let (origin, extents) = (tiling.tile.clone(), tiling.tile.clone());
        Stage { tiling, buffers: Vec::new(), parts: Vec::new(), origin, extents }
    }

    fn allocate(&mut self) -> Result<()> {
        let tile = &self.tiling.tile;
        for operand in self.tiling.operands {
            let mut part = Part::whole(operand);
            let mut buffer = None;
            if self.tiling.is_buffered(operand) {
                let bytes = part.size * tile.iter().product::<usize>();
                (part.start, part.strides) =
                    (buffer.insert(Buffer::new(bytes)?).start(), packed(tile));
            }
            self.buffers.push(buffer);
            self.parts.push(part);
        }
        Ok(())
    }

    /// Moves to a tile that no other thread writes, and brings in what the kernel reads.
    pub fn enter(&mut self, position: &[usize]) -> Result<()> {
        if self.parts.is_empty() {
            self.allocate()?;
        }
        let Tiling { extents, operands, tile, .. } = self.tiling;
        for axis in 0..extents.len() {
            self.origin[axis] = position[axis] * tile[axis];
            self.extents[axis] = tile[axis].min(extents[axis] - self.origin[axis]);
        }
        for (index, operand) in operands.iter().enumerate() {
            let part = &self.parts[index];
            match (operand.role, &self.buffers[index]) {
                (_, None) => self.parts[index].start = self.start_of(operand),
                (Role::Write, _) => {}
                (Role::Count, _) => self.count(operand, part),
                // SAFETY: the tile is within the operand, and the buffer holds a whole tile.
                _ => unsafe { copy(&self.extents, part, &self.part_of(operand)) }?,
            }
        }
        Ok(())
    }

    /// `kernel` must be the nest's.
    pub fn run(&self, kernel: &mut dyn FnMut(&Rows)) {
        // SAFETY: `enter` made each part valid over the tile.
        unsafe { Rows::cover(&self.extents, &self.parts, kernel) }
    }

    /// Sends out what the kernel wrote to buffers.
    pub fn leave(&self) -> Result<()> {
        for (index, operand) in self.tiling.operands.iter().enumerate() {
            if operand.is_output() && self.buffers[index].is_some() {
                // SAFETY: as in `enter`, and the tile is this thread's.
                unsafe { copy(&self.extents, &self.part_of(operand), &self.parts[index]) }?;
            }
        }
        Ok(())
    }

    fn offset_in(&self, operand: &Operand) -> isize {
        self.origin.iter().zip(&operand.strides).map(|(&at, stride)| at as isize * stride).sum()
    }

    fn start_of(&self, operand: &Operand) -> *mut u8 {
        operand.start.wrapping_offset(self.offset_in(operand) * operand.kind.size as isize)
    }

    pub fn part_of(&self, operand: &Operand) -> Part {
        Part { start: self.start_of(operand), ..Part::whole(operand) }
    }

    /// Fills a buffer with the operand's offsets: each axis repeats what the faster ones made.
    fn count(&self, operand: &Operand, buffer: &Part) {
        let (offsets, first) = (buffer.start.cast::<isize>(), self.offset_in(operand));
        let (mut done, step) = (self.tiling.tile[0], operand.strides[0]);
        // SAFETY: the buffer holds a whole tile of `usize`s, and only written ones are read.
        unsafe {
            let mut offset = first;
            for at in 0..done {
                offsets.add(at).write(offset);
                offset = offset.wrapping_add(step);
            }
            for (&extent, &stride) in self.tiling.tile.iter().zip(&operand.strides).skip(1) {
                for at in done..done * extent {
                    offsets.add(at).write(offsets.add(at - done).read().wrapping_add(stride));
                }
                done *= extent;
            }
        }
    }
}

/// # Safety
///
/// Both parts are valid over `extents` and disjoint, and no other thread touches `dst`.
pub(super) unsafe fn copy(extents: &[usize], dst: &Part, src: &Part) -> Result<()> {
    let plan = Plan::between(dst.size, extents, &dst.strides, &src.strides);
    let on_host = |part: &Part| Memory { start: part.start, place: Place::Host };
    // SAFETY: the caller's promise.
    unsafe { copy::copy(&plan, on_host(dst), on_host(src)) }
}
