//! Shares memory with other libraries. Add `--all-features` for .npy files and DLPack.

use stridekit::{
    Subview, View,
    ndarray::{Array2, s},
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let array = Array2::from_shape_fn((3, 4), |(i, j)| (4 * i + j) as f64);
    let flipped = Subview::from_ndarray(array.slice(s![..;-1, ..]))?;
    assert_eq!(flipped[[0, 1]], 9.0);
    let address = array.as_ptr();
    let mut view = View::from_ndarray(array)?;
    view.as_ndarray_mut().mapv_inplace(|x| 2.0 * x);
    assert_eq!((view.as_ptr(), view[[2, 3]]), (address, 22.0));
    println!("ndarray: borrowed, taken over and lent back, with no copy");

    let block = view.subview((1.., 1..3)).blas_matrix::<i32>()?;
    assert_eq!((block.ptr, block.ld, block.trans()), (address.wrapping_add(5), 4, b'T'));
    println!("BLAS: a 2 by 2 block is TRANS = {}, LD = {}", block.trans() as char, block.ld);

    #[cfg(feature = "npy")]
    {
        let folder = tempfile::tempdir()?;
        view.save_npy(folder.path().join("doubled.npy"))?;
        assert!(
            View::<f64, 2, stridekit::LayoutLeft>::load_npy(folder.path().join("doubled.npy"))?
                == view
        );
        println!(".npy: saved in C order, loaded column-major");
    }

    #[cfg(feature = "cuda")]
    match stridekit::Device::new(0) {
        Ok(gpu) => {
            let stream = gpu.cuda_stream();
            let mut slice = stream.alloc_zeros::<f64>(12)?;
            let mut flat = gpu.borrow_slice_mut(&mut slice)?;
            stridekit::deep_copy(
                &mut flat.reshape_mut([3, 4], stridekit::Order::ColumnMajor)?,
                &view,
            )?;
            drop(flat);
            let ours = view.copy_as::<stridekit::LayoutLeft, _>(&gpu)?;
            assert_eq!(stream.clone_dtoh(&slice)?, stream.clone_dtoh(&ours)?);
            println!("cudarc: a CudaSlice as a view, and a view as a slice");
        }
        Err(why) => println!("cudarc: skipped, {why}"),
    }

    #[cfg(feature = "dlpack")]
    {
        // SAFETY: the tensor is valid, and nothing else reaches its elements.
        view = unsafe { View::from_dlpack(view.into_dlpack()?, &stridekit::Host) }?;
        println!("DLPack: out and back in");
    }

    assert_eq!((view.as_ptr(), view.iter().sum::<f64>()), (address, 132.0));
    Ok(())
}
