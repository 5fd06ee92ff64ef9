//! How many factors link the inputs and the outputs.

use faer::{Mat, MatRef};
use rand::seq::SliceRandom;
use twolayer_linalg::{
    column, column_mut, copy, dot, multiply_add, product, select_rows, stream, thin_svd, try_spread,
};

use super::directions::Directions;
use super::evenness::{have_heavy_tails, is_noise_even, kurtosis};
use super::patchy;
use super::tails::{chi_squared_tail, normal_tail};
use super::units::{Kind, Units};
use super::{NoTest, Tested, Tests};

/// The units are taken in so many parts, with at least so many in each.
const PARTS: usize = 5;
const LEAST_PER_PART: usize = 3;
/// Axes are sought among so many leading directions of either side.
const MOST_DIRECTIONS: usize = 512;
/// At most so many are tested on held-out rows, and one for so many of a part's degrees of freedom.
const MOST_FACTORS: usize = 64;
const DOF_PER_FACTOR: usize = 3;
/// The gaps in the outputs are taken to follow the inputs below this p-value.
const GAPS_LEVEL: f64 = 0.02;

/// The tests of "there are no factors", "there is only one", and so on.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RankTest {
    /// Their p-values. Each is at least the one before, since it counts only if that one passed.
    pub p_values: Vec<f64>,
    /// Whether there is one for each factor that could exist.
    pub is_complete: bool,
    /// How they were found, in plain words.
    pub method: &'static str,
}

impl RankTest {
    /// The number of factors that pass in turn, at this level.
    pub fn rank(&self, level: f64) -> usize {
        self.p_values.partition_point(|&p| p <= level)
    }
}

/// Where gaps follow the inputs, each output shows its effects through other rows, and one factor
/// looks like several. Only the first test can then use all cells.
pub(super) fn test(tests: &Tests<'_>, units: &Units) -> Tested<RankTest> {
    let whole = of_outputs(tests, units, &tests.all_outputs())?;
    if !tests.has_gaps || whole.p_values.len() < 2 {
        return Ok(whole);
    }
    let (level, features) = tests.covariates(units)?;
    let sides = patchy::inputs_and_gaps(tests, &level, &features)?;
    if held_out(&sides, level.unpenalised.basis(), units, tests.seed)?[0] > GAPS_LEVEL {
        return Ok(whole);
    }
    let (rows, outputs) = patchy::largest_complete_part(tests.y, &units.rows);
    let part = Units::new(tests, rows).and_then(|units| of_outputs(tests, &units, &outputs));
    let (first, later) = (whole.p_values[0], part.map_or(Vec::new(), |part| part.p_values));
    let later = later.into_iter().skip(1).map(|p| p.max(first));
    let p_values = Vec::from_iter([first].into_iter().chain(later));
    Ok(RankTest {
        is_complete: whole.is_complete && p_values.len() == whole.p_values.len(),
        p_values,
        method: "pairs of axes, tested on rows that they were not learned from; after the first, \
                 only in a part without gaps, since the gaps follow the inputs",
    })
}

fn of_outputs(tests: &Tests<'_>, units: &Units, outputs: &[usize]) -> Tested<RankTest> {
    let (level, features) = tests.covariates(units)?;
    let (x, y) =
        (Directions::of_features(&level, &features)?, Directions::of_outputs(&level, outputs)?);
    let most = x.rank().min(y.rank());
    let is_classical = units.kind == Kind::AlikeRows
        && !tests.has_gaps
        && x.are_few()
        && y.are_few()
        && !have_heavy_tails([&x.left, &y.left].map(kurtosis))
        && is_noise_even(&level, &x, tests.y.ncols())?;
    let (mut p_values, method) = match (is_classical, [x.into_root(), y.into_root()]) {
        _ if most == 0 => (Vec::new(), "nothing varies"),
        (true, [x, y]) => (
            bartlett(&x, &y, level.unpenalised.dof())?,
            "Bartlett's test of the canonical correlations",
        ),
        (false, sides) => (
            held_out(&sides, level.unpenalised.basis(), units, tests.seed)?,
            "pairs of axes, tested on rows that they were not learned from",
        ),
    };
    (1..p_values.len()).for_each(|k| p_values[k] = p_values[k].max(p_values[k - 1]));
    Ok(RankTest { is_complete: p_values.len() == most, p_values, method })
}

/// For orthonormal bases of both sides.
fn bartlett(x: &Mat<f64>, y: &Mat<f64>, dof: usize) -> Tested<Vec<f64>> {
    let correlations = thin_svd(product(x.transpose(), y.as_ref()).as_ref())?.values;
    let (d, m) = (x.ncols() as f64, y.ncols() as f64);
    let of_rank = |rank: usize| {
        let ln_ratio: f64 =
            correlations[rank..].iter().map(|r| -(1.0 - r * r).max(1e-300).ln()).sum();
        chi_squared_tail(
            (dof as f64 - (d + m + 1.0) / 2.0) * ln_ratio,
            (d - rank as f64) * (m - rank as f64),
        )
    };
    Ok((0..correlations.len()).map(of_rank).collect())
}

