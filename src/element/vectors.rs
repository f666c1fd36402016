//! Lets the compiler vectorise a plain loop with more than the target's baseline instructions.

/// Calls `work`. Whatever is inlined into it is compiled twice on x86-64, with and without AVX2,
/// and the processor decides which form runs. So mark the closure `#[inline(always)]`.
#[inline(always)]
pub(crate) fn with_wide_vectors(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(work: impl FnOnce()) {
            work()
        }
        // SAFETY: this processor has AVX2.
        return unsafe { with_avx2(work) };
    }
    work()
}
