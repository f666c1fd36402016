//! Interval arithmetic: the run-time half of the bounds proof.
//!
//! `macros/src/bounds.rs` turns an index expression into calls of these methods, and `plan.rs`
//! compares the result with an extent. If `i` lies in `1..=9` and `c` in `-1..=1`, then
//! `i as isize - c` lies in `0..=10`.
//!
//! Wherever an operation might overflow or wrap around, its result is *unknown*, and so is all that
//! is computed from it. Known bounds must always be true, since a loop leaves out checks on their
//! word.

use super::{Portable, probe::Probe};

/// The least and greatest values of an integer, or of all the integers in an array. `None` is
/// unknown.
#[derive(Clone, Copy)]
pub struct Bounds(Option<Known>);

#[derive(Clone, Copy)]
struct Known {
    low: i64,
    high: i64,
    /// What the type can hold, as far as an `i64` can.
    limits: (i64, i64),
    /// How many indices lead to an integer: 0 for an `i32`, and 2 for a `[[i32; 2]; 9]`.
    depth: u8,
}

impl Bounds {
    pub(super) const UNKNOWN: Bounds = Bounds(None);

    #[inline]
    pub(super) fn between<T: Portable + TryInto<i64>>(low: T, high: T) -> Bounds {
        let known = || Bounds::within(low.try_into().ok()?, high.try_into().ok()?, T::LIMITS?);
        Bounds(known())
    }

    /// `None` if the interval is empty, or if a type with these limits cannot hold all of it.
    #[inline]
    fn within(low: i64, high: i64, limits: (i64, i64)) -> Option<Known> {
        (limits.0 <= low && low <= high && high <= limits.1).then_some(Known {
            low,
            high,
            limits,
            depth: 0,
        })
    }

    /// The bounds of an array: the least interval that holds those of all its elements.
    #[inline]
    pub(super) fn of_array(elements: impl Iterator<Item = Bounds>) -> Bounds {
        let hull = elements.map(|element| element.0).reduce(|all, next| {
            all.zip(next).map(|(all, next)| Known {
                low: all.low.min(next.low),
                high: all.high.max(next.high),
                ..all
            })
        });
        Bounds(hull.flatten().map(|hull| Known { depth: hull.depth + 1, ..hull }))
    }

    /// The least and the greatest value, if they are known and this is no array.
    #[inline]
    pub(super) fn integer(self) -> Option<(i64, i64)> {
        self.0.filter(|known| known.depth == 0).map(|known| (known.low, known.high))
    }

    /// Applies `rule` to the `(low, high)` of two integers. The result is unknown unless it fits
    /// the type of `self`.
    #[inline]
    fn with(
        self,
        other: Bounds,
        rule: impl Fn((i64, i64), (i64, i64)) -> Option<(i64, i64)>,
    ) -> Bounds {
        let known = || {
            let (low, high) = rule(self.integer()?, other.integer()?)?;
            Bounds::within(low, high, self.0?.limits)
        };
        Bounds(known())
    }

    /// The bounds of any one element of this array.
    #[inline]
    pub fn element(self) -> Bounds {
        Bounds(self.0.and_then(|array| Some(Known { depth: array.depth.checked_sub(1)?, ..array })))
    }

    /// The bounds after `as T`, which are known only if the cast changes no value.
    #[inline]
    pub fn cast<T: Portable>(self, _: Probe<T>) -> Bounds {
        Bounds(self.integer().and_then(|(low, high)| Bounds::within(low, high, T::LIMITS?)))
    }

    #[inline]
    pub fn negated(self) -> Bounds {
        self.with(self, |a, _| Some((a.1.checked_neg()?, a.0.checked_neg()?)))
    }

    #[inline]
    pub fn plus(self, other: Bounds) -> Bounds {
        self.with(other, |a, b| Some((a.0.checked_add(b.0)?, a.1.checked_add(b.1)?)))
    }

    /// `wrapping_add_signed`. Only unsigned integers have that method, so on a signed one the name
    /// is that of a user's method, of which nothing is known.
    #[inline]
    pub fn plus_signed(self, other: Bounds) -> Bounds {
        Bounds(self.0.filter(|known| known.limits.0 == 0)).plus(other)
    }

