//! Moving through a box as an odometer does. Axes are given from fastest to slowest, each as its
//! number and its extent.

/// Steps `index` to the next one, and tells `moved` by how many places each axis has changed. After
/// the last index it returns `false`, and `index` is all zeros again.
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

/// Tells `found` each axis' part of the index that [`advance`] reaches after `steps` steps from
/// zero. Parts that are zero may be left out.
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
