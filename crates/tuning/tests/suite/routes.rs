//! Ridge and PLS on problems that are large enough to be fitted from Gram matrices, against the
//! singular value decomposition of the rows themselves.

use crate::common::{distance, normal};
use faer::{Mat, MatRef, Scale};
use twolayer_estimators::{Design, Estimator, Pls};
use twolayer_linalg::{
    Svd, copy, product, row_squares, scale_columns, scaled_columns, scaled_rows, thin_svd,
};
use twolayer_model::Schema;
use twolayer_tuning::{Data, Method, Resampling, Split, Tuned, Tuner, UNWATCHED};

/// Rows and inputs: wide, tall, and so tall that the rows are summarised. In each, and in the
/// summary too, rows × inputs × the smaller of the two exceeds 2²¹.
const SIZES: [[usize; 2]; 3] = [[130, 200], [260, 110], [1500, 140]];
const OUTPUTS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Inputs {
    White,
    Smooth,
    SixDecades,
    /// With other outputs, so that it is still held out alone.
    RepeatedRow,
}

struct Case {
    name: String,
    inputs: Inputs,
    x: Mat<f64>,
    y: Mat<f64>,
    /// Their mean is one.
    weights: Vec<f64>,
    /// The first inputs are the covariates.
    n_covariates: usize,
}

/// Every size with every kind of inputs: plain, and with weights and a covariate.
fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for size in SIZES {
        for inputs in [Inputs::White, Inputs::Smooth, Inputs::SixDecades, Inputs::RepeatedRow] {
            cases.extend([false, true].map(|is_weighted| Case::new(size, inputs, is_weighted)));
        }
    }
    cases
}

/// The weighted rows, without what the intercept and the covariates explain of them.
struct Freed {
    x: Mat<f64>,
    y: Mat<f64>,
    svd: Svd,
    /// The decomposition of the weighted constant and covariates.
    unpenalised: Svd,
}

impl Case {
    fn new([n, d]: [usize; 2], inputs: Inputs, is_weighted: bool) -> Self {
        let mut x = normal(n, d, 0);
        if inputs == Inputs::Smooth {
            let bell = Mat::from_fn(d, d, |i, j| (-(i.abs_diff(j) as f64 / 8.0).powi(2)).exp());
            x = product(x.as_ref(), bell.as_ref()) * Scale(0.3) + normal(n, d, 1) * Scale(1e-4);
        }
        if inputs == Inputs::RepeatedRow {
            (0..d).for_each(|j| x[(n / 2, j)] = x[(3, j)]);
        }
        let signal = product(x.as_ref(), normal(d, OUTPUTS, 2).as_ref());
        let y = signal * Scale(2.0 / (d as f64).sqrt()) + normal(n, OUTPUTS, 3);
        x += Mat::full(n, d, 2.0);
        if inputs == Inputs::SixDecades {
            let units = Vec::from_iter((0..d).map(|j| 10f64.powi((j % 7) as i32 - 3)));
            scale_columns(x.as_mut(), &units);
        }
        let weight = |row: usize| if is_weighted { 0.5 + 0.25 * (row % 5) as f64 } else { 1.0 };
        Self {
            name: format!("{n} × {d}, {inputs:?}, weighted: {is_weighted}"),
            inputs,
            x,
            y,
            weights: (0..n).map(weight).collect(),
            n_covariates: usize::from(is_weighted),
        }
    }

    fn fit(&self, method: Method) -> Tuned {
        let data = Data::new(self.x.as_ref(), self.y.as_ref()).unwrap().taken_as_given(true);
        let data = data.with_weights(self.weights.as_slice()).unwrap();
        let data = data.with_schema(Schema::default().with_covariates(0..self.n_covariates));
        let tuner = Tuner::new(method).with_resampling(Resampling::new(Split::Random));
        tuner.fit_data(&data.unwrap(), UNWATCHED).unwrap()
    }

    fn penalised(&self) -> MatRef<'_, f64> {
        self.x.get(.., self.n_covariates..)
    }

    /// The constant and the covariates.
    fn unpenalised(&self) -> Mat<f64> {
        let entry = |i: usize, j: usize| if j == 0 { 1.0 } else { self.x[(i, j - 1)] };
        Mat::from_fn(self.x.nrows(), 1 + self.n_covariates, entry)
    }

    fn freed(&self, weights: &[f64]) -> Freed {
        let unpenalised =
            thin_svd(weighted(self.unpenalised().as_ref(), weights).as_ref()).unwrap();
        let [x, y] = [self.penalised(), self.y.as_ref()].map(|columns| {
            let columns = weighted(columns, weights);
            let along = product(unpenalised.left.transpose(), columns.as_ref());
            columns - product(unpenalised.left.as_ref(), along.as_ref())
        });
        Freed { svd: thin_svd(x.as_ref()).unwrap(), x, y, unpenalised }
    }

    /// Every row's prediction, by the slopes that some rule finds for rows of these weights.
    fn predictions(&self, weights: &[f64], slopes: impl Fn(&Freed) -> Mat<f64>) -> Mat<f64> {
        let freed = self.freed(weights);
        let fitted = product(self.penalised(), slopes(&freed).as_ref());
        let rest = weighted((&self.y - &fitted).as_ref(), weights);
        fitted
            + product(self.unpenalised().as_ref(), ridge(&freed.unpenalised, &rest, 0.0).as_ref())
    }

    fn ridge_predictions(&self, weights: &[f64], penalty: f64) -> Mat<f64> {
        let total_penalty = penalty * self.x.nrows() as f64;
        self.predictions(weights, |freed| ridge(&freed.svd, &freed.y, total_penalty))
    }

    fn assert_close(&self, found: MatRef<'_, f64>, expected: MatRef<'_, f64>) {
        let error = distance(found, expected);
        assert!(error < 1e-6, "{}: off by {error:e}", self.name);
    }

    fn assert_predicts(&self, tuned: &Tuned, expected: &Mat<f64>) {
        self.assert_close(
            tuned.model.predict(self.x.as_ref()).unwrap().as_ref(),
            expected.as_ref(),
        );
    }
}

