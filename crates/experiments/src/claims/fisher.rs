//! Fukumizu on identifiability: the Fisher information, and the reduced model.

use anyhow::Result;
use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{Stream, gaussian, gram, product, random_orthogonal, symmetric_eigenvalues};
use twolayer_theory::TheoryError;
use twolayer_theory::fukumizu::{
    Shape, fisher_information, reduced_fisher_information, to_reduced_model,
};

use super::literal::{times, trace};
use crate::Standing::{Caveat, Holds};
use crate::{Claim, Evidence, MonteCarlo, Relation};

/// L, M and H.
const SIZES: (usize, usize, usize) = (6, 5, 3);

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
        statement: "The Fisher information of the reduced model, whose B starts with the identity, is the covariance of its score.",
        standing: Holds,
        measure: |monte_carlo| score_variance(monte_carlo, true),
    },
    Claim {
        id: "fukumizu/fisher-rank",
        place: "after eq. 7",
        statement: "The full model's information is always singular. With a and b the ranks of A and B, its rank is Ma + Lb − ab.",
        standing: Holds,
        measure: full_ranks,
    },
    Claim {
        id: "fukumizu/fisher-reduced-rank",
        place: "after eq. 7",
        statement: "The reduced model's information has rank HL + (M − H)a. For H < M it is regular just when A has full rank.",
        standing: Holds,
        measure: |monte_carlo| {
            let ((l, m, h), mut rng) = (SIZES, monte_carlo.stream());
            let check = |a: usize| {
                let found = reduced_rank_of(l, m, h, a, &mut rng)?;
                let label = format!("the numerical rank against HL + (M − H)a; a = {a}, H = {h}");
                Ok(Evidence::exact(label, (h * l + (m - h) * a) as f64, found))
            };
            (0..=h).map(check).collect()
        },
    },
    Claim {
        id: "fukumizu/regular-only-at-full-rank",
        place: "after eq. 7",
        statement: "The reduced model is regular only at full rank, unless H = M: then it is regular for every A.",
        standing: Caveat("at H = M the reduced model is always regular"),
        measure: |monte_carlo| {
            let found = reduced_rank_of(5, 3, 3, 1, &mut monte_carlo.stream())?;
            let label = "the numerical rank among 15 parameters; a = 1, H = M = 3";
            Ok(Evidence::exact(label, 15.0, found).against_reading(Relation::AtMost, 14.0))
        },
    },
    Claim {
        id: "fukumizu/conversion",
        place: "the reduced model",
        statement: "A map whose first H rows span the others can be written in the reduced model.",
        standing: Holds,
        measure: |monte_carlo| {
            let ((l, m, h), mut rng) = (SIZES, monte_carlo.stream());
            let check = |(rank, size): (usize, f64)| {
                let (left, right) = (gaussian(m, rank, &mut rng), gaussian(rank, l, &mut rng));
                let map = product(left.as_ref(), right.as_ref()) * Scale(size);
                let label = format!(
                    "BA after conversion against before; rank {rank}, H = {h}, entries near {size:e}"
                );
                Ok(Evidence::same_matrix(label, map.as_ref(), converted(map.as_ref(), h)?.as_ref()))
            };
            [(h, 1.0), (1, 1e12), (2, 1e-12)].into_iter().map(check).collect()
        },
    },
    Claim {
        id: "fukumizu/conversion-always",
        place: "the reduced model",
        statement: "Every network can be converted, but some, such as B = (0, 1)ᵀ, only after the outputs are reordered.",
        standing: Caveat("conversion can need the outputs reordered"),
        measure: small_networks,
    },
];

/// The map of the reduced model that the library converts this one to.
fn converted(map: MatRef<'_, f64>, n_hidden: usize) -> Result<Mat<f64>, TheoryError> {
    let (a, free_rows) = to_reduced_model(map, n_hidden)?;
    Ok(product(under_identity(free_rows.as_ref(), 1.0).as_ref(), a.as_ref()))
}

