//! Values for the missing cells of a fold's training rows. No error is ever measured on them.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Eigen, column_dots, gram, ln_product, multiply_add, product, scaled_rows, select_columns,
    select_rows, sketch_right_vectors, stack, symmetric_eigen, try_spread, zeros,
};
use twolayer_spectral::{Completion, Design, Gaps, Pattern, ln_likelihood};

use crate::constants::BORROWED_COMPONENTS;
use crate::error::Result;
use crate::layers;
use crate::prepared::Prepared;
use crate::recipe::{Base, Scaling};

/// For each pattern, what to add to its missing rows, with a column for each of its outputs.
pub(crate) type Changes = Vec<Mat<f64>>;

/// The cells of a pattern.
fn cells(matrix: MatRef<'_, f64>, pattern: &Pattern) -> Mat<f64> {
    Mat::from_fn(pattern.missing.len(), pattern.outputs.len(), |i, j| {
        matrix[(pattern.missing[i], pattern.outputs[j])]
    })
}

/// Adds changes to a matrix, each times `factor(row, output)`.
pub(crate) fn apply(
    y: &mut Mat<f64>,
    (patterns, changes): (&[Pattern], &Changes),
    factor: impl Fn(usize, usize) -> f64,
) {
    for (pattern, change) in patterns.iter().zip(changes) {
        for (change, &j) in change.col_iter().zip(&pattern.outputs) {
            change
                .iter()
                .zip(&pattern.missing)
                .for_each(|(add, &i)| y[(i, j)] += factor(i, j) * add);
        }
    }
}

/// The changes after which ridge, at each pattern's total penalty, ignores the missing cells.
pub(crate) fn at_penalties(
    (design, y): (&Design, MatRef<'_, f64>),
    patterns: &[Pattern],
    total_penalty: impl Fn(usize) -> Result<f64> + Sync,
) -> Result<Changes> {
    let gaps = Gaps::new(design, patterns, &[])?;
    let coordinates = gaps.coordinates(y);
    try_spread(patterns.len(), |k| {
        let (present, own) =
            (cells(y, &patterns[k]), select_columns(coordinates.as_ref(), &patterns[k].outputs));
        let complete = gaps.complete(&patterns[k].missing, (present.as_ref(), own.as_ref()));
        Ok(complete(total_penalty(k)?)?.change)
    })
}

/// The changes for `Fill::Ridge`, and for `Fill::Borrowed` if `borrow`.
pub(crate) fn learned(
    rows: &Prepared<'_>,
    patterns: &[Pattern],
    borrow: bool,
) -> Result<Vec<Changes>> {
    let mut views = Vec::new();
    for scaling in [Scaling::Guarded, Scaling::Raw] {
        let view = rows.view(&layers::of_base(rows, Base { scaling, ..Base::default() })?)?;
        views.push((rows.likeliest(&view)?, view));
    }
    let ((penalty, _), view) = &views[usize::from(views[1].0.1 > views[0].0.1)];
    // Filled means look like noise, so the penalty that they call for is too large if anything.
    let steps = (-2..=12).map(|step| penalty * 10f64.powf(-f64::from(step) / 1.5));
    let least = view.usable(0.0);
    let penalties: Vec<f64> =
        steps.enumerate().filter(|&(k, t)| k < 3 || t >= least).map(|pair| pair.1).collect();
    let gaps = Gaps::new(&view.design, patterns, &penalties)?;
    let (coordinates, y) = (gaps.coordinates(rows.sample.y()), rows.sample.y());
    let ln_det = |&t: &f64| ln_product(view.eigenvalues.iter().map(|e| 1.0 + e / t));
    let ln_dets = penalties.iter().map(ln_det).collect();
    let filler = Filler { rows, gaps, penalties, ln_dets };
    let found = try_spread(patterns.len(), |k| filler.by_ridge(&patterns[k], &coordinates))?;
    let (changes, best): (Changes, Vec<Vec<f64>>) = found.into_iter().unzip();
    if !borrow {
        return Ok(vec![changes]);
    }
    let mut filled = y.to_owned();
    apply(&mut filled, (patterns, &changes), |_, _| 1.0);
    let loadings = sketch_right_vectors(filled.as_ref(), BORROWED_COMPONENTS, 3)?.vectors;
    let scores = product(filled.as_ref(), loadings.as_ref());
    let shared = Shared {
        coordinates: [&scores, &filled].map(|matrix| filler.gaps.coordinates(matrix.as_ref())),
        moments: [gram(scores.as_ref()), product(scores.transpose(), filled.as_ref())],
        values: [scores, filled],
        loadings,
    };
    let borrowed = try_spread(patterns.len(), |k| {
        let mut change = changes[k].clone();
        for (own, &j) in
            patterns[k].outputs.iter().enumerate().filter(|_| !patterns[k].missing.is_empty())
        {
            let mut column = change.col_mut(own);
            column += filler.by_borrowing((j, &patterns[k].missing), best[k][own], &shared)?.col(0);
        }
        Ok::<_, crate::TuningError>(change)
    })?;
    Ok(vec![changes, borrowed])
}

struct Filler<'a> {
    rows: &'a Prepared<'a>,
    gaps: Gaps,
    /// From large to small.
    penalties: Vec<f64>,
    /// `ln det K` of all rows at each.
    ln_dets: Vec<f64>,
}

