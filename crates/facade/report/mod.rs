//! One HTML page on a fit, an evaluation, a test set or the tests of significance.

mod charts;
mod discoveries;
mod factors;
mod inputs;
mod outputs;
mod rows;

use faer::{Mat, MatRef};
use twolayer_model::{
    Apart, BlendPart, BlockShares, Data, Model, ModelError, Record, Scores, counted,
};
use twolayer_plot::Page;
use twolayer_spectral::Source;
use twolayer_tuning::{Evaluation, Folds, Monitor, Significance, Tuned, Tuner, TuningError};

/// The blocks' shares of a model are measured on at most this many rows, and cells of features.
const SHARE_ROWS: usize = 4096;
const SHARE_CELLS: usize = 1 << 23;
/// The page of a fit tests the rank at this level, unless that would take more bytes than this.
const RANK_LEVEL: f64 = 0.05;
const RANK_BYTES: f64 = 1e9;

/// The data that a report is about.
#[derive(Debug, Clone, Copy)]
pub struct Report<'a> {
    /// The rows.
    pub data: &'a Data<'a>,
    /// A name for each row.
    pub labels: Option<&'a [String]>,
    /// The name of each row's group.
    pub groups: Option<&'a [String]>,
    /// What made the page.
    pub command: &'a str,
}

