//! Seeded trials, spread over the cores and summed in a fixed order.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use twolayer_linalg::{Stream, stream, try_spread};

use crate::Training;
use crate::estimate::Estimate;

/// Trials are summed in this many groups, whatever the number of threads.
const GROUPS: usize = 128;

/// The randomness, the effort and the training of one experiment.
pub struct MonteCarlo<'a> {
    seed: u64,
    quick: bool,
    pub(crate) training: Training,
    /// Counts the batches of trials so far, so that no two share a stream.
    batches: AtomicU64,
    progress: &'a (dyn Fn(usize, usize) + Sync),
}

impl<'a> MonteCarlo<'a> {
    /// Experiments with different names draw independently, so none depends on which others run.
    pub fn new(seed: u64, name: &str, quick: bool) -> Self {
        // FNV-1a: the standard hasher may change between Rust releases.
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let seed =
            seed.to_le_bytes().into_iter().chain(name.bytes()).fold(0xcbf2_9ce4_8422_2325, mix);
        Self {
            seed,
            quick,
            training: Training::PAPER,
            batches: AtomicU64::new(0),
            progress: &|_, _| (),
        }
    }

    /// Reports the tasks done and the tasks in all, as each batch proceeds.
    pub fn with_progress(self, progress: &'a (dyn Fn(usize, usize) + Sync)) -> Self {
        Self { progress, ..self }
    }

    /// Trains first layers otherwise than the paper does.
    pub fn with_training(self, training: Training) -> Self {
        Self { training, ..self }
    }

    /// Chooses a size or a count by the effort asked for.
    pub(crate) fn effort<T>(&self, quick: T, full: T) -> T {
        if self.quick { quick } else { full }
    }

    /// A stream that nothing else uses.
    pub(crate) fn stream(&self) -> Stream {
        stream(self.seed, self.next_batch())
    }

    /// Runs tasks over the cores, and returns their results in order.
    pub(crate) fn tasks<T: Send>(
        &self,
        count: usize,
        task: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let done = AtomicUsize::new(0);
        (self.progress)(0, count);
        try_spread(count, |index| {
            task(index).inspect(|_| (self.progress)(done.fetch_add(1, Relaxed) + 1, count))
        })
    }

    /// The mean of each value that a trial returns. Trial i draws from stream i.
    pub(crate) fn means(
        &self,
        trials: usize,
        trial: impl Fn(&mut Stream) -> Result<Vec<f64>> + Sync,
    ) -> Result<Vec<Estimate>> {
        self.batched_means(trials, |rng| Ok([trial(rng)?]))
    }

    /// The same for trials that run `N` at a time, from one stream. Their number is rounded up.
    pub(crate) fn batched_means<const N: usize>(
        &self,
        trials: usize,
        run: impl Fn(&mut Stream) -> Result<[Vec<f64>; N]> + Sync,
    ) -> Result<Vec<Estimate>> {
        let runs = trials.div_ceil(N);
        let (first, groups) = (self.next_batch(), GROUPS.min(runs));
        let sums = self.tasks(groups, |group| {
            let mut sums = Vec::new();
            for index in (group..runs).step_by(groups) {
                for values in run(&mut stream(self.seed, first + index as u64))? {
                    merge(&mut sums, values.into_iter().map(Estimate::single));
                }
            }
            Ok(sums)
        })?;
        let mut total = Vec::new();
        sums.into_iter().for_each(|sums| merge(&mut total, sums.into_iter()));
        Ok(total)
    }

    /// The mean of one value.
    pub(crate) fn mean(
        &self,
        trials: usize,
        trial: impl Fn(&mut Stream) -> Result<f64> + Sync,
    ) -> Result<Estimate> {
        Ok(self.means(trials, |rng| Ok(vec![trial(rng)?]))?[0])
    }

    fn next_batch(&self) -> u64 {
        self.batches.fetch_add(1, Relaxed) << 32
    }
}

fn merge(total: &mut Vec<Estimate>, more: impl ExactSizeIterator<Item = Estimate>) {
    total.resize(more.len(), Estimate::default());
    total.iter_mut().zip(more).for_each(|(total, more)| *total = total.merged(more));
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn every_trial_counts_once_and_batches_differ() {
        let monte_carlo = MonteCarlo::new(1, "test", true);
        let [first, second] =
            [(); 2].map(|()| monte_carlo.mean(1000, |rng| Ok(rng.random())).unwrap());
        assert_eq!(first.count, 1000.0);
        assert_ne!(first.mean, second.mean);
        assert!((first.stderr() * 12000.0_f64.sqrt() - 1.0).abs() < 0.1);
    }
}