/// The principal components T of the filled outputs Y, and then Y itself.
struct Shared {
    values: [Mat<f64>; 2],
    coordinates: [Mat<f64>; 2],
    /// TᵀT and TᵀY.
    moments: [Mat<f64>; 2],
    loadings: Mat<f64>,
}

/// The weights that are proportional to `exp` of these.
fn posterior(ln_weights: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let top = ln_weights.clone().fold(f64::MIN, f64::max);
    let total: f64 = ln_weights.clone().map(|value| (value - top).exp()).sum();
    ln_weights.map(|value| (value - top).exp() / total).collect()
}

impl Filler<'_> {
    fn dof(&self, missing: &[usize]) -> f64 {
        self.rows.sample.dof().saturating_sub(missing.len()) as f64
    }

    /// The mean change over each output's posterior of the penalty, and its likeliest penalty.
    fn by_ridge(&self, pattern: &Pattern, coordinates: &Mat<f64>) -> Result<(Mat<f64>, Vec<f64>)> {
        let (count, squares) = (pattern.outputs.len(), &self.rows.squares);
        if pattern.missing.is_empty() {
            return Ok((zeros(0, count), Vec::new()));
        }
        self.rows.study.watch.check()?;
        let (present, own) = (
            cells(self.rows.sample.y(), pattern),
            select_columns(coordinates.as_ref(), &pattern.outputs),
        );
        let complete = self.gaps.complete(&pattern.missing, (present.as_ref(), own.as_ref()));
        let (mut tried, mut best) = (Vec::new(), vec![(f64::MIN, 0.0); count]);
        for (&penalty, of_all) in self.penalties.iter().zip(&self.ln_dets) {
            let (Completion { change, residuals, ln_det }, kept) =
                (complete(penalty)?, self.gaps.kept_fractions(penalty));
            let explained = column_dots(own.as_ref(), scaled_rows(own.as_ref(), &kept).as_ref());
            let saved = column_dots(residuals.as_ref(), change.as_ref());
            let of_output = |(k, &j): (usize, &usize)| {
                ln_likelihood(
                    of_all + ln_det,
                    (squares[j] - explained[k] + saved[k], squares[j]),
                    self.dof(&pattern.missing),
                )
            };
            let evidence: Vec<f64> = pattern.outputs.iter().enumerate().map(of_output).collect();
            for (best, &evidence) in
                best.iter_mut().zip(&evidence).filter(|(best, new)| **new > best.0)
            {
                *best = (evidence, penalty);
            }
            let hopeless =
                best.iter().zip(&evidence).all(|(best, evidence)| *evidence < best.0 - 6.0);
            tried.push((change, evidence));
            if hopeless {
                break;
            }
        }
        let mut mean = zeros(pattern.missing.len(), count);
        for k in 0..count {
            for (weight, (change, _)) in
                posterior(tried.iter().map(|tried| tried.1[k])).into_iter().zip(&tried)
            {
                faer::zip!(mean.col_mut(k), change.col(k))
                    .for_each(|faer::unzip!(sum, add)| *sum += weight * add);
            }
        }
        Ok((mean, best.into_iter().map(|best| best.1).collect()))
    }

    /// The further change from regressing one output on the others' components, beside the inputs.
    fn by_borrowing(
        &self,
        (j, missing): (usize, &[usize]),
        penalty: f64,
        shared: &Shared,
    ) -> Result<Mat<f64>> {
        self.rows.study.watch.check()?;
        let (own, q) = (shared.loadings.row(j), shared.loadings.ncols());
        // [T y] times this is the components without the output's own share, and then the output.
        let unmix =
            Mat::from_fn(
                q + 1,
                q + 1,
                |a, b| if a == q && b < q { -own[b] } else { f64::from(a == b) },
            );
        let joined = |scores: MatRef<'_, f64>, output: MatRef<'_, f64>| {
            product(stack(&[scores.transpose(), output.transpose()]).transpose(), unmix.as_ref())
        };
        let [scores, filled] = &shared.values;
        let present = joined(
            select_rows(scores.as_ref(), missing).as_ref(),
            select_rows(filled.subcols(j, 1), missing).as_ref(),
        );
        let coordinates =
            joined(shared.coordinates[0].as_ref(), shared.coordinates[1].subcols(j, 1));
        let Completion { change, residuals, .. } =
            self.gaps.complete(missing, (present.as_ref(), coordinates.as_ref()))(penalty)?;
        let moments = Mat::from_fn(q + 1, q + 1, |a, b| match (a.min(b), a.max(b) == q) {
            (a, true) if a == q => filled.col(j).squared_norm_l2(),
            (a, true) => shared.moments[1][(a, j)],
            _ => shared.moments[0][(a, b)],
        });
        // The products of these columns over the observed rows, with what ridge explains removed.
        let mut misfit = unmix.transpose() * moments * &unmix;
        let kept = scaled_rows(coordinates.as_ref(), &self.gaps.kept_fractions(penalty));
        multiply_add(misfit.as_mut(), coordinates.transpose(), kept.as_ref(), -1.0);
        multiply_add(misfit.as_mut(), residuals.transpose(), change.as_ref(), 1.0);
        let Eigen { values, vectors } = symmetric_eigen(misfit.get(..q, ..q))?;
        let (along, total) = (vectors.transpose() * misfit.get(..q, q), misfit[(q, q)].max(0.0));
        let unit = total / self.dof(missing).max(1.0) + f64::MIN_POSITIVE;
        let priors: Vec<f64> =
            (-4..=10).map(|step| unit * 10f64.powf(f64::from(step) / 2.0)).collect();
        let slope = |k: usize, prior: f64| along[k] / (values[k].max(0.0) + prior);
        let weights = posterior(priors.iter().map(|&prior| {
            let ln_det = ln_product(values.iter().map(|value| 1.0 + value.max(0.0) / prior));
            let explained: f64 = (0..q).map(|k| along[k] * slope(k, prior)).sum();
            ln_likelihood(ln_det, (total - explained, total), self.dof(missing))
        }));
        let slopes = Mat::from_fn(q, 1, |k, _| {
            priors.iter().zip(&weights).map(|(&t, w)| w * slope(k, t)).sum::<f64>()
        });
        Ok(-(change.get(.., ..q) * (vectors * slopes)))
    }
}
