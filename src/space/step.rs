//! Sending the work of a step to a GPU at once.

use super::{MemSpace, Place};
use crate::Result;

/// Runs `work`, and sends the copies, fills, loops and kernels that it enqueues on `space` to the GPU
/// as one CUDA graph. That costs a fraction of launching them one by one.
///
/// ```
/// use stridekit::{Host, View, algorithm::parallel_for, body, step_scope};
///
/// let space = Host; // or Device::new(0)?
/// let mut u = View::<f64, 1>::zeros_in([10], &space)?;
/// for time in [1.0, 2.0] {
///     step_scope(&space, || {
///         parallel_for([1..9], body!(|[i]| u[[i]] += time * i as f64))?;
///         u.wrap_ghosts([1])
///     })?;
/// }
/// assert_eq!(u[[0]], 24.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// `work` is ordinary code that runs on every call, with the results that it would have without the
/// scope. Whatever it has enqueued is sent when it ends, also by an error or a panic, and before
/// anything that waits for the GPU. The scope itself does not wait. On the host it only calls `work`.
/// [The manual](crate::small_steps) tells what makes a step fast, and how to mix in other libraries.
///
/// # Errors
///
/// Those of `work`, and any that the driver reports for a launch that was put off.
pub fn step_scope<O>(space: &impl MemSpace, work: impl FnOnce() -> Result<O>) -> Result<O> {
    let Place::Device(queue) = space.place() else { return work() };
    let step = queue.open_step()?;
    let outcome = work();
    step.close().and(outcome)
}
