//! Fits in parts, against the fit of all the data at once.

use crate::common::*;
use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{batches, select_columns, select_rows};
use twolayer_model::Schema;
use twolayer_tuning::*;

fn by_rows(tuner: &Tuner, data: &Data<'_>, height: usize) -> (Model, Record) {
    let (x, y) = (data.inputs().x.doubles().unwrap(), data.y().doubles().unwrap());
    let folds = Vec::from_iter((0..y.nrows() as u32).map(|row| row % 5));
    let reduce = |rows: std::ops::Range<usize>| {
        let places = RowPlaces {
            first: rows.start,
            total: y.nrows(),
            folds: &folds[rows.clone()],
            groups: None,
            weights: data.weights().map(|weights| &weights[rows.clone()]),
        };
        let [x, y] = [x, y].map(|all| all.get(rows.clone(), ..));
        ReducedRows::new(x.into(), y.into(), places).unwrap()
    };
    let reduced = ReducedRows::merge(batches(y.nrows(), height).map(reduce).collect());
    tuner.fit_reduced_rows(&reduced, data.schema().clone(), UNWATCHED).unwrap()
}

fn by_columns(tuner: &Tuner, data: &Data<'_>, width: usize) -> (Model, Record) {
    let (x, schema) = (data.inputs().x.doubles().unwrap(), data.schema());
    let covariates = select_columns(x, &schema.covariates);
    let blocks = Vec::from_iter(batches(x.ncols(), width).map(|inputs| Columns {
        first: inputs.start,
        x: x.get(.., inputs).into(),
        names: None,
        covariates: &schema.covariates,
        covariate_values: covariates.as_ref(),
        weights: data.weights(),
        is_as_given: false,
    }));
    let parts = blocks.iter().map(|block| tuner.reduce_columns(block).unwrap());
    let reduced = parts.reduce(ReducedColumns::followed_by).unwrap();
    let fit = tuner
        .fit_reduced_columns(reduced, covariates.as_ref(), data, schema.clone(), UNWATCHED)
        .unwrap();
    let parts = blocks.iter().map(|block| tuner.fit_columns(block, fit.duals()).unwrap());
    fit.finish(&Vec::from_iter(parts)).unwrap()
}

/// The model of `y` in blocks, under the plan of a sample that stands for so many outputs.
fn by_outputs(
    tuner: &Tuner,
    x: MatRef<'_, f64>,
    sample: MatRef<'_, f64>,
    n_outputs: usize,
    y: MatRef<'_, f64>,
) -> Model {
    let (plan, planned, _) =
        tuner.plan_blocks(&Data::new(x, sample).unwrap(), n_outputs, UNWATCHED).unwrap();
    let fit = |outputs| {
        let block = Data::new(x, y.get(.., outputs)).unwrap();
        tuner.fit_block(&plan, &planned, &block, UNWATCHED).unwrap().0
    };
    let parts = Vec::from_iter(batches(y.ncols(), 70).map(fit));
    Model::side_by_side(&Vec::from_iter(&parts)).unwrap()
}

#[test]
fn chunks_of_rows_give_the_fit_and_the_intervals_of_all_rows() {
    let problem = Problem::linear([3000, 8, 3], 3.0, 3);
    let weights = Vec::from_iter((0..3000).map(|i| f64::from(1 + i % 4)));
    let schema = Schema::default().with_covariates([2]);
    let data =
        problem.data().with_weights(weights.as_slice()).unwrap().with_schema(schema).unwrap();
    let folds = Folds::from_ids((0..3000).map(|i| i % 5)).unwrap();
    for method in [Method::Auto, Method::RIDGE, Method::PLS] {
        let tuner = Tuner::new(method).with_resampling(Resampling::given(folds.clone()));
        let (model, record) = by_rows(&tuner, &data, 999);
        let local = tuner.fit_data(&data, UNWATCHED).unwrap();
        assert!(distance(model.coefficients(), local.model.coefficients()) < 1e-8);
        assert_eq!(record.n_samples, 3000);
        assert!((record.validation.unwrap().r2.unwrap() - reported_r2(&local)).abs() < 1e-9);
        // So few rows are all kept. Residuals are sorted in single precision.
        let [found, expected] =
            [&model, &local.model].map(|model| model.interval(problem.fresh().0, 0.9).unwrap());
        assert!(distance(found.upper.as_ref(), expected.upper.as_ref()) < 1e-6);
    }
}

#[test]
fn blocks_of_inputs_give_the_ridge_of_all_inputs() {
    let problem = Problem::linear([60, 300, 3], 0.3, 5);
    let (x, y) = problem.training();
    let far = Mat::from_fn(60, 300, |i, j| if j == 7 { 2.0 } else { 1e4 + x[(i, j)] * j as f64 });
    let copied = Mat::from_fn(60, 300, |i, j| x[(i % 50, j)]);
    let low_rank = normal(60, 5, 80) * normal(5, 300, 81);
    let gappy = Mat::from_fn(60, 3, |i, j| if i % 9 <= j && i < 20 { f64::NAN } else { y[(i, j)] });
    let weights = Vec::from_iter((0..60).map(|i| f64::from(i % 4)));
    let cases = [(x, y), (far.as_ref(), y), (copied.as_ref(), y), (low_rank.as_ref(), y)];
    for (case, (x, y)) in cases.into_iter().chain([(x, gappy.as_ref())]).enumerate() {
        let plain = Data::new(x, y).unwrap();
        let schema = Schema::default().with_covariates([200, 3]);
        let designed = plain.clone().with_weights(weights.as_slice()).unwrap().with_schema(schema);
        for data in [plain, designed.unwrap()] {
            let tuner = Tuner::new(Method::Ridge { penalties: vec![0.1, 1.0, 10.0] });
            let (model, record) = by_columns(&tuner, &data, 70);
            let local = tuner.fit_data(&data, UNWATCHED).unwrap();
            assert_eq!(record.penalty, local.record.penalty, "case {case}");
            assert!(
                distance(model.coefficients(), local.model.coefficients()) < 1e-8,
                "case {case}"
            );
            let [found, expected] = [&model, &local.model].map(|model| model.predict(x).unwrap());
            assert!(distance(found.as_ref(), expected.as_ref()) < 1e-8, "case {case}");
        }
    }
}

