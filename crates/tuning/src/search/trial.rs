//! The second visit to each fold: every family's fit to its training rows.

use std::ops::Range;

use faer::Mat;
use twolayer_linalg::{batches, zeros};

use super::blend::Overlaps;
use crate::error::Result;
use crate::family::{BEST_RIDGE, Solver, Start};
use crate::fold::{Batch, Judge, Tested};
use crate::learned::Learned;
use crate::mix::{Lineup, Weights, add_weighted};
use crate::work::BATCH;

/// About so many variants differ in a typical fold, and their solvers hold about so many square matrices.
const DISTINCT_FITS: usize = 11;
const SQUARES_OF_SOLVERS: usize = 8;

/// What gives a fold's fits of any batch of outputs.
pub(super) struct Trial<'a> {
    pub(super) tested: Tested<'a>,
    held: Held<'a>,
}

/// The fits, unless what makes them is much smaller.
enum Held<'a> {
    Fits(Vec<Candidates<'a>>),
    Solvers(Box<Start<'a>>, Vec<(Range<usize>, Solver<'a>)>, usize),
}

/// The fits of one batch of outputs in one fold.
pub(super) struct Candidates<'a> {
    judge: Judge<'a>,
    fits: Vec<Mat<f64>>,
    /// For each variant, which of them is its own. Ridge stands in for one that has none.
    of_variant: Vec<usize>,
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        start: Start<'a>,
        mut learned: Learned,
        lineup: &Lineup,
        wanted: &[bool],
    ) -> Result<Self> {
        let fold = &start.bases.fold;
        let (tested, m, side) = (fold.tested(), fold.study.n_outputs(), fold.sample.side());
        let solvers = lineup.solvers(&start, &mut learned, wanted);
        // The blocks' family holds about three decompositions for each block.
        let squares = SQUARES_OF_SOLVERS
            + 3 * Some(fold.study.n_blocks()).filter(|&count| count > 1).unwrap_or(0);
        let [of_fits, of_solvers] = [
            DISTINCT_FITS * fold.sample.heights()[1] * m,
            squares * side * side + fold.sample.cells(),
        ];
        // Solvers fit the judged outputs twice, so they must save much memory to be worth it.
        if of_fits > 2 * of_solvers && m > 2 * BATCH {
            let solvers = solvers.collect::<Result<_>>()?;
            return Ok(Self {
                tested,
                held: Held::Solvers(Box::new(start), solvers, wanted.len()),
            });
        }
        let batches =
            Vec::from_iter(batches(m, BATCH).map(|outputs| start.bases.batch(outputs.collect())));
        let mut candidates = Vec::from_iter(
            batches.iter().map(|batch| Candidates::new(&start, batch, wanted.len())),
        );
        for solver in solvers {
            let solver = solver?;
            candidates
                .iter_mut()
                .zip(&batches)
                .try_for_each(|(candidates, batch)| candidates.add(&solver, batch))?;
        }
        Ok(Self { tested, held: Held::Fits(candidates) })
    }

    /// The fits of one of the usual batches of outputs.
    pub(super) fn fits(&self, outputs: Range<usize>) -> Result<Lent<'_, 'a>> {
        match &self.held {
            Held::Fits(all) => Ok(Lent::Kept(&all[outputs.start / BATCH])),
            Held::Solvers(start, solvers, count) => {
                Candidates::of(start, solvers, *count, outputs.collect())
                    .map(|made| Lent::Made(Box::new(made)))
            }
        }
    }

    /// The total overlaps of these outputs, which are in order.
    pub(super) fn total(&self, outputs: &[usize]) -> Result<Overlaps> {
        let parts = match &self.held {
            Held::Fits(all) => {
                let of_batch = |some: &[usize]| {
                    all[some[0] / BATCH]
                        .overlaps_of(&Vec::from_iter(some.iter().map(|j| j % BATCH)))
                        .total()
                };
                outputs.chunk_by(|a, b| a / BATCH == b / BATCH).map(of_batch).collect()
            }
            Held::Solvers(start, solvers, count) => {
                let of_batch = |some: &[usize]| {
                    Ok(Candidates::of(start, solvers, *count, some.to_vec())?.overlaps().total())
                };
                outputs.chunks(BATCH).map(of_batch).collect::<Result<Vec<_>>>()?
            }
        };
        Ok(parts
            .into_iter()
            .reduce(|sum, part| sum.with_outputs(&part))
            .expect("there is an output"))
    }
}

/// Fits that a trial holds, or has just made.
pub(super) enum Lent<'t, 'a> {
    Kept(&'t Candidates<'a>),
    Made(Box<Candidates<'a>>),
}

impl<'a> std::ops::Deref for Lent<'_, 'a> {
    type Target = Candidates<'a>;

    fn deref(&self) -> &Candidates<'a> {
        match self {
            Self::Kept(candidates) => candidates,
            Self::Made(candidates) => candidates,
        }
    }
}

impl<'a> Candidates<'a> {
    /// Before any of so many variants is fitted.
    fn new(start: &Start<'a>, batch: &Batch<'_, '_>, count: usize) -> Self {
        let judge =
            Judge::new(&start.bases.fold, batch.targets(start.settings.best.base), &batch.outputs);
        Self { judge, fits: Vec::new(), of_variant: vec![0; count] }
    }

    fn of(
        start: &Start<'a>,
        solvers: &[(Range<usize>, Solver<'a>)],
        count: usize,
        outputs: Vec<usize>,
    ) -> Result<Self> {
        let batch = start.bases.batch(outputs);
        let mut candidates = Self::new(start, &batch, count);
        solvers.iter().try_for_each(|solver| candidates.add(solver, &batch)).map(|()| candidates)
    }

    /// Adds the fits of the next family.
    fn add(
        &mut self,
        (variants, solver): &(Range<usize>, Solver<'a>),
        batch: &Batch<'_, 'a>,
    ) -> Result<()> {
        batch.bases.fold.study.watch.check()?;
        for (variant, fit) in variants
            .clone()
            .zip((solver.solve)(batch)?)
            .filter_map(|(variant, fit)| Some((variant, fit?)))
        {
            let is_same =
                |known: &Mat<f64>| known.col_iter().zip(fit.col_iter()).all(|(a, b)| a == b);
            let place = self.fits.iter().position(is_same).unwrap_or(self.fits.len());
            self.fits.extend((place == self.fits.len()).then_some(fit));
            let last = if variant == BEST_RIDGE { self.of_variant.len() } else { variant + 1 };
            self.of_variant[variant..last].fill(place);
        }
        Ok(())
    }

    fn overlaps_of(&self, outputs: &[usize]) -> Overlaps {
        Overlaps::new(&self.judge, &self.fits, &self.of_variant, outputs)
    }

    pub(super) fn overlaps(&self) -> Overlaps {
        self.overlaps_of(&Vec::from_iter(0..self.judge.shape().1))
    }

    /// The weighted sum of the fits.
    pub(super) fn blended(&self, weights: &Weights) -> Mat<f64> {
        let (height, width) = self.fits[0].shape();
        let mut sum = zeros(height, width);
        for (variant, &place) in self.of_variant.iter().enumerate() {
            add_weighted(
                sum.as_mut(),
                &self.fits[place],
                weights.of(variant, width).into_iter().enumerate(),
            );
        }
        sum
    }
}
