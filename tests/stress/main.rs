//! The crate under load. These tests use up memory or measure it, so they run one at a time.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

extern crate support;

#[cfg(feature = "cuda")]
mod coexistence;
mod leaks;
mod limits;
mod random;
mod threads;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The bytes that this process has mapped, and how many of those are resident.
fn process_memory() -> [usize; 2] {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    ["VmSize:", "VmRSS:"].map(|field| {
        let kib = status.split_once(field).unwrap().1.split_whitespace().next().unwrap();
        kib.parse::<usize>().unwrap() << 10
    })
}