impl Report<'_> {
    /// The page of a fit. It refits each fold, to show how much the coefficients vary and what
    /// the first few factors predict.
    ///
    /// # Errors
    /// If the fit is not one to these data, or the monitor breaks.
    pub fn of_fit(&self, tuned: &Tuned, monitor: Monitor<'_>) -> Result<String, TuningError> {
        let (record, mut page) =
            (&tuned.record, Page::new(&format!("twolayer fit: {}", self.sizes())));
        match (&record.validation, &tuned.held_out, &tuned.folds) {
            (Some(validation), Some(held_out), Some(folds)) => {
                let scores = self.scores(held_out.as_ref(), &record.wild_rows);
                let gains = record
                    .describe()
                    .into_iter()
                    .filter(|line| line.0 == "Gain")
                    .flat_map(|line| line.1);
                let sentence = |gain: String| match gain.strip_prefix("none: ") {
                    Some(tie) => format!(" On the same folds, {tie}."),
                    None => format!(" It has {gain}."),
                };
                let gains: String = gains.map(sentence).collect();
                page.lead(&format!(
                    "{}, measured{} by {}.{}{gains}",
                    verdict(&record.method, validation.r2, &scores),
                    validation.coverage(),
                    validation.how(),
                    second_score(validation.apart.as_ref()),
                ));
                let caveat = validation.chose_settings.then(|| {
                    "These rows also chose the settings, so this is slightly optimistic.".into()
                });
                notes(&mut page, caveat.into_iter().chain(reason(folds)), &tuned.notes);
                outputs::section(
                    &mut page,
                    "Held-out predictions",
                    (self.data, held_out.as_ref()),
                    &scores,
                );
                self.rows(&mut page, held_out.as_ref(), &scores, &record.wild_rows);
                let is_affordable = tuned.model.factors.is_some()
                    && Tuner::memory_for_tests(self.data) < RANK_BYTES;
                let rank = is_affordable.then(|| tuned.rank_test(self.data)).transpose()?;
                self.fitted_factors(
                    &mut page,
                    tuned,
                    rank.as_ref().map(|test| (test, RANK_LEVEL)),
                    monitor,
                )?;
                let stderrs = tuned.coefficient_stderrs(self.data, monitor)?;
                inputs::section(&mut page, &tuned.model, stderrs.as_ref(), &scores);
            }
            _ => {
                let cause = record.unvalidated.as_deref().unwrap_or("too few rows");
                page.lead(&format!("How well this model predicts is not known: {cause}."));
                inputs::section(&mut page, &tuned.model, None, &Scores::default());
            }
        }
        learned(&mut page, Some(record), &record.blend);
        blocks(&mut page, &self.block_shares(&tuned.model)?, "on the training rows");
        Ok(self.finish(page))
    }

    /// The page of some tests, with the factors of the fit that goes with them.
    ///
    /// # Errors
    /// As [`Report::of_fit`].
    pub fn of_significance(
        &self,
        found: &Significance,
        tuned: &Tuned,
        monitor: Monitor<'_>,
    ) -> Result<String, TuningError> {
        let mut page = Page::new(&format!("twolayer significance: {}", self.sizes()));
        crate::text::findings(found)
            .into_iter()
            .for_each(|(heading, line)| page.lead(&format!("{heading}: {line}.")));
        notes(&mut page, None, &found.notes);
        discoveries::sections(&mut page, found, self.data.schema());
        self.fitted_factors(
            &mut page,
            tuned,
            found.rank.as_ref().map(|test| (test, found.level)),
            monitor,
        )?;
        learned(&mut page, Some(&tuned.record), &tuned.record.blend);
        Ok(self.finish(page))
    }

    fn fitted_factors(
        &self,
        page: &mut Page,
        tuned: &Tuned,
        rank: Option<factors::RankAt<'_>>,
        monitor: Monitor<'_>,
    ) -> Result<(), TuningError> {
        let has_curve = tuned.model.factors.is_some() && tuned.folds.is_some();
        let curve = has_curve.then(|| tuned.factor_curve(self.data, monitor)).transpose()?;
        Ok(self.factors(page, &tuned.model, curve.as_ref(), rank)?)
    }

    /// The page of a nested cross-validation on these folds.
    pub fn of_evaluation(&self, evaluation: &Evaluation, folds: &Folds) -> String {
        let Evaluation { methods, scores, predictions, .. } = evaluation;
        let (chosen, mut page) =
            (&methods[0], Page::new(&format!("twolayer evaluate: {}", self.sizes())));
        let rival =
            methods[1..].iter().min_by(|a, b| a.relative_error.total_cmp(&b.relative_error));
        let comparison =
            rival.filter(|_| scores.mean_r2().is_some()).map_or(String::new(), |rival| {
                let lead = rival.relative_error - chosen.relative_error;
                let outcome = match lead.abs() > 2.0 * rival.paired_stderr {
                    false => "a tie",
                    true if lead > 0.0 => "worse",
                    true => "better",
                };
                format!(
                    " The best baseline, {}, has R² = {:.3}: {outcome}, at {:+.4} ± {:.4}.",
                    rival.name,
                    1.0 - rival.relative_error,
                    -lead,
                    rival.paired_stderr
                )
            });
        let verdict = verdict(&chosen.name, scores.mean_r2(), scores);
        page.lead(&format!(
            "{verdict}, measured on {} by nested cross-validation with {}.{}{comparison}",
            crate::text::rows_scored(evaluation),
            folds.how(),
            second_score(evaluation.apart.as_ref()),
        ));
        notes(&mut page, reason(folds), &evaluation.notes);
        outputs::section(
            &mut page,
            "Held-out predictions",
            (self.data, predictions.as_ref()),
            scores,
        );
        page.heading("Methods side by side");
        let row = |(k, score): (usize, &twolayer_tuning::Score)| {
            let difference = format!(
                "{:+.4} ± {:.4}",
                chosen.relative_error - score.relative_error,
                score.paired_stderr
            );
            vec![
                score.name.clone(),
                format!("{:.4} ± {:.4}", 1.0 - score.relative_error, score.stderr),
                if k > 0 { difference } else { String::new() },
            ]
        };
        page.table(
            &["method", "mean R²", &format!("against {}", chosen.name)],
            methods.iter().enumerate().map(row),
        );
        page.paragraph("± is one standard error, and differences are paired. One within two standard errors could be chance.");
        self.rows(&mut page, predictions.as_ref(), scores, &evaluation.wild_rows);
        inputs::section(
            &mut page,
            &evaluation.typical,
            evaluation.coefficient_stderrs.as_ref(),
            scores,
        );
        learned(&mut page, None, &evaluation.blend);
        blocks(&mut page, &evaluation.block_shares, "on held-out rows");
        self.finish(page)
    }

    /// The page of a saved model on these rows as a test set, given what [`Model::score`] found.
    ///
    /// # Errors
    /// If the rows do not suit the model.
    pub fn of_score(
        &self,
        (model, record): (&Model, &Record),
        (scores, predictions): (&Scores, &Mat<f64>),
    ) -> Result<String, ModelError> {
        let n = self.data.y().nrows();
        let mut page = Page::new(&format!("twolayer score: {}", self.sizes()));
        let expected = record
            .validation
            .as_ref()
            .filter(|validation| validation.pooled_r2.is_none())
            .and_then(|validation| validation.r2);
        let expected = expected.map_or(String::new(), |r2| {
            format!(" When it was fitted, held-out rows gave {r2:.3}.")
        });
        page.lead(&format!(
            "{}, measured on {}.{expected}",
            verdict(&record.method, scores.mean_r2(), scores),
            counted(n, "test row")
        ));
        let novelty = model.novelty(self.data.inputs())?;
        notes(&mut page, None, &novelty.warnings(n, model.schema(), self.labels));
        outputs::section(&mut page, "Predictions", (self.data, predictions.as_ref()), scores);
        self.rows(&mut page, predictions.as_ref(), scores, &[]);
        self.factors(
            &mut page,
            model,
            model.factors.as_ref().and_then(|factors| factors.curve.as_ref()),
            None,
        )?;
        inputs::section(&mut page, model, None, scores);
        learned(&mut page, Some(record), &record.blend);
        blocks(&mut page, &self.block_shares(model)?, "on the test rows");
        Ok(self.finish(page))
    }

    fn sizes(&self) -> String {
        let (n, m) = self.data.y().shape();
        format!(
            "{}, {}, {}",
            counted(n, "row"),
            counted(self.data.inputs().x.ncols(), "input"),
            counted(m, "output")
        )
    }

    fn scores(&self, predictions: MatRef<'_, f64>, wild_rows: &[usize]) -> Scores {
        let (mut weights, rows) =
            (self.data.relative_weights(), Vec::from_iter(0..predictions.nrows()));
        wild_rows.iter().for_each(|row| weights[row - 1] = 0.0);
        Scores::new(self.data.y(), &weights, &[(&rows, predictions)])
    }

    fn rows(
        &self,
        page: &mut Page,
        predictions: MatRef<'_, f64>,
        scores: &Scores,
        wild_rows: &[usize],
    ) {
        rows::section(
            page,
            (self.data, predictions),
            scores,
            [self.labels, self.groups],
            wild_rows,
        );
    }

    fn block_shares(&self, model: &Model) -> Result<Vec<(String, Vec<f64>)>, ModelError> {
        if model.schema().blocks.is_empty() {
            return Ok(Vec::new());
        }
        let (all, mut shares) = (self.data.relative_weights(), BlockShares::default());
        let most = (SHARE_CELLS / model.n_features()).clamp(256, SHARE_ROWS);
        let rows = Vec::from_iter((0..all.len()).step_by(all.len().div_ceil(most)));
        let (x, y) =
            (model.features.apply_to(self.data.inputs(), &rows)?, self.data.y().rows(&rows));
        let (predictions, weights) =
            (model.predict_rows(x.as_ref())?, Vec::from_iter(rows.iter().map(|&row| all[row])));
        shares.add(model, (x, y.as_ref()), &weights, predictions.as_ref());
        Ok(shares.finish(&Scores::new(
            y.as_ref(),
            &weights,
            &[(&Vec::from_iter(0..rows.len()), predictions.as_ref())],
        )))
    }

    fn finish(&self, mut page: Page) -> String {
        page.heading("How this page was made");
        page.code(self.command);
        page.paragraph(concat!("twolayer ", env!("CARGO_PKG_VERSION")));
        page.html()
    }
}

