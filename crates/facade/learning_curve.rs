//! Fukumizu's Figure 4 for any shape: E_gen along steepest descent, averaged over trials.

use std::ops::ControlFlow;

use rand::RngExt;
use serde::{Deserialize, Serialize};
use twolayer_data::{DataError, Problem, Sample, diagonal_target, stream};
use twolayer_estimators::{
    DescentCheckpoint, DescentTrained, Design, Estimator, FitError, ReducedRank, SteepestDescent,
};
use twolayer_linalg::try_spread;

/// The step size of the figure `fukumizu-4`, which is kept wherever it is stable.
const USUAL_STEP_SIZE: f64 = 0.5;
/// Descent has converged when its squared distance from the maximum likelihood estimator is this
/// share of that estimator's from the truth. Their errors then agree to 0.2%.
const CONVERGED: f64 = 1e-6;
/// The steps of the curve within each power of ten, in tenths.
const STEPS_IN_A_DECADE: [usize; 6] = [10, 15, 20, 30, 50, 70];

/// An experiment with inputs uniform on [−1, 1], and a true map whose singular values are one.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Experiment {
    /// L.
    pub inputs: usize,
    /// M.
    pub outputs: usize,
    /// H, which may exceed L and M.
    pub hidden: usize,
    /// N ≥ L.
    pub samples: usize,
    /// σ.
    pub noise_sd: f64,
    /// The number of data sets.
    pub trials: usize,
    /// The rank of the true map.
    pub true_rank: usize,
    /// η, on half the mean squared error. Without one it is 0.5, or less if stability needs it.
    pub step_size: Option<f64>,
    /// Weights start uniform between this and its negative.
    pub initial_range: f64,
    /// A trial that has not converged by this step ends there.
    pub max_steps: usize,
    /// The seed of every draw.
    pub seed: u64,
}

/// E_gen from the start until every trial has converged. A trial that has keeps its last error.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LearningCurve {
    /// 0, 1, 2, 3, 5, 7, 10, 15, 20, …
    pub step: Vec<usize>,
    /// The mean E_gen at each step, summed over the outputs.
    pub error: Vec<f64>,
    /// Its standard error.
    pub stderr: Vec<f64>,
    /// η.
    pub step_size: f64,
    /// The number of trials that ran out of steps.
    pub unconverged: usize,
}

