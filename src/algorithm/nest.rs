//! A loop nest over operands with no types: checked, and then put in its simplest form.

use super::value::{Kind, Scalar};
use crate::{
    Described, Error, Layout, MemSpace, Result, ViewRef, copy::plan::PerAxis,
    layout::fastest_first, runtime::cuda::Queue, space::Place,
};

/// The most scalars that one pass reads and writes for each element.
pub(super) const MAX_OPERANDS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    Write,
    /// Read, and then written.
    Update,
    /// Has no memory: each element's value is its offset.
    Count,
}

#[derive(Clone)]
pub(super) struct Operand {
    pub role: Role,
    pub kind: Kind,
    pub start: *mut u8,
    /// In elements. In a reduction, an output's is 0 along just the reduced axes.
    pub strides: PerAxis<isize>,
}

// SAFETY: the pointer gives no access by itself; each use states why it is free of races.
unsafe impl Sync for Operand {}

impl Operand {
    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Write | Role::Update)
    }

    /// The axes from this operand's fastest to its slowest. Those that repeat it come last.
    pub fn order(&self) -> PerAxis<usize> {
        fastest_first(self.strides.len(), |axis| self.strides[axis])
    }

    /// Whether, in a simplified nest, memory runs along some other axis than the first.
    pub fn is_crosswise(&self) -> bool {
        self.role != Role::Count && self.strides[0] != 0 && self.order()[0] != 0
    }
}

/// Operands with equal extents, the outputs first. It stands for the borrows that it was made from:
/// each output is exclusive and has distinct elements, and each input can be read.
#[derive(Default)]
pub struct Nest<'a> {
    pub(super) extents: PerAxis<usize>,
    pub(super) operands: Vec<Operand>,
    /// The home streams of all GPU memory that the loop touches.
    pub(super) homes: Vec<&'a Queue>,
    /// The label of the operand that set the extents.
    first: Option<&'a str>,
}

impl<'a> Nest<'a> {
    pub(super) fn add_view<T: Scalar, const R: usize>(
        &mut self,
        view: &'a ViewRef<T, R, impl Layout, impl MemSpace>,
        role: Role,
    ) -> Result<()> {
        self.admit(view.label(), &view.extents(), view.memory().place)?;
        self.add(role, T::KIND, view.memory().start, &view.strides())
    }

    pub(super) fn admit(&mut self, label: &'a str, extents: &[usize], at: Place<'a>) -> Result<()> {
        self.visit(at);
        let Some(first) = self.first else {
            (self.first, self.extents) = (Some(label), extents.iter().copied().collect());
            return Ok(());
        };
        if *self.extents == *extents {
            return Ok(());
        }
        let (first, other) = (Described::new(first, &self.extents), Described::new(label, extents));
        Err(match self.outputs() {
            [] => unequal(first, other),
            _ => Error::ExtentMismatch { destination: first, source_view: other },
        })
    }

    /// Puts the loop in order with other work on memory there.
    pub(super) fn visit(&mut self, place: Place<'a>) {
        if let Place::Device(home) = place
            && !self.homes.iter().any(|&known| std::ptr::eq(known, home))
        {
            self.homes.push(home);
        }
    }

    pub(super) fn add(
        &mut self,
        role: Role,
        kind: Kind,
        start: *mut u8,
        strides: &[isize],
    ) -> Result<()> {
        if self.operands.len() == MAX_OPERANDS {
            let problem = format!("one pass takes at most {MAX_OPERANDS} views and index axes");
            return Err(Error::InvalidArgument(problem));
        }
        self.operands.push(Operand {
            role,
            kind,
            start,
            strides: strides.iter().copied().collect(),
        });
        Ok(())
    }

    pub(super) fn has_extents(&self) -> bool {
        self.first.is_some()
    }

    pub(super) fn described(&self) -> Described {
        Described::new(self.first.unwrap_or_default(), &self.extents)
    }

    pub(super) fn outputs(&self) -> &[Operand] {
        &self.operands[..self.operands.iter().take_while(|operand| operand.is_output()).count()]
    }

    pub(super) fn len(&self) -> usize {
        self.extents.iter().product()
    }

    pub(super) fn is_reduced(&self, axis: usize) -> bool {
        self.operands[0].strides[axis] == 0
    }

    /// Drops unit axes, sorts the rest from fastest to slowest in the widest operand with the role
    /// `leader`, and merges them where every operand allows. One axis is always left. The nest must
    /// not be empty.
    pub(super) fn simplify(&mut self, leader: Role) {
        let rank = |operand: &&Operand| {
            (operand.role != Role::Count && operand.is_output() == (leader != Role::Read))
                .then_some(operand.kind.size)
        };
        let mut order = self.operands.iter().rev().max_by_key(rank).map(Operand::order);
        let order = order.get_or_insert_default();
        order.retain(|axis| self.extents[*axis] > 1);
        let (mut kept, mut extents) = (PerAxis::<usize>::new(), PerAxis::<usize>::new());
        for &axis in order.iter() {
            let continues = |inner: usize, extent: usize| {
                self.operands.iter().all(|Operand { strides, .. }| {
                    strides[inner].checked_mul(extent as isize) == Some(strides[axis])
                })
            };
            match (kept.last(), extents.last_mut()) {
                (Some(&inner), Some(extent)) if continues(inner, *extent) => {
                    *extent *= self.extents[axis]
                }
                _ => {
                    kept.push(axis);
                    extents.push(self.extents[axis]);
                }
            }
        }
        for operand in &mut self.operands {
            operand.strides = kept.iter().map(|&axis| operand.strides[axis]).collect();
            if kept.is_empty() {
                operand.strides.push(1);
            }
        }
        if kept.is_empty() {
            extents.push(1);
        }
        self.extents = extents;
    }
}

pub(super) fn unequal(first: Described, other: Described) -> Error {
    Error::InvalidArgument(format!("extents differ: {first} is zipped with {other}"))
}
