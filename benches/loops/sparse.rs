//! Loops over a sparse matrix.

use stridekit::{
    MemSpace, Result, View,
    algorithm::{parallel_for, parallel_sum},
    body,
};

use crate::{
    Timer,
    input::{Array, filled, sum_of_squares},
};

/// The 27-point operator on a cube, in compressed rows: each row's start, the columns and the values.
pub fn operator(n: usize) -> (Vec<i32>, Vec<i32>, Vec<f64>) {
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    let near = |at: usize| at.saturating_sub(1)..n.min(at + 2);
    for row in 0..n.pow(3) {
        for i in near(row / n / n) {
            for column in
                near(row / n % n).flat_map(|j| near(row % n).map(move |k| (i * n + j) * n + k))
            {
                columns.push(column as i32);
                values.push(if column == row { 26.0 } else { -1.0 });
            }
        }
        starts.push(columns.len() as i32);
    }
    (starts, columns, values)
}

pub struct Matrix<M: MemSpace> {
    pub start: Array<i32, 1, M>,
    pub column: Array<i32, 1, M>,
    pub value: Array<f64, 1, M>,
}

impl<M: MemSpace> Matrix<M> {
    pub fn new(n: usize, space: &M) -> Result<Self> {
        let (start, column, value) = operator(n);
        Ok(Matrix {
            start: View::<_, 1>::from_vec([start.len()], start)?.copy_to(space)?,
            column: View::<_, 1>::from_vec([column.len()], column)?.copy_to(space)?,
            value: View::<_, 1>::from_vec([value.len()], value)?.copy_to(space)?,
        })
    }
}

pub fn spmv<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let (a, x) = (Matrix::new(n, space)?, filled([n.pow(3)], (0.0, 1.0), space)?);
    let mut y = Array::zeros_in(x.extents(), space)?;
    timer(&mut || {
        parallel_for(
            [0..x.len()],
            body!(|[r]| {
                let (start, end) = (a.start[[r]] as usize, a.start[[r + 1]] as usize);
                y[[r]] =
                    parallel_sum([start..end], |[p]| a.value[[p]] * x[[a.column[[p]] as usize]]);
            }),
        )
    });
    sum_of_squares(&y)
}
