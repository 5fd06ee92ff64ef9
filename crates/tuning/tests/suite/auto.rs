//! `auto` on problems whose truth is known.

use faer::{Mat, Scale};
use twolayer_data::{Example, Problem, Spectrum};
use twolayer_estimators::{Bayes, Design, Estimator};
use twolayer_linalg::{gaussian, scaled_rows, select_rows, stream};
use twolayer_tuning::*;

fn auto(x: &Mat<f64>, y: &Mat<f64>) -> Tuned {
    Tuner::new(Method::Auto).fit(x.as_ref(), y.as_ref()).unwrap()
}

fn normal(rows: usize, columns: usize, index: u64) -> Mat<f64> {
    gaussian(rows, columns, &mut stream(11, index))
}

/// The risk per output for standard normal inputs and a true intercept of zero.
fn risk(model: &Model, signal: &Mat<f64>) -> f64 {
    let offsets: f64 = model.intercepts().iter().map(|b| b * b).sum();
    ((model.coefficients() - signal).squared_norm_l2() + offsets) / signal.ncols() as f64
}

#[test]
fn it_comes_within_a_tenth_of_the_bayes_risk() {
    let power_laws =
        |d, decay| (Spectrum::power_law(d, 1.0).unwrap(), Spectrum::power_law(d, decay).unwrap());
    let problems = [
        (250, 400, power_laws(500, 0.0)),
        (250, 400, power_laws(500, 1.0)),
        (250, 700, power_laws(500, 6.0)),
        (250, 400, Example::Misaligned.spectra(250).unwrap()),
        // Tall enough for the rows to be replaced by their moments.
        (2500, 100, power_laws(200, 2.0)),
        (2500, 600, power_laws(100, 3.0)),
    ];
    for (index, (n, m, (features, signal))) in (0..).zip(problems) {
        let sample = Problem::from_spectra(n, m, &features, &signal)
            .unwrap()
            .sample(&mut stream(12, index))
            .unwrap();
        let (variances, d) = (signal.values().unwrap(), sample.x.ncols());
        let bayes =
            Bayes::new(Mat::from_fn(d, d, |i, j| f64::from(i == j) * variances[i]).as_ref(), 1.0)
                .unwrap();
        let bayes = bayes.fit(&Design::new(sample.x.as_ref()).unwrap(), sample.y.as_ref()).unwrap();
        let tuner = Tuner { preprocessing: Preprocessing::NONE, ..Tuner::new(Method::Auto) };
        let model = tuner.fit(sample.x.as_ref(), sample.y.as_ref()).unwrap().model;
        let [ours, least] = [model.coefficients(), bayes.coefficients()]
            .map(|own| sample.truth.risk_per_output(own).unwrap());
        assert!(ours < 1.1 * least, "problem {index}: {}", ours / least);
    }
}

#[test]
fn each_family_wins_where_its_structure_holds() {
    let (n, d, m) = (150, 120, 24);
    let (x, dense, noise) = (normal(n, d, 0), normal(d, m, 1) * Scale(0.1), normal(n, m, 2));
    let entries = |entry: &dyn Fn(usize, usize) -> f64| Mat::from_fn(d, m, entry);
    // Rows of very different size, whose noise grows with them.
    let sizes: Vec<f64> = (0..n).map(|i| 0.3 * 1.5_f64.powi(i as i32 % 7)).collect();
    let (uneven, loud) =
        (scaled_rows(x.as_ref(), &sizes), scaled_rows(noise.as_ref(), &sizes) * Scale(0.4));
    let structures = [
        ("components", dense.subcols(0, 1) * normal(1, m, 3), &noise),
        ("per-output", entries(&|i, j| dense[(i, j)] * if j % 2 == 0 { 4.0 } else { 0.0 }), &noise),
        (
            "selection relevance",
            entries(&|i, j| dense[(i, j)] * if i % 20 == 0 { 5.0 } else { 0.0 }),
            &noise,
        ),
        ("smooth", entries(&|i, j| 0.15 * (i as f64 / (5.0 + j as f64) + j as f64).sin()), &noise),
        ("sparse", entries(&|i, j| f64::from(i % 60 == 2 * j + 1 || i == 100 - 3 * j)), &noise),
        ("robust", dense.clone(), &loud),
    ];
    for (family, signal, noise) in structures {
        let x = if family == "robust" { uneven.clone() } else { x.clone() };
        let y = &x * &signal + noise;
        let (tuned, ridge) =
            (auto(&x, &y), Tuner::new(Method::RIDGE).fit(x.as_ref(), y.as_ref()).unwrap());
        let (shares, gain_over_ridge) =
            (&tuned.record.blend, &tuned.record.gain_over_ridge.unwrap());
        let is_own = |share: &&BlendPart| family.split(' ').any(|name| share.name.contains(name));
        let (weight, ratio) = (
            shares.iter().filter(is_own).map(|s| s.weight).sum::<f64>(),
            risk(&tuned.model, &signal) / risk(&ridge.model, &signal),
        );
        assert!(
            weight > 0.5 && ratio < 0.85 && *gain_over_ridge > 0.0,
            "{family}: {ratio}, {shares:?}"
        );
    }
}

