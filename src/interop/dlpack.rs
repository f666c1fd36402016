//! DLPack, both ways, through dlpark.

use bytemuck::Pod;
use dlpark::{
    DlpackFlags,
    ffi::{DLDataType, DLDevice, DLDeviceType, DLManagedTensorVersioned},
    metadata::Dynamic,
    versioned::Dlpack,
};
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use crate::{Element, Error, Layout, MemSpace, Result, Strided, View, ViewGuard, space::Place};

/// An element type that DLPack has a code for.
pub trait DlpackElement: Element + Pod + sealed::Coded {}

mod sealed {
    pub trait Coded {
        const DTYPE: super::DLDataType;
    }
}

macro_rules! elements {
    ($($type:ty: $code:ident),*) => {$(
        impl DlpackElement for $type {}

        impl sealed::Coded for $type {
            const DTYPE: DLDataType = DLDataType::$code;
        }
    )*};
}
elements!(i8: I8, i16: I16, i32: I32, i64: I64, u8: U8, u16: U16, u32: U32, u64: U64);
elements!(f16: F16, bf16: BF16, f32: F32, f64: F64, Complex32: C64, Complex64: C128);

fn device_of(space: &impl MemSpace) -> DLDevice {
    match space.place() {
        Place::Host => DLDevice::CPU,
        Place::Pinned => DLDevice { device_type: DLDeviceType::CUDAHOST, device_id: 0 },
        Place::Device(queue) => {
            DLDevice { device_type: DLDeviceType::CUDA, device_id: queue.ordinal() as i32 }
        }
    }
}

fn refuse(why: impl std::fmt::Display) -> Error {
    Error::InvalidArgument(format!("DLPack: {why}"))
}

/// A consumer may give a tensor back while its kernels still run, on streams that we do not know.
struct Exported<T: Element, const R: usize, L: Layout, M: MemSpace>(View<T, R, L, M>);

impl<T: Element, const R: usize, L: Layout, M: MemSpace> Drop for Exported<T, R, L, M> {
    fn drop(&mut self) {
        if let Place::Device(queue) = self.0.space().place() {
            _ = queue.fence_all_streams();
        }
    }
}

impl<T: DlpackElement, const R: usize, L: Layout, M: MemSpace> View<T, R, L, M> {
    /// Hands the view to another library, without copying. A device view is fenced first, so the
    /// consumer may use any stream.
    ///
    /// ```
    /// use stridekit::{Host, LayoutLeft, Strided, View};
    ///
    /// let tensor = View::<f32, 2, LayoutLeft>::zeros([3, 4])?.into_dlpack()?;
    /// // SAFETY: the tensor is valid, and nothing else reaches its elements.
    /// let back = unsafe { View::<f32, 2, Strided>::from_dlpack(tensor, &Host) }?;
    /// assert_eq!(back.strides(), [1, 3]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn into_dlpack(mut self) -> Result<Dlpack> {
        if let Place::Device(queue) = self.space().place() {
            queue.fence()?;
        }
        let first = if self.is_empty() { std::ptr::null_mut() } else { self.as_mut_ptr().cast() };
        let (extents, strides, device) = (self.extents(), self.strides(), device_of(self.space()));
        let prepared = Dynamic::new(&extents[..], &strides[..])
            .prepare_as::<DLManagedTensorVersioned>()
            .map_err(refuse)?;
        let mut tensor = prepared.initialize(Box::new(Exported(self)));
        tensor.set_data(first).set_dtype(T::DTYPE).set_device(device);
        // SAFETY: the tensor describes the view that it owns.
        Ok(unsafe { tensor.finish() })
    }
}

impl<T: DlpackElement, const R: usize, M: MemSpace> View<T, R, Strided, M> {
    /// Takes another library's tensor, without copying, and gives it back when dropped.
    ///
    /// # Safety
    ///
    /// The tensor is as it describes itself, and nothing else reads or writes its elements while
    /// the view is in use. For a device, the producer's work is finished or ordered before the
    /// space's stream: pass that stream to `__dlpack__`.
    ///
    /// # Errors
    ///
    /// If the type, rank or device is another, or the tensor is misaligned. Also if it is read-only
    /// or may overlap itself: [`ViewGuard::from_dlpack`] takes those.
    pub unsafe fn from_dlpack(tensor: Dlpack, space: &M) -> Result<Self> {
        if tensor.flags().contains(DlpackFlags::READ_ONLY) {
            return Err(refuse("the tensor is read-only, so use `ViewGuard::from_dlpack`"));
        }
        let (first, extents, strides) = describe(&tensor, space)?;
        // SAFETY: the caller's promise.
        unsafe { View::from_raw_parts(first, extents, strides, space, tensor) }
    }
}

impl<T: DlpackElement, const R: usize, M: MemSpace> ViewGuard<'static, T, R, Strided, M> {
    /// [`View::from_dlpack`] for reading only, which takes read-only and broadcast tensors too.
    ///
    /// # Safety
    ///
    /// As there, except that others may read the elements too.
    pub unsafe fn from_dlpack(tensor: Dlpack, space: &M) -> Result<Self> {
        let (first, extents, strides) = describe(&tensor, space)?;
        // SAFETY: the caller's promise, and a guard never writes.
        Ok(ViewGuard::owning(
            unsafe { View::over_foreign(first, extents, strides, space, tensor) }?,
            (),
        ))
    }
}

/// The first element, extents and strides, once the tensor has proved to suit.
fn describe<T: DlpackElement, const R: usize>(
    tensor: &Dlpack,
    space: &impl MemSpace,
) -> Result<(*mut T, [usize; R], [isize; R])> {
    let tensor = tensor.validate().map_err(refuse)?;
    let (found, wanted) = (tensor.dtype(), T::DTYPE);
    if (found.code, found.bits, found.lanes) != (wanted.code, wanted.bits, wanted.lanes) {
        return Err(refuse(format!(
            "the tensor's type is {found:?}, not {}",
            std::any::type_name::<T>()
        )));
    }
    let (found, wanted) = (tensor.device(), device_of(space));
    let pinned_as_host =
        found.device_type == DLDeviceType::CUDAHOST && wanted.device_type == DLDeviceType::CPU;
    let same_gpu = found.device_type != DLDeviceType::CUDA || found.device_id == wanted.device_id;
    if !(pinned_as_host || (found.device_type == wanted.device_type && same_gpu)) {
        return Err(refuse(format!("the tensor is on {found:?}, not in {space:?}")));
    }
    let (shape, strides) = (tensor.shape(), tensor.strides_or_compact().map_err(refuse)?);
    if shape.len() != R {
        return Err(refuse(format!("a tensor of shape {shape:?} is no view of rank {R}")));
    }
    let first = tensor.data_ptr().cast_mut().wrapping_byte_add(tensor.byte_offset() as usize);
    Ok((
        first.cast(),
        std::array::from_fn(|axis| shape[axis] as usize),
        std::array::from_fn(|axis| strides[axis] as isize),
    ))
}
