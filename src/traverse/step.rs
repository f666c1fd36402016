//! Moving through a box as an odometer does. Axes are given from fastest to slowest, each as its
//! number and its extent.
//!
//! In a row-major box of 2 x 3, the axes are `(1, 3)` and `(0, 2)`. [`advance`] takes `[0, 2]` to
//! `[1, 0]`, and reports that axis 1 has moved by -2 and axis 0 by 1. The caller can multiply those
//! by its strides to keep a pointer up to date. [`unravel`] finds that 5 steps lead to `[1, 2]`.

/// Steps `index` to the next one, and calls `moved(axis, places)` for each axis that it touches.
/// After the last index it returns `false`, and `index` is all zeros again.
#[inline(always)]
pub(crate) fn advance(
    index: &mut [usize],
    axes: impl Iterator<Item = (usize, usize)>,
    mut moved: impl FnMut(usize, isize),
) -> bool {
    for (axis, extent) in axes {
        if index[axis] + 1 < extent {
            index[axis] += 1;
            moved(axis, 1);
            return true;
        }
        moved(axis, -(std::mem::take(&mut index[axis]) as isize));
    }
    false
}

/// Finds the index that [`advance`] reaches after `steps` steps from zero, and calls
/// `found(axis, coordinate)` for its axes. Coordinates of zero may be left out.
#[inline(always)]
pub(crate) fn unravel(
    mut steps: usize,
    axes: impl Iterator<Item = (usize, usize)>,
    mut found: impl FnMut(usize, usize),
) {
    for (axis, extent) in axes {
        if steps > 0 {
            found(axis, steps % extent);
            steps /= extent;
        }
    }
}
