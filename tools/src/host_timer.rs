//! Timing on the host.

use std::{
    hint::{black_box, spin_loop},
    sync::atomic::{AtomicUsize, Ordering},
    time::Instant,
};

use stridekit::View;

/// Does its work so many times, and returns the seconds that took.
pub type Runner<'a> = &'a mut dyn FnMut(usize) -> f64;

pub fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// Each runner's best seconds for one call. They take turns, so that all meet the same noise.
pub fn race(rounds: usize, runners: &mut [Runner]) -> Vec<f64> {
    const BATCH_SECONDS: f64 = 4e-3;
    let batch = |runner: &mut Runner| {
        let mut times = 1;
        runner(1);
        loop {
            let seconds = runner(times);
            if seconds > BATCH_SECONDS / 4.0 {
                return (times as f64 * BATCH_SECONDS / seconds).ceil() as usize;
            }
            times *= 4;
        }
    };
    let batches: Vec<usize> = runners.iter_mut().map(batch).collect();
    let mut best = vec![f64::INFINITY; runners.len()];
    for _ in 0..rounds {
        for ((runner, &times), best) in runners.iter_mut().zip(&batches).zip(&mut best) {
            *best = best.min(runner(times) / times as f64);
        }
    }
    best
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, n), value| (sum + value.ln(), n + 1.0));
    (sum / count).exp()
}

/// The baseline: the C library's memcpy, in equal parts on threads that are already running.
pub struct Memcpy {
    dst: View<u8, 1>,
    src: View<u8, 1>,
    threads: usize,
}

impl Memcpy {
    /// Uses as many threads as the current rayon pool has, but at most one for each 128 KiB.
    pub fn new(bytes: usize) -> Memcpy {
        let [dst, src] = [1, 2].map(|value| View::par_from_fn([bytes], |_| value).unwrap());
        Memcpy { dst, src, threads: (bytes >> 17).clamp(1, rayon::current_num_threads()) }
    }

    pub fn run(&mut self, times: usize) -> f64 {
        let (dst, src) = (self.dst.as_mut_slice().unwrap(), self.src.as_slice().unwrap());
        let part = src.len().div_ceil(self.threads).next_multiple_of(64).max(1);
        let waiting = &AtomicUsize::new(src.len().div_ceil(part));
        let copy = |(dst, src): (&mut [u8], &[u8])| {
            waiting.fetch_sub(1, Ordering::Relaxed);
            while waiting.load(Ordering::Relaxed) > 0 {
                spin_loop();
            }
            timed(|| (0..times).for_each(|_| black_box(&mut *dst).copy_from_slice(black_box(src))))
        };
        std::thread::scope(|scope| {
            let mut parts = dst.chunks_mut(part).zip(src.chunks(part));
            let own = parts.next();
            let others: Vec<_> = parts.map(|part| scope.spawn(move || copy(part))).collect();
            let own = own.map_or(1.0, copy);
            others.into_iter().map(|thread| thread.join().unwrap()).fold(own, f64::max)
        })
    }
}

/// A runner that calls `work`, and keeps the compiler from dropping its result.
pub fn repeated<R>(mut work: impl FnMut() -> R) -> impl FnMut(usize) -> f64 {
    move |times| timed(|| (0..times).for_each(|_| _ = black_box(work())))
}

/// A runner that calls `wait` at the end of each batch, so that work enqueued on a device counts.
pub fn waiting<R>(
    wait: &dyn Fn(),
    mut work: impl FnMut() -> stridekit::Result<R>,
) -> impl FnMut(usize) -> f64 {
    move |times| {
        timed(|| {
            (0..times).for_each(|_| _ = black_box(work().unwrap()));
            wait();
        })
    }
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.1} ns", seconds * 1e9),
        ..1e-3 => format!("{:.2} us", seconds * 1e6),
        _ => format!("{:.2} ms", seconds * 1e3),
    }
}

/// Races named runners, and prints their times on one line.
pub fn compare(title: &str, named: &mut [(&str, Runner)]) {
    let (names, mut runners): (Vec<&str>, Vec<Runner>) =
        named.iter_mut().map(|(name, run)| (*name, &mut **run as _)).unzip();
    let times = race(5, &mut runners).into_iter().map(duration);
    let cells: Vec<String> =
        names.iter().zip(times).map(|(name, time)| format!("{name} {time}")).collect();
    println!("{title}: {}", cells.join(", "));
}
