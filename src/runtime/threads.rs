//! Sharing numbered items of work between the calling thread and its rayon pool.
//!
//! Entering rayon by `join` or `scope` parks the caller until sleeping workers have woken, which
//! takes longer than copying a megabyte. Here the caller starts at once, workers join when they
//! can, and one that comes too late finds the job closed.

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

use crate::{Result, runtime::sync::lock};

/// Set in `Job::inside` once no more helpers may enter.
const CLOSED: usize = 1 << (usize::BITS - 1);

type Work<'a> = dyn Fn(Claims) + Sync + 'a;
type FallibleWork<'a> = dyn Fn(Claims) -> Result<()> + Sync + 'a;

/// A pointer that the threads of one job share, each touching its own bytes.
#[derive(Clone, Copy)]
pub(crate) struct Shared<P>(pub P);

// SAFETY: a raw pointer gives no access by itself; each use states why it is free of races.
unsafe impl<T> Sync for Shared<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Shared<*const T> {}

impl<P: Copy> Shared<P> {
    /// A method, so that closures capture the wrapper and not the pointer in it.
    #[inline]
    pub fn get(&self) -> P {
        self.0
    }
}

/// How many threads the current rayon pool has, or 1 if it cannot start.
pub(crate) fn available() -> usize {
    if has_pool() { rayon::current_num_threads() } else { 1 }
}

/// Whether rayon can be called. If the system refuses the threads of its global pool, as under a
/// limit on memory or processes, every call into rayon panics. So this starts that pool itself.
fn has_pool() -> bool {
    static STARTED: OnceLock<bool> = OnceLock::new();
    let spawn = |worker: rayon::ThreadBuilder| {
        // The pool must not take the last of a limited address space: a thread that finds none
        // left as it starts aborts the process.
        const ROOM: usize = 16 << 20;
        memmap2::MmapMut::map_anon(ROOM)?;
        std::thread::Builder::new().spawn(|| worker.run()).map(drop)
    };
    let start = || match rayon::ThreadPoolBuilder::new().spawn_handler(spawn).build_global() {
        Ok(()) => true,
        // The system's refusal is the only error with a cause.
        Err(error) if std::error::Error::source(&error).is_some() => false,
        // Someone has tried before, and only a call tells whether they succeeded.
        Err(_) => panic::catch_unwind(rayon::current_num_threads).is_ok(),
    };
    // Where there are no threads at all, rayon falls back to the calling one, if left to start itself.
    cfg!(not(any(unix, windows)))
        || rayon::current_thread_index().is_some()
        || *STARTED.get_or_init(start)
}

/// Runs `work` on a thread of the pool, and meanwhile calls `poll` on this one until that returns
/// true or the work is done. With no pool, it only runs `work`, here.
#[cfg(feature = "mpi")]
pub(crate) fn while_polling<O: Send>(
    work: impl FnOnce() -> O + Send,
    mut poll: impl FnMut() -> bool,
) -> O {
    use std::{sync::mpsc, time::Duration};

    /// The work may share this thread's core, so bursts of polls alternate with sleep.
    const BURST: usize = 64;
    const PAUSE: Duration = Duration::from_micros(50);
    if !has_pool() {
        return work();
    }
    let mut outcome = None;
    rayon::in_place_scope(|scope| {
        // The channel closes when the work returns or panics.
        let (working, ended) = mpsc::channel::<()>();
        scope.spawn(|_| {
            let _working = working;
            outcome = Some(work());
        });
        while !(0..BURST).any(|_| poll())
            && ended.recv_timeout(PAUSE) == Err(mpsc::RecvTimeoutError::Timeout)
        {}
    });
    outcome.expect("the scope passes on a panic")
}

/// The threads worth using for `bytes` of work.
pub(crate) fn worth_using(bytes: usize, per_thread: usize) -> usize {
    match bytes / per_thread {
        0 | 1 => 1,
        wanted => wanted.min(available()),
    }
}

/// Calls `work` on up to `threads` threads, whose claims together yield each of `0..items` once.
/// Returns when every call has, and passes on a panic.
///
/// No item may wait for another, since one thread may end up with both.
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

/// Cuts `0..len` into parts, and calls `work`, which runs a user's code, for each on up to `threads`
/// threads. The parts are small enough that a few slow indices still keep all threads busy.
pub(crate) fn for_each_part(len: usize, threads: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    const PARTS_PER_THREAD: usize = 16;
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
    /// It runs nothing else, so it may hold a lock.
    Idly,
    /// It runs what rayon has queued for this very thread. A helper inside `rayon::broadcast` waits
    /// for that.
    ServingThePool,
}

