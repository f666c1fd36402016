//! What runs the work: the host's threads, and the CUDA driver.
//!
//! | Module | Job |
//! | --- | --- |
//! | `threads` | Shares the items of one copy or loop between threads |
//! | `thread_pool` | Starts rayon's pool, and does without it if it cannot start |
//! | `sync` | Locks a mutex whether or not it is poisoned |
//! | `check` | Describes the places where a loop's body can fail |
//! | `cuda` | Wraps the driver and NVRTC. Without the `cuda` feature, `cuda/absent.rs` stands in |

mod check;
#[cfg_attr(not(feature = "cuda"), path = "cuda/absent.rs")]
pub(crate) mod cuda;
pub(crate) mod sync;
mod thread_pool;
pub(crate) mod threads;

pub use self::check::{Check, Problem};
