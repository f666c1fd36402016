//! Launches the radix sort of `kernels/sort/`, which `radix.cuh` describes.
//!
//! A *record* is a key with its value, a *digit* is one byte of a key, and a *tile* is the records
//! that one block sorts. For `u32` keys with `u32` values on an H100:
//!
//! | Keys | Launches |
//! | --- | --- |
//! | Up to 2,048 | `sort_few`, in one block |
//! | Up to 8,192 | `sort_tile`, in one block |
//! | More | `count_digits`, and then 4 of `sort_pass` with a block for each 8,192 keys |
//!
//! The kernels are compiled once for each [`Variant`].

use std::{alloc::Layout, any::TypeId, ffi::c_void};

use crate::{
    Result,
    algorithm::device::{check_one_gpu, in_order},
    element::{Family, NumberType},
    runtime::cuda::{Function, Geometry, Gpu, KernelSet, NvrtcInput, Queue, embedded},
    space::Place,
    view::Erased,
};

const HEADERS: &[(&str, &str)] = embedded![
    "sort/radix.cuh",
    "sort/records.cuh",
    "sort/tile.cuh",
    "stridekit/numbers.cuh",
    "stridekit/types.cuh",
    "stridekit/words.cuh"
];
const KERNELS: [&str; 4] = ["sort_few", "sort_tile", "count_digits", "sort_pass"];

/// The threads of a block. With 16 records each, this was the fastest tile tried on an H100.
const THREADS: usize = 512;
/// The values that a digit can have.
const DIGITS: usize = 256;
/// The records for each thread of `sort_few`, which spares a short sort the work on a whole tile of
/// padding.
const FEW_ITEMS: usize = 4;
/// The keys that a thread of `count_digits` takes at a time.
const BATCH: usize = 16;

/// What moves with the keys.
#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    Nothing,
    /// Elements of 1 to 8 bytes.
    Values(Erased<'a>),
    /// The position that each key had before the sort, which ends up in the view of `usize`s
    /// `order`. Unless `writes_keys`, the keys stay as they were.
    Positions {
        order: Erased<'a>,
        writes_keys: bool,
    },
}

/// All that the kernels' source depends on.
#[derive(Clone, Copy)]
struct Variant {
    key: NumberType,
    /// The element of the payload's view. With no payload its size is 0.
    element: Layout,
    /// Whether the payload is [`Payload::Positions`].
    is_position: bool,
    /// The bytes of the integer in which the kernels count keys: 4 or 8.
    count_bytes: usize,
}

impl Variant {
    /// The bytes of a value while it is being sorted.
    fn value_bytes(self) -> usize {
        match self.element.size() {
            _ if self.is_position => self.count_bytes,
            0 => 0,
            size => size.next_power_of_two(),
        }
    }

    /// The bytes of a record in shared or scratch memory, where both its parts have the wider one's
    /// size.
    fn record_bytes(self) -> usize {
        match self.value_bytes() {
            0 => self.key.size(),
            value => 2 * value.max(self.key.size()),
        }
    }

    /// The records for each thread, in a GPU whose blocks can have so much shared memory.
    fn items(self, shared_per_block: usize) -> usize {
        // Each warp has a counter for each digit, and the block's other tables fit in three more.
        let tables = (THREADS / 32 + 3) * DIGITS * size_of::<u32>();
        let fastest = if self.record_bytes() <= 8 { 16 } else { 8 };
        fastest.min((shared_per_block - tables) / (THREADS * self.record_bytes()))
    }

