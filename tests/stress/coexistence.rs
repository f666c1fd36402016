//! Sharing a GPU with another library, which cudarc plays here. A graph capture concerns the whole
//! process, so these tests run one at a time too.

use std::{sync::Arc, time::Instant};

use stridekit::{
    Device, Host, LayoutLeft, LayoutRight, View,
    cudarc::driver::{CudaContext, CudaStream, result, sys},
    deep_copy,
    kernel::{Grid, Kernel, Source},
    transfer_scope,
};
use support::{Flat, elements, holding};

use crate::alone;

/// Keeps the stream of `gpu` busy for about 300 ms.
fn stall(gpu: &Device) -> Kernel {
    let text = r#"extern "C" __global__ void stall() {
        for (long long start = clock64(); clock64() - start < 500'000'000;) {}
    }"#;
    let [kernel] = gpu.compile(&Source::new("stall.cu", text), ["stall"]).unwrap();
    relaunch(&kernel);
    kernel
}

fn relaunch(stall: &Kernel) {
    // SAFETY: the kernel touches no memory.
    unsafe { stall.launch(Grid::linear(1, 1), ()) }.unwrap();
}

/// Allocates, copies, compiles and drops, on a new handle. `check` follows each step.
fn use_the_crate(check: impl Fn(&str)) {
    let gpu = Device::new(0).unwrap();
    check("opening");
    let other = gpu.new_stream().unwrap();
    let rows = holding::<u32, 2, LayoutRight, _>([1000, 700], 0..700_000, &gpu);
    let mut columns = rows.copy_as::<LayoutLeft, _>(&other).unwrap();
    assert!(columns.copy_as::<LayoutRight, _>(&Host).unwrap().iter().copied().eq(0..700_000));
    check("copies");
    let mut pinned = rows.mirror(&gpu.pinned()).unwrap();
    transfer_scope(|scope| scope.download(&mut pinned, &columns)).unwrap();
    drop(pinned);
    check("pinned memory");
    drop(stall(&other));
    check("dropping a kernel");
    drop(stall(&other));
    check("unloading a kernel");
    columns.fill(1).and(other.fence()).unwrap();
    drop((rows, columns, other, gpu));
    check("closing");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn the_callers_context_stays_current_gpu() {
    let _alone = alone();
    let fresh_thread =
        || use_the_crate(|step| assert_eq!(result::ctx::get_current(), Ok(None), "{step}"));
    std::thread::spawn(fresh_thread).join().unwrap();

    let gpu = support::gpu();
    let mut slice = gpu.cuda_stream().alloc_zeros::<u8>(4).unwrap();
    let theirs = CudaContext::new_non_primary(0, 0).unwrap();
    let check =
        |step: &str| assert_eq!(result::ctx::get_current(), Ok(Some(theirs.cu_ctx())), "{step}");
    use_the_crate(check);
    gpu.borrow_slice_mut(&mut slice).unwrap().fill(1).unwrap();
    assert_eq!(elements(&gpu.borrow_slice(&slice).unwrap()), [1; 4]);
    #[cfg(feature = "dlpack")]
    drop(Flat::<u8, _>::zeros_in([4], &gpu).unwrap().into_dlpack().unwrap());
    gpu.free_memory().unwrap();
    check("borrowing and exporting");
    // The slice outlives the handle that made its stream.
    drop(gpu);
    assert_eq!(slice.stream().clone_dtoh(&slice).unwrap(), [1; 4]);
}

fn foreign_stream() -> Arc<CudaStream> {
    CudaContext::new(0).unwrap().new_stream().unwrap()
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn another_librarys_graph_capture_survives_gpu() {
    let (_alone, theirs) = (alone(), foreign_stream());
    theirs.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let check = |step: &str| {
        let active = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE;
        assert_eq!(theirs.capture_status(), Ok(active), "{step}");
    };
    use_the_crate(check);
    #[cfg(feature = "dlpack")]
    drop(Flat::<u8, _>::zeros_in([4], &support::gpu()).unwrap().into_dlpack().unwrap());
    check("giving a tensor back");
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    theirs.end_capture(flags).unwrap();
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn dropping_a_kernel_waits_for_no_one_gpu() {
    let (_alone, gpu) = (alone(), support::gpu());
    let theirs = Device::from_cuda_stream(foreign_stream()).unwrap();
    let ours = stall(&gpu);
    let _theirs = stall(&theirs);
    let start = Instant::now();
    drop(ours);
    assert!(start.elapsed().as_millis() < 50);
    gpu.fence().and(theirs.fence()).unwrap();
}

#[cfg(feature = "dlpack")]
#[test]
#[ignore = "needs a CUDA GPU"]
fn a_tensor_that_is_given_back_outlasts_its_consumers_work_gpu() {
    let (_alone, gpu, theirs) = (alone(), support::gpu(), foreign_stream());
    let (before, len) = (gpu.free_memory().unwrap(), 64 << 20);
    let seen = theirs.alloc_zeros::<u32>(4).unwrap();
    let mut view = Flat::<u32, _>::zeros_in([len], &gpu).unwrap();
    view.fill(7).unwrap();
    let (address, tensor) = (view.as_ptr() as u64, view.into_dlpack().unwrap());
    let _stall = stall(&Device::from_cuda_stream(theirs.clone()).unwrap());
    let to = stridekit::cudarc::driver::DevicePtr::device_ptr(&seen, &theirs).0;
    // SAFETY: both sides hold 16 bytes, and the tensor's must outlast this copy.
    unsafe { result::memcpy_dtod_async(to, address, 16, theirs.cu_stream()) }.unwrap();
    drop(tensor);
    Flat::<u32, _>::zeros_in([len], &gpu).unwrap().fill(9).unwrap();
    assert_eq!(theirs.clone_dtoh(&seen).unwrap(), [7; 4]);
    // More than any GPU has.
    for _ in 0..1000 {
        drop(Flat::<u32, _>::zeros_in([len], &gpu).unwrap().into_dlpack().unwrap());
    }
    assert!(gpu.free_memory().unwrap() + (128 << 20) > before);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cudarcs_copies_with_a_pinned_view_are_over_when_they_return_gpu() {
    let (_alone, gpu) = (alone(), support::gpu());
    let stream = gpu.cuda_stream();
    let mut slice = stream.clone_htod(&[7u32; 1000]).unwrap();
    let mut pinned = Flat::<u32, _>::zeros_in([1000], &gpu.pinned()).unwrap();
    let stall = stall(&gpu);
    stream.memcpy_dtoh(&slice, &mut pinned).unwrap();
    assert!(pinned.iter().all(|&value| value == 7));
    pinned.fill(8).unwrap();
    relaunch(&stall);
    stream.memcpy_htod(&*pinned.view(), &mut slice).unwrap();
    pinned.fill(9).unwrap();
    assert_eq!(stream.clone_dtoh(&slice).unwrap(), [8; 1000]);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn slices_of_the_users_own_context_object_are_in_order_gpu() {
    let (_alone, gpu) = (alone(), support::gpu());
    let ours = gpu.cuda_stream();
    for theirs in [CudaContext::new(0).unwrap().default_stream(), foreign_stream()] {
        let sevens = theirs.clone_htod(&[7u32; 1000]).unwrap();
        let mut slice = theirs.alloc_zeros::<u32>(1000).unwrap();
        let mut view = View::<u32, 1, LayoutRight, _>::zeros_in([1000], &gpu).unwrap();
        let stall = stall(&Device::from_cuda_stream(theirs.clone()).unwrap());
        theirs.memcpy_dtod(&sevens, &mut slice).unwrap();
        ours.memcpy_dtod(&slice, &mut view).unwrap();
        assert_eq!(elements(&view), [7; 1000]);

        deep_copy(&mut view, &Flat::<u32, _>::from_vec([1000], vec![8; 1000]).unwrap()).unwrap();
        relaunch(&stall.on(&gpu).unwrap());
        ours.memcpy_dtod(&view, &mut slice).unwrap();
        assert_eq!(theirs.clone_dtoh(&slice).unwrap(), [8; 1000]);
    }
}
