//! Untyped copies: one planner, and an executor for each pair of memory spaces.
//!
//! `view/copy.rs` drops the element type and calls in here with bytes, extents and strides. To copy
//! a row-major 4 x 5 x 6 view of doubles into a column-major one, [`Plan::between`] lists the three
//! axes with their strides in bytes, from the destination's fastest to its slowest:
//!
//! ```text
//! extent   source stride   destination stride
//!      4             240                    8
//!      5              48                   32
//!      6               8                  160
//! ```
//!
//! [`copy`] then looks at where the two sides live, and hands the plan to an executor. Only the
//! smallest host copies skip the plan, by way of [`unplanned`].
//!
//! | Module | Job |
//! | --- | --- |
//! | `plan` | Reduces a copy to its simplest form, and defines *block*, *run* and *tile* |
//! | `host` | Executes a plan within host memory |
//! | `device` | Executes a plan within one GPU |
//! | `transfer` | Executes a plan between the host and a GPU, or between two GPUs |
//! | `pending` | Keeps track of a transfer that its caller has not yet waited for |
//! | `batch` | Does many copies in one threaded pass or one launch |
//! | `fill` | Turns a fill into copies from a short pattern |
//! | `cast` | Describes a change of number type during a copy |

pub(crate) mod batch;
pub(crate) mod cast;
#[cfg(feature = "cuda")]
mod device;
mod fill;
mod host;
mod pending;
pub(crate) mod plan;
#[cfg(feature = "cuda")]
mod transfer;

#[cfg(feature = "cuda")]
pub(crate) use device::Divisor;
pub(crate) use fill::fill;
pub(crate) use host::{Prepared, unplanned};
pub(crate) use pending::Pending;

use self::plan::Plan;
use crate::{Result, space::Place};

/// Where one side of a copy lives. A plan's offsets count from `start`.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'a> {
    /// Element `[0, 0, ..]`.
    pub start: *mut u8,
    pub place: Place<'a>,
}

/// Executes `plan`. If either side is on the host, this returns when that memory is free to use
/// again. A copy within device memory is only enqueued.
///
/// # Safety
///
/// Each source byte of the plan can be read and each destination byte written, in the places named.
/// The two sets are disjoint, and nothing else touches the destination or writes the source
/// meanwhile. For device memory, "meanwhile" is in the order of its home stream. With a cast, each
/// element is aligned.
#[inline]
pub(crate) unsafe fn copy(plan: &Plan, dst: Memory, src: Memory) -> Result<()> {
    if plan.block == 0 {
        return Ok(());
    }
    let (to, from) = (dst.start, src.start.cast_const());
    // SAFETY: the caller's promise.
    unsafe {
        match (dst.place, src.place) {
            (Place::Host | Place::Pinned, Place::Host | Place::Pinned) => {
                if fill::is_broadcast(plan) {
                    return fill::broadcast(plan, dst, from);
                }
                host::copy(plan, to, from)
            }
            #[cfg(feature = "cuda")]
            (Place::Device(home), Place::Device(other)) => {
                transfer::between_devices(home, other, plan, to, from)?
            }
            #[cfg(feature = "cuda")]
            (Place::Device(queue), _) | (_, Place::Device(queue)) => {
                transfer::with_host(queue, plan, dst, src)?
            }
            #[cfg(not(feature = "cuda"))]
            (Place::Device(queue), _) | (_, Place::Device(queue)) => match *queue {},
        }
    }
    Ok(())
}
