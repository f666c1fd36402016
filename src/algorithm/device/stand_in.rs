//! Running the GPU's side of a loop on a machine that has no GPU.
//!
//! While a thread has a *stand-in*, `run.rs` sends its loops over host views through `device/` too,
//! which we call *rehearsing* them. All goes as for a GPU, but with host addresses, and each launch
//! is handed to the stand-in. There are two: [`compile_for_gpu`] only compiles the kernel, and the
//! tests' emulator (`tools/src/emulator.rs`) runs it on the CPU.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    ptr::NonNull,
};

pub use super::unit::HEADERS;
use crate::{
    Result,
    runtime::cuda::{Target, compile},
};

/// One launch of a kernel in `text`, whose addresses are the host's.
pub struct LoopLaunch<'a> {
    pub text: &'a str,
    pub kernel: &'a str,
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
    pub arguments: [&'a [u8]; 2],
}

impl LoopLaunch<'_> {
    /// Machine code for GPUs of one compute capability.
    pub fn cubin(&self, capability: u32) -> Result<Vec<u8>> {
        compile(super::unit::source(self.text), Target::Cubin(capability))
    }
}

/// Takes the launches of loops in place of a GPU.
///
/// # Safety
///
/// If `runs_kernels` is true, `launch` does just what a GPU would, before it returns.
pub unsafe trait StandIn {
    fn launch(&self, launch: &LoopLaunch) -> Result<()>;
    /// Whether `launch` runs the kernel. If not, the host runs the loop afterwards.
    fn runs_kernels(&self) -> bool;
}

thread_local! {
    static CURRENT: Cell<Option<NonNull<dyn StandIn>>> = const { Cell::new(None) };
}

/// Gives `stand_in` each loop that `work` starts on this thread, unless that has a plain closure.
pub fn with<T>(stand_in: &(dyn StandIn + 'static), work: impl FnOnce() -> T) -> T {
    struct Restore(Option<NonNull<dyn StandIn>>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _outer = Restore(CURRENT.replace(Some(NonNull::from(stand_in))));
    work()
}

/// Whether this thread has a stand-in.
#[inline]
pub(in crate::algorithm) fn is_rehearsing() -> bool {
    CURRENT.get().is_some()
}

/// Gives a loop to the stand-in. Returns `None` if the host is still to run it.
#[cold]
pub(in crate::algorithm) fn rehearse<T>(
    on_gpu: impl FnOnce(&dyn StandIn) -> Result<T>,
) -> Option<Result<T>> {
    // SAFETY: `with` borrows the stand-in for as long as it is the current one.
    let stand_in = unsafe { CURRENT.get()?.as_ref() };
    Some(on_gpu(stand_in)).filter(|outcome| outcome.is_err() || stand_in.runs_kernels())
}

/// Checks that your loops compile for a GPU, on a machine that has NVRTC but no GPU or driver.
///
/// This runs `work`. Each loop over host views that it starts on this thread is first compiled as
/// it would be for a GPU, and then runs on the host as usual. A loop that does not compile returns
/// the error, and does not run. Loops with a plain closure are not meant for a GPU, and just run.
///
/// `capability` is the GPU's compute capability without its dot, such as 90 for an H100.
///
/// ```no_run
/// use stridekit::algorithm::{compile_for_gpu, parallel_for};
/// use stridekit::{View, body};
///
/// let mut a = View::<f64, 1>::zeros([8])?;
/// compile_for_gpu(90, || parallel_for([0..8], body!(|[i]| a[[i]] = (i as f64).sin())))?;
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn compile_for_gpu<T>(capability: u32, work: impl FnOnce() -> T) -> T {
    struct Compiler {
        capability: u32,
        compiled: RefCell<HashSet<String>>,
    }

    // SAFETY: it runs no kernel.
    unsafe impl StandIn for Compiler {
        fn launch(&self, launch: &LoopLaunch) -> Result<()> {
            if !self.compiled.borrow().contains(launch.text) {
                launch.cubin(self.capability)?;
                self.compiled.borrow_mut().insert(launch.text.into());
            }
            Ok(())
        }

        fn runs_kernels(&self) -> bool {
            false
        }
    }
    with(&Compiler { capability, compiled: RefCell::default() }, work)
}
