//! Random numbers that do not depend on which thread draws them.
//!
//! The generator is Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as
//! easy as 1, 2, 3" (2011). It scrambles a 128-bit counter under a 64-bit key, which gives a
//! *block* of four 32-bit words. Our key is the seed. The counter's upper half is the stream, and
//! its lower half is the block's number in that stream.

use std::f64::consts::TAU;

use super::{Real, Scalar, positions, transform};
use crate::{Layout, MemSpace, Result, ViewRef, body, portable};

/// A generator of random numbers, which works inside a [`body!`] on the host or a GPU, and in any
/// other code.
///
/// Each seed has many independent *streams* of numbers, and starting one costs next to nothing. So
/// there is no pool of generators to share: each iteration of a loop starts the stream with its own
/// index. It then draws the same numbers whichever thread runs it, and in any space.
///
/// ```
/// use stridekit::algorithm::{Random, parallel_sum};
/// use stridekit::body;
///
/// let (seed, darts) = (2024, 100_000);
/// let hits = parallel_sum([0..darts], body!(|[i]| {
///     let mut random = Random::new(seed, i as u64);
///     (random.uniform().hypot(random.uniform()) < 1.0) as u64
/// }))?;
/// assert!((4.0 * hits as f64 / darts as f64 - std::f64::consts::PI).abs() < 0.02);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// A second loop with the same seed and streams draws the same numbers again. For new ones, as in
/// each step of a simulation, change the seed or [`seek`](Self::seek). The generator is
/// Philox4x32-10, which is not for cryptography.
#[portable]
#[derive(Clone, Copy, Debug)]
#[doc(alias("Random_XorShift64_Pool", "Random_XorShift1024_Pool"))]
pub struct Random {
    seed: u64,
    stream: u64,
    /// The number, within the stream, of the block that refills `words`.
    next_block: u64,
    /// The first `unused` of these are still to be handed out.
    words: [u32; 4],
    unused: u32,
}

#[portable]
impl Random {
    /// The start of one of the 2⁶⁴ streams of a seed. No two of them overlap.
    #[inline]
    pub fn new(seed: u64, stream: u64) -> Random {
        Random { seed, stream, next_block: 0, words: [0; 4], unused: 0 }
    }

    /// Jumps to any place in the stream, in constant time: to where it would be after `4 * block`
    /// calls of [`next_u32`](Self::next_u32) from its start.
    ///
    /// In a simulation, `random.seek(step << 32)` gives each time step numbers of its own.
    ///
    /// ```
    /// use stridekit::algorithm::Random;
    ///
    /// let (mut walker, mut jumper) = (Random::new(7, 0), Random::new(7, 0));
    /// (0..40).for_each(|_| _ = walker.next_u32());
    /// jumper.seek(10);
    /// assert_eq!(walker.uniform(), jumper.uniform());
    /// ```
    #[inline]
    pub fn seek(&mut self, block: u64) {
        self.next_block = block;
        self.unused = 0;
    }

    /// The stream's next 32 bits.
    #[inline]
    pub fn next_u32(&mut self) -> u32 {
        if self.unused == 0 {
            self.words = philox(self.seed, self.next_block, self.stream);
            self.next_block = self.next_block.wrapping_add(1);
            self.unused = 4;
        }
        // Indexing by `unused` would move the words out of a GPU's registers.
        let [first, second, third, fourth] = self.words;
        self.words = [second, third, fourth, 0];
        self.unused -= 1;
        first
    }

    /// The next 64 bits: two results of [`next_u32`](Self::next_u32), the lower half first.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        let low = self.next_u32() as u64;
        ((self.next_u32() as u64) << 32) | low
    }

    /// A number in `0.0..1.0`: the upper 53 bits of [`next_u64`](Self::next_u64), as a fraction.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A number in `0.0..1.0`: the upper 24 bits of [`next_u32`](Self::next_u32), as a fraction.
    /// Casting [`uniform`](Self::uniform) instead could round up to 1.
    #[inline]
    pub fn uniform_f32(&mut self) -> f32 {
        (self.next_u32() >> 8) as f32 / (1u32 << 24) as f32
    }

    /// A normal number with mean 0 and variance 1, made from two uniform ones by Box and Muller's
    /// method. Its last bits may differ between spaces, as those of `ln` and `cos` do.
    #[inline]
    pub fn normal(&mut self) -> f64 {
        // This is never the logarithm of 0.
        let radius = (-2.0 * (1.0 - self.uniform()).ln()).sqrt();
        radius * (TAU * self.uniform()).cos()
    }
}

/// The block for the counter whose halves are `low` and `high`. The ten rounds, the multipliers and
/// the steps of the key are those that define Philox4x32-10.
#[portable]
#[inline]
fn philox(key: u64, low: u64, high: u64) -> [u32; 4] {
    let mut words = [low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32];
    let mut keys = [key as u32, (key >> 32) as u32];
    for _ in 0..10 {
        let first = words[0] as u64 * 0xD251_1F53;
        let second = words[2] as u64 * 0xCD9E_8D57;
        words = [
            (second >> 32) as u32 ^ words[1] ^ keys[0],
            second as u32,
            (first >> 32) as u32 ^ words[3] ^ keys[1],
            first as u32,
        ];
        keys = [keys[0].wrapping_add(0x9E37_79B9), keys[1].wrapping_add(0xBB67_AE85)];
    }
    words
}

/// Fills a view of `f32` or `f64` with uniform random numbers in `0.0..1.0`. A seed gives the same
/// numbers in every layout and space, so give each view a seed of its own.
///
/// The element at row-major position `p` is the first [`uniform`](Random::uniform) or
/// [`uniform_f32`](Random::uniform_f32) of `Random::new(seed, p)`.
///
/// ```
/// use stridekit::algorithm::{Random, fill_uniform};
/// use stridekit::{LayoutLeft, View};
///
/// let mut noise = View::<f64, 2, LayoutLeft>::zeros([3, 4])?;
/// fill_uniform(&mut noise, 42)?;
/// assert_eq!(noise[[1, 2]], Random::new(42, 6).uniform());
/// # Ok::<(), stridekit::Error>(())
/// ```
#[doc(alias = "fill_random")]
pub fn fill_uniform<T: Real, const R: usize, M: MemSpace>(
    dst: &mut ViewRef<T, R, impl Layout, M>,
    seed: u64,
) -> Result<()> {
    let (extents, space, is_single) = (dst.extents(), dst.space().clone(), size_of::<T>() == 4);
    let draw = body!(|position: usize| {
        let mut random = Random::new(seed, position as u64);
        if is_single { random.uniform_f32().cast::<T>() } else { random.uniform().cast::<T>() }
    });
    transform(dst, positions(extents, &space), draw)
}

/// Like [`fill_uniform`], but draws from the [normal](Random::normal) distribution with mean 0 and
/// variance 1. The last bits of the numbers may differ between the host and a GPU.
///
/// ```
/// use stridekit::View;
/// use stridekit::algorithm::{fill_normal, sum};
///
/// let mut velocities = View::<f32, 2>::zeros([10_000, 3])?;
/// fill_normal(&mut velocities, 42)?;
/// assert!((sum(&velocities)? / 30_000.0).abs() < 0.03);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn fill_normal<T: Real, const R: usize, M: MemSpace>(
    dst: &mut ViewRef<T, R, impl Layout, M>,
    seed: u64,
) -> Result<()> {
    let (extents, space) = (dst.extents(), dst.space().clone());
    let draw = body!(|position: usize| {
        let mut random = Random::new(seed, position as u64);
        random.normal().cast::<T>()
    });
    transform(dst, positions(extents, &space), draw)
}
