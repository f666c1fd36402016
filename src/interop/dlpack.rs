//! DLPack, both ways, through dlpark.

use std::any::Any;

use dlpark::{
    DlpackFlags, Managed, ManagedTensorBase,
    ffi::{DLDataType, DLDevice, DLDeviceType},
    metadata::Dynamic,
    versioned::Dlpack,
};
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use crate::{
    Device, Element, Error, Host, Layout, MemSpace, Result, Strided, View, ViewGuard,
    space::{Owner, Place},
};

/// An element type that DLPack has a code for: `bool`, an integer of up to 64 bits, a float, or a
/// complex number.
pub trait DlpackElement: Element + sealed::Coded + 'static {}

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
elements!(bool: BOOL, f16: F16, bf16: BF16, f32: F32, f64: F64, Complex32: C64, Complex64: C128);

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
struct Exported {
    view: Option<Box<dyn Send>>,
    bytes: usize,
    /// The GPU that the consumer works on, if any.
    gpu: Option<Device>,
}

impl Drop for Exported {
    fn drop(&mut self) {
        if let (Some(gpu), Some(view)) = (&self.gpu, self.view.take()) {
            gpu.queue.drop_when_idle(view, self.bytes);
        }
    }
}

impl<T: DlpackElement, const R: usize, L: Layout, M: MemSpace> View<T, R, L, M> {
    /// Hands the view to another library, as a versioned tensor in the view's own space. NumPy,
    /// PyTorch and CuPy take those. A device view is fenced first, so the consumer may use any stream.
    ///
    /// Only a view with a negative stride is copied, since PyTorch aborts on those and others refuse
    /// them. GPU memory that the consumer gives back is kept, as a memory pool would keep it, until
    /// an allocation needs it or [`Device::free_memory`] is called.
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
    ///
    /// # Errors
    ///
    /// If the view is pinned: [`into_dlpack_as`](Self::into_dlpack_as) takes those. Also if it has a
    /// negative stride over another library's memory, which a copy would no longer share.
    pub fn into_dlpack(self) -> Result<Dlpack> {
        let space = self.space().clone();
        if let Place::Pinned = space.place() {
            return Err(refuse(
                "few libraries know pinned memory, so pass `into_dlpack_as` the space that yours \
                 works in: `&Host` for NumPy, or the GPU for CuPy",
            ));
        }
        self.into_dlpack_as(&space)
    }

    /// [`into_dlpack`](Self::into_dlpack) with a choice of the tensor's form and space.
    ///
    /// `F` is `DLManagedTensorVersioned`, or `DLManagedTensor` for a consumer that takes only
    /// unversioned tensors, as JAX does. `space` is the view's own. A pinned view can also pass for
    /// memory of the `Host` or of any GPU, since both reach it.
    ///
    /// ```
    /// use stridekit::{Host, View, dlpark::ffi::DLManagedTensor};
    ///
    /// let for_jax = View::<bool, 2>::zeros([3, 4])?.into_dlpack_as::<DLManagedTensor>(&Host)?;
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn into_dlpack_as<F: ManagedTensorBase>(
        mut self,
        space: &impl MemSpace,
    ) -> Result<Managed<F>> {
        match (self.space().place(), space.place()) {
            (Place::Host, Place::Host) | (Place::Pinned, _) => {}
            (Place::Device(home), Place::Device(wanted)) if home.shares_memory_with(wanted) => {}
            _ => return Err(refuse(format!("a view in {:?} is not in {space:?}", self.space()))),
        }
        if self.raw.mapping.reach().is_some_and(|reach| reach.start < 0) {
            if let Owner::Foreign(_) = self.owner() {
                return Err(refuse(
                    "most libraries take no negative strides: export a `to_owned` copy",
                ));
            }
            self = self.copy_to(self.space())?;
        }
        if let Place::Device(queue) = self.space().place() {
            queue.fence()?;
        }
        let first = if self.is_empty() { std::ptr::null_mut() } else { self.as_mut_ptr().cast() };
        // Any stride that is still negative is one that means nothing.
        let strides = self.strides().map(|stride| if stride < 0 { 1 } else { stride });
        let prepared =
            Dynamic::new(&self.extents()[..], &strides[..]).prepare_as::<F>().map_err(refuse)?;
        let bytes = self.raw.mapping.checked_reach(size_of::<T>())?.len() * size_of::<T>();
        let gpu = (space as &dyn Any).downcast_ref().cloned();
        let mut tensor =
            prepared.initialize(Box::new(Exported { view: Some(Box::new(self)), bytes, gpu }));
        tensor.set_data(first).set_dtype(T::DTYPE).set_device(device_of(space));
        // SAFETY: the tensor describes the view that it owns.
        Ok(unsafe { tensor.finish() })
    }
}

