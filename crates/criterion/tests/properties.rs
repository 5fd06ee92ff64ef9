//! The objectives against their literal definitions and finite differences.

use faer::linalg::solvers::Solve;
use faer::{Mat, Scale};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use twolayer_criterion::*;
use twolayer_linalg::{gaussian, random_orthogonal, stream};

#[derive(Debug)]
struct Case {
    x: Mat<f64>,
    y: Mat<f64>,
    w: Mat<f64>,
    regularization: Regularization,
    seed: u64,
}

fn case() -> impl Strategy<Value = Case> {
    (1..9usize, 1..9usize, 1..9usize, 1..9usize, 0.05..5.0f64, 0.0..3.0f64, any::<u64>()).prop_map(
        |(n, d, m, hidden, penalty, dof_weight, seed)| {
            let rng = &mut stream(seed, 0);
            let (x, y, w) = (gaussian(n, d, rng), gaussian(n, m, rng), gaussian(hidden, d, rng));
            Case { x, y, w, regularization: Regularization { penalty, dof_weight }, seed }
        },
    )
}

impl Case {
    /// The mean residual sum of squares, the mean ‖β̂‖² and the degrees of freedom, by LU.
    fn literal(&self, w: &Mat<f64>) -> (f64, f64, f64) {
        let (n, m) = (self.x.nrows() as f64, self.y.ncols() as f64);
        let hidden = &self.x * w.transpose();
        let covariance = hidden.transpose() * &hidden * Scale(1.0 / n);
        let identity = Mat::<f64>::identity(w.nrows(), w.nrows());
        let normal = (&covariance + Scale(self.regularization.penalty) * identity).partial_piv_lu();
        let second = normal.solve(hidden.transpose() * &self.y * Scale(1.0 / n));
        let dof = normal.solve(&covariance).diagonal().column_vector().sum();
        ((&self.y - &hidden * &second).squared_norm_l2() / m, second.squared_norm_l2() / m, dof)
    }

    /// Kernel ridge's least objective plus the price of its degrees of freedom, by LU.
    fn kernel_criterion(&self, w: &Mat<f64>) -> f64 {
        let (rows, hidden) = (self.x.nrows(), &self.x * w.transpose());
        let (n, m) = (rows as f64, self.y.ncols() as f64);
        let kernel = Mat::from_fn(rows, rows, |i, j| {
            let distance = (hidden.row(i) - hidden.row(j)).norm_l2();
            (1.0 + distance) * (-distance).exp()
        });
        let Regularization { penalty, dof_weight } = self.regularization;
        let shifted =
            (&kernel + Scale(n * penalty) * Mat::<f64>::identity(rows, rows)).partial_piv_lu();
        let (duals, trace) =
            (shifted.solve(&self.y), |of: Mat<f64>| of.diagonal().column_vector().sum());
        let residual = (&self.y - &kernel * &duals).squared_norm_l2();
        let norm = trace(duals.transpose() * &kernel * &duals);
        (residual / n + penalty * norm) / m + dof_weight * trace(shifted.solve(&kernel)) / n
    }

    fn criterion(&self, w: &Mat<f64>) -> f64 {
        let ((residual, norm, dof), n) = (self.literal(w), self.x.nrows() as f64);
        residual / n + self.regularization.penalty * norm + self.regularization.dof_weight * dof / n
    }
}