#[test]
fn the_latent_family_wins_where_the_inputs_are_a_few_amounts_and_noise() {
    let amounts = normal(80, 3, 40);
    let x = &amounts * normal(3, 300, 41) + normal(80, 300, 42) * Scale(2.0);
    let y = &amounts * normal(3, 4, 43) + normal(80, 4, 44) * Scale(0.5);
    let blend = auto(&x, &y).record.blend;
    assert!(blend[0].name == "latent" && blend[0].weight > 0.5, "{blend:?}");
}

#[test]
fn a_few_inputs_are_found_anywhere_among_thousands() {
    let (n, d, m) = (100, 4200, 10);
    let dense = normal(d, m, 30);
    let signal = Mat::from_fn(d, m, |i, j| if i % 1040 == 20 { dense[(i, j)] } else { 0.0 });
    let x = normal(n, d, 31);
    let model = auto(&x, &(&x * &signal + normal(n, m, 32))).model;
    // Least squares on the five right inputs has risk 5/94, and missing one adds about 1.
    assert!(risk(&model, &signal) < 2.0 * 5.0 / 94.0, "{}", risk(&model, &signal));
}

#[test]
fn on_pure_noise_it_predicts_the_mean() {
    let excess = |trial: u64| {
        let (d, m) = [(20, 1), (300, 5), (50, 30)][trial as usize % 3];
        let model = auto(&normal(200, d, 2 * trial), &normal(200, m, 2 * trial + 1)).model;
        model.coefficients().squared_norm_l2() / m as f64
    };
    assert!((0..30).map(excess).sum::<f64>() / 30.0 < 0.02);
}

#[test]
fn the_units_and_origin_of_one_output_do_not_matter_to_the_others() {
    for (n, d, m) in [(60, 90, 7), (2100, 6, 3), (40, 20, 600)] {
        let x = normal(n, d, 4);
        let y = x.subcols(0, 4) * normal(4, m, 5) + normal(n, m, 6) + Mat::full(n, m, 3.0);
        let change = |matrix: &Mat<f64>| {
            Mat::from_fn(
                n,
                m,
                |i, j| if j == 1 { 1e6 * matrix[(i, j)] + 5e6 } else { matrix[(i, j)] },
            )
        };
        let [plain, changed] =
            [&y, &change(&y)].map(|y| auto(&x, y).model.predict(x.as_ref()).unwrap());
        let gap = change(&plain) - changed;
        assert!(
            (0..m).all(|j| gap.col(j).norm_max() < if j == 1 { 1e-3 } else { 1e-9 }),
            "{n} × {d} × {m}"
        );
    }
}

#[test]
fn exact_data_are_fitted_exactly_in_awkward_shapes() {
    for (n, d, m) in
        [(5, 1, 1), (5, 2, 3), (30, 1, 4), (40, 6, 1), (300, 20, 5), (3000, 6, 2), (2500, 4, 200)]
    {
        let (base, signal) = (normal(n + 10, d, 7), normal(d, m + 1, 8));
        // Wild units, a large offset, a constant input and a constant output.
        let x = Mat::from_fn(n + 10, d + 1, |i, j| {
            if j == d { 0.1 } else { (base[(i, j)] + 1e3) * 1e4_f64.powi(j as i32 % 5 - 2) }
        });
        let y = &base * &signal;
        let y = Mat::from_fn(n + 10, m + 1, |i, j| if j == m { 7.0 } else { y[(i, j)] });
        let model = auto(&x.subrows(0, n).to_owned(), &y.subrows(0, n).to_owned()).model;
        let error = (model.predict(x.subrows(n, 10)).unwrap() - y.subrows(n, 10)).norm_max();
        assert!(error < 1e-4, "{n} × {d} × {m}: {error:e}");
    }
}

#[test]
fn a_small_difference_of_large_inputs_is_found() {
    for n in [100, 3000] {
        let (base, noise) = (normal(n, 3, 20), normal(n, 1, 21));
        let x = Mat::from_fn(n, 3, |i, j| {
            if j == 2 { base[(i, 2)] } else { 1e7 * base[(i, 0)] + j as f64 * base[(i, 1)] }
        });
        let y = Mat::from_fn(n, 1, |i, _| x[(i, 1)] - x[(i, 0)] + 0.1 * noise[(i, 0)]);
        assert!(
            (auto(&x, &y).model.predict(x.as_ref()).unwrap() - &y).norm_l2() < 0.15 * y.norm_l2(),
            "{n} rows"
        );
    }
}

#[test]
fn each_of_many_outputs_keeps_its_own_input() {
    let (x, signal) = (normal(150, 900, 24), Mat::<f64>::identity(900, 900));
    let model = auto(&x, &(&x + normal(150, 900, 25) * Scale(0.3))).model;
    assert!(
        (model.coefficients() - signal).col_iter().all(|missed| missed.squared_norm_l2() < 0.1)
    );
}