#[test]
fn auto_on_blocks_of_inputs_is_blind_to_their_rotation() {
    let x = normal(80, 4, 89) * normal(4, 240, 88) + normal(80, 240, 87);
    let y = &x * normal(240, 6, 90) * Scale(0.1) + normal(80, 6, 91);
    // Rows in another order have another triangular root, which is a rotation of the first.
    let [found, expected] = [1, 37].map(|step| {
        let rows = Vec::from_iter((0..80).map(|i| i * step % 80));
        let tests = |fold: usize| (0..80).partition::<Vec<_>, _>(|&i| rows[i] % 5 != fold);
        let folds = Resampling::given(Folds::from_pairs(80, (0..5).map(tests)).unwrap());
        let [x, y] = [&x, &y].map(|all| select_rows(all.as_ref(), &rows));
        let data = Data::new(x.as_ref(), y.as_ref()).unwrap();
        by_columns(&Tuner::new(Method::Auto).with_resampling(folds), &data, 70).0
    });
    assert!(distance(found.coefficients(), expected.coefficients()) < 1e-6);
}

#[test]
fn auto_on_blocks_of_inputs_finds_the_scale_that_suits_them() {
    let plain = Problem::linear([100, 150, 10], 0.3, 6);
    let size = |j: usize| if j.is_multiple_of(15) { 5.0 } else { 1.0 };
    let x = Mat::from_fn(plain.x.nrows(), 150, |i, j| plain.x[(i, j)] * size(j));
    let in_units = &x * normal(150, 10, 92) * Scale(0.05) + normal(x.nrows(), 10, 93) * Scale(0.3);
    for (y, scale) in [(plain.y, true), (in_units, false)] {
        let problem = Problem { n: 100, x: x.clone(), y };
        let (model, _) = by_columns(&Tuner::new(Method::Auto), &problem.data(), 70);
        let [right, wrong] = [scale, !scale].map(|scale| {
            let preprocessing = Preprocessing { intercept: true, scale };
            let ridge = Tuner { preprocessing, ..Tuner::new(Method::RIDGE) };
            problem.error(&ridge.fit_data(&problem.data(), UNWATCHED).unwrap().model)
        });
        assert!(problem.error(&model) < (3.0 * right + wrong) / 4.0, "scale: {scale}");
    }
}

#[test]
fn a_plan_from_noise_still_serves_a_responsive_output() {
    let (problem, tuner) = (Problem::linear([100, 10, 1], 0.2, 2), Tuner::new(Method::Auto));
    let ((x, y), noise) = (problem.training(), normal(100, 300, 70));
    let of_ridge = problem.error(&problem.fit(Method::RIDGE).model);
    for n_outputs in [299, 10_000] {
        assert!(
            problem.error(&by_outputs(&tuner, x, noise.as_ref(), n_outputs, y)) < 1.05 * of_ridge
        );
    }
}

#[test]
fn blocks_of_outputs_give_the_ridge_and_the_intervals_of_all_outputs() {
    let tuner = Tuner::new(Method::Ridge { penalties: vec![0.1] });
    for shape in [[50, 10, 200], [50, 80, 200]] {
        let mut problem = Problem::linear(shape, 1.0, 7);
        problem.y += Mat::full(problem.y.nrows(), 200, 1e3);
        let ((x, y), new) = (problem.training(), problem.fresh().0.subrows(0, 20));
        let local = tuner.fit(x, y).unwrap().model;
        // With few outputs for each row there are no operators.
        for n_outputs in [100, 10_000] {
            let model = by_outputs(&tuner, x, y, n_outputs, y);
            assert!(distance(model.coefficients(), local.coefficients()) < 1e-9);
            let [found, expected] = [&model, &local].map(|model| {
                let interval = model.interval(new, 0.8).unwrap();
                interval.upper - interval.prediction
            });
            assert!(distance(found.as_ref(), expected.as_ref()) < 1e-6);
            let [found, expected] = [&model, &local].map(|model| model.factors().unwrap());
            assert!(
                distance(found.output_loadings.as_ref(), expected.output_loadings.as_ref()) < 1e-8
            );
        }
    }
}

#[test]
fn a_linear_blend_gives_the_same_fit_by_its_operators() {
    let mut problem = Problem::linear([80, 30, 400], 1.0, 8);
    problem.y = problem.x.subcols(0, 4) * normal(4, 400, 94) + normal(80 + FRESH, 400, 95);
    let ((x, y), new) = (problem.training(), problem.fresh().0.subrows(0, 20));
    let (tuner, sample) = (Tuner::new(Method::Auto), y.subcols(0, 200));
    let blend = tuner.fit(x, sample).unwrap().record.blend;
    assert!(
        blend.iter().all(|part| !part.name.contains("output") || part.weight < 0.01),
        "{blend:?}"
    );
    // The first count is one too few for operators.
    let [found, expected] = [240, 239].map(|n_outputs| {
        by_outputs(&tuner, x, sample, n_outputs, y.subcols(200, 200)).interval(new, 0.8).unwrap()
    });
    assert!(found.upper != expected.upper);
    assert!(distance(found.upper.as_ref(), expected.upper.as_ref()) < 1e-6);
}