fn try_run(items: usize, threads: usize, waiting: Waiting, work: &FallibleWork) -> Result<()> {
    let failure = OnceLock::new();
    run(items, threads, waiting, &|claims| {
        if let Err(error) = work(claims) {
            _ = failure.set(error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

fn run(items: usize, threads: usize, waiting: Waiting, work: &Work) {
    let threads = threads.min(items);
    if threads <= 1 {
        return work(Claims { shares: &[Share(Mutex::new(0..items))], own: 0 });
    }
    let edge = |index: usize| (items as u128 * index as u128 / threads as u128) as usize;
    let job = Arc::new(Job {
        // SAFETY: only the lifetime changes. Helpers use `work` only while counted in `inside`,
        // and this function neither returns nor unwinds until `close` has seen that count at 0.
        work: unsafe { mem::transmute::<*const Work, *const Work<'static>>(work) },
        shares: (0..threads).map(|i| Share(Mutex::new(edge(i)..edge(i + 1)))).collect(),
        inside: AtomicUsize::new(0),
        tickets: AtomicUsize::new(1),
        panic: Mutex::new(None),
    });
    let own = panic::catch_unwind(AssertUnwindSafe(|| {
        invite(&job, threads - 1);
        work(Claims { shares: &job.shares, own: 0 });
    }));
    job.close(waiting);
    if let Some(payload) = own.err().or_else(|| lock(&job.panic).take()) {
        panic::resume_unwind(payload);
    }
}

fn invite(job: &Arc<Job>, helpers: usize) {
    thread_local! {
        /// Each unanswered invitation from this thread holds a reference.
        static UNANSWERED: Arc<()> = Arc::new(());
    }
    for _ in 0..helpers {
        let Ok(token) = UNANSWERED.try_with(Arc::clone) else { return };
        // A busy pool must not collect invitations without bound.
        if Arc::strong_count(&token) > 1024 {
            return;
        }
        let job = Arc::clone(job);
        rayon::spawn(move || {
            drop(token);
            job.help();
        });
    }
}

struct Job {
    work: *const Work<'static>,
    shares: Box<[Share]>,
    /// How many helpers are using `work`, and `CLOSED`.
    inside: AtomicUsize,
    tickets: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `work` points to a `Sync` closure, and the other fields are `Send` and `Sync`.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

impl Job {
    fn help(&self) {
        let enter = |inside: usize| (inside & CLOSED == 0).then_some(inside + 1);
        if self.inside.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter).is_err() {
            return;
        }
        let own = self.tickets.fetch_add(1, Ordering::Relaxed);
        // SAFETY: this helper is counted in `inside`, so `share` is still waiting.
        let run = || unsafe { (*self.work)(Claims { shares: &self.shares, own }) };
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(run)) {
            lock(&self.panic).get_or_insert(payload);
        }
        self.inside.fetch_sub(1, Ordering::Release);
    }

    fn close(&self, waiting: Waiting) {
        self.inside.fetch_or(CLOSED, Ordering::Relaxed);
        let mut waits = 0u32;
        while self.inside.load(Ordering::Acquire) != CLOSED {
            match waits {
                0..1000 => std::hint::spin_loop(),
                _ if waiting == Waiting::ServingThePool
                    && rayon::yield_local() == Some(rayon::Yield::Executed) => {}
                1000..5000 => std::thread::yield_now(),
                _ => std::thread::sleep(std::time::Duration::from_micros(100)),
            }
            waits = waits.saturating_add(1);
        }
    }
}

/// One thread's items, on a cache line of their own.
#[repr(align(128))]
struct Share(Mutex<Range<usize>>);

/// The items that one thread does: its own share in order, then halves of the others' leavings.
pub(crate) struct Claims<'a> {
    shares: &'a [Share],
    own: usize,
}

impl Iterator for Claims<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        if let Some(item) = lock(&self.shares[self.own].0).next() {
            return Some(item);
        }
        let (before, after) = self.shares.split_at(self.own);
        let mut taken = after[1..].iter().chain(before).find_map(|share| {
            let mut theirs = lock(&share.0);
            let taken = theirs.start + theirs.len() / 2..theirs.end;
            theirs.end = taken.start;
            (!taken.is_empty()).then_some(taken)
        })?;
        let item = taken.next();
        *lock(&self.shares[self.own].0) = taken;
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