/// Why a curve cannot be drawn.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CurveError {
    /// The caller asked to stop.
    #[error("cancelled")]
    Cancelled,
    /// A size is impossible.
    #[error(transparent)]
    Data(#[from] DataError),
    /// A setting is out of range, or descent diverged.
    #[error(transparent)]
    Fit(#[from] FitError),
}

/// The errors of one trial, at the first steps of the curve.
struct Trial {
    errors: Vec<f64>,
    has_converged: bool,
}

impl Experiment {
    /// About how many bytes it needs on so many threads.
    pub fn memory_needed(&self, threads: usize) -> f64 {
        let [l, m, h] = [self.inputs, self.outputs, self.hidden].map(|size| size as f64);
        8.0 * (threads as f64 * 10.0 * (l + m + h) * (l + h) + 150.0 * self.trials as f64)
    }

    /// Runs the trials. `watch` is called now and then, and can cancel them.
    ///
    /// # Errors
    /// If a size or a setting is out of range, or descent diverges.
    pub fn run(
        &self,
        watch: &(dyn Fn() -> ControlFlow<()> + Sync),
    ) -> Result<LearningCurve, CurveError> {
        let problem = self.problem()?;
        let step_size = match self.step_size {
            Some(given) => given,
            None => try_spread(self.trials, |trial| self.stable_step_size(&problem, trial, watch))?
                .into_iter()
                .fold(USUAL_STEP_SIZE, f64::min),
        };
        let descent = SteepestDescent::new(step_size, self.max_steps).map_err(FitError::from)?;
        let mut step = steps_up_to(self.max_steps);
        let trials =
            try_spread(self.trials, |trial| self.follow(&problem, trial, descent, &step, watch))?;

        step.truncate(trials.iter().map(|trial| trial.errors.len()).max().unwrap_or(0));
        let count = self.trials as f64;
        let mean_and_stderr = |index: usize| {
            let errors = trials.iter().map(|trial| trial.errors[index.min(trial.errors.len() - 1)]);
            let mean = errors.clone().sum::<f64>() / count;
            let squares: f64 = errors.map(|error| (error - mean).powi(2)).sum();
            (mean, (squares / (count * (count - 1.0))).sqrt())
        };
        let (error, stderr) = (0..step.len()).map(mean_and_stderr).unzip();
        let unconverged = trials.iter().filter(|trial| !trial.has_converged).count();
        Ok(LearningCurve { step, error, stderr, step_size, unconverged })
    }

    fn problem(&self) -> Result<Problem, CurveError> {
        let least = [
            ("the number of inputs", self.inputs, 1, "at least 1"),
            ("the number of outputs", self.outputs, 1, "at least 1"),
            ("the number of hidden units", self.hidden, 1, "at least 1"),
            ("the number of samples", self.samples, self.inputs, "at least the number of inputs"),
            ("the number of trials", self.trials, 2, "at least 2, for a standard error"),
        ];
        if let Some(&(name, value, _, range)) = least.iter().find(|(_, value, min, _)| value < min)
        {
            return Err(FitError::Setting { name, value: value as f64, range }.into());
        }
        let scales = [
            ("the standard deviation of the noise", self.noise_sd),
            ("the range of the starting weights", self.initial_range),
        ];
        if let Some(&(name, value)) = scales.iter().find(|it| !(1e-30..=1e30).contains(&it.1)) {
            return Err(FitError::Setting { name, value, range: "from 1e-30 to 1e30" }.into());
        }
        let target = diagonal_target(self.inputs, self.outputs, self.true_rank, 1.0)?;
        let noise_variance = self.noise_sd.powi(2);
        Ok(Problem { noise_variance, ..Problem::fukumizu(self.samples, target)? })
    }

    /// The rows of one trial, and its network.
    fn draw(
        &self,
        problem: &Problem,
        trial: usize,
        descent: SteepestDescent,
    ) -> Result<(Sample, Design, DescentTrained), CurveError> {
        let mut rng = stream(self.seed, trial as u64);
        let sample = problem.sample_compressed(&mut rng)?;
        let design = Design::new(sample.x.as_ref()).map_err(FitError::from)?;
        let network = DescentTrained {
            n_hidden: self.hidden,
            descent,
            initial_range: self.initial_range,
            weight_decay: 0.0,
            seed: rng.random(),
        };
        Ok((sample, design, network))
    }

    fn stable_step_size(
        &self,
        problem: &Problem,
        trial: usize,
        watch: &(dyn Fn() -> ControlFlow<()> + Sync),
    ) -> Result<f64, CurveError> {
        if watch().is_break() {
            return Err(CurveError::Cancelled);
        }
        let no_steps = SteepestDescent::new(USUAL_STEP_SIZE, 0).map_err(FitError::from)?;
        let (sample, design, network) = self.draw(problem, trial, no_steps)?;
        Ok(network.stable_step_size(&design, sample.y.as_ref(), None)?)
    }

    fn follow(
        &self,
        problem: &Problem,
        trial: usize,
        descent: SteepestDescent,
        steps: &[usize],
        watch: &(dyn Fn() -> ControlFlow<()> + Sync),
    ) -> Result<Trial, CurveError> {
        let (Sample { y, truth, .. }, design, network) = self.draw(problem, trial, descent)?;
        let rank = self.hidden.min(self.inputs).min(self.outputs);
        let limit = ReducedRank::new(rank).fit(&design, y.as_ref())?;
        let tolerance = CONVERGED * (limit.coefficients() - truth.signal()).squared_norm_l2();
        let (mut errors, mut has_converged) = (Vec::new(), false);
        network.train(&design, y.as_ref(), |at: DescentCheckpoint<'_>| {
            if steps.get(errors.len()) == Some(&at.step) {
                let coefficients = at.coefficients();
                errors.push(truth.total_risk(coefficients.as_ref()));
                has_converged =
                    (coefficients - limit.coefficients()).squared_norm_l2() <= tolerance;
            }
            match at.step {
                _ if has_converged => ControlFlow::Break(()),
                step if step.is_multiple_of(256) => watch(),
                _ => ControlFlow::Continue(()),
            }
        })?;
        if watch().is_break() {
            return Err(CurveError::Cancelled);
        }
        Ok(Trial { errors: errors.into_iter().collect::<Result<_, _>>()?, has_converged })
    }
}

impl LearningCurve {
    /// A warning, if some trials ran out of steps.
    pub fn warning(&self) -> Option<String> {
        let last = self.step.last()?;
        (self.unconverged > 0)
            .then(|| format!("{} of the trials had not converged by step {last}", self.unconverged))
    }
}

fn steps_up_to(last: usize) -> Vec<usize> {
    let decades = std::iter::successors(Some(1_usize), |decade| decade.checked_mul(10));
    let within = |decade: usize| STEPS_IN_A_DECADE.map(|tenths| tenths.saturating_mul(decade) / 10);
    let earlier = decades.flat_map(within).take_while(|&step| step < last);
    let mut steps: Vec<usize> = [0].into_iter().chain(earlier).chain([last]).collect();
    steps.dedup();
    steps
}
