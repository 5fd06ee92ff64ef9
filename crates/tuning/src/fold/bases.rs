//! What `auto`'s families start from in one fold: the fills, the scales, and their decompositions.

use std::sync::OnceLock;

use faer::Mat;
use serde::{Deserialize, Serialize};
use twolayer_linalg::select_columns;
use twolayer_spectral::{Detail, Factor, Frame, Layer, Spectrum};

use super::fill::Filler;
use super::holes::Holes;
use super::pooled::Pooled;
use super::rows::Fold;
use super::scales;
use super::targets::{Fill, Targets};
use crate::constants::TEACHING_OUTPUTS;
use crate::error::Result;
use crate::learned::Learned;
use crate::study::Study;
use crate::work::{BATCH, once};

/// Beyond this bound on the condition number, a Cholesky factor may not exist.
const MAX_CONDITION: f64 = 1e9;

/// A fill and a scale for each input. The default is the guarded scale, with each output's own fill.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Base {
    /// Whether missing cells borrow from the row's other outputs.
    pub(crate) borrows: bool,
    /// Whether the inputs keep their own units.
    pub(crate) is_raw: bool,
    /// Whether each block has a learned weight.
    pub(crate) is_banded: bool,
}

impl Base {
    /// Those that differ for a study.
    pub(crate) fn all(study: &Study<'_>) -> Vec<Self> {
        let borrows = study.has_gaps && study.n_outputs() > 1;
        let mut kinds = vec![(false, false)];
        kinds.extend(borrows.then_some((true, false)));
        kinds.extend((study.n_blocks() > 1).then_some((borrows, true)));
        kinds
            .into_iter()
            .flat_map(|(borrows, is_banded)| {
                [false, true].map(|is_raw| Self { borrows, is_raw, is_banded })
            })
            .collect()
    }
}

/// A fold with its bases. Each decomposition is made when it is first needed.
pub(crate) struct Bases<'a> {
    pub(crate) fold: Fold<'a>,
    kept: Kept,
}

/// The bases without their fold.
pub(crate) struct Kept {
    detail: Detail,
    /// An output's own, and then perhaps the one that borrows.
    fills: Vec<Fill>,
    /// Guarded and raw, and then perhaps the same with a weight for each block.
    layers: Vec<Layer>,
    pooled: [OnceLock<Pooled>; 2],
    spectra: [OnceLock<Spectrum>; 4],
    /// Of the pooled outputs, by fill and layer.
    coordinates: [[OnceLock<Mat<f64>>; 4]; 2],
}

impl Kept {
    fn new(detail: Detail, fills: Vec<Fill>, layers: Vec<Layer>) -> Self {
        let (pooled, spectra, coordinates) = Default::default();
        Self { detail, fills, layers, pooled, spectra, coordinates }
    }

    pub(crate) fn with_fold(self, fold: Fold<'_>) -> Bases<'_> {
        Bases { fold, kept: self }
    }
}

impl<'a> Bases<'a> {
    /// How far to decompose every fold of a study, judged on its last.
    pub(crate) fn detail_for(last: &Fold<'_>) -> Result<Detail> {
        Ok(match last.sample.has_hidden_directions()? {
            true => Detail::Exact,
            false => Detail::for_outputs(last.sample.side(), last.study.n_outputs()),
        })
    }

    pub(crate) fn new(fold: Fold<'a>, detail: Detail, learned: &mut Learned) -> Result<Self> {
        let holes = Holes::of(&fold)?;
        let level = holes.as_ref().map_or_else(Fill::default, |holes| holes.level.clone());
        let standardised = scales::base_layers(&fold.std_devs).swap_remove(0);
        let mut bases = match fold.study.rotation.map(|rotation| rotation.layers(&fold.std_devs)) {
            Some(layers) => Self { fold, kept: Kept::new(detail, vec![level], layers) },
            None => Self::of_layer(fold, detail, level, standardised).guarded(learned)?,
        };
        if let Some(holes) = holes {
            bases = bases.filled(&holes)?;
        }
        for base in Base::all(bases.fold.study).into_iter().filter(|base| base.is_banded) {
            let plain = Base { is_banded: false, ..base };
            let weights = learned.list(&format!("banded {}", bases.slot(plain)), || {
                let outputs = &bases.pooled(base)?.outputs;
                Ok(scales::banded(
                    &bases.fold,
                    outputs,
                    bases.layer(plain),
                    bases.likeliest(plain)?.0,
                )?
                .weights)
            })?;
            bases.kept.layers.push(Layer::diagonal(weights));
        }
        Ok(bases)
    }

    /// With one fill and one layer, which every base then means.
    pub(crate) fn of_layer(fold: Fold<'a>, detail: Detail, fill: Fill, layer: Layer) -> Self {
        Self { fold, kept: Kept::new(detail, vec![fill], vec![layer]) }
    }

