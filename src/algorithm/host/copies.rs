//! The private copies of views that a body only adds to, as in a histogram.
//!
//! Atomic adds are slow, above all when threads meet in the same cache lines. So for each call of
//! its row loop, a thread borrows a *set*: one copy of each such view, which starts as zeros and to
//! which it adds plainly. The first set is the views themselves, so a loop on one thread needs no
//! memory and no merging. When the loop ends, the other sets are added to the views.
//!
//! With 4 threads, a million iterations and 256 bins, there are up to 3 copies. With 100 million
//! bins, clearing and merging those would cost more than it saves, so the adds stay atomic.
//! `OverRange` (`over.rs`) owns the copies, and `body/added.rs` describes the views.

use std::{ptr, sync::Mutex};

use super::{PER_THREAD, threads_for};
use crate::{
    View,
    body::{AddedView, Copies},
    runtime::{sync::lock, threads},
};

/// The most bytes in all copies of one view. Past that, its adds are atomic.
const MOST_BYTES: usize = 256 << 20;
/// Clearing and merging this many elements takes about as long as one atomic add.
const ELEMENTS_PER_ADD: usize = 4;

/// One thread's private copy of each view, as raw words. The thread that has the empty set adds to
/// the views themselves.
type Set = Vec<View<u64, 1>>;

/// The copies for one loop. Dropping this adds them to their views.
pub struct PrivateCopies {
    views: Vec<AddedView>,
    /// The sets that no thread is using.
    idle: Mutex<Vec<Set>>,
}

impl PrivateCopies {
    /// Plans copies of those `views` for which they pay, in a loop of `len` iterations. None is
    /// allocated until a thread needs it. Until the result is dropped, nothing else may reach the
    /// views.
    #[inline]
    pub fn new(views: &[AddedView], len: usize, is_heavy: bool) -> Option<Box<PrivateCopies>> {
        if views.is_empty() {
            return None;
        }
        let copies = threads_for(len, is_heavy).min(len).saturating_sub(1);
        let pays = |view: &&AddedView| {
            view.span.saturating_mul(copies) / ELEMENTS_PER_ADD <= len
                && view.bytes().saturating_mul(copies) <= MOST_BYTES
        };
        let views = views.iter().filter(pays).cloned().collect();
        Some(Box::new(PrivateCopies { views, idle: Mutex::new(vec![Set::new()]) }))
    }

    /// Calls `work` with a set that no other thread has meanwhile. With no `this`, or for a view
    /// that has no copies, the pointers are null and the body adds atomically.
    #[inline(always)]
    pub fn lend(this: Option<&Self>, work: impl FnOnce(Copies)) {
        let mut loan = this.map(|this| Loan { set: this.take(), to: this });
        work(loan.as_mut().map_or([ptr::null_mut(); _], Loan::copies))
    }

    /// An idle set, or else a new one.
    fn take(&self) -> Set {
        loop {
            let idle = lock(&self.idle).pop();
            let zeros = |view: &AddedView| View::zeros([view.bytes().div_ceil(8)]).ok();
            match idle.or_else(|| self.views.iter().map(zeros).collect()) {
                Some(set) => return set,
                // With no memory for another set, wait for one that is in use.
                None => std::thread::yield_now(),
            }
        }
    }
}

/// Gives a set back, after a panic too.
struct Loan<'a> {
    set: Set,
    to: &'a PrivateCopies,
}

impl Loan<'_> {
    /// The address of element `[0, 0, ..]` in each copy of the set.
    fn copies(&mut self) -> Copies {
        let mut copies = [ptr::null_mut(); _];
        for (number, view) in self.to.views.iter().enumerate() {
            let lowest =
                self.set.get_mut(number).map_or(view.lowest, |copy| copy.as_mut_ptr().cast());
            copies[view.copy] = lowest.wrapping_add(view.first * view.number.size());
        }
        copies
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        lock(&self.to.idle).push(std::mem::take(&mut self.set));
    }
}

impl Drop for PrivateCopies {
    fn drop(&mut self) {
        let sets = std::mem::take(&mut *lock(&self.idle));
        for (number, view) in self.views.iter().enumerate() {
            let copies = || sets.iter().filter_map(|set| set.get(number));
            let threads = threads::worth_using(view.span * copies().count(), PER_THREAD);
            threads::for_each_part(view.span, threads, &|part| {
                // SAFETY: each copy spans the view, and is zero in its gaps. The part is this
                // thread's.
                copies().for_each(|copy| unsafe {
                    (view.merge)(view.lowest, copy.as_ptr().cast(), part.clone())
                })
            });
        }
    }
}
