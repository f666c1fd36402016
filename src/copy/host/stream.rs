//! Writing runs past the caches, in whole lines wherever they start and end.
//!
//! A part of a line costs a read of that line from memory. So the bytes that a run leaves short of
//! a line boundary wait in a [`Carry`] for the run that continues it.
//!
//! A run of 200 bytes from a line boundary, for example, streams three lines and carries 8 bytes.
//! The next run's first 56 bytes complete that line.

use std::ptr;

use super::simd::{LINE, Vector, stream_fence};

/// Runs of `len` bytes: run `i` goes from `src + i * pitch` to `dst + starts[i]`.
pub(super) struct Runs<'a> {
    pub dst: *mut u8,
    pub starts: &'a [isize],
    pub src: *const u8,
    pub pitch: usize,
    pub len: usize,
    /// Whether a later call may continue these runs.
    pub continued: bool,
}

/// Goes on with a drain for so many lines.
///
/// # Safety
///
/// As for [`Drain::new`].
pub(super) type StreamFn = unsafe fn(&mut Drain, usize);

/// Runs on their way to the destination, a few lines at a time.
pub(super) struct Drain<'a> {
    kernel: StreamFn,
    /// Those not yet finished, and a carry for each.
    runs: Runs<'a>,
    carries: &'a mut [Carry],
    /// The bytes of the first run that are dealt with, once it has been started.
    done: Option<usize>,
}

impl<'a> Drain<'a> {
    /// # Safety
    ///
    /// The processor has the kernel's instruction set. The runs are valid while the drain lives,
    /// and no other thread touches their destination until the carries are passed to [`finish`].
    pub unsafe fn new(kernel: StreamFn, runs: Runs<'a>, carries: &'a mut [Carry]) -> Self {
        assert!(carries.len() >= runs.starts.len());
        Drain { kernel, runs, carries, done: None }
    }

    pub fn bytes(&self) -> usize {
        self.runs.starts.len() * self.runs.len
    }

    #[inline]
    pub fn write(&mut self, lines: usize) {
        // SAFETY: the promise made to `new`.
        unsafe { (self.kernel)(self, lines) }
    }
}

/// The end of a run, not yet written.
#[derive(Clone, Copy)]
pub(super) struct Carry {
    /// The last line's worth of the run. The bytes due are those after the last line boundary.
    tail: [u8; LINE],
    /// Just past the run in the destination. Null if nothing is due.
    end: *mut u8,
}

impl Carry {
    pub const EMPTY: Carry = Carry { tail: [0; LINE], end: ptr::null_mut() };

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
