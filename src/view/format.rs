//! `Display` and `Debug`.

use std::fmt::{self, Debug, Display, Formatter};

use super::{Subview, SubviewMut, View, ViewGuard, ViewGuardMut, ViewRef};
use crate::{Element, HostSpace, Layout, MemSpace};

/// Larger views show only the ends of their axes, unless the format has `#`.
const SHOWN_WHOLE: usize = 500;
/// Elements shown at each end of an axis, if that stays within `SHOWN_WHOLE`.
const EDGE: usize = 3;

type Show<'a> = &'a dyn Fn(isize, &mut Formatter) -> fmt::Result;

/// Nested brackets, one row to a line. `budget` counts the elements that may still be shown.
struct Printer<'a> {
    extents: &'a [usize],
    strides: &'a [isize],
    show: Show<'a>,
    abridged: bool,
    budget: usize,
}

impl Printer<'_> {
    fn print(&mut self, f: &mut Formatter, axis: usize, offset: isize) -> fmt::Result {
        let Some(&extent) = self.extents.get(axis) else {
            self.budget -= 1;
            return (self.show)(offset, f);
        };
        let separate = |f: &mut Formatter, inner_axes: usize| match inner_axes {
            0 => f.write_str(", "),
            _ => write!(f, ",{}{:indent$}", "\n".repeat(inner_axes.min(2)), "", indent = axis + 1),
        };
        f.write_str("[")?;
        let mut index = 0;
        while index < extent {
            if index > 0 {
                separate(f, self.extents.len() - axis - 1)?;
            }
            if self.budget == 0 {
                f.write_str("...")?;
                break;
            } else if self.abridged && index == EDGE && extent > 2 * EDGE {
                f.write_str("...")?;
                index = extent - EDGE;
            } else {
                self.print(f, axis + 1, offset + index as isize * self.strides[axis])?;
                index += 1;
            }
        }
        f.write_str("]")
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Writes nothing for device memory.
    fn print(&self, f: &mut Formatter, show: fn(&T, &mut Formatter) -> fmt::Result) -> fmt::Result {
        if M::IS_DEVICE {
            return Ok(());
        }
        if self.is_empty() {
            return f.write_str("[]");
        }
        // SAFETY: the printer asks only for the offsets of elements, and they are on the host.
        let show = &|offset, f: &mut Formatter| show(unsafe { &*self.raw.start.offset(offset) }, f);
        let (extents, strides, abridged) = (&self.extents(), &self.strides(), self.is_abridged(f));
        let budget = if abridged { SHOWN_WHOLE } else { usize::MAX };
        Printer { extents, strides, show, abridged, budget }.print(f, 0, 0)
    }

    fn is_abridged(&self, f: &Formatter) -> bool {
        self.len() > SHOWN_WHOLE && !f.alternate()
    }
}

/// The elements in nested brackets, with only the ends of each axis if there are many. `{:#}`
/// shows all. Width and precision apply to each element.
impl<T: Element + Display, const R: usize, L: Layout, M: HostSpace> Display
    for ViewRef<T, R, L, M>
{
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.print(f, Display::fmt)
    }
}

/// The type, label, extents and strides, and then any elements that the host can reach. `{:#?}`
/// shows all of a large view's.
impl<T: Element + Debug, const R: usize, L: Layout, M: MemSpace> Debug for ViewRef<T, R, L, M> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "View<{}, {R}, {}, {:?}>", std::any::type_name::<T>(), L::NAME, self.space())?;
        if !self.label().is_empty() {
            write!(f, " {:?}", self.label())?;
        }
        write!(f, " extents {:?} strides {:?}", self.extents(), self.strides())?;
        if !M::IS_DEVICE {
            f.write_str(if self.is_abridged(f) { " (abridged: {:#?} shows all)\n" } else { "\n" })?;
        }
        self.print(f, Debug::fmt)
    }
}

macro_rules! forward {
    ($format:ident: $($handle:ty),*) => {$(
        impl<T, const R: usize, L, M> $format for $handle
        where
            ViewRef<T, R, L, M>: $format,
        {
            fn fmt(&self, f: &mut Formatter) -> fmt::Result {
                $format::fmt(&**self, f)
            }
        }
    )*};
}
forward!(Debug: View<T, R, L, M>, Subview<'_, T, R, L, M>, SubviewMut<'_, T, R, L, M>, ViewGuard<'_, T, R, L, M>, ViewGuardMut<'_, T, R, L, M>);
forward!(Display: View<T, R, L, M>, Subview<'_, T, R, L, M>, SubviewMut<'_, T, R, L, M>, ViewGuard<'_, T, R, L, M>, ViewGuardMut<'_, T, R, L, M>);
