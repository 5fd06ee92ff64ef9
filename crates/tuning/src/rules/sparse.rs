//! An output often has a few strong inputs of its own, over many weak ones. With ridge as the model
//! of the weak ones, each step adds the posterior mean of one more strong effect, whose place is
//! uncertain and which may not exist.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    column, column_mut, column_squares, product, scale_rows, scaled_rows, select_columns, stack,
    zeros,
};

use crate::constants::{EFFECT_SIZE, EFFECT_SPAN, LEAST_INCLUSION, SPARSE_PENALTY, SPARSE_STEPS};
use crate::error::Result;
use crate::fold::Fold;
use crate::prepared::{Prepared, View};

/// Effects are sought for about this many inputs times outputs at a time.
const BATCH_CELLS: usize = 1 << 20;

/// The gathered fit.
pub(crate) fn solve(
    fold: &Fold<'_>,
    (rows, view): (&Prepared<'_>, &View),
    total_penalty: f64,
) -> Result<Mat<f64>> {
    let search = Search::new(view, total_penalty, rows.sample.dof().max(1) as f64)?;
    let (m, batch) = (rows.squares.len(), (BATCH_CELLS / search.priors.len()).max(64));
    let (mut effects, mut background) = (Vec::new(), Vec::new());
    for outputs in (0..m).step_by(batch).map(|start| start..m.min(start + batch)) {
        fold.study.watch.check()?;
        let (strong, weak) =
            search.run(view.coordinates.get(.., outputs.clone()), &rows.squares[outputs]);
        effects.push(fold.gather_coefficients(&view.layer, strong));
        background.push(weak);
    }
    let [effects, background] = [effects, background]
        .map(|parts| stack(&parts.iter().map(|part| part.transpose()).collect::<Vec<_>>()));
    Ok(fold.gather(view, |outputs| background.get(outputs, ..).transpose().to_owned())?
        + effects.transpose())
}

/// The regression in coordinates where ridge's signal and the noise together are white.
struct Search {
    dof: f64,
    /// What whitens each direction.
    roots: Vec<f64>,
    inputs: Mat<f64>,
    /// For each input: the posterior variance of its effect over σ², and its log prior odds.
    priors: Vec<(f64, f64)>,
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
        let mut inputs = product(view.design.left()?.transpose(), view.design.inputs());
        scale_rows(inputs.as_mut(), &roots);
        let (precisions, d) = (column_squares(inputs.as_ref()), inputs.ncols() as f64);
        let prior_precision = (precisions.iter().sum::<f64>() / d / EFFECT_SIZE).max(1e-30);
        let prior = |precision: &f64| {
            (
                (precision + prior_precision).recip(),
                -d.ln() - 0.5 * (precision / prior_precision).ln_1p(),
            )
        };
        Ok(Self { dof, roots, priors: precisions.iter().map(prior).collect(), inputs })
    }

    /// The strong effects, and the coordinates of ridge's fit to what they leave.
    fn run(&self, coordinates: MatRef<'_, f64>, squares: &[f64]) -> (Mat<f64>, Mat<f64>) {
        let outside = column_squares(coordinates).into_iter().zip(squares);
        let outside: Vec<f64> =
            outside.map(|(inside, all)| (all - inside).max(1e-14 * self.dof)).collect();
        let (mut residuals, mut effects) =
            (scaled_rows(coordinates, &self.roots), zeros(self.priors.len(), squares.len()));
        let (mut active, mut odds) =
            (Vec::from_iter(0..squares.len()), vec![0.0; self.priors.len()]);

        for _ in 0..SPARSE_STEPS {
            let mut step = product(
                self.inputs.transpose(),
                select_columns(residuals.as_ref(), &active).as_ref(),
            );
            let mut outputs = 0..;
            active.retain(|&j| {
                let scores = column_mut(&mut step, outputs.next().unwrap_or(0));
                let half_precision =
                    0.5 * self.dof / (residuals.col(j).squared_norm_l2() + outside[j]);
                for ((odds, score), (variance, prior)) in
                    odds.iter_mut().zip(&*scores).zip(&self.priors)
                {
                    *odds = prior + half_precision * variance * score * score;
                }
                let best =
                    odds.iter().fold(f64::MIN, |best, &odds| if odds > best { odds } else { best });
                // Zero stands for the log odds of no further effect.
                let (top, floor) = (best.max(0.0), best - EFFECT_SPAN);
                let likely = odds.iter().enumerate().filter(|(_, odds)| **odds > floor);
                let likely: Vec<(usize, f64)> =
                    likely.map(|(i, odds)| (i, (odds - top).exp() - (floor - top).exp())).collect();
                let total = likely.iter().map(|own| own.1).sum::<f64>() + (-top).exp();
                for (i, odds) in likely {
                    let effect = scores[i] * self.priors[i].0 * odds / total;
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
}
