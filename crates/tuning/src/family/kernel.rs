//! Kernel ridge behind a layer, as ridge on features whose inner products are the kernel.
//! `docs/nonlinear.md` explains it.

use std::ops::Range;

use faer::{Mat, RowRef};
use rand::seq::index;
use twolayer_estimators::{KernelFeatures, KernelLayer, KernelModel};
use twolayer_linalg::{
    copy, reciprocals, row_squares, scale_rows, select_columns, select_rows, stream, zeros,
};
use twolayer_spectral::{Centred, Detail, Layer, Regression, Source, Standard};

use super::interface::{Family, Settings, Solver, Start, Title};
use super::kernel_layer::{Rounds, to_distance};
use crate::constants::{CAUTION, MAX_CENTRES, OUTER_CENTRES};
use crate::error::Result;
use crate::fold::{Batch, Fold, Targets, reduce_apart};
use crate::learned::Learned;
use crate::study::Study;

/// By what the layer learns: nothing, a weight for each input, or directions.
const TITLES: [Title; 3] = [
    Title("kernel", "a smooth function of all inputs"),
    Title("kernel-inputs", "a smooth function of the inputs that matter"),
    Title("kernel-directions", "a smooth function of learned directions"),
];
/// Each layer is fitted at these multiples of its likeliest penalty.
const MULTIPLES: [f64; 2] = [1.0, CAUTION];

pub(super) struct Kernel;

impl Family for Kernel {
    fn variants(&self, study: &Study<'_>, _: &Settings) -> Vec<Title> {
        TITLES
            .into_iter()
            .flat_map(|title| MULTIPLES.map(|_| title))
            .filter(|_| study.treatment.kernel)
            .collect()
    }

    fn is_linear(&self) -> bool {
        false
    }

    fn learn<'a>(
        &self,
        start: &Start<'a>,
        learned: &mut Learned,
        wanted: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let (fold, base) = (&start.bases.fold, start.settings.guarded.base);
        let rows = Rows::new(fold, fold.bare_targets(start.bases.fill(base), &fold.all_outputs()));
        let plain = rows.plain_layer(start.bases.layer(base));
        let (mut functions, mut rounds) = (Vec::new(), None);
        let is_any_wanted = wanted.contains(&true);
        let (of_plain, mut of_learned) =
            rows.fit(&plain, learned, TITLES[0], &wanted[..MULTIPLES.len()])?;
        functions.append(&mut of_learned);
        for (k, wanted) in wanted.chunks(MULTIPLES.len()).enumerate().skip(1) {
            if is_any_wanted && !wanted.contains(&true) {
                functions.extend(MULTIPLES.map(|_| None));
                continue;
            }
            let mut layer = plain.clone();
            if plain.weights.iter().any(|&weight| weight != 0.0) {
                let found = learned.matrix(TITLES[k].0, || {
                    let rounds = match &mut rounds {
                        Some(rounds) => rounds,
                        none => none.insert(rows.rounds(&plain, of_plain)?),
                    };
                    match k {
                        1 => rounds
                            .weights(fold.study.watch)
                            .map(|weights| Mat::from_fn(weights.len(), 1, |j, _| weights[j])),
                        _ => rounds.rotation(fold.study.watch),
                    }
                })?;
                match k {
                    1 => layer
                        .weights
                        .iter_mut()
                        .zip(found.col(0).iter())
                        .for_each(|(weight, factor)| *weight *= factor),
                    _ => layer.rotation = found.clone(),
                }
            }
            functions.extend(rows.fit(&layer, learned, TITLES[k], wanted)?.1);
        }
        let (additions, kernels): (Vec<_>, Vec<_>) =
            functions.into_iter().map(Option::unzip).unzip();
        let solver = Solver::new(move |batch: &Batch<'_, 'a>| {
            let level = batch.finish(base, batch.bases.fold.sample.nothing(batch.outputs.len()));
            Ok(additions
                .iter()
                .map(|fit| {
                    fit.as_ref()
                        .map(|fit: &Mat<f64>| &level + select_columns(fit.as_ref(), &batch.outputs))
                })
                .collect())
        });
        Ok(Some(Solver {
            kernels: if fold.test_rows.is_empty() { kernels } else { Vec::new() },
            ..solver
        }))
    }
}

/// What a kernel's fit adds to the level of all outputs, and its function.
type Function = (Mat<f64>, KernelModel);

/// A fold's training rows, as a kernel takes them.
struct Rows<'f, 'a> {
    fold: &'f Fold<'a>,
    weights: Vec<f64>,
    /// Without their weights.
    targets: Targets<Mat<f64>>,
    /// The positions of the centres among them, and their features.
    centres: Vec<usize>,
    centre_features: Mat<f64>,
}

impl<'f, 'a> Rows<'f, 'a> {
    fn new(fold: &'f Fold<'a>, mut targets: Targets<Mat<f64>>) -> Self {
        let (n, weights) =
            (fold.rows.len(), Vec::from_iter(fold.rows.iter().map(|&row| fold.study.weights[row])));
        scale_rows(
            targets.outputs.as_mut(),
            &reciprocals(&Vec::from_iter(weights.iter().map(|weight| weight.sqrt()))),
        );
        let mut centres =
            index::sample(&mut stream(fold.study.treatment.seed, 1 << 32), n, n.min(MAX_CENTRES))
                .into_vec();
        centres.sort_unstable();
        let centre_features = fold.features(&Vec::from_iter(centres.iter().map(|&i| fold.rows[i])));
        Self { fold, weights, targets, centres, centre_features }
    }

