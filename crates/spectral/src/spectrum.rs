//! Ridge at every penalty, from one decomposition.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use twolayer_linalg::{
    Eigen, Reflections, Shifted, Tridiagonal, column, column_mut, copy, multiply_into, product,
    reciprocals, scale_columns, scale_rows, scaled_columns, scaled_rows, tridiagonalise, zeros,
};

use crate::system::Unknowns;
use crate::{DesignError, Frame, LEAST_EIGENVALUE, Layer, Outputs, Sample, ln_likelihood};

/// With more outputs than this share of the side, eigenvectors save more than they cost.
const OUTPUTS_PER_SIDE: f64 = 1.0 / 6.0;
/// Eigenvectors are kept down to this share of the largest eigenvalue.
const LEAST_KEPT: f64 = 1e-14;

/// How far the matrix of a [`System`](crate::System) is decomposed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Detail {
    /// To a tridiagonal matrix, which is enough for ridge at any penalty.
    Tridiagonal,
    /// To its eigenvalues.
    Eigen,
    /// The same, from the SVD of H itself, which keeps the weakest directions too.
    Exact,
}

impl Detail {
    /// The faster of the first two, for a matrix of this size and so many outputs.
    pub fn for_outputs(side: usize, n_outputs: usize) -> Self {
        if n_outputs as f64 > OUTPUTS_PER_SIDE * side as f64 {
            Self::Eigen
        } else {
            Self::Tridiagonal
        }
    }
}

/// The normal equations in a basis where they are `(T + tI)s = z`, with T tridiagonal or diagonal.
/// z holds the *coordinates* of some outputs, and s is their solution.
#[derive(Clone)]
pub struct Spectrum {
    /// Its test rows are in the new basis.
    frame: Frame,
    rotation: Option<Rotation>,
    reduced: Tridiagonal,
    /// The largest eigenvalue.
    top: f64,
    dof: usize,
    /// The ends of [`Spectrum::usable_penalties`].
    usable: (f64, f64),
}

#[derive(Clone)]
enum Rotation {
    Reflections(Reflections),
    /// The eigenvectors: V of the primal form, or U of the dual one. With `H = UDVᵀ`, the
    /// coordinates are `DUᵀY` either way, so that a diagonal spectrum always acts as a primal one.
    Vectors(Mat<f64>),
    Svd {
        left: Mat<f64>,
        right: Mat<f64>,
    },
}

impl Sample<'_> {
    /// Decomposes the equations behind a layer.
    ///
    /// # Errors
    /// If the decomposition does not converge.
    pub fn spectrum(&self, layer: &Layer, detail: Detail) -> Result<Spectrum, DesignError> {
        if detail == Detail::Exact {
            let (design, test) = self.design(layer);
            let twolayer_linalg::Svd { left, values, right } = design.into_svd()?;
            let unknowns =
                Unknowns::Units { used: Vec::from_iter(0..self.n_features()), hidden: None };
            let frame = Frame {
                layer: layer.clone(),
                unknowns,
                test: product(test.as_ref(), right.as_ref()),
            };
            let values = values.iter().map(|value| value * value).collect();
            return Ok(Spectrum::diagonal(
                frame,
                Rotation::Svd { left, right },
                values,
                self.dof(),
            ));
        }
        let crate::System { matrix, mut frame } = self.system(layer);
        let (reflections, reduced) = tridiagonalise(matrix)?;
        if detail == Detail::Eigen || reduced.size() < 2 {
            return Ok(Spectrum::of_eigen(frame, reflections.eigen(&reduced)?, self.dof()));
        }
        frame.test = copy(reflections.apply_transposed(copy(frame.test.transpose())).transpose());
        Ok(Spectrum::new(frame, Rotation::Reflections(reflections), reduced, self.dof()))
    }
}

/// The eigenvalue that has so many above it, by narrowing the range below a bound.
fn eigenvalue(reduced: &Tridiagonal, above: usize, bound: f64) -> f64 {
    /// Each round tries so many points at once. The rounds leave twelve digits.
    const POINTS: usize = 8;
    const ROUNDS: usize = 14;
    if reduced.beside.is_empty() {
        return reduced.diagonal.get(above).copied().unwrap_or(0.0);
    }
    let (mut low, mut ln_range) = (LEAST_KEPT * bound, (1.01 / LEAST_KEPT).ln());
    for _ in 0..ROUNDS {
        ln_range /= (POINTS + 1) as f64;
        let points: [f64; POINTS] =
            std::array::from_fn(|k| low * (ln_range * (k + 1) as f64).exp());
        let below = reduced.counts_above(points).iter().take_while(|&&count| count > above).count();
        low = points[..below].last().copied().unwrap_or(low);
    }
    low
}

