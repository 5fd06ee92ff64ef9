//! The simulated problems that are timed, as files.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use rand::RngExt;
use tempfile::TempDir;
use twolayer::data::{Problem, stream};
use twolayer::faer::{Mat, MatRef, Scale};
use twolayer::files::{OutputFile, write_npy};
use twolayer::linalg::{Stream, gaussian, product, scale_columns, scale_rows};
use xtask::workspace_root;

use crate::Bench;
use crate::process::{timed, worker};

pub const BLOCKS: usize = 3;
const MISSING_SHARE: f64 = 0.2;
/// A spectrum is noise, smoothed by a normal curve with a standard deviation of so many columns.
const PEAK_WIDTH: f64 = 15.0;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    /// Suzuki's problem at a = 2
    Paper,
    /// Inputs whose variances and effects fall as 1/j
    Decaying,
    /// Smooth curves, which are nearly collinear
    Spectra,
    /// Independent inputs of one scale
    White,
    /// Counts of 0, 1 or 2, of which a few have large effects
    Genotypes,
    /// Independent inputs in units that span six decades
    Units,
    /// Equal blocks of inputs, of which each output follows one
    Blocks,
}

/// A kind of problem, with its numbers of rows, inputs and outputs.
#[derive(Clone, Copy)]
pub struct Shape {
    pub kind: Kind,
    pub sizes: [usize; 3],
}

/// The one problem with blocks.
pub const WITH_BLOCKS: Shape = Shape { kind: Kind::Blocks, sizes: [900, 600, 2000] };

/// The problems on which fits are timed.
pub const SHAPES: [Shape; 8] = [
    Shape { kind: Kind::Decaying, sizes: [500, 1000, 1000] },
    Shape { kind: Kind::Spectra, sizes: [600, 700, 3] },
    Shape { kind: Kind::White, sizes: [80, 2000, 10] },
    Shape { kind: Kind::Genotypes, sizes: [1500, 1500, 12] },
    Shape { kind: Kind::Units, sizes: [800, 1200, 40] },
    Shape { kind: Kind::Genotypes, sizes: [600, 12_000, 20] },
    Shape { kind: Kind::White, sizes: [30_000, 300, 50] },
    Shape { kind: Kind::White, sizes: [300, 150, 30_000] },
];

/// The name by which the command line knows a value.
pub fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().expect("every value has a name").get_name().into()
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [n, d, m] = self.sizes;
        formatter.pad(&format!("{}-{n}x{d}x{m}", name_of(&self.kind)))
    }
}

/// A problem in a folder of its own, at the size at which it is run.
pub struct Files {
    folder: TempDir,
    pub sizes: [usize; 3],
}

impl Files {
    /// They are written by another process, since a child starts with its parent's peak memory.
    pub(super) fn of(shape: Shape, bench: &Bench<'_>) -> Result<Self> {
        let folder = tempfile::tempdir_in(workspace_root().join("target"))?;
        let sizes = bench.sized(shape.sizes);
        let threads = rayon::current_num_threads();
        let mut command = worker(&name_of(&shape.kind), folder.path(), threads, bench.seed)?;
        timed(command.args(sizes.map(|size| size.to_string())))?;
        Ok(Self { folder, sizes })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The size of X and Y in memory.
    pub fn data_bytes(&self) -> f64 {
        let [n, d, m] = self.sizes;
        (8 * n * (d + m)) as f64
    }
}

impl Kind {
    /// Writes `x`, `y`, `y_gaps` with cells missing, and the first row as `x_row`. With blocks there
    /// are also as many fresh rows, `x_new` and `y_new`.
    pub fn write(self, folder: &Path, [n, d, m]: [usize; 3], seed: u64) -> Result<()> {
        let save = |name: &str, matrix: MatRef<'_, f64>| {
            let path = folder.join(name).with_extension("npy");
            anyhow::Ok(OutputFile::filled(&path, |file| write_npy(file, matrix))?.commit()?)
        };
        let mut rng = stream(seed, 0);
        let (x, mut y) = match self {
            Self::Paper => {
                let sample = Problem::suzuki(n, d, m, 2.0)?.sample(&mut rng)?;
                (sample.x, sample.y)
            }
            Self::Blocks => blocks([2 * n, d, m], &mut rng),
            _ => self.half_noise([n, d, m], &mut rng),
        };
        save("x", x.get(..n, ..))?;
        save("y", y.get(..n, ..))?;
        save("x_row", x.get(..1, ..))?;
        if self == Self::Blocks {
            save("x_new", x.get(n.., ..))?;
            save("y_new", y.get(n.., ..))?;
        }
        let cells = y.col_iter_mut().flat_map(|column| column.iter_mut());
        cells.filter(|_| rng.random_bool(MISSING_SHARE)).for_each(|cell| *cell = f64::NAN);
        save("y_gaps", y.get(..n, ..))
    }

