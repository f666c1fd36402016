//! A binary of its own, because it leaves no GPU memory for other tests.

use stridekit::{Device, Error, LayoutLeft, View, deep_copy, step};

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_view_that_nearly_fills_the_gpu_still_copies() {
    const ROWS: usize = 100_003;
    let gpu = Device::new(0).unwrap();
    let columns = (gpu.free_memory().unwrap() - (256 << 20)) / ROWS;
    let mut huge = View::<u8, 2, LayoutLeft, Device>::zeros_in([ROWS, columns], &gpu).unwrap();
    assert!(matches!(huge.mirror(&gpu), Err(Error::OutOfMemory { space: "device", .. })));

    let host = View::<u8, 2>::par_from_fn([ROWS, 5000], |[i, j]| (i * 7 + j * 13 + i / 251) as u8)
        .unwrap();
    deep_copy(&mut huge.subview_mut((.., columns - 5000..)), &host).unwrap();
    // Half of the view, reversed onto the other half, takes many launches.
    huge.copy_within((.., ..columns / 2), (step(.., -1), step(columns - columns / 2.., -1)))
        .unwrap();
    assert!(huge.subview((step(.., -1), step(..5000, -1))).copy_to(host.space()).unwrap() == host);
}
