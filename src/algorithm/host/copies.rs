//! The private copies of views that a body only adds to.
//!
//! For each tile, a thread takes a *set*: one copy of each such view. The first set is the views
//! themselves, so a loop on one thread needs no memory and no merging.

use std::{ptr, sync::Mutex};

use super::{PER_THREAD, threads_for};
use crate::{
    View,
    body::{Added, Copies},
    runtime::{sync::lock, threads},
};

/// The most bytes in all copies of one view. Past that, its adds are atomic.
const MOST_BYTES: usize = 256 << 20;
/// Clearing and merging this many elements takes about as long as one atomic add.
const ELEMENTS_PER_ADD: usize = 4;

/// One thread's private copy of each view. The thread that has the empty set adds to the views
/// themselves.
type Set = Vec<View<u64, 1>>;

/// The sets that no thread is using. Dropping this merges them.
pub struct PrivateCopies {
    views: Vec<Added>,
    idle: Mutex<Vec<Set>>,
}

impl PrivateCopies {
    /// Has copies of just those `views` for which they pay, in a loop of `len` iterations. Until it is
    /// dropped, nothing else may reach the views.
    #[inline]
    pub fn new(views: &[Added], len: usize, is_heavy: bool) -> Option<Box<PrivateCopies>> {
        if views.is_empty() {
            return None;
        }
        let copies = threads_for(len, is_heavy).min(len).saturating_sub(1);
        let pays = |view: &&Added| {
            view.span.saturating_mul(copies) / ELEMENTS_PER_ADD <= len
                && view.bytes().saturating_mul(copies) <= MOST_BYTES
        };
        let views = views.iter().filter(pays).cloned().collect();
        Some(Box::new(PrivateCopies { views, idle: Mutex::new(vec![Set::new()]) }))
    }

    /// Calls `work` with a set that no other thread has meanwhile.
    #[inline(always)]
    pub fn lend(this: Option<&Self>, work: impl FnOnce(Copies)) {
        let mut loan = this.map(|this| Loan { set: this.take(), to: this });
        work(loan.as_mut().map_or([ptr::null_mut(); _], Loan::copies))
    }

    fn take(&self) -> Set {
        loop {
            let idle = lock(&self.idle).pop();
            let zeros = |view: &Added| View::zeros([view.bytes().div_ceil(8)]).ok();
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
                // SAFETY: each copy spans the view, and is zero in its gaps. The part is this thread's.
                copies().for_each(|copy| unsafe {
                    (view.merge)(view.lowest, copy.as_ptr().cast(), part.clone())
                })
            });
        }
    }
}
