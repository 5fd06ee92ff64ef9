//! The SVD of a design, by the fastest route that keeps its accuracy, cut at its numerical rank.

use faer::{ColRef, Mat, MatRef};
use twolayer_linalg::{
    LinalgError, Qr, Svd, column_norms, copy, gram, multiply_add, product, reciprocals,
    scale_columns, scale_rows, scaled_columns, symmetric_eigen, thin_svd,
};

/// A Gram matrix squares the condition number. Up to this one, ten digits survive.
const MAX_GRAM_CONDITION: f64 = 1e6;
/// Below this size the direct SVD costs next to nothing.
const MIN_GRAM_SIZE: usize = 100;
/// One SVD is trusted for singular values down to this fraction of its largest.
const LEVEL_SPAN: f64 = 1e-4;

/// The SVD of a matrix whose rank is at most `rank`.
pub(crate) fn decompose(
    x: MatRef<'_, f64>,
    rank: usize,
    rounding: &Rounding,
) -> Result<Svd, LinalgError> {
    let mut svd = by_best_route(x, rank, rounding)?;
    // Rounding decides the signs, and seeded noise in these coordinates would follow them.
    let sign = |v: ColRef<'_, f64>| if v.max() >= v.min().map(f64::abs) { 1.0 } else { -1.0 };
    let signs: Vec<f64> = svd.right.col_iter().map(sign).collect();
    scale_columns(svd.left.as_mut(), &signs);
    scale_columns(svd.right.as_mut(), &signs);
    Ok(svd)
}

fn by_best_route(x: MatRef<'_, f64>, rank: usize, rounding: &Rounding) -> Result<Svd, LinalgError> {
    let graded = rounding.smallest_norm < LEVEL_SPAN * rounding.largest_norm;
    if rank >= MIN_GRAM_SIZE
        && let Some(svd) = through_gram(x, rank)?
    {
        return Ok(rounding.truncate(svd, rank, 0.0));
    }
    if !graded {
        let svd = thin_svd(x)?;
        let floor = rounding.relative * svd.values[0];
        return Ok(rounding.truncate(svd, rank, floor));
    }
    if x.nrows() <= x.ncols() {
        return by_levels(x, rank, rounding);
    }
    // Householder QR is blind to the scale of each column, so R keeps what X knows.
    let qr = Qr::new(copy(x));
    let small = by_levels(qr.r().as_ref(), rank, rounding)?;
    Ok(Svd { left: qr.apply_q(small.left.as_ref()), ..small })
}

/// The SVD from the eigenvectors of the smaller Gram matrix, if that is well conditioned.
fn through_gram(x: MatRef<'_, f64>, rank: usize) -> Result<Option<Svd>, LinalgError> {
    let wide = x.ncols() >= x.nrows();
    let tall = if wide { x.transpose() } else { x };
    let eigen = symmetric_eigen(gram(tall).as_ref())?;
    if eigen.values[rank - 1] * MAX_GRAM_CONDITION <= eigen.values[0] {
        return Ok(None);
    }
    let values: Vec<f64> = eigen.values[..rank].iter().map(|value| value.sqrt()).collect();
    let short = copy(eigen.vectors.subcols(0, rank));
    let long = product(tall, scaled_columns(short.as_ref(), &reciprocals(&values)).as_ref());
    let (left, right) = if wide { (short, long) } else { (long, short) };
    Ok(Some(Svd { left, values, right }))
}