impl Spectrum {
    fn new(frame: Frame, rotation: Rotation, reduced: Tridiagonal, dof: usize) -> Self {
        let top = eigenvalue(&reduced, 0, reduced.upper_bound());
        let usable = match reduced.count_above(LEAST_EIGENVALUE * top) {
            rank if rank == 0 || top <= 0.0 => (1.0, 1.0),
            rank => {
                let [median, bottom] =
                    [rank / 2, rank - 1].map(|above| eigenvalue(&reduced, above, top));
                ((1e-2 * bottom).max(1e-9 * top), (100.0 * median).max(top))
            }
        };
        Self { frame, rotation: Some(rotation), reduced, top, dof, usable }
    }

    fn diagonal(frame: Frame, rotation: Rotation, values: Vec<f64>, dof: usize) -> Self {
        Self::new(frame, rotation, Tridiagonal { diagonal: values, beside: Vec::new() }, dof)
    }

    fn of_eigen(mut frame: Frame, Eigen { mut values, mut vectors }: Eigen, dof: usize) -> Self {
        let floor = LEAST_KEPT
            * values.len().isqrt() as f64
            * values.first().map_or(0.0, |top| top.max(0.0));
        values.truncate(values.partition_point(|&value| value > floor).min(dof));
        vectors.truncate(vectors.nrows(), values.len());
        frame.test = product(frame.test(), vectors.as_ref());
        if frame.units().is_none() {
            scale_columns(
                frame.test.as_mut(),
                &Vec::from_iter(values.iter().map(|value| value.sqrt().recip())),
            );
        }
        Self::diagonal(frame, Rotation::Vectors(vectors), values, dof)
    }

    /// The same with its eigenvalues on the diagonal, if they are not yet.
    ///
    /// # Errors
    /// If the decomposition does not converge.
    pub fn diagonalised(self) -> Result<Self, DesignError> {
        let Some(Rotation::Reflections(reflections)) = &self.rotation else { return Ok(self) };
        let test = copy(reflections.apply(copy(self.frame.test.transpose())).transpose());
        Ok(Self::of_eigen(
            Frame { test, ..self.frame },
            reflections.eigen(&self.reduced)?,
            self.dof,
        ))
    }

    /// The same without its basis, which is most of its memory. It can then take no more outputs to
    /// their coordinates, and gather only predictions.
    pub fn without_basis(self) -> Self {
        Self { rotation: None, ..self }
    }

    fn rotation(&self) -> &Rotation {
        self.rotation.as_ref().expect("a spectrum without its basis only solves")
    }

    /// The layer.
    pub fn layer(&self) -> &Layer {
        self.frame.layer()
    }

