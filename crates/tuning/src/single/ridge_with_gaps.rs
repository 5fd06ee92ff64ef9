//! Ridge with each output on its own observed rows. n in nλ counts those.

use faer::Mat;
use twolayer_linalg::{try_spread, zeros};
use twolayer_spectral::Pattern;

use super::prepared::Prepared;
use super::ridge::Equations;
use crate::error::Result;
use crate::fold::{Fill, Holes, completed};

/// Below this share of the largest eigenvalue, a penalty leaves the shared decomposition too few
/// digits of a missing cell.
const LEAST_SHARED_PENALTY: f64 = 1e-7;

/// The fit of all outputs. With `has_own_scale`, each one's inputs are standardised on its own rows.
pub(super) fn solve(
    prepared: &Prepared<'_>,
    holes: &Holes,
    total_penalty: f64,
    has_own_scale: bool,
) -> Result<Mat<f64>> {
    let (fold, spectrum) = (&prepared.fold, prepared.spectrum()?);
    let penalty_of = |pattern: usize| total_penalty * holes.shares[pattern];
    if has_own_scale || total_penalty <= LEAST_SHARED_PENALTY * spectrum.top() {
        return by_refitting(prepared, holes, penalty_of, has_own_scale);
    }
    let gaps = prepared.filler()?.expect("there are holes").gaps();
    let fill = completed(fold, holes, &gaps, |pattern| penalty_of(pattern).max(f64::MIN_POSITIVE))?;
    let targets = fold.targets(&fill, &fold.all_outputs());
    let mut solution = spectrum.coordinates(&targets.outputs);
    for (solution, &pattern) in solution.col_iter_mut().zip(&holes.pattern_of) {
        solution
            .iter_mut()
            .zip(&spectrum.reduced().diagonal)
            .for_each(|(entry, value)| *entry /= value + penalty_of(pattern));
    }
    Ok(fold.finish(&targets, spectrum.gather(&fold.sample, &solution)))
}

/// With equations of its own for each pattern.
fn by_refitting(
    prepared: &Prepared<'_>,
    holes: &Holes,
    penalty_of: impl Fn(usize) -> f64 + Sync,
    has_own_scale: bool,
) -> Result<Mat<f64>> {
    let fold = &prepared.fold;
    let fits = try_spread(holes.patterns.len(), |k| {
        fold.study.watch.check()?;
        let Pattern { missing, outputs } = &holes.patterns[k];
        let observed =
            fold.rows.iter().enumerate().filter(|(i, _)| missing.binary_search(i).is_err());
        let rows = Vec::from_iter(observed.map(|(_, &row)| row));
        if rows.is_empty() {
            return Ok(fold
                .finish(&fold.targets(&holes.level, outputs), fold.sample.nothing(outputs.len())));
        }
        let observed = prepared.within(rows, has_own_scale)?;
        let targets = observed.fold.targets(&Fill::default(), outputs);
        Result::Ok(observed.fold.finish(
            &targets,
            Equations::new(&observed, penalty_of(k))?.fit(&targets.outputs, None).0,
        ))
    })?;
    let mut all = zeros(fits[0].nrows(), holes.pattern_of.len());
    for (pattern, fit) in holes.patterns.iter().zip(fits) {
        pattern
            .outputs
            .iter()
            .zip(fit.col_iter())
            .for_each(|(&j, values)| all.col_mut(j).copy_from(values));
    }
    Ok(all)
}
