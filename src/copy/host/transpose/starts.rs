//! Where each row of a matrix starts in the source, and each column in the destination. Rows and
//! columns alike are called *runs* here.
//!
//! A side that is one axis needs only a stride. A side made of several axes needs a table. Take
//! rows from an axis of 3 with a stride of 100, inside an axis with a stride of 7. They start at
//! 0, 100, 200, 7, 107, 207, 14 and so on: a *period* of 3 offsets, each time 7 further on.

use std::{mem::MaybeUninit, ptr, slice};

use arrayvec::ArrayVec;

use crate::copy::host::simd::opaque;

/// The most offsets in a period.
pub const LONGEST_PERIOD: usize = 512;
/// The most runs that a cursor can cover in a table.
pub const REACH: usize = 256;

/// The offsets of one period, and enough of the next that any cursor finds its own side by side.
pub struct Table {
    period: usize,
    /// From one period to the next.
    stride: isize,
    offsets: ArrayVec<isize, { LONGEST_PERIOD + REACH }>,
}

impl Table {
    #[inline]
    pub fn empty() -> Table {
        Table { period: 1, stride: 0, offsets: ArrayVec::new() }
    }

    /// Adds an axis, which is slower than those before it. `is_last` for the slowest.
    #[inline]
    pub fn extend(&mut self, extent: usize, stride: isize, is_last: bool) {
        if self.offsets.is_empty() {
            self.offsets.push(0);
        }
        let period = self.offsets.len();
        let len = (period * extent).min(if is_last { period + REACH } else { usize::MAX });
        assert!(len <= self.offsets.capacity());
        (self.period, self.stride) = (period, stride);
        // Doubling what is there makes long loops, which the compiler vectorises.
        let (start, mut done, mut shift) = (self.offsets.as_mut_ptr(), period, stride);
        while done < len {
            // SAFETY: the first `done` offsets are written, and there is room for `len`.
            let known = unsafe { slice::from_raw_parts(start, done.min(len - done)) };
            for (index, offset) in known.iter().enumerate() {
                // SAFETY: as above.
                unsafe { start.add(done + index).write(offset + shift) };
            }
            (done, shift) = (2 * done, shift.wrapping_mul(2));
        }
        // SAFETY: they have all been written.
        unsafe { self.offsets.set_len(len) };
    }
}

/// The starts of one side's runs.
#[derive(Clone, Copy)]
pub struct Starts<'a> {
    /// Used if there is no table.
    pub stride: isize,
    pub table: Option<&'a Table>,
}

impl Starts<'_> {
    /// A cursor on run `index`, if run 0 starts at `origin`.
    #[inline(always)]
    pub fn seek(self, origin: *mut u8, index: usize) -> Cursor {
        let Some(&Table { period, stride, ref offsets }) = self.table else {
            let base = origin.wrapping_offset(index as isize * self.stride);
            return Cursor { base, stride: self.stride, entry: ptr::null() };
        };
        let (periods, rest) =
            if index < period { (0, index) } else { (index / period, index % period) };
        let base = origin.wrapping_offset(periods as isize * stride);
        Cursor { base, stride: 0, entry: offsets.as_ptr().wrapping_add(rest) }
    }

    /// The offset of run 1.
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

/// A place in one run, which can move on to the same place in later runs. The methods are told
/// whether it came from a table, so that kernels need not test for one.
#[derive(Clone, Copy)]
pub struct Cursor {
    base: *mut u8,
    stride: isize,
    entry: *const isize,
}

impl Cursor {
    /// A cursor on runs at equal steps, for kernels of both kinds: `offsets` lists the same steps.
    #[inline(always)]
    pub fn of_either_kind(base: *mut u8, offsets: &'static [isize]) -> Cursor {
        Cursor { base, stride: offsets[1], entry: offsets.as_ptr() }
    }

    /// # Safety
    ///
    /// `TABLE` is true to the cursor. If there is a table, it is alive, the run exists, and the
    /// cursor has moved by less than [`REACH`] since `seek`.
    #[inline(always)]
    pub unsafe fn get<const TABLE: bool>(self) -> *mut u8 {
        // SAFETY: the caller's promise.
        if TABLE { self.base.wrapping_offset(unsafe { *self.entry }) } else { self.base }
    }

    /// So many bytes further in the same run.
    #[inline(always)]
    pub fn along(self, bytes: isize) -> Self {
        Cursor { base: self.base.wrapping_offset(bytes), ..self }
    }

    #[inline(always)]
    pub fn skip<const TABLE: bool>(self, runs: usize) -> Self {
        match TABLE {
            true => Cursor { entry: self.entry.wrapping_add(runs), ..self },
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
        Cursor { entry, ..self }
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
