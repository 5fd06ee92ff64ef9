//! Steepest descent on the network of Fukumizu's Figure 4, for several trials side by side.
//!
//! Descent commutes with a rotation of the inputs. So each trial runs in the eigenbasis of its own
//! `XᵀX/N`, where a step costs O(L) and not O(L²).

use std::array::from_fn;

use anyhow::Result;
use faer::{Mat, MatRef};
use rand::RngExt;
use twolayer_data::{Problem, Sample};
use twolayer_linalg::{Stream, gram, product, symmetric_eigen};
use twolayer_theory::fukumizu::Shape;

use crate::network::{INPUT_VARIANCE, shape, target};

/// Our choices for Figure 4.
pub(crate) const DESCENT_SHAPE: Shape = shape(1000, INPUTS, 2, 1);
pub(crate) const DESCENT_STEPS: [usize; 26] = [
    0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000, 3000,
    5000, 10_000, 20_000, 30_000,
];
const INPUTS: usize = 10;
const STEP_SIZE: f64 = 0.5;
const INITIAL_RANGE: f64 = 0.2;

/// The trials in one batch. A step waits on the last, so one trial alone leaves the core idle.
pub(crate) const LANES: usize = 4;
type Lanes = [f64; LANES];

/// One eigendirection of the inputs, in each trial.
#[derive(Clone, Copy, Default)]
struct Direction {
    variance: Lanes,
    /// Its row of `XᵀY/N`.
    cross: [Lanes; 2],
    /// Its row of the target.
    target: [Lanes; 2],
    /// Its entry of A.
    weight: Lanes,
}

#[derive(Default)]
struct Batch {
    directions: [Direction; INPUTS],
    /// B.
    outgoing: [Lanes; 2],
}

/// For each of [`LANES`] trials, the generalization error at each of [`DESCENT_STEPS`].
pub(crate) fn learning_curves(true_rank: usize, rng: &mut Stream) -> Result<[Vec<f64>; LANES]> {
    let problem =
        Problem::fukumizu(DESCENT_SHAPE.n_samples, target(DESCENT_SHAPE, true_rank, 1.0)?)?;
    let mut batch = Batch::default();
    for lane in 0..LANES {
        let start = Mat::from_fn(INPUTS + 2, 1, |_, _| INITIAL_RANGE * rng.random_range(-1.0..1.0));
        batch.load(lane, &problem.sample_compressed(rng)?, start.as_ref())?;
    }
    Ok(batch.run())
}

impl Batch {
    /// `start` is `[Aᵀ; B]`.
    fn load(&mut self, lane: usize, sample: &Sample, start: MatRef<'_, f64>) -> Result<()> {
        let (x, rows) = (sample.x.as_ref(), sample.x.nrows() as f64);
        let eigen = symmetric_eigen(gram(x).as_ref())?;
        let turn = |matrix: MatRef<'_, f64>| product(eigen.vectors.transpose(), matrix);
        let cross = turn(product(x.transpose(), sample.y.as_ref()).as_ref());
        let (target, weights) = (turn(sample.truth.signal()), turn(start.subrows(0, INPUTS)));
        for (i, direction) in self.directions.iter_mut().enumerate() {
            direction.variance[lane] = eigen.values[i] / rows;
            direction.weight[lane] = weights[(i, 0)];
            for k in 0..2 {
                direction.cross[k][lane] = cross[(i, k)] / rows;
                direction.target[k][lane] = target[(i, k)];
            }
        }
        (0..2).for_each(|k| self.outgoing[k][lane] = start[(INPUTS + k, 0)]);
        Ok(())
    }

    fn run(mut self) -> [Vec<f64>; LANES] {
        let (mut curves, mut done) = ([const { Vec::new() }; LANES], 0);
        for steps in DESCENT_STEPS {
            (done..steps).for_each(|_| self.step());
            curves.iter_mut().enumerate().for_each(|(lane, curve)| curve.push(self.error(lane)));
            done = steps;
        }
        curves
    }

    /// With `S = XᵀX/N` and `R = YᵀX/N`: `A += η(BᵀR − BᵀB AS)` and `B += η(RAᵀ − B ASAᵀ)`.
    fn step(&mut self) {
        let b = self.outgoing;
        let pull: [Lanes; 2] = b.map(|b| b.map(|b| STEP_SIZE * b));
        let decay: Lanes = from_fn(|t| pull[0][t] * b[0][t] + pull[1][t] * b[1][t]);
        let (mut hidden_variance, mut fitted) = ([0.0; LANES], [[0.0; LANES]; 2]);
        for Direction { variance, cross, weight, .. } in &mut self.directions {
            for t in 0..LANES {
                let (a, turned) = (weight[t], variance[t] * weight[t]);
                hidden_variance[t] += a * turned;
                fitted[0][t] += a * cross[0][t];
                fitted[1][t] += a * cross[1][t];
                weight[t] +=
                    pull[0][t] * cross[0][t] + pull[1][t] * cross[1][t] - decay[t] * turned;
            }
        }
        self.outgoing = from_fn(|k| {
            from_fn(|t| b[k][t] + STEP_SIZE * fitted[k][t] - pull[k][t] * hidden_variance[t])
        });
    }

    fn error(&self, lane: usize) -> f64 {
        let miss = |direction: &Direction, k: usize| {
            (direction.weight[lane] * self.outgoing[k][lane] - direction.target[k][lane]).powi(2)
        };
        INPUT_VARIANCE * self.directions.iter().map(|row| miss(row, 0) + miss(row, 1)).sum::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use faer::MatMut;
    use twolayer_criterion::{Design, NetworkLoss};
    use twolayer_estimators::SteepestDescent;
    use twolayer_linalg::{gaussian, stream};

    use super::*;

    /// The curve of the library's own loss and optimizer, in the original basis.
    fn plain_curve(sample: &Sample, start: Mat<f64>) -> Vec<f64> {
        let design = Design::new(sample.x.as_ref()).unwrap();
        let (mut loss, mut curve) =
            (NetworkLoss::new(&design, sample.y.as_ref(), 1).unwrap(), Vec::new());
        let mut objective =
            |point: MatRef<'_, f64>, slope: MatMut<'_, f64>| loss.evaluate(point, slope).unwrap();
        let descent = SteepestDescent::new(STEP_SIZE, 30_000).unwrap();
        let finished = descent.minimize(&mut objective, start, |at| {
            if DESCENT_STEPS.contains(&at.step) {
                let (a, b) = at.point.split_at_row(INPUTS);
                curve.push(sample.truth.total_risk(product(a, b.transpose()).as_ref()).unwrap());
            }
            ControlFlow::Continue(())
        });
        finished.map(|_| curve).unwrap()
    }

    #[test]
    fn each_lane_follows_plain_steepest_descent() {
        let (mut batch, rng) = (Batch::default(), &mut stream(0, 0));
        let expected: [Vec<f64>; LANES] = from_fn(|lane| {
            let target = target(DESCENT_SHAPE, lane % 2, 1.0).unwrap();
            let sample = Problem::fukumizu(1000, target).unwrap().sample(rng).unwrap();
            let start = gaussian(INPUTS + 2, 1, rng) * faer::Scale(0.1);
            batch.load(lane, &sample, start.as_ref()).unwrap();
            plain_curve(&sample, start)
        });
        let (found, expected) = (batch.run().concat(), expected.concat());
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(expected) {
            assert!((found / expected - 1.0).abs() < 1e-8, "{found} against {expected}");
        }
    }
}
