//! Running a case through the public API.

use bytemuck::Pod;
use stridekit::{CopyPlan, LayoutRight, MemSpace, Result, Strategy, View, deep_copy};

use super::{Case, POISON};

pub const ELEMENT_SIZES: [usize; 8] = [1, 2, 3, 4, 8, 12, 16, 24];

pub type Flat<T, M> = View<T, 1, LayoutRight, M>;

/// A closure that is generic over the element type.
pub trait Visit {
    type Output;
    fn visit<T: Pod + Send + Sync>(self) -> Self::Output;
}

pub fn for_element<V: Visit>(size: usize, visitor: V) -> V::Output {
    match size {
        1 => visitor.visit::<u8>(),
        2 => visitor.visit::<u16>(),
        3 => visitor.visit::<[u8; 3]>(),
        4 => visitor.visit::<u32>(),
        8 => visitor.visit::<u64>(),
        12 => visitor.visit::<[u32; 3]>(),
        16 => visitor.visit::<[u64; 2]>(),
        24 => visitor.visit::<[u64; 3]>(),
        _ => panic!("no element type of {size} bytes"),
    }
}

/// A case's filled source and poisoned destination.
pub struct Buffers<'a, T, D, S> {
    pub case: &'a Case,
    pub dst: Flat<T, D>,
    pub src: Flat<T, S>,
}

pub fn padded<N: Copy, const R: usize>(values: &[N], filler: N) -> [N; R] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(filler))
}

/// Unit axes bring the case to one of a few ranks, which keeps compile times down.
macro_rules! with_rank {
    ($case:expr, $self:ident.$method:ident($($arg:expr),*)) => {
        match $case.shape.len() {
            0..=2 => $self.$method::<2>($($arg),*),
            3..=4 => $self.$method::<4>($($arg),*),
            5..=8 => $self.$method::<8>($($arg),*),
            _ => $self.$method::<32>($($arg),*),
        }
    };
}

impl<'a, T: Pod + Send + Sync, D: MemSpace, S: MemSpace> Buffers<'a, T, D, S> {
    pub fn new(case: &'a Case, dst_space: &D, src_space: &S) -> Result<Self> {
        let mut values = View::<T, 1>::zeros([case.src_len()])?;
        case.fill_source(bytemuck::cast_slice_mut(values.as_mut_slice().unwrap()));
        let mut src = Flat::zeros_in([case.src_len()], src_space)?.with_label("source");
        deep_copy(&mut src, &values)?;
        let mut dst = Flat::zeros_in([case.dst_len()], dst_space)?.with_label("destination");
        dst.fill(bytemuck::pod_read_unaligned(&vec![POISON; size_of::<T>()]))?;
        Ok(Buffers { case, dst, src })
    }

    /// Does the case's copy `times` times, and tells its strategy if asked for none.
    pub fn copy(&mut self, times: usize) -> Result<Option<Strategy>> {
        with_rank!(self.case, self.copy_at_rank(times))
    }

    fn copy_at_rank<const R: usize>(&mut self, times: usize) -> Result<Option<Strategy>> {
        let case = self.case;
        let shape = padded::<_, R>(&case.shape, 1);
        let src = self.src.as_strided(shape, padded(&case.src_strides, 0), case.src_offset)?;
        let mut dst =
            self.dst.as_strided_mut(shape, padded(&case.dst_strides, 0), case.dst_offset)?;
        for _ in 0..times {
            deep_copy(std::hint::black_box(&mut dst), std::hint::black_box(&src))?;
        }
        (times == 0).then(|| Ok(CopyPlan::new(&dst, &src)?.strategy())).transpose()
    }

    pub fn verify(&self, expected: &[u8]) -> Result<(), String> {
        let mut found =
            View::<T, 1>::zeros(self.dst.extents()).map_err(|error| error.to_string())?;
        deep_copy(&mut found, &self.dst).map_err(|error| error.to_string())?;
        self.case.compare(bytemuck::cast_slice(found.as_slice().unwrap()), expected)
    }
}

/// Copies between two spaces, and compares the whole destination buffer with `expected`.
pub fn check<D: MemSpace, S: MemSpace>(case: &Case, expected: &[u8], dst_space: &D, src_space: &S) {
    struct Check<'a, D, S>(&'a Case, &'a [u8], &'a D, &'a S);

    impl<D: MemSpace, S: MemSpace> Visit for Check<'_, D, S> {
        type Output = Result<(), String>;

        fn visit<T: Pod + Send + Sync>(self) -> Self::Output {
            let mut buffers = Buffers::<T, D, S>::new(self.0, self.2, self.3).unwrap();
            buffers.copy(1).map_err(|error| format!("{error} in {:?}", self.0))?;
            buffers.verify(self.1)
        }
    }

    if let Err(problem) =
        for_element(case.element_size, Check(case, expected, dst_space, src_space))
    {
        panic!("{dst_space:?} from {src_space:?}: {problem}");
    }
}
