//! What screening the rows means for a fit: its refusals, and its notes.

use twolayer_model::{Data, listed, row_name};
use twolayer_resampling::{Code, FarRow, Survey, Table};

use crate::TuningError;
use crate::error::Result;
use crate::study::Study;

/// A category whose rows are alone in their levels, from this share on, names the rows.
const IDENTIFYING_SHARE: f64 = 0.9;
const LEAST_IDENTIFIED_ROWS: usize = 10;

/// Refuses a category that has a level for nearly every row. It could predict nothing, and the
/// model would hold every name.
pub(crate) fn check_categories(data: &Data<'_>) -> Result<()> {
    let inputs = data.inputs();
    let rows = inputs.x.nrows();
    for category in inputs.categories.iter().filter(|_| !data.is_as_given()) {
        let mut sizes = vec![0_usize; category.levels.len()];
        let codes = inputs.x.column(category.column).into_iter().filter(|code| !code.is_nan());
        codes.for_each(|code| sizes[code as usize] += 1);
        let alone = sizes.iter().filter(|&&size| size == 1).count();
        if rows >= LEAST_IDENTIFIED_ROWS && alone as f64 >= IDENTIFYING_SHARE * rows as f64 {
            let name = data.schema().input_name(category.column);
            return Err(TuningError::Identifier { name, alone, rows });
        }
    }
    Ok(())
}

/// What screening has found that the user should know.
pub(crate) struct Findings<'a> {
    study: &'a Study<'a>,
    /// The inputs that hold a code in a single cell.
    lone_codes: Vec<Code>,
    outlying_outputs: Vec<FarRow>,
    pub(crate) two_valued_outputs: Vec<usize>,
}

impl<'a> Findings<'a> {
    /// Refuses codes for "missing". One input cell alone is left to the test of its row.
    pub(crate) fn new(study: &'a Study<'a>, data: &Data<'_>) -> Result<Self> {
        let outputs = Survey::new(&study.y, &study.active);
        let mut findings = Self {
            study,
            lone_codes: Vec::new(),
            outlying_outputs: Vec::new(),
            two_valued_outputs: outputs.two_valued.clone(),
        };
        if data.is_as_given() {
            return Ok(findings);
        }
        let refusal = |code: &Code, name: String, is_input: bool| {
            let rows = rows_in_words(&code.rows, data.labels());
            TuningError::MissingCode { name, is_input, code: code.value, rows }
        };
        if let Some(code) = outputs.codes.first() {
            return Err(refusal(code, data.schema().output_name(code.column), false));
        }
        findings.lone_codes = input_codes(study, data);
        if let Some(code) = first_repeated(&findings.lone_codes) {
            return Err(refusal(code, data.schema().input_name(code.column), true));
        }
        findings.outlying_outputs = outputs.outliers(&study.y);
        Ok(findings)
    }

    /// The notes, which name rows by these labels too.
    pub(crate) fn notes(&self, labels: Option<&[String]>) -> Vec<String> {
        let (study, map) = (self.study, self.study.features.map());
        let input = |j: usize| format!("input {:?}", map.schema().input_name(j));
        let sources = if study.wild.is_empty() { Vec::new() } else { map.sources() };
        let mut wild =
            Vec::from_iter(study.wild.iter().map(|&FarRow { row, column }| {
                (study.features.origin(row, column), sources[column])
            }));
        wild.sort_unstable();
        wild.dedup();
        let wild = wild
            .into_iter()
            .map(|(row, j)| format!("row {} (most in {})", row_name(row, labels), input(j)));
        let codes = self.lone_codes.iter().map(|Code { column, value, rows }| {
            format!("{value} in {} ({})", input(*column), rows_in_words(rows, labels))
        });
        let outliers = self.outlying_outputs.iter().map(|&FarRow { row, column }| {
            let name = map.schema().output_name(column);
            format!("row {} (most in output {name:?})", row_name(row, labels))
        });
        let outcome = match study.treatment.drops_wild_rows {
            true => "left out of the fit and its scores",
            false => "left out of the scores, though fitted, since every setting is given",
        };
        let notes = [
            (format!("far out, contradicted by the other rows, and {outcome}"), listed(wild)),
            ("read as a number, but it may mean \"missing\"".into(), listed(codes)),
            ("far from all other rows, and fitted like any other".into(), listed(outliers)),
        ];
        let notes = notes.into_iter().filter(|(_, items)| !items.is_empty());
        notes.map(|(what, items)| format!("{what}: {items}")).collect()
    }
}

/// The first of these codes whose value is in more than one cell.
pub(crate) fn first_repeated(codes: &[Code]) -> Option<&Code> {
    let cells = |value: f64| {
        let same = codes.iter().filter(|code| code.value == value);
        same.map(|code| code.rows.len()).sum::<usize>()
    };
    codes.iter().find(|code| cells(code.value) > 1)
}

/// The codes among the inputs as they were given, since a step along the rows would smear them.
fn input_codes(study: &Study<'_>, data: &Data<'_>) -> Vec<Code> {
    let inputs = data.inputs();
    if study.features.map().is_identity() {
        return study.table.inputs().codes.clone();
    }
    let mut codes = Table::new(&inputs.x, study.y, study.active.clone()).inputs().codes.clone();
    codes.retain(|code| inputs.categories.iter().all(|category| category.column != code.column));
    codes
}

pub(crate) fn rows_in_words(rows: &[usize], labels: Option<&[String]>) -> String {
    let noun = if rows.len() == 1 { "row" } else { "rows" };
    format!("{noun} {}", listed(rows.iter().map(|&row| row_name(row, labels))))
}
