//! Fukumizu on identifiability: the Fisher information, and the reduced model.

use anyhow::Result;
use faer::{Mat, MatRef, Scale, mat};
use twolayer_linalg::{Stream, gaussian, gram, product, random_orthogonal, symmetric_eigenvalues};
use twolayer_theory::fukumizu::{fisher_information, reduced_fisher_information, to_reduced_model};

use super::Claim;
use super::Standing::{Holds, Refuted};
use crate::{Evidence, MonteCarlo};

/// L, M and H.
const SIZES: (usize, usize, usize) = (5, 4, 2);

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "fukumizu/fisher",
        place: "eq. 7",
        statement: "The Fisher information of the full model is the covariance of its score.",
        standing: Holds,
        measure: |monte_carlo| score_variance(monte_carlo, false),
    },
    Claim {
        id: "fukumizu/fisher-reduced",
        place: "eq. 7",
        statement: "The same for the reduced model, whose B starts with the identity.",
        standing: Holds,
        measure: |monte_carlo| score_variance(monte_carlo, true),
    },
    Claim {
        id: "fukumizu/fisher-rank",
        place: "after eq. 7",
        statement: "The full model's is always singular. With a and b the ranks of A and B, its rank is Ma + Lb − ab.",
        standing: Holds,
        measure: full_ranks,
    },
    Claim {
        id: "fukumizu/fisher-reduced-rank",
        place: "after eq. 7",
        statement: "The reduced model's has rank HL + (M − H)a. For H < M it is regular just when A has full rank.",
        standing: Holds,
        measure: |monte_carlo| {
            let ((l, m, h), mut rng) = (SIZES, monte_carlo.stream());
            let check = |a: usize| {
                let found = reduced_rank_of(l, m, h, a, &mut rng)?;
                Ok(Evidence::exact(format!("rank at a = {a}"), (h * l + (m - h) * a) as f64, found))
            };
            (0..=h).map(check).collect()
        },
    },
    Claim {
        id: "fukumizu/regular-only-at-full-rank",
        place: "after eq. 7",
        statement: "The reduced model is regular only at full rank. At H = M it is regular for every A.",
        standing: Refuted,
        measure: |monte_carlo| {
            let found = reduced_rank_of(5, 3, 3, 1, &mut monte_carlo.stream())?;
            Ok(vec![
                Evidence::exact("rank among 15 parameters, a = 1, H = M = 3", 14.0, found)
                    .at_most(),
            ])
        },
    },
    Claim {
        id: "fukumizu/conversion",
        place: "the reduced model",
        statement: "A map whose first H rows span the others can be written in the reduced model.",
        standing: Holds,
        measure: |monte_carlo| {
            let ((l, m, h), mut rng) = (SIZES, monte_carlo.stream());
            let map = product(gaussian(m, h, &mut rng).as_ref(), gaussian(h, l, &mut rng).as_ref());
            let (a, free_rows) = to_reduced_model(map.as_ref(), h)?;
            let rebuilt = product(under_identity(free_rows.as_ref(), 1.0).as_ref(), a.as_ref());
            Ok(vec![Evidence::same_matrix("BA", map.as_ref(), rebuilt.as_ref())])
        },
    },
    Claim {
        id: "fukumizu/conversion-always",
        place: "the reduced model",
        statement: "Every network can be converted. B = (0, 1)ᵀ cannot, unless the outputs are reordered.",
        standing: Refuted,
        measure: |_| {
            let converted = to_reduced_model(mat![[0.0, 0.0], [1.0, 2.0]].as_ref(), 1).is_ok();
            Ok(vec![Evidence::exact("converted, as 0 or 1", 1.0, f64::from(converted))])
        },
    },
];

/// The rows below `corner` times the identity.
fn under_identity(rows: MatRef<'_, f64>, corner: f64) -> Mat<f64> {
    let h = rows.ncols();
    let entry = |i: usize, j| if i < h { corner * f64::from(i == j) } else { rows[(i - h, j)] };
    Mat::from_fn(h + rows.nrows(), h, entry)
}

