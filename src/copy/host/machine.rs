//! What the host executors know about the processor.

use std::{fs, sync::LazyLock};

use super::simd::{LEVELS, Level};

/// The instruction set to use, and the sizes at which a copy changes its way.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    /// The kernels of an instruction set that the processor has.
    pub level: &'static Level,
    /// A copy of up to this many bytes is one kernel call on the calling thread.
    pub small: usize,
    /// Bytes that make it worth waking one more thread.
    pub per_thread: usize,
    /// The bytes to aim for in a tile.
    pub tile: usize,
    /// Read only for large copies, because that takes file reads.
    pub caches: fn() -> Caches,
}

/// Cache sizes in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Caches {
    /// The largest cache that a core has to itself.
    pub core: usize,
    /// The last level.
    pub shared: usize,
}

impl Machine {
    #[inline]
    pub fn get() -> &'static Machine {
        static MACHINE: LazyLock<Machine> = LazyLock::new(|| Machine {
            level: usable_levels().last().expect("any processor has the first"),
            small: (512 << 10) - 1,
            per_thread: 256 << 10,
            tile: 32 << 10,
            caches: || *CACHES,
        });
        &MACHINE
    }
}

/// The levels that the processor has, up to the one that `STRIDEKIT_SIMD` names.
pub(super) fn usable_levels() -> &'static [Level] {
    let present = LEVELS.iter().take_while(|level| (level.detect)()).count();
    let cap = std::env::var_os("STRIDEKIT_SIMD")
        .and_then(|name| LEVELS.iter().rposition(|level| name == level.name));
    &LEVELS[..cap.map_or(present, |cap| present.min(cap + 1))]
}

/// Linux's figures, which unlike `sysconf`'s give the share of a split L3 that one core can use.
static CACHES: LazyLock<Caches> = LazyLock::new(|| {
    let size = |index: usize| -> Option<usize> {
        let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size");
        let kib: usize = fs::read_to_string(path).ok()?.trim().strip_suffix('K')?.parse().ok()?;
        Some(kib << 10)
    };
    Caches { core: size(2).unwrap_or(1 << 20), shared: size(3).unwrap_or(16 << 20) }
});
