use faer::{Mat, MatRef};
use rand::{Rng, RngExt};
use rand_distr::{ChiSquared, StandardNormal};
use twolayer_linalg::{LinalgError, copy, gaussian, multiply_add, semidefinite_root, zeros};

use crate::midpoints::{BATCH, Midpoints};

/// XᵀX is summed over blocks of rows with about so many entries, which stay in the fastest cache.
const BLOCK_ENTRIES: usize = 2560;
const MIN_BLOCK_ROWS: usize = 128;

/// The law of the independent coordinates from which an input is built. Each has mean zero and
/// variance one, before the covariance is applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputLaw {
    /// Standard normal.
    Gaussian,
    /// Uniform on [−√3, √3].
    Uniform,
    /// ±1 with equal probability.
    Rademacher,
}

impl InputLaw {
    /// The fourth moment of one coordinate.
    pub fn kurtosis(self) -> f64 {
        match self {
            Self::Gaussian => 3.0,
            Self::Uniform => 1.8,
            Self::Rademacher => 1.0,
        }
    }

    pub(crate) fn sample<R: Rng + ?Sized>(
        self,
        rows: usize,
        columns: usize,
        rng: &mut R,
    ) -> Mat<f64> {
        match self {
            Self::Gaussian => gaussian(rows, columns, rng),
            Self::Uniform => of_midpoints(rows, columns, rng, uniform),
            Self::Rademacher => of_midpoints(rows, columns, rng, f64::signum),
        }
    }

    /// A square T such that TᵀT has the law of XᵀX, for an X with `rows ≥ columns`.
    pub(crate) fn sample_gram_root<R: Rng + ?Sized>(
        self,
        rows: usize,
        columns: usize,
        rng: &mut R,
    ) -> Result<Mat<f64>, LinalgError> {
        let moments = match self {
            Self::Gaussian => return Ok(bartlett_root(rows, columns, rng)),
            Self::Uniform => gram_of_midpoints(rows, columns, rng, uniform),
            Self::Rademacher => gram_of_midpoints(rows, columns, rng, f64::signum),
        };
        Ok(copy(semidefinite_root(moments.as_ref())?.transpose()))
    }
}

/// From the midpoint of one of 2³² cells: symmetric, and half the random bits of a double.
#[inline]
fn uniform(midpoint: f64) -> f64 {
    midpoint * (3f64.sqrt() / 2f64.powi(31))
}

fn bartlett_root<R: Rng + ?Sized>(rows: usize, columns: usize, rng: &mut R) -> Mat<f64> {
    Mat::from_fn(columns, columns, |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Less => rng.sample(StandardNormal),
        std::cmp::Ordering::Greater => 0.0,
        std::cmp::Ordering::Equal => {
            rng.sample(ChiSquared::new((rows - i) as f64).expect("rows ≥ columns")).sqrt()
        }
    })
}

/// XᵀX, without holding X. Random bits are most of its cost, so they come from a faster generator.
fn gram_of_midpoints<R: Rng + ?Sized>(
    rows: usize,
    columns: usize,
    rng: &mut R,
    convert: impl Fn(f64) -> f64,
) -> Mat<f64> {
    let (mut midpoints, mut moments) = (Midpoints::new(rng), zeros(columns, columns));
    let (block_rows, mut batches) = ((BLOCK_ENTRIES / columns).max(MIN_BLOCK_ROWS), Vec::new());
    for done in (0..rows).step_by(block_rows) {
        let height = block_rows.min(rows - done);
        batches.resize((height * columns).div_ceil(BATCH), [0.0; BATCH]);
        midpoints.fill(&mut batches, &convert);
        // By rows, the product needs no packing.
        let entries = &batches.as_flattened()[..height * columns];
        let block = MatRef::from_row_major_slice(entries, height, columns);
        multiply_add(moments.as_mut(), block.transpose(), block, 1.0);
    }
    moments
}

fn of_midpoints<R: Rng + ?Sized>(
    rows: usize,
    columns: usize,
    rng: &mut R,
    convert: impl Fn(f64) -> f64,
) -> Mat<f64> {
    let (mut matrix, mut words) = (zeros(rows, columns), vec![0i32; rows]);
    for j in 0..columns {
        rng.fill(&mut words[..]);
        let entries = matrix.col_as_slice_mut(j).iter_mut().zip(&words);
        entries.for_each(|(entry, &word)| *entry = convert(f64::from(word) + 0.5));
    }
    matrix
}
