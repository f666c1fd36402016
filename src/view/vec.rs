//! Between views and `Vec`s. The plain names always mean row-major order, and those that end in
//! `_memory_order` mean the order of the view's layout.

use super::{View, ViewRef};
use crate::{
    DenseLayout, Element, Host, Layout, LayoutRight, MemSpace, Result, error::or_panic,
    layout::Mapping, space::Allocation,
};

impl<T: Element, const R: usize> View<T, R> {
    /// Takes over a vector that holds the elements in row-major order, without copying.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a[[1, 0]], 4);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// Only `LayoutRight` has this, so that it always undoes [`to_vec`](ViewRef::to_vec):
    ///
    /// ```compile_fail,E0599
    /// stridekit::View::<i32, 2, stridekit::LayoutLeft>::from_vec([1, 2], vec![1, 2]);
    /// ```
    ///
    /// # Errors
    ///
    /// If the vector's length is not the product of the extents.
    #[doc(alias = "from_shape_vec")]
    pub fn from_vec(extents: [usize; R], elements: Vec<T>) -> Result<Self> {
        Self::from_vec_memory_order(extents, elements)
    }
}

impl<T: Element, const R: usize, L: DenseLayout> View<T, R, L> {
    /// [`from_vec`](View::from_vec) for elements in the layout's own order: column-major for
    /// `LayoutLeft`.
    ///
    /// ```
    /// use stridekit::{LayoutLeft, View};
    ///
    /// let a = View::<i32, 2, LayoutLeft>::from_vec_memory_order([2, 3], vec![0, 3, 1, 4, 2, 5])?;
    /// assert_eq!(a.to_string(), "[[0, 1, 2],\n [3, 4, 5]]");
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the vector's length is not the product of the extents.
    pub fn from_vec_memory_order(extents: [usize; R], elements: Vec<T>) -> Result<Self> {
        let mapping = Mapping::dense_over(elements.len(), extents, L::ORDER, size_of::<T>())?;
        // SAFETY: the vector holds exactly the mapping's elements.
        Ok(unsafe { Self::from_allocation(Allocation::from_vec(elements), 0, mapping, Host) })
    }
}

/// Takes over the vector, without copying.
impl<T: Element> From<Vec<T>> for View<T, 1> {
    #[track_caller]
    fn from(elements: Vec<T>) -> Self {
        // Only a vector of more than `isize::MAX` elements of size 0 is refused.
        or_panic(Self::from_vec([elements.len()], elements))
    }
}

/// ```
/// let squares: stridekit::View<u32, 1> = (1..=3).map(|n| n * n).collect();
/// assert_eq!(squares[2], 9);
/// ```
impl<T: Element> FromIterator<T> for View<T, 1> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Vec::from_iter(elements).into()
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// The elements in row-major order, from any space.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.transposed().to_vec()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.to_vec_in::<LayoutRight>()
    }

    pub(crate) fn to_vec_in<L2: DenseLayout>(&self) -> Result<Vec<T>> {
        let mapping = Mapping::dense(self.extents(), L2::ORDER, size_of::<T>())?;
        // SAFETY: the mapping is `L2`'s.
        let mut copy = unsafe { self.copy_under::<L2, _>(mapping, &Host) }?;
        Ok(copy.take_vec().unwrap_or_else(|| vec![T::zeroed(); self.len()]))
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> View<T, R, L, M> {
    /// The vector that holds the elements in memory order, if they fill the start of one. The view
    /// must then only be dropped.
    pub(crate) fn take_vec(&mut self) -> Option<Vec<T>> {
        let elements = self.gapless()?;
        // SAFETY: these are this view's elements.
        unsafe { self.owner().take_vec(elements.cast(), elements.len()) }
    }
}

impl<T: Element, const R: usize> View<T, R> {
    /// The elements in row-major order.
    ///
    /// A view that was made from a vector, or as a copy of another view, hands its memory over. A
    /// large view from any other constructor, such as `zeros`, is copied. Its memory starts on a
    /// cache line or a page, and a vector cannot free such memory.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.into_vec()?, [1, 2, 3, 4, 5, 6]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// Only `LayoutRight` has this, so that it always agrees with [`to_vec`](ViewRef::to_vec):
    ///
    /// ```compile_fail,E0599
    /// stridekit::View::<i32, 2, stridekit::LayoutLeft>::zeros([2, 3]).unwrap().into_vec();
    /// ```
    pub fn into_vec(self) -> Result<Vec<T>> {
        self.into_vec_memory_order()
    }
}

impl<T: Element, const R: usize, L: DenseLayout> View<T, R, L> {
    /// [`into_vec`](View::into_vec) in the layout's own order: column-major for `LayoutLeft`.
    #[doc(alias = "into_raw_vec", alias = "into_raw_vec_and_offset")]
    pub fn into_vec_memory_order(mut self) -> Result<Vec<T>> {
        self.take_vec().map_or_else(|| self.to_vec_in::<L>(), Ok)
    }
}
