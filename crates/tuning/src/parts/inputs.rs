//! Many inputs: the fit to their kernel, and its model from the workers' parts.

use faer::{ColRef, Mat, MatRef};
use twolayer_assess::{Halves, Validated};
use twolayer_estimators::LinearModel;
use twolayer_linalg::{copy, stack, zeros};
use twolayer_model::{
    Calibration, Data, Dense, Domain, Factors, FeatureMap, Model, ModelError, Record, Schema,
};
use twolayer_resampling::Table;

use super::cannot_honour;
use super::columns::{Duals, FittedColumns, OnScale, ReducedColumns, Scale};
use super::rotation::{Root, Rotation};
use crate::error::Result;
use crate::fit::trusted;
use crate::fold::base_layers;
use crate::monitor::Watch;
use crate::study::Study;
use crate::{Monitor, Preprocessing, Tuned, Tuner};

/// A fit to many inputs that still lacks their coefficients.
pub struct DualFit {
    map: FeatureMap,
    /// The covariates and then the stand-ins, with their fit.
    x: Mat<f64>,
    y: Mat<f64>,
    weights: Vec<f64>,
    tuned: Tuned,
    duals: Duals,
}

impl Tuner {
    /// Refuses what a fit to many inputs cannot honour, before they are read.
    ///
    /// # Errors
    /// If the method is neither ridge nor `auto`, the schema has blocks or steps, or standardised
    /// inputs meet a forward split.
    pub fn check_for_columns(&self, schema: &Schema) -> Result<()> {
        self.check_blocks(schema)?;
        match (schema.blocks.is_empty(), schema.steps.is_empty()) {
            (false, _) => Err(cannot_honour("blocks", "inputs")),
            (_, false) => Err(cannot_honour("lags or steps along the rows", "inputs")),
            _ => Scale::all(self).map(drop),
        }
    }

    /// Tunes and fits on the reduction of all inputs. `rest` holds the outputs and the weights, and
    /// its inputs are not read. `covariates` holds those of the schema, in its order.
    ///
    /// Ridge is that of [`Tuner::fit_data`], except that no row is left out as wild, and that all
    /// folds share any scaling. `auto` tries only what a rotation of the inputs does not change.
    ///
    /// # Errors
    /// As [`Tuner::check_for_columns`] and [`Tuner::fit_data`].
    pub fn fit_reduced_columns(
        &self,
        reduced: ReducedColumns,
        covariates: MatRef<'_, f64>,
        rest: &Data<'_>,
        schema: Schema,
        monitor: Monitor<'_>,
    ) -> Result<DualFit> {
        self.check_for_columns(&schema)?;
        let ReducedColumns { mut kernels, sketch, sizes } = reduced;
        let (d, n_covariates) = (sizes.len(), covariates.ncols());
        let map = FeatureMap::new(schema, [d, rest.y().ncols()], Vec::new(), Vec::new())?;
        // Where the scales are alike, the second kernel would fit as the first does.
        kernels.truncate(base_layers(&sizes).len());
        let n_inputs = sizes.iter().filter(|&&size| size > 0.0).count();
        let mut rotation = Rotation { spans: Vec::new(), n_inputs };
        let (mut x, mut roots) = (copy(covariates), Vec::new());
        for OnScale { scale, matrix } in kernels {
            let (root, first) = (Root::new(matrix, self.preprocessing.intercept)?, x.ncols());
            x = faer::concat![[x, root.features()]];
            rotation.spans.push(first..x.ncols());
            roots.push((scale, root));
        }

        let schema = Schema::default()
            .with_names(None, map.schema().output_names.clone())
            .with_covariates(0..n_covariates);
        let data = Data::new(x.as_ref(), rest.y())?
            .with_weights(rest.weights())?
            .with_schema(schema)?
            .taken_as_given(rest.is_as_given());
        let preprocessing = Preprocessing { scale: false, ..self.preprocessing };
        let tuner = Self { preprocessing, ..self.clone() };
        let (features, watch) = (tuner.features(&data)?, Watch::new(monitor));
        let study = tuner.study((&data, &features), &watch);
        // The columns of a root look like no real inputs, so the rows are screened on the sketch.
        let sketch = faer::concat![[covariates, sketch.subcols(0, d.min(sketch.ncols()))]];
        let table = Table::new(&sketch, data.y(), study.rows.clone())
            .with_active(study.active.clone())
            .with_covariates(study.covariates.clone())
            .with_capacity(d);
        let study = Study { table, rotation: Some(&rotation), ..study };
        let mut tuned = tuner.fit_study(&study, &data)?;
        tuned.record.n_features = d;
        tuned.record.scale = tuned.record.scale.map(|_| self.preprocessing.scale);

        let slopes = slopes(&tuned.model);
        let of_scale = |((scale, root), span): (&(Scale, Root), &std::ops::Range<usize>)| OnScale {
            scale: *scale,
            matrix: root.duals(slopes.get(span.clone(), ..)),
        };
        let loadings = tuned.model.factors.as_ref().map_or_else(
            || zeros(x.nrows(), 0),
            |factors| roots[0].1.duals(factors.input_loadings.get(rotation.spans[0].clone(), ..)),
        );
        let weights = study.score_weights.clone();
        let duals = Duals {
            slopes: roots.iter().zip(&rotation.spans).map(of_scale).collect(),
            loadings,
            halves: tuned.folds.as_ref().and_then(|folds| Halves::new(folds, &weights)),
        };
        drop(study);
        Ok(DualFit { map, x, y: rest.y().to_doubles(), weights, tuned, duals })
    }
}

