//! What a row loop sees of its operands. This is the host code that is compiled for each body.
//!
//! [`Rows`] are `count` rows of `len` elements. Within a row, each view is contiguous. Here are the
//! rows of `a.subview((.., 1..4))`, for a row-major `a` of 2 by 5 `f64`s:
//!
//! ```text
//!         start
//!           v
//! row 0   . x x x .      len = 3, count = 2
//! row 1   . x x x .      step = 40 bytes
//! ```
//!
//! A [`Cursor`] stands at one row and column, and gives that element of each operand in turn.
//!
//! A user's debug build compiles this with no optimisation. There, a `for` loop, a checked sum and
//! most methods of pointers each cost a call, so the code for each element does without them.

use std::mem::MaybeUninit;

use crate::{
    Element,
    algorithm::nest::{MAX_OPERANDS, Operand, Role},
    traverse::{PerAxis, advance},
};

/// Where one operand's part of a tile lies, which is in the operand itself or in a buffer.
#[derive(Clone)]
pub(super) struct OperandPart {
    pub start: *mut u8,
    /// The bytes of one element.
    pub size: usize,
    /// In elements.
    pub strides: PerAxis<isize>,
    pub is_counter: bool,
}

impl OperandPart {
    /// The part that starts where the operand does.
    pub fn whole(operand: &Operand) -> OperandPart {
        let Operand { start, ref strides, role, .. } = *operand;
        OperandPart {
            start,
            size: operand.size(),
            strides: strides.clone(),
            is_counter: role == Role::Count,
        }
    }
}

/// Where one operand's rows lie.
#[derive(Clone, Copy)]
pub(super) struct OperandRows {
    pub start: *mut u8,
    /// Bytes from one row to the next.
    pub step: isize,
    /// What a counter adds from one element of a row to the next. For a view this is 1.
    pub along: isize,
}

/// `count` rows of `len` contiguous elements of each operand, which one thread may use as the
/// operands' roles allow. A row loop must take the operands in order and as their own types.
pub struct Rows {
    /// Only the entries for the loop's operands are set, since clearing all would slow a small
    /// loop.
    operands: [MaybeUninit<OperandRows>; MAX_OPERANDS],
    pub(super) len: usize,
    pub(super) count: usize,
    /// A 0 that the compiler cannot see through, which is XORed into each stored value. If the
    /// compiler can see that a result may be the element's old value, as in
    /// `if x > 0.0 { x } else { old }`, it emits a masked store. On some processors that takes
    /// several times as long as the whole loop.
    zero: u64,
}

impl Rows {
    #[inline(always)]
    pub(super) fn new() -> Rows {
        Rows {
            operands: [MaybeUninit::uninit(); _],
            len: 1,
            count: 1,
            zero: std::hint::black_box(0),
        }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, operand: usize, place: OperandRows) {
        self.operands[operand].write(place);
    }

    /// Calls `row_loop` on rows that cover a box of these extents in order, with the first axis
    /// fastest.
    ///
    /// Leading axes make up one row for as long as every view stays contiguous, but no more than
    /// `mergeable` of them. The next axis counts the rows, and there is a call for each index of
    /// the rest. So `[8, 4, 3, 2]` with strides `[1, 8, 40, 200]` takes two calls, each with 3 rows
    /// of 32. If some view is not contiguous even along the first axis, each row is one element.
    ///
    /// # Safety
    ///
    /// The parts are valid over `extents`, and are the operands that `row_loop` was made for.
    pub(super) unsafe fn cover(
        extents: &[usize],
        parts: &[OperandPart],
        mergeable: usize,
        row_loop: &mut dyn FnMut(&Rows),
    ) {
        let mut axes = (0..extents.len()).filter(|&axis| extents[axis] > 1).peekable();
        let (mut rows, first) = (Rows::new(), axes.peek().copied().unwrap_or(0));
        let along = |part: &OperandPart| if part.is_counter { part.strides[first] } else { 1 };
        while let Some(axis) = axes.next_if(|&axis| {
            axis < mergeable
                && parts.iter().all(|part| part.strides[axis] == along(part) * rows.len as isize)
        }) {
            rows.len *= extents[axis];
        }
        let second = axes.next();
        rows.count = second.map_or(1, |axis| extents[axis]);
        let bytes = |part: &OperandPart, axis: usize| part.strides[axis] * part.size as isize;
        for (operand, part) in parts.iter().enumerate() {
            let step = second.map_or(0, |axis| bytes(part, axis));
            rows.set(operand, OperandRows { start: part.start, step, along: along(part) });
        }
        let outer: PerAxis<(usize, usize)> = axes.map(|axis| (axis, extents[axis])).collect();
        let mut index: PerAxis<usize> = extents.iter().map(|_| 0).collect();
        loop {
            row_loop(&rows);
            let moved = |axis: usize, places: isize| {
                for (place, part) in rows.operands.iter_mut().zip(parts) {
                    // SAFETY: each part's entry was set above.
                    let place = unsafe { place.assume_init_mut() };
                    place.start = place.start.wrapping_offset(places * bytes(part, axis));
                }
            };
            if !advance(&mut index, outer.iter().copied(), moved) {
                return;
            }
        }
    }