/// Each part of the units tests the axes that the parts before it show. Its evidence is then
/// independent of theirs, so the weighted sum over the parts is normal.
fn held_out(
    sides: &[Mat<f64>; 2],
    level: MatRef<'_, f64>,
    units: &Units,
    seed: u64,
) -> Tested<Vec<f64>> {
    let needed = PARTS * LEAST_PER_PART;
    let units = &if units.count() < needed { units.halved() } else { units.clone() };
    let count = units.count();
    if count < needed {
        let noun = match units.kind {
            Kind::Groups => "independent groups",
            Kind::Stretches => "independent stretches of rows",
            Kind::AlikeRows | Kind::Rows => "rows",
        };
        return Err(NoTest::TooFew { noun, found: count, needed });
    }
    let mut order = units.places.clone();
    if units.kind != Kind::Stretches {
        order.shuffle(&mut stream(seed, 0));
    }
    let sides = sides.each_ref().map(|side| side.subcols(0, side.ncols().min(MOST_DIRECTIONS)));
    let by_part = try_spread(PARTS - 1, |k| {
        let (earlier, tested) = order[..(k + 2) * count / PARTS].split_at((k + 1) * count / PARTS);
        let [training, test] =
            [earlier, tested].map(|some| Vec::from_iter(some.iter().flat_map(Clone::clone)));
        let (x, _) = freed(select_rows(sides[0], &training), level, &training)?;
        let axes =
            thin_svd(product(x.transpose(), select_rows(sides[1], &training).as_ref()).as_ref())?;
        let scores = |side: usize, axes: &Mat<f64>| {
            let leading = axes.subcols(0, axes.ncols().min(MOST_FACTORS));
            freed(product(select_rows(sides[side], &test).as_ref(), leading), level, &test)
        };
        let ((a, dof), (b, _)) = (scores(0, &axes.left)?, scores(1, &axes.right)?);
        let sizes = Vec::from_iter(tested.iter().map(ExactSizeIterator::len));
        Tested::Ok(((training.len() as f64 * dof as f64).sqrt(), evidence([a, b], dof, &sizes)))
    })?;
    let tested = by_part.iter().map(|part| part.1.len()).min().unwrap_or(0);
    if tested == 0 {
        return Err(NoTest::TooLittleLeft { held: level.ncols(), rows: level.nrows() });
    }
    let norm = by_part.iter().map(|part| part.0 * part.0).sum::<f64>().sqrt();
    Ok((0..tested)
        .map(|k| normal_tail(by_part.iter().map(|(weight, z)| weight * z[k]).sum::<f64>() / norm))
        .collect())
}

/// Columns of some rows, freed of the level within those rows alone; and their degrees of freedom.
fn freed(
    mut columns: Mat<f64>,
    level: MatRef<'_, f64>,
    rows: &[usize],
) -> Tested<(Mat<f64>, usize)> {
    let svd = thin_svd(select_rows(level, rows).as_ref())?;
    let basis = svd.left.subcols(0, svd.values.partition_point(|&value| value > 1e-9));
    let along = product(basis.transpose(), columns.as_ref());
    multiply_add(columns.as_mut(), basis, along.as_ref(), -1.0);
    Ok((columns, rows.len() - basis.ncols()))
}

/// For each pair of scores: their covariance given the earlier pairs, over its standard error among
/// units of these sizes.
///
/// "Given" is Gaussian elimination on the matrix of covariances. If that has the rank k, its next
/// pivot is zero, however far the first k axes are from the true ones.
fn evidence([mut a, mut b]: [Mat<f64>; 2], dof: usize, sizes: &[usize]) -> Vec<f64> {
    let (count, mut z) = (a.ncols().min(dof / DOF_PER_FACTOR), Vec::new());
    for k in 0..count {
        let (first, second) = (copy(a.subcols(k, 1)), copy(b.subcols(k, 1)));
        let (first, second) = (column(&first, 0), column(&second, 0));
        let mut products = first.iter().zip(second).map(|(a, b)| a * b);
        let sums =
            Vec::from_iter(sizes.iter().map(|&size| products.by_ref().take(size).sum::<f64>()));
        let (pivot, scatter) = (sums.iter().sum::<f64>(), dot(&sums, &sums).sqrt());
        // Scores have norms below one, so a smaller scatter is rounding.
        if scatter < 1e-12 || pivot == 0.0 {
            z.resize(count, 0.0);
            break;
        }
        let left =
            (dof - k) as f64 / first.len() as f64 * (sums.len() - 1) as f64 / sums.len() as f64;
        z.push(pivot / scatter * left.sqrt());
        for (scores, pivot_scores, other) in [(&mut a, first, second), (&mut b, second, first)] {
            for later in k + 1..count {
                let slope = dot(column(scores, later), other) / pivot;
                column_mut(scores, later)
                    .iter_mut()
                    .zip(pivot_scores)
                    .for_each(|(score, pivot_scores)| *score -= slope * pivot_scores);
            }
        }
    }
    z
}
