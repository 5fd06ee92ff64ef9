//! What Suzuki's criterion gives with a nonlinear layer after W.

use anyhow::Result;
use faer::{Mat, MatRef, Scale};
use twolayer_criterion::{Design, Kernel, KernelCriterion, Regularization};
use twolayer_linalg::{Stream, gaussian, product};

use super::literal::{inverse, plus_identity, slope, trace};
use crate::Standing::Holds;
use crate::hidden_directions::Draw;
use crate::{Claim, Evidence, MonteCarlo};

pub(super) const CLAIMS: &[Claim] = &[Claim {
    id: "suzuki/nonlinear-layer",
    place: "ours",
    statement: "With a kernel after W, descent on R finds hidden directions, but R − σ² no longer bounds the risk: with few samples it is far below.",
    standing: Holds,
    measure: |monte_carlo| {
        Ok([hidden_directions(monte_carlo)?, closed_forms(&mut monte_carlo.stream())?].concat())
    },
}];

const CONSTANTS: Regularization = Regularization { penalty: 0.03, dof_weight: 1.4 };

/// Kernel ridge's least objective, plus the price of its degrees of freedom.
fn by_definition(kernel: Kernel, hidden: Mat<f64>, y: MatRef<'_, f64>) -> f64 {
    let Regularization { penalty, dof_weight } = CONSTANTS;
    let (n, m) = (y.nrows() as f64, y.ncols() as f64);
    let matrix = Mat::from_fn(y.nrows(), y.nrows(), |i, j| match kernel {
        Kernel::Linear => hidden.row(i) * hidden.row(j).transpose(),
        _ => {
            let distance = (hidden.row(i) - hidden.row(j)).norm_l2();
            (1.0 + distance) / distance.exp()
        }
    });
    let resolvent = inverse(plus_identity(matrix.clone(), n * penalty));
    let duals = product(resolvent.as_ref(), y);
    let fitted = product(matrix.as_ref(), duals.as_ref());
    let norm = trace(product(duals.transpose(), fitted.as_ref()));
    let dof = trace(product(matrix.as_ref(), resolvent.as_ref()));
    ((y - fitted).squared_norm_l2() / n + penalty * norm) / m + dof_weight * dof / n
}

fn closed_forms(rng: &mut Stream) -> Result<Vec<Evidence>> {
    let (x, y, w) = (gaussian(9, 5, rng), gaussian(9, 3, rng), gaussian(4, 5, rng) * Scale(0.3));
    let (design, mut evidence) = (Design::new(x.as_ref())?, Vec::new());
    for kernel in [Kernel::Linear, Kernel::Matern] {
        let criterion = KernelCriterion::new(&design, y.as_ref(), kernel, CONSTANTS)?;
        let (value, gradient) = criterion.value_and_gradient(w.as_ref())?;
        let defined = |w: MatRef<'_, f64>| {
            by_definition(kernel, product(x.as_ref(), w.transpose()), y.as_ref())
        };
        let label = |what: &str| format!("{what} against `KernelCriterion`; {kernel:?} kernel");
        evidence.extend([
            Evidence::exact(label("R by its definition"), value, defined(w.as_ref())),
            slope(label("a difference of R"), defined, (&w, &gradient), rng),
        ]);
    }
    Ok(evidence)
}

fn hidden_directions(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    const STEPS: usize = 30;
    let means = monte_carlo.means(monte_carlo.effort(16, 64), |rng| {
        let (enough, few) = (Draw::new(120, 10, rng), Draw::new(50, 30, rng).train(STEPS)?);
        let gain = enough.train(STEPS)?.risk / enough.kernel_ridge_risk()?;
        Ok(vec![gain, few.criterion / few.risk])
    })?;
    let labels = [
        "the trained layer's risk ÷ the best kernel ridge's, at n = 120 and d = 10, against a half",
        "the trained layer's R − σ² ÷ its risk, at n = 50 and d = 30, against a half",
    ];
    let against_half = |(label, mean)| Evidence::mean(label, 0.5, mean).at_most();
    Ok(labels.into_iter().zip(means).map(against_half).collect())
}
