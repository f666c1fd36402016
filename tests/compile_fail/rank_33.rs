use stridekit::*;

fn main() {
    _ = View::<u8, 33>::zeros([1; 33]);
}
