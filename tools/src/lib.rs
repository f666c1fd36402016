//! Copy cases, the oracle and timers, shared by tests, benchmarks and examples.
//!
//! They know this crate as `support`. stridekit's unit tests compile the same files as a module, so
//! paths between the files start with `super`, never with `crate`.
#![allow(missing_docs, reason = "these helpers are no public API")]

mod buffers;
mod case;
pub mod counting;
#[cfg(feature = "cuda")]
mod emulator;
mod explore;
#[cfg(feature = "cuda")]
mod gpu_timer;
mod guarded;
mod host_timer;
mod random;
mod spaces;

pub use buffers::{Buffers, Flat, Visit, check, for_element, padded};
pub use case::{BUILT_IN, COLUMNS, Case, POISON, all_indices, built_in, read_cases};
#[cfg(feature = "cuda")]
pub use emulator::emulated;
pub use explore::{Choices, explore, scaled, seeded};
#[cfg(feature = "cuda")]
pub use gpu_timer::GpuTimer;
pub use guarded::Guarded;
pub use host_timer::{Memcpy, compare, duration, geometric_mean, race, repeated, timed, waiting};
pub use random::{benchmark_cases, realistic_case, wild_case};
pub use spaces::{elements, holding};

/// Panics without one: a GPU test never passes unrun.
pub fn gpu() -> stridekit::Device {
    // One handle stays, so that the context is not torn down between tests.
    static FIRST: std::sync::OnceLock<stridekit::Device> = std::sync::OnceLock::new();
    FIRST.get_or_init(|| stridekit::Device::new(0).unwrap()).new_stream().unwrap()
}