/// A model's coefficients, and then the rotations of its factors.
fn slopes(model: &Model) -> Mat<f64> {
    match &model.factors {
        Some(factors) => faer::concat![[model.coefficients(), factors.rotations]],
        None => copy(model.coefficients()),
    }
}

impl DualFit {
    /// What [`Tuner::fit_columns`] needs.
    pub fn duals(&self) -> &Duals {
        &self.duals
    }

    /// Each row's held-out prediction.
    pub fn held_out(&self) -> Option<MatRef<'_, f64>> {
        self.tuned.held_out.as_ref().map(Mat::as_ref)
    }

    /// The model, from the parts of all blocks of inputs in order.
    ///
    /// # Errors
    /// If they are those of other inputs, or the coefficients overflow.
    pub fn finish(&self, parts: &[FittedColumns]) -> Result<(Model, Record)> {
        let (stand_in, covariates) = (&self.tuned.model, &self.map.schema().covariates);
        let mut centres = joined(parts, |part| &part.centres);
        if centres.len() != self.map.n_features() {
            return Err(ModelError::Inconsistent("parts").into());
        }
        let stacked = |matrix: fn(&FittedColumns) -> &Mat<f64>| {
            stack(&Vec::from_iter(parts.iter().map(|part| matrix(part).as_ref())))
        };
        let (mut all, of_stand_ins) = (stacked(|part| &part.slopes), slopes(stand_in));
        for (k, &j) in covariates.iter().enumerate() {
            all.row_mut(j).copy_from(of_stand_ins.row(k));
            centres[j] = stand_in.linear.input_means()[k];
        }
        // Where the real inputs are at their centre, the stand-ins are zero.
        let mut origin = stand_in.linear.input_means().to_vec();
        origin[covariates.len()..].fill(0.0);
        let levels = stand_in.linear.predict(ColRef::from_slice(&origin).transpose().as_mat())?;
        let rotations = copy(all.get(.., stand_in.n_outputs()..));
        all.truncate(centres.len(), stand_in.n_outputs());
        let mut model = Model::new(
            self.map.clone(),
            LinearModel::new(all, centres, levels.row(0).iter().copied().collect())?,
            joined(parts, |part| &part.std_devs),
            stand_in.output_std_devs.clone(),
        )?;
        let input_loadings = stacked(|part| &part.loadings);
        let factors =
            stand_in.factors.clone().map(|shared| Factors { rotations, input_loadings, ..shared });
        model.factors = factors.filter(|found| found.suits(model.n_features(), model.n_outputs()));
        model.errors.clone_from(&stand_in.errors);
        Ok((trusted(model, self.trust(parts)?), self.tuned.record.clone()))
    }

    /// The domain has no directions, so a row's only distance is its squared standardised length.
    fn trust(&self, parts: &[FittedColumns]) -> Result<Option<(Domain, Calibration)>> {
        let (Some(halves), Some(folds), Some(held_out)) =
            (&self.duals.halves, &self.tuned.folds, self.held_out())
        else {
            return Ok(None);
        };
        let distances = |row: usize| (row, [0.0, parts.iter().map(|part| part.lengths[row]).sum()]);
        let placed = halves.placed(halves.rows.concat().into_iter().map(distances));
        let domain = Domain {
            means: joined(parts, |part| &part.means),
            multipliers: joined(parts, |part| &part.multipliers),
            directions: zeros(self.map.n_features(), 0),
            std_devs: Vec::new(),
            limits: [0.0; 2],
            typical: None,
        };
        let (y, has_gaps) = (Dense::from(self.y.as_ref()), !self.y.is_all_finite());
        let validated = Validated {
            x: &self.x,
            filled: None,
            y,
            has_gaps,
            weights: &self.weights,
            folds,
            held_out,
        };
        let calibration = validated.calibration(&self.tuned.model, &placed, 0)?;
        Ok(Some((domain.with_limits(&placed.distances), calibration)))
    }
}

fn joined(parts: &[FittedColumns], list: fn(&FittedColumns) -> &Vec<f64>) -> Vec<f64> {
    parts.iter().flat_map(list).copied().collect()
}
