//! The short way for small loops, whose operands are [`Rows`] as they lie.
//!
//! Setting up a nest and its tiles takes longer than a loop over a few hundred elements. So a loop
//! first joins its operands to a [`Direct`], which writes them straight into rows and notes whether
//! that works. It is inlined, and the compiler settles most of it from the types. For extents
//! `[4, 5]`:
//!
//! ```text
//! strides of the views    rows
//! [5, 1] and [5, 1]       1 of 20
//! [5, 1] and [8, 1]       4 of 5
//! [1, 4] and [1, 6]       5 of 4, by columns
//! [5, 1] and [1, 4]       none: the loop needs a nest
//! ```
//!
//! Unequal extents just do not fit. The nest then reports them.

use super::rows::{OperandRows, Rows};
use crate::{
    Result,
    algorithm::nest::{Join, MAX_OPERANDS, Role},
    space::Place,
    view::Erased,
};

/// Gathers the operands as rows along the last axis, or else along the first.
pub(super) struct Direct<'r, const R: usize> {
    rows: &'r mut Rows,
    extents: Option<[usize; R]>,
    operands: usize,
    /// Whether the rows run along the first axis. The first operand settles that, or the order that
    /// a loop over a range asks for.
    is_by_columns: Option<bool>,
    /// Whether all operands so far have equal extents, and are contiguous rows a fixed step apart.
    fits: bool,
    /// Whether, in all of them, each row also starts where the one before ends.
    is_flat: bool,
}

impl<'r, const R: usize> Direct<'r, R> {
    #[inline(always)]
    pub fn new(rows: &'r mut Rows) -> Self {
        Direct { rows, extents: None, operands: 0, is_by_columns: None, fits: R > 0, is_flat: true }
    }

    /// Completes the rows, and returns whether they run along the first axis. With `may_merge`,
    /// rows with no gaps between them become one.
    ///
    /// Returns `None` if the rows must not be used: the operands do not fit, or the loop is empty
    /// or has more than `most` elements.
    #[inline(always)]
    pub fn finish(self, most: usize, may_merge: bool) -> Option<bool> {
        let (extents, is_by_columns) = (self.extents.filter(|_| self.fits)?, self.is_by_columns?);
        let (elements, inner) =
            (extents.iter().product::<usize>(), if is_by_columns { 0 } else { R - 1 });
        let others = (0..R).filter(|&axis| axis != inner).map(|axis| extents[axis]).product();
        (self.rows.len, self.rows.count) =
            if self.is_flat && may_merge { (elements, 1) } else { (extents[inner], others) };
        (1..=most).contains(&elements).then_some(is_by_columns)
    }
}

impl<'a, const R: usize> Join<'a> for Direct<'_, R> {
    #[inline(always)]
    fn add(&mut self, operand: Erased<'_>, role: Role, _: (&'a str, Place<'a>)) -> Result<()> {
        let Erased { start, extents, strides, .. } = operand;
        if R == 0 || self.operands == MAX_OPERANDS {
            self.fits = false;
            return Ok(());
        }
        let known = self.extents.get_or_insert(std::array::from_fn(|axis| extents[axis]));
        self.fits &= (0..R).all(|axis| known[axis] == extents[axis]);
        let is_by_columns =
            *self.is_by_columns.get_or_insert(role != Role::Count && strides[R - 1] != 1);
        // `speed` numbers the axes from the fastest. `past` is the stride that the next slower axis
        // has if it leaves no gap.
        let axis = |speed: usize| if is_by_columns { speed } else { R - 1 - speed };
        let past = |speed: usize| strides[axis(speed)].wrapping_mul(extents[axis(speed)] as isize);
        let (along, step) = (strides[axis(0)], if R > 1 { strides[axis(1)] } else { past(0) });
        self.fits &= (role == Role::Count || along == 1)
            && (2..R).all(|speed| strides[axis(speed)] == past(speed - 1));
        self.is_flat &= step == past(0);
        self.rows.set(
            self.operands,
            OperandRows { start, step: step.wrapping_mul(operand.element.size() as isize), along },
        );
        self.operands += 1;
        Ok(())
    }

    #[inline(always)]
    fn run_in_order(&mut self, axes: &[usize]) {
        let is_by_columns = R > 1 && axes[0] == 0;
        self.fits &= R <= 2 && *self.is_by_columns.get_or_insert(is_by_columns) == is_by_columns;
    }
}
