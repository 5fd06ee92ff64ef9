//! The null of `yᵀWy` over all orders of the rows of y, through its first three moments.
//!
//! W is the hat matrix less the multiple of the identity on the freed space that makes its trace
//! zero. Its rows sum to zero too, as do the entries of y, so the mean is zero, and the other moments
//! need only a few sums over W and the power sums of y.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    column, column_dots, column_squares, evenly, multiply_add, product, row_squares, scaled_rows,
    select_rows,
};

use super::directions::Directions;
use super::tails::pearson_tail;

/// The cubes of W's entries are summed over the pairs of at most so many rows.
const CUBED_ROWS: usize = 2048;

pub(super) struct Permutations {
    /// The P with `A = PPᵀ`.
    root: Mat<f64>,
    /// The multiple of the identity that W lacks.
    mean: f64,
    moments: Moments,
}

/// Sums over the entries of W.
#[derive(Debug, Clone, Copy)]
struct Sums {
    /// `tr W²` and `tr W³`.
    traces: [f64; 2],
    /// `Σ Wᵢᵢ²` and `Σ Wᵢᵢ³`.
    diagonal: [f64; 2],
    /// `Σ Wᵢⱼ³`.
    cubes: f64,
    /// `Σ Wᵢᵢ Wᵢⱼ²`.
    loop_and_pair: f64,
    /// `Σ Wᵢᵢ Wᵢⱼ Wⱼⱼ`.
    two_loops: f64,
}

/// For a y of norm one: the second moment as multiples of 1 and Σy⁴, and the third as multiples of
/// 1, (Σy³)², Σy⁴ and Σy⁶.
struct Moments {
    second: [f64; 4],
    third: [f64; 4],
}

impl Permutations {
    /// For directions that are freed of a level with this orthonormal basis.
    pub(super) fn new(directions: Directions, level: MatRef<'_, f64>) -> Self {
        let (n, shrinkages) = (level.nrows(), directions.shrinkages());
        let (dof, root) = ((n - level.ncols()) as f64, directions.into_root());
        let mean = shrinkages.iter().sum::<f64>() / dof;
        let trace = |power: i32| {
            let of_fit: f64 = shrinkages.iter().map(|value| (value - mean).powi(power)).sum();
            of_fit + (dof - shrinkages.len() as f64) * (-mean).powi(power)
        };
        // W = PPᵀ − mean·(I − QQᵀ), and W² = P diag(f − 2·mean) Pᵀ + mean²·(I − QQᵀ).
        let slack = Vec::from_iter(row_squares(level).into_iter().map(|leverage| 1.0 - leverage));
        let diagonal = Vec::from_iter(
            row_squares(root.as_ref()).iter().zip(&slack).map(|(a, slack)| a - mean * slack),
        );
        let gains = Vec::from_iter(shrinkages.iter().map(|value| value - 2.0 * mean));
        let of_square =
            column_dots(root.transpose(), scaled_rows(root.transpose(), &gains).as_ref());
        let powers = |power: i32| diagonal.iter().map(|entry| entry.powi(power)).sum::<f64>();
        let along = |basis: MatRef<'_, f64>| {
            (basis.transpose() * faer::ColRef::from_slice(&diagonal)).squared_norm_l2()
        };
        let sums = Sums {
            traces: [trace(2), trace(3)],
            diagonal: [powers(2), powers(3)],
            cubes: powers(3) + cubes_off_diagonal(&root, level, mean),
            loop_and_pair: (0..n)
                .map(|i| diagonal[i] * (of_square[i] + mean * mean * slack[i]))
                .sum(),
            two_loops: along(root.as_ref()) - mean * (powers(2) - along(level)),
        };
        // A permuted y is no longer free of the covariates, and spreads over n − 1 directions in
        // place of `dof`. These factors undo that, exactly so for normal errors.
        let factor = |order: usize| {
            (0..order).map(|k| ((n - 1 + 2 * k) as f64) / (dof + 2.0 * k as f64)).product::<f64>()
        };
        let [second, third] =
            [2, 3].map(|order| moment(&sums, n, order).map(|term| term * factor(order)));
        Self { root, mean, moments: Moments { second, third } }
    }

    /// For freed outputs with norms of one or zero.
    pub(super) fn p_values(&self, y: &Mat<f64>) -> Vec<f64> {
        let fitted = column_squares(product(self.root.transpose(), y.as_ref()).as_ref());
        let of_output = |(j, fitted): (usize, f64)| {
            let mut sums = [0.0; 3];
            for value in column(y, j) {
                let cube = value * value * value;
                sums = [sums[0] + cube, sums[1] + cube * value, sums[2] + cube * cube];
            }
            let terms = [1.0, sums[0] * sums[0], sums[1], sums[2]];
            let [variance, third] = [&self.moments.second, &self.moments.third]
                .map(|row| twolayer_linalg::dot(row, &terms));
            // Without any spread, every order of the rows gives the same statistic.
            if sums[1] == 0.0 || variance < 1e-18 {
                1.0
            } else {
                pearson_tail(fitted - self.mean, variance, third)
            }
        };
        fitted.into_iter().enumerate().map(of_output).collect()
    }
}

fn cubes_off_diagonal(root: &Mat<f64>, level: MatRef<'_, f64>, mean: f64) -> f64 {
    let (n, rows) = (root.nrows(), Vec::from_iter(evenly(root.nrows(), CUBED_ROWS)));
    let [root, level] = [root.as_ref(), level].map(|all| select_rows(all, &rows));
    let mut entries = product(root.as_ref(), root.transpose());
    multiply_add(entries.as_mut(), level.as_ref(), level.transpose(), mean);
    let below = (0..rows.len()).flat_map(|j| &column(&entries, j)[j + 1..]);
    let pairs = |count: usize| count as f64 * (count - 1) as f64;
    2.0 * below.map(|entry| entry.powi(3)).sum::<f64>() * pairs(n) / pairs(rows.len())
}

