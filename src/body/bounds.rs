//! Arithmetic on intervals of integers.
//!
//! If `i` lies in `1..=9` and `c` in `-1..=1`, then `i as isize - c` lies in `0..=10`. Wherever an
//! operation might overflow or wrap, its result is unknown, so known bounds are always true.

use super::{Portable, probe::Probe};

/// The least and greatest values of an integer, or of all the integers in an array.
#[derive(Clone, Copy)]
pub struct Bounds(Option<Known>);

#[derive(Clone, Copy)]
struct Known {
    low: i64,
    high: i64,
    /// What the type can hold, as far as an `i64` can.
    limits: (i64, i64),
    /// How many indices lead from the array to an integer.
    depth: u8,
}

impl Bounds {
    pub(super) const UNKNOWN: Bounds = Bounds(None);

    #[inline]
    pub(super) fn between<T: Portable + TryInto<i64>>(low: T, high: T) -> Bounds {
        let known = || Bounds::within(low.try_into().ok()?, high.try_into().ok()?, T::LIMITS?);
        Bounds(known())
    }

    #[inline]
    fn within(low: i64, high: i64, limits: (i64, i64)) -> Option<Known> {
        (limits.0 <= low && low <= high && high <= limits.1).then_some(Known {
            low,
            high,
            limits,
            depth: 0,
        })
    }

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

    #[inline]
    pub(super) fn integer(self) -> Option<(i64, i64)> {
        self.0.filter(|known| known.depth == 0).map(|known| (known.low, known.high))
    }

    /// The result has this one's type.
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

    #[inline]
    pub fn element(self) -> Bounds {
        Bounds(self.0.and_then(|array| Some(Known { depth: array.depth.checked_sub(1)?, ..array })))
    }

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

    /// Only unsigned integers have this method, so on any other it is a user's.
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

    #[inline]
    pub fn over(self, other: Bounds) -> Bounds {
        self.with(other, |a, b| (a.0 >= 0 && b.0 > 0).then(|| (a.0 / b.1, a.1 / b.0)))
    }

    #[inline]
    pub fn modulo(self, other: Bounds) -> Bounds {
        self.with(other, |a, b| (a.0 >= 0 && b.0 > 0).then(|| (0, a.1.min(b.1 - 1))))
    }

    #[inline]
    pub fn least(self, other: Bounds) -> Bounds {
        self.with(other, |a, b| Some((a.0.min(b.0), a.1.min(b.1))))
    }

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
