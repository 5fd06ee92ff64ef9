//! The first layers of `auto`, each learned from one fold's training rows.

pub(crate) mod kernel;
mod relevance;
mod scales;
mod smooth;
mod support;

use std::sync::Arc;

use twolayer_linalg::reciprocals;

use crate::constants::{OMITTED_BLOCKS, OTHER_BLOCKS};
use crate::error::Result;
use crate::first_layer::FirstLayer;
use crate::prepared::Prepared;
use crate::recipe::{Base, Layer, Recipe, Scaling};

/// The layer of a base.
pub(crate) fn of_base(rows: &Prepared<'_>, base: Base) -> Result<FirstLayer> {
    if base.scaling == Scaling::Raw && scales::are_alike(&rows.input_std_devs) {
        return of_base(rows, Base { scaling: Scaling::Guarded, ..base });
    }
    let learn = || {
        let std_devs = &rows.input_std_devs;
        let varying = || std_devs.iter().map(|&std_dev| f64::from(std_dev > 0.0)).collect();
        Ok(vec![match base.scaling {
            _ if base.banded => {
                let plain = of_base(rows, Base { banded: false, ..base })?;
                scales::normalised(rows, relevance::of_blocks(rows, plain)?)
            }
            Scaling::Units => FirstLayer::diagonal(varying()),
            Scaling::Standardised => FirstLayer::diagonal(reciprocals(std_devs)),
            Scaling::Raw => {
                let guarded = of_base(rows, Base { scaling: Scaling::Guarded, ..base })?.weights;
                scales::normalised(
                    rows,
                    guarded.iter().map(|&weight| f64::from(weight > 0.0)).collect(),
                )
            }
            Scaling::Guarded => scales::guarded(rows)?,
        }])
    };
    Ok(rows.learned.layers.get(&(base, Layer::Plain, 0.0), learn)?[0].clone())
}

/// The layers of a recipe, with nλ behind them. There are none if the rows show no sign of the
/// structure that they stand for.
pub(crate) fn of_recipe(rows: &Prepared<'_>, recipe: &Recipe) -> Result<(Vec<FirstLayer>, f64)> {
    let (base, penalty) = (of_base(rows, recipe.base)?, recipe.total_penalty);
    let usable = || Ok::<_, crate::TuningError>(rows.view(&base)?.usable(penalty));
    Ok(match recipe.layer {
        Layer::Plain | Layer::Kernel(_) => (vec![base], penalty),
        Layer::Blocks { alone } => {
            let plain = of_base(rows, Base { banded: false, ..recipe.base })?;
            let by_block = |shares| for_each_block(rows, &plain, shares);
            let mut layers = Vec::new();
            if !alone {
                layers.push(base);
                layers.extend(by_block([1.0, OTHER_BLOCKS]));
                if OMITTED_BLOCKS.contains(&rows.study.features.map().block_names().len()) {
                    layers.extend(by_block([0.0, 1.0]));
                }
            }
            layers.extend(by_block([1.0, 0.0]));
            (layers, penalty)
        }
        Layer::Relevance(stage) => {
            let key = (recipe.base, Layer::Relevance(crate::recipe::Stage::Early), penalty);
            let stages: Arc<Vec<FirstLayer>> = rows.learned.layers.get(&key, || {
                let guarded = of_base(
                    rows,
                    Base { scaling: Scaling::Guarded, banded: false, ..recipe.base },
                )?;
                relevance::of_inputs(rows, (&base, usable()?), &scales::idle(rows, &guarded))
            })?;
            (Vec::from_iter(stages.get(stage as usize).cloned()), 1.0)
        }
        Layer::Smooth(length) => match smooth::layer(rows, &base, length) {
            Some(layer) => {
                let [from, to] = [&base, &layer].map(|layer| rows.likeliest(&*rows.view(layer)?));
                (vec![layer], usable()? * to?.0 / from?.0)
            }
            None => (Vec::new(), penalty),
        },
    })
}

/// For each block, the layer in which it and each of the others have these shares of the variance.
fn for_each_block(rows: &Prepared<'_>, plain: &FirstLayer, shares: [f64; 2]) -> Vec<FirstLayer> {
    let (balanced, blocks) = (relevance::balanced(rows, plain), &rows.study.blocks);
    let layer = |own: usize| {
        let weight = |j: usize| shares[usize::from(blocks[j] != Some(own))].sqrt() * balanced[j];
        scales::normalised(rows, (0..blocks.len()).map(weight).collect())
    };
    (0..rows.study.features.map().block_names().len()).map(layer).collect()
}
