//! Which thread holds which item, after each load, store and exchange.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice_mut};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use rayon::prelude::*;
use stridekit::{
    Device,
    half::{bf16, f16},
    kernel::{Grid, Source},
};

use crate::{download, support, upload};

const KERNELS: [&str; 3] = ["load", "store", "exchange"];
/// Items on either side of a tile, which must stay as they are. It keeps the tile aligned.
const MARGIN: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pair {
    key: i32,
    value: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Quad(u32, u32, u32, u32);

#[derive(Clone, Copy, Debug)]
enum Arrangement {
    Blocked,
    Striped,
    WarpStriped,
}

use Arrangement::*;

/// In the order of block.cu.
const METHODS: [(&str, Arrangement); 5] = [
    ("direct", Blocked),
    ("striped", Striped),
    ("vectorised", Blocked),
    ("transposed", Blocked),
    ("warp-transposed", Blocked),
];
/// From and to, in the order of block.cu. `None` is a scatter.
const EXCHANGES: [(Option<Arrangement>, Arrangement); 6] = [
    (Some(Blocked), Striped),
    (Some(Striped), Blocked),
    (Some(Blocked), WarpStriped),
    (Some(WarpStriped), Blocked),
    (None, Blocked),
    (None, Striped),
];

#[derive(Clone, Copy)]
struct Case {
    element: &'static str,
    size: usize,
    check: fn(&Case, &Device),
    threads: usize,
    items: usize,
}

macro_rules! case {
    ($type:ty, $name:expr, $threads:expr, $items:expr) => {
        Case {
            element: $name,
            size: size_of::<$type>(),
            check: check::<$type>,
            threads: $threads,
            items: $items,
        }
    };
}

impl Case {
    fn shared_bytes(&self) -> usize {
        self.threads * (self.items * self.size + 32)
    }

    fn source(&self) -> Source {
        Source::new("block.cu", include_str!("../../kernels/testing/block.cu"))
            .define("T", self.element)
            .define("THREADS", self.threads)
            .define("ITEMS", self.items)
            .define("SHARED_BYTES", self.shared_bytes())
    }

    /// The tile's item that is held at each place, thread by thread.
    fn positions(&self, arrangement: Arrangement) -> Vec<usize> {
        let Case { threads, items, .. } = *self;
        let position = |thread, item| match arrangement {
            Blocked => thread * items + item,
            Striped => thread + item * threads,
            WarpStriped => thread / 32 * 32 * items + thread % 32 + item * 32,
        };
        (0..threads).flat_map(|thread| (0..items).map(move |item| position(thread, item))).collect()
    }

    #[track_caller]
    fn assert_same<T: Pod>(&self, found: &[T], expected: &[T], what: std::fmt::Arguments) {
        let Case { element, threads, items, .. } = self;
        assert_eq!(found.len(), expected.len());
        let wrong = found.iter().zip(expected).position(|(a, b)| bytes_of(a) != bytes_of(b));
        assert_eq!(wrong, None, "{what}, {threads} threads of {items} {element}");
    }
}

fn check<T: Pod + Send + Sync>(case: &Case, gpu: &Device) {
    let [load, store, exchange] = gpu.compile(&case.source(), KERNELS).unwrap();
    let len = case.threads * case.items;
    let grid = Grid { shared_bytes: case.shared_bytes(), ..Grid::linear(1, case.threads as u32) };

    let mut rng = StdRng::seed_from_u64(len as u64);
    let mut random = |len| {
        let mut values = vec![T::zeroed(); len];
        rng.fill_bytes(cast_slice_mut(&mut values));
        values
    };
    let (values, rest) = (random(len + 2 * MARGIN), random(1)[0]);
    let input = upload([values.len()], values.iter().copied(), gpu);
    let poisoned = |len| upload([len], vec![rest; len], gpu);

    let whole = len as i64;
    let shifts_and_counts =
        [(0, whole), (1, whole), (2, 1 << 32), (0, whole - 1), (1, whole / 3), (0, 0), (0, -1)];
    for (method, (name, arrangement)) in (0u32..).zip(METHODS) {
        let positions = case.positions(arrangement);
        for (shift, valid) in shifts_and_counts {
            let (start, is_valid) = (MARGIN + shift, |position| (position as i64) < valid);
            let (mut held, tile) = (poisoned(len), input.subview(start..start + len));
            held.fill(values[0]).unwrap();
            // SAFETY: both views hold a tile, and each place has one writer.
            unsafe { load.launch(grid, (&mut held, &tile, method, valid, rest)) }.unwrap();
            let item = |&at: &usize| if is_valid(at) { values[start + at] } else { rest };
            let expected: Vec<T> = positions.iter().map(item).collect();
            let what = format_args!("{name} load of {valid} at {shift}");
            case.assert_same(&download(&held), &expected, what);

            let mut memory = poisoned(values.len());
            let mut tile = memory.subview_mut(start..start + len);
            // SAFETY: as above.
            unsafe { store.launch(grid, (&mut tile, &input, method, valid)) }.unwrap();
            let mut expected = vec![rest; values.len()];
            for (&at, &value) in positions.iter().zip(&values).filter(|&(&at, _)| is_valid(at)) {
                expected[start + at] = value;
            }
            let what = format_args!("{name} store of {valid} at {shift}");
            case.assert_same(&download(&memory), &expected, what);
        }
    }

    let mut shuffled: Vec<usize> = (0..len).collect();
    shuffled.shuffle(&mut rng);
    let ranks = upload([len], shuffled.iter().map(|&rank| rank as u32), gpu);
    for (which, (from, to)) in (0u32..).zip(EXCHANGES) {
        if matches!((from, to), (Some(WarpStriped), _) | (_, WarpStriped))
            && !case.threads.is_multiple_of(32)
        {
            continue;
        }
        let mut after = poisoned(len);
        // SAFETY: each view holds a tile, and the ranks name each item once.
        unsafe { exchange.launch(grid, (&mut after, &input, &ranks, which)) }.unwrap();
        let mut tile = vec![rest; len];
        let before = from.map_or(shuffled.clone(), |from| case.positions(from));
        before.iter().zip(&values).for_each(|(&at, &value)| tile[at] = value);
        let expected: Vec<T> = case.positions(to).iter().map(|&at| tile[at]).collect();
        case.assert_same(&download(&after), &expected, format_args!("{from:?} to {to:?}"));
    }
}

fn check_all(cases: &[Case]) {
    cases.par_iter().with_max_len(1).for_each(|case| (case.check)(case, &support::gpu()));
}

/// Each path through the headers once, with odd sizes and blocks. Few enough for a sanitizer.
fn sample() -> [Case; 16] {
    [
        case!(u8, "u8", 32, 4),
        case!(u8, "u8", 96, 16),
        case!(u8, "u8", 48, 8),
        case!(u8, "u8", 256, 8),
        case!(u8, "u8", 64, 7),
        case!(u8, "u8", 64, 2),
        case!(f16, "f16", 1024, 8),
        case!(bf16, "bf16", 160, 4),
        case!(i16, "i16", 64, 3),
        case!([u8; 2], "Bytes2", 64, 12),
        case!([u8; 3], "Rgb", 64, 5),
        case!(f32, "f32", 7, 6),
        case!(i64, "i64", 128, 1),
        case!([f32; 3], "Point", 96, 8),
        case!(i128, "i128", 64, 2),
        case!([u64; 4], "Wide", 64, 3),
    ]
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_sample_of_awkward_tiles_gpu() {
    check_all(&sample());
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn every_block_size_item_count_and_type_gpu() {
    let mut cases = Vec::new();
    for threads in [64, 256, 512] {
        for items in (1..=9).chain([11, 16]) {
            macro_rules! of_each {
                ($($type:ty),*) => { [$(case!($type, stringify!($type), threads, items)),*] };
            }
            cases.extend(of_each![u8, u16, u32, u64, u128, f16, bf16, f32, f64, Pair, Quad]);
        }
    }
    check_all(&cases);
}

#[test]
#[ignore = "needs NVRTC"]
fn offline_the_block_headers_compile() {
    for (case, capability) in sample().iter().step_by(2).zip([90, 75].iter().cycle()) {
        let cubin =
            case.source().check_bounds(case.items == 4).cubin(&KERNELS, *capability).unwrap();
        assert!(cubin.starts_with(b"\x7fELF"));
    }
}
