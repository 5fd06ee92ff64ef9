//! Regression on a few scores XR: reduced-rank ridge, PLS and principal components. Each finds its
//! own rotations R, and the coefficients of any outputs are then `R(XR)ᵀY`.

use faer::{Mat, MatRef};
use twolayer_estimators::FitError;
use twolayer_linalg::{
    column, column_dots, copy, gram, product, reciprocals, scale_columns, scale_rows,
    scaled_columns, scaled_rows, symmetric_eigen, thin_svd,
};
use twolayer_spectral::{Frame, LEAST_EIGENVALUE, System};

use super::pls::{Components, Normal};
use super::prepared::Prepared;
use crate::error::Result;
use crate::work::once;

/// A way to find the rotations.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Latent {
    ReducedRank,
    Pls,
    Pcr,
}

/// The first components of one kind in one fold.
pub(crate) struct Factors<'p, 'a> {
    prepared: &'p Prepared<'a>,
    /// What the solutions belong to, unless it is the fold's spectrum.
    frame: Option<&'p Frame>,
    /// The solution of the normal equations that gives each one's scores.
    solutions: Mat<f64>,
    /// What each adds to each pooled output.
    loadings: Mat<f64>,
}

impl Latent {
    /// Whether it can do without the fold's spectrum, which it uses only if that is at hand or needed for its digits.
    fn works_on_moments(self, prepared: &Prepared<'_>) -> bool {
        self == Self::Pls
            && prepared.known_spectrum().is_none()
            && !prepared.is_cheap()
            && !prepared.fold.study.has_gaps
    }

    /// The most components that a fold admits at a total penalty.
    pub(crate) fn greatest_rank(
        self,
        prepared: &Prepared<'_>,
        total_penalty: f64,
    ) -> Result<usize> {
        if self.works_on_moments(prepared) {
            return Ok(prepared.greatest_rank());
        }
        let (values, n) = (
            &prepared.spectrum()?.reduced().diagonal,
            prepared.fold.sample.unpenalised().n_samples() as f64,
        );
        match values.last() {
            Some(least) if least + total_penalty <= 0.0 => {
                Err(FitError::InadmissiblePenalty { penalty: total_penalty / n, bound: -least / n }
                    .into())
            }
            _ if self == Self::ReducedRank => Ok(values.len().min(prepared.fold.study.n_outputs())),
            _ => Ok(values.len()),
        }
    }

    /// So many components, or as many as exist.
    pub(crate) fn factors<'p, 'a>(
        self,
        prepared: &'p Prepared<'a>,
        count: usize,
        total_penalty: f64,
    ) -> Result<Factors<'p, 'a>> {
        prepared.fold.study.watch.check()?;
        if self == Self::Pls {
            let Components { asked, solutions, loadings, frame } =
                once(&prepared.pls, || self.pls(prepared, count))?;
            debug_assert!(count <= *asked, "a search asks for the most components first");
            let count = count.min(solutions.ncols());
            return Ok(Factors {
                prepared,
                frame: frame.as_ref(),
                solutions: copy(solutions.subcols(0, count)),
                loadings: copy(loadings.subrows(0, count)),
            });
        }
        let count = count.min(self.greatest_rank(prepared, total_penalty)?);
        let (spectrum, coordinates) = (prepared.spectrum()?, prepared.coordinates()?);
        let gains = reciprocals(&Vec::from_iter(
            spectrum.reduced().diagonal.iter().map(|value| (value + total_penalty).sqrt()),
        ));
        let fitted = scaled_rows(coordinates.as_ref(), &gains);
        // The objective is ‖fitted − (D² + nλ)^½ VᵀB‖² plus a constant, so Eckart–Young applies.
        let (mut solutions, loadings) = match self {
            Self::ReducedRank if count > 0 => {
                let directions = left_vectors(fitted.as_ref(), count, spectrum.is_exact())?;
                let loadings = product(directions.transpose(), fitted.as_ref());
                (directions, loadings)
            }
            _ => (Mat::identity(gains.len(), count), copy(fitted.subrows(0, count))),
        };
        scale_rows(solutions.as_mut(), &gains);
        Ok(Factors { prepared, frame: None, solutions, loadings })
    }

