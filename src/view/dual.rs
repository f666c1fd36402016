//! One array kept on the host and on a device.

use super::{View, ViewRef, deep_copy};
use crate::{
    Device, Element, Error, Layout, LayoutLeft, LayoutRight, MemSpace, Order, Result,
    layout::Mapping,
};

/// An array with a copy on the host, in layout `LH`, and one in space `M`, in layout `LD`.
///
/// Borrowing a side brings it up to date, and borrowing it mutably marks the other as stale. So
/// data moves only when it must, and there is no `sync` or `modify` to forget.
///
/// ```
/// use stridekit::{DualView, Host, LayoutLeft, LayoutRight, View};
///
/// # let space = Host;
/// // `space` is a `Device`, or `Host` where there is no GPU.
/// let mut field = DualView::<f64, 2, LayoutRight, LayoutLeft, _>::new(View::zeros([3, 4])?, &space)?;
/// field.device_mut()?.fill(1.0)?;
/// assert_eq!(field.host()?[[2, 3]], 1.0); // copied here
/// assert_eq!(field.host()?[[0, 0]], 1.0); // and not again
/// # Ok::<(), stridekit::Error>(())
/// ```
pub struct DualView<T, const R: usize, LH = LayoutRight, LD = LayoutLeft, M = Device> {
    host: View<T, R, LH>,
    device: View<T, R, LD, M>,
    stale: Stale,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stale {
    Neither,
    Host,
    Device,
}

impl<T: Element, const R: usize, LH: Layout, LD: Layout, M: MemSpace> DualView<T, R, LH, LD, M> {
    /// Pairs `host` with a mirror in `space`, which gets the elements when it is first borrowed.
    pub fn new(host: View<T, R, LH>, space: &M) -> Result<Self> {
        Ok(DualView { device: host.mirror_as(space)?, host, stale: Stale::Device })
    }

    /// Adopts two views, with no copy or allocation. The elements are those of `host`, and `device`
    /// gets them when it is first borrowed. If it is `device` that holds them, call
    /// [`overwrite_device`](Self::overwrite_device) next.
    ///
    /// ```
    /// use stridekit::{DualView, LayoutLeft, View};
    ///
    /// # let space = stridekit::Host;
    /// let mut results = View::<f64, 2, LayoutLeft, _>::zeros_in([3, 4], &space)?;
    /// results.fill(5.0)?;
    /// let mut both = DualView::from_views(View::<f64, 2>::zeros([3, 4])?, results)?;
    /// both.overwrite_device();
    /// assert_eq!(both.host()?[[2, 3]], 5.0);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the extents differ.
    pub fn from_views(host: View<T, R, LH>, device: View<T, R, LD, M>) -> Result<Self> {
        if host.extents() != device.extents() {
            let (destination, source_view) = (device.described(), host.described());
            return Err(Error::ExtentMismatch { destination, source_view });
        }
        Ok(DualView { host, device, stale: Stale::Device })
    }

    /// The extents of both sides.
    pub fn extents(&self) -> [usize; R] {
        self.host.extents()
    }

    /// The host side, up to date.
    #[doc(alias = "sync_host", alias = "view_host")]
    pub fn host(&mut self) -> Result<&ViewRef<T, R, LH>> {
        if self.stale == Stale::Host {
            deep_copy(&mut self.host, &self.device)?;
            self.stale = Stale::Neither;
        }
        Ok(&self.host)
    }

    /// The device side, up to date.
    #[doc(alias = "sync_device", alias = "view_device")]
    pub fn device(&mut self) -> Result<&ViewRef<T, R, LD, M>> {
        if self.stale == Stale::Device {
            deep_copy(&mut self.device, &self.host)?;
            self.stale = Stale::Neither;
        }
        Ok(&self.device)
    }

    /// The host side, up to date, for writing.
    #[doc(alias = "modify_host")]
    pub fn host_mut(&mut self) -> Result<&mut ViewRef<T, R, LH>> {
        self.host()?;
        Ok(self.overwrite_host())
    }

    /// The device side, up to date, for writing.
    #[doc(alias = "modify_device")]
    pub fn device_mut(&mut self) -> Result<&mut ViewRef<T, R, LD, M>> {
        self.device()?;
        Ok(self.overwrite_device())
    }

    /// The host side as it stands, for a caller that writes all of it. Nothing is copied, so any
    /// change to the device side that the host has not seen is lost.
    ///
    /// ```
    /// # use stridekit::{DualView, Host, LayoutLeft, LayoutRight, View};
    /// # let mut field = DualView::<f64, 2, LayoutRight, LayoutLeft, _>::new(View::zeros([3, 4])?, &Host)?;
    /// field.device_mut()?.fill(1.0)?;
    /// field.overwrite_host().fill(2.0)?; // the ones are never downloaded
    /// assert_eq!(field.device()?.to_vec()?, [2.0; 12]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn overwrite_host(&mut self) -> &mut ViewRef<T, R, LH> {
        self.stale = Stale::Device;
        &mut self.host
    }

    /// [`overwrite_host`](Self::overwrite_host) for the device side.
    pub fn overwrite_device(&mut self) -> &mut ViewRef<T, R, LD, M> {
        self.stale = Stale::Host;
        &mut self.device
    }

    /// [`View::realloc`] on both sides, which then hold zeros, so neither needs a copy. If memory runs
    /// out, both are left empty.
    ///
    /// ```
    /// # use stridekit::{DualView, Host, LayoutLeft, LayoutRight, View};
    /// # let mut field = DualView::<f64, 2, LayoutRight, LayoutLeft, _>::new(View::zeros([3, 4])?, &Host)?;
    /// field.device_mut()?.fill(1.0)?;
    /// field.realloc([1, 2])?;
    /// assert_eq!(field.host()?.to_vec()?, [0.0, 0.0]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn realloc(&mut self, extents: [usize; R]) -> Result<()> {
        // Extents that overflow are refused before either side changes.
        Mapping::dense(extents, Order::RowMajor, size_of::<T>())?;
        let outcome = self.device.realloc(extents).and_then(|()| self.host.realloc(extents));
        self.stale = Stale::Neither;
        if outcome.is_err() {
            self.host.realloc([0; R]).and(self.device.realloc([0; R]))?;
        }
        outcome
    }

    /// [`View::resize`] on the side that is up to date. On an error both sides are as they were.
    pub fn resize(&mut self, extents: [usize; R]) -> Result<()> {
        if extents == self.extents() {
            return Ok(());
        }
        if self.stale == Stale::Device {
            let device = self.device.zeros_like(extents)?;
            self.host.resize(extents)?;
            self.device = device;
        } else {
            let host = self.host.zeros_like(extents)?;
            self.device.resize(extents)?;
            (self.host, self.stale) = (host, Stale::Host);
        }
        Ok(())
    }
}

impl<T: Element, const R: usize, LH: Layout, LD: Layout, M: MemSpace> std::fmt::Debug
    for DualView<T, R, LH, LD, M>
{
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("DualView")
            .field("label", &self.host.label())
            .field("extents", &self.extents())
            .field("stale", &self.stale)
            .finish()
    }
}
