//! Properties that run on seeded random choices in a test, and on libFuzzer's under `.ci/fuzz`.

use std::convert::Infallible;

use rand::{SeedableRng, TryRng, rngs::Xoshiro256PlusPlus};

/// Random choices, which a fuzzer's input steers for as long as it lasts.
pub struct Choices {
    /// The high bits of the coming numbers, last first. Ranges and ratios depend on those.
    steering: Vec<u16>,
    rest: Xoshiro256PlusPlus,
}

pub fn seeded(seed: u64) -> Choices {
    Choices { steering: Vec::new(), rest: Xoshiro256PlusPlus::seed_from_u64(seed) }
}

impl TryRng for Choices {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok((self.try_next_u64()? >> 32) as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        let number = self.rest.try_next_u64()?;
        Ok(self.steering.pop().map_or(number, |high| u64::from(high) << 48 | number >> 16))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.rest.try_fill_bytes(bytes)
    }
}

/// `RANDOM_CASES` multiplies the number of random cases, for a longer hunt.
pub fn scaled(cases: usize) -> usize {
    let factor = std::env::var("RANDOM_CASES").map_or(1.0, |factor| factor.parse().unwrap());
    (cases as f64 * factor).ceil() as usize
}

#[cfg(not(fuzzing))]
pub fn explore(rounds: usize, property: fn(&mut Choices)) {
    let mut choices = seeded(rounds as u64);
    (0..scaled(rounds)).for_each(|_| property(&mut choices));
}

/// Hands the process to libFuzzer, with the options in `FUZZ_OPTIONS`.
#[cfg(fuzzing)]
pub fn explore(_: usize, property: fn(&mut Choices)) {
    use std::{
        ffi::{CString, c_char, c_int},
        sync::OnceLock,
    };

    unsafe extern "C" {
        fn LLVMFuzzerTestOneInput(input: *const u8, len: usize) -> c_int;
        fn LLVMFuzzerRunDriver(
            count: &mut c_int,
            arguments: &mut *const *mut c_char,
            run: unsafe extern "C" fn(*const u8, usize) -> c_int,
        ) -> c_int;
    }
    static PROPERTY: OnceLock<fn(&mut Choices)> = OnceLock::new();
    libfuzzer_sys::fuzz_target!(|input: &[u8]| {
        let steering = input.as_chunks().0.iter().rev().copied().map(u16::from_be_bytes).collect();
        PROPERTY.wait()(&mut Choices { steering, ..seeded(0) });
    });

    PROPERTY.set(property).expect("one property is fuzzed at a time");
    let options = format!("fuzz {}", std::env::var("FUZZ_OPTIONS").unwrap());
    let words: Vec<_> =
        options.split_whitespace().map(|word| CString::new(word).unwrap().into_raw()).collect();
    // SAFETY: the words are C strings that are never freed, and `fuzz_target!` made the entry.
    let status = unsafe {
        let run = LLVMFuzzerTestOneInput;
        LLVMFuzzerRunDriver(&mut (words.len() as c_int), &mut words.as_ptr(), run)
    };
    assert_eq!(status, 0);
}
