use faer::Mat;
use rand::{Rng, RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::{Qr, scale_columns};

/// The generator behind every seeded result.
pub type Stream = rand_chacha::ChaCha8Rng;

/// Stream `index` of `seed`. Giving trial i stream i makes results independent of scheduling.
pub fn stream(seed: u64, index: u64) -> Stream {
    let mut rng = Stream::seed_from_u64(seed);
    rng.set_stream(index);
    rng
}

/// A matrix of independent standard normal entries.
pub fn gaussian<R: Rng + ?Sized>(rows: usize, columns: usize, rng: &mut R) -> Mat<f64> {
    Mat::from_fn(rows, columns, |_, _| rng.sample(StandardNormal))
}

/// An orthogonal matrix drawn uniformly (from the Haar measure).
pub fn random_orthogonal<R: Rng + ?Sized>(size: usize, rng: &mut R) -> Mat<f64> {
    let qr = Qr::new(gaussian(size, size, rng));
    let mut q = qr.apply_q(Mat::identity(size, size).as_ref());
    // Householder's choice of signs is not symmetric; undoing it makes the law uniform.
    let signs: Vec<f64> = qr.r().diagonal().column_vector().iter().map(|r| r.signum()).collect();
    scale_columns(q.as_mut(), &signs);
    q
}
