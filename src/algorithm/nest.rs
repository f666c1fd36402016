//! A loop with its types forgotten: a box of indices, and the operands that it goes through.
//!
//! `transform(&mut c, (&a, &b), ..)` on row-major views of extents `[4, 5]` becomes a *nest* with one
//! output and two inputs. Simplified, that has one axis of 20 elements, with a stride of 1 in each.

use std::alloc::Layout;

use crate::{
    Described, Error, Result,
    layout::fastest_first,
    runtime::cuda::Queue,
    space::Place,
    traverse::{PerAxis, continues, sort_and_merge, unravel},
    view::Erased,
};

/// The most views and counters that one loop has as operands.
pub(super) const MAX_OPERANDS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    Write,
    /// Read, and then written.
    Update,
    /// A counter, such as one part of the index. It is a view of bytes that lies nowhere, and an
    /// element's value is its address.
    Count,
}

/// Takes a loop's operands in order, the outputs first.
pub trait Join<'a> {
    /// `origin` is the operand's label and its place, which outlive a counter's extents and strides.
    fn add(&mut self, operand: Erased<'_>, role: Role, origin: (&'a str, Place<'a>)) -> Result<()>;
    /// Asks for the axes in this order, from fastest to slowest, whatever the operands' strides.
    fn run_in_order(&mut self, axes: &[usize]);

    #[inline(always)]
    fn add_view(&mut self, view: Erased<'a>, role: Role) -> Result<()> {
        self.add(view, role, (view.label, view.place))
    }

    /// A counter that starts at `first`, for a loop that runs at `place`.
    #[inline(always)]
    fn add_counter(
        &mut self,
        first: usize,
        extents: &[usize],
        strides: &[isize],
        place: Place<'a>,
    ) -> Result<()> {
        let (start, element) = (std::ptr::without_provenance_mut(first), Layout::new::<u8>());
        let label = "indices";
        self.add(
            Erased { start, element, extents, strides, label, place },
            Role::Count,
            (label, place),
        )
    }
}

#[derive(Clone)]
pub(super) struct Operand {
    pub role: Role,
    pub element: Layout,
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

    pub fn size(&self) -> usize {
        self.element.size()
    }

    /// The axes from this operand's fastest to its slowest. Those that repeat it come last.
    pub fn order(&self) -> PerAxis<usize> {
        fastest_first(self.strides.len(), |axis| self.strides[axis])
    }

    /// Whether, in a simplified nest, memory runs along some other axis than the first.
    pub fn is_crosswise(&self) -> bool {
        let step = self.strides[0].unsigned_abs();
        let is_faster = |stride: &isize| *stride != 0 && stride.unsigned_abs() < step;
        self.role != Role::Count && self.strides.iter().any(is_faster)
    }
}

/// Operands with equal extents, the outputs first. It stands for the borrows that it was made from:
/// each output is exclusive and has distinct elements, and each input can be read.
#[derive(Clone, Default)]
pub(super) struct Nest<'a> {
    pub extents: PerAxis<usize>,
    pub operands: Vec<Operand>,
    /// The home streams of the operands on a GPU.
    pub homes: Vec<&'a Queue>,
    /// The order of the axes that a loop over a range has asked for.
    pub order: Option<PerAxis<usize>>,
    /// The label of the operand that set the extents.
    first: Option<&'a str>,
}

impl<'a> Join<'a> for Nest<'a> {
    fn add(
        &mut self,
        operand: Erased<'_>,
        role: Role,
        (label, place): (&'a str, Place<'a>),
    ) -> Result<()> {
        if let Place::Device(home) = place {
            self.add_home(home);
        }
        if self.first.is_none() {
            self.extents = operand.extents.iter().copied().collect();
            self.first = Some(label);
        } else if *self.extents != *operand.extents {
            return Err(match self.outputs() {
                [] => unequal(self.described(), operand.described()),
                _ => Error::ExtentMismatch {
                    destination: self.described(),
                    source_view: operand.described(),
                },
            });
        }
        let Erased { start, element, strides, .. } = operand;
        self.push(Operand { role, element, start, strides: strides.iter().copied().collect() })
    }

    fn run_in_order(&mut self, axes: &[usize]) {
        self.order = Some(axes.iter().copied().collect());
    }
}

impl<'a> Nest<'a> {
    pub fn push(&mut self, operand: Operand) -> Result<()> {
        if self.operands.len() == MAX_OPERANDS {
            let problem = format!("one pass takes at most {MAX_OPERANDS} views and index axes");
            return Err(Error::InvalidArgument(problem));
        }
        self.operands.push(operand);
        Ok(())
    }