    /// A base's layer, at the kernel's scale.
    fn plain_layer(&self, base: &Layer) -> KernelLayer {
        let Standard { means, std_devs } = Standard::new(self.centre_features.as_ref(), None);
        let factor =
            to_distance(base.weights.iter().zip(std_devs).map(|(w, s)| (w * s).powi(2)).sum());
        KernelLayer {
            means,
            weights: base.weights.iter().map(|weight| factor * weight).collect(),
            rotation: zeros(0, 0),
        }
    }

    /// What learns the other layers, from the plain one and its total penalty.
    fn rounds(&self, plain: &KernelLayer, total_penalty: f64) -> Result<Rounds> {
        let penalties =
            self.centres.iter().map(|&i| total_penalty.max(1e-7) / self.weights[i]).collect();
        let y = Centred::weighted(select_rows(self.targets.outputs.as_ref(), &self.centres), None)
            .values;
        Rounds::new(plain.apply(self.centre_features.as_ref()), y, penalties)
    }

    /// The likeliest total penalty behind a layer, and the function at each wanted multiple of it.
    fn fit(
        &self,
        layer: &KernelLayer,
        learned: &mut Learned,
        title: Title,
        wanted: &[bool],
    ) -> Result<(f64, Vec<Option<Function>>)> {
        let (fold, study) = (self.fold, self.fold.study);
        let (features, count) = (
            KernelFeatures::new(layer.clone(), self.centre_features.as_ref())?,
            self.centres.len(),
        );
        let x = Box::new(Mapped { rows: self, features: &features });
        let (covariates, y) =
            (Vec::from_iter(count..x.n_columns()), self.targets.outputs.as_ref().into());
        let sample = reduce_apart(
            Regression {
                x,
                y,
                weights: self.weights.clone(),
                intercept: study.treatment.intercept,
                covariates,
            },
            study.watch,
        )?;
        let all = fold.all_outputs();
        let freed = sample.free(sample.training_outputs(&all), &all);
        let weights = Vec::from_iter((0..sample.n_features()).map(|j| f64::from(j < count)));
        let (outputs, spectrum) = (
            sample.outputs(freed.rest),
            sample.spectrum(&Layer::diagonal(weights), Detail::Tridiagonal)?,
        );
        let coordinates = spectrum.coordinates(&outputs);
        let likeliest = learned.number(&format!("{} penalty", title.0), || {
            Ok(spectrum.likeliest(&coordinates, outputs.squares.iter().sum()).0)
        })?;
        let function = |multiple: f64| {
            let gathered = spectrum
                .gather(&sample, &spectrum.solve(multiple * likeliest, coordinates.as_ref()));
            let (mut fit, moments) =
                (sample.with_level(gathered, &freed.removed), sample.moments());
            let width = sample.n_features();
            let constants = RowRef::from_slice(moments.output_centre())
                - RowRef::from_slice(moments.input_centre()) * fit.subrows(0, width)
                + fit.row(width);
            fit.row_mut(width).copy_from(constants);
            self.function(&features, self.targets.unscaled(fit))
        };
        Ok((
            likeliest,
            wanted
                .iter()
                .zip(MULTIPLES)
                .map(|(is_wanted, multiple)| is_wanted.then(|| function(multiple)))
                .collect(),
        ))
    }

    /// From the slopes on the kernel's features, then those on the covariates, and then the constants.
    fn function(&self, features: &KernelFeatures, fit: Mat<f64>) -> Function {
        let (fold, count) = (self.fold, self.centres.len());
        let (moments, d) = (fold.sample.moments(), fold.study.n_features());
        let mut model = features.model(fit.subrows(0, count));
        model.reach = reach(&model.centres);
        let mut linear = zeros(d + 1, fit.ncols());
        linear.row_mut(d).copy_from(fit.row(fit.nrows() - 1));
        for (slopes, &j) in fit.get(count.., ..).row_iter().zip(&fold.study.covariates) {
            linear.row_mut(j).copy_from(slopes);
            let mut at_centre = linear.row_mut(d);
            at_centre += slopes * faer::Scale(moments.input_centre()[j]);
        }
        match fold.test_rows.is_empty() {
            true => (linear, model),
            false => (
                moments.predict(&fold.test_rows, linear.as_ref())
                    + model.predict(fold.features(&fold.test_rows).as_ref()),
                model,
            ),
        }
    }
}

/// The training rows as the kernel's features, and then the covariates.
struct Mapped<'m, 'a> {
    rows: &'m Rows<'m, 'a>,
    features: &'m KernelFeatures,
}

impl Source for Mapped<'_, '_> {
    fn n_rows(&self) -> usize {
        self.rows.weights.len()
    }

    fn n_columns(&self) -> usize {
        self.rows.centres.len() + self.rows.fold.study.covariates.len()
    }

    fn panel(&self, positions: &[usize], columns: Range<usize>) -> Mat<f64> {
        let Rows { fold, centres, .. } = self.rows;
        let x = fold.features(&Vec::from_iter(positions.iter().map(|&i| fold.rows[i])));
        let points = if positions == centres {
            self.features.of_centres()
        } else {
            self.features.of(x.as_ref())
        };
        match columns == (0..points.ncols()) {
            true => points,
            false => copy(
                faer::concat![[points, select_columns(x.as_ref(), &fold.study.covariates)]]
                    .get(.., columns),
            ),
        }
    }
}

/// The length of the hidden units beyond which the centres are too few to hold the function up.
/// Up to a length of one, the kernel has hardly begun to fade.
fn reach(centres: &Mat<f64>) -> f64 {
    let mut squares = row_squares(centres.as_ref());
    squares.sort_unstable_by(|a, b| b.total_cmp(a));
    squares.get(OUTER_CENTRES).map_or(1.0, |square| square.sqrt().max(1.0))
}
