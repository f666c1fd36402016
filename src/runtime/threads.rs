//! Sharing numbered *items* of work between the calling thread and its rayon pool.
//!
//! Large host copies and loops cut their work into items, such as tiles, and call [`share`] or one
//! of its variants with a closure. Each thread that takes part calls the closure once, and gets its
//! items from a [`Claims`] iterator. So the closure can set up scratch memory once, loop over its
//! items, and clean up at the end.
//!
//! # Why not `rayon::join`
//!
//! Entering rayon by `join` or `scope` parks the caller until sleeping workers have woken, which
//! takes longer than copying a megabyte. Here the caller spawns *helpers*, which are ordinary rayon
//! tasks, and starts on the items at once. When none is left it *closes* the work, and waits only
//! for helpers that have already begun. A helper that starts later returns at once.
//!
//! # Work stealing
//!
//! Each thread has a queue, which starts as an equal range of the items. A thread whose queue is
//! empty steals the back half of another's. Here are 12 items on 3 threads, one of which is late:
//!
//! ```text
//!                      caller   helper 1   helper 2 (still asleep)
//! at the start         0..4     4..8       8..12
//! two have run out     empty    empty      8..12
//! the caller steals    10..12   empty      8..10
//! helper 1 steals      10..12   9..10      8..9
//! ```
//!
//! So a thread mostly gets consecutive items, and all get done even if no helper ever starts.