impl<T: DlpackElement, const R: usize, M: MemSpace> View<T, R, Strided, M> {
    /// Takes another library's tensor, versioned or not, without copying, and gives it back when
    /// dropped. A tensor in CUDA's managed memory can be taken into `Host` or into any GPU's space.
    ///
    /// # Safety
    ///
    /// The tensor is as it describes itself, and nothing else reads or writes its elements while
    /// the view is in use. For a device, the producer's work is finished or ordered before the
    /// space's stream: pass that stream to `__dlpack__`. An unversioned tensor cannot say that it is
    /// read-only, as JAX's are: take those with [`ViewGuard::from_dlpack`].
    ///
    /// # Errors
    ///
    /// If the type, rank or device is another, the tensor is misaligned, or a `bool` is neither
    /// 0 nor 1. Also if it is read-only or may overlap itself: [`ViewGuard::from_dlpack`] takes those.
    pub unsafe fn from_dlpack(
        tensor: Managed<impl ManagedTensorBase + 'static>,
        space: &M,
    ) -> Result<Self> {
        if tensor.flags().contains(DlpackFlags::READ_ONLY) {
            return Err(refuse("the tensor is read-only, so use `ViewGuard::from_dlpack`"));
        }
        // SAFETY: the caller's promise.
        let (first, extents, strides) = unsafe { describe(&tensor, space) }?;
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
    pub unsafe fn from_dlpack(
        tensor: Managed<impl ManagedTensorBase + 'static>,
        space: &M,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (first, extents, strides) = unsafe { describe(&tensor, space) }?;
        // SAFETY: the caller's promise, and a guard never writes.
        Ok(ViewGuard::owning(
            unsafe { View::over_foreign(first, extents, strides, space, tensor) }?,
            (),
        ))
    }
}

/// The first element, extents and strides, once the tensor has proved to suit.
///
/// # Safety
///
/// As for `from_dlpack`.
unsafe fn describe<T: DlpackElement, const R: usize>(
    tensor: &Managed<impl ManagedTensorBase>,
    space: &impl MemSpace,
) -> Result<(*mut T, [usize; R], [isize; R])> {
    let tensor = tensor.validate().map_err(refuse)?;
    let (found, wanted) = (tensor.dtype(), T::DTYPE);
    if (found.code, found.bits, found.lanes) != (wanted.code, wanted.bits, wanted.lanes) {
        return Err(Error::ElementMismatch {
            origin: "the DLPack tensor".into(),
            found: format!("{found:?}").into(),
            expected: std::any::type_name::<T>().into(),
        });
    }
    let (found, wanted) = (tensor.device(), device_of(space));
    let is_reachable = match (found.device_type, space.place()) {
        (DLDeviceType::CPU, Place::Host) => true,
        (DLDeviceType::CUDAHOST, Place::Host | Place::Pinned) => true,
        (DLDeviceType::CUDAMANAGED, Place::Host | Place::Device(_)) => true,
        (DLDeviceType::CUDA, Place::Device(_)) => found.device_id == wanted.device_id,
        _ => false,
    };
    if !is_reachable {
        return Err(refuse(format!("the tensor is on {found:?}, not in {space:?}")));
    }
    let (shape, strides) = (tensor.shape(), tensor.strides_or_compact().map_err(refuse)?);
    if shape.len() != R {
        return Err(Error::RankMismatch {
            origin: "the DLPack tensor".into(),
            shape: shape.iter().map(|&extent| extent as usize).collect(),
            expected: R,
        });
    }
    let first = tensor.data_ptr().cast_mut().wrapping_byte_add(tensor.byte_offset() as usize);
    let extents = std::array::from_fn(|axis| shape[axis] as usize);
    let strides = std::array::from_fn(|axis| strides[axis] as isize);
    if T::DTYPE.code == DLDataType::BOOL.code {
        // SAFETY: the caller's promise.
        unsafe { check_bools(first.cast(), extents, strides, space) }?;
    }
    Ok((first.cast(), extents, strides))
}

/// To NumPy any byte but 0 is true, and its masks from images hold 255. To Rust that is no `bool`.
///
/// # Safety
///
/// These bytes can be read, in `space`.
unsafe fn check_bools<const R: usize>(
    first: *mut u8,
    extents: [usize; R],
    strides: [isize; R],
    space: &impl MemSpace,
) -> Result<()> {
    // One step along a broadcast axis shows all that it holds.
    let extents =
        std::array::from_fn(
            |axis| if strides[axis] == 0 { extents[axis].min(1) } else { extents[axis] },
        );
    // SAFETY: the caller's promise, and the view is only read.
    let bytes = unsafe { View::<u8, R, _, _>::over_foreign(first, extents, strides, space, ()) }?;
    match bytes.borrow_or_copy::<Strided, _>(&Host)?.iter().fold(0, |most, &byte| byte.max(most)) {
        0 | 1 => Ok(()),
        byte => Err(refuse(format!(
            "a bool is stored as {byte}, not 0 or 1: pass `mask.view('u1') != 0`"
        ))),
    }
}
