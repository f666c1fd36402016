//! Access to rayon's pool that survives a system which refuses to start threads.
//!
//! Copies and loops then run on the calling thread alone. The rest of the crate reaches these
//! functions through `threads`.

use std::{panic, sync::OnceLock};

/// How many threads the current rayon pool has, or 1 if it cannot start.
pub(crate) fn available() -> usize {
    if has_pool() { rayon::current_num_threads() } else { 1 }
}

/// Whether rayon can be called.
///
/// If the system refuses the threads of rayon's global pool, as under a limit on memory or
/// processes, every call into rayon panics. So this starts that pool itself, by a call that returns
/// an error instead.
fn has_pool() -> bool {
    static STARTED: OnceLock<bool> = OnceLock::new();
    let spawn = |worker: rayon::ThreadBuilder| {
        // A thread that finds no address space left as it starts aborts the process. So first check
        // that this many bytes can still be mapped, and unmap them again.
        const ROOM: usize = 16 << 20;
        memmap2::MmapMut::map_anon(ROOM)?;
        std::thread::Builder::new().spawn(|| worker.run()).map(drop)
    };
    let start = || match rayon::ThreadPoolBuilder::new().spawn_handler(spawn).build_global() {
        Ok(()) => true,
        // The system has refused a thread. No other error of rayon's has a source.
        Err(error) if std::error::Error::source(&error).is_some() => false,
        // Other code has already tried to start the pool. Only a call tells whether it succeeded.
        Err(_) => panic::catch_unwind(rayon::current_num_threads).is_ok(),
    };
    // On a target with no threads at all, rayon falls back to the calling thread, but only if it is
    // left to start itself. And a thread of any pool has no need of the global one.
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