    /// What takes a solution to the predictions of the test rows.
    pub fn test(&self) -> MatRef<'_, f64> {
        self.frame.test()
    }

    /// T.
    pub fn reduced(&self) -> &Tridiagonal {
        &self.reduced
    }

    /// The eigenvalues, largest first, if the spectrum is diagonal.
    pub fn eigenvalues(&self) -> Option<&[f64]> {
        self.reduced.beside.is_empty().then_some(&self.reduced.diagonal)
    }

    /// The eigenvalue that has so many above it.
    pub fn eigenvalue(&self, above: usize) -> f64 {
        eigenvalue(&self.reduced, above, self.top)
    }

    /// Whether T is HHᵀ in the new basis, and not HᵀH.
    pub fn is_dual(&self) -> bool {
        self.frame.units().is_none() && self.eigenvalues().is_none()
    }

    /// Whether it is of [`Detail::Exact`].
    pub fn is_exact(&self) -> bool {
        matches!(self.rotation, Some(Rotation::Svd { .. }))
    }

    /// Whether it still has its basis.
    pub fn has_basis(&self) -> bool {
        self.rotation.is_some()
    }

    /// The largest eigenvalue.
    pub fn top(&self) -> f64 {
        self.top
    }

    /// The least total penalty that rounding does not swamp.
    pub fn least_penalty(&self) -> f64 {
        match self.top > 0.0 {
            true => ((if self.is_exact() { 1e-30 } else { LEAST_EIGENVALUE }) * self.top)
                .max(f64::MIN_POSITIVE),
            false => f64::MIN_POSITIVE.sqrt(),
        }
    }

    /// The total penalties to which a fit still responds.
    pub fn usable_penalties(&self) -> std::ops::RangeInclusive<f64> {
        self.usable.0..=self.usable.1
    }

    /// Brings a total penalty into that range.
    pub fn usable(&self, total_penalty: f64) -> f64 {
        let range = self.usable_penalties();
        total_penalty.clamp(*range.start(), *range.end())
    }

    fn roots(&self) -> Vec<f64> {
        self.reduced.diagonal.iter().map(|value| value.sqrt()).collect()
    }

    /// The coordinates of some outputs.
    pub fn coordinates(&self, outputs: &Outputs) -> Mat<f64> {
        let (vectors, right) = match self.rotation() {
            Rotation::Reflections(reflections) => {
                return reflections.apply_transposed(self.frame.right(outputs).into_owned());
            }
            Rotation::Vectors(vectors) if self.frame.units().is_some() => {
                return product(vectors.transpose(), Mat::as_ref(&self.frame.right(outputs)));
            }
            Rotation::Vectors(left) | Rotation::Svd { left, .. } => (left, &outputs.y),
        };
        let mut coordinates = product(vectors.transpose(), right.as_ref());
        scale_rows(coordinates.as_mut(), &self.roots());
        coordinates
    }

    /// Columns in the new basis, in the old one. They no longer depend on the signs that the
    /// decomposition happened to choose.
    pub fn unrotated(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        match self.rotation() {
            Rotation::Reflections(reflections) => reflections.apply(copy(columns)),
            Rotation::Vectors(vectors) | Rotation::Svd { right: vectors, .. } => {
                product(vectors.as_ref(), columns)
            }
        }
    }

    /// The inverse of [`Spectrum::unrotated`].
    pub fn rotated(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        match self.rotation() {
            Rotation::Reflections(reflections) => reflections.apply_transposed(copy(columns)),
            Rotation::Vectors(vectors) | Rotation::Svd { right: vectors, .. } => {
                product(vectors.transpose(), columns)
            }
        }
    }

    /// The coefficients of a solution.
    pub fn coefficients(&self, sample: &Sample<'_>, solution: &Mat<f64>) -> Mat<f64> {
        let solution = match self.frame.units().is_none() && !self.is_dual() {
            true => {
                self.unrotated(scaled_rows(solution.as_ref(), &reciprocals(&self.roots())).as_ref())
            }
            false => self.unrotated(solution.as_ref()),
        };
        self.frame.coefficients(sample, &solution)
    }

    /// The fit of a solution, in the form that the sample gathers.
    pub fn gather(&self, sample: &Sample<'_>, solution: &Mat<f64>) -> Mat<f64> {
        match sample.gathers_coefficients() {
            true => self.coefficients(sample, solution),
            false => product(self.test(), solution.as_ref()),
        }
    }

    /// U, of a diagonal spectrum.
    pub fn left(&self, sample: &Sample<'_>) -> Mat<f64> {
        match self.rotation() {
            Rotation::Vectors(_) if self.frame.units().is_some() => {
                let size = self.reduced.size();
                let solutions =
                    scaled_columns(Mat::identity(size, size).as_ref(), &reciprocals(&self.roots()));
                let [left, _] = sample.times(self.coefficients(sample, &solutions).as_ref());
                left
            }
            Rotation::Vectors(left) | Rotation::Svd { left, .. } => left.clone(),
            Rotation::Reflections(_) => unreachable!("the spectrum is diagonal"),
        }
    }

    /// The equations at each of these total penalties, which may be infinite. Any below the least
    /// is taken as that.
    pub fn at(&self, total_penalties: &[f64]) -> Path<'_> {
        let penalties =
            Vec::from_iter(total_penalties.iter().map(|penalty| penalty.max(self.least_penalty())));
        Path { spectrum: self, shifted: self.reduced.shifted(&penalties), penalties }
    }

    /// The solution for these coordinates at one total penalty.
    pub fn solve(&self, total_penalty: f64, coordinates: MatRef<'_, f64>) -> Mat<f64> {
        self.at(&[total_penalty]).shifted.solve(copy(coordinates))
    }

    /// `S · solution`, where `sᵀSs` is the sum of squares of a solution's fitted values.
    pub fn fitted_products(&self, solution: &Mat<f64>) -> Mat<f64> {
        let once = self.reduced.times(solution);
        if self.is_dual() { self.reduced.times(&once) } else { once }
    }

    /// The effective number of coefficients at each total penalty.
    pub fn degrees_of_freedom(&self, total_penalties: &[f64]) -> Vec<f64> {
        // It is the slope of ln det(I + T/t) against −ln t.
        let step: f64 = 1.01;
        let lower =
            Vec::from_iter(total_penalties.iter().map(|penalty| penalty.max(self.least_penalty())));
        let higher = Vec::from_iter(lower.iter().map(|penalty| step * penalty));
        let [lower, higher] =
            [lower, higher].map(|penalties| self.reduced.shifted(&penalties).ln_dets());
        lower.into_iter().zip(higher).map(|(lower, higher)| (lower - higher) / step.ln()).collect()
    }

    /// The usable total penalty with the most evidence, and that evidence, if outputs with these
    /// coordinates and this sum of squares share one level of noise.
    pub fn likeliest(&self, coordinates: &Mat<f64>, square: f64) -> (f64, f64) {
        let (low, high) = self.usable_penalties().into_inner();
        let steps = (3.0 * (high / low).log10() - 1e-3).ceil().max(1.0);
        let at = |step: f64| high * (low / high).powf(step / steps);
        let penalties = Vec::from_iter((0..=steps as usize).map(|step| at(step as f64)));
        let evidence = self.at(&penalties).pooled_ln_evidence(coordinates, square);
        let best = (0..evidence.len())
            .rev()
            .max_by(|&a, &b| evidence[a].total_cmp(&evidence[b]))
            .unwrap_or(0);
        let around = evidence.get(best.wrapping_sub(1)).zip(evidence.get(best + 1));
        let shift = around.map_or(0.0, |(&before, &after)| vertex([before, evidence[best], after]));
        (at(best as f64 + shift), evidence[best])
    }
}

