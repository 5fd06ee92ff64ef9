//! The one path from a recipe to a fit, for a fold and for all rows alike.

use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};
use twolayer_estimators::{KernelLayer, KernelModel, Pcr, Pls, ReducedRank};
use twolayer_linalg::{
    multiply_add, product, scale_columns, scale_rows, scaled_rows, serde_matrix, zeros,
};

use crate::error::Result;
use crate::first_layer::FirstLayer;
use crate::fold::Fold;
use crate::prepared::{Prepared, View};
use crate::recipe::{Fill, Layer, Recipe, Rule, Scaling};
use crate::rules::{components, criterion, kernel, per_output, ridge, sparse};
use crate::training::Level;
use crate::{TuningError, layers};

/// A recipe with all that couples the outputs learned. It solves each output alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    fill: Fill,
    /// Factors on the training rows' weights; empty for none.
    row_factors: Vec<f64>,
    layers: Vec<FirstLayer>,
    total_penalty: f64,
    pub(crate) second: SecondLayer,
    /// Whether it is plain ridge, in place of a recipe whose structure the rows do not show.
    pub(crate) stands_in: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum SecondLayer {
    Nothing,
    Ridge {
        own_scale: bool,
    },
    /// The fitted values are `U(diag(kept) z + outer · innerᵀz)`.
    Smoother {
        kept: Vec<f64>,
        #[serde(with = "serde_matrix")]
        outer: Mat<f64>,
        #[serde(with = "serde_matrix")]
        inner: Mat<f64>,
    },
    Posterior {
        prior: Vec<f64>,
        multiple: f64,
    },
    Sparse,
    /// Ridge at the penalty, without a decomposition.
    Direct,
    /// The coefficients are `map · z`, after so many steps that ended at this R.
    Trained {
        #[serde(with = "serde_matrix")]
        map: Mat<f64>,
        steps: usize,
        criterion: f64,
    },
    Kernel(KernelLayer),
}

/// A fit, in the units of the outputs.
pub(crate) struct Fitted {
    /// The linear part, in the form that the fold gathers.
    pub(crate) gathered: Mat<f64>,
    pub(crate) level: Level,
    pub(crate) kernel: Option<KernelModel>,
}

/// The T for which the fitted values of rank h are `U TTᵀZ`, with its first h columns.
pub(crate) fn latent_scores(
    view: &View,
    coordinates: &Mat<f64>,
    rule: &Rule,
    total_penalty: f64,
) -> Result<Mat<f64>> {
    let design = &view.design;
    Ok(match *rule {
        Rule::Pls(n_hidden) => Pls { n_hidden }.scores(design, coordinates.as_ref())?,
        Rule::Pcr(n_hidden) => Pcr { n_hidden }.scores(design)?,
        Rule::ReducedRank(n_hidden) => {
            let estimator =
                ReducedRank { n_hidden, penalty: total_penalty / design.n_samples() as f64 };
            let mut scores = estimator.components(design, coordinates.as_ref())?.inputs;
            scale_rows(scores.as_mut(), design.singular_values()?);
            scores
        }
        _ => zeros(coordinates.nrows(), 0),
    })
}