/// Every network with L = M = 2, H = 1 and weights of −1, 0 or 1. The reduced model makes the
/// second row of the map a multiple of the first, so a search over the multiples decides each.
fn small_networks(_: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (mut by_search, mut by_library) = (0.0, 0.0);
    for code in 0..81 {
        let weight = |place: usize| (code / 3_usize.pow(place as u32) % 3) as f64 - 1.0;
        let map = Mat::from_fn(2, 2, |i, j| weight(i) * weight(2 + j));
        let fits = |&by: &f64| (0..2).all(|j| map[(1, j)] == by * map[(0, j)]);
        by_search += f64::from([-1.0, 0.0, 1.0].iter().any(fits));
        by_library += f64::from(converted(map.as_ref(), 1).is_ok());
    }
    let label = "how many of the 81 networks with weights −1, 0 or 1 convert, by search";
    Ok(Evidence::exact(label, by_library, by_search).against_reading(Relation::Equal, 81.0))
}

/// The rank of the Fisher information at a target of rank H.
pub(super) fn identified_parameters(shape: Shape, rng: &mut Stream) -> Result<usize> {
    let Shape { n_features: l, n_outputs: m, n_hidden: h, .. } = shape;
    let (a, b, white) = (of_rank(h, l, h, rng), of_rank(m, h, h, rng), Mat::identity(l, l));
    Ok(numerical_rank(fisher_information(a.as_ref(), b.as_ref(), white.as_ref(), 1.0)?)? as usize)
}

/// The rows below `corner` times the identity.
fn under_identity(rows: MatRef<'_, f64>, corner: f64) -> Mat<f64> {
    let h = rows.ncols();
    let entry = |i: usize, j| if i < h { corner * f64::from(i == j) } else { rows[(i - h, j)] };
    Mat::from_fn(h + rows.nrows(), h, entry)
}

/// Compares vᵀFv, along a random v, with eq. 7 and with the mean square of the log-likelihood's
/// derivative.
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
    let (along_a, along_rows) = (draw(h, l), draw(free_rows.nrows(), h));
    let rows = along_a.row_iter().chain(along_rows.row_iter());
    let v: Vec<f64> = rows.flat_map(|row| row.iter().copied()).collect();
    let v = MatRef::from_column_major_slice(&v, v.len(), 1);
    let predicted = times(&[v.transpose(), information.as_ref(), v])[(0, 0)];
    let map = |t: f64| {
        let (b, a) = (&b + whole(&along_rows, 0.0) * Scale(t), &a + &along_a * Scale(t));
        product(b.as_ref(), a.as_ref())
    };
    // The map is quadratic in t, so a central difference is its derivative.
    let moved = product((map(0.5) - map(-0.5)).as_ref(), root.as_ref());
    let maps = [0.0, 1e-5, -1e-5].map(map);
    let observed = monte_carlo.mean(monte_carlo.effort(40_000, 200_000), |rng| {
        let x = product(root.as_ref(), gaussian(l, 1, rng).as_ref());
        let [mean, ahead, behind] = maps.each_ref().map(|map| product(map.as_ref(), x.as_ref()));
        let y = mean + gaussian(m, 1, rng) * Scale(noise_variance.sqrt());
        let gain = (&y - behind).squared_norm_l2() - (&y - ahead).squared_norm_l2();
        Ok((gain / (2.0 * noise_variance) / 2e-5).powi(2))
    })?;
    let label = |what| format!("{what} against vᵀFv, for a random direction v");
    let by_equation = trace(gram(moved.as_ref())) / noise_variance;
    Ok(vec![
        Evidence::exact(label("eq. 7 by differences of the map"), predicted, by_equation),
        Evidence::mean(label("the simulated variance of the score"), predicted, observed),
    ])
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
        let label = format!(
            "the numerical rank against Ma + Lb − ab; {} parameters, a = {a}, b = {b}",
            h * (l + m)
        );
        Ok(Evidence::exact(label, (m * a + l * b - a * b) as f64, numerical_rank(information)?))
    };
    [(3, 3), (2, 1), (1, 3), (0, 2), (1, 0)].into_iter().map(check).collect()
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
