//! Writing runs past the caches, in whole lines wherever they start and end.
//!
//! A part of a line costs a read of that line from memory. So the bytes that a run leaves short of
//! a line boundary wait in a [`Carry`] for the run that continues it.

use std::ptr;

use super::{
    lookahead::Lookahead,
    simd::{LINE, Vector, stream_fence},
};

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

/// Copies `runs`, with one carry for each.
///
/// # Safety
///
/// The processor has the level's instruction set. The runs are valid, and no other thread touches
/// their destination until the carries have been passed to [`finish`].
pub(super) type StreamFn = unsafe fn(&Runs, &mut [Carry], &mut Lookahead);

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
            unsafe { ptr::copy_nonoverlapping(self.tail[LINE - due..].as_ptr(), self.end.sub(due), due) }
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
pub(super) unsafe fn kernel<V: Vector>(runs: &Runs, carries: &mut [Carry], ahead: &mut Lookahead) {
    let &Runs { dst, starts, src, pitch, len, continued } = runs;
    assert!(carries.len() >= starts.len());
    for (index, (&start, carry)) in starts.iter().zip(carries).enumerate() {
        // SAFETY: all reads stay within the run's source. Writes stay within its destination, but
        // for the joined line, whose first part belongs to the run that the carry holds.
        unsafe {
            let (dst, src) = (dst.offset(start), src.add(index * pitch));
            if len < LINE {
                ptr::copy_nonoverlapping(src, dst, len);
                continue;
            }
            let head = dst.addr().wrapping_neg() % LINE;
            if head > 0 && carry.end == dst {
                let joined = [carry.tail, src.cast::<[u8; LINE]>().read()];
                stream_line::<V>(dst.sub(LINE - head), joined.as_flattened()[head..].as_ptr());
                carry.end = ptr::null_mut();
            } else if head > 0 {
                ptr::copy_nonoverlapping(src, dst, head);
            }
            let mut done = head;
            while done + 2 * LINE <= len {
                ahead.advance(2 * LINE);
                stream_line::<V>(dst.add(done), src.add(done));
                stream_line::<V>(dst.add(done + LINE), src.add(done + LINE));
                done += 2 * LINE;
            }
            ahead.advance(len - done + head);
            if done + LINE <= len {
                stream_line::<V>(dst.add(done), src.add(done));
                done += LINE;
            }
            if done < len && continued {
                carry.write_out();
                carry.tail = src.add(len - LINE).cast::<[u8; LINE]>().read();
                carry.end = dst.add(len);
            } else if done < len {
                ptr::copy_nonoverlapping(src.add(done), dst.add(done), len - done);
            }
        }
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
