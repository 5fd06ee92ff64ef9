//! Suzuki, section 3.1: what R(W) is.

use anyhow::Result;
use faer::{Mat, MatRef, Scale};
use rand::RngExt;
use twolayer_criterion::{Criterion, Design, mallows_cp};
use twolayer_estimators::{
    Estimator, Langevin, LangevinTrained, ReducedRank, Regularization, Ridge, TwoLayerRidge,
};
use twolayer_linalg::{copy, gaussian, gram, product, scale_columns, symmetric_eigen};

use super::literal::{inverse, plus_identity, slope, times, trace};
use crate::Standing::Holds;
use crate::regression::{Draw, Setting, smoother};
use crate::{Claim, Evidence, MonteCarlo};

/// Neither is one or two, which would hide a wrong power of it.
const CONSTANTS: Regularization = Regularization { penalty: 0.3, dof_weight: 1.4 };

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "suzuki/criterion",
        place: "section 3.1",
        statement: "R(W), its gradient and its degrees of freedom have the closed forms that `Criterion` computes.",
        standing: Holds,
        measure: closed_forms,
    },
    Claim {
        id: "suzuki/bias-variance",
        place: "section 3.1",
        statement: "Averaged over the noise, the risk of two-layer ridge is its bias plus its variance.",
        standing: Holds,
        measure: bias_variance,
    },
    Claim {
        id: "suzuki/mallows",
        place: "section 3.1",
        statement: "At W = I and σ′² = 2σ², nR is Mallows' Cp plus the ridge penalty, and Cp is unbiased for the error on new outputs.",
        standing: Holds,
        measure: mallows,
    },
    Claim {
        id: "suzuki/row-space",
        place: "ours",
        statement: "R depends on W only through the row space of X, and descent there is descent on the whole of W.",
        standing: Holds,
        measure: row_space,
    },
    Claim {
        id: "suzuki/infimum",
        place: "ours",
        statement: "inf R has a closed form, and the estimator that approaches it is Fukumizu's reduced-rank one.",
        standing: Holds,
        measure: infimum,
    },
];

/// R(W) and the degrees of freedom, from the paper's definition.
fn by_definition(x: MatRef<'_, f64>, y: MatRef<'_, f64>, w: MatRef<'_, f64>) -> (f64, f64) {
    let Regularization { penalty, dof_weight } = CONSTANTS;
    let (n, m, hidden) = (x.nrows() as f64, y.ncols() as f64, product(x, w.transpose()));
    let moments = gram(hidden.as_ref()) * Scale(1.0 / n);
    let resolvent = inverse(plus_identity(moments.clone(), penalty));
    let second_layer = times(&[resolvent.as_ref(), hidden.transpose(), y]) * Scale(1.0 / n);
    let residuals = y - product(hidden.as_ref(), second_layer.as_ref());
    let least = residuals.squared_norm_l2() / n + penalty * second_layer.squared_norm_l2();
    let dof = trace(product(moments.as_ref(), resolvent.as_ref()));
    (least / m + dof_weight * dof / n, dof)
}

fn closed_forms(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (rng, mut evidence) = (&mut monte_carlo.stream(), Vec::new());
    // Each takes another route in the library: wide, tall, a huge W, and a high rank.
    for (n, d, h, size) in
        [(7, 11, 11, 0.3), (12, 5, 4, 0.3), (12, 5, 4, 1e3), (130, 160, 160, 0.1)]
    {
        let (x, y) = (gaussian(n, d, rng), gaussian(n, 3, rng));
        let (x, y, w) = (x.as_ref(), y.as_ref(), gaussian(h, d, rng) * Scale(size));
        let mut criterion = Criterion::new(&Design::new(x)?, y, CONSTANTS)?;
        let (value, dof) = by_definition(x, y, w.as_ref());
        let (with_gradient, gradient) = criterion.value_and_gradient(w.as_ref())?;
        let label = |what: &str| {
            format!("{what} against the closed form; n = {n}, d = {d}, weights of size {size}")
        };
        evidence.extend([
            Evidence::exact(label("R by its definition"), with_gradient, value),
            Evidence::exact(
                label("tr Σ̂(Σ̂ + λI)⁻¹ by LU"),
                criterion.degrees_of_freedom(w.as_ref())?,
                dof,
            ),
            slope(label("a difference of R"), |w| by_definition(x, y, w).0, (&w, &gradient), rng),
        ]);
    }
    Ok(evidence)
}

fn bias_variance(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut rng = monte_carlo.stream();
    let Draw { sample, design } = Setting::paper(12, 1.0)?.draw(&mut rng)?;
    let estimator = TwoLayerRidge::new(gaussian(24, 24, &mut rng), 0.5)?;
    let split =
        sample.truth.bias_variance(design.inputs(), smoother(&estimator, &design)?.as_ref())?;
    let noiseless = product(design.inputs(), sample.truth.signal());
    let risk = monte_carlo.mean(2000, |rng| {
        let model = estimator.fit(&design, (&noiseless + gaussian(12, 24, rng)).as_ref())?;
        Ok(sample.truth.risk_per_output(model.coefficients())?)
    })?;
    let label = "the risk of fits to fresh noise against bias plus variance; n = 12, a random W";
    Ok(vec![Evidence::mean(label, split.bias + split.variance, risk)])
}