    /// Puts the loop in order with other work on that stream.
    pub fn add_home(&mut self, home: &'a Queue) {
        if !self.homes.iter().any(|&known| std::ptr::eq(known, home)) {
            self.homes.push(home);
        }
    }

    pub fn described(&self) -> Described {
        Described::new(self.first.unwrap_or_default(), &self.extents)
    }

    pub fn outputs(&self) -> &[Operand] {
        &self.operands[..self.operands.iter().take_while(|operand| operand.is_output()).count()]
    }

    /// The number of indices. Without an operand or a range, there are none.
    pub fn len(&self) -> usize {
        if self.first.is_some() || self.order.is_some() { self.extents.iter().product() } else { 0 }
    }

    /// Drops unit axes, sorts the rest from fastest to slowest in the widest operand with the role
    /// `leader`, and merges them where every operand allows. A loop over a range just gets the order
    /// that it asked for. One axis is always left. The nest must not be empty.
    pub fn simplify(&mut self, leader: Role) {
        if let Some(order) = self.order.clone() {
            return self.select(order.iter().map(|&axis| (axis, self.extents[axis])).collect());
        }
        let width = |operand: &&Operand| {
            (operand.role != Role::Count && operand.is_output() == (leader != Role::Read))
                .then_some(operand.size())
        };
        let leader = self.operands.iter().rev().max_by_key(width).expect("the nest has an operand");
        let mut axes: PerAxis<_> =
            self.extents.iter().copied().enumerate().filter(|axis| axis.1 > 1).collect();
        let merged = |&(inner, extent): &(usize, usize), &(outer, times): &(usize, usize)| {
            let is_one = |operand: &Operand| {
                continues(operand.strides[inner], extent, operand.strides[outer])
            };
            self.operands.iter().all(is_one).then_some((inner, extent * times))
        };
        sort_and_merge(
            &mut axes,
            |&(axis, _)| leader.strides[axis].unsigned_abs().wrapping_sub(1),
            merged,
        );
        self.select(axes);
    }

    /// Sorts the axes as they lie in the first operand, and drops unit ones other than `axis`. Returns
    /// where that one is now.
    pub fn sort_around(&mut self, axis: usize) -> usize {
        let mut order = self.operands[0].order();
        order.retain(|other| *other == axis || self.extents[*other] > 1);
        self.permute(&order);
        order.iter().position(|&other| other == axis).expect("it was kept")
    }

    /// A nest of rank 1 for each line along `axis`. The nest must not be empty.
    pub fn lines(&self, axis: usize) -> impl Iterator<Item = Nest<'a>> {
        (0..self.len() / self.extents[axis]).map(move |number| {
            let mut line = self.clone();
            let others = self.extents.iter().copied().enumerate().filter(|other| other.0 != axis);
            unravel(number, others, |other, at| {
                for operand in &mut line.operands {
                    let bytes = at as isize * operand.strides[other] * operand.size() as isize;
                    operand.start = operand.start.wrapping_offset(bytes);
                }
            });
            line.permute(&[axis]);
            line
        })
    }

    #[cfg(feature = "cuda")]
    pub fn move_last(&mut self, axis: usize) {
        let others = (0..self.extents.len()).filter(|&other| other != axis);
        self.permute(&others.chain([axis]).collect::<PerAxis<usize>>());
    }

    /// Puts the axes in this order.
    pub fn permute(&mut self, order: &[usize]) {
        self.select(order.iter().map(|&axis| (axis, self.extents[axis])).collect());
    }

    /// Keeps these axes, each given by its number and its new extent.
    fn select(&mut self, axes: PerAxis<(usize, usize)>) {
        self.extents = axes.iter().map(|axis| axis.1).collect();
        for operand in &mut self.operands {
            operand.strides = axes.iter().map(|axis| operand.strides[axis.0]).collect();
        }
        if axes.is_empty() {
            self.push_unit_axis(|_| 1);
        }
    }

    pub fn push_unit_axis(&mut self, stride: impl Fn(&Operand) -> isize) {
        self.extents.push(1);
        for operand in &mut self.operands {
            operand.strides.push(stride(operand));
        }
    }

    /// In a reduction along an axis, finds that axis after [`simplify`](Self::simplify), which drops
    /// it if its extent is 1.
    pub fn reduced_axis(&mut self) -> usize {
        self.operands[0].strides.iter().position(|&stride| stride == 0).unwrap_or_else(|| {
            self.push_unit_axis(|_| 0);
            self.extents.len() - 1
        })
    }
}

pub(super) fn unequal(first: Described, other: Described) -> Error {
    Error::unexpected_extents(other, &first.extents, format!("since it is zipped with {first}"))
}