fn verdict(method: &str, r2: Option<f64>, scores: &Scores) -> String {
    let (method, m) = (Page::name(method), scores.r2.len());
    let over = if m > 1 { format!(", averaged over {m} outputs") } else { String::new() };
    match r2 {
        None => "No output varies, so there is nothing to predict".into(),
        Some(r2) if r2 <= 0.0 => {
            format!("{method} predicts no better than the mean: R² = {r2:.3}{over}")
        }
        Some(r2) => format!(
            "{method} removes {:.1}% of the mean's squared error: R² = {r2:.3}{over}",
            100.0 * r2
        ),
    }
}

fn second_score(apart: Option<&Apart>) -> String {
    apart.map_or(String::new(), |Apart { r2, by }| {
        format!(" That is for a new row from among these. With {by} held out whole, R² = {r2:.3}.")
    })
}

fn reason(folds: &Folds) -> Option<String> {
    folds.reason().map(|reason| format!("Folds: {reason}."))
}

fn notes(page: &mut Page, first: impl IntoIterator<Item = String>, notes: &[String]) {
    let notes =
        notes.iter().map(|note| format!("Note: {}.", note.chars().take(2000).collect::<String>()));
    first.into_iter().chain(notes).for_each(|note| page.paragraph(&note));
}

fn learned(page: &mut Page, record: Option<&Record>, blend: &[BlendPart]) {
    if record.is_some() || !blend.is_empty() {
        page.heading("What was learned");
    }
    if let Some((_, method)) = record.and_then(|record| record.describe().into_iter().next()) {
        page.paragraph(&format!("Method: {}.", method.concat()));
    }
    if !blend.is_empty() {
        let parts = blend.iter().filter(|part| part.weight >= 0.005);
        page.table(
            &["part of the blend", "weight"],
            parts
                .map(|part| vec![part.description.clone(), format!("{:.0}%", 100.0 * part.weight)]),
        );
    }
}

fn blocks(page: &mut Page, shares: &[(String, Vec<f64>)], rows: &str) {
    let Some((_, blocks)) = shares.split_last() else { return };
    let m = shares[0].1.len();
    let leads = |k: usize| {
        (0..m)
            .filter(|&j| {
                blocks[k].1[j] > 0.0 && blocks.iter().all(|other| other.1[j] <= blocks[k].1[j])
            })
            .count()
    };
    let row = |(k, (name, shares)): (usize, &(String, Vec<f64>))| {
        let leading = if k < blocks.len() { leads(k).to_string() } else { String::new() };
        vec![Page::name(name), format!("{:.4}", shares.iter().sum::<f64>() / m as f64), leading]
    };
    page.heading("Each block's share");
    page.paragraph(&format!("The shares add up to the mean R² {rows}."));
    page.table(
        &["block", "share of R²", "outputs that it leads"],
        shares.iter().enumerate().take(200).map(row),
    );
}