    #[inline]
    pub fn minus(self, other: Bounds) -> Bounds {
        self.with(other, |a, b| Some((a.0.checked_sub(b.1)?, a.1.checked_sub(b.0)?)))
    }

    #[inline]
    pub fn saturating_minus(self, other: Bounds) -> Bounds {
        let floor = self.0.map_or(0, |known| known.limits.0);
        self.with(other, |a, b| {
            Some((a.0.checked_sub(b.1)?.max(floor), a.1.checked_sub(b.0)?.max(floor)))
        })
    }

    #[inline]
    pub fn times(self, other: Bounds) -> Bounds {
        self.with(other, |a, b| {
            let corners = [
                a.0.checked_mul(b.0)?,
                a.0.checked_mul(b.1)?,
                a.1.checked_mul(b.0)?,
                a.1.checked_mul(b.1)?,
            ];
            corners.into_iter().min().zip(corners.into_iter().max())
        })
    }

    /// `/`. Like `modulo`, it knows only the case with no negative numbers and no zero divisor.
    #[inline]
    pub fn over(self, other: Bounds) -> Bounds {
        self.with(other, |a, b| (a.0 >= 0 && b.0 > 0).then(|| (a.0 / b.1, a.1 / b.0)))
    }

    #[inline]
    pub fn modulo(self, other: Bounds) -> Bounds {
        self.with(other, |a, b| (a.0 >= 0 && b.0 > 0).then(|| (0, a.1.min(b.1 - 1))))
    }

    /// `min`.
    #[inline]
    pub fn least(self, other: Bounds) -> Bounds {
        self.with(other, |a, b| Some((a.0.min(b.0), a.1.min(b.1))))
    }

    /// `max`.
    #[inline]
    pub fn greatest(self, other: Bounds) -> Bounds {
        self.with(other, |a, b| Some((a.0.max(b.0), a.1.max(b.1))))
    }

    /// Any item of `self..end`.
    #[inline]
    pub fn up_to(self, end: Bounds) -> Bounds {
        self.with(end, |a, b| Some((a.0, b.1.checked_sub(1)?)))
    }

    /// Any item of `self..=last`.
    #[inline]
    pub fn through(self, last: Bounds) -> Bounds {
        self.with(last, |a, b| Some((a.0, b.1)))
    }

    /// How many values lie within the bounds.
    pub fn count(self) -> Option<u64> {
        self.integer().and_then(|(low, high)| high.abs_diff(low).checked_add(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A wrong bound would take a check away, so each rule meets every pair of some intervals.
    #[test]
    fn known_bounds_hold_every_result() {
        type Rule = (fn(Bounds, Bounds) -> Bounds, fn(i8, i8) -> i8);
        let rules: [Rule; 10] = [
            (Bounds::plus, i8::wrapping_add),
            (Bounds::minus, i8::wrapping_sub),
            (Bounds::saturating_minus, i8::saturating_sub),
            (Bounds::times, i8::wrapping_mul),
            (Bounds::over, i8::wrapping_div),
            (Bounds::modulo, i8::wrapping_rem),
            (Bounds::least, Ord::min),
            (Bounds::greatest, Ord::max),
            (|a, _| a.negated(), |a, _| a.wrapping_neg()),
            (|a, _| a.cast(Probe::<u8>::new()).cast(Probe::<i8>::new()), |a, _| a),
        ];
        let ends = [-128, -100, -7, -1, 0, 1, 3, 11, 64, 127];
        let intervals = || {
            ends.into_iter().flat_map(|low| ends.map(|high| low..=high)).filter(|i| !i.is_empty())
        };
        for (bound, exact) in rules {
            let mut known = 0;
            for (a, b) in intervals().flat_map(|a| intervals().map(move |b| (a.clone(), b))) {
                let of = |range: &std::ops::RangeInclusive<i8>| {
                    Bounds::between(*range.start(), *range.end())
                };
                let Some((low, high)) = bound(of(&a), of(&b)).integer() else { continue };
                known += 1;
                let mut results =
                    a.clone().flat_map(|x| b.clone().map(move |y| exact(x, y) as i64));
                assert!(results.all(|result| (low..=high).contains(&result)), "{a:?} and {b:?}");
            }
            assert!(known > 100);
        }
    }
}
