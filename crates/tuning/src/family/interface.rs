//! What a family is given, and what it must provide.

use std::collections::BTreeMap;

use faer::Mat;
use serde::{Deserialize, Serialize};
use twolayer_estimators::KernelModel;

use crate::constants::CAUTION;
use crate::error::Result;
use crate::fold::{Base, Bases, Batch};
use crate::learned::Learned;
use crate::study::Study;

/// Ridge on one base, at the total penalty nλ that did best there.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct TunedRidge {
    pub(crate) base: Base,
    pub(crate) total_penalty: f64,
    /// The same, brought to where the fit still responds to it.
    pub(crate) usable_penalty: f64,
    /// The degrees of freedom of the fit, as a share of the rows.
    pub(crate) freedom: f64,
}

/// What trying ridge on some folds has decided.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The best of all, from which most families start.
    pub(crate) best: TunedRidge,
    /// The best that neither borrows nor weights blocks: what a user would call tuned ridge.
    pub(crate) plain: TunedRidge,
    /// The best on the other scale than `best`.
    pub(crate) other: TunedRidge,
    /// The best on the guarded scale.
    pub(crate) guarded: TunedRidge,
    /// What each family's [`Scout`] has settled, by its name.
    pub(crate) scouted: BTreeMap<String, Curves>,
    /// Whether the rows are known to be independent, so that their evidence can be believed.
    pub(crate) are_independent: bool,
}

/// A few lists of numbers.
pub(crate) type Curves = Vec<Vec<f64>>;

/// How a family learns from the first visit to the folds, while ridge's decompositions are at hand.
#[derive(Clone, Copy)]
pub(crate) struct Scout {
    pub(crate) name: &'static str,
    /// What one fold shows, given the base on which ridge does best there. Folds' curves add up.
    pub(crate) measure: fn(&Bases<'_>, Base) -> Result<Curves>,
    /// What those of a jury call for.
    pub(crate) settle: fn(&[&Curves]) -> Curves,
}

impl Settings {
    pub(super) fn scouted(&self, scout: Scout) -> &[Vec<f64>] {
        self.scouted.get(scout.name).map_or(&[], Vec::as_slice)
    }

    /// The multiples of a penalty that the evidence chose, at which to fit.
    pub(crate) fn multiples(&self) -> &'static [f64] {
        if self.are_independent { &[1.0] } else { &[1.0, CAUTION] }
    }
}

/// What every family starts from in one fold.
pub(crate) struct Start<'a> {
    pub(crate) bases: Bases<'a>,
    pub(crate) settings: Settings,
}

/// A short name for programs, and what a variant does in plain words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Title(pub(crate) &'static str, pub(crate) &'static str);

/// A family offers the blend one fit or several, which are its variants.
pub(crate) trait Family: Sync {
    /// Most families need none.
    fn scout(&self) -> Option<Scout> {
        None
    }

    /// There are none if the family has no meaning for a study. Their number is the same in all folds.
    fn variants(&self, study: &Study<'_>, settings: &Settings) -> Vec<Title>;

    /// Learns all that couples the outputs, and makes the `wanted` variants ready to fit any of them.
    /// There is no solver if the training rows show no sign of the family's idea. Ridge then stands in.
    fn learn<'a>(
        &self,
        start: &Start<'a>,
        learned: &mut Learned,
        wanted: &[bool],
    ) -> Result<Option<Solver<'a>>>;

    /// Whether its fits are linear in the features.
    fn is_linear(&self) -> bool {
        true
    }

    /// Whether a plan keeps it for other outputs, even if none of those that tuned it had use for it.
    fn is_spare(&self) -> bool {
        false
    }
}

/// The fit of each wanted variant to a batch of outputs.
pub(crate) type Fits = Vec<Option<Mat<f64>>>;
type Solve<'a> = dyn Fn(&Batch<'_, 'a>) -> Result<Fits> + Send + Sync + 'a;

/// Fits each output on its own values alone.
pub(crate) struct Solver<'a> {
    pub(crate) solve: Box<Solve<'a>>,
    /// In the last fit of a nonlinear family: what each wanted variant adds to its linear fit.
    pub(crate) kernels: Vec<Option<KernelModel>>,
}

impl<'a> Solver<'a> {
    pub(crate) fn new(solve: impl Fn(&Batch<'_, 'a>) -> Result<Fits> + Send + Sync + 'a) -> Self {
        Self { solve: Box::new(solve), kernels: Vec::new() }
    }
}

/// Something for each variant that is wanted.
pub(super) fn for_wanted<T>(
    wanted: &[bool],
    mut make: impl FnMut(usize) -> Result<T>,
) -> Result<Vec<Option<T>>> {
    wanted
        .iter()
        .enumerate()
        .map(|(variant, is_wanted)| is_wanted.then(|| make(variant)).transpose())
        .collect()
}
