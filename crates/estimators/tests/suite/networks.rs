//! The other ways to train a network, each against its definition.

use std::ops::ControlFlow;

use faer::{Mat, MatRef, Scale};
use twolayer_criterion::Criterion;
use twolayer_estimators::*;
use twolayer_linalg::{gaussian, stream};

fn go_on<T>(_: T) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Rows whose outputs are a map of rank one, plus noise.
fn rows(n: usize, d: usize, m: usize, seed: u64) -> (Mat<f64>, Mat<f64>) {
    let x = gaussian(n, d, &mut stream(seed, 0));
    let y = &x * Mat::<f64>::full(d, m, 0.4) + gaussian(n, m, &mut stream(seed, 1));
    (x, y)
}

fn error(model: &LinearModel, x: &Mat<f64>, y: &Mat<f64>) -> f64 {
    (x * model.coefficients() - y).squared_norm_l2() / (y.nrows() * y.ncols()) as f64
}

/// C is optimal just when `G = Xᵀ(Y − XC)/n` has `‖G‖₂ ≤ γ` and `⟨G, C⟩ = γ‖C‖∗`.
#[test]
fn the_nuclear_norm_fit_meets_the_conditions_for_a_minimum() {
    for (n, d, m) in [(30, 6, 4), (8, 15, 12), (30, 3, 9)] {
        let (x, y) = rows(n, d, m, 0);
        let design = Design::new(x.as_ref()).unwrap();
        let fit = NuclearNorm::new(0.4).solve(&design, y.as_ref(), go_on).unwrap();
        let c = fit.model.coefficients();
        let slope = x.transpose() * (&y - &x * c) * Scale(1.0 / n as f64);
        let values = c.singular_values().unwrap();
        let overlap = (slope.transpose() * c).diagonal().column_vector().sum();
        assert!((slope.singular_values().unwrap()[0] - 0.4).abs() < 1e-6);
        assert!((overlap / values.iter().sum::<f64>() - 0.4).abs() < 1e-6);
        assert_eq!(fit.n_hidden, values.iter().filter(|&&s| s > 1e-9).count());

        let largest = NuclearNorm::largest_decay(&design, y.as_ref()).unwrap();
        let rank = |share: f64| {
            NuclearNorm::new(share * largest).solve(&design, y.as_ref(), go_on).unwrap().n_hidden
        };
        assert_eq!([rank(1.001), rank(0.999)], [0, 1]);
    }
}

#[test]
fn the_tuned_decay_beats_its_neighbours_on_the_held_out_rows() {
    let ((x, y), (new_x, new_y)) = (rows(30, 12, 8, 1), rows(200, 12, 8, 2));
    let design = Design::new(x.as_ref()).unwrap();
    let held_out = (new_x.as_ref(), new_y.as_ref());
    let (best, least) =
        NuclearNorm::new(f64::MAX).tune(&design, y.as_ref(), held_out, go_on).unwrap();
    let at = |share: f64| {
        let model = NuclearNorm::new(share * best.weight_decay).fit(&design, y.as_ref()).unwrap();
        error(&model, &new_x, &new_y)
    };
    assert!((at(1.0) - least).abs() < 1e-5 && at(0.7) > least && at(1.0 / 0.7) > least);
}

#[test]
fn early_stopping_keeps_nearly_the_best_of_all_steps_and_stops() {
    let ((x, y), (new_x, new_y)) = (rows(30, 12, 8, 1), rows(200, 12, 8, 2));
    let design = Design::new(x.as_ref()).unwrap();
    let descent = SteepestDescent::new(0.02, 3000).unwrap();
    let network =
        DescentTrained { n_hidden: 10, descent, initial_range: 1e-3, weight_decay: 0.0, seed: 0 };
    let mut errors = Vec::new();
    let record = |at: DescentCheckpoint<'_>| {
        errors.push(error(&at.fit().unwrap().model, &new_x, &new_y));
        ControlFlow::Continue(())
    };
    network.train(&design, y.as_ref(), record).unwrap();
    let least = errors.iter().copied().fold(f64::INFINITY, f64::min);

    let mut stopping = EarlyStopping::new(new_x.as_ref(), new_y.as_ref());
    let last = network.train_layer(&design, y.as_ref(), None, |at| stopping.observe(at)).unwrap();
    let (best, found) = stopping.into_best().unwrap();
    assert!((found - errors[best.step]).abs() < 1e-12 && found < 1.005 * least);
    assert!(last.step < 1000 && errors[3000] > 1.1 * found);

    let mut narrow = EarlyStopping::new(new_x.subcols(0, 3), new_y.as_ref());
    network.train(&design, y.as_ref(), |at| narrow.observe(at)).unwrap();
    let message = narrow.into_best().unwrap_err().to_string();
    assert_eq!(message, "the number of held-out inputs is 3, but 12 is needed");
}

