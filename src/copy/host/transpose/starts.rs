//! Where each row of a matrix starts in the source, and each column in the destination. Both are
//! runs on their own side, and this file treats them alike.
//!
//! Runs that one axis counts need only its stride. Runs that several axes count need a table. Take
//! rows from an axis of 3 with a stride of 100, inside an axis with a stride of 7:
//!
//! ```text
//! row      0    1    2  |  3    4    5  |  6  ..
//! start    0  100  200  |  7  107  207  | 14  ..
//! ```
//!
//! The starts repeat with a *period* of 3, each time 7 further on. So a table need not list them
//! all, however long the slowest axis is. The vector code reads either form through a
//! [`RunCursor`].

use std::{mem::MaybeUninit, ptr, slice};

use arrayvec::ArrayVec;

use crate::copy::host::simd::opaque;

/// The most offsets in a period. With [`CURSOR_REACH`] it sets the size of a table, which may be on
/// the stack. `choice` joins no further axis to a side that is longer than this.
pub const LONGEST_PERIOD: usize = 512;
/// How many runs a cursor can cover in a table, and so the most rows or columns in a pass that uses
/// one.
pub const CURSOR_REACH: usize = 256;

/// The starts of the runs of one period, and of up to [`CURSOR_REACH`] runs more. A cursor that
/// begins anywhere in the period can thus read on without wrapping around.
pub struct StartTable {
    /// The runs in a period: the product of the extents of all axes but the slowest.
    period: usize,
    /// The bytes from one period to the next.
    stride: isize,
    offsets: ArrayVec<isize, { LONGEST_PERIOD + CURSOR_REACH }>,
}

impl StartTable {
    #[inline]
    pub fn empty() -> StartTable {
        StartTable { period: 1, stride: 0, offsets: ArrayVec::new() }
    }

    /// Adds an axis, which is slower than those before it. `is_last` for the slowest.
    #[inline]
    pub fn extend(&mut self, extent: usize, stride: isize, is_last: bool) {
        if self.offsets.is_empty() {
            self.offsets.push(0);
        }
        let period = self.offsets.len();
        let len = (period * extent).min(if is_last { period + CURSOR_REACH } else { usize::MAX });
        assert!(len <= self.offsets.capacity());
        (self.period, self.stride) = (period, stride);
        // Doubling what is there makes long loops, which the compiler vectorises.
        let (start, mut done, mut shift) = (self.offsets.as_mut_ptr(), period, stride);
        while done < len {
            // SAFETY: the first `done` offsets are written, and there is room for `len`.
            let known = unsafe { slice::from_raw_parts(start, done.min(len - done)) };
            for (index, offset) in known.iter().enumerate() {
                // SAFETY: `done + index` is below `len`, which fits the capacity, and lies past
                // `known`.
                unsafe { start.add(done + index).write(offset + shift) };
            }
            (done, shift) = (2 * done, shift.wrapping_mul(2));
        }
        // SAFETY: they have all been written.
        unsafe { self.offsets.set_len(len) };
    }
}

/// Where all rows start, or all columns, in bytes from the first.
#[derive(Clone, Copy)]
pub struct RunStarts<'a> {
    /// Used if there is no table.
    pub stride: isize,
    pub table: Option<&'a StartTable>,
}

impl RunStarts<'_> {
    /// A cursor on run `index`, if run 0 starts at `origin`.
    #[inline(always)]
    pub fn seek(self, origin: *mut u8, index: usize) -> RunCursor {
        let Some(&StartTable { period, stride, ref offsets }) = self.table else {
            let base = origin.wrapping_offset(index as isize * self.stride);
            return RunCursor { base, stride: self.stride, entry: ptr::null() };
        };
        let (periods, rest) =
            if index < period { (0, index) } else { (index / period, index % period) };
        let base = origin.wrapping_offset(periods as isize * stride);
        RunCursor { base, stride: 0, entry: offsets.as_ptr().wrapping_add(rest) }
    }

    /// The offset of run 1, which stands for the stride whether or not there is a table.
    #[inline(always)]
    pub fn second(self) -> isize {
        self.table.map_or(self.stride, |table| table.offsets[1])
    }

    /// The offsets of `count` runs, from run `first` on.
    #[inline(always)]
    pub fn offsets(self, first: usize, count: usize) -> impl Iterator<Item = isize> {
        let cursor = self.seek(ptr::null_mut(), first);
        let listed = self.table.map(|table| &table.offsets[first % table.period..][..count]);
        (0..count).map(move |run| {
            cursor.base.addr() as isize + listed.map_or(run as isize * self.stride, |all| all[run])
        })
    }
}

/// A place in one run, which can move along that run or on to the same place in later runs.
///
/// Its methods take `TABLE`, which says whether it came from a table, as a constant. So the vector
/// code is compiled for each case, and never tests for one.
#[derive(Clone, Copy)]
pub struct RunCursor {
    /// With no table, the place itself. With one, what the table's offsets are added to.
    base: *mut u8,
    /// The bytes from run to run, if there is no table.
    stride: isize,
    /// The current run's offset in the table, if there is one.
    entry: *const isize,
}

impl RunCursor {
    /// A cursor that works with either value of `TABLE`, for the runs in a route's buffer.
    /// `offsets` must start at 0 and go up in equal steps.
    #[inline(always)]
    pub fn of_either_kind(base: *mut u8, offsets: &'static [isize]) -> RunCursor {
        RunCursor { base, stride: offsets[1], entry: offsets.as_ptr() }
    }

    /// The address of the place.
    ///
    /// # Safety
    ///
    /// `TABLE` says truly whether the cursor has a table. If it has, the table is alive, the run
    /// exists, and the cursor has moved by fewer than [`CURSOR_REACH`] runs since `seek`.
    #[inline(always)]
    pub unsafe fn get<const TABLE: bool>(self) -> *mut u8 {
        // SAFETY: the caller's promise.
        if TABLE { self.base.wrapping_offset(unsafe { *self.entry }) } else { self.base }
    }

    /// So many bytes further in the same run.
    #[inline(always)]
    pub fn along(self, bytes: isize) -> Self {
        RunCursor { base: self.base.wrapping_offset(bytes), ..self }
    }

    /// The same place, so many runs further on.
    #[inline(always)]
    pub fn skip<const TABLE: bool>(self, runs: usize) -> Self {
        match TABLE {
            true => RunCursor { entry: self.entry.wrapping_add(runs), ..self },
            false => self.along(self.stride * runs as isize),
        }
    }

    /// The same cursor, with its next offsets copied to `own`. The compiler can keep those in
    /// registers, since it knows that no store changes them.
    ///
    /// # Safety
    ///
    /// As for `get`, for as many runs as `own` has room. The result is not used after `own`.
    #[inline(always)]
    pub unsafe fn copied_to<const TABLE: bool>(self, own: &mut [MaybeUninit<isize>]) -> Self {
        if !TABLE {
            return self;
        }
        let entry = own.as_mut_ptr().cast::<isize>();
        // SAFETY: the caller's promise.
        unsafe { entry.copy_from_nonoverlapping(self.entry, own.len()) };
        RunCursor { entry, ..self }
    }

    /// Moves to the next run.
    #[inline(always)]
    pub fn step<const TABLE: bool>(&mut self) {
        *self = self.skip::<TABLE>(1);
        if !TABLE {
            self.base = opaque(self.base);
        }
    }
}