/// The SVD of a matrix whose columns are in very different units.
///
/// An SVD is accurate only relative to its largest singular value. So the leading directions are
/// projected out from both sides, which removes the large columns together with their rounding
/// errors, and what is left is decomposed again.
fn by_levels(x: MatRef<'_, f64>, rank: usize, rounding: &Rounding) -> Result<Svd, LinalgError> {
    let empty = |rows| Mat::zeros(rows, 0);
    let mut found = Svd { left: empty(x.nrows()), values: Vec::new(), right: empty(x.ncols()) };
    let mut rest = copy(x);
    while found.values.len() < rank {
        let level = thin_svd(rest.as_ref())?;
        let top = level.values[0];
        if top <= rounding.relative * rounding.smallest_norm {
            break;
        }
        let count = level.values.iter().take_while(|&&s| s > LEVEL_SPAN * top).count();
        let (left, right) = (level.left.subcols(0, count), level.right.subcols(0, count));
        let earlier = (found.left.as_ref(), found.right.as_ref());
        for (left, right) in [(left, right), earlier, (left, right), earlier] {
            let along_left = product(left.transpose(), rest.as_ref());
            multiply_add(rest.as_mut(), left, along_left.as_ref(), -1.0);
            let along_right = product(rest.as_ref(), right);
            multiply_add(rest.as_mut(), along_right.as_ref(), right.transpose(), -1.0);
        }
        let mut leading =
            Svd { left: copy(left), values: level.values[..count].to_vec(), right: copy(right) };
        decouple(x, &found, &mut leading.right);
        let kept = rounding.truncate(leading, rank - found.values.len(), 0.0);
        append(&mut found, &kept);
    }
    Ok(found)
}

/// Corrects new right vectors v so that Xv has nothing along the left vectors already found. An
/// error of one rounding in v would otherwise be multiplied by the largest column.
fn decouple(x: MatRef<'_, f64>, found: &Svd, right: &mut Mat<f64>) {
    let inverses = reciprocals(&found.values);
    for _ in 0..2 {
        let mut leak = product(found.left.transpose(), product(x, right.as_ref()).as_ref());
        scale_rows(leak.as_mut(), &inverses);
        multiply_add(right.as_mut(), found.right.as_ref(), leak.as_ref(), -1.0);
    }
}

fn append(found: &mut Svd, more: &Svd) {
    let start = found.values.len();
    for (all, new) in [(&mut found.left, &more.left), (&mut found.right, &more.right)] {
        all.resize_with(all.nrows(), start + new.ncols(), |i, j| new[(i, j - start)]);
    }
    found.values.extend(&more.values);
}

/// How much rounding error each column of a design carries.
#[derive(Debug)]
pub(crate) struct Rounding {
    /// The error of a decomposition relative to the norm of its input.
    relative: f64,
    /// Absolute error of each column: from decomposing it, and from storing it with its mean.
    by_column: Vec<f64>,
    pub(crate) norms: Vec<f64>,
    smallest_norm: f64,
    largest_norm: f64,
}

impl Rounding {
    /// `removed(j)` is the norm of what was subtracted from column j.
    pub(crate) fn new(
        x: MatRef<'_, f64>,
        n_samples: usize,
        removed: impl Fn(usize) -> f64,
    ) -> Self {
        let relative = f64::EPSILON * n_samples.max(x.ncols()) as f64;
        let norms = column_norms(x);
        let error = |(j, &norm): (usize, &f64)| {
            relative * norm + f64::EPSILON * (norm * norm + removed(j).powi(2)).sqrt()
        };
        let varying = || norms.iter().copied().filter(|&norm| norm > 0.0);
        Self {
            relative,
            by_column: norms.iter().enumerate().map(error).collect(),
            smallest_norm: varying().fold(f64::INFINITY, f64::min),
            largest_norm: varying().fold(0.0, f64::max),
            norms,
        }
    }

    /// Keeps up to `limit` directions v whose singular value exceeds `floor + Σₖ |vₖ| errorₖ`.
    fn truncate(&self, svd: Svd, limit: usize, floor: f64) -> Svd {
        let error_along = |j| -> f64 {
            svd.right.col(j).iter().zip(&self.by_column).map(|(v, error)| v.abs() * error).sum()
        };
        let kept: Vec<usize> = (0..svd.values.len())
            .filter(|&j| svd.values[j] > floor + error_along(j))
            .take(limit)
            .collect();
        let Svd { mut left, values, mut right } = svd;
        for vectors in [&mut left, &mut right] {
            for (to, &from) in kept.iter().enumerate().filter(|(to, from)| to != *from) {
                let (mut target, source) = vectors.two_cols_mut(to, from);
                target.copy_from(source);
            }
            vectors.truncate(vectors.nrows(), kept.len());
        }
        Svd { left, values: kept.iter().map(|&j| values[j]).collect(), right }
    }
}