    #[inline(always)]
    pub(in crate::algorithm) fn elements(&self) -> usize {
        self.len * self.count
    }

    #[inline(always)]
    fn of_operand(&self, operand: usize) -> OperandRows {
        // SAFETY: a row loop takes just the operands that its rows were made for.
        unsafe { self.operands[operand].assume_init() }
    }

    /// A cursor at the first operand. `row` and `column` must be in range.
    #[inline(always)]
    pub(super) fn at(&self, row: usize, column: usize) -> Cursor<'_> {
        Cursor { rows: self, row, column, operand: 0 }
    }

    /// Calls `visit` with a cursor at each element, in order.
    #[inline(always)]
    pub(in crate::algorithm) fn for_each(&self, mut visit: impl FnMut(Cursor)) {
        for row in 0..self.count {
            let mut column = 0;
            while column < self.len {
                visit(Cursor { rows: self, row, column, operand: 0 });
                column += 1;
            }
        }
    }

    /// Whether the loop variable that changes along a row is the first or the last of the `R`.
    /// Their counters come after `outputs` other operands.
    #[inline(always)]
    pub(in crate::algorithm) fn runs_along_an_end<const R: usize>(&self, outputs: usize) -> bool {
        R > 0
            && (self.of_operand(outputs).along == 1 || self.of_operand(outputs + R - 1).along == 1)
    }

    /// Like [`for_each`](Self::for_each), but also gives the index that the `R` counters make. They
    /// come after `outputs` other operands.
    ///
    /// With `is_fast`, which needs [`runs_along_an_end`](Self::runs_along_an_end), the compiler
    /// sees which part of the index changes along a row, and can vectorise the loop. Each choice of
    /// that part is another copy of the body, so only the two usual ones get this.
    #[inline(always)]
    pub(in crate::algorithm) fn for_each_index<const R: usize>(
        &self,
        outputs: usize,
        is_fast: bool,
        mut visit: impl FnMut(Cursor, [usize; R]),
    ) {
        if !is_fast || R == 0 {
            self.for_each(
                #[inline(always)]
                |at| visit(at, at.after(outputs).index(R)),
            )
        } else if R == 1 || self.of_operand(outputs + R - 1).along == 1 {
            self.for_each_index_along(outputs, R - 1, visit)
        } else {
            self.for_each_index_along(outputs, 0, visit)
        }
    }

    /// Reads the counters once for each row, and then steps only `index[axis]`. `axis` is a
    /// constant once this is inlined.
    #[inline(always)]
    fn for_each_index_along<const R: usize>(
        &self,
        outputs: usize,
        axis: usize,
        mut visit: impl FnMut(Cursor, [usize; R]),
    ) {
        for row in 0..self.count {
            let mut index: [usize; R] = self.at(row, 0).after(outputs).index(R);
            let (first, mut column) = (index[axis], 0);
            while column < self.len {
                index[axis] = first + column;
                visit(Cursor { rows: self, row, column, operand: 0 }, index);
                column += 1;
            }
        }
    }
}

