//! A weighted sum of the families' variants.

use std::ops::Range;

use faer::{Mat, MatMut};
use twolayer_estimators::KernelModel;
use twolayer_linalg::{scale_columns, zeros};
use twolayer_model::BlendPart;

use crate::error::Result;
use crate::family::{BEST_RIDGE, FAMILIES, Family, Settings, Solver, Start, Title};
use crate::learned::Learned;
use crate::parts::Rotation;
use crate::solution::Solution;
use crate::study::Study;
use crate::work::in_batches;

/// The variants of all families, in a row.
pub(crate) struct Lineup {
    /// The families that have any, each with the positions of its own.
    families: Vec<(&'static dyn Family, Range<usize>)>,
    titles: Vec<Title>,
    /// Whether the study admits each variant.
    can_try: Vec<bool>,
}

/// Weights on the variants, which sum to one for each output.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Weights {
    pub(crate) shared: Vec<f64>,
    /// The outputs that have weights of their own, in order.
    pub(crate) own: Vec<(usize, Vec<f64>)>,
}

impl Weights {
    /// All weight on one of so many variants.
    pub(crate) fn only(variant: usize, count: usize) -> Self {
        Self { shared: (0..count).map(|k| f64::from(k == variant)).collect(), own: Vec::new() }
    }

    /// A variant's weight for each of m outputs.
    pub(crate) fn of(&self, variant: usize, m: usize) -> Vec<f64> {
        let mut weights = vec![self.shared[variant]; m];
        self.own.iter().for_each(|(j, of_output)| weights[*j] = of_output[variant]);
        weights
    }
}

/// Adds each column of a fit, times its weight, to the column of the sum at its place.
pub(crate) fn add_weighted(
    mut sum: MatMut<'_, f64>,
    fit: &Mat<f64>,
    places: impl Iterator<Item = (usize, f64)>,
) {
    for ((place, weight), values) in
        places.zip(fit.col_iter()).filter(|((_, weight), _)| *weight != 0.0)
    {
        faer::zip!(sum.as_mut().col_mut(place), values)
            .for_each(|faer::unzip!(sum, value)| *sum += weight * value);
    }
}

impl Lineup {
    pub(crate) fn new(study: &Study<'_>, settings: &Settings) -> Self {
        let mut lineup = Self { families: Vec::new(), titles: Vec::new(), can_try: Vec::new() };
        for &family in FAMILIES {
            let first = lineup.titles.len();
            lineup.titles.extend(family.variants(study, settings));
            lineup.families.extend(
                (lineup.titles.len() > first).then_some((family, first..lineup.titles.len())),
            );
        }
        let can_try = |title: &Title| study.rotation.is_none() || Rotation::admits(title.0);
        lineup.can_try = lineup.titles.iter().map(can_try).collect();
        lineup
    }

    pub(crate) fn titles(&self) -> &[Title] {
        &self.titles
    }

    /// For each variant, whether it can be tried and its family passes a test.
    pub(crate) fn those(&self, test: impl Fn(&dyn Family) -> bool) -> Vec<bool> {
        let passes =
            self.families.iter().flat_map(|(family, variants)| vec![test(*family); variants.len()]);
        passes.zip(&self.can_try).map(|(passes, can_try)| passes && *can_try).collect()
    }

    /// The names of the variants that cannot be tried.
    pub(crate) fn untried(&self) -> Vec<String> {
        let titles = self.titles.iter().zip(&self.can_try).filter(|(_, can_try)| !**can_try);
        let mut names = Vec::from_iter(titles.map(|(title, _)| title.0.to_owned()));
        names.dedup();
        names
    }

    /// The solver of each family that has a wanted variant and finds its idea in the rows, with the
    /// positions of its variants. Each is made only when it is asked for.
    pub(crate) fn solvers<'s, 'a>(
        &'s self,
        start: &'s Start<'a>,
        learned: &'s mut Learned,
        wanted: &'s [bool],
    ) -> impl Iterator<Item = Result<(Range<usize>, Solver<'a>)>> + use<'s, 'a> {
        let families =
            self.families.iter().filter(|(_, variants)| wanted[variants.clone()].contains(&true));
        families.filter_map(|(family, variants)| {
            let solver = family.learn(start, learned, &wanted[variants.clone()]).transpose()?;
            Some(solver.map(|solver| (variants.clone(), solver)))
        })
    }

    /// Learns what these families need of the outputs, and fits none.
    pub(crate) fn prepare(
        &self,
        start: &Start<'_>,
        learned: &mut Learned,
        test: impl Fn(&dyn Family) -> bool,
    ) -> Result<()> {
        let mut families = self.families.iter().filter(|(family, variants)| {
            test(*family) && self.can_try[variants.clone()].contains(&true)
        });
        families.try_for_each(|(family, variants)| {
            family.learn(start, learned, &vec![false; variants.len()]).map(drop)
        })
    }

