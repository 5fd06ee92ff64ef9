//! Whether it says something that an input is missing, as when it was below a limit of detection.

use std::borrow::Cow;

use twolayer_linalg::evenly;
use twolayer_model::{Data, Features};

use crate::constants::{ABSENCE_OPERATIONS, ABSENCE_STDERRS};
use crate::error::Result;
use crate::fit::{self, Request, tuning_folds};
use crate::monitor::Watch;
use crate::search::Depth;
use crate::study::{Study, Treatment};
use crate::{Method, Tuner};

impl Tuner {
    /// The features, with one more for the absence of each input that has gaps, if tuned ridge on
    /// these rows predicts better with those.
    pub(crate) fn with_telling_absence<'f, 'a>(
        &self,
        (data, features): (&Data<'a>, Cow<'f, Features<'a>>),
        rows: &[usize],
        watch: &Watch<'_>,
    ) -> Result<Cow<'f, Features<'a>>> {
        if !features.lacks_numbers() {
            return Ok(features);
        }
        let weights = data.relative_weights();
        let marked = Features::clone(&features).indicating(
            features.inputs_with_gaps(&weights),
            rows,
            &weights,
        )?;
        let width = marked.map().n_features() as f64;
        let affordable =
            (ABSENCE_OPERATIONS / (width * width)).max((ABSENCE_OPERATIONS / width).sqrt());
        let tried = Vec::from_iter(evenly(rows.len(), affordable as usize).map(|k| rows[k]));
        let treatment =
            Treatment { scale_outputs: true, blend: false, kernel: false, ..self.treatment() };
        let [plain, with_marks] = [&*features, &marked]
            .map(|features| Study::new((data, features), tried.clone(), treatment, watch));
        let resampling = self.resampling.nested();
        // Rows that are too few to tell leave the features as they are.
        let Ok(Ok(folds)) = tuning_folds(&plain, &resampling) else { return Ok(features) };
        let request = Request {
            method: &Method::RIDGE,
            is_scaled: true,
            resampling: &resampling,
            folds: Ok(&folds),
            depth: Depth::Validated,
        };
        let scored =
            fit::run(&with_marks, request)?.validated.zip(fit::run(&plain, request)?.validated);
        let gain =
            scored.map(|(with_marks, plain)| with_marks.losses.gain_over(&plain.losses, &folds));
        let is_telling = gain.is_some_and(|(gain, stderr)| gain > ABSENCE_STDERRS * stderr);
        Ok(if is_telling { Cow::Owned(marked) } else { features })
    }
}