    /// With the guarded and the raw layer in place of the standardised one.
    fn guarded(mut self, learned: &mut Learned) -> Result<Self> {
        let (fold, base) = (&self.fold, Base::default());
        let guarded = Layer::diagonal(learned.list("guarded", || {
            let bands = scales::bands(&fold.std_devs);
            if bands.len() < 2 {
                return Ok(self.layer(base).weights.clone());
            }
            let targets = fold.targets(self.fill(base), &fold.some_outputs(TEACHING_OUTPUTS));
            Ok(scales::guarded(fold, &targets.outputs, &bands, self.spectrum(base)?)?.weights)
        })?);
        let raw = scales::raw(&fold.std_devs, &guarded);
        if guarded != self.kept.layers[0] {
            self.kept = Kept::new(self.kept.detail, self.kept.fills, vec![guarded]);
        }
        self.kept.layers.push(raw);
        Ok(self)
    }

    /// With the fills of the likelier layer in place of the level's.
    fn filled(self, holes: &Holes) -> Result<Self> {
        let [guarded, raw] = [false, true].map(|is_raw| Base { is_raw, ..Base::default() });
        let base = if self.likeliest(raw)?.1 > self.likeliest(guarded)?.1 { raw } else { guarded };
        let spectrum = &self.spectrum(base)?.clone().diagonalised()?;
        let fills =
            Filler { fold: &self.fold, holes, spectrum }.fills(self.fold.study.n_outputs() > 1)?;
        let Kept { detail, layers, spectra, .. } = self.kept;
        Ok(Self { kept: Kept { spectra, ..Kept::new(detail, fills, layers) }, ..self })
    }

    /// The fold, and as much of its bases as is worth keeping within so many cells.
    pub(crate) fn set_aside(self, cells: usize) -> (Fold<'a>, Kept) {
        let (Self { fold, kept: all }, mut left) = (self, cells);
        let ([training, test], side, m) =
            (fold.sample.heights(), fold.sample.side(), fold.study.n_outputs());
        let mut fits = |needed: usize| left.checked_sub(needed).map(|rest| left = rest).is_some();
        // The coordinates of few outputs are smaller than the basis, and all that predictions need.
        let needs_basis =
            fold.sample.gathers_coefficients() || all.detail != Detail::Tridiagonal || m >= side;
        let (mut kept, mut coordinates) =
            (Kept::new(all.detail, all.fills, all.layers), all.coordinates);
        for (slot, spectrum) in all
            .spectra
            .into_iter()
            .enumerate()
            .filter_map(|(slot, cell)| Some((slot, cell.into_inner()?)))
        {
            let has_all = (0..kept.fills.len()).all(|fill| coordinates[fill][slot].get().is_some());
            if (needs_basis || !has_all) && fits(side * (side + test)) {
                kept.spectra[slot] = spectrum.into();
            } else if !needs_basis && has_all && fits(side * (2 * m + test)) {
                kept.spectra[slot] = spectrum.without_basis().into();
                (0..2).for_each(|fill| {
                    std::mem::swap(&mut kept.coordinates[fill][slot], &mut coordinates[fill][slot])
                });
            }
        }
        let rows = training + test;
        if m > 4 * rows && fits(kept.fills.len() * rows * (rows + side)) {
            kept.pooled = all.pooled;
        }
        (fold, kept)
    }

    /// The same without the decompositions that this base has no use for.
    pub(crate) fn narrowed_to(mut self, base: Base) -> Self {
        let (slot, mut spectra) = (self.slot(base), <[OnceLock<Spectrum>; 4]>::default());
        std::mem::swap(&mut spectra[slot], &mut self.kept.spectra[slot]);
        Self { kept: Kept { spectra, ..self.kept }, ..self }
    }

    pub(crate) fn detail(&self) -> Detail {
        self.kept.detail
    }

    fn fill_slot(&self, base: Base) -> usize {
        usize::from(base.borrows).min(self.kept.fills.len() - 1)
    }

    /// The position of the first layer that equals a base's.
    fn slot(&self, base: Base) -> usize {
        let layers = &self.kept.layers;
        let slot =
            (usize::from(base.is_raw) + 2 * usize::from(base.is_banded)).min(layers.len() - 1);
        (0..slot).find(|&other| layers[other] == layers[slot]).unwrap_or(slot)
    }

    /// Whether two bases give the same fits here.
    pub(crate) fn are_same(&self, a: Base, b: Base) -> bool {
        (self.fill_slot(a), self.slot(a)) == (self.fill_slot(b), self.slot(b))
    }

    pub(crate) fn fill(&self, base: Base) -> &Fill {
        &self.kept.fills[self.fill_slot(base)]
    }

    pub(crate) fn layer(&self, base: Base) -> &Layer {
        &self.kept.layers[self.slot(base)]
    }

    pub(crate) fn pooled(&self, base: Base) -> Result<&Pooled> {
        once(&self.kept.pooled[self.fill_slot(base)], || Pooled::new(&self.fold, self.fill(base)))
    }

    /// The spectrum of a base, if it has been made.
    pub(crate) fn known_spectrum(&self, base: Base) -> Option<&Spectrum> {
        self.kept.spectra[self.slot(base)].get()
    }