/// Calls `row_loop(context, rows, is_fast)`, which is compiled twice: plainly with `is_fast` false,
/// and with it true. On x86-64 the second form uses AVX2 and FMA, so `is_fast` turns false if the
/// processor lacks those.
///
/// Each form is a function of its own, with `context` and `rows` as shared references among its
/// parameters. That tells the compiler that no store changes them, so it keeps what they hold in
/// registers.
#[inline(always)]
pub fn vectorised<C, T>(
    is_fast: bool,
    context: &C,
    rows: &Rows,
    row_loop: impl Fn(&C, &Rows, bool) -> T,
) -> T {
    #[inline(never)]
    fn plain<C, T>(context: &C, rows: &Rows, row_loop: impl Fn(&C, &Rows, bool) -> T) -> T {
        row_loop(context, rows, false)
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    #[inline(never)]
    unsafe fn fast<C, T>(context: &C, rows: &Rows, row_loop: impl Fn(&C, &Rows, bool) -> T) -> T {
        row_loop(context, rows, true)
    }

    #[cfg(target_arch = "x86_64")]
    let is_fast = is_fast && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    // SAFETY: the processor has the instructions.
    if is_fast { unsafe { fast(context, rows, row_loop) } } else { plain(context, rows, row_loop) }
}

/// Reads or writes a `T` at any address, without the call that `read_unaligned` costs in a debug
/// build.
#[repr(C, packed)]
struct Unaligned<T>(T);

/// A place in some [`Rows`]. Each read or write takes that element of the next operand.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rows: &'a Rows,
    row: usize,
    column: usize,
    operand: usize,
}

impl Cursor<'_> {
    /// The same place, with so many operands skipped.
    #[inline(always)]
    pub(in crate::algorithm) fn after(self, operands: usize) -> Self {
        Cursor { operand: self.operand + operands, ..self }
    }

    #[inline(always)]
    pub(in crate::algorithm) fn at_first_operand(self) -> Self {
        Cursor { operand: 0, ..self }
    }

    /// How many elements of the rows come before this one.
    #[inline(always)]
    pub(in crate::algorithm) fn number(&self) -> usize {
        self.row * self.rows.len + self.column
    }

    #[inline(always)]
    fn next_operand(&mut self) -> OperandRows {
        self.operand += 1;
        self.rows.of_operand(self.operand - 1)
    }

    /// The address of the next operand's element.
    ///
    /// # Safety
    ///
    /// The next operand is a view of `T`s.
    #[inline(always)]
    unsafe fn next_element<T>(&mut self) -> *mut T {
        // SAFETY: as in `Rows::of_operand`.
        let place =
            unsafe { &*(&raw const self.rows.operands[self.operand] as *const OperandRows) };
        self.operand += 1;
        (place.start.wrapping_offset(place.step * self.row as isize) as *mut T)
            .wrapping_add(self.column)
    }

    /// # Safety
    ///
    /// The next operand is a view of `T`s that may be read.
    #[inline(always)]
    pub(in crate::algorithm) unsafe fn read<T: Copy>(&mut self) -> T {
        // SAFETY: the caller's promise.
        unsafe { *self.next_element::<T>() }
    }

    /// # Safety
    ///
    /// The next operand is an output of `T`s.
    #[inline(always)]
    pub(in crate::algorithm) unsafe fn write<T: Element>(&mut self, value: T) {
        let zero = self.rows.zero;
        // SAFETY: the caller's promise. An element has no padding, and its bits stay as they are.
        unsafe {
            let to = self.next_element::<T>();
            // `Rows::zero` says why the value goes through an integer.
            macro_rules! as_word {
                ($word:ty) => {
                    (*(to as *mut Unaligned<$word>)).0 =
                        (*(&raw const value as *const Unaligned<$word>)).0 ^ zero as $word
                };
            }
            match const { size_of::<T>() } {
                1 => as_word!(u8),
                2 => as_word!(u16),
                4 => as_word!(u32),
                8 => as_word!(u64),
                _ => *to = value,
            }
        }
    }

    /// The value of the next operand, which must be a counter.
    #[inline(always)]
    pub(in crate::algorithm) fn count(&mut self) -> usize {
        let OperandRows { start, step, along } = self.next_operand();
        start.addr().wrapping_add_signed(step * self.row as isize + along * self.column as isize)
    }

    /// Takes the next `counters` operands, and gives the values of the first `R`. The two numbers
    /// differ only at rank 0, where `indices` has one counter and no use for it.
    #[inline(always)]
    pub(in crate::algorithm) fn index<const R: usize>(&mut self, counters: usize) -> [usize; R] {
        let mut index = [0; R];
        for part in &mut index {
            *part = self.count();
        }
        self.operand += counters - R;
        index
    }
}