fn mallows(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (n, m, penalty, noise_variance) = (20, 40, 0.05, CONSTANTS.dof_weight / 2.0);
    let draw = Setting::paper(n, 1.0)?.draw(&mut monte_carlo.stream())?;
    let (design, ridge) = (&draw.design, Ridge::new(penalty));
    let cp = |y: MatRef<'_, f64>| mallows_cp(design, y, penalty, noise_variance);
    let mut criterion = Criterion::new(design, draw.y(), Regularization { penalty, ..CONSTANTS })?;
    let scaled = n as f64 * criterion.value(Mat::identity(2 * n, 2 * n).as_ref())?;
    let norm = n as f64 * penalty * draw.fit(&ridge)?.coefficients().squared_norm_l2() / m as f64;

    let noiseless = product(design.inputs(), draw.sample.truth.signal());
    let hat = product(design.inputs(), smoother(&ridge, design)?.as_ref());
    let missed = (&noiseless - product(hat.as_ref(), noiseless.as_ref())).squared_norm_l2();
    let new_error = missed / m as f64 + noise_variance * (hat.squared_norm_l2() + n as f64);
    let mean_cp = monte_carlo.mean(2000, |rng| {
        Ok(cp((&noiseless + gaussian(n, m, rng) * Scale(noise_variance.sqrt())).as_ref())?)
    })?;
    Ok(vec![
        Evidence::exact("n R(I) against Cp + nλ‖β̂‖²; n = 20", cp(draw.y())? + norm, scaled),
        Evidence::mean("Cp over fresh noise against the error on new outputs", new_error, mean_cp),
    ])
}

fn row_space(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (rng, mut evidence) = (&mut monte_carlo.stream(), Vec::new());
    for n in [10, 130] {
        let (draw, d) = (Setting::paper(n, 1.0)?.draw(rng)?, 2 * n);
        let mut criterion = Criterion::new(&draw.design, draw.y(), CONSTANTS)?;
        let mut w = Mat::identity(d, d);
        for _ in 0..3 {
            w -= criterion.value_and_gradient(w.as_ref())?.1 * Scale(0.1);
        }
        let dynamics = Langevin::new(0.1, f64::INFINITY, 3)?;
        let trained = draw.fit(&LangevinTrained {
            regularization: CONSTANTS,
            dynamics,
            ..LangevinTrained::PAPER
        })?;
        let moved = &w + draw.outside_the_row_space(rng)?;
        evidence.extend([
            Evidence::exact(
                format!("R by definition at W + A(I − VVᵀ) against R(W); n = {n}, d = {d}"),
                criterion.value(w.as_ref())?,
                by_definition(draw.design.inputs(), draw.y(), moved.as_ref()).0,
            ),
            Evidence::same_matrix(
                format!("eq. 2.1 after three steps on all of W against steps on WV; n = {n}"),
                trained.coefficients(),
                draw.fit(&TwoLayerRidge::new(w, CONSTANTS.penalty)?)?.coefficients(),
            ),
        ]);
    }
    Ok(evidence)
}

fn infimum(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut rng = monte_carlo.stream();
    let draw = Setting::paper(20, 1.0)?.draw(&mut rng)?;
    let infimum = Criterion::new(&draw.design, draw.y(), CONSTANTS)?.infimum()?;
    let (svd, x) = (draw.design.svd()?, draw.design.inputs());

    // W = t QᵀD⁻¹Vᵀ, with Q the leading eigenvectors of UᵀYYᵀU.
    let coordinates = product(draw.y().transpose(), svd.left.as_ref());
    let leading = symmetric_eigen(gram(coordinates.as_ref()).as_ref())?.vectors;
    let mut z = copy(leading.subcols(0, infimum.n_hidden).transpose());
    scale_columns(z.as_mut(), &svd.values.iter().map(|s| 1e4 / s).collect::<Vec<_>>());
    let diverging = product(z.as_ref(), svd.right.transpose());
    let limit = draw.fit(&ReducedRank::new(infimum.n_hidden))?;
    let near = draw.fit(&TwoLayerRidge::new(diverging.clone(), CONSTANTS.penalty)?)?;

    let dynamics = Langevin::new(0.5, 1e7, 3000)?;
    let training = LangevinTrained {
        regularization: CONSTANTS,
        dynamics,
        seed: rng.random(),
        ..LangevinTrained::PAPER
    };
    let remainder = "terms in nλ/t² = 6e-8";
    Ok(vec![
        Evidence::exact(
            "R by definition at a W of size t = 10000 against inf R; n = 20",
            infimum.value,
            by_definition(x, draw.y(), diverging.as_ref()).0,
        )
        .allowing(1e-6 * draw.y().squared_norm_l2() / 800.0, remainder),
        Evidence::same_matrix(
            "the coefficients of that W against reduced-rank least squares",
            limit.coefficients(),
            near.coefficients(),
        )
        .allowing(1e-6 * limit.coefficients().norm_max(), remainder),
        Evidence::exact(
            "the least R in 3000 Langevin steps against inf R",
            infimum.value,
            draw.train(training)?.1 + 1.0,
        )
        .at_least(),
    ])
}
