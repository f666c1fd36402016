//! A loop with its types forgotten: a box of indices, and the operands that it goes through.
//!
//! `run.rs` gathers a *nest* from a loop's destination and source. `host/` and `device/` then
//! simplify it and cut it into tiles, in code that is compiled once and not for each body. Take
//! `transform(&mut c, (&a, &b), ..)`, where only `b` is column-major:
//!
//! ```text
//!                 as joined    simplified, fastest axis first
//! extents         [4, 5]       [5, 4]
//! strides of c    [5, 1]       [1, 5]
//! strides of a    [5, 1]       [1, 5]
//! strides of b    [1, 4]       [4, 1]    crosswise: its memory runs along the second axis
//! ```
//!
//! If `b` were row-major too, the two axes would merge into one of 20 elements, with a stride of 1
//! in each operand.
//!
//! A loop over a range has a counter for each loop variable. For `[1..5, 0..8]` the extents are
//! `[4, 8]`. The counter for `i` starts at 1 with strides `[1, 0]`, and that for `j` at 0 with
//! `[0, 1]`.

use std::alloc::Layout;

use crate::{
    Described, Error, Result,
    layout::fastest_first,
    runtime::cuda::Queue,
    space::Place,
    traverse::{PerAxis, continues, sort_and_merge, unravel},
    view::Erased,
};

/// The most views and counters that one loop has as operands. The host's `Rows` keeps an entry for
/// each on the stack.
pub(super) const MAX_OPERANDS: usize = 64;

/// What a loop does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    Write,
    /// Read, and then written.
    Update,
    /// A counter, such as one part of the index. It poses as a view of bytes that lies nowhere, and
    /// the value of an element is its address. So the code that steps through views serves counters
    /// too.
    Count,
}

/// Takes a loop's operands in order, the outputs first. A [`Nest`] does so, and so does the host's
/// `Direct`, which spares small loops the nest.
pub trait Join<'a> {
    /// `origin` repeats the operand's label and place with the longer lifetime `'a`. `operand`
    /// itself cannot have that lifetime, since a counter's extents and strides are temporaries.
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

/// A view or a counter in a nest, which has its extents.
#[derive(Clone)]
pub(super) struct Operand {
    pub role: Role,
    pub element: Layout,
    /// The address of element `[0, 0, ..]`, or the first value of a counter.
    pub start: *mut u8,
    /// In elements. In a reduction, an output has a stride of 0 along the reduced axes, and only
    /// there.
    pub strides: PerAxis<isize>,
}

// SAFETY: the pointer gives no access by itself; each use states why it is free of races.
unsafe impl Sync for Operand {}

impl Operand {
    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Write | Role::Update)
    }

    /// The bytes of one element.
    pub fn size(&self) -> usize {
        self.element.size()
    }

    /// The axes from this operand's fastest to its slowest. Those with a stride of 0 come last.
    pub fn order(&self) -> PerAxis<usize> {
        fastest_first(self.strides.len(), |axis| self.strides[axis])
    }

    /// Whether this view's memory runs along some other axis than the first of a simplified nest,
    /// as that of a transposed view does. Following the first axis would then use only a little of
    /// each cache line.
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
    /// The home streams of the views on a GPU, each once. The loop runs on the first, in order with
    /// the others.
    pub homes: Vec<&'a Queue>,
    /// The axes, from fastest to slowest, that a loop over a range has asked for. They keep their
    /// first numbers here, so after `simplify`, entry `k` is the loop variable that runs along axis
    /// `k`. Any other loop has `None`.
    pub order: Option<PerAxis<usize>>,
    /// The label of the operand that set the extents, for errors.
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
    /// Adds an operand whose strides already suit the nest's extents.
    pub fn push(&mut self, operand: Operand) -> Result<()> {
        if self.operands.len() == MAX_OPERANDS {
            let problem = format!("one pass takes at most {MAX_OPERANDS} views and index axes");
            return Err(Error::InvalidArgument(problem));
        }
        self.operands.push(operand);
        Ok(())
    }

    /// Notes a stream with whose work the loop must stay in order.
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

    /// Puts the axes in the order in which the loop will take them, the fastest first. The nest
    /// must not be empty, and keeps at least one axis.
    ///
    /// A loop over a range just gets the order that it asked for. Any other loses its axes of
    /// extent 1, and follows the memory of one view: the input with the largest elements if
    /// `leader` is `Read`, and else the output with the largest. Neighbouring axes then merge where
    /// every operand allows that.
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
            // The subtraction wraps a stride of 0 around, so that such an axis comes last.
            |&(axis, _)| leader.strides[axis].unsigned_abs().wrapping_sub(1),
            merged,
        );
        self.select(axes);
    }

    /// Sorts the axes from fastest to slowest in the first operand, and drops those of extent 1
    /// other than `axis`. Nothing merges, so the lines along `axis` stay apart. Returns the new
    /// number of that axis.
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

    /// Makes `axis` the last, and keeps the order of the others.
    #[cfg(feature = "cuda")]
    pub fn move_last(&mut self, axis: usize) {
        let others = (0..self.extents.len()).filter(|&other| other != axis);
        self.permute(&others.chain([axis]).collect::<PerAxis<usize>>());
    }

    /// Makes axis `order[k]` the new axis `k`. Axes that are not named stay at index 0 and are
    /// dropped.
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

    /// Appends an axis of extent 1, along which each operand has the given stride.
    pub fn push_unit_axis(&mut self, stride: impl Fn(&Operand) -> isize) {
        self.extents.push(1);
        for operand in &mut self.operands {
            operand.strides.push(stride(operand));
        }
    }

    /// In a reduction along an axis, finds that axis after [`simplify`](Self::simplify). If its
    /// extent was 1 it has been dropped, and this puts it back.
    pub fn reduced_axis(&mut self) -> usize {
        self.operands[0].strides.iter().position(|&stride| stride == 0).unwrap_or_else(|| {
            self.push_unit_axis(|_| 0);
            self.extents.len() - 1
        })
    }
}

/// The error for two views that are read together but have different extents.
pub(super) fn unequal(first: Described, other: Described) -> Error {
    Error::unexpected_extents(other, &first.extents, format!("since it is zipped with {first}"))
}
