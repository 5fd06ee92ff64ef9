use faer::{Mat, MatRef};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use rand_distr::{ChiSquared, StandardNormal};
use twolayer_linalg::{LinalgError, copy, gaussian, multiply_add, semidefinite_root, zeros};

/// XᵀX is summed over blocks of this many rows, which stay in cache.
const BLOCK_ROWS: usize = 256;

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
            Self::Uniform => from_words(rows, columns, rng, uniform),
            Self::Rademacher => from_words(rows, columns, rng, sign),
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
            Self::Uniform => gram_of_words(rows, columns, rng, uniform),
            Self::Rademacher => gram_of_words(rows, columns, rng, sign),
        };
        Ok(copy(semidefinite_root(moments.as_ref())?.transpose()))
    }
}

/// The midpoints of 2³² equal cells: symmetric, and half the random bits of a double.
fn uniform(word: i32) -> f64 {
    (f64::from(word) + 0.5) * (3f64.sqrt() / 2f64.powi(31))
}

fn sign(word: i32) -> f64 {
    if word < 0 { -1.0 } else { 1.0 }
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
fn gram_of_words<R: Rng + ?Sized>(
    rows: usize,
    columns: usize,
    rng: &mut R,
    convert: impl Fn(i32) -> f64,
) -> Mat<f64> {
    let mut rng = Xoshiro256PlusPlus::from_rng(rng);
    let mut moments = zeros(columns, columns);
    let (mut words, mut entries) = (vec![0; BLOCK_ROWS * columns], vec![0.0; BLOCK_ROWS * columns]);
    for done in (0..rows).step_by(BLOCK_ROWS) {
        let height = BLOCK_ROWS.min(rows - done);
        let words = &mut words[..height * columns];
        rng.fill(words);
        entries.iter_mut().zip(&*words).for_each(|(entry, &word)| *entry = convert(word));
        let block = MatRef::from_column_major_slice(&entries[..words.len()], height, columns);
        multiply_add(moments.as_mut(), block.transpose(), block, 1.0);
    }
    moments
}

fn from_words<R: Rng + ?Sized>(
    rows: usize,
    columns: usize,
    rng: &mut R,
    convert: impl Fn(i32) -> f64,
) -> Mat<f64> {
    let (mut matrix, mut words) = (zeros(rows, columns), vec![0i32; rows]);
    for j in 0..columns {
        rng.fill(&mut words[..]);
        let entries = matrix.col_as_slice_mut(j).iter_mut().zip(&words);
        entries.for_each(|(entry, &word)| *entry = convert(word));
    }
    matrix
}
