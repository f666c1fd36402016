//! The row loops of a reduction, which are compiled for each source and operation.
//!
//! Rows may run *along* the axis that is reduced, or lie *across* it:
//!
//! ```text
//! along: a total for each row      across: a total for each column
//! 1 2 3  ->  6                     1 2 3
//! 4 5 6  -> 15                     4 5 6
//!                                  -----
//!                                  5 7 9
//! ```
//!
//! A whole reduction always goes along its rows.

use super::fold::fold;
use crate::{
    algorithm::{
        destination::Nowhere,
        host::{
            collect,
            rows::{Rows, vectorised},
            tiles::Stage,
        },
        source::Items,
    },
    body::{Function, Proof, Value},
};

/// A reduction's source and operation.
pub(super) struct Reducer<'a, S, F, const R: usize> {
    pub src: &'a S,
    pub op: &'a F,
}

impl<T: Value, S: Items<R, Item = T>, F: Function<(T, T), Value = T>, const R: usize>
    Reducer<'_, S, F, R>
{
    #[inline(always)]
    pub fn combine(&self, p: T, q: T) -> T {
        // SAFETY: an operation assigns to no view.
        unsafe { self.op.call((p, q), &Proof::NONE) }
    }

    /// Writes the total of each row to `totals`, and returns how many values it has written.
    ///
    /// The body of a loop over a range is fast only when it is called in order, by
    /// `Items::for_each`, which `fold` cannot do. So for such a source this writes every item, and
    /// the caller folds them.
    ///
    /// # Safety
    ///
    /// The rows hold the source's operands and are this thread's. `totals` has room for a value for
    /// each row, or for each element if the source is indexed.
    #[inline(always)]
    pub unsafe fn along(&self, rows: &Rows, totals: *mut T) -> usize {
        if const { S::IS_INDEXED } {
            // SAFETY: the caller's promise.
            unsafe { collect::<Nowhere<T>, S, R>(self.src, rows, totals) };
            return rows.elements();
        }
        let op = self.op;
        vectorised(
            true,
            self.src,
            rows,
            #[inline(always)]
            // SAFETY: the caller's promise, and an operation assigns to no view.
            move |src, rows, _| unsafe {
                for row in 0..rows.count {
                    totals.add(row).write(fold(
                        rows.len,
                        #[inline(always)]
                        |column| src.item(&mut rows.at(row, column)),
                        #[inline(always)]
                        |p, q| op.call((p, q), &Proof::NONE),
                    ));
                }
                rows.count
            },
        )
    }

    /// Combines item number `k` of a tile into `totals[k % width]`. The first `width` items set the
    /// totals instead. A tile may take several calls, and `done` of its items have come before
    /// these rows.
    ///
    /// # Safety
    ///
    /// The rows hold the source's operands and are this thread's. `totals` has room for `width`
    /// values, of which the first `done` are set. `width` and `done` are multiples of the rows'
    /// length.
    #[inline(always)]
    pub unsafe fn across(&self, rows: &Rows, totals: *mut T, width: usize, done: usize) {
        let op = self.op;
        vectorised(
            true,
            self.src,
            rows,
            #[inline(always)]
            // SAFETY: the caller's promise, and an operation assigns to no view.
            move |src, rows, _| unsafe {
                let (mut at, mut is_first) = (done % width, done < width);
                for row in 0..rows.count {
                    let mut column = 0;
                    while column < rows.len {
                        let (total, item) =
                            (totals.add(at + column), src.item(&mut rows.at(row, column)));
                        total.write(if is_first {
                            item
                        } else {
                            op.call((total.read(), item), &Proof::NONE)
                        });
                        column += 1;
                    }
                    at += rows.len;
                    if at == width {
                        (at, is_first) = (0, false);
                    }
                }
            },
        )
    }

    /// The total of values in memory, of which there is at least one.
    pub fn total(&self, values: &[T]) -> T {
        if let [one] = values {
            return *one;
        }
        vectorised(
            true,
            &(values, self),
            &Rows::new(),
            #[inline(always)]
            |(values, this), _, _| {
                fold(
                    values.len(),
                    #[inline(always)]
                    // SAFETY: `fold` asks only for these.
                    |k| unsafe { *values.get_unchecked(k) },
                    #[inline(always)]
                    |p, q| this.combine(p, q),
                )
            },
        )
    }

    /// Combines each of `totals` with the one at the same place in `later`.
    pub fn merge(&self, totals: &mut [T], later: &[T]) {
        totals
            .iter_mut()
            .zip(later)
            .for_each(|(total, &later)| *total = self.combine(*total, later));
    }

    /// Appends what [`along`](Self::along) gives for the stage's tile.
    pub fn tile_along(&self, stage: &Stage, totals: &mut Vec<T>) {
        stage.run(&mut |rows| {
            totals.reserve(if S::IS_INDEXED { rows.elements() } else { rows.count });
            // SAFETY: the stage is the source's, and this writes as many totals as it says.
            unsafe {
                let written = self.along(rows, totals.as_mut_ptr().add(totals.len()));
                totals.set_len(totals.len() + written);
            }
        })
    }
}
