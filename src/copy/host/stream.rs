//! Writing runs with streaming stores, in whole cache lines wherever the runs start and end.
//!
//! An ordinary store first reads its line from memory. A streaming store spares that read, but only
//! if the whole line is written. So the bytes that a run leaves after its last line boundary wait
//! in a [`Carry`] for the run that continues it. Here are two runs of 200 bytes:
//!
//! ```text
//! lines    |    64    |    64    |    64    | 8 +  56  |    64    |    64    | 16
//! runs     <------------ first ---------------><------------- second ----------->
//! ```
//!
//! The first streams three lines and carries 8 bytes. The second joins those to its first 56 and
//! streams that line, then two more, and carries 16. Bytes that no run continues get ordinary
//! stores in the end.
//!
//! `tiles` and `rows` wrap their runs in a [`Drain`], which a `Background` writes a few lines at a
//! time. Each thread calls [`finish`] when it has no more work.

use std::ptr;

use super::simd::{LINE, Vector, stream_fence};

/// Runs of `len` bytes: run `i` goes from `src + i * pitch` to `dst + starts[i]`.
pub(super) struct StreamedRuns<'a> {
    pub dst: *mut u8,
    pub starts: &'a [isize],
    pub src: *const u8,
    pub pitch: usize,
    pub len: usize,
    /// Whether a later call may continue these runs.
    pub continued: bool,
}

/// Writes up to so many more lines of a drain.
///
/// # Safety
///
/// As for [`Drain::new`].
pub(super) type StreamFn = unsafe fn(&mut Drain, usize);

/// Runs on their way to the destination, a few lines at a time.
pub(super) struct Drain<'a> {
    kernel: StreamFn,
    /// The runs that are not yet finished.
    runs: StreamedRuns<'a>,
    /// One for each of those runs.
    carries: &'a mut [Carry],
    /// How many bytes of the first run have been written, or `None` if it has not been started.
    done: Option<usize>,
}

impl<'a> Drain<'a> {
    /// # Safety
    ///
    /// The processor has the kernel's instruction set. The runs are valid while the drain lives,
    /// and no other thread touches their destination until the carries are passed to [`finish`].
    pub unsafe fn new(kernel: StreamFn, runs: StreamedRuns<'a>, carries: &'a mut [Carry]) -> Self {
        assert!(carries.len() >= runs.starts.len());
        Drain { kernel, runs, carries, done: None }
    }

    pub fn bytes(&self) -> usize {
        self.runs.starts.len() * self.runs.len
    }

    /// Writes the next `lines` lines, or as many as are left.
    #[inline]
    pub fn write(&mut self, lines: usize) {
        // SAFETY: the promise made to `new`.
        unsafe { (self.kernel)(self, lines) }
    }
}

/// The end of a run that stops inside a cache line, not yet written.
#[derive(Clone, Copy)]
pub(super) struct Carry {
    /// The run's last 64 bytes. Only those after the last line boundary are still to be written.
    tail: [u8; LINE],
    /// The address just past the run in the destination, or null if the carry is empty.
    end: *mut u8,
}

impl Carry {
    pub const EMPTY: Carry = Carry { tail: [0; LINE], end: ptr::null_mut() };

    /// Writes what the carry holds with ordinary stores, and empties it.
    ///
    /// # Safety
    ///
    /// The run's destination is still this thread's to write.
    #[inline]
    unsafe fn write_out(&mut self) {
        let due = self.end.addr() % LINE;
        if due > 0 {
            // SAFETY: the last `due` bytes before `end` belong to the run.
            unsafe {
                ptr::copy_nonoverlapping(self.tail[LINE - due..].as_ptr(), self.end.sub(due), due)
            }
        }
        self.end = ptr::null_mut();
    }
}

/// Writes out what the carries hold, and fences this thread's streaming stores.
///
/// # Safety
///
/// The destinations of the runs that filled `carries` are still this thread's to write.
pub(super) unsafe fn finish(carries: &mut [Carry]) {
    for carry in carries {
        // SAFETY: the caller's promise.
        unsafe { carry.write_out() }
    }
    stream_fence();
}

/// The body of every [`StreamFn`]. A run has a head up to its first line boundary, whole lines, and
/// a tail.
///
/// # Safety
///
/// As for [`StreamFn`].
#[inline(always)]
pub(super) unsafe fn kernel<V: Vector>(drain: &mut Drain, mut lines: usize) {
    let len = drain.runs.len;
    while let (1.., [start, ..], [carry, ..]) = (lines, drain.runs.starts, &mut *drain.carries) {
        // SAFETY: all reads stay within the run's source. Writes stay within its destination, but
        // for the joined line, whose first part belongs to the run that the carry holds.
        unsafe {
            let (dst, src) = (drain.runs.dst.offset(*start), drain.runs.src);
            let head = if len < LINE { len } else { dst.addr().wrapping_neg() % LINE };
            // The head completes the carry's line if it follows on from it. Otherwise it gets
            // ordinary stores.
            if drain.done.is_none() && head > 0 {
                lines -= 1;
                if carry.end == dst && len >= LINE {
                    let joined = [carry.tail, src.cast::<[u8; LINE]>().read()];
                    stream_line::<V>(dst.sub(LINE - head), joined.as_flattened()[head..].as_ptr());
                    carry.end = ptr::null_mut();
                } else {
                    ptr::copy_nonoverlapping(src, dst, head);
                }
            }
            let mut done = drain.done.unwrap_or(head);
            let now = lines.min((len - done) / LINE);
            lines -= now;
            for _ in 0..now {
                stream_line::<V>(dst.add(done), src.add(done));
                done += LINE;
            }
            // Stop here if this turn's lines are used up. Otherwise only the tail is left.
            if done + LINE <= len {
                drain.done = Some(done);
                return;
            } else if done < len && drain.runs.continued {
                carry.write_out();
                carry.tail = src.add(len - LINE).cast::<[u8; LINE]>().read();
                carry.end = dst.add(len);
            } else if done < len {
                ptr::copy_nonoverlapping(src.add(done), dst.add(done), len - done);
            }
        }
        drain.done = None;
        drain.runs.src = drain.runs.src.wrapping_add(drain.runs.pitch);
        drain.runs.starts.split_off_first();
        drain.carries.split_off_first_mut();
    }
}

/// # Safety
///
/// The processor has `V`, both pointers are valid for a line, and `dst` starts one.
#[inline(always)]
unsafe fn stream_line<V: Vector>(dst: *mut u8, src: *const u8) {
    for part in 0..LINE / V::BYTES {
        // SAFETY: the caller's promise.
        unsafe { V::load(src.add(part * V::BYTES)).stream(dst.add(part * V::BYTES)) }
    }
}
