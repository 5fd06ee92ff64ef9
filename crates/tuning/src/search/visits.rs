//! `auto`'s two visits to each fold, and what a fold keeps between them.

use twolayer_linalg::threads;
use twolayer_resampling::Folds;
use twolayer_spectral::Detail;

use super::pilot::Pilot;
use super::trial::Trial;
use crate::error::Result;
use crate::family::{Settings, Start};
use crate::fold::{Base, Bases, Fold, Kept, Reduction};
use crate::learned::Learned;
use crate::mix::Lineup;
use crate::study::Study;
use crate::work::{at_a_time, consuming};

/// Between visits, the folds keep at least so many cells in all, or as many as the data have.
const KEPT_CELLS: usize = 1 << 22;

pub(super) struct Visits<'s, 'a> {
    study: &'a Study<'a>,
    reduction: &'s Reduction<'a>,
    folds: &'s Folds,
    pub(super) detail: Detail,
    /// About how many cells the work on one fold holds.
    cells: usize,
}

/// Something of one of the folds, or of the last fit.
enum Turn<F, L> {
    Fold(F),
    Last(L),
}

/// What a fold keeps between its visits.
pub(super) type Waiting<'a> = Option<(Option<Fold<'a>>, Kept)>;

impl<'s, 'a> Visits<'s, 'a> {
    pub(super) fn new(
        reduction: &'s Reduction<'a>,
        folds: &'s Folds,
        last: &Fold<'a>,
        detail: Detail,
    ) -> Self {
        let side = last.sample.side();
        Self {
            study: last.study,
            reduction,
            folds,
            detail,
            cells: last.sample.cells() + 4 * side * side,
        }
    }

    /// Runs a task on each fold's item, and one more for the last fit. That one is told whether it
    /// has a thread that would otherwise wait for the folds.
    fn visit<I: Send, T: Send, L: Send, F: FnOnce(bool) -> Result<L> + Send>(
        &self,
        stage: &'static str,
        items: Vec<I>,
        task: impl Fn(usize, I) -> Result<T> + Sync,
        for_last: F,
    ) -> Result<(Vec<T>, L)> {
        let (count, watch) = (items.len(), self.study.watch);
        watch.stage(stage, count)?;
        let on_fold =
            |k: usize, item: I| task(k, item).and_then(|result| watch.step().map(|()| result));
        if count % threads() == 0 || at_a_time(self.cells) <= count {
            return Ok((consuming(items, self.cells, on_fold)?, for_last(false)?));
        }
        let turns = [Turn::Last(for_last)].into_iter().chain(items.into_iter().map(Turn::Fold));
        let take_turn = |k: usize, turn: Turn<I, F>| match turn {
            Turn::Fold(item) => on_fold(k - 1, item).map(Turn::Fold),
            Turn::Last(for_last) => for_last(true).map(Turn::Last),
        };
        let (mut of_folds, mut of_last) = (Vec::new(), None);
        for result in consuming(turns.collect(), self.cells, take_turn)? {
            match result {
                Turn::Fold(result) => of_folds.push(result),
                Turn::Last(result) => of_last = Some(result),
            }
        }
        Ok((of_folds, of_last.expect("the last fit had a turn")))
    }

    /// Each fold's pilot and what it keeps, and the bases of the last fit.
    pub(super) fn try_ridge(
        &self,
        last: Fold<'a>,
        learned: &mut Learned,
    ) -> Result<(Vec<Pilot>, Vec<Waiting<'a>>, Bases<'a>)> {
        let side = last.sample.side();
        let budget = (KEPT_CELLS.max(self.study.cells()) + 2 * side * side) / self.folds.count();
        let on_fold = |k: usize, ()| {
            let bases = Bases::new(
                self.reduction.fold(self.folds, k)?,
                self.detail,
                &mut Learned::default(),
            )?;
            let pilot = Pilot::new(&bases)?;
            let (fold, kept) = bases.set_aside(budget);
            Ok((
                pilot,
                Some((
                    (fold.sample.cells() <= budget && !self.folds.is_partial()).then_some(fold),
                    kept,
                )),
            ))
        };
        let for_last = |has_time: bool| {
            let bases = Bases::new(last, self.detail, learned)?;
            has_time.then(|| bases.spectrum(Base::default())).transpose()?;
            Ok(bases)
        };
        let (found, last) =
            self.visit("trying ridge", vec![(); self.folds.count()], on_fold, for_last)?;
        let (pilots, waiting) = found.into_iter().unzip();
        Ok((pilots, waiting, last))
    }

    /// Each fold's trial of the wanted variants, from its own settings.
    pub(super) fn try_families<'t>(
        &self,
        waiting: Vec<Waiting<'a>>,
        lineup: &Lineup,
        wanted: &[bool],
        settings: impl Fn(usize) -> &'t Settings + Sync,
        prepare_last: impl FnOnce() -> Result<()> + Send,
    ) -> Result<Vec<Trial<'a>>> {
        let on_fold = |k: usize, waiting: Waiting<'a>| {
            let (fold, kept) = waiting.unzip();
            let fold = fold.flatten().map_or_else(|| self.reduction.fold(self.folds, k), Ok)?;
            let bases = match kept {
                Some(kept) => kept.with_fold(fold),
                None => Bases::new(fold, self.detail, &mut Learned::default())?,
            };
            let start = Start { bases, settings: settings(k).clone() };
            Trial::new(start, Learned::default(), lineup, wanted)
        };
        let for_last = |has_time: bool| if has_time { prepare_last() } else { Ok(()) };
        Ok(self.visit("trying each family", waiting, on_fold, for_last)?.0)
    }
}
