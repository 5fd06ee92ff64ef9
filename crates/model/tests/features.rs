//! Steps, categories and scores against their definitions.

use faer::{Mat, mat};
use twolayer_model::*;

fn features(x: &Mat<f64>, step: &str) -> Result<Mat<f64>, ModelError> {
    let data = Data::new(x.as_ref(), x.as_ref())?
        .with_schema(Schema::default().with_steps([step.parse()?]))?;
    FeatureMap::learn(&data)?.apply(x.as_ref())
}

#[test]
fn savitzky_golay_has_its_tabled_weights_and_is_exact_on_polynomials_to_the_ends() {
    let smoothed = features(&Mat::identity(9, 9), "savgol:5:2:0").unwrap();
    assert!(
        (smoothed.get(2..7, 4..5) - mat![[-3.0], [12.0], [17.0], [12.0], [-3.0]] / 35.0).norm_max()
            < 1e-14
    );
    let cubic = Mat::from_fn(1, 15, |_, j| (j as f64).powi(3) - 4.0 * j as f64);
    let derivatives: [fn(f64) -> f64; 3] =
        [|t| t.powi(3) - 4.0 * t, |t| 3.0 * t * t - 4.0, |t| 6.0 * t];
    for (k, exact) in derivatives.into_iter().enumerate() {
        let found = features(&cubic, &format!("savgol:7:3:{k}")).unwrap();
        assert!(
            (found - Mat::from_fn(1, 15, |_, j| exact(j as f64))).norm_max() < 1e-10,
            "derivative {k}"
        );
    }
}

#[test]
fn impossible_steps_name_their_cause() {
    let x = mat![[1.0, 2.0, 4.0], [3.0, 3.0, 3.0]];
    for (step, cause) in [
        ("snv", "row 2 is constant"),
        ("savgol:4:2:0", "odd"),
        ("savgol:5:2:0", "needs 5 columns"),
        ("savgol:3:1:2", "derivative"),
        ("msc", "a step is"),
    ] {
        assert!(features(&x, step).unwrap_err().to_string().contains(cause), "{step}");
    }
}

#[test]
fn levels_are_matched_by_name_and_a_new_one_is_refused() {
    let category =
        |levels: [&str; 2]| [Category { column: 0, levels: levels.map(String::from).to_vec() }];
    let (x, [known, turned, new]) =
        (mat![[0.0], [1.0]], [["b", "a"], ["a", "b"], ["a", "c"]].map(category));
    let inputs = |categories| Inputs::from(x.as_ref()).with_categories(categories);
    let map = FeatureMap::learn(&Data::new(inputs(&known), x.as_ref()).unwrap()).unwrap();
    assert_eq!(
        (map.names(), map.apply(inputs(&turned)).unwrap()),
        (vec!["x1=a".into(), "x1=b".into()], Mat::identity(2, 2))
    );
    assert!(
        matches!(map.apply(inputs(&new)), Err(ModelError::NewLevel { row: 2, level, .. }) if level == "c")
    );
}

#[test]
fn scores_cover_the_observed_cells() {
    let (y, predicted) = (
        mat![[1.0, 7.0], [f64::NAN, 7.0], [2.0, 7.0], [6.0, 7.0]],
        mat![[2.0, 7.0], [9.0, 7.0], [2.0, 7.0], [8.0, 8.0]],
    );
    let scores = Scores::new(y.as_ref(), &[1.0; 4], &[(&[0, 1, 2, 3], predicted.as_ref())]);
    let found = [&scores.r2, &scores.rmse, &scores.bias, &scores.correlation, &scores.rpd]
        .map(|own| own[0].unwrap());
    let expected = [
        1.0 - 5.0 / 14.0,
        (5.0_f64 / 3.0).sqrt(),
        1.0,
        18.0 / (14.0_f64 * 24.0).sqrt(),
        (7.0_f64 * 3.0 / 5.0).sqrt(),
    ];
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-14), "{found:?}");
    assert_eq!((scores.r2[1], scores.mean_r2(), scores.n), (None, Some(found[0]), vec![3, 4]));
}