impl Recipe {
    /// Learns from the fold's training rows. There is no part if they show no sign of the recipe's structure.
    pub(crate) fn learn(&self, fold: &Fold<'_>) -> Result<Option<Part>> {
        let (fill, plain) = (self.base.fill, fold.prepared(self.base.fill)?);
        let mut part = Part {
            fill,
            row_factors: Vec::new(),
            layers: Vec::new(),
            total_penalty: 0.0,
            second: SecondLayer::Nothing,
            stands_in: false,
        };
        if self.rule == Rule::Mean {
            return Ok(Some(part));
        }
        if let (Layer::Kernel(metric), &Rule::Filter(multiple)) = (self.layer, &self.rule) {
            let layer = layers::kernel::layer(fold, self.base, metric)?;
            let total_penalty = multiple * kernel::likeliest(fold, fill, &layer)?;
            return Ok(Some(Part {
                total_penalty,
                second: SecondLayer::Kernel(KernelLayer::clone(&layer)),
                ..part
            }));
        }
        (part.layers, part.total_penalty) = layers::of_recipe(&plain, self)?;
        let Some(layer) = part.layers.first() else { return Ok(None) };
        if let (Layer::Relevance(_), &Rule::Filter(multiple)) = (self.layer, &self.rule)
            && plain.suits_normal(layer, multiple * part.total_penalty)
        {
            return Ok(Some(Part {
                total_penalty: multiple * part.total_penalty,
                second: SecondLayer::Direct,
                ..part
            }));
        }
        if self.weighted {
            let dof = plain.view(layer)?.kept_fractions(part.total_penalty).iter().sum();
            let Some(factors) = fold.size_factors(layer, dof)? else { return Ok(None) };
            part.row_factors = factors;
        }
        let rows = part.rows(fold)?;
        let view = rows.view(layer)?;
        if self.weighted {
            let unweighted = plain.view(layer)?;
            part.total_penalty = unweighted.usable(part.total_penalty) * rows.likeliest(&view)?.0
                / plain.likeliest(&unweighted)?.0;
        }
        if matches!(self.rule, Rule::PerOutput { .. } | Rule::Sparse) {
            part.total_penalty = view.usable(part.total_penalty);
        }
        let (penalty, rank) = (part.total_penalty, view.eigenvalues.len());
        part.second = match self.rule {
            Rule::Mean => SecondLayer::Nothing,
            Rule::Ridge => {
                let own_scale = self.base.scaling == Scaling::Standardised
                    && !fold.study.treatment.scale_outputs;
                SecondLayer::Ridge { own_scale }
            }
            Rule::Filter(multiple) => SecondLayer::Smoother {
                kept: view.kept_fractions(multiple * penalty),
                outer: zeros(rank, 0),
                inner: zeros(rank, 0),
            },
            Rule::PerOutput { multiple } => SecondLayer::Posterior {
                prior: per_output::learn(&rows, &part.layers, penalty)?,
                multiple,
            },
            Rule::Components(ref mixtures) => {
                let (kept, outer, inner) = components::learn((&rows, &view), mixtures)?;
                SecondLayer::Smoother { kept, outer, inner }
            }
            Rule::Sparse => SecondLayer::Sparse,
            Rule::ReducedRank(_) | Rule::Pls(_) | Rule::Pcr(_) => {
                let scores = latent_scores(&view, &view.coordinates, &self.rule, penalty)?;
                SecondLayer::Smoother {
                    kept: vec![0.0; rank],
                    outer: scores.clone(),
                    inner: scores,
                }
            }
            Rule::Criterion { dof_weight, steps } => {
                let fit = criterion::train((&rows, &view), (penalty, dof_weight, steps), |_| ())?;
                SecondLayer::Trained {
                    map: fit.smoother,
                    steps: fit.step,
                    criterion: fit.criterion,
                }
            }
        };
        Ok(Some(part))
    }

    /// Learns what other recipes may share with this one, so that no two threads do.
    pub(crate) fn prepare(&self, fold: &Fold<'_>) -> Result<()> {
        let rows = fold.prepared(self.base.fill)?;
        match self.layer {
            _ if self.rule == Rule::Mean => Ok(()),
            Layer::Relevance(_) => layers::of_recipe(&rows, self).map(drop),
            Layer::Kernel(_) => self.learn(fold).map(drop),
            _ => rows.view(&layers::of_base(&rows, self.base)?).map(drop),
        }
    }

    /// Ridge on the same base, which stands in where there is no part.
    pub(crate) fn plain(&self) -> Self {
        Self::new(self.base, Rule::Filter(1.0), self.total_penalty)
    }

    /// The part, or that of [`Recipe::plain`].
    pub(crate) fn learn_or_plain(&self, fold: &Fold<'_>) -> Result<Part> {
        let plain = || Ok(Part { stands_in: true, ..self.plain().learn_or_plain(fold)? });
        self.learn(fold)?.map_or_else(plain, Ok)
    }

    /// The predictions of the fold's test rows.
    pub(crate) fn predict(&self, fold: &Fold<'_>) -> Result<Mat<f64>> {
        self.learn_or_plain(fold)?.predict(fold)
    }
}

