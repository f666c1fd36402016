//! `zip(..).map(body)`: a source that applies a body to the items of another as they are read.
//!
//! [`Map`] does the work, and `transform` and `sum` use it directly. [`Zip`] only carries the rank
//! and the space in its type, so that `map` can be a method and its body's types can be inferred.

use std::marker::PhantomData;

use super::{
    host::{Cursor, Rows},
    nest::Join,
    source::{BodyFacts, Items, Source},
};
use crate::{
    MemSpace, Result,
    body::{Body, Function, Needs, Packer, Program, Proof},
};

/// Wraps a source, most often a tuple of views, so that you can call [`map`](Zip::map) on it.
/// Nothing is computed until an operation such as [`sum`](super::sum) reads the result.
///
/// ```
/// use stridekit::algorithm::{sum, zip};
/// use stridekit::{View, body};
///
/// let weights = View::<f64, 1>::from_vec([3], vec![0.5, 1.0, 2.0])?;
/// let counts = View::<u8, 1>::from_vec([3], vec![4, 5, 6])?;
/// assert_eq!(sum(zip((&weights, &counts)).map(body!(|(w, n)| w * n as f64)))?, 19.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn zip<S: Source<R, M>, const R: usize, M: MemSpace>(sources: S) -> Zip<S, R, M> {
    Zip(sources, PhantomData)
}

/// The source that [`zip`] returns.
#[must_use = "a source does nothing until an operation reads it"]
pub struct Zip<S, const R: usize, M>(S, PhantomData<M>);

impl<S: Copy, const R: usize, M> Clone for Zip<S, R, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Copy, const R: usize, M> Copy for Zip<S, R, M> {}

impl<S: Items<R>, const R: usize, M: MemSpace> Zip<S, R, M> {
    /// A source whose items are what `body` returns for the items of this one. The body runs inside
    /// whichever operation reads the source, so there is no temporary view and no extra pass over
    /// memory.
    #[inline]
    #[doc(alias = "mapv")]
    pub fn map<B: Body<S::Item, M>>(self, body: B) -> Zip<Map<S, B::Ready>, R, M> {
        Zip(Map(self.0, body.ready()), PhantomData)
    }
}

impl<S: Items<R>, const R: usize, M: MemSpace> Source<R, M> for Zip<S, R, M> {}

impl<S: Items<R>, const R: usize, M: MemSpace> Items<R> for Zip<S, R, M> {
    type Item = S::Item;
    const PLACES: u8 = S::PLACES;
    const IS_PORTABLE: bool = S::IS_PORTABLE;

    #[inline(always)]
    fn extents(&self) -> Option<[usize; R]> {
        self.0.extents()
    }

    #[inline(always)]
    fn join<'a>(&'a self, nest: &mut impl Join<'a>) -> Result<()> {
        self.0.join(nest)
    }

    #[inline(always)]
    fn facts(&self) -> BodyFacts {
        self.0.facts()
    }

    #[inline(always)]
    unsafe fn item(&self, at: &mut Cursor) -> S::Item {
        // SAFETY: the caller's promise.
        unsafe { self.0.item(at) }
    }

    fn describe(&self, program: &mut Program) -> String {
        self.0.describe(program)
    }

    #[inline(always)]
    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.0.pack(to)
    }
}

/// The source inside what [`Zip::map`] returns: the items of `S`, each passed through the body `F`.
/// That body cannot assign to a view.
#[derive(Clone, Copy)]
pub struct Map<S, F>(pub(super) S, pub(super) F);

impl<S: Items<R>, F: Function<(S::Item,)>, const R: usize> Items<R> for Map<S, F> {
    type Item = F::Value;
    const PLACES: u8 = S::PLACES | F::PLACES;
    const IS_PORTABLE: bool = S::IS_PORTABLE && F::IS_PORTABLE;
    const IS_INDEXED: bool = S::IS_INDEXED;

    #[inline(always)]
    fn extents(&self) -> Option<[usize; R]> {
        self.0.extents()
    }

    #[inline(always)]
    fn join<'a>(&'a self, nest: &mut impl Join<'a>) -> Result<()> {
        self.1.check()?;
        self.0.join(nest)
    }

    #[inline(always)]
    fn facts(&self) -> BodyFacts {
        self.0.facts().and(BodyFacts::of(&self.1))
    }

    #[inline(always)]
    fn needs(&self) -> Option<&Needs> {
        self.0.needs()
    }

    #[inline(always)]
    unsafe fn item(&self, at: &mut Cursor) -> F::Value {
        // SAFETY: the caller's promise, and the function assigns to no view.
        unsafe { self.1.call((self.0.item(at),), &Proof::NONE) }
    }

    #[inline(always)]
    fn is_fast(&self, rows: &Rows, outputs: usize) -> bool {
        self.0.is_fast(rows, outputs)
    }

    #[inline(always)]
    unsafe fn for_each(
        &self,
        rows: &Rows,
        outputs: usize,
        is_fast: bool,
        mut visit: impl FnMut(Cursor, F::Value),
    ) {
        // SAFETY: as in `item`.
        unsafe {
            self.0.for_each(
                rows,
                outputs,
                is_fast,
                #[inline(always)]
                |at, item| visit(at, self.1.call((item,), &Proof::NONE)),
            )
        }
    }

    fn describe(&self, program: &mut Program) -> String {
        let item = self.0.describe(program);
        self.1.describe(program, &[&item], false)
    }

    #[inline(always)]
    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.0.pack(to);
        self.1.pack(to);
    }
}
