//! The simulated problems that are timed, as files.

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use rand::RngExt;
use twolayer::data::{InputLaw, Problem, stream};
use twolayer::faer::Mat;
use twolayer::files::{OutputFile, write_npy};
use twolayer::linalg::{gaussian, product};

use super::process::{timed, worker};

pub const BLOCKS: usize = 3;
const MISSING_SHARE: f64 = 0.2;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    /// Suzuki's problem at a = 2
    Paper,
    /// The same with outputs missing at random
    Gaps,
    /// Outputs that respond to equal blocks of correlated inputs, each in its own way
    Blocks,
}

impl Kind {
    /// [`Kind::write`] in a process of its own, since a child starts with its parent's peak memory.
    pub fn write_apart(self, folder: &Path, sizes: [usize; 3], seed: u64) -> Result<()> {
        let name = self.to_possible_value().expect("every kind has a name");
        let mut command = worker(name.get_name(), folder, rayon::current_num_threads(), seed)?;
        timed(command.args(sizes.map(|size| size.to_string()))).map(drop)
    }

    /// Writes x, y, and fresh rows of both.
    pub fn write(self, folder: &Path, sizes: [usize; 3], seed: u64) -> Result<()> {
        let mut matrices =
            if self == Self::Blocks { blocks(sizes, seed) } else { paper(sizes, seed)? };
        if self == Self::Gaps {
            let mut rng = stream(seed, 2);
            let cells = matrices[1].col_iter_mut().flat_map(|column| column.iter_mut());
            cells.filter(|_| rng.random_bool(MISSING_SHARE)).for_each(|cell| *cell = f64::NAN);
        }
        for (name, matrix) in ["x", "y", "x_new", "y_new"].into_iter().zip(matrices) {
            let path = folder.join(name).with_extension("npy");
            OutputFile::filled(&path, |file| write_npy(file, matrix.as_ref()))?.commit()?;
        }
        Ok(())
    }
}

fn paper([n, d, m]: [usize; 3], seed: u64) -> Result<[Mat<f64>; 4]> {
    let sample = Problem::suzuki(n, d, m, 2.0)?.sample(&mut stream(seed, 0))?;
    let (x_new, y_new) = sample.truth.sample(5, InputLaw::Gaussian, &mut stream(seed, 1))?;
    Ok([sample.x, sample.y, x_new, y_new])
}

/// Each input is correlated with the one before it. An output responds to each block with a chance
/// of a half, and then draws from it up to half as much variance as its noise has.
fn blocks([n, d, m]: [usize; 3], seed: u64) -> [Mat<f64>; 4] {
    let mut rng = stream(seed, 0);
    let mut x = gaussian(2 * n, d, &mut rng);
    (1..d).for_each(|j| (0..2 * n).for_each(|i| x[(i, j)] = 0.8 * x[(i, j - 1)] + 0.6 * x[(i, j)]));
    let variances = Mat::from_fn(BLOCKS, m, |_, _| rng.random_range(-0.5..0.5_f64).max(0.0));
    let draws = gaussian(d, m, &mut rng);
    let size =
        |j: usize, k: usize| (variances[(j * BLOCKS / d, k)] * BLOCKS as f64 / d as f64).sqrt();
    let signal = Mat::from_fn(d, m, |j, k| size(j, k) * draws[(j, k)]);
    let y = product(x.as_ref(), signal.as_ref()) + gaussian(2 * n, m, &mut rng);
    [x.get(..n, ..), y.get(..n, ..), x.get(n.., ..), y.get(n.., ..)].map(|part| part.to_owned())
}