/// Compares vᵀFv with the mean square of the log-likelihood's derivative along a random v.
fn score_variance(monte_carlo: &MonteCarlo, reduced: bool) -> Result<Vec<Evidence>> {
    let ((l, m, h), noise_variance, mut rng) = (SIZES, 0.25_f64, monte_carlo.stream());
    let mut draw = |rows, columns| gaussian(rows, columns, &mut rng);
    let (root, a, free_rows) = (draw(l, l), draw(h, l), draw(if reduced { m - h } else { m }, h));
    let whole = |rows: &Mat<f64>, corner| {
        if reduced { under_identity(rows.as_ref(), corner) } else { rows.clone() }
    };
    let formula = if reduced { reduced_fisher_information } else { fisher_information };
    let information =
        formula(a.as_ref(), free_rows.as_ref(), gram(root.transpose()).as_ref(), noise_variance)?;
    let b = whole(&free_rows, 1.0);
    let check = |number: usize| {
        let (along_a, along_rows) = (draw(h, l), draw(free_rows.nrows(), h));
        let rows = along_a.row_iter().chain(along_rows.row_iter());
        let v: Vec<f64> = rows.flat_map(|row| row.iter().copied()).collect();
        let v = MatRef::from_column_major_slice(&v, v.len(), 1);
        let predicted = product(v.transpose(), product(information.as_ref(), v).as_ref())[(0, 0)];
        let map = |t: f64| {
            let (b, a) = (&b + whole(&along_rows, 0.0) * Scale(t), &a + &along_a * Scale(t));
            product(b.as_ref(), a.as_ref())
        };
        let maps = [0.0, 1e-5, -1e-5].map(map);
        let observed = monte_carlo.mean(monte_carlo.effort(20_000, 100_000), |rng| {
            let x = product(root.as_ref(), gaussian(l, 1, rng).as_ref());
            let [mean, ahead, behind] =
                maps.each_ref().map(|map| product(map.as_ref(), x.as_ref()));
            let y = mean + gaussian(m, 1, rng) * Scale(noise_variance.sqrt());
            let gain = (&y - behind).squared_norm_l2() - (&y - ahead).squared_norm_l2();
            Ok((gain / (2.0 * noise_variance) / 2e-5).powi(2))
        })?;
        Ok(Evidence::mean(format!("direction {number}"), predicted, observed))
    };
    (1..=3).map(check).collect()
}

/// A matrix with `rank` singular values of one, so that numerical ranks are never in doubt.
fn of_rank(rows: usize, columns: usize, rank: usize, rng: &mut Stream) -> Mat<f64> {
    let (left, right) = (random_orthogonal(rows, rng), random_orthogonal(columns, rng));
    product(left.subcols(0, rank), right.subrows(0, rank))
}

fn numerical_rank(matrix: Mat<f64>) -> Result<f64> {
    Ok(symmetric_eigenvalues(matrix.as_ref())?.iter().filter(|&&value| value > 1e-9).count() as f64)
}

fn full_ranks(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let ((l, m, h), mut rng) = (SIZES, monte_carlo.stream());
    let check = |(a, b): (usize, usize)| {
        let (first, second) = (of_rank(h, l, a, &mut rng), of_rank(m, h, b, &mut rng));
        let information =
            fisher_information(first.as_ref(), second.as_ref(), Mat::identity(l, l).as_ref(), 1.0)?;
        let label = format!("rank among {} parameters, a = {a}, b = {b}", h * (l + m));
        Ok(Evidence::exact(label, (m * a + l * b - a * b) as f64, numerical_rank(information)?))
    };
    [(2, 2), (2, 1), (1, 2), (1, 1), (0, 2), (1, 0)].into_iter().map(check).collect()
}

fn reduced_rank_of(l: usize, m: usize, h: usize, rank: usize, rng: &mut Stream) -> Result<f64> {
    let (a, free_rows) = (of_rank(h, l, rank, rng), gaussian(m - h, h, rng));
    let identity = Mat::identity(l, l);
    numerical_rank(reduced_fisher_information(
        a.as_ref(),
        free_rows.as_ref(),
        identity.as_ref(),
        1.0,
    )?)
}
