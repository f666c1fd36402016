//! A bad index or a failed assertion: a panic on the host, and an error from a GPU.

use stridekit::LayoutLeft;

use super::*;

on_host_emulator_and_gpu!(
    a_bad_index_is_named,
    a_bad_write_goes_nowhere,
    indices_near_a_proof_are_checked,
    loops_end_after_a_failure,
    empty_views_are_not_read,
);

/// Runs a loop, and then a call that waits for it.
fn message<T: Element, const R: usize>(
    looped: impl FnOnce() -> Result<()>,
    view: &View<T, R, impl stridekit::Layout, impl MemSpace>,
) -> String {
    failure(|| looped().and_then(|()| view.to_vec())).err().expect("it fails")
}

fn a_bad_index_is_named<M: MemSpace>(space: &M) {
    let u = View::<f64, 2, LayoutLeft, M>::zeros_in([4, 50], space).unwrap().with_label("density");
    let (other, mut out) = (flat(&[1.0; 50], space).with_label("other"), flat(&[0.0; 50], space));
    let line = line!() + 1;
    let body = body!(|[j]| out[[j]] = other[[j]] + u[[2, j + 1]]);
    let text = message(|| parallel_for([0..50], body), &other);
    for part in ["index 50 ", "axis 1", "extent 50", "\"density\""] {
        assert!(text.contains(part), "{text}");
    }
    assert!(!text.contains("GPU") || text.contains(&format!("failures.rs:{line} ")), "{text}");

    // The failure is reported once, and the space stays usable.
    assert_eq!(parallel_sum([0..50], body!(|[j]| other[[j]])).unwrap(), 50.0);
    let text = failure(|| parallel_sum([0..50], body!(|[j]| 7 / other[[j]] as usize / (j % 9))))
        .unwrap_err();
    assert!(text.contains("divide by zero"), "{text}");
    let check = body!(|[j]| assert!(other[[j]] < 1.0 || j < 49));
    assert!(
        message(|| parallel_for([0..50], check), &other)
            .contains("assertion failed: other[[j]] < 1.0")
    );
}

fn a_bad_write_goes_nowhere<M: MemSpace>(space: &M) {
    let (places, mut whole) = (flat(&[3usize, 1], space), flat(&[0; 12], space));
    for round in 0..3 {
        let mut part = whole.subview_mut(4..8);
        let looped = || match round {
            0 => parallel_for([4..900], body!(|[i]| part[[i]] = 1)),
            1 => parallel_for([4..900], body!(|[i]| part.atomic_add([i], 1))),
            // The made-up result of a bad read must not steer a write either.
            _ => parallel_for([2..900], body!(|[i]| part.atomic_store([places[[i]]], 1))),
        };
        assert!(message(looped, &places).contains("out of range"));
        assert_eq!(elements(&whole), [0; 12]);
    }
}

/// Each of these would be proved in range if its bounds were worked out a little wrongly.
fn indices_near_a_proof_are_checked<M: MemSpace>(space: &M) {
    let (v, ragged) = (flat(&[1; 10], space), [flat(&[1; 10], space), flat(&[1; 9], space)]);
    let (shifts, far) = ([0isize, -1], usize::MAX);
    macro_rules! fits_until {
        ($last:literal, |[$i:ident]| $code:expr) => {
            let total = |end: usize| failure(|| parallel_sum([0..end], body!(|[$i]| $code)));
            assert!(total($last).is_ok() && total($last + 1).is_err(), "{}", stringify!($code));
        };
    }
    fits_until!(9, |[i]| v[[i + 1]]);
    fits_until!(5, |[i]| v[[2 * i + 1]]);
    fits_until!(10, |[i]| v[[v.extent(0) - 1 - i]]);
    fits_until!(10, |[i]| v[[i % 11]] + v[[i.min(10)]] + v[[i.saturating_sub(3)]]);
    fits_until!(0, |[i]| v[[i.wrapping_add(far)]]);
    fits_until!(0, |[i]| v[[(i as isize + shifts[1]) as usize]]);
    fits_until!(3, |[i]| v[[(i as i8 * 40).wrapping_add(30) as usize / 100]] + v[[3 * i + 1]]);
    fits_until!(9, |[i]| ragged[1][[i]]);
    fits_until!(8, |[i]| {
        let mut sum = 0;
        for k in i..=i + 2 {
            sum += v[[k]];
        }
        sum
    });
    fits_until!(9, |[i]| {
        let mut k = i;
        k += 1;
        v[[k]]
    });
    fits_until!(11, |[i]| if i > 0 { v[[i - 1]] } else { 0 });
}