    /// The source to compile: the constants that `kernels/sort/` uses, and then its kernels.
    fn text(self, items: usize) -> String {
        let Variant { key, element, is_position, count_bytes } = self;
        let infinity = match key {
            NumberType::F16 => half::f16::INFINITY.to_bits().into(),
            NumberType::Bf16 => half::bf16::INFINITY.to_bits().into(),
            NumberType::F32 => f32::INFINITY.to_bits().into(),
            NumberType::F64 => f64::INFINITY.to_bits(),
            _ => 0,
        };
        format!(
            "constexpr unsigned THREADS = {THREADS}, ITEMS = {items};\n\
             constexpr unsigned FEW_ITEMS = {FEW_ITEMS}, BATCH = {BATCH};\n\
             constexpr unsigned KEY_BYTES = {}, VALUE_BYTES = {}, RECORD_BYTES = {};\n\
             constexpr unsigned ELEMENT_ALIGN = {}, ELEMENT_WORDS = {}, COUNT_BYTES = {count_bytes};\n\
             constexpr bool KEY_IS_SIGNED = {}, VALUE_IS_POSITION = {is_position};\n\
             constexpr unsigned long long KEY_INFINITY = {infinity}ull;\n\
             #include \"sort/radix.cuh\"\n",
            key.size(),
            self.value_bytes(),
            self.record_bytes(),
            element.align(),
            (element.size() / element.align()).max(1),
            !matches!(key.family(), Family::Unsigned | Family::Bool),
        )
    }

    /// The kernels, in the order of `KERNELS`. The first call compiles or loads them.
    fn kernels(self, gpu: &Gpu, items: usize) -> Result<&[Function]> {
        let load = || KernelSet::load(&gpu.modules, source(&self.text(items)), &KERNELS);
        let Variant { key, element, is_position, count_bytes } = self;
        let fields = [key as usize, element.size(), element.align(), is_position as _, count_bytes];
        let number = fields.iter().fold(0, |number, &field| number << 8 | field as u64);
        Ok(&gpu.modules.get_or_load((TypeId::of::<Variant>(), number), &load)?.functions)
    }
}

fn source(text: &str) -> NvrtcInput<'_> {
    let options = &["--device-as-default-execution-space"];
    NvrtcInput { name: "sort.cu", text, headers: HEADERS, options }
}

/// The kernels' argument. It matches `SortParams` in `radix.cuh`, which explains the fields.
#[repr(C)]
#[derive(Default)]
struct SortParams {
    /// The start of each view, and its stride in bytes.
    keys: [usize; 2],
    values: [usize; 2],
    len: usize,
    writes_keys: usize,
    buffers: [usize; 2],
    varying: usize,
    totals: usize,
    posts: usize,
}

fn home<'a>(view: Erased<'a>) -> &'a Queue {
    let Place::Device(home) = view.place else { unreachable!("only device views come here") };
    home
}

pub(super) fn check_same_gpu(keys: Erased, values: Erased) -> Result<()> {
    check_one_gpu(&[keys, values].map(home))
}

/// Enqueues the sort. All its memory is allocated before anything is written.
///
/// # Safety
///
/// The views are on a device, have rank 1 and are equally long. The keys are of type `key`. The
/// caller may write the payload, and the keys too unless that says that they are not written.
pub(super) unsafe fn sort(key: NumberType, keys: Erased, payload: Payload) -> Result<()> {
    let (values, writes_keys) = match payload {
        Payload::Nothing => (None, true),
        Payload::Values(values) => (Some(values), true),
        Payload::Positions { order, writes_keys } => (Some(order), writes_keys),
    };
    let start_and_stride = |view: Erased| {
        [
            view.start.expose_provenance(),
            (view.strides[0] as usize).wrapping_mul(view.element.size()),
        ]
    };
    let params = SortParams {
        keys: start_and_stride(keys),
        values: values.map(start_and_stride).unwrap_or_default(),
        len: keys.extents[0],
        writes_keys: writes_keys.into(),
        ..SortParams::default()
    };
    let variant = Variant {
        key,
        element: values.map_or(Layout::new::<()>(), |values| values.element),
        is_position: matches!(payload, Payload::Positions { .. }),
        // A count shares its word with two flags when one tile posts it to the next.
        count_bytes: if params.len < 1 << 30 { 4 } else { 8 },
    };
    let homes = [keys, values.unwrap_or(keys)].map(home);
    in_order(&homes, || match params.len {
        0 => Ok(()),
        // SAFETY: the caller promises suitable views, they are not empty, and the work is in order
        // with the streams of both.
        _ => unsafe { run(homes[0], variant, params) },
    })
}

