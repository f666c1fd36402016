//! What every handle derefs to, and what it can tell about itself.

use super::raw::{Home, RawView};
use crate::{Described, Element, Error, Host, Layout, LayoutRight, MemSpace, copy::Memory};

/// The elements of a [`View`](crate::View), [`Subview`](crate::Subview) or
/// [`SubviewMut`](crate::SubviewMut): what `[T]` is to a `Vec`. It holds their shared methods, and
/// is what functions take.
///
/// ```
/// use stridekit::{Layout, LayoutLeft, View, ViewRef};
///
/// fn trace<L: Layout>(matrix: &ViewRef<f64, 2, L>) -> f64 {
///     (0..matrix.extent(0)).map(|i| matrix[[i, i]]).sum()
/// }
///
/// let a = View::<f64, 2, LayoutLeft>::from_fn([4, 4], |[i, j]| (i * j) as f64)?;
/// assert_eq!(trace(&a), 14.0);
/// assert_eq!(trace(&a.subview((1..3, 1..3))), 5.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// `Tail` is not for you to name. It makes the type unsized, so that `&mut ViewRef` can change the
/// elements but never swap the memory from under its owner.
#[doc(alias = "ArrayRef")]
pub struct ViewRef<T, const R: usize, L = LayoutRight, M = Host, Tail: ?Sized = [()]> {
    pub(crate) raw: RawView<T, R, L, M>,
    _unsized: Tail,
}

/// The sized form that handles store, which coerces to the unsized one.
pub(super) type Stored<T, const R: usize, L, M> = ViewRef<T, R, L, M, [(); 0]>;

impl<T, const R: usize, L, M> Stored<T, R, L, M> {
    #[inline(always)]
    pub(super) fn holding(raw: RawView<T, R, L, M>) -> Self {
        ViewRef { raw, _unsized: [] }
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// The number of elements along each axis.
    #[inline]
    #[doc(alias = "shape", alias = "dim")]
    pub fn extents(&self) -> [usize; R] {
        self.raw.mapping.extents
    }

    /// The number of elements along one axis.
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[inline]
    #[track_caller]
    #[doc(alias = "len_of")]
    pub fn extent(&self, axis: usize) -> usize {
        self.raw.mapping.extents[axis]
    }

    /// The distance, in elements, from one element to the next along each axis.
    ///
    /// ```
    /// use stridekit::{LayoutLeft, View};
    ///
    /// assert_eq!(View::<u8, 3>::zeros([2, 3, 4])?.strides(), [12, 4, 1]);
    /// assert_eq!(View::<u8, 3, LayoutLeft>::zeros([2, 3, 4])?.strides(), [1, 2, 6]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[inline]
    pub fn strides(&self) -> [isize; R] {
        self.raw.mapping.strides
    }

    /// The number of elements. A view of rank 0 has one.
    #[inline]
    #[doc(alias = "size")]
    pub fn len(&self) -> usize {
        self.raw.mapping.len()
    }

    /// Whether some extent is 0.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.raw.mapping.is_empty()
    }

    /// Whether the elements fill a stretch of memory, in any order, with no gap or repeat.
    #[doc(alias = "span_is_contiguous")]
    pub fn is_contiguous(&self) -> bool {
        self.raw.mapping.gapless_range::<L>().is_some()
    }

    /// The name given by [`View::with_label`](crate::View::with_label), or `""`. Subviews have
    /// their owner's.
    #[inline]
    pub fn label(&self) -> &str {
        &self.home().label
    }

    /// The memory space, in which generic code can allocate further views.
    #[inline]
    pub fn space(&self) -> &M {
        &self.home().space
    }

    /// The address of element `[0, 0, ..]`, in this view's space. With negative strides that is not
    /// the lowest address.
    #[inline]
    #[doc(alias = "data")]
    pub fn as_ptr(&self) -> *const T {
        self.raw.start
    }

    /// [`as_ptr`](Self::as_ptr), for writing.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.raw.start
    }

    #[inline]
    fn home(&self) -> &Home<M> {
        // SAFETY: invariant 6.
        unsafe { self.raw.home.as_ref() }
    }

    #[inline]
    pub(crate) fn memory(&self) -> Memory<'_> {
        Memory { start: self.raw.start.cast(), place: self.space().place() }
    }

    /// The elements in memory order, if they are contiguous and on the host.
    #[inline]
    pub(super) fn gapless(&self) -> Option<*mut [T]> {
        let range = self.raw.mapping.gapless_range::<L>().filter(|_| !M::IS_DEVICE)?;
        let start = self.raw.start.wrapping_offset(range.start);
        Some(std::ptr::slice_from_raw_parts_mut(start, range.len()))
    }

    #[inline]
    pub(crate) fn host_slice(&self) -> Option<&[T]> {
        // SAFETY: the range holds this view's elements and nothing else.
        self.gapless().map(|elements| unsafe { &*elements })
    }

    #[cold]
    pub(crate) fn described(&self) -> Described {
        Described::new(self.label(), &self.raw.mapping.extents)
    }

    /// `problem` continues a sentence whose subject is this view.
    #[cold]
    pub(crate) fn layout_mismatch(&self, problem: impl Into<Box<str>>) -> Error {
        let (view, strides) = (self.described(), self.strides().into());
        Error::LayoutMismatch { view, strides, problem: problem.into() }
    }
}

/// These are for [`Host`] only. [`as_host`](ViewRef::as_host) tells why, and how to get the slice of
/// a pinned view.
impl<T: Element, const R: usize, L: Layout> ViewRef<T, R, L, Host> {
    /// The elements as a slice, in the order that the layout's type names: column-major for
    /// `LayoutLeft`, and otherwise row-major. A `Strided` view that does not lie in memory in that
    /// order, with no gaps, gives `None`.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.narrow(0, 1..).as_slice().unwrap(), [4, 5, 6]);
    /// assert_eq!(a.permuted([1, 0]).as_slice(), None);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[inline]
    pub fn as_slice(&self) -> Option<&[T]> {
        self.lies_in_named_order().then(|| self.as_slice_memory_order())?
    }

    /// [`as_slice`](Self::as_slice), for writing.
    #[inline]
    #[doc(alias = "as_slice_mut")]
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        self.lies_in_named_order().then(|| self.as_slice_memory_order_mut())?
    }

    /// The elements from the lowest address to the highest, whatever their indices, if they are
    /// [contiguous](Self::is_contiguous).
    ///
    /// ```
    /// let a = stridekit::View::<i32, 1>::from_vec([3], vec![1, 2, 3])?;
    /// assert_eq!(a.reversed(0).as_slice_memory_order().unwrap(), [1, 2, 3]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[inline]
    pub fn as_slice_memory_order(&self) -> Option<&[T]> {
        self.host_slice()
    }

    /// [`as_slice_memory_order`](Self::as_slice_memory_order), for writing.
    #[inline]
    pub fn as_slice_memory_order_mut(&mut self) -> Option<&mut [T]> {
        // SAFETY: the range holds this view's elements and nothing else, and invariant 3.
        self.gapless().map(|elements| unsafe { &mut *elements })
    }

    #[inline]
    fn lies_in_named_order(&self) -> bool {
        L::DENSE.is_some() || self.raw.mapping.in_layout::<LayoutRight>().is_some()
    }
}