fn loops_end_after_a_failure<M: MemSpace>(space: &M) {
    let zeros = flat(&[0; 10], space);
    let search = body!(|[i]| {
        let mut k = i;
        while zeros[[k]] == 0 {
            k += 1;
        }
        k
    });
    assert!(failure(|| parallel_sum([0..4], search)).unwrap_err().contains("index 10 "));
    let endless = body!(|[i]| {
        let mut sum = 0;
        for k in i..usize::MAX {
            sum += zeros[[k]];
        }
        sum
    });
    assert!(failure(|| parallel_sum([0..4], endless)).unwrap_err().contains("index 10 "));
}

fn empty_views_are_not_read<M: MemSpace>(space: &M) {
    let none = View::<[f64; 40], 2, LayoutRight, M>::zeros_in([0, 1 << 20], space).unwrap();
    let total = |is_used: bool| {
        failure(|| {
            parallel_sum([0..9], body!(|[i]| if is_used { none[[0, i << 16]][39] } else { 1.0 }))
        })
    };
    assert_eq!(total(false), Ok(9.0));
    assert!(total(true).unwrap_err().contains("axis 0, of extent 0"));
}

#[test]
fn disguised_indices_are_checked() {
    trait Shifted {
        fn saturating_sub(&self, other: usize) -> usize;
    }

    impl Shifted for usize {
        fn saturating_sub(&self, _: usize) -> usize {
            self + 8
        }
    }
    let whole = flat(&[0; 16], &stridekit::Host);
    let v = whole.subview(..4);
    let raw = body!(|[i]| {
        let r#i = i + 8;
        v[[i]]
    });
    assert!(failure(|| parallel_sum([0..4], raw)).is_err());
    assert!(failure(|| parallel_sum([0..4], body!(|[i]| v[[(&i).saturating_sub(0)]]))).is_err());
}

#[test]
fn a_panic_on_the_host_names_its_line() {
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "failures::panics_twice", "--nocapture"])
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stderr);
    for code in ["let quotient = v[[i]] / zero;", "v[[i + quotient]]"] {
        let line = 1 + include_str!("failures.rs").lines().position(|l| l.trim() == code).unwrap();
        assert!(text.contains(&format!("failures.rs:{line}:")), "{text}");
    }
}

#[test]
fn panics_twice() {
    let v = flat(&[1], &stridekit::Host);
    for first in 0..2 {
        let body = body!(|[i]| {
            let zero = first;
            let quotient = v[[i]] / zero;
            v[[i + quotient]]
        });
        assert!(panic::catch_unwind(AssertUnwindSafe(|| parallel_sum([0..1], body))).is_err());
    }
}

/// The loop runs on one stream, and another that follows it does the waiting.
#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_a_failure_reaches_only_the_streams_of_its_views() {
    let [first, second, apart] = [(); 3].map(|()| support::gpu());
    let (a, mut b) = (flat(&[1], &first), flat(&vec![0; 1 << 20], &second));
    parallel_for([0..1 << 20], body!(|[i]| b[[i]] = a[[i]])).unwrap();
    assert_eq!(elements(&flat(&[5], &apart)), [5]);
    assert!(matches!(b.to_vec(), Err(Error::BodyFailed { .. })));
    first.fence().and(second.fence()).unwrap();
}