fn weighted(rows: MatRef<'_, f64>, weights: &[f64]) -> Mat<f64> {
    scaled_rows(rows, &Vec::from_iter(weights.iter().map(|weight| weight.sqrt())))
}

/// `V diag(D/(D² + t)) UᵀY`.
fn ridge(svd: &Svd, y: &Mat<f64>, total_penalty: f64) -> Mat<f64> {
    let filter = Vec::from_iter(svd.values.iter().map(|d| d / (d * d + total_penalty)));
    let coordinates = product(svd.left.transpose(), y.as_ref());
    product(svd.right.as_ref(), scaled_rows(coordinates.as_ref(), &filter).as_ref())
}

impl Freed {
    /// The weighted mean of the squared leave-one-out residuals, from the hat matrix's diagonal.
    fn left_out_error(&self, total_penalty: f64) -> f64 {
        let slopes = ridge(&self.svd, &self.y, total_penalty);
        let residuals = &self.y - product(self.x.as_ref(), slopes.as_ref());
        let roots =
            Vec::from_iter(self.svd.values.iter().map(|d| d / (d * d + total_penalty).sqrt()));
        let of_slopes = row_squares(scaled_columns(self.svd.left.as_ref(), &roots).as_ref());
        let of_level = row_squares(self.unpenalised.left.as_ref());
        let squares = row_squares(residuals.as_ref());
        let of_row = |i: usize| squares[i] / (1.0 - of_slopes[i] - of_level[i]).powi(2);
        (0..squares.len()).map(of_row).sum::<f64>() / (squares.len() * OUTPUTS) as f64
    }
}

#[test]
fn ridge_at_a_given_penalty_and_its_left_out_rows_are_those_of_refitting() {
    for case in cases() {
        let penalty = if case.inputs == Inputs::Smooth { 1e-6 } else { 0.1 };
        let tuned = case.fit(Method::Ridge { penalties: vec![penalty] });
        case.assert_predicts(&tuned, &case.ridge_predictions(&case.weights, penalty));
        let error = case.freed(&case.weights).left_out_error(penalty * case.x.nrows() as f64);
        assert!((tuned.record.loo_mse.unwrap() / error - 1.0).abs() < 1e-5, "{}", case.name);
        let held_out = tuned.held_out.unwrap();
        for row in [3, case.x.nrows() - 1] {
            let mut weights = case.weights.clone();
            weights[row] = 0.0;
            let refitted = case.ridge_predictions(&weights, penalty);
            case.assert_close(held_out.subrows(row, 1), refitted.subrows(row, 1));
        }
    }
}

#[test]
fn tuned_ridge_takes_the_penalty_with_the_least_left_out_error() {
    for case in cases() {
        let tuned = case.fit(Method::RIDGE);
        let penalty = tuned.record.penalty.unwrap();
        case.assert_predicts(&tuned, &case.ridge_predictions(&case.weights, penalty));
        let freed = case.freed(&case.weights);
        let grid = (-16..=2).map(|step| freed.svd.values[0].powi(2) * 10f64.sqrt().powi(step));
        let least = grid.map(|total| freed.left_out_error(total)).fold(f64::INFINITY, f64::min);
        // Near interpolation the hat matrix gives 0/0, so the fit's own error is compared.
        let error = tuned.record.loo_mse.unwrap();
        assert!(error < 1.002 * least, "{}: {error} against {least}", case.name);
    }
}

#[test]
fn pls_is_the_estimator_on_the_freed_rows() {
    for case in cases() {
        let mut methods = vec![Method::Pls { n_hidden: Some(6) }];
        methods.extend((case.inputs == Inputs::White).then_some(Method::PLS));
        for method in methods {
            let tuned = case.fit(method);
            let pls = Pls { n_hidden: tuned.record.rank.unwrap() };
            let slopes = |freed: &Freed| {
                let design = Design::new(freed.x.as_ref()).unwrap();
                copy(pls.fit(&design, freed.y.as_ref()).unwrap().coefficients())
            };
            assert!(pls.n_hidden > 0, "{}", case.name);
            case.assert_predicts(&tuned, &case.predictions(&case.weights, slopes));
        }
    }
}

#[test]
fn tuned_ridge_is_the_same_at_the_smallest_and_the_largest_scales() {
    use twolayer_linalg::{gaussian, stream};
    let x = gaussian(200, 260, &mut stream(0, 0));
    let y = x.subcols(0, 60) + gaussian(200, 60, &mut stream(0, 1));
    for resampling in [Resampling::default(), Resampling::default().with_folds(4)] {
        let tuner = Tuner::new(Method::RIDGE).with_resampling(resampling);
        let [plain, tiny, huge] = [1.0, 1e-90, 1e90].map(|scale| {
            let [x, y] = [&x, &y].map(|matrix| matrix * Scale(scale));
            tuner.fit(x.as_ref(), y.as_ref()).unwrap().model.coefficients().to_owned()
        });
        for scaled in [tiny, huge] {
            assert!((scaled - &plain).norm_l2() < 1e-6 * plain.norm_l2());
        }
    }
}