#[test]
fn copies_of_rows_do_not_tempt_it_to_memorise() {
    let copies: Vec<usize> = (0..150).map(|row| row % 50).collect();
    let tuned = auto(
        &select_rows(normal(50, 60, 9).as_ref(), &copies),
        &select_rows(normal(50, 8, 10).as_ref(), &copies),
    );
    assert!(
        tuned.record.validation.unwrap().r_squared().unwrap() < 0.05
            && risk(&tuned.model, &Mat::zeros(60, 8)) < 0.15
    );
}

#[test]
fn too_few_rows_or_groups_are_refused() {
    let (x, tuner) = (normal(9, 2, 0), Tuner::new(Method::Auto));
    let error = tuner.fit(x.subrows(0, 2), x.subrows(0, 2)).unwrap_err();
    assert_eq!(error, TuningError::TooFew { units: "rows", found: 2, needed: 3 });
    let error = Tuner { resampling: Resampling::default().with_groups([0; 9]), ..tuner }
        .fit(x.as_ref(), x.as_ref())
        .unwrap_err();
    assert_eq!(error, TuningError::TooFew { units: "groups", found: 1, needed: 2 });
}

/// Small tables of small whole numbers are full of ties, copies and columns that a fold finds constant.
#[test]
fn no_small_table_breaks_any_method() {
    for trial in 0..400_usize {
        let (n, d, m) = (3 + trial % 7, 1 + trial % 5, 1 + trial % 3);
        let rounded = |columns, index| {
            let values = normal(n, columns, 2 * trial as u64 + index);
            Mat::from_fn(n, columns, |i, j| (values[(i, j)] * 0.2 * (1 + trial % 4) as f64).round())
        };
        let (x, y) = (rounded(d, 0), rounded(m, 1));
        for method in crate::common::METHODS {
            let tuner = Tuner {
                preprocessing: Preprocessing { intercept: trial % 11 != 0, scale: trial % 2 == 0 },
                resampling: Resampling::new(
                    [Split::Random, Split::Blocks, Split::Forward][trial / 3 % 3],
                ),
                ..Tuner::new(method)
            };
            let tuned = tuner
                .fit(x.as_ref(), y.as_ref())
                .unwrap_or_else(|error| panic!("{trial}, {tuner:?}: {error}"));
            let size = tuned.model.predict(x.as_ref()).unwrap().norm_max();
            assert!(
                tuned.record.validation.is_some_and(|own| own.mean_squared_error.is_finite())
                    && size < 100.0,
                "{trial}, {tuner:?}: {size}"
            );
        }
    }
}

#[test]
fn the_gain_on_fresh_rows_lies_within_two_standard_errors() {
    // In the last, a few loud rows carry the error.
    for (n, loud) in [(60, 1.0), (120, 1.0), (120, 4.0)] {
        let signal = normal(30, 1, 0) * normal(1, 8, 1) * Scale(0.2);
        let draw = |k: u64| {
            let sizes: Vec<f64> =
                (0..n + 2000).map(|i| if i % 20 == 0 { loud } else { 1.0 }).collect();
            let x = scaled_rows(normal(n + 2000, 30, 2 * k + 2).as_ref(), &sizes);
            let y = &x * &signal + scaled_rows(normal(n + 2000, 8, 2 * k + 3).as_ref(), &sizes);
            let [ours, ridge] = [Method::Auto, Method::RIDGE]
                .map(|method| Tuner::new(method).fit(x.get(..n, ..), y.get(..n, ..)).unwrap());
            let fresh = Data::new(x.get(n.., ..), y.get(n.., ..)).unwrap();
            let error =
                |tuned: &Tuned| 1.0 - tuned.model.score(&fresh).unwrap().0.mean_r2().unwrap();
            let gap = ours.record.gain_over_ridge.unwrap() - (1.0 - error(&ours) / error(&ridge));
            gap / ours.record.gain_stderr.unwrap()
        };
        let gaps: Vec<f64> = (0..40).map(draw).collect();
        // At one miss in twenty, over five in forty have a chance of 1.4%.
        let misses = gaps.iter().filter(|gap| gap.abs() > 2.0).count();
        let size = (gaps.iter().map(|gap| gap * gap).sum::<f64>() / 40.0).sqrt();
        assert!(misses <= 5 && size > 0.5, "n = {n}, {loud}: {misses} misses, {size}");
    }
}

#[test]
fn shared_patterns_are_found_among_many_outputs_in_any_order() {
    let (n, d, m) = (160, 130, 300);
    let (x, signal) = (normal(n, d, 40), normal(d, 3, 41) * normal(3, m, 42) * Scale(0.03));
    let y = &x * &signal + normal(n, m, 43);
    let (tuned, reversed) = (auto(&x, &y), auto(&x, &y.reverse_cols().to_owned()));
    let ridge = Tuner::new(Method::RIDGE).fit(x.as_ref(), y.as_ref()).unwrap();
    assert_eq!(tuned.record.blend[0].name, "components");
    assert!(risk(&tuned.model, &signal) < 0.5 * risk(&ridge.model, &signal));
    let gap = tuned.model.coefficients() - reversed.model.coefficients().reverse_cols();
    assert!(gap.norm_max() < 1e-9, "{:e}", gap.norm_max());
}
