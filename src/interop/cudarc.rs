//! Sharing contexts, streams and memory with cudarc.

use std::{slice, sync::Arc};

use bytemuck::Pod;
use cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, HostSlice, SyncOnDrop,
};

use crate::{
    DenseLayout, Device, Element, LayoutRight, Order, Pinned, Result, Subview, SubviewMut, View,
    ViewGuard, ViewGuardMut, ViewRef,
    layout::Mapping,
    runtime::cuda::{DropInContext, Queue, enter},
};

impl Device {
    /// A handle that works in the caller's context and on the caller's stream.
    ///
    /// ```no_run
    /// use stridekit::{Device, cudarc::driver::CudaContext};
    ///
    /// let stream = CudaContext::new(0)?.new_stream()?;
    /// let gpu = Device::from_cuda_stream(stream)?;
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no NVRTC, or the stream is CUDA's per-thread one.
    pub fn from_cuda_stream(stream: Arc<CudaStream>) -> Result<Device> {
        Ok(Device { queue: Arc::new(Queue::adopt(stream)?) })
    }

    /// This handle's stream. Work that you enqueue there is in order with the crate's. A stream that
    /// the crate has made is also in order with the default stream.
    ///
    /// Inside a [`step_scope`](crate::step_scope), call this anew before each piece of such work. It
    /// sends what the scope has gathered so far.
    pub fn cuda_stream(&self) -> &Arc<CudaStream> {
        self.queue.stream.submit();
        self.queue.stream.raw()
    }

    /// Borrows a `CudaSlice` as a flat view. Its home is the slice's own stream.
    /// [`reshape`](ViewRef::reshape) and [`as_strided`](ViewRef::as_strided) give it axes.
    ///
    /// ```no_run
    /// use stridekit::{Device, Order};
    ///
    /// let gpu = Device::new(0)?;
    /// let slice = gpu.cuda_stream().clone_htod(&[1.0f32, 2.0, 3.0, 4.0])?;
    /// let flat = gpu.borrow_slice(&slice)?;
    /// assert_eq!(flat.reshape([2, 2], Order::ColumnMajor)?.to_vec()?, [1.0, 3.0, 2.0, 4.0]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn borrow_slice<'a, T: Element + Pod>(
        &self,
        slice: &'a CudaSlice<T>,
    ) -> Result<ViewGuard<'a, T, 1, LayoutRight, Device>> {
        let _entered = enter(slice.context())?;
        let (address, claim) = slice.device_ptr(slice.stream());
        // SAFETY: the slice, and so its context, is borrowed for as long as the guard lives.
        unsafe {
            let claim = DropInContext::new(claim, slice.context());
            Ok(ViewGuard::owning(self.flat_view(address, slice.len(), slice.stream())?, claim))
        }
    }

    /// [`borrow_slice`](Self::borrow_slice), for writing.
    pub fn borrow_slice_mut<'a, T: Element + Pod>(
        &self,
        slice: &'a mut CudaSlice<T>,
    ) -> Result<ViewGuardMut<'a, T, 1, LayoutRight, Device>> {
        let (len, stream) = (slice.len(), slice.stream().clone());
        let _entered = enter(stream.context())?;
        // SAFETY: the slice keeps its stream alive, and is borrowed for `'a`.
        let (address, claim) = slice.device_ptr_mut(unsafe { &*Arc::as_ptr(&stream) });
        // SAFETY: the slice, with its context, is exclusively borrowed for as long as the guard lives.
        unsafe {
            let claim = DropInContext::new(claim, stream.context());
            Ok(ViewGuardMut::owning(self.flat_view(address, len, &stream)?, claim))
        }
    }

    /// Work on the view goes to the stream that will free the memory, so it is in order with that
    /// even if the view is forgotten.
    ///
    /// # Safety
    ///
    /// `address` holds `len` elements, which are the view's to use in the order of `home`.
    unsafe fn flat_view<T: Element>(
        &self,
        address: u64,
        len: usize,
        home: &Arc<CudaStream>,
    ) -> Result<View<T, 1, LayoutRight, Device>> {
        let space = if home == self.cuda_stream() {
            self.clone()
        } else {
            Device::from_cuda_stream(home.clone())?
        };
        let mapping = Mapping::dense([len], Order::RowMajor, size_of::<T>())?;
        let first = std::ptr::without_provenance_mut(address as usize);
        // cudarc would free the slice ahead of any work on it that a step had held back.
        let paused = space.queue.stream.pause_steps();
        // SAFETY: the caller vouches for `len` elements at `address`.
        unsafe { View::over_pointer(first, mapping, space, paused) }
    }
}

impl<T: Element, const R: usize, L: DenseLayout> ViewRef<T, R, L, Device> {
    /// Makes `stream` wait for the view's home. On another stream, the guard waits for that in turn.
    fn address_for<'a>(&self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        let home = self.space().cuda_stream();
        if **home == *stream {
            return (self.as_ptr() as u64, SyncOnDrop::Sync(None));
        }
        let _entered = enter(stream.context());
        stream.context().record_err(stream.join(home).or_else(|_| home.synchronize()));
        (self.as_ptr() as u64, SyncOnDrop::Sync(Some(stream)))
    }
}

/// Dense device views go wherever cudarc takes a slice, as their elements in memory order.
macro_rules! device_slices {
    ($($handle:ty $(: $mutable:ident)?),*) => {$(
        impl<T: Element, const R: usize, L: DenseLayout> DeviceSlice<T> for $handle {
            fn len(&self) -> usize {
                ViewRef::len(self)
            }

            fn stream(&self) -> &Arc<CudaStream> {
                self.space().cuda_stream()
            }
        }

        impl<T: Element, const R: usize, L: DenseLayout> DevicePtr<T> for $handle {
            fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                self.address_for(stream)
            }
        }

        $(impl<T: Element + Pod, const R: usize, L: DenseLayout> $mutable<T> for $handle {
            fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                self.address_for(stream)
            }
        })?
    )*};
}
device_slices!(View<T, R, L, Device>: DevicePtrMut, SubviewMut<'_, T, R, L, Device>: DevicePtrMut, Subview<'_, T, R, L, Device>);

/// Dense pinned views go wherever cudarc takes host memory, as their elements in memory order. The
/// call then returns only once its copy is done. cudarc has one trait for reading and for writing,
/// so a `Subview` cannot have it: pass `&*subview`.
macro_rules! host_slices {
    ($($handle:ty),*) => {$(
        impl<T: Element + Pod, const R: usize, L: DenseLayout> HostSlice<T> for $handle {
            fn len(&self) -> usize {
                ViewRef::len(self)
            }

            unsafe fn stream_synced_slice<'a>(
                &'a self,
                stream: &'a CudaStream,
            ) -> (&'a [T], SyncOnDrop<'a>) {
                (self.host_slice().expect("a dense layout"), SyncOnDrop::sync_stream(stream))
            }

            unsafe fn stream_synced_mut_slice<'a>(
                &'a mut self,
                stream: &'a CudaStream,
            ) -> (&'a mut [T], SyncOnDrop<'a>) {
                // SAFETY: the view is dense, on the host and exclusively borrowed.
                let elements = unsafe { slice::from_raw_parts_mut(self.as_mut_ptr(), ViewRef::len(self)) };
                (elements, SyncOnDrop::sync_stream(stream))
            }
        }
    )*};
}
host_slices!(ViewRef<T, R, L, Pinned>, View<T, R, L, Pinned>, SubviewMut<'_, T, R, L, Pinned>);
