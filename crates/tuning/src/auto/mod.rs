//! `auto`: a cross-validated blend of first layers. `docs/auto.md` explains the method.
//!
//! Each family in [`families`] proposes candidates, with their held-out residuals and a way to
//! refit them. Layers and coefficients are learned again within each fold; only a starting penalty
//! and the choice of which families to try come from all rows.

mod basis;
mod blend;
mod families;
mod filters;
mod reduced;
mod study;
mod total;

use std::sync::Arc;

use faer::{Mat, MatRef};

use self::basis::Basis;
use self::blend::Blend;
use self::families::{FAMILIES, Pilot};
use self::study::{Sample, Study};
use self::total::Total;
use crate::error::Result;
use crate::held_out::position_of_least;
use crate::tuner::Progress;
use crate::{Choice, Tuned, Tuner, Validation};

/// One part of the blend.
#[derive(Debug, Clone, PartialEq)]
pub struct Share {
    /// A short name for programs.
    pub name: &'static str,
    /// What it does, in plain words.
    pub description: &'static str,
    /// Its weight. The weights sum to one.
    pub weight: f64,
}

/// A short name, and a description.
type Title = (&'static str, &'static str);

/// Adds a candidate, fitted to all rows and outputs, to the total at the given weight.
type Refit<'a> = Box<dyn Fn(&mut Total<'_>, f64) -> Result<()> + Send + Sync + 'a>;

/// Supplies all rows, and their basis behind a candidate's layer.
trait WholeBasis: Fn(&mut Total<'_>) -> Result<(Arc<Sample>, Arc<Basis>)> + Send + Sync {}
impl<F: Fn(&mut Total<'_>) -> Result<(Arc<Sample>, Arc<Basis>)> + Send + Sync> WholeBasis for F {}

/// One way to fit the data.
struct Candidate<'a> {
    title: Title,
    /// Its held-out residuals on each fold.
    residuals: Vec<Mat<f64>>,
    refit: Refit<'a>,
}

impl Candidate<'_> {
    fn error(&self) -> f64 {
        self.residuals.iter().map(Mat::squared_norm_l2).sum()
    }
}

/// The candidate with the least held-out error.
fn best<'a, 'b>(candidates: &'a [Candidate<'b>]) -> &'a Candidate<'b> {
    &candidates[position_of_least(&candidates.iter().map(Candidate::error).collect::<Vec<_>>())]
}

pub(crate) fn fit(
    tuner: &Tuner,
    x: MatRef<'_, f64>,
    y: MatRef<'_, f64>,
    progress: Progress<'_>,
) -> Result<Tuned> {
    progress("trying ridge");
    let study = Study::new(tuner, x, y)?;
    let (pilot, mut candidates) = Pilot::new(&study)?;
    let mean_error = candidates[0].error();
    let ridges = 1..candidates.len();
    for (stage, family) in FAMILIES {
        progress(stage);
        candidates.extend(family(&study, &pilot, &candidates)?);
    }
    let blend = Blend::new(&candidates, &study.folds);
    let ridge = best(&candidates[ridges]);
    let (gain_over_ridge, gain_stderr) = match ridge.error() > 1e-12 * mean_error {
        true => blend.gain_over(ridge, &study.folds),
        false => (0.0, 0.0),
    };
    drop(pilot);

    progress("fitting all rows");
    let (mut total, mut shares) = (Total::new(&study), Vec::<Share>::new());
    for (candidate, &weight) in
        candidates.into_iter().zip(&blend.weights).filter(|&(_, &weight)| weight > 0.0)
    {
        (candidate.refit)(&mut total, weight)?;
        let (name, description) = candidate.title;
        match shares.iter_mut().find(|share| share.name == name) {
            Some(share) => share.weight += weight,
            None => shares.push(Share { name, description, weight }),
        }
    }
    shares.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let cells = (study.folds.tested_rows() * study.tuning_outputs.len()) as f64;
    Ok(Tuned {
        model: total.into_model(blend.error() / cells / x.nrows() as f64)?,
        choice: Choice::Auto { shares, gain_over_ridge, gain_stderr },
        validation: Some(Validation {
            mean_squared_error: blend.error() / cells,
            baseline: mean_error / cells,
            folds: Some(study.folds.per_repeat),
            outputs: study.tuning_outputs.len(),
            chose_settings: false,
        }),
    })
}
