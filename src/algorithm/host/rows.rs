//! The innermost loops: the only host code that is compiled for each body.

use std::ptr;

use crate::{
    MemSpace,
    algorithm::{
        Scalar, Val, Values,
        nest::{MAX_OPERANDS, Operand},
        value::{Reader, Writer},
    },
    copy::plan::PerAxis,
};

/// One operand's part of a box.
#[derive(Clone)]
pub(super) struct Part {
    pub start: *mut u8,
    pub size: usize,
    /// In elements.
    pub strides: PerAxis<isize>,
}

impl Part {
    pub fn whole(operand: &Operand) -> Part {
        Part { start: operand.start, size: operand.kind.size, strides: operand.strides.clone() }
    }
}

/// `count` rows of `len` contiguous elements of each operand, which one thread may use as the
/// operands' roles allow. A kernel must take the operands in order and as their own types.
#[derive(Clone, Copy)]
pub struct Rows {
    starts: [*mut u8; MAX_OPERANDS],
    /// Bytes from one row to the next.
    steps: [isize; MAX_OPERANDS],
    pub(super) len: usize,
    count: usize,
    /// Mixed into each result. If the compiler can see that one may be the old value, it emits a
    /// masked store, which on some processors takes several times as long as the whole loop.
    zero: u64,
}

impl Rows {
    /// Calls `kernel` on rows that cover a box, as long as the parts allow.
    ///
    /// # Safety
    ///
    /// The parts are valid over `extents`, and are the operands that `kernel` was made for.
    pub(super) unsafe fn cover(extents: &[usize], parts: &[Part], kernel: &mut dyn FnMut(&Rows)) {
        let mut axes = (0..extents.len()).filter(|&axis| extents[axis] > 1).peekable();
        let mut len = 1;
        while let Some(axis) =
            axes.next_if(|&axis| parts.iter().all(|part| part.strides[axis] == len as isize))
        {
            len *= extents[axis];
        }
        let (starts, steps) = ([ptr::null_mut(); MAX_OPERANDS], [0; MAX_OPERANDS]);
        let mut rows = Rows { starts, steps, len, count: 1, zero: std::hint::black_box(0) };
        if let Some(axis) = axes.next() {
            rows.count = extents[axis];
            for (step, part) in rows.steps.iter_mut().zip(parts) {
                *step = part.strides[axis] * part.size as isize;
            }
        }
        let outer: PerAxis<usize> = axes.collect();
        for mut position in 0..outer.iter().map(|&axis| extents[axis]).product() {
            rows.starts.iter_mut().zip(parts).for_each(|(start, part)| *start = part.start);
            for &axis in &outer {
                let index = (position % extents[axis]) as isize;
                position /= extents[axis];
                for (start, part) in rows.starts.iter_mut().zip(parts) {
                    *start = start.wrapping_offset(index * part.strides[axis] * part.size as isize);
                }
            }
            kernel(&rows);
        }
    }

    /// Visits every element, in code for AVX2 or NEON where the processor has it.
    #[inline(always)]
    pub fn for_each(&self, visit: impl Fn(Cursor)) {
        struct Loop<'a, F>(&'a Rows, F);

        impl<F: Fn(Cursor)> pulp::WithSimd for Loop<'_, F> {
            type Output = ();

            #[inline(always)]
            fn with_simd<S: pulp::Simd>(self, _: S) {
                // A local copy, which no store can alias, so the pointers stay in registers.
                let rows = *self.0;
                for row in 0..rows.count {
                    for column in 0..rows.len {
                        (self.1)(rows.at(row, column));
                    }
                }
            }
        }
        pulp::Arch::new().dispatch(Loop(self, visit));
    }

    /// `row` and `column` must be in range.
    #[inline(always)]
    pub(super) fn at(&self, row: usize, column: usize) -> Cursor<'_> {
        Cursor { rows: self, row, column, operand: 0 }
    }
}

/// One element of each operand in turn. `operand` is a constant once this is inlined.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rows: &'a Rows,
    row: usize,
    column: usize,
    operand: usize,
}

impl Cursor<'_> {
    /// Skips as many operands as `V` has scalars.
    #[inline(always)]
    pub fn after<V: Values<M>, M: MemSpace>(mut self) -> Self {
        self.operand += V::SCALARS;
        self
    }

    #[inline(always)]
    fn next<T>(&mut self) -> *mut T {
        let (start, step) = (self.rows.starts[self.operand], self.rows.steps[self.operand]);
        self.operand += 1;
        // SAFETY: the element is within the rows.
        unsafe { start.offset(step * self.row as isize).cast::<T>().add(self.column) }
    }
}

impl<M: MemSpace> Reader<M> for Cursor<'_> {
    #[inline(always)]
    fn read<T: Scalar>(&mut self) -> Val<T, M> {
        // SAFETY: the terms of `Rows`, which sources and destinations keep.
        unsafe { self.next::<T>().read() }.into()
    }
}

impl<M: MemSpace> Writer<M> for Cursor<'_> {
    #[inline(always)]
    fn write<T: Scalar>(&mut self, value: Val<T, M>) {
        let value = T::from_word(value.value().to_word() ^ self.rows.zero);
        // SAFETY: as above.
        unsafe { self.next::<T>().write(value) }
    }
}