/// Where the parabola through three evenly spaced values turns, in steps from the middle one. It
/// is zero if they are too flat to tell.
pub fn vertex([before, here, after]: [f64; 3]) -> f64 {
    let curvature = before - 2.0 * here + after;
    let is_curved = curvature.abs() > 1e-9 * here.abs() && curvature.is_finite();
    if is_curved { (0.5 * (before - after) / curvature).clamp(-1.0, 1.0) } else { 0.0 }
}

/// A [`Spectrum`] at several total penalties.
pub struct Path<'a> {
    spectrum: &'a Spectrum,
    penalties: Vec<f64>,
    shifted: Shifted,
}

impl Path<'_> {
    /// The solution for one output's coordinates, in a row for each penalty.
    pub fn solutions(&self, coordinates: &[f64]) -> Mat<f64> {
        self.shifted.solutions(coordinates)
    }

    /// `1/(eigenvalue + t)`, in a row for each penalty, if the spectrum is diagonal.
    pub fn diagonal_inverses(&self) -> Option<MatRef<'_, f64>> {
        self.shifted.diagonal_inverses()
    }

    /// For each output, the sum of its solutions with the weights in its column.
    pub fn mixture(&self, coordinates: &Mat<f64>, weights: MatRef<'_, f64>) -> Mat<f64> {
        if let Some(inverses) = self.diagonal_inverses() {
            let mut mixed = product(inverses.transpose(), weights);
            faer::zip!(&mut mixed, coordinates).for_each(|faer::unzip!(mixed, z)| *mixed *= z);
            return mixed;
        }
        let mut mixed = zeros(coordinates.nrows(), coordinates.ncols());
        for j in 0..mixed.ncols() {
            let solutions = self.solutions(column(coordinates, j));
            multiply_into(
                mixed.subcols_mut(j, 1),
                solutions.transpose(),
                weights.subcols(j, 1),
                1.0,
            );
        }
        mixed
    }

    /// `zᵀ(T + tI)⁻¹z`, in a row for each penalty and a column for each output.
    fn forms(&self, coordinates: &Mat<f64>) -> Mat<f64> {
        if let Some(inverses) = self.diagonal_inverses() {
            let mut energies = coordinates.clone();
            faer::zip!(&mut energies).for_each(|faer::unzip!(z)| *z *= *z);
            return product(inverses, energies.as_ref());
        }
        let mut forms = zeros(self.penalties.len(), coordinates.ncols());
        for j in 0..forms.ncols() {
            let solutions = self.solutions(column(coordinates, j));
            multiply_into(
                forms.subcols_mut(j, 1),
                solutions.as_ref(),
                coordinates.subcols(j, 1),
                1.0,
            );
        }
        forms
    }

    fn misfit(&self, k: usize, form: f64, square: f64) -> f64 {
        let penalty = self.penalties[k];
        if self.spectrum.is_dual() && penalty.is_finite() { penalty * form } else { square - form }
    }

    /// The [log evidence](ln_likelihood) of outputs with these coordinates and sums of squares, in a
    /// row for each penalty.
    pub fn ln_evidence(&self, coordinates: &Mat<f64>, squares: &[f64]) -> Mat<f64> {
        let (mut values, ln_dets, dof) =
            (self.forms(coordinates), self.shifted.ln_dets(), self.spectrum.dof as f64);
        for (j, &square) in squares.iter().enumerate() {
            for (k, value) in column_mut(&mut values, j).iter_mut().enumerate() {
                *value = ln_likelihood(ln_dets[k], self.misfit(k, *value, square), square, dof);
            }
        }
        values
    }

    /// The same for a typical one of them, if they share one level of noise.
    pub fn pooled_ln_evidence(&self, coordinates: &Mat<f64>, square: f64) -> Vec<f64> {
        let (forms, ln_dets, dof) =
            (self.forms(coordinates), self.shifted.ln_dets(), self.spectrum.dof as f64);
        let of_penalty = |k: usize| {
            ln_likelihood(ln_dets[k], self.misfit(k, forms.row(k).sum(), square), square, dof)
        };
        (0..ln_dets.len()).map(of_penalty).collect()
    }
}
