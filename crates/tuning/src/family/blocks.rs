//! Each output may follow other blocks of inputs than the rest do. It gets its posterior mean over
//! layers that favour one block, leave one out, or hold one alone.

use faer::Mat;
use twolayer_linalg::try_spread;
use twolayer_spectral::{Layer, Spectrum};

use super::interface::{Family, Settings, Solver, Start, Title, TunedRidge};
use super::per_output::Posterior;
use crate::constants::{OMITTED_BLOCKS, OTHER_BLOCKS, TEACHING_OUTPUTS};
use crate::error::Result;
use crate::fold::{Base, Bases, Batch, balanced, normalised};
use crate::learned::Learned;
use crate::study::Study;

pub(super) struct Blocks;

/// The layers that an output chooses among.
struct Menu {
    base: Base,
    total_penalty: f64,
    /// Whether the base's own layer is one of them.
    has_base: bool,
    /// The others, by their positions among the layers of all menus.
    layers: Vec<usize>,
    /// The wanted variants that use it, each with its multiple of the penalty.
    variants: Vec<(usize, f64)>,
}

impl Family for Blocks {
    fn variants(&self, study: &Study<'_>, settings: &Settings) -> Vec<Title> {
        let count = if study.n_blocks() > 1 { settings.multiples().len() + 2 } else { 0 };
        vec![Title("blocks", "a weight for each block and output"); count]
    }

    fn learn<'a>(
        &self,
        start: &Start<'a>,
        learned: &mut Learned,
        wanted: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let (Start { bases, settings }, count) = (start, wanted.len());
        let (mut layers, mut menus) = (Vec::<Layer>::new(), Vec::new());
        let of_all = Vec::from_iter(settings.multiples().iter().copied().enumerate());
        for (ridge, is_alone, mut variants) in [
            (settings.best, false, of_all),
            (settings.best, true, vec![(count - 2, 1.0)]),
            (settings.other, true, vec![(count - 1, 1.0)]),
        ] {
            variants.retain(|&(variant, _)| wanted[variant]);
            if variants.is_empty() {
                continue;
            }
            let position = |layer: Layer| {
                layers.iter().position(|known| *known == layer).unwrap_or_else(|| {
                    layers.push(layer);
                    layers.len() - 1
                })
            };
            let positions = layers_of(bases, ridge, is_alone).into_iter().map(position).collect();
            menus.push(Menu {
                base: ridge.base,
                total_penalty: ridge.usable_penalty,
                has_base: !is_alone,
                layers: positions,
                variants,
            });
        }
        let spectra = try_spread(layers.len(), |k| bases.decompose(&layers[k]))?;
        let (teaching, mut priors) =
            (bases.batch(bases.fold.some_outputs(TEACHING_OUTPUTS)), Vec::new());
        for menu in &menus {
            let name = format!("blocks {} {:?}", menu.has_base, menu.base);
            priors.push(learned.list(&name, || {
                Ok(menu
                    .posterior(
                        &teaching,
                        &spectra,
                        &coordinates(&teaching, &spectra, menu, Vec::new()),
                    )?
                    .learn_prior())
            })?);
        }
        Ok(Some(Solver::new(move |batch: &Batch<'_, 'a>| {
            let (mut fits, mut known) = (vec![None; count], Vec::new());
            for (menu, prior) in menus.iter().zip(&priors) {
                known = coordinates(batch, &spectra, menu, known);
                let posterior = menu.posterior(batch, &spectra, &known)?.with_prior(prior);
                for &(variant, multiple) in &menu.variants {
                    fits[variant] =
                        Some(batch.finish(
                            menu.base,
                            posterior.gather(&batch.bases.fold.sample, multiple),
                        ));
                }
            }
            Ok(fits)
        })))
    }
}

/// Some outputs' coordinates, each with the position of its layer and whether its fill borrows.
type Coordinates = Vec<((usize, bool), Mat<f64>)>;

/// Those that are known, and any others that a menu needs.
fn coordinates(
    batch: &Batch<'_, '_>,
    spectra: &[Spectrum],
    menu: &Menu,
    mut known: Coordinates,
) -> Coordinates {
    for key in menu.layers.iter().map(|&layer| (layer, menu.base.borrows)) {
        if known.iter().all(|(other, _)| *other != key) {
            known.push((key, spectra[key.0].coordinates(&batch.targets(menu.base).outputs)));
        }
    }
    known
}

impl Menu {
    fn posterior<'s>(
        &self,
        batch: &'s Batch<'_, '_>,
        spectra: &'s [Spectrum],
        known: &'s Coordinates,
    ) -> Result<Posterior<'s>> {
        let mut layers = Vec::new();
        if self.has_base {
            layers.push((batch.bases.spectrum(self.base)?, batch.coordinates(self.base)?));
        }
        for &layer in &self.layers {
            layers.extend(
                known
                    .iter()
                    .find(|(key, _)| *key == (layer, self.base.borrows))
                    .map(|(_, coordinates)| (&spectra[layer], coordinates)),
            );
        }
        Ok(Posterior::new(layers, &batch.targets(self.base).outputs.squares, self.total_penalty))
    }
}

/// Each block alone; or else also the layers that favour one block or leave one out.
fn layers_of(bases: &Bases<'_>, ridge: TunedRidge, is_alone: bool) -> Vec<Layer> {
    let (fold, count) = (&bases.fold, bases.fold.study.n_blocks());
    let weights = balanced(fold, bases.layer(Base { is_banded: false, ..ridge.base }));
    // The shares of the variance for one block, and for each of the others.
    let mut kinds = vec![[1.0_f64, 0.0]];
    kinds.extend((!is_alone).then_some([1.0, OTHER_BLOCKS]));
    kinds.extend((!is_alone && OMITTED_BLOCKS.contains(&count)).then_some([0.0, 1.0]));
    let layer = |shares: [f64; 2], chosen: usize| {
        let weight = |(weight, block): (&f64, &Option<usize>)| {
            shares[usize::from(*block != Some(chosen))].sqrt() * weight
        };
        normalised(&fold.std_devs, weights.iter().zip(&fold.study.blocks).map(weight).collect())
    };
    kinds
        .into_iter()
        .flat_map(|shares| (0..count).map(move |chosen| (shares, chosen)))
        .map(|(shares, chosen)| layer(shares, chosen))
        .collect()
}