/// Allocates the scratch memory, sets the rest of `params`, and enqueues the kernels.
///
/// # Safety
///
/// The views in `params` are as [`sort`] asks, suit the variant, and are not empty.
unsafe fn run(queue: &Queue, variant: Variant, mut params: SortParams) -> Result<()> {
    let (gpu, len) = (&*queue.gpu, params.len);
    let items = variant.items(gpu.limits.shared_per_block);
    let [sort_few, sort_tile, count_digits, sort_pass] = variant.kernels(gpu, items)? else {
        unreachable!("there is a function for each name")
    };
    let launch = |kernel, blocks: usize, items: usize, arguments: &[*const c_void]| {
        let shared_bytes = (THREADS * items * variant.record_bytes()) as u32;
        let (grid, block) = ([blocks as u32, 1, 1], [THREADS as u32, 1, 1]);
        // SAFETY: each call below gives the kernel's own arguments and a tile's worth of shared
        // memory, with blocks that cover the keys once. The scratch is freed in the stream's order.
        unsafe { queue.stream.launch(kernel, Geometry { grid, block, shared_bytes }, arguments) }
    };
    for (kernel, items) in [(sort_few, FEW_ITEMS), (sort_tile, items)] {
        if len <= THREADS * items {
            return launch(kernel, 1, items, &[(&raw const params).cast()]);
        }
    }

    // There is a pass for each byte of a key. No pass can work in place, so there are at least two:
    // one from the views to a buffer, and one back.
    let (tiles, passes) = (len.div_ceil(THREADS * items), variant.key.size().max(2));
    let buffer = || gpu.scratch(&queue.stream, len.saturating_mul(variant.record_bytes()));
    let buffers = [Some(buffer()?), (passes > 2).then(buffer).transpose()?];
    params.buffers = (buffers.each_ref())
        .map(|buffer| buffer.as_ref().map_or(0, |buffer| buffer.as_ptr().expose_provenance()));
    // The zeroed tables are rows of one count for each digit. `varying` takes one row, `totals` one
    // for each pass, and `posts` one for each pass and tile.
    let row = DIGITS * variant.count_bytes;
    let (tables, _owner) = queue.device_memory((1 + passes + passes * tiles) * row, true)?;
    params.varying = tables.expose_provenance();
    params.totals = params.varying + row;
    params.posts = params.totals + passes * row;

    // The blocks of `count_digits`. Four fill a multiprocessor. Each counts in 32 bits, so there is
    // also at least one for each 2^30 keys.
    let counters = (4 * gpu.limits.processors).max(len >> 30).min(len.div_ceil(THREADS * BATCH));
    let params = (&raw const params).cast();
    launch(count_digits, counters, 0, &[params])?;
    (0..passes as u32)
        .try_for_each(|pass| launch(sort_pass, tiles, items, &[params, (&raw const pass).cast()]))
}

#[test]
#[ignore = "needs NVRTC"]
fn offline_the_sort_compiles() {
    use crate::runtime::cuda::{Target, compile};

    let position = Layout::new::<usize>();
    for (key, element, is_position, count_bytes, capability, shared_per_block) in [
        (NumberType::U32, Layout::new::<u32>(), false, 4, 90, 227 << 10),
        (NumberType::F64, position, true, 4, 75, 64 << 10),
        (NumberType::Bool, Layout::new::<()>(), false, 8, 80, 163 << 10),
        (NumberType::F16, Layout::new::<[u8; 3]>(), false, 4, 86, 99 << 10),
        (NumberType::I8, position, true, 8, 120, 99 << 10),
    ] {
        let variant = Variant { key, element, is_position, count_bytes };
        let text = variant.text(variant.items(shared_per_block));
        let image = compile(source(&text), Target::Cubin(capability)).unwrap();
        for name in KERNELS.map(str::as_bytes) {
            assert!(image.windows(name.len()).any(|found| found == name));
        }
    }
}
