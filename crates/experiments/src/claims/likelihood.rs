//! Fukumizu on the squared loss of a network, and on its minimiser.

use anyhow::Result;
use faer::MatRef;
use rand::RngExt;
use twolayer_criterion::NetworkLoss;
use twolayer_data::Problem;
use twolayer_estimators::{
    DescentTrained, Design, Estimator, RankPath, ReducedRank, SteepestDescent,
};
use twolayer_linalg::{gaussian, gram, product, symmetric_eigen, zeros};

use super::literal::{inverse, slope, times};
use crate::Standing::Holds;
use crate::network::{shape, target};
use crate::{Claim, Evidence, MonteCarlo};

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "fukumizu/loss",
        place: "eq. 3",
        statement: "The squared loss and its gradient follow from XᵀX, XᵀY and ‖Y‖² alone.",
        standing: Holds,
        measure: loss,
    },
    Claim {
        id: "fukumizu/proposition-1",
        place: "Proposition 1, eq. 11",
        statement: "The maximum likelihood estimator is least squares projected on the top H eigenvectors of YᵀX(XᵀX)⁻¹XᵀY.",
        standing: Holds,
        measure: proposition_1,
    },
];

fn loss(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (n, rng, mut evidence) = (30, &mut monte_carlo.stream(), Vec::new());
    // The library multiplies the first two by hand, and the last with faer.
    for (l, m, h) in [(10, 2, 1), (11, 5, 3), (25, 4, 3)] {
        let (x, y, point) = (gaussian(n, l, rng), gaussian(n, m, rng), gaussian(l + m, h, rng));
        let over_rows = |point: MatRef<'_, f64>| {
            let (first, second) = point.split_at_row(l);
            (&y - times(&[x.as_ref(), first, second.transpose()])).squared_norm_l2()
                / (2 * n) as f64
        };
        let mut gradient = zeros(l + m, h);
        let value = NetworkLoss::new(&Design::new(x.as_ref())?, y.as_ref(), h)?
            .evaluate(point.as_ref(), gradient.as_mut())?;
        let label = |what: &str| format!("{what} against `NetworkLoss`; L = {l}, M = {m}, H = {h}");
        evidence.extend([
            Evidence::exact(label("the loss summed over rows"), value, over_rows(point.as_ref())),
            slope(label("a difference of that sum"), over_rows, (&point, &gradient), rng),
        ]);
    }
    Ok(evidence)
}

fn proposition_1(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (shape, mut rng) = (shape(200, 5, 4, 2), monte_carlo.stream());
    let sample = Problem::fukumizu(shape.n_samples, target(shape, 2, 1.0)?)?.sample(&mut rng)?;
    let (x, y) = (sample.x.as_ref(), sample.y.as_ref());
    let cross = product(x.transpose(), y);
    let least_squares = product(inverse(gram(x)).as_ref(), cross.as_ref());
    let vectors =
        symmetric_eigen(product(cross.transpose(), least_squares.as_ref()).as_ref())?.vectors;
    let leading = vectors.subcols(0, 2);
    let literal = times(&[least_squares.as_ref(), leading, leading.transpose()]);

    let design = Design::new(x)?;
    let descent = SteepestDescent::new(0.3, 20_000)?;
    let trained = DescentTrained {
        n_hidden: 2,
        descent,
        initial_range: 0.2,
        weight_decay: 0.0,
        seed: rng.random(),
    };
    let from_moments = RankPath::from_moments(gram(x).as_ref(), cross.as_ref())?.coefficients(2);
    let check = |name: &str, found: MatRef<'_, f64>| {
        let label = format!("{name} against eq. 11 by LU; L = 5, M = 4, H = 2");
        Evidence::same_matrix(label, literal.as_ref(), found)
    };
    Ok(vec![
        check("where steepest descent ends", trained.fit(&design, y)?.coefficients()),
        check("`ReducedRank`", ReducedRank::new(2).fit(&design, y)?.coefficients()),
        check("`RankPath`", from_moments.as_ref()),
    ])
}
