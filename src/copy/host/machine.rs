//! What the host executor knows about the processor, and the sizes that it is tuned to.
//!
//! These are fields and not constants so that tests can make up a tiny machine, on which a copy of
//! a few kilobytes takes the paths of a huge one.

use std::{fs, sync::LazyLock};

use super::simd::{LEVELS, SimdLevel};

/// The instruction set to use, and the sizes at which a copy changes its method.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    /// The kernels of an instruction set that the processor has.
    pub level: &'static SimdLevel,
    /// A copy of up to this many bytes is one kernel call on the calling thread. It stops just
    /// short of the work for two threads.
    pub small_bytes: usize,
    /// The bytes to copy that make it worth waking one more thread. With fewer, the caller would be
    /// done before the helper had started.
    pub bytes_per_thread: usize,
    /// Tiles that pass through scratch memory aim at one to two times this many bytes. Smaller
    /// tiles have shorter runs, and larger ones crowd L2, which holds several at once.
    pub tile_bytes: usize,
    /// A function, so that only large copies pay for the file reads that find the sizes.
    pub caches: fn() -> Caches,
}

/// Cache sizes in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Caches {
    /// L2: the largest cache that a core has to itself.
    pub core: usize,
    /// L3: the last level, which cores share.
    pub shared: usize,
}

impl Machine {
    /// The machine that this process runs on.
    #[inline]
    pub fn get() -> &'static Machine {
        static MACHINE: LazyLock<Machine> = LazyLock::new(|| Machine {
            level: usable_levels().last().expect("any processor has the first"),
            small_bytes: (512 << 10) - 1,
            bytes_per_thread: 256 << 10,
            tile_bytes: 32 << 10,
            caches: || *CACHES,
        });
        &MACHINE
    }
}

/// The instruction sets that the processor has, narrowest first. The environment variable
/// `STRIDEKIT_SIMD` can name the last one to use.
pub(super) fn usable_levels() -> &'static [SimdLevel] {
    let present = LEVELS.iter().take_while(|level| (level.detect)()).count();
    let cap = std::env::var_os("STRIDEKIT_SIMD")
        .and_then(|name| LEVELS.iter().rposition(|level| name == level.name));
    &LEVELS[..cap.map_or(present, |cap| present.min(cap + 1))]
}

/// The sizes that Linux reports, or typical ones elsewhere. Where L3 is split between groups of
/// cores, these files give the share that one core can use, which `sysconf` does not.
static CACHES: LazyLock<Caches> = LazyLock::new(|| {
    let size = |index: usize| -> Option<usize> {
        let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size");
        let kib: usize = fs::read_to_string(path).ok()?.trim().strip_suffix('K')?.parse().ok()?;
        Some(kib << 10)
    };
    Caches { core: size(2).unwrap_or(1 << 20), shared: size(3).unwrap_or(16 << 20) }
});
