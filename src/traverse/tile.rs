//! Choosing the extents of a tile.

/// Lengthens the extents in `tile` until those along `axes` hold about `wanted` bytes, at `element`
/// bytes for each index. `axes` gives numbers and extents, fastest first.
///
/// It takes whole axes while they fit, and cuts the first that does not into pieces of similar
/// size. If those are long enough, it rounds them up to a multiple of `multiple` bytes, which is a
/// power of two. No extent ever shrinks.
///
/// For 512 bytes of an axis of 1000 doubles, it aims at 64 elements. That makes 16 pieces of 63,
/// which a `multiple` of 64 bytes rounds up to 64 elements.
pub(crate) fn grow_tile(
    tile: &mut [usize],
    axes: impl Iterator<Item = (usize, usize)>,
    element: usize,
    wanted: usize,
    multiple: usize,
) {
    // The bytes in the axes that have been taken whole.
    let mut run = element;
    for (axis, extent) in axes {
        let wanted = (wanted + run / 2) / run;
        if wanted <= 1 {
            return;
        }
        let pieces = ((extent + wanted / 2) / wanted).max(1);
        let even = extent.div_ceil(pieces);
        // The fewest indices of this axis that make a multiple of `multiple` bytes.
        let unit = multiple >> run.trailing_zeros().min(multiple.trailing_zeros());
        let taken = if even >= 2 * unit { even.next_multiple_of(unit) } else { even };
        tile[axis] = tile[axis].max(taken.min(extent));
        if tile[axis] < extent {
            return;
        }
        run *= extent;
    }
}