    pub(crate) fn spectrum(&self, base: Base) -> Result<&Spectrum> {
        once(&self.kept.spectra[self.slot(base)], || self.decompose(self.layer(base)))
    }

    /// The spectrum behind any layer.
    pub(crate) fn decompose(&self, layer: &Layer) -> Result<Spectrum> {
        self.fold.study.watch.check()?;
        match self.fold.study.spectra {
            Some(shared) => shared.of(&self.fold, layer, self.kept.detail),
            None => Ok(self.fold.sample.spectrum(layer, self.kept.detail)?),
        }
    }

    /// The coordinates of the pooled outputs.
    pub(crate) fn coordinates(&self, base: Base) -> Result<&Mat<f64>> {
        let cell = &self.kept.coordinates[self.fill_slot(base)][self.slot(base)];
        once(cell, || Ok(self.spectrum(base)?.coordinates(&self.pooled(base)?.outputs)))
    }

    /// The usable total penalty with the most evidence, and that evidence.
    pub(crate) fn likeliest(&self, base: Base) -> Result<(f64, f64)> {
        Ok(self.spectrum(base)?.likeliest(self.coordinates(base)?, self.pooled(base)?.square()))
    }

    /// Ridge on the fill of a base, behind any layer and at one total penalty.
    pub(crate) fn smoother(
        &self,
        base: Base,
        layer: &Layer,
        total_penalty: f64,
    ) -> Result<Smoother> {
        self.fold.study.watch.check()?;
        let (sample, m) = (&self.fold.sample, self.fold.study.n_outputs());
        let system = sample.system(layer);
        let smoother = match system.trace() < MAX_CONDITION * total_penalty {
            true if m > sample.heights()[1] && !sample.gathers_coefficients() => {
                Smoother::Solved(system.factor(total_penalty)?.into_solved_frame())
            }
            true => Smoother::Factor(system.factor(total_penalty)?),
            false => Smoother::Spectrum(self.decompose(layer)?, total_penalty),
        };
        // The fits of few outputs are smaller than what makes them.
        if m <= BATCH && m < sample.side() {
            return Ok(Smoother::Gathered(
                smoother.gather(base, &self.batch(self.fold.all_outputs())),
            ));
        }
        Ok(smoother)
    }

    pub(crate) fn batch(&self, outputs: Vec<usize>) -> Batch<'_, 'a> {
        let (targets, coordinates) = Default::default();
        Batch { bases: self, outputs, targets, coordinates }
    }
}

/// Ridge at one total penalty.
pub(crate) enum Smoother {
    Factor(Factor),
    /// The frame in which a right side is its own solution.
    Solved(Frame),
    Spectrum(Spectrum, f64),
    /// For all outputs.
    Gathered(Mat<f64>),
}

impl Smoother {
    fn gather(&self, base: Base, batch: &Batch<'_, '_>) -> Mat<f64> {
        let (sample, outputs) = (&batch.bases.fold.sample, &batch.targets(base).outputs);
        match self {
            Self::Factor(factor) => factor.fit(sample, outputs),
            Self::Solved(frame) => frame.gather(sample, &frame.right(outputs)),
            Self::Spectrum(spectrum, penalty) => spectrum
                .gather(sample, &spectrum.solve(*penalty, spectrum.coordinates(outputs).as_ref())),
            Self::Gathered(all) => select_columns(all.as_ref(), &batch.outputs),
        }
    }

    /// The fit of some outputs, given the base that it was made for.
    pub(crate) fn fit(&self, base: Base, batch: &Batch<'_, '_>) -> Mat<f64> {
        batch.finish(base, self.gather(base, batch))
    }
}

/// Some outputs of a fold, with what several families need of them.
pub(crate) struct Batch<'b, 'a> {
    pub(crate) bases: &'b Bases<'a>,
    pub(crate) outputs: Vec<usize>,
    targets: [OnceLock<Targets>; 2],
    coordinates: [[OnceLock<Mat<f64>>; 4]; 2],
}

impl Batch<'_, '_> {
    pub(crate) fn targets(&self, base: Base) -> &Targets {
        let Bases { fold, .. } = self.bases;
        self.targets[self.bases.fill_slot(base)]
            .get_or_init(|| fold.targets(self.bases.fill(base), &self.outputs))
    }

    /// Their coordinates in the spectrum of a base.
    pub(crate) fn coordinates(&self, base: Base) -> Result<&Mat<f64>> {
        let (bases, fill, slot) = (self.bases, self.bases.fill_slot(base), self.bases.slot(base));
        once(&self.coordinates[fill][slot], || match bases.kept.coordinates[fill][slot].get() {
            Some(all) if Pooled::are_real(&bases.fold) => {
                Ok(select_columns(all.as_ref(), &self.outputs))
            }
            _ => Ok(bases.spectrum(base)?.coordinates(&self.targets(base).outputs)),
        })
    }

    /// Their fit, from what was gathered for their targets.
    pub(crate) fn finish(&self, base: Base, gathered: Mat<f64>) -> Mat<f64> {
        self.bases.fold.finish(self.targets(base), gathered)
    }
}
