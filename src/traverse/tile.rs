//! Choosing the extents of a tile.

/// Lengthens `tile` along `axes`, each a number and an extent and the fastest first, until they
/// hold about `wanted` bytes, at `element` bytes for each index.
///
/// Where an axis is cut, the pieces are of similar size. If the axis is long enough, they are also
/// whole multiples of `multiple` bytes, which is a power of two.
pub(crate) fn grow_tile(
    tile: &mut [usize],
    axes: impl Iterator<Item = (usize, usize)>,
    element: usize,
    wanted: usize,
    multiple: usize,
) {
    let mut run = element;
    for (axis, extent) in axes {
        let wanted = (wanted + run / 2) / run;
        if wanted <= 1 {
            return;
        }
        let pieces = ((extent + wanted / 2) / wanted).max(1);
        let even = extent.div_ceil(pieces);
        let unit = multiple >> run.trailing_zeros().min(multiple.trailing_zeros());
        let taken = if even >= 2 * unit { even.next_multiple_of(unit) } else { even };
        tile[axis] = tile[axis].max(taken.min(extent));
        if tile[axis] < extent {
            return;
        }
        run *= extent;
    }
}
