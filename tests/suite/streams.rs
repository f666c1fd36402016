//! Order between streams, asynchronous transfers and pinned memory.

use std::panic::{AssertUnwindSafe, catch_unwind};

use stridekit::{Device, Error, LayoutLeft, LayoutRight, Pinned, View, deep_copy, transfer_scope};

use crate::{elements, holding, support};

const EXTENTS: [usize; 2] = [3001, 2003];
const LEN: u32 = 3001 * 2003;

/// Keeps a stream busy for some milliseconds, so that missing waits show.
fn delay(gpu: &Device) {
    let mut ballast = View::<u8, 1, LayoutRight, Device>::zeros_in([1 << 28], gpu).unwrap();
    (0..20).for_each(|_| ballast.fill(1).unwrap());
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn copies_between_handles_are_ordered_both_ways_gpu() {
    let (first, second) = (support::gpu(), Device::new(0).unwrap());
    let ramp = holding::<u32, 2, LayoutRight, _>(EXTENTS, 0..LEN, &first);
    let mut dst = View::<u32, 2, LayoutLeft, Device>::zeros_in(EXTENTS, &second).unwrap();
    for slow in [&first, &second] {
        let mut src = View::<u32, 2, LayoutRight, Device>::zeros_in(EXTENTS, &first).unwrap();
        delay(slow);
        deep_copy(&mut src, &ramp).unwrap();
        deep_copy(&mut dst, &src).unwrap();
        src.fill(0).unwrap();
        drop(src);
        assert!(elements(&dst).into_iter().eq(0..LEN));
        dst.fill(0).unwrap();
    }
}

/// Two contexts take the path that two GPUs would.
#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a CUDA GPU"]
fn copies_between_contexts_gpu() {
    let first = support::gpu();
    let context = stridekit::cudarc::driver::CudaContext::new_non_primary(0, 0).unwrap();
    let second = Device::from_cuda_stream(context.new_stream().unwrap()).unwrap();
    let (extents, len) = ([5001, 4003], 5001 * 4003);
    let src = holding::<u32, 2, LayoutRight, _>(extents, 0..len, &first);
    let mut flat = View::<u32, 2, LayoutRight, Device>::zeros_in(extents, &second).unwrap();
    let mut transposed = View::<u32, 2, LayoutLeft, Device>::zeros_in(extents, &first).unwrap();
    delay(&second);
    deep_copy(&mut flat, &src).and(deep_copy(&mut transposed, &flat)).unwrap();
    flat.fill(0).unwrap();
    assert!(elements(&transposed).into_iter().eq(0..len));
    // Reversed on both sides, this is one block that starts before its first element.
    let (mut to, from) = (flat.reversed_mut(0), src.reversed(0));
    deep_copy(&mut to, &from).unwrap();
    assert!(elements(&flat).into_iter().eq(0..len));
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn scoped_transfers_follow_earlier_work_and_end_with_the_scope_gpu() {
    let gpu = support::gpu();
    let ramp = holding::<u32, 2, LayoutRight, _>(EXTENTS, 0..LEN, &gpu.pinned());
    let [mut up, mut down] =
        [0, 1].map(|_| View::<u32, 2, LayoutLeft, Device>::zeros_in(EXTENTS, &gpu).unwrap());
    let mut back = View::<u32, 2, LayoutRight, Pinned>::zeros_in(EXTENTS, &gpu.pinned()).unwrap();
    delay(&gpu);
    up.fill(9).and(down.fill(5)).unwrap();
    transfer_scope(|scope| {
        scope.upload(&mut up, &ramp)?;
        scope.download(back.subview_mut((1.., ..)), down.subview((1.., ..)))
    })
    .unwrap();
    let found: Vec<u32> = back.iter().rev().copied().collect();
    let (rest, first_row) = found.split_at(found.len() - EXTENTS[1]);
    assert!(rest.iter().all(|&value| value == 5) && first_row.iter().all(|&value| value == 0));
    assert!(elements(&up).into_iter().eq(0..LEN));

    delay(&gpu);
    let panicking = || {
        transfer_scope(|scope| -> Result<(), Error> {
            scope.download(&mut back, &up)?;
            panic!("on purpose")
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());
    assert!(back.iter().copied().rev().eq((0..LEN).rev()));
    let unequal = transfer_scope(|scope| scope.download(back.subview_mut((1.., ..)), &up));
    assert!(matches!(unequal, Err(Error::ExtentMismatch { .. })));
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn pinned_and_host_views_meet_in_a_loop_gpu() {
    let ramp = holding::<u32, 1, LayoutRight, _>([3], 0..3, &stridekit::Host);
    let mut pinned = ramp.mirror(&support::gpu().pinned()).unwrap();
    // SAFETY: no slice of the view goes to CUDA.
    let as_host = unsafe { pinned.as_host_mut() };
    stridekit::algorithm::transform(as_host, &ramp, |x| x + 1).unwrap();
    assert_eq!(elements(&pinned), [1, 2, 3]);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn reused_device_memory_reads_as_zeros_gpu() {
    let gpu = support::gpu();
    for _ in 0..3 {
        let mut view = View::<u32, 2, LayoutRight, Device>::zeros_in(EXTENTS, &gpu).unwrap();
        assert!(elements(&view).iter().all(|&value| value == 0));
        view.fill(3).unwrap();
    }
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a CUDA GPU"]
fn pinned_memory_is_not_write_combined_gpu() {
    use stridekit::cudarc::driver::sys;

    let gpu = support::gpu();
    let mut pinned = View::<u8, 1, LayoutRight, Pinned>::zeros_in([4096], &gpu.pinned()).unwrap();
    gpu.cuda_stream().context().bind_to_thread().unwrap();
    let mut flags = 0;
    // SAFETY: the pointer is the start of a pinned allocation.
    unsafe { sys::cuMemHostGetFlags(&mut flags, pinned.as_mut_ptr().cast()) }.result().unwrap();
    assert_eq!(flags & sys::CU_MEMHOSTALLOC_WRITECOMBINED, 0);
}

/// cudarc stores the errors of its `Drop`s on the context, for its next call to report.
#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a CUDA GPU"]
fn a_stored_cudarc_error_does_not_skip_the_wait_gpu() {
    use stridekit::cudarc::driver::{CudaContext, DriverError, sys::CUresult};

    let context = CudaContext::new_non_primary(0, 0).unwrap();
    let gpu = Device::from_cuda_stream(context.new_stream().unwrap()).unwrap();
    let src = holding::<u32, 2, LayoutRight, _>(EXTENTS, 0..LEN, &gpu);
    let mut back = src.mirror(&gpu.pinned()).unwrap();
    delay(&gpu);
    transfer_scope(|scope| {
        scope.download(&mut back, &src)?;
        context.record_err::<()>(Err(DriverError(CUresult::CUDA_ERROR_INVALID_VALUE)));
        Ok(())
    })
    .unwrap();
    assert!(back[[3000, 2002]] == LEN - 1 && context.check_err().is_err());
}
