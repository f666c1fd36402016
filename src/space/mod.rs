//! Where memory lives, and who owns it. Nothing here knows of shapes.

mod device;
mod host;
mod step;

use std::fmt::Debug;

pub use self::{
    device::{Device, Pinned},
    host::Host,
    step::step_scope,
};
pub(crate) use self::{
    host::{CacheLine, HostMemory},
    sealed::{Allocation, Contents, Place},
};
use crate::runtime::cuda::{DeviceMemory, PinnedMemory, Queue};

/// Where a view's elements live: [`Host`], [`Pinned`] or [`Device`].
///
/// ```
/// use stridekit::{Host, LayoutLeft, MemSpace, Result, View};
///
/// fn ones<M: MemSpace>(space: &M) -> Result<View<f32, 2, LayoutLeft, M>> {
///     let mut view = View::zeros_in([2, 2], space)?;
///     view.fill(1.0).map(|()| view)
/// }
/// assert_eq!(ones(&Host)?.to_vec()?, [1.0; 4]); // or ones(&Device::new(0)?)
/// # Ok::<(), stridekit::Error>(())
/// ```
pub trait MemSpace: sealed::MemSpace + Clone + Debug + Send + Sync + 'static {
    /// The layout that suits a loop over the first axis in this space, as Kokkos' default does:
    /// `LayoutRight` on the host, where a thread works through neighbouring memory, and `LayoutLeft`
    /// on a GPU, where neighbouring threads should.
    type PreferredLayout: crate::DenseLayout;
}

/// A space that the CPU can index: [`Host`] or [`Pinned`].
#[diagnostic::on_unimplemented(
    message = "the host cannot reach `{Self}` memory",
    note = "`deep_copy` the view to `Host` or `Pinned` memory first"
)]
pub trait HostSpace: MemSpace<Side = Host> {}

/// Frees its memory when dropped.
#[allow(dead_code, reason = "most variants are held only to be dropped")]
pub(crate) enum Owner {
    Host(HostMemory),
    Pinned(PinnedMemory),
    Device(DeviceMemory),
    /// Another library's claim on its memory.
    Foreign(Box<dyn Send>),
}

#[expect(private_interfaces, reason = "users cannot name these items")]
pub(crate) mod sealed {
    use std::alloc::Layout;

    use super::{Owner, Queue};
    use crate::Result;

    pub trait MemSpace {
        /// `Host` or `Device`: what runs a loop over this memory.
        type Side;
        const IS_DEVICE: bool = false;
        fn place(&self) -> Place<'_>;
        fn allocate(&self, layout: Layout, contents: Contents) -> Result<Allocation>;
    }

    #[derive(Clone, Copy, PartialEq)]
    pub enum Contents {
        Zeros,
        /// The memory must be written before it is read.
        Any,
        /// The same, for a new copy of a view. On the host that is memory which a `Vec` could own.
        Copy,
    }

    /// A space, with no type.
    #[derive(Clone, Copy)]
    pub enum Place<'a> {
        Host,
        Pinned,
        /// With the memory's home stream.
        Device(&'a Queue),
    }

    pub struct Allocation {
        /// Aligned, and not null.
        pub(crate) start: *mut u8,
        pub(crate) owner: Owner,
    }
}

impl Allocation {
    /// Memory from an allocator that aligns to `granted` bytes, with room to align it further.
    fn realigned(
        layout: std::alloc::Layout,
        granted: usize,
        allocate: impl FnOnce(usize) -> crate::Result<(*mut u8, Owner)>,
    ) -> crate::Result<Allocation> {
        let (start, owner) = allocate(layout.size() + layout.align().saturating_sub(granted))?;
        Ok(Allocation { start: start.map_addr(|at| at.next_multiple_of(layout.align())), owner })
    }
}
