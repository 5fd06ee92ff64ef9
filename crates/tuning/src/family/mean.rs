//! No coefficients: the intercept and the covariates alone.

use super::interface::{Family, Settings, Solver, Start, Title};
use crate::error::Result;
use crate::fold::Batch;
use crate::learned::Learned;
use crate::study::Study;

pub(super) struct Mean;

impl Family for Mean {
    fn variants(&self, _: &Study<'_>, _: &Settings) -> Vec<Title> {
        vec![Title("mean", "the mean of each output")]
    }

    fn learn<'a>(
        &self,
        start: &Start<'a>,
        _: &mut Learned,
        _: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let base = start.settings.best.base;
        Ok(Some(Solver::new(move |batch: &Batch<'_, 'a>| {
            Ok(vec![Some(batch.finish(base, batch.bases.fold.sample.nothing(batch.outputs.len())))])
        })))
    }

    fn is_spare(&self) -> bool {
        true
    }
}
