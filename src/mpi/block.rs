//! What ranks tell each other of their views, so that all work out the same messages.

use arrayvec::ArrayVec;
use bytemuck::{Pod, Zeroable};

use crate::{
    Element, Error, Layout, MAX_RANK, MemSpace, Result, ViewRef, copy::plan::Plan,
    layout::fastest_first, space::Place,
};

/// One number for each axis. Its size does not depend on the rank, on which processes may disagree.
pub(super) type Point = [i64; MAX_RANK];

pub(super) fn point<const R: usize>(values: [usize; R]) -> Point {
    std::array::from_fn(|axis| values.get(axis).map_or(0, |&value| value.min(1 << 61) as i64))
}

/// What a block is, apart from its axes.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ElementType {
    pub rank: usize,
    pub element_size: usize,
    /// The end of the type's name, which tells most types of one size apart.
    element_name: [u8; 64],
    pub on_host: usize,
}

/// A box of a global array, as one rank holds it.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Block {
    pub kind: ElementType,
    /// The global index of the first element.
    pub start: Point,
    pub extents: Point,
    pub strides: [isize; MAX_RANK],
}

impl Block {
    pub fn of<T: Element, const R: usize>(
        view: &ViewRef<T, R, impl Layout, impl MemSpace>,
        start: [usize; R],
    ) -> Block {
        let mut block = Block {
            kind: ElementType {
                rank: R,
                element_size: size_of::<T>(),
                element_name: [0; _],
                on_host: !matches!(view.space().place(), Place::Device(_)) as usize,
            },
            start: point(start),
            extents: point(view.extents()),
            ..Zeroable::zeroed()
        };
        let name = std::any::type_name::<T>().as_bytes();
        let name = &name[name.len().saturating_sub(64)..];
        block.kind.element_name[..name.len()].copy_from_slice(name);
        // Strides that mean nothing stay 0, so that they tell no two views apart.
        for axis in (0..R).filter(|&axis| view.extent(axis) > 1 && !view.is_empty()) {
            block.strides[axis] = view.strides()[axis];
        }
        block
    }

    pub fn len(&self) -> usize {
        self.extents[..self.kind.rank].iter().map(|&extent| extent as usize).product()
    }

    pub fn has_type_of(&self, other: &Block) -> bool {
        (self.kind.rank, self.kind.element_size, self.kind.element_name)
            == (other.kind.rank, other.kind.element_size, other.kind.element_name)
    }

    /// The part of this block that `other` covers once moved by `shift`, and that part's offset in
    /// elements.
    pub fn part(&self, other: &Block, shift: impl Fn(usize) -> i64) -> Option<(Block, isize)> {
        let (mut part, mut offset) = (*self, 0);
        for axis in 0..self.kind.rank {
            let theirs = other.start[axis] + shift(axis);
            part.start[axis] = self.start[axis].max(theirs);
            part.extents[axis] = (self.start[axis] + self.extents[axis])
                .min(theirs + other.extents[axis])
                - part.start[axis];
            if part.extents[axis] <= 0 || self.len() == 0 {
                return None;
            }
            offset += (part.start[axis] - self.start[axis]) as isize * self.strides[axis];
        }
        Some((part, offset))
    }

    /// The axes from the shortest of `strides` to the longest, with broadcast ones last.
    pub fn axes_by(&self, strides: &[isize]) -> ArrayVec<usize, MAX_RANK> {
        fastest_first(self.kind.rank, |axis| strides[axis])
    }

    /// A copy of as many elements as the block has.
    pub fn plan(&self, dst: &[isize], src: &[isize]) -> Plan {
        let extents = self.extents.map(|extent| extent as usize);
        Plan::between(self.kind.element_size, &extents[..self.kind.rank], dst, src)
    }

    /// Strides with no gaps, in this block's order of axes.
    pub fn packed_strides(&self) -> [isize; MAX_RANK] {
        let (mut strides, mut stride) = ([0; MAX_RANK], 1);
        for axis in self.axes_by(&self.strides) {
            strides[axis] = stride;
            stride *= self.extents[axis] as isize;
        }
        strides
    }

    /// Whether MPI can use the block's own memory for a message with these strides.
    pub fn lies_as(&self, strides: &[isize; MAX_RANK]) -> bool {
        self.kind.on_host == 1
            && (0..self.kind.rank)
                .all(|axis| self.extents[axis] == 1 || self.strides[axis] == strides[axis])
    }

    /// Checks that a view is the one that a plan was made for.
    pub fn check_is(&self, planned: &Block) -> Result<()> {
        if (self.extents, self.strides, self.kind.on_host)
            == (planned.extents, planned.strides, planned.kind.on_host)
        {
            return Ok(());
        }
        let (found, wanted) = (&self.strides[..self.kind.rank], &planned.strides[..self.kind.rank]);
        Err(Error::InvalidArgument(format!(
            "the plan is for {planned} and strides {wanted:?}, not {self} and strides {found:?}, in the same kind of space"
        )))
    }
}

impl std::fmt::Display for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = String::from_utf8_lossy(&self.kind.element_name);
        write!(
            f,
            "{} with extents {:?}",
            name.trim_end_matches('\0'),
            &self.extents[..self.kind.rank]
        )
    }
}

pub(super) fn disagreement(problem: String) -> Error {
    Error::InvalidArgument(format!("the ranks disagree: {problem}"))
}

/// Checks that all blocks have one element type and rank. Every rank gets the same answer.
pub(super) fn check_types(blocks: &[Block]) -> Result<()> {
    match blocks.iter().position(|block| !block.has_type_of(&blocks[0])) {
        Some(rank) => Err(disagreement(format!(
            "rank 0 has {}, and rank {rank} has {}",
            blocks[0], blocks[rank]
        ))),
        None => Ok(()),
    }
}
