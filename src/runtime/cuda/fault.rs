//! How a loop on a GPU tells the host that one of its checks, such as a bounds check, has failed.
//!
//! A trap in the kernel would break the whole context. So each stream has a *report*, a small
//! struct in pinned memory, and `kernels/body/fault.cuh` writes it. Say that a loop reads `x[[12]]`
//! where `x` has 10 elements:
//!
//! 1. When the loop was compiled, [`register_checks`] stored the file and line of each of its
//!    checks, and gave that list a number.
//! 2. The first GPU thread to fail claims the report. It writes the numbers of the list and the
//!    check, the index 12, the extent 10 and the view's label, and marks the report as written.
//! 3. The stream's next fence calls [`Faults::take`], which looks the check up, returns the error
//!    and empties the report.
//!
//! When one stream waits for another, it *follows* the other's report, so that its own fence
//! looks there too. A download of a failed loop's output thus returns the error. Each failure is
//! returned once, by whichever fence comes first. If no stream is fenced again, nothing has read the
//! loop's output, and the failure is dropped with the report.

use std::sync::{
    Arc, Mutex, OnceLock,
    atomic::{AtomicU32, Ordering},
};

use cudarc::driver::CudaContext;

use super::PinnedMemory;
use crate::{
    Error, Result,
    runtime::{Check, Problem, sync::lock},
};

/// `Report` in `fault.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Report {
    state: u32,
    /// Which of the registered lists, and which check in it.
    list: u32,
    check: u32,
    axis: u32,
    /// The index that was out of range on `axis`, and that axis' extent.
    index: u64,
    extent: u64,
    /// The view's label. It ends at a zero byte, or with the array.
    label: [u8; 96],
}

/// The values of `Report::state`. In between, at 1, a GPU thread has claimed it and is writing.
const EMPTY: u32 = 0;
const WRITTEN: u32 = 2;

/// The checks of every loop that has been compiled.
static CHECKS: Mutex<Vec<Vec<Check>>> = Mutex::new(Vec::new());

/// Stores a loop's checks, and returns the number by which its kernels name that list in a report.
/// Equal lists share a number.
pub(crate) fn register_checks(checks: &[Check]) -> u32 {
    let mut lists = lock(&CHECKS);
    let known = lists.iter().position(|list| list == checks);
    known.unwrap_or_else(|| {
        lists.push(checks.to_vec());
        lists.len() - 1
    }) as u32
}

/// The memory of reports that no stream uses now. Pinned memory is slow to make and to free.
#[derive(Clone, Default)]
pub(super) struct SpareReports(Arc<Mutex<Vec<PinnedMemory>>>);

/// The pinned memory of one stream's report. It goes back to the spares when dropped.
struct ReportMemory {
    memory: Option<PinnedMemory>,
    spares: SpareReports,
}

impl ReportMemory {
    fn as_ptr(&self) -> *mut u8 {
        self.memory.as_ref().expect("only `drop` takes the memory").as_ptr()
    }

    fn take(&self) -> Option<Report> {
        // SAFETY: the memory was made for a report.
        unsafe { Report::take(self.as_ptr()) }
    }
}

impl Report {
    /// Empties the report at `memory`, if it has been written.
    ///
    /// # Safety
    ///
    /// `memory` holds an aligned report, which the host reaches only through this function.
    unsafe fn take(memory: *mut u8) -> Option<Report> {
        // SAFETY: the caller's promise.
        let state = unsafe { AtomicU32::from_ptr(memory.cast()) };
        if state.load(Ordering::Acquire) != WRITTEN {
            return None;
        }
        // Of two threads that fence at once, one gets the error.
        static TAKING: Mutex<()> = Mutex::new(());
        let _taking = lock(&TAKING);
        (state.load(Ordering::Acquire) == WRITTEN).then(|| {
            // SAFETY: nothing writes a report until the host has emptied it, under this lock.
            let report = unsafe { memory.cast::<Report>().read_volatile() };
            state.store(EMPTY, Ordering::Release);
            report
        })
    }
}

impl Drop for ReportMemory {
    fn drop(&mut self) {
        self.take();
        lock(&self.spares.0).extend(self.memory.take());
    }
}

/// The reports that a fence of one stream looks at.
#[derive(Default)]
pub(super) struct Faults {
    /// This stream's report, which is made when its first loop is launched.
    own: OnceLock<Arc<ReportMemory>>,
    /// Those of the streams that this one has waited for since its last fence.
    followed: Mutex<Vec<Arc<ReportMemory>>>,
}

impl Faults {
    /// The address of this stream's report, for a kernel to write.
    pub fn report(&self, context: &Arc<CudaContext>, spares: &SpareReports) -> Result<*mut u8> {
        if let Some(own) = self.own.get() {
            return Ok(own.as_ptr());
        }
        let spare = lock(&spares.0).pop();
        let memory =
            spare.map_or_else(|| PinnedMemory::zeroed(context, size_of::<Report>()), Ok)?;
        let new = Arc::new(ReportMemory { memory: Some(memory), spares: spares.clone() });
        Ok(self.own.get_or_init(|| new).as_ptr())
    }

    pub fn has_report(&self) -> bool {
        self.own.get().is_some()
    }

    /// Makes the next [`take`](Self::take) also look at `other`'s report, and at all that `other`
    /// follows. `Stream::wait_for` calls this.
    pub fn follow(&self, other: &Faults) {
        let mut theirs = lock(&other.followed).clone();
        theirs.extend(other.own.get().cloned());
        let mut followed = lock(&self.followed);
        for report in theirs {
            if !followed.iter().any(|known| Arc::ptr_eq(known, &report)) {
                followed.push(report);
            }
        }
    }

    /// Empties all the reports, and returns one failure as an error. A followed stream's comes
    /// before this stream's own, which is as a rule only its consequence.
    pub fn take(&self) -> Result<()> {
        let followed = std::mem::take(&mut *lock(&self.followed));
        let reports = followed.iter().chain(self.own.get()).map(|report| report.take());
        reports.fold(None, Option::or).map_or(Ok(()), |report| Err(report.to_error()))
    }
}

impl Report {
    fn to_error(self) -> Error {
        // A kernel that is still running may, very rarely, be seen to have written only a part.
        let lists = lock(&CHECKS);
        let check = lists.get(self.list as usize).and_then(|list| list.get(self.check as usize));
        let unknown = Check { file: "?", line: 0, problem: Problem::Other("a check has failed") };
        let check = check.unwrap_or(&unknown);
        let label = self.label.split(|&byte| byte == 0).next().unwrap_or_default();
        let label = String::from_utf8_lossy(label);
        check.failure(&label, self.axis as usize, self.index, self.extent)
    }
}

/// The bytes of a report.
pub(crate) const REPORT_BYTES: usize = size_of::<Report>();

/// The failure in a report that belongs to no stream, as when tests run a loop's kernel on the CPU.
///
/// # Safety
///
/// `memory` holds an aligned report that nothing else uses.
pub(crate) unsafe fn failure_in(memory: *mut u8) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { Report::take(memory) }.map_or(Ok(()), |report| Err(report.to_error()))
}