impl Part {
    fn rows<'a>(&self, fold: &Fold<'a>) -> Result<Arc<Prepared<'a>>> {
        match self.layers.first().filter(|_| !self.row_factors.is_empty()) {
            Some(layer) => fold.weighted(self.fill, layer, &self.row_factors),
            None => fold.prepared(self.fill),
        }
    }

    /// The same, with the inputs of every output on one scale.
    pub(crate) fn sharing_scale(mut self) -> Self {
        if let SecondLayer::Ridge { own_scale } = &mut self.second {
            *own_scale = false;
        }
        self
    }

    /// Whether it was learned on as many rows and features as the fold has.
    pub(crate) fn suits(&self, fold: &Fold<'_>) -> bool {
        let d = fold.study.n_features();
        [0, fold.training.rows.len()].contains(&self.row_factors.len())
            && self.layers.iter().all(|layer| layer.weights.len() == d && layer.memory.len() <= d)
            && !matches!(&self.second, SecondLayer::Kernel(layer) if layer.weights.len() != d)
    }

    pub(crate) fn solve(&self, fold: &Fold<'_>) -> Result<Fitted> {
        // The level is always that of the user's weights, so that training residuals sum to zero.
        let (rows, mut level) = (self.rows(fold)?, Level::of(&fold.prepared(self.fill)?.sample));
        let layer = self.layers.first().filter(|_| self.second != SecondLayer::Direct);
        let (view, mut kernel) = (layer.map(|layer| rows.view(layer)).transpose()?, None);
        let mut gathered = match (&self.second, &view) {
            (SecondLayer::Kernel(layer), _) => {
                let (model, own) = kernel::solve(fold, self.fill, layer, self.total_penalty)?;
                (kernel, level) = (Some(model), own);
                fold.nothing()
            }
            (SecondLayer::Direct, _) if !self.layers.is_empty() => {
                let (normal, penalty) = (rows.normal(&self.layers[0])?, self.total_penalty);
                match fold.gathers_coefficients() {
                    true => normal.coefficients(rows.watched(), penalty)?,
                    false => normal.predictions(rows.watched(), fold.test_x.as_ref(), penalty)?,
                }
            }
            (SecondLayer::Nothing, _) | (_, None) => fold.nothing(),
            (&SecondLayer::Ridge { own_scale }, Some(view)) => {
                let gathered;
                (gathered, level) = ridge::solve(fold, view, self.total_penalty, own_scale)?;
                gathered
            }
            (SecondLayer::Smoother { kept, outer, inner }, Some(view))
                if kept.len() == view.eigenvalues.len() =>
            {
                fold.gather(view, |outputs| {
                    let z = view.coordinates.get(.., outputs);
                    let mut shrunk = scaled_rows(z, kept);
                    multiply_add(
                        shrunk.as_mut(),
                        outer.as_ref(),
                        product(inner.transpose(), z).as_ref(),
                        1.0,
                    );
                    shrunk
                })?
            }
            (SecondLayer::Posterior { prior, multiple }, _) => per_output::solve(
                (fold, &rows),
                (&self.layers, prior),
                (self.total_penalty, *multiple),
            )?,
            (SecondLayer::Sparse, Some(view)) => {
                sparse::solve(fold, (&rows, view), self.total_penalty)?
            }
            (SecondLayer::Trained { map, .. }, Some(view))
                if map.ncols() == view.eigenvalues.len() =>
            {
                fold.gather_coefficients(
                    &view.layer,
                    product(map.as_ref(), view.coordinates.as_ref()),
                )
            }
            _ => return Err(other_inputs()),
        };
        if fold.study.treatment.scale_outputs {
            scale_columns(gathered.as_mut(), &rows.scales);
        }
        Ok(Fitted { gathered, level, kernel })
    }

    /// The predictions of the fold's test rows.
    pub(crate) fn predict(&self, fold: &Fold<'_>) -> Result<Mat<f64>> {
        let Fitted { gathered: mut predictions, level, kernel } = self.solve(fold)?;
        if fold.gathers_coefficients() {
            predictions = match self.layers.is_empty() {
                true => zeros(fold.test_rows.len(), predictions.ncols()),
                false => product(fold.test_x.as_ref(), predictions.as_ref()),
            };
        }
        if let Some(kernel) = kernel {
            predictions += kernel.predict(
                fold.study.features.filled_rows(&fold.test_rows, &fold.training.lag_fill).as_ref(),
            );
        }
        level.add_to(&mut predictions, &fold.test_covariates, 1.0);
        Ok(predictions)
    }

    /// Frees what the fold holds for earlier parts, but not for this one or for these layers.
    pub(crate) fn tidy(&self, fold: &Fold<'_>, bases: &[FirstLayer]) {
        let kernel = match &self.second {
            SecondLayer::Kernel(layer) => Some(layer),
            _ => None,
        };
        fold.keep_only(&bases.iter().chain(&self.layers).collect::<Vec<_>>(), kernel);
    }
}

pub(crate) fn other_inputs() -> TuningError {
    TuningError::Conflict("this plan was learned on other inputs".into())
}
