//! A fold on one scale, with what the single methods share.

use std::sync::OnceLock;

use faer::Mat;
use twolayer_linalg::reciprocals;
use twolayer_spectral::{Detail, LEAST_EIGENVALUE, Layer, Spectrum};

use crate::error::Result;
use crate::fold::{Fill, Filler, Fold, Holes, Pooled};
use crate::work::once;

/// Up to this many operations, a decomposition to all digits costs next to nothing.
const CHEAP: usize = 1 << 21;
/// An input whose scale is under this share of another's is lost in their Gram matrix.
const GRADED: f64 = 1e-5;

/// Each part is made when it is first needed.
pub(crate) struct Prepared<'a> {
    pub(crate) fold: Fold<'a>,
    pub(crate) is_scaled: bool,
    pub(crate) layer: Layer,
    /// The standard deviation of each input behind it.
    sizes: Vec<f64>,
    pub(crate) holes: Option<Holes>,
    spectrum: OnceLock<Spectrum>,
    fill: OnceLock<Fill>,
    pooled: OnceLock<Pooled>,
    coordinates: OnceLock<Mat<f64>>,
    /// As many components of PLS as have been asked for first.
    pub(super) pls: OnceLock<super::pls::Components>,
}

/// The layer that leaves the inputs in their own units.
pub(crate) fn in_units(std_devs: &[f64]) -> Vec<Layer> {
    vec![Layer::diagonal(std_devs.iter().map(|&std_dev| f64::from(std_dev > 0.0)).collect())]
}

impl<'a> Prepared<'a> {
    pub(crate) fn new(fold: Fold<'a>, is_scaled: bool) -> Result<Self> {
        let (layer, sizes) = match is_scaled {
            true => (
                Layer::diagonal(reciprocals(&fold.sample.moments().std_devs(&fold.rows)?)),
                Vec::new(),
            ),
            false => (in_units(&fold.std_devs).swap_remove(0), fold.std_devs.to_vec()),
        };
        Ok(Self { holes: Holes::of(&fold)?, ..Self::behind(fold, is_scaled, layer, sizes) })
    }

    fn behind(fold: Fold<'a>, is_scaled: bool, layer: Layer, sizes: Vec<f64>) -> Self {
        let (spectrum, fill, pooled, coordinates, pls) = Default::default();
        Self {
            fold,
            is_scaled,
            layer,
            sizes,
            holes: None,
            spectrum,
            fill,
            pooled,
            coordinates,
            pls,
        }
    }

    /// The same with only these training rows, for outputs that have no gaps in them.
    pub(super) fn within(&self, rows: Vec<usize>, has_own_scale: bool) -> Result<Self> {
        let fold = self.fold.within(rows)?;
        let layer = match has_own_scale {
            true => Layer::diagonal(reciprocals(&fold.sample.moments().std_devs(&fold.rows)?)),
            false => self.layer.clone(),
        };
        Ok(Self::behind(fold, self.is_scaled, layer, self.sizes.clone()))
    }

    /// Whether any training cell is missing.
    pub(crate) fn has_holes(&self) -> bool {
        self.holes
            .iter()
            .flat_map(|holes| &holes.patterns)
            .any(|pattern| !pattern.missing.is_empty())
    }

    pub(super) fn is_cheap(&self) -> bool {
        let sample = &self.fold.sample;
        sample.heights()[0].saturating_mul(sample.n_features()).saturating_mul(sample.side())
            <= CHEAP
    }

    /// Whether the inputs are in such different units that a Gram matrix cannot hold them all.
    pub(super) fn is_graded(&self) -> bool {
        let largest = self.sizes.iter().copied().fold(0.0, f64::max);
        self.sizes.iter().any(|&size| size > 0.0 && size < GRADED * largest)
    }

    /// The rank of the inputs, unless some depend on others.
    pub(crate) fn greatest_rank(&self) -> usize {
        self.layer
            .weights
            .iter()
            .filter(|&&weight| weight != 0.0)
            .count()
            .min(self.fold.sample.dof())
    }

    pub(super) fn known_spectrum(&self) -> Option<&Spectrum> {
        self.spectrum.get()
    }

    /// Its diagonal spectrum: from the Gram matrix, unless that would lose directions that are real.
    pub(crate) fn spectrum(&self) -> Result<&Spectrum> {
        once(&self.spectrum, || {
            let sample = &self.fold.sample;
            self.fold.study.watch.check()?;
            if !self.is_cheap() {
                let spectrum = sample.spectrum(&self.layer, Detail::Eigen)?;
                let lost = self.greatest_rank().saturating_sub(
                    spectrum.reduced().count_above(10.0 * LEAST_EIGENVALUE * spectrum.top()),
                );
                // With more inputs than rows, the weakest directions say little unless they are many.
                let spare = if self.greatest_rank() == sample.dof() { sample.dof() / 4 } else { 0 };
                if lost <= spare || !(self.is_graded() || sample.has_hidden_directions()?) {
                    return Ok(spectrum);
                }
            }
            Ok(sample.spectrum(&self.layer, Detail::Exact)?)
        })
    }

    pub(super) fn filler(&self) -> Result<Option<Filler<'_, 'a>>> {
        self.holes
            .as_ref()
            .map(|holes| Ok(Filler { fold: &self.fold, holes, spectrum: self.spectrum()? }))
            .transpose()
    }

    /// What ridge on each output's observed rows predicts of its missing ones.
    pub(crate) fn fill(&self) -> Result<&Fill> {
        once(&self.fill, || {
            self.filler()?.map_or_else(
                || Ok(Fill::default()),
                |filler| Ok(filler.fills(false)?.swap_remove(0)),
            )
        })
    }

    pub(crate) fn pooled(&self) -> Result<&Pooled> {
        once(&self.pooled, || Pooled::new(&self.fold, self.fill()?))
    }

    /// The coordinates of the pooled outputs in the spectrum.
    pub(crate) fn coordinates(&self) -> Result<&Mat<f64>> {
        once(&self.coordinates, || Ok(self.spectrum()?.coordinates(&self.pooled()?.outputs)))
    }
}