    /// The weighted sum of the fits of a fold without test rows, and its parts by name, largest first.
    pub(crate) fn solve(
        &self,
        start: &Start<'_>,
        learned: &mut Learned,
        weights: &Weights,
    ) -> Result<(Solution, Vec<BlendPart>)> {
        let study = start.bases.fold.study;
        let m = study.n_outputs();
        let mut weights =
            Vec::from_iter((0..self.titles.len()).map(|variant| weights.of(variant, m)));
        let mut fit = zeros(study.n_features() + 1, m);
        let (mut kernels, mut std_devs) = (Vec::new(), vec![0.0; m]);
        study.watch.stage("fitting all rows", self.families.len())?;
        // Ridge comes after those that it may have to stand in for.
        for (family, variants) in self.families.iter().rev() {
            let of_family = &weights[variants.clone()];
            let is_used = |of_variant: &Vec<f64>| of_variant.iter().any(|&weight| weight > 0.0);
            let wanted = Vec::from_iter(of_family.iter().map(is_used));
            let solver = wanted.contains(&true).then(|| family.learn(start, learned, &wanted));
            if let Some(solver) = solver.transpose()?.flatten() {
                let found = in_batches(study.watch, m, [fit.as_mut()], |outputs, [sum]| {
                    add_batch(sum, start, &solver, outputs, of_family)
                })?;
                found.into_iter().flatten().for_each(|(j, std_dev)| std_devs[j] = std_dev);
                for (kernel, of_variant) in solver.kernels.into_iter().zip(of_family) {
                    add_kernel(&mut kernels, kernel, of_variant);
                }
            } else {
                hand_to_ridge(&mut weights, variants.clone());
            }
            study.watch.step()?;
        }
        Ok((Solution { fit, kernels, std_devs: Some(std_devs) }, self.parts(&weights)))
    }

    fn parts(&self, weights: &[Vec<f64>]) -> Vec<BlendPart> {
        let part = |(Title(name, description), weights): (&Title, &Vec<f64>)| BlendPart {
            name: (*name).into(),
            weight: weights.iter().sum::<f64>() / weights.len() as f64,
            description: (*description).into(),
        };
        merged_parts(self.titles.iter().zip(weights).map(part).filter(|part| part.weight > 0.0))
    }
}

/// Adds one family's fits of some outputs to their sum, given each variant's weights on all outputs.
/// Returns the standard deviation of each output that it fitted.
fn add_batch<'a>(
    mut sum: MatMut<'_, f64>,
    start: &Start<'a>,
    solver: &Solver<'a>,
    outputs: Range<usize>,
    weights: &[Vec<f64>],
) -> Result<Vec<(usize, f64)>> {
    let has_weight = |&j: &usize| weights.iter().any(|of_variant| of_variant[j] > 0.0);
    let batch = start.bases.batch(outputs.clone().filter(has_weight).collect());
    if batch.outputs.is_empty() {
        return Ok(Vec::new());
    }
    for (fit, of_variant) in (solver.solve)(&batch)?.iter().zip(weights) {
        if let Some(fit) = fit {
            let places = batch.outputs.iter().map(|&j| (j - outputs.start, of_variant[j]));
            add_weighted(sum.as_mut(), fit, places);
        }
    }
    let std_devs = &batch.targets(start.settings.best.base).std_devs;
    Ok(batch.outputs.iter().copied().zip(std_devs.iter().copied()).collect())
}

/// Moves the weights of these variants to the ridge that stands in for them.
fn hand_to_ridge(weights: &mut [Vec<f64>], variants: Range<usize>) {
    for variant in variants.filter(|&variant| variant != BEST_RIDGE) {
        for j in 0..weights[variant].len() {
            weights[BEST_RIDGE][j] += std::mem::take(&mut weights[variant][j]);
        }
    }
}

/// One part for each name, with the sum of its weights, largest first.
pub(crate) fn merged_parts(parts: impl IntoIterator<Item = BlendPart>) -> Vec<BlendPart> {
    let mut merged = Vec::<BlendPart>::new();
    for part in parts {
        match merged.iter_mut().find(|known| known.name == part.name) {
            Some(known) => known.weight += part.weight,
            None => merged.push(part),
        }
    }
    merged.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    merged
}

/// Functions behind the same layer share their centres.
fn add_kernel(kernels: &mut Vec<KernelModel>, kernel: Option<KernelModel>, weights: &[f64]) {
    let Some(mut kernel) = kernel else { return };
    scale_columns(kernel.duals.as_mut(), weights);
    match kernels.iter_mut().find(|known| known.layer == kernel.layer) {
        Some(known) => known.duals += kernel.duals,
        None => kernels.push(kernel),
    }
}
