//! The errors of maximum likelihood and of the posterior mean, as hidden units are added.

use anyhow::Result;
use twolayer_data::InputLaw::Gaussian;
use twolayer_plot::Colour::{Blue, Green, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points};
use twolayer_plot::{Axis, Chart, Legend, Series};
use twolayer_theory::fukumizu::{bayes_error, expected_error, regular_error};

use crate::MonteCarlo;
use crate::figure::{Figure, curve, grid, simulated};
use crate::gibbs::{DISCARDED_SWEEPS, KEPT_SWEEPS, Network, POSTERIOR_SAMPLES};
use crate::moments::Moments;
use crate::network::{shape, unit};

const INPUTS: usize = 8;
const OUTPUTS: usize = 6;

pub(super) fn against_hidden_units(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let sized =
        |n_hidden: f64| shape(POSTERIOR_SAMPLES as usize, INPUTS, OUTPUTS, n_hidden as usize);
    let (full, units) = (sized(OUTPUTS as f64), &grid(OUTPUTS as u32, 1.0)[1..]);
    let (fits, chains) = monte_carlo.effort((200, 8), (4000, 150));
    let fitted = monte_carlo.means(fits, |rng| {
        let moments = Moments::draw(full, Gaussian, rng)?;
        let errors: [f64; OUTPUTS] =
            moments.on_first(INPUTS).errors((0, 0.0), std::array::from_fn(|h| h + 1))?;
        Ok(errors.map(|error| error / unit(full)).into())
    })?;
    let (mut sampled, mut sampler) = (Vec::new(), 0.0_f64);
    for n_hidden in 1..=OUTPUTS {
        let network = Network { n_features: INPUTS, n_outputs: OUTPUTS, n_hidden, true_rank: 0 };
        let found = network.posterior_error(monte_carlo, chains)?;
        sampler = sampler.max(found.sampler.mean / found.error.mean);
        sampled.push(found.error.at(n_hidden as f64));
    }
    // At σ² = N, an error is in units of σ²/N.
    let likelihood = curve(units, |h| expected_error(sized(h), 0, POSTERIOR_SAMPLES))?;
    let regular = curve(units, |h| regular_error(sized(h), POSTERIOR_SAMPLES))?;
    let posterior = curve(units, |h| bayes_error(sized(h), 0, POSTERIOR_SAMPLES))?;
    let chart = Chart {
        title: "Spare hidden units cost the MLE, and help the posterior".into(),
        x: Axis::linear("H, the number of hidden units"),
        y: Axis::linear("E_gen, in units of σ²/N"),
        legend: Legend::BottomRight,
        series: vec![
            Series::new("mle-theory", "MLE, Theorem 1", Line, Blue, likelihood),
            Series::new("mle", "MLE, simulated", Points, Blue, simulated(units, &fitted, 0)),
            Series::new("regular", "the regular count, eq. 8", Dashed, Vermilion, regular),
            Series::new("posterior-theory", "posterior mean, 2λ", Line, Green, posterior),
            Series::new("posterior", "posterior mean, by Gibbs sampling", Points, Green, sampled),
        ],
    };
    let caption = format!(
        "The zero target, with L = {INPUTS}, M = {OUTPUTS} and N = {POSTERIOR_SAMPLES}. λ is Aoyagi \
         and Watanabe's; at H = 3 and 5 its multiplicity is 2, and the limit is neared as 1/ln N. The \
         MLE has {fits} data sets. The posterior has {chains}, with XᵀX = NI, σ = 1 and standard \
         normal weights. Each has two chains that keep {KEPT_SWEEPS} sweeps after \
         {DISCARDED_SWEEPS}. The sampler's own squared error is at most {:.1}% of E_gen, and cancels \
         between the chains.",
        100.0 * sampler
    );
    Ok(vec![Figure { chart, caption }])
}
