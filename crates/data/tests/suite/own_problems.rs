//! Written spectra, and rotated problems.

use twolayer_data::faer::Mat;
use twolayer_data::{DataError, Problem, Spectrum, diagonal_target, stream};
use twolayer_linalg::random_orthogonal;

#[test]
fn a_written_spectrum_has_values_repeats_and_power_laws() {
    let spectrum: Spectrum = "3, 2x2,i^-1x2,0".parse().unwrap();
    assert_eq!(spectrum.values().unwrap(), [3.0, 2.0, 2.0, 0.25, 0.2, 0.0]);
    for term in ["", "1x", "x3", "i^x3", "1x2.5", "one"] {
        assert_eq!(term.parse::<Spectrum>(), Err(DataError::SpectrumTerm(term.into())));
    }
    assert_eq!("-1x3".parse::<Spectrum>(), Err(DataError::Variance(-1.0)));
    assert!("i^-1x99999999999".parse::<Spectrum>().is_err());
}

#[test]
fn a_rotation_turns_the_inputs_and_leaves_outputs_and_risks_alone() {
    let rotation = random_orthogonal(5, &mut stream(0, 0));
    let fixed = Problem::fukumizu(8, diagonal_target(5, 3, 2, 1.0).unwrap()).unwrap();
    for problem in [Problem::suzuki(8, 5, 3, 2.0).unwrap(), fixed] {
        let plain = problem.sample(&mut stream(1, 0)).unwrap();
        let turned = problem.rotated(rotation.as_ref()).unwrap().sample(&mut stream(1, 0)).unwrap();
        assert!((&plain.x * rotation.transpose() - turned.x).norm_max() < 1e-12);
        assert!((plain.y - turned.y).norm_max() < 1e-12);
        let guess = Mat::<f64>::ones(5, 3);
        let before = plain.truth.total_risk(guess.as_ref()).unwrap();
        let after = turned.truth.total_risk((&rotation * guess).as_ref()).unwrap();
        assert!((before - after).abs() < 1e-12);
    }
}
