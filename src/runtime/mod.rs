//! What runs the work: the host's threads, and the CUDA driver.

mod check;
#[cfg_attr(not(feature = "cuda"), path = "cuda/absent.rs")]
pub(crate) mod cuda;
pub(crate) mod sync;
pub(crate) mod threads;

pub use self::check::{Check, Problem};
