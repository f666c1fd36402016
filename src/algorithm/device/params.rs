//! A kernel's first argument, and the choice of how its blocks walk the nest.

use std::ffi::c_void;

use super::program::{Program, THREADS};
use crate::{
    algorithm::nest::{Nest, Operand, Role},
    copy::Divisor,
};

/// The side of a tile of [`Walk::Squares`], and the least extent for which that pays.
const SQUARE: usize = 64;
const NARROWEST_SQUARE: usize = 12;
/// The most shared memory for one block, and what the kernels may declare of it themselves.
const MAX_SHARED: usize = 104 << 10;
const STATIC_SHARED: usize = 4 << 10;

/// The words of `Params` in `operands.cuh`.
pub(super) struct Params {
    words: Vec<u64>,
    /// The dynamic shared memory that they refer to.
    pub shared_bytes: usize,
}

impl Params {
    /// `digits` are the extents into which the kernel splits an index: one for each axis in use.
    pub fn new(nest: &Nest, program: &Program, digits: &[usize]) -> Params {
        Params::staging(nest, program, digits, 0)
    }

    /// Also gives out `room` bytes of shared memory to operands that run along the second axis.
    fn staging(nest: &Nest, program: &Program, digits: &[usize], room: usize) -> Params {
        let axes = 0..program.rank;
        let mut words = Vec::with_capacity(256);
        words.extend(nest.operands.iter().map(|operand| operand.start.expose_provenance() as u64));
        for Operand { strides, .. } in &nest.operands {
            words.extend(axes.clone().map(|axis| *strides.get(axis).unwrap_or(&0) as u64));
        }
        words.extend(axes.flat_map(|axis| divisor(*digits.get(axis).unwrap_or(&1))));
        words.extend([digits.len(), digits.iter().product()].map(|count| count as u64));
        words.extend([0, 1].map(|axis| *nest.extents.get(axis).unwrap_or(&1) as u64));
        let mut shared_bytes = 0;
        for operand in &nest.operands {
            let (start, bytes) = (shared_bytes, SQUARE * (SQUARE + 1) * operand.kind.size);
            let is_staged = start + bytes <= room
                && operand.role == Role::Read
                && operand.is_crosswise()
                && operand.order()[0] == 1;
            shared_bytes += if is_staged { bytes } else { 0 };
            words.push(if is_staged { start as u64 / 8 } else { u64::MAX });
        }
        words.extend(program.constants.iter().chain(&[0]));
        Params { words, shared_bytes }
    }

    pub fn as_argument(&self) -> *const c_void {
        self.words.as_ptr().cast()
    }
}

/// `Divisor` in `operands.cuh`. Kernels with 64-bit offsets use only the value.
fn divisor(value: usize) -> [u64; 3] {
    [value as u64, Divisor::new(value).magic.into(), value.next_power_of_two().ilog2().into()]
}

/// Whether the operand is read or written at every index, unlike the result of a reduction.
fn is_streamed(operand: &&Operand) -> bool {
    operand.role != Role::Count && !(operand.is_output() && operand.strides[0] == 0)
}

pub(super) fn is_dense(nest: &Nest, program: &Program) -> bool {
    nest.extents.len() == 1
        && nest.operands.iter().filter(is_streamed).all(|operand| {
            operand.strides[0] == 1
                && operand.start.addr().is_multiple_of(program.vector * operand.kind.size)
        })
}

/// The structs of `walks.cuh`, in the order of their kernels.
#[derive(Clone, Copy)]
pub(super) enum Walk {
    Dense,
    Rows,
    Squares,
}

impl Walk {
    /// The walk for a simplified nest, whose axes this may reorder, and its number of tiles.
    pub fn choose(nest: &mut Nest, program: &Program) -> (Walk, usize, Params) {
        let crosswise = nest.operands.iter().filter(is_streamed).filter(|o| o.is_crosswise());
        let across = crosswise.max_by_key(|operand| operand.kind.size).map(|o| o.order()[0]);
        if let Some(axis) = across
            && nest.extents[0].min(nest.extents[axis]) >= NARROWEST_SQUARE
        {
            nest.extents[1..=axis].rotate_right(1);
            nest.operands.iter_mut().for_each(|operand| operand.strides[1..=axis].rotate_right(1));
            let mut grid = nest.extents.clone();
            grid[..2].iter_mut().for_each(|extent| *extent = extent.div_ceil(SQUARE));
            let room = nest.homes[0].gpu.limits.shared_per_block.min(MAX_SHARED) - STATIC_SHARED;
            let params = Params::staging(nest, program, &grid, room);
            return (Walk::Squares, grid.iter().product(), params);
        }
        let (walk, per_thread) = match is_dense(nest, program) {
            true => (Walk::Dense, program.unroll * program.vector),
            false => (Walk::Rows, program.batch),
        };
        (walk, nest.len().div_ceil(THREADS * per_thread), Params::new(nest, program, &nest.extents))
    }
}