use std::{
    any::Any,
    mem,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

pub(crate) use super::thread_pool::available;
#[cfg(feature = "mpi")]
pub(crate) use super::thread_pool::while_polling;
use crate::{Result, runtime::sync::lock};

/// The bit of `SharedWork::active` that is set once no more helpers may begin.
const CLOSED: usize = 1 << (usize::BITS - 1);

/// What each thread runs, once, with the items that it claims.
type Work<'a> = dyn Fn(Claims) + Sync + 'a;
type FallibleWork<'a> = dyn Fn(Claims) -> Result<()> + Sync + 'a;

/// A raw pointer that a closure may take to other threads, each of which touches its own bytes.
#[derive(Clone, Copy)]
pub(crate) struct Shared<P>(pub P);

// SAFETY: a raw pointer gives no access by itself; each use states why it is free of races.
unsafe impl<T> Sync for Shared<*mut T> {}
// SAFETY: as for `*mut T`, each use states why it is free of races.
unsafe impl<T> Sync for Shared<*const T> {}

impl<P: Copy> Shared<P> {
    /// The pointer. A closure that named the field would capture only that, and not be `Sync`.
    #[inline]
    pub fn get(&self) -> P {
        self.0
    }
}

/// How many threads to use for `bytes` of work, if each should get at least `per_thread`. Any other
/// unit will do for both. Work for one thread does not start the pool.
pub(crate) fn worth_using(bytes: usize, per_thread: usize) -> usize {
    match bytes / per_thread {
        0 | 1 => 1,
        wanted => wanted.min(available()),
    }
}

/// Calls `work` once on each of up to `threads` threads, this one among them. Their claims together
/// yield each of `0..items` once. Returns when every call has returned, and passes on a panic.
///
/// No item may wait for another, since one thread may end up with both. Work that may itself use
/// rayon needs [`share_loop`].
pub(crate) fn share(items: usize, threads: usize, work: &Work) {
    run(items, threads, Waiting::Idly, work);
}

/// [`share`] for work that can fail. Of several errors, it returns the first.
#[cfg(feature = "cuda")]
pub(crate) fn try_share(items: usize, threads: usize, work: &FallibleWork) -> Result<()> {
    try_run(items, threads, Waiting::Idly, work)
}

/// [`share`] for work that can fail and that calls a user's code, which may itself use rayon.
pub(crate) fn share_loop(items: usize, threads: usize, work: &FallibleWork) -> Result<()> {
    try_run(items, threads, Waiting::ServingThePool, work)
}

/// Cuts `0..len` into ranges, and calls `work` for each on up to `threads` threads. As with
/// [`share_loop`], `work` may run a user's code.
pub(crate) fn for_each_part(len: usize, threads: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    /// Several parts for each thread leave something to steal if a few indices are slow.
    const PARTS_PER_THREAD: usize = 16;
    /// The most indices in a part, which bounds how long the others wait for the last one.
    const LONGEST_PART: usize = 256 << 10;
    if threads <= 1 || len <= 1 {
        return work(0..len);
    }
    let part = (len / (PARTS_PER_THREAD * threads)).clamp(1, LONGEST_PART);
    run(len.div_ceil(part), threads, Waiting::ServingThePool, &|claims| {
        claims.for_each(|item| work(item * part..len.min((item + 1) * part)));
    });
}

/// How the caller passes the time until its helpers are done.
#[derive(Clone, Copy, PartialEq)]
enum Waiting {
    /// It runs no other task, so nothing can run on top of it and ask for a lock that it holds.
    Idly,
    /// It runs the tasks that rayon has queued for this very thread. A user's code on a helper may
    /// call `rayon::broadcast`, which waits for every thread of the pool, the caller included. If
    /// the caller only waited, neither would ever finish.
    ServingThePool,
}

/// [`run`] for work that can fail. An error does not stop the other threads.
fn try_run(items: usize, threads: usize, waiting: Waiting, work: &FallibleWork) -> Result<()> {
    let failure = OnceLock::new();
    run(items, threads, waiting, &|claims| {
        if let Err(error) = work(claims) {
            _ = failure.set(error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// The body of [`share`] and all its variants.
fn run(items: usize, threads: usize, waiting: Waiting, work: &Work) {
    let threads = threads.min(items);
    if threads <= 1 {
        return work(Claims { queues: &[ItemQueue(Mutex::new(0..items))], own: 0 });
    }
    let edge = |index: usize| (items as u128 * index as u128 / threads as u128) as usize;
    let shared = Arc::new(SharedWork {
        // SAFETY: only the lifetime changes. Helpers use `work` only while counted in `active`, and
        // this function neither returns nor unwinds until `close` has seen that count at 0.
        work: unsafe { mem::transmute::<*const Work, *const Work<'static>>(work) },
        queues: (0..threads).map(|i| ItemQueue(Mutex::new(edge(i)..edge(i + 1)))).collect(),
        active: AtomicUsize::new(0),
        next_queue: AtomicUsize::new(1),
        panic: Mutex::new(None),
    });
    // A panic must not unwind past `close`, since helpers may still be using `work`.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        spawn_helpers(&shared, threads - 1);
        work(Claims { queues: &shared.queues, own: 0 });
    }));
    shared.close(waiting);
    if let Some(payload) = outcome.err().or_else(|| lock(&shared.panic).take()) {
        panic::resume_unwind(payload);
    }
}

/// Queues up to `helpers` rayon tasks that join in the work, without waiting for any to start.
fn spawn_helpers(shared: &Arc<SharedWork>, helpers: usize) {
    /// The most helpers of one thread that may be waiting to start. A pool that is busy with other
    /// work would otherwise collect them without bound. Past this, the caller works alone.
    const MOST_NOT_STARTED: usize = 1024;
    thread_local! {
        /// A counter: each helper that this thread has spawned holds a reference until it starts.
        static NOT_STARTED: Arc<()> = Arc::new(());
    }
    for _ in 0..helpers {
        let Ok(token) = NOT_STARTED.try_with(Arc::clone) else { return };
        if Arc::strong_count(&token) > MOST_NOT_STARTED {
            return;
        }
        let shared = Arc::clone(shared);
        rayon::spawn(move || {
            drop(token);
            shared.help();
        });
    }
}

/// What the caller of [`run`] and its helpers have in common. It lives in an `Arc`, because a
/// helper may start long after the caller has returned.
struct SharedWork {
    /// The caller's closure. It may dangle once the work is closed and no helper is active.
    work: *const Work<'static>,
    /// One for each thread. The first is the caller's.
    queues: Box<[ItemQueue]>,
    /// How many helpers are using `work`, plus the `CLOSED` bit. One atomic holds both, so that no
    /// helper can slip in between the closing and the counting.
    active: AtomicUsize,
    /// The index of the queue that the next helper to begin will own.
    next_queue: AtomicUsize,
    /// The first panic of a helper, which the caller resumes.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `work` points to a `Sync` closure, and the other fields are `Send` and `Sync`.
unsafe impl Send for SharedWork {}
// SAFETY: threads only call `work`, which is `Sync`, and the other fields are `Sync` too.
unsafe impl Sync for SharedWork {}

impl SharedWork {
    /// The whole task of a helper: it calls `work`, unless the caller has closed it already.
    fn help(&self) {
        let enter = |active: usize| (active & CLOSED == 0).then_some(active + 1);
        if self.active.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter).is_err() {
            return;
        }
        let own = self.next_queue.fetch_add(1, Ordering::Relaxed);
        // SAFETY: this helper is counted in `active`, so the caller has not yet returned from
        // `close`, and its closure is alive.
        let run = || unsafe { (*self.work)(Claims { queues: &self.queues, own }) };
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(run)) {
            lock(&self.panic).get_or_insert(payload);
        }
        self.active.fetch_sub(1, Ordering::Release);
    }

    /// Keeps further helpers out, and waits for the active ones. All that they wrote is then
    /// visible to this thread.
    fn close(&self, waiting: Waiting) {
        // Helpers are on their last items, so the wait is mostly short. The caller spins for the
        // first rounds, then yields its core, and at last sleeps between looks.
        const SPIN_UNTIL: u32 = 1000;
        const YIELD_UNTIL: u32 = 5000;
        self.active.fetch_or(CLOSED, Ordering::Relaxed);
        let mut waits = 0u32;
        while self.active.load(Ordering::Acquire) != CLOSED {
            match waits {
                0..SPIN_UNTIL => std::hint::spin_loop(),
                _ if waiting == Waiting::ServingThePool
                    && rayon::yield_local() == Some(rayon::Yield::Executed) => {}
                SPIN_UNTIL..YIELD_UNTIL => std::thread::yield_now(),
                _ => std::thread::sleep(std::time::Duration::from_micros(100)),
            }
            waits = waits.saturating_add(1);
        }
    }
}

/// The items that one thread has yet to do. The alignment keeps each queue off the others' cache
/// lines, so that threads do not slow one another by false sharing.
#[repr(align(128))]
struct ItemQueue(Mutex<Range<usize>>);

/// The items that one thread does: those of its own queue in order, and then what it can steal.
pub(crate) struct Claims<'a> {
    queues: &'a [ItemQueue],
    /// The index of this thread's queue.
    own: usize,
}

impl Iterator for Claims<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        if let Some(item) = lock(&self.queues[self.own].0).next() {
            return Some(item);
        }
        // Steal the back half of the next queue that has any items. Only one lock is held at a
        // time.
        let (before, after) = self.queues.split_at(self.own);
        let mut taken = after[1..].iter().chain(before).find_map(|queue| {
            let mut theirs = lock(&queue.0);
            let taken = theirs.start + theirs.len() / 2..theirs.end;
            theirs.end = taken.start;
            (!taken.is_empty()).then_some(taken)
        })?;
        let item = taken.next();
        *lock(&self.queues[self.own].0) = taken;
        item
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn each_item_is_claimed_once() {
        pool(5).install(|| {
            for (items, threads) in [(0, 3), (1, 3), (7, 5), (1000, 1), (100_000, 5), (999, 40)] {
                let counts: Vec<_> = (0..items).map(|_| AtomicUsize::new(0)).collect();
                share(items, threads, &|claims| {
                    claims.for_each(|item| _ = counts[item].fetch_add(1, Ordering::Relaxed));
                });
                assert!(counts.iter().all(|count| count.load(Ordering::Relaxed) == 1));
            }
        });
    }

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller() {
        for bad in [0, 999] {
            let run = || share(1000, 4, &|claims| claims.for_each(|item| assert_ne!(item, bad)));
            assert!(panic::catch_unwind(AssertUnwindSafe(|| pool(4).install(run))).is_err());
        }
    }
}