fn finite_differences(f: impl Fn(&Mat<f64>) -> f64, at: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(at.nrows(), at.ncols(), |i, j| {
        let moved = |by| {
            let mut point = at.clone();
            point[(i, j)] += by;
            f(&point)
        };
        (moved(1e-5) - moved(-1e-5)) / 2e-5
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_fast_criterion_and_its_gradient_match_the_definition(case in case()) {
        let design = Design::new(case.x.as_ref())?;
        let mut criterion = Criterion::new(&design, case.y.as_ref(), case.regularization)?;
        let (value, gradient) = criterion.value_and_gradient(case.w.as_ref())?;
        prop_assert!((value - case.criterion(&case.w)).abs() < 1e-10);
        prop_assert!((criterion.degrees_of_freedom(case.w.as_ref())? - case.literal(&case.w).2).abs() < 1e-10);
        let error = (&gradient - finite_differences(|w| case.criterion(w), &case.w)).norm_max();
        prop_assert!(error < 1e-6 * (1.0 + gradient.norm_max()), "off by {error:e}");
    }

    #[test]
    fn with_a_linear_kernel_the_criterion_is_the_papers(case in case()) {
        let design = Design::new(case.x.as_ref())?;
        let kernel = KernelCriterion::new(&design, case.y.as_ref(), Kernel::Linear, case.regularization)?;
        let (value, gradient) = kernel.value_and_gradient(case.w.as_ref())?;
        let mut linear = Criterion::new(&design, case.y.as_ref(), case.regularization)?;
        prop_assert!((value - case.criterion(&case.w)).abs() < 1e-10);
        prop_assert!((gradient - linear.value_and_gradient(case.w.as_ref())?.1).norm_max() < 1e-9);
    }

    #[test]
    fn the_kernel_criterion_and_its_gradient_match_kernel_ridge(case in case()) {
        let design = Design::new(case.x.as_ref())?;
        let kernel = KernelCriterion::new(&design, case.y.as_ref(), Kernel::Matern, case.regularization)?;
        let (value, gradient) = kernel.value_and_gradient(case.w.as_ref())?;
        prop_assert!((value - case.kernel_criterion(&case.w)).abs() < 1e-10);
        let error = (&gradient - finite_differences(|w| case.kernel_criterion(w), &case.w)).norm_max();
        prop_assert!(error < 1e-6 * (1.0 + gradient.norm_max()), "off by {error:e}");
    }

    #[test]
    fn rotating_the_first_layer_changes_nothing(case in case()) {
        let design = Design::new(case.x.as_ref())?;
        let mut criterion = Criterion::new(&design, case.y.as_ref(), case.regularization)?;
        let rotated = random_orthogonal(case.w.nrows(), &mut stream(case.seed, 1)) * &case.w;
        prop_assert!((criterion.value(rotated.as_ref())? - criterion.value(case.w.as_ref())?).abs() < 1e-10);
    }

    #[test]
    fn the_infimum_is_a_bound_and_is_approached(case in case()) {
        let design = Design::new(case.x.as_ref())?;
        let infimum = Criterion::new(&design, case.y.as_ref(), case.regularization)?.infimum()?;
        for scale in [0.0, 0.1, 1.0, 30.0] {
            prop_assert!(case.criterion(&(Scale(scale) * &case.w)) >= infimum.value - 1e-9);
        }
        // A large W whose hidden features are the leading directions of the least-squares fit.
        let inverse = case.x.thin_svd().unwrap().pseudoinverse();
        let leading = (&case.x * &inverse * &case.y).thin_svd().unwrap().U().subcols(0, infimum.n_hidden).to_owned();
        let w = Scale(1e5) * (inverse * leading).transpose().to_owned();
        prop_assert!((case.criterion(&w) - infimum.value).abs() < 1e-6);
    }

    #[test]
    fn mallows_cp_matches_its_definition(case in case()) {
        let Regularization { penalty, dof_weight } = case.regularization;
        let (residual, _, dof) = case.literal(&Mat::identity(case.x.ncols(), case.x.ncols()));
        let cp = mallows_cp(&Design::new(case.x.as_ref())?, case.y.as_ref(), penalty, dof_weight)?;
        prop_assert!((cp - residual - 2.0 * dof_weight * dof).abs() < 1e-9);
    }

    #[test]
    fn the_second_layer_map_gives_equation_2_1(case in case()) {
        let design = Design::new(case.x.as_ref())?;
        let basis = &design.svd()?.right;
        let z = &case.w * basis;
        let map = RowSpaceCriterion::new(&design, case.y.as_ref(), case.regularization)?.second_layer_map(z.as_ref())?;
        let least_squares = basis.transpose() * case.x.thin_svd().unwrap().pseudoinverse() * &case.y;
        let norm = (z * map * least_squares).squared_norm_l2() / case.y.ncols() as f64;
        prop_assert!((norm - case.literal(&case.w).1).abs() < 1e-8);
    }

    #[test]
    fn the_network_loss_and_its_gradient_match_the_residuals(case in case(), hidden in 1..4usize) {
        // Many outputs take the product through faer.
        let extra = if case.seed % 4 == 0 { 150 } else { 0 };
        let y = gaussian(case.x.nrows(), case.y.ncols() + extra, &mut stream(case.seed, 2)) * Scale(0.1);
        let case = Case { y, ..case };
        let (n, d, m) = (case.x.nrows(), case.x.ncols(), case.y.ncols());
        let literal = |point: &Mat<f64>| {
            (&case.y - &case.x * point.subrows(0, d) * point.subrows(d, m).transpose()).squared_norm_l2() / (2 * n) as f64
        };
        let (point, mut gradient) = (gaussian(d + m, hidden, &mut stream(case.seed, 1)), Mat::full(d + m, hidden, 7.0));
        let mut loss = NetworkLoss::new(&Design::new(case.x.as_ref())?, case.y.as_ref(), hidden)?;
        prop_assert!((loss.evaluate(point.as_ref(), gradient.as_mut())? - literal(&point)).abs() < 1e-9);
        prop_assert!((gradient - finite_differences(literal, &point)).norm_max() < 1e-6);
    }
}

#[test]
fn a_design_large_enough_to_be_turned_matches_the_definition() {
    let (n, d, rng) = (140, 200, &mut stream(3, 0));
    let (x, y, w) = (gaussian(n, d, rng), gaussian(n, 6, rng), gaussian(4, d, rng));
    let regularization = Regularization { penalty: 40.0, dof_weight: 0.7 };
    let (case, direction) = (Case { x, y, w, regularization, seed: 3 }, gaussian(4, d, rng));
    let (design, identity) = (Design::new(case.x.as_ref()).unwrap(), Mat::<f64>::identity(n, n));
    let row_space = RowSpaceCriterion::new(&design, case.y.as_ref(), regularization).unwrap();
    assert_ne!(row_space.basis(identity.as_ref()), identity);

    let mut criterion = Criterion::new(&design, case.y.as_ref(), regularization).unwrap();
    let (value, gradient) = criterion.value_and_gradient(case.w.as_ref()).unwrap();
    assert!((value - case.criterion(&case.w)).abs() < 1e-10);
    let dof = criterion.degrees_of_freedom(case.w.as_ref()).unwrap();
    assert!((dof - case.literal(&case.w).2).abs() < 1e-10);
    let along = |step: &Mat<f64>| case.criterion(&(&case.w + Scale(step[(0, 0)]) * &direction));
    let slope = (gradient * direction.transpose()).diagonal().column_vector().sum();
    assert!((finite_differences(along, &Mat::zeros(1, 1))[(0, 0)] / slope - 1.0).abs() < 1e-6);
}

#[test]
fn impossible_requests_give_errors_that_carry_the_value() {
    let x = gaussian(4, 3, &mut stream(0, 0));
    let design = Design::new(x.as_ref()).unwrap();
    let build = |penalty, dof_weight| {
        Criterion::new(&design, x.as_ref(), Regularization { penalty, dof_weight })
    };
    for penalty in [0.0, -1.0, f64::INFINITY] {
        assert_eq!(build(penalty, 1.0).err(), Some(CriterionError::Penalty(penalty)));
    }
    for weight in [-1.0, f64::INFINITY] {
        assert_eq!(build(1.0, weight).err(), Some(CriterionError::DofWeight(weight)));
    }
    let mut criterion = build(1.0, 0.0).unwrap();
    let wrong_shape = criterion.value(Mat::zeros(3, 4).as_ref());
    assert!(matches!(
        wrong_shape,
        Err(CriterionError::Shape { found: (3, 4), expected: (3, 3), .. })
    ));
    assert!(criterion.value(Mat::full(3, 3, f64::NAN).as_ref()).is_err());
    assert!(criterion.value(Mat::full(3, 3, 1e200).as_ref()).is_err());
}