    /// Inputs of this kind, and outputs with as much noise as signal.
    fn half_noise(self, [n, d, m]: [usize; 3], rng: &mut Stream) -> (Mat<f64>, Mat<f64>) {
        let mut x = gaussian(n, d, rng);
        let mut effects = gaussian(d, m, rng);
        let mut for_each_input =
            |draw: fn(&mut Stream) -> f64| Vec::from_iter((0..d).map(|_| draw(rng)));
        let units = for_each_input(|rng| 10f64.powf(rng.random_range(-3.0..3.0)));
        let frequencies = for_each_input(|rng| rng.random_range(0.05..0.5));
        let strengths = for_each_input(|rng| if rng.random_bool(0.005) { 10.0 } else { 1.0 });
        match self {
            Self::Decaying => {
                let falling = |power: f64| Vec::from_iter((1..=d).map(|j| (j as f64).powf(-power)));
                scale_columns(x.as_mut(), &falling(0.5));
                scale_rows(effects.as_mut(), &falling(1.0));
            }
            Self::Spectra => x = smoothed(x.as_ref()) + gaussian(n, d, rng) * Scale(1e-4),
            Self::Genotypes => {
                let mut allele = |j: usize| f64::from(rng.random_bool(frequencies[j]));
                x = Mat::from_fn(n, d, |_, j| allele(j) + allele(j));
                scale_rows(effects.as_mut(), &strengths);
            }
            _ => {}
        }
        let signal = product(x.as_ref(), effects.as_ref());
        let cells = (n * m) as f64;
        let variance = signal.squared_norm_l2() / cells - (signal.sum() / cells).powi(2);
        if self == Self::Units {
            scale_columns(x.as_mut(), &units);
        }
        (x, signal * Scale(variance.sqrt().recip()) + gaussian(n, m, rng))
    }
}

/// Each row's moving average under a normal curve.
fn smoothed(x: MatRef<'_, f64>) -> Mat<f64> {
    let height = |i: usize, j: usize| match i.abs_diff(j) as f64 / PEAK_WIDTH {
        distance @ ..=4.0 => (-0.5 * distance * distance).exp(),
        _ => 0.0,
    };
    let area = PEAK_WIDTH * std::f64::consts::TAU.sqrt();
    product(x, Mat::from_fn(x.ncols(), x.ncols(), |i, j| height(i, j) / area).as_ref())
}

/// Each output draws half as much variance from its block as its noise has.
fn blocks([n, d, m]: [usize; 3], rng: &mut Stream) -> (Mat<f64>, Mat<f64>) {
    let x = gaussian(n, d, rng);
    let followed = Vec::from_iter((0..m).map(|_| rng.random_range(0..BLOCKS)));
    let draws = gaussian(d, m, rng) * Scale((0.5 * BLOCKS as f64 / d as f64).sqrt());
    let effect = |j: usize, k: usize| f64::from(j * BLOCKS / d == followed[k]) * draws[(j, k)];
    let y = product(x.as_ref(), Mat::from_fn(d, m, effect).as_ref()) + gaussian(n, m, rng);
    (x, y)
}
