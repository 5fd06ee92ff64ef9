//! An output often has a few strong inputs of its own, over many weak ones. With ridge as the model
//! of the weak ones, each step adds the posterior mean of one more strong effect, whose place is
//! uncertain and which may not exist.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    column, column_mut, column_squares, product, scale_rows, scaled_rows, select_columns, zeros,
};

use crate::constants::{EFFECT_SIZE, EFFECT_SPAN, LEAST_INCLUSION, SPARSE_PENALTY, SPARSE_STEPS};
use crate::error::Result;
use crate::fold::Fold;
use crate::prepared::{Prepared, View};

/// Effects are sought for about this many inputs times outputs at a time.
const BATCH_CELLS: usize = 1 << 18;

/// The gathered fit.
pub(crate) fn solve(
    fold: &Fold<'_>,
    (rows, view): (&Prepared<'_>, &View),
    total_penalty: f64,
) -> Result<Mat<f64>> {
    let search = Search::new(view, total_penalty, rows.sample.dof().max(1) as f64)?;
    let size = (BATCH_CELLS / view.layer.weights.len()).max(128);
    fold.study.watch.by_batches((rows.squares.len(), size), |outputs| {
        let (strong, weak) =
            search.run(view.coordinates.get(.., outputs.clone()), &rows.squares[outputs]);
        Ok(fold.gather_coefficients(&view.layer, strong) + fold.gather_some(view, &weak)?)
    })
}

/// The regression in coordinates where ridge's signal and the noise together are white.
struct Search {
    dof: f64,
    /// What whitens each direction.
    roots: Vec<f64>,
    inputs: Mat<f64>,
    /// For each input: the posterior variance of its effect over σ², and its log prior odds.
    variances: Vec<f64>,
    priors: Vec<f64>,
}

impl Search {
    fn new(view: &View, total_penalty: f64, dof: f64) -> Result<Self> {
        let kept = view.kept_fractions(SPARSE_PENALTY * total_penalty);
        let roots: Vec<f64> = view
            .eigenvalues
            .iter()
            .zip(kept)
            .map(|(e, kept)| (kept * SPARSE_PENALTY * total_penalty / e).sqrt())
            .collect();
        let mut inputs = view.design.rotated_inputs()?;
        scale_rows(inputs.as_mut(), &roots);
        let (precisions, d) = (column_squares(inputs.as_ref()), inputs.ncols() as f64);
        let prior_precision = (precisions.iter().sum::<f64>() / d / EFFECT_SIZE).max(1e-30);
        let variances = precisions.iter().map(|own| (own + prior_precision).recip()).collect();
        let uniform = -d.ln();
        let priors =
            precisions.iter().map(|own| uniform - 0.5 * (1.0 + own / prior_precision).ln());
        Ok(Self { dof, roots, variances, priors: priors.collect(), inputs })
    }

    /// The strong effects, and the coordinates of ridge's fit to what they leave.
    fn run(&self, coordinates: MatRef<'_, f64>, squares: &[f64]) -> (Mat<f64>, Mat<f64>) {
        let outside = column_squares(coordinates).into_iter().zip(squares);
        let outside: Vec<f64> =
            outside.map(|(inside, all)| (all - inside).max(1e-14 * self.dof)).collect();
        let (mut residuals, mut effects) =
            (scaled_rows(coordinates, &self.roots), zeros(self.priors.len(), squares.len()));
        let mut active = Vec::from_iter(0..squares.len());
        for _ in 0..SPARSE_STEPS {
            let scores = product(
                self.inputs.transpose(),
                select_columns(residuals.as_ref(), &active).as_ref(),
            );
            let mut outputs = 0..;
            active.retain(|&j| {
                let scores = column(&scores, outputs.next().unwrap_or(0));
                let noise = (residuals.col(j).squared_norm_l2() + outside[j]) / self.dof;
                let (found, best) = self.next_effect(scores, noise);
                for (i, effect) in found {
                    effects[(i, j)] += effect;
                    let pairs =
                        column_mut(&mut residuals, j).iter_mut().zip(column(&self.inputs, i));
                    pairs.for_each(|(residual, input)| *residual -= effect * input);
                }
                best >= LEAST_INCLUSION.ln()
            });
        }
        scale_rows(
            residuals.as_mut(),
            &self.roots.iter().map(|root| root.recip() - root).collect::<Vec<_>>(),
        );
        (effects, residuals)
    }

    /// The posterior mean of one effect at each input where it may lie, and the best log odds.
    fn next_effect(&self, scores: &[f64], noise: f64) -> (Vec<(usize, f64)>, f64) {
        let (half_precision, mut likely) = (0.5 / noise, Vec::new());
        for (i, ((score, variance), prior)) in
            scores.iter().zip(&self.variances).zip(&self.priors).enumerate()
        {
            let odds = prior + half_precision * variance * score * score;
            if odds > -EFFECT_SPAN {
                likely.push((i, odds));
            }
        }
        let best = likely.iter().fold(f64::MIN, |best, own| own.1.max(best));
        // Zero stands for the log odds of no further effect.
        let (top, floor) = (best.max(0.0), (-EFFECT_SPAN).exp());
        likely.retain(|own| own.1 > top - EFFECT_SPAN);
        likely.iter_mut().for_each(|own| own.1 = (own.1 - top).exp() - floor);
        let total = likely.iter().map(|own| own.1).sum::<f64>() + (-top).exp();
        likely.iter_mut().for_each(|(i, own)| *own *= scores[*i] * self.variances[*i] / total);
        (likely, best)
    }
}