#[test]
fn the_stable_step_never_raises_the_loss_at_any_scale() {
    for (input_scale, output_scale) in [(1.0, 1.0), (1e3, 1.0), (1e-2, 1e3), (1.0, 1e-4)] {
        let (x, y) = rows(20, 12, 5, 3);
        let (x, y) = (x * Scale(input_scale), y * Scale(output_scale));
        let design = Design::new(x.as_ref()).unwrap();
        let descent = SteepestDescent::new(1.0, 0).unwrap();
        let mut network =
            DescentTrained { n_hidden: 7, descent, initial_range: 0.3, weight_decay: 0.0, seed: 0 };
        let step_size = network.stable_step_size(&design, y.as_ref(), None).unwrap();
        network.descent = SteepestDescent::new(step_size, 500).unwrap();
        let mut losses = Vec::new();
        network
            .train(&design, y.as_ref(), |at| {
                losses.push(at.loss);
                go_on(at)
            })
            .unwrap();
        assert!(losses.is_sorted_by(|before, after| *after <= before * (1.0 + 1e-9)));
        assert!(losses[500] < 0.5 * losses[0]);
    }
}

#[test]
fn the_layer_that_langevin_returns_has_its_criterion_and_its_coefficients() {
    let dynamics = Langevin::new(0.1, 1e4, 30).unwrap();
    let training = LangevinTrained { dynamics, ..LangevinTrained::PAPER };
    for (n, d, height) in [(5, 9, None), (5, 9, Some(2)), (5, 9, Some(12)), (12, 4, Some(3))] {
        let (x, y) = rows(n, d, 6, 4);
        let (design, y) = (Design::new(x.as_ref()).unwrap(), y * Scale(3.0));
        let start = height.map(|height| gaussian(height, d, &mut stream(5, 0)));
        let start: Option<MatRef<'_, f64>> = start.as_ref().map(Mat::as_ref);
        let mut path = Vec::new();
        let (fit, layer) = training
            .train_layer(&design, y.as_ref(), start, |at| {
                path.push(at.criterion);
                go_on(at)
            })
            .unwrap();
        let mut criterion = Criterion::new(&design, y.as_ref(), training.regularization).unwrap();
        let first = criterion.value(start.unwrap_or(Mat::identity(d, d).as_ref())).unwrap();
        assert!(fit.step > 0 && (first - path[0]).abs() < 1e-10);
        assert!((criterion.value(layer.as_ref()).unwrap() - fit.criterion).abs() < 1e-10);
        let behind = TwoLayerRidge::new(layer, 1.0).unwrap().fit(&design, y.as_ref()).unwrap();
        assert!((behind.coefficients() - fit.model.coefficients()).norm_max() < 1e-7);
    }
}

#[test]
fn long_training_on_the_criterion_nears_its_exact_minimiser() {
    let (x, y) = rows(12, 4, 30, 6);
    let design = Design::new(x.as_ref()).unwrap();
    let edge = noise_edge(&design, 30, 1.5).unwrap();
    assert!((edge - 1.5 * (1.0 + (4.0_f64 / 30.0).sqrt()).powi(2)).abs() < 1e-12);
    let trained = LangevinTrained {
        regularization: Regularization { penalty: 1.0, dof_weight: edge },
        dynamics: Langevin::new(2.0, f64::INFINITY, 20_000).unwrap(),
        ..LangevinTrained::PAPER
    };
    let trained = trained.fit(&design, y.as_ref()).unwrap();
    let exact = CriterionMinimiser::new(1.5).fit(&design, y.as_ref()).unwrap();
    let gap = (trained.coefficients() - exact.coefficients()).norm_l2();
    assert!(gap < 0.01 * exact.coefficients().norm_l2(), "{gap}");
}
