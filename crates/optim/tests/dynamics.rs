//! The optimizers on a quadratic, where everything is known in closed form.

use std::ops::ControlFlow;

use faer::{Mat, MatMut, MatRef, mat};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use twolayer_optim::*;

fn half_norm(point: MatRef<'_, f64>, mut gradient: MatMut<'_, f64>) -> f64 {
    gradient.copy_from(point);
    point.squared_norm_l2() / 2.0
}

#[test]
fn descent_shrinks_a_quadratic_geometrically() {
    let descent = SteepestDescent::new(0.25, 10).unwrap();
    let last = descent.minimize(&mut half_norm, mat![[2.0]], unobserved).unwrap();
    assert_eq!((last.step, last.point[(0, 0)]), (10, 2.0 * 0.75f64.powi(10)));
}

#[test]
fn langevin_reaches_the_stationary_variance_and_keeps_its_best_iterate() {
    let (eta, beta, entries) = (0.2, 50.0, 20_000);
    let (mut values, rng) = (Vec::new(), &mut ChaCha8Rng::seed_from_u64(0));
    let record = |at: Iterate<'_>| {
        values.push(at.value);
        ControlFlow::Continue(())
    };
    let langevin = Langevin::new(eta, beta, 80).unwrap();
    let best = langevin.minimize(&mut half_norm, Mat::ones(entries, 1), rng, record).unwrap();

    // w ← (1 − η)w + noise is an autoregression of variance (2η/β)/(1 − (1 − η)²).
    let expected = 2.0 * eta / beta / (1.0 - (1.0 - eta) * (1.0 - eta));
    let observed = 2.0 * values[80] / entries as f64;
    assert!((observed / expected - 1.0).abs() < 4.5 * (2.0 / entries as f64).sqrt());

    assert_eq!(best.value, values.iter().copied().fold(f64::INFINITY, f64::min));
    assert_eq!(best.value, values[best.step]);
    assert_eq!(best.value, best.point.squared_norm_l2() / 2.0);
}

#[test]
fn the_noise_is_independent_between_columns_and_the_same_on_any_number_of_threads() {
    let noise = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let (mut last, rng) = (Mat::new(), &mut ChaCha8Rng::seed_from_u64(0));
        let record = |at: Iterate<'_>| {
            last = at.point.to_owned();
            ControlFlow::Continue(())
        };
        // At η = 1 a step forgets the point, and at β = 2 its noise is standard.
        let (langevin, start) = (Langevin::new(1.0, 2.0, 2).unwrap(), Mat::zeros(40_000, 9));
        pool.install(|| langevin.minimize(&mut half_norm, start, rng, record).unwrap());
        last
    };
    let serial = noise(1);
    assert!(serial == noise(3));
    for (j, k) in (0..9).flat_map(|j| (0..=j).map(move |k| (j, k))) {
        let products = serial.col(j).iter().zip(serial.col(k).iter()).map(|(a, b)| a * b);
        let (mean, expected) = (products.sum::<f64>() / 4e4, f64::from(j == k));
        assert!((mean - expected).abs() < 4.5 * ((1.0 + expected) / 4e4).sqrt(), "{j} and {k}");
    }
}

#[test]
fn divergence_is_an_error_whether_or_not_it_overflows() {
    for steps in [5, 5000] {
        let descent = SteepestDescent::new(3.0, steps).unwrap();
        let result = descent.minimize(&mut half_norm, mat![[1.0]], unobserved);
        assert!(matches!(result, Err(OptimError::Diverged { step_size: 3.0, .. })));
    }
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    let langevin = Langevin::new(3.0, 1.0, 5000).unwrap();
    let result = langevin.minimize(&mut half_norm, mat![[1.0]], rng, unobserved);
    assert!(matches!(result, Err(OptimError::Diverged { .. })));
}

#[test]
fn impossible_settings_carry_their_value() {
    assert_eq!(SteepestDescent::new(-1.0, 1), Err(OptimError::StepSize(-1.0)));
    assert_eq!(Langevin::new(0.1, 0.0, 1), Err(OptimError::InverseTemperature(0.0)));
}