/// The mean of `(yᵀWy)^order` over all orders of n rows, as multiples of 1, (Σy³)², Σy⁴ and Σy⁶.
///
/// The power is a sum over 2·order indices. The terms in which just the same ones are equal share
/// a mean, and Möbius inversion over the partitions of the indices gives the sums over those terms.
fn moment(sums: &Sums, n: usize, order: usize) -> [f64; 4] {
    let (all, mut terms) = (partitions(2 * order), [0.0; 4]);
    for fine in all.iter().filter(|fine| n_parts(fine) <= n) {
        let (mut of_matrix, mut of_output) = (0.0, [0.0; 4]);
        for merger in partitions(n_parts(fine)) {
            let coarse = Vec::from_iter(fine.iter().map(|&part| merger[part]));
            let signed_factorial = |size: usize| (1..size).map(|k| -(k as f64)).product::<f64>();
            let mobius: f64 = sizes(&merger).into_iter().map(signed_factorial).product();
            // An index that occurs once sums to zero on either side.
            let sizes = sizes(&coarse);
            if !sizes.contains(&1) {
                of_matrix += mobius * sums.over(&coarse);
                of_output[[2, 3, 4, 6].partition_point(|size| Some(size) < sizes.iter().max())] +=
                    mobius;
            }
        }
        let arrangements: f64 = (0..n_parts(fine)).map(|k| (n - k) as f64).product();
        terms
            .iter_mut()
            .zip(of_output)
            .for_each(|(term, coefficient)| *term += of_matrix * coefficient / arrangements);
    }
    terms
}

impl Sums {
    /// The sum of a product of two or three entries, whose indices are equal as this partition says.
    fn over(&self, indices: &[usize]) -> f64 {
        let on_diagonal = indices.chunks(2).filter(|pair| pair[0] == pair[1]).count();
        match (indices.len() / 2, n_parts(indices), on_diagonal) {
            (order, 1, _) => self.diagonal[order - 2],
            (2, 2, 0) => self.traces[0],
            (3, 3, 0) => self.traces[1],
            (3, 2, 0) => self.cubes,
            (3, 2, 1) => self.loop_and_pair,
            (3, 2, 2) => self.two_loops,
            // The others have the trace as a factor.
            _ => 0.0,
        }
    }
}

/// All partitions of so many things, each as the number of every thing's part.
fn partitions(count: usize) -> Vec<Vec<usize>> {
    (0..count).fold(vec![Vec::new()], |shorter, _| {
        let longer = shorter.iter().flat_map(|known| {
            (0..=n_parts(known)).map(move |part| [known.as_slice(), &[part]].concat())
        });
        longer.collect()
    })
}

fn n_parts(partition: &[usize]) -> usize {
    partition.iter().max().map_or(0, |last| last + 1)
}

fn sizes(partition: &[usize]) -> Vec<usize> {
    (0..n_parts(partition))
        .map(|part| partition.iter().filter(|&&member| member == part).count())
        .collect()
}

#[cfg(test)]
mod tests {
    use twolayer_linalg::{gaussian, stream};
    use twolayer_spectral::Centred;

    use super::*;

    #[test]
    fn the_moments_are_those_of_all_orders_of_seven_rows() {
        const N: usize = 7;
        let x = Centred::new(gaussian(N, 2, &mut stream(0, 0)).as_ref()).values;
        let (hat, centring) =
            (&x * x.transpose(), Mat::from_fn(N, N, |i, j| f64::from(i == j) - 1.0 / N as f64));
        let trace = |matrix: &Mat<f64>| matrix.diagonal().column_vector().sum();
        let w = &hat - centring * faer::Scale(trace(&hat) / (N - 1) as f64);
        let total = |term: &dyn Fn(usize, usize) -> f64| Mat::from_fn(N, N, term).sum();
        let sums = Sums {
            traces: [trace(&(&w * &w)), trace(&(&w * &w * &w))],
            diagonal: [2, 3].map(|power| (0..N).map(|i| w[(i, i)].powi(power)).sum()),
            cubes: total(&|i, j| w[(i, j)].powi(3)),
            loop_and_pair: total(&|i, j| w[(i, i)] * w[(i, j)].powi(2)),
            two_loops: total(&|i, j| w[(i, i)] * w[(i, j)] * w[(j, j)]),
        };
        let y = [-3.0, -2.0, -2.0, -1.0, 0.0, 1.0, 7.0].map(|value| value / 68f64.sqrt());
        let power_sum = |power: i32| y.iter().map(|value| value.powi(power)).sum::<f64>();
        let statistics = Vec::from_iter((0..5040).map(|mut code| {
            let mut left = y.to_vec();
            let order = Vec::from_iter((1..=N).rev().map(|count| {
                let place = code % count;
                code /= count;
                left.remove(place)
            }));
            total(&|i, j| order[i] * w[(i, j)] * order[j])
        }));
        for order in [2, 3] {
            let expected =
                statistics.iter().map(|value| value.powi(order as i32)).sum::<f64>() / 5040.0;
            let found = twolayer_linalg::dot(
                &moment(&sums, N, order),
                &[1.0, power_sum(3).powi(2), power_sum(4), power_sum(6)],
            );
            assert!(
                (found / expected - 1.0).abs() < 1e-10,
                "order {order}: {found} for {expected}"
            );
        }
    }
}
