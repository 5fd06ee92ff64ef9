//! Plans and monitors.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::common::*;
use faer::Mat;
use twolayer_tuning::*;

#[test]
fn a_saved_plan_fits_any_block_of_outputs() {
    let problem = Problem::linear([50, 30, 12], 0.5, 1);
    let ((x, y), new) = (problem.training(), problem.fresh().0.subrows(0, 20));
    for method in METHODS {
        let tuner = Tuner::new(method);
        let saved =
            serde_json::to_string(&tuner.plan(&problem.data(), UNWATCHED).unwrap()).unwrap();
        let plan: Plan = serde_json::from_str(&saved).unwrap();
        let block = plan
            .fit(&Data::new(x, y.subcols(4, 3)).unwrap(), UNWATCHED)
            .unwrap()
            .predict(new)
            .unwrap();
        let whole = tuner.fit(x, y).unwrap().model.predict(new).unwrap();
        assert!(distance(block.as_ref(), whole.subcols(4, 3)) < 1e-9, "{:?}", tuner.method);
        assert!(plan.fit(&Data::new(x.subcols(0, 9), y).unwrap(), UNWATCHED).is_err());
    }
}

#[test]
fn a_monitor_stops_every_method_at_any_call_and_is_not_asked_again() {
    let problem = Problem::linear([40, 10, 3], 0.5, 4);
    for tuner in METHODS.map(Tuner::new) {
        let stop_at = |last: usize| {
            let calls = AtomicUsize::new(0);
            let monitor = |_| {
                if calls.fetch_add(1, Relaxed) < last {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            };
            (tuner.fit_data(&problem.data(), &monitor).err(), calls.into_inner())
        };
        let calls = stop_at(usize::MAX).1;
        for last in [0, calls / 3, calls / 2] {
            assert_eq!(
                stop_at(last),
                (Some(TuningError::Cancelled), last + 1),
                "{:?}",
                tuner.method
            );
        }
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let mut problem = Problem::linear([220, 260, 70], 0.7, 5);
    (0..70).for_each(|j| (j % 5..220).step_by(11).for_each(|i| problem.y[(i, j)] = f64::NAN));
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| problem.fit(Method::Nonlinear))
    });
    assert!(one.model == three.model && one.record == three.record);
}

#[test]
fn unusable_folds_are_refused() {
    let refusal =
        |pair: (Vec<usize>, Vec<usize>)| Folds::from_pairs(4, [pair]).unwrap_err().to_string();
    assert!(
        refusal((vec![0, 1], vec![1])).contains("twice")
            && refusal((vec![0], vec![4])).contains("does not exist")
    );
    let split = Resampling::given(Folds::from_ids([0, 1, 0, 1]).unwrap()).with_groups([0, 0, 1, 1]);
    let x = Mat::from_fn(4, 1, |i, _| i as f64);
    let error =
        Tuner::new(Method::RIDGE).with_resampling(split).fit(x.as_ref(), x.as_ref()).unwrap_err();
    assert!(error.to_string().contains("keep the groups whole"));
}

#[test]
fn a_nonlinear_fit_does_not_fade_to_the_mean_far_from_its_rows() {
    let x = normal(200, 2, 73);
    let y = Mat::from_fn(200, 1, |i, _| 3.0 * x[(i, 0)] + (2.0 * x[(i, 1)]).cos() - 1.0);
    let tuned = Tuner::new(Method::Nonlinear).fit(x.as_ref(), y.as_ref()).unwrap();
    assert!(tuned.record.gain_over_linear.unwrap() > 0.9);
    let far = tuned.model.predict(faer::mat![[40.0, 0.0]].as_ref()).unwrap()[(0, 0)];
    assert!((far / 120.0 - 1.0).abs() < 0.2, "{far}");
}

#[test]
fn the_nonlinear_layer_finds_hidden_directions_and_costs_linear_data_nothing() {
    let linear = Problem::linear([300, 12, 2], 0.3, 6);
    let hidden = &linear.x * normal(12, 2, 71) * faer::Scale(0.3);
    let y = Mat::from_fn(300 + FRESH, 2, |i, j| hidden[(i, j)].powi(2) + hidden[(i, 1 - j)].sin());
    let curved = Problem { y: y + normal(300 + FRESH, 2, 72) * faer::Scale(0.1), ..linear.clone() };
    let tuned = curved.fit(Method::Nonlinear);
    assert!(curved.error(&tuned.model) < 0.1 && tuned.record.gain_over_linear.unwrap() > 0.8);
    assert!(
        linear.error(&linear.fit(Method::Nonlinear).model)
            < 1.02 * linear.error(&linear.fit(Method::Auto).model)
    );

    // Importances against central differences.
    let (x, model) = (curved.training().0, &tuned.model);
    for (j, importance) in model.importances().into_iter().enumerate() {
        let moved = |step: f64| {
            model
                .predict(
                    Mat::from_fn(150, 12, |i, k| x[(2 * i, k)] + f64::from(k == j) * step).as_ref(),
                )
                .unwrap()
        };
        let slopes = twolayer_linalg::scaled_columns(
            (moved(1e-3) - moved(-1e-3)).as_ref(),
            &twolayer_linalg::reciprocals(&model.output_std_devs),
        );
        assert!(
            (model.input_std_devs[j] * slopes.norm_l2() / 2e-3 / 300_f64.sqrt() / importance - 1.0)
                .abs()
                < 1e-3
        );
    }
}
