//! Timing on the GPU: by events, with L2 flushed before each run.

use std::cell::RefCell;

use stridekit::{
    Device,
    cudarc::driver::{CudaEvent, result, sys},
    kernel::{Grid, Kernel, Source},
};

use super::Flat;

pub struct GpuTimer {
    gpu: Device,
    evict: Kernel,
    evicted: Flat<u128, Device>,
    events: Vec<[CudaEvent; 2]>,
    /// Kept between baselines: the driver clears freed memory in the background, which slows a copy.
    flat: RefCell<Flat<u8, Device>>,
}

impl GpuTimer {
    pub fn new(gpu: &Device, runs: usize) -> GpuTimer {
        let context = gpu.cuda_stream().context();
        let source = Source::new("evict.cu", include_str!("../../kernels/testing/evict.cu"));
        let [evict] = gpu.compile(&source, ["evict"]).unwrap();
        let l2 =
            context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE).unwrap();
        let event = |_| context.new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT)).unwrap();
        GpuTimer {
            gpu: gpu.clone(),
            evict,
            evicted: Flat::zeros_in([(l2 as usize * 4 / 16).next_multiple_of(1024)], gpu).unwrap(),
            events: (0..runs).map(|_| [0, 1].map(event)).collect(),
            flat: RefCell::new(Flat::zeros_in([0], gpu).unwrap()),
        }
    }

    /// The median seconds that the work which `enqueue` puts on the GPU's stream takes.
    pub fn time(&self, mut enqueue: impl FnMut()) -> f64 {
        let stream = self.gpu.cuda_stream();
        let address = self.evicted.as_ptr() as u64;
        enqueue();
        for [start, end] in &self.events {
            let grid = Grid::linear(self.evicted.len() / 1024, 1024);
            // SAFETY: the kernel takes one pointer, and has one thread for each of its vectors.
            unsafe { self.evict.launch(grid, (address,)) }.unwrap();
            start.record(stream).unwrap();
            enqueue();
            end.record(stream).unwrap();
        }
        let mut seconds: Vec<f64> = self.events.iter().map(seconds_between).collect();
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    }

    /// The baseline: the driver's flat copy.
    pub fn time_memcpy(&self, bytes: usize) -> f64 {
        let (mut flat, half) = (self.flat.borrow_mut(), bytes.next_multiple_of(2 << 20));
        if flat.len() < 2 * half {
            *flat = Flat::zeros_in(
                [(2 * half).max(3 << 30).min(self.gpu.free_memory().unwrap() / 4).max(2 * half)],
                &self.gpu,
            )
            .unwrap();
            flat.fill(7).unwrap();
        }
        let (to, stream) = (flat.as_mut_ptr() as u64, self.gpu.cuda_stream());
        let from = to + half as u64;
        stream.context().bind_to_thread().unwrap();
        self.time(|| {
            // SAFETY: the view holds both halves, and is freed in this stream's order.
            unsafe { result::memcpy_dtod_async(to, from, bytes, stream.cu_stream()) }.unwrap()
        })
    }
}

/// cudarc's bindings for CUDA 13 call `cuEventElapsedTime_v2`, which drivers before 12.8 lack.
fn seconds_between([start, end]: &[CudaEvent; 2]) -> f64 {
    type Elapsed = unsafe extern "system" fn(&mut f32, sys::CUevent, sys::CUevent) -> sys::CUresult;
    end.synchronize().unwrap();
    let mut milliseconds = 0.0;
    // SAFETY: the driver is loaded already, the function has this type, and the events are alive.
    unsafe {
        let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        let driver = libloading::Library::new(name).unwrap();
        let elapsed = driver.get::<Elapsed>("cuEventElapsedTime").unwrap();
        elapsed(&mut milliseconds, start.cu_event(), end.cu_event()).result().unwrap();
    }
    f64::from(milliseconds) / 1e3
}