    fn pls(self, prepared: &Prepared<'_>, count: usize) -> Result<Components> {
        if !self.works_on_moments(prepared) {
            let reduced = prepared.spectrum()?.reduced();
            return Normal { times: &|columns| reduced.times(columns), is_dual: false, floor: 0.0 }
                .components(prepared.coordinates()?, count);
        }
        let system = prepared.fold.sample.system(&prepared.layer);
        let (floor, System { mut matrix, frame }) =
            (1e-3 * LEAST_EIGENVALUE * system.trace(), system);
        twolayer_linalg::mirror_lower(matrix.as_mut());
        let normal = Normal {
            times: &|columns| product(matrix.as_ref(), columns.as_ref()),
            is_dual: frame.units().is_none(),
            floor,
        };
        let components = normal.components(&frame.right(&prepared.pooled()?.outputs), count)?;
        // Components that the Gram matrix has lost may be real ones.
        if components.solutions.ncols() < count.min(prepared.greatest_rank())
            && prepared.spectrum()?.is_exact()
        {
            return self.pls(prepared, count);
        }
        Ok(Components { frame: Some(frame), ..components })
    }
}

/// At most so many leading left singular vectors.
fn left_vectors(matrix: MatRef<'_, f64>, count: usize, needs_all_digits: bool) -> Result<Mat<f64>> {
    let leading =
        |vectors: &Mat<f64>, count: usize| copy(vectors.subcols(0, count.min(vectors.ncols())));
    if needs_all_digits {
        return Ok(leading(&thin_svd(matrix)?.left, count));
    }
    if matrix.nrows() <= matrix.ncols() {
        return Ok(leading(&symmetric_eigen(gram(matrix.transpose()).as_ref())?.vectors, count));
    }
    let eigen = symmetric_eigen(gram(matrix).as_ref())?;
    let real = eigen
        .values
        .iter()
        .take(count)
        .take_while(|&&value| value > LEAST_EIGENVALUE * eigen.values[0]);
    let gains = Vec::from_iter(real.map(|value| value.sqrt().recip()));
    Ok(product(matrix, scaled_columns(eigen.vectors.subcols(0, gains.len()), &gains).as_ref()))
}

impl Factors<'_, '_> {
    /// R.
    pub(super) fn rotations(&self) -> Result<Mat<f64>> {
        let sample = &self.prepared.fold.sample;
        Ok(match self.frame {
            Some(frame) => frame.coefficients(sample, &self.solutions),
            None => self.prepared.spectrum()?.coefficients(sample, &self.solutions),
        })
    }

    /// The error of the test rows with none of them, with the first, with the first two, and so on.
    pub(crate) fn errors_by_rank(&self) -> Result<Vec<f64>> {
        let pooled = self.prepared.pooled()?;
        let test = self.frame.map_or_else(
            || self.prepared.spectrum().map(|spectrum| spectrum.test()),
            |frame| Ok(frame.test()),
        )?;
        let mut scores = pooled.weighted(product(test, self.solutions.as_ref()).as_ref());
        // Only the products of scores and loadings matter, and neither should overflow alone.
        let sizes = twolayer_linalg::column_norms(self.loadings.transpose());
        let loadings = scaled_rows(self.loadings.as_ref(), &reciprocals(&sizes));
        scale_columns(scores.as_mut(), &sizes);
        let linear = column_dots(
            scores.as_ref(),
            product(pooled.test.as_ref(), loadings.transpose()).as_ref(),
        );
        let (of_scores, of_loadings) = (gram(scores.as_ref()), gram(loadings.transpose()));
        let mut errors = vec![pooled.test.squared_norm_l2()];
        for (h, linear) in linear.iter().enumerate() {
            let earlier =
                twolayer_linalg::dot(&column(&of_scores, h)[..h], &column(&of_loadings, h)[..h]);
            errors.push(
                errors[h] + of_scores[(h, h)] * of_loadings[(h, h)] + 2.0 * (earlier - linear),
            );
        }
        Ok(errors)
    }
}
