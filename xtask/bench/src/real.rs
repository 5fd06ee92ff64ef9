//! Scores on real data sets, beside the peers'. `docs/benchmarks.md` describes the folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use twolayer::faer::{Mat, MatRef};
use twolayer::linalg::{select_rows, try_spread, zeros};
use twolayer::{Data, Method, Resampling, Schema, Scores, Split, Table, Tuner, UNWATCHED};

use crate::Bench;
use crate::process::reported;
use crate::programs::Programs;

const LEVEL: f64 = 0.9;

/// Figures by name.
type Figures = BTreeMap<String, f64>;

pub(super) fn run(bench: &mut Bench<'_>, folder: &Path) -> Result<()> {
    let path = folder.join("baselines.json");
    let text = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let baselines: BTreeMap<String, Vec<Figures>> = serde_json::from_slice(&text)?;
    let programs = &bench.options.programs;
    let mut summaries = BTreeMap::<&str, Vec<Figures>>::new();
    for (name, baselines) in &baselines {
        for kind in ["real", "nonlinear", "time"] {
            let job = format!("{kind}-{name}");
            if bench.wants(&job) {
                let path = folder.join(format!("{name}.npz"));
                let figures = match kind {
                    "real" => against_baselines(&Set::read(&path)?, baselines, bench.seed)?,
                    "nonlinear" => {
                        against_nonlinear_peers(&path, &baselines[0], programs, bench.seed)?
                    }
                    _ => against_one_ridge_fit(&path, programs, bench.seed)?,
                };
                report(bench, &job, &figures)?;
                summaries.entry(kind).or_default().push(figures);
            }
        }
    }
    for (kind, sets) in summaries.into_iter().filter(|(_, sets)| sets.len() > 1) {
        let geometric_mean = |name: &String| {
            let logs = Vec::from_iter(sets.iter().filter_map(|set| Some(set.get(name)?.ln())));
            (name.clone(), (logs.iter().sum::<f64>() / logs.len() as f64).exp())
        };
        let means = sets.iter().flat_map(Figures::keys).map(geometric_mean).collect();
        report(bench, &format!("{kind}-geometric-mean"), &means)?;
    }
    Ok(())
}

fn report(bench: &mut Bench<'_>, job: &str, figures: &Figures) -> Result<()> {
    let cells = Vec::from_iter(figures.iter().map(|(name, value)| format!("{name} {value:.3}")));
    let mut record = json!(figures);
    record["job"] = job.into();
    bench.report(&format!("{job:<24} {}", cells.join("  ")), record)
}

/// `auto` over every assignment, as ratios to the scores that the folder holds.
fn against_baselines(set: &Set, baselines: &[Figures], seed: u64) -> Result<Figures> {
    let count = baselines.len() as f64;
    let ours = try_spread(baselines.len(), |k| set.score(Method::Auto, k, seed))?;
    let mean = |of: fn(&Score) -> f64| ours.iter().map(of).sum::<f64>() / count;
    let theirs =
        |name: &str| baselines.iter().filter_map(|scores| scores.get(name)).sum::<f64>() / count;
    let peers = baselines[0].keys().filter(|name| *name != "interval");
    let best = peers.map(|name| theirs(name)).fold(f64::INFINITY, f64::min);
    let error = mean(|scores| scores.error);
    Ok(Figures::from_iter(
        [
            ("error", error),
            ("÷ridge", error / theirs("ridge")),
            ("÷best", error / best),
            ("coverage", mean(|scores| scores.coverage)),
            ("interval÷ridge", mean(|scores| scores.interval) / theirs("interval")),
        ]
        .map(|(name, value)| (name.into(), value)),
    ))
}

/// `nonlinear` on the first assignment, beside `auto` and scikit-learn's nonlinear methods.
fn against_nonlinear_peers(
    path: &Path,
    baselines: &Figures,
    programs: &Programs,
    seed: u64,
) -> Result<Figures> {
    let set = Set::read(path)?;
    let (ours, auto) = (set.score(Method::Nonlinear, 0, seed)?, set.score(Method::Auto, 0, seed)?);
    let ridge = baselines.get("ridge").context("baselines.json has no score for ridge")?;
    let mut others = vec![("auto", auto.error, auto.seconds)];
    for name in ["kernel-ridge", "boosting"] {
        let theirs = reported(&mut programs.peer(name, path, rayon::current_num_threads())?)?;
        others.extend(theirs.answer.first().map(|&error| (name, error, theirs.seconds)));
    }
    let ratios = others.into_iter().flat_map(|(name, error, seconds)| {
        [(format!("÷{name}"), ours.error / error), (format!("time÷{name}"), ours.seconds / seconds)]
    });
    Ok(ratios.chain([("÷ridge".into(), ours.error / ridge)]).collect())
}

/// The time of `auto` on the first fold, without blocks, over that of `RidgeCV`.
fn against_one_ridge_fit(path: &Path, programs: &Programs, seed: u64) -> Result<Figures> {
    let mut set = Set::read(path)?;
    set.schema.blocks.clear();
    let (training, _) = set.split(0).swap_remove(0);
    // The least of three, as for the peer.
    let mut seconds = f64::INFINITY;
    for _ in 0..3 {
        let started = Instant::now();
        set.fit(Method::Auto, &training, seed)?;
        seconds = seconds.min(started.elapsed().as_secs_f64());
    }
    let theirs = reported(&mut programs.peer("ridge-once", path, rayon::current_num_threads())?)?;
    Ok([("seconds".into(), seconds), ("time÷RidgeCV".into(), seconds / theirs.seconds)].into())
}

struct Set {
    x: Mat<f64>,
    y: Mat<f64>,
    /// A row for each assignment of the rows to folds.
    folds: Mat<f64>,
    groups: Option<Vec<u64>>,
    schema: Schema,
}

struct Score {
    /// 1 − R², averaged over the outputs.
    error: f64,
    /// Winkler's score, in standard deviations of the output.
    interval: f64,
    coverage: f64,
    /// Of all the fits.
    seconds: f64,
}

impl Set {
    fn read(path: &Path) -> Result<Self> {
        let matrix =
            |name| anyhow::Ok(Table::read_array(path, name)?.values_with_gaps()?.to_owned());
        let optional = |name| {
            let values = matrix(name).ok()?;
            Some(Vec::from_iter(values.col(0).iter().map(|&value| value as u64)))
        };
        let (x, y, folds) = (matrix("X")?, matrix("Y")?, matrix("folds")?);
        ensure!(
            folds.ncols() == x.nrows(),
            "{}: folds needs a column for each row",
            path.display()
        );
        let free = optional("covariates").unwrap_or_else(|| vec![0; x.ncols()]);
        let mut blocks = BTreeMap::<u64, Vec<usize>>::new();
        for (j, block) in optional("blocks").into_iter().flatten().enumerate() {
            if free[j] == 0 {
                blocks.entry(block).or_default().push(j);
            }
        }
        let schema = blocks.into_iter().fold(
            Schema::default().with_covariates((0..x.ncols()).filter(|&j| free[j] != 0)),
            |schema, (block, columns)| schema.with_block(&format!("b{block}"), columns),
        );
        Ok(Self { x, y, folds, groups: optional("groups"), schema })
    }

    /// The training and the test rows of each fold.
    fn split(&self, assignment: usize) -> Vec<(Vec<usize>, Vec<usize>)> {
        let fold_of = |row: usize| self.folds[(assignment, row)] as u64;
        let rows = 0..self.x.nrows();
        let folds = BTreeSet::from_iter(rows.clone().map(fold_of));
        folds.into_iter().map(|fold| rows.clone().partition(|&row| fold_of(row) != fold)).collect()
    }

    fn fit(&self, method: Method, rows: &[usize], seed: u64) -> Result<twolayer::Model> {
        // Without groups the test rows are drawn at random, so tuning is told to do the same.
        let resampling = match &self.groups {
            Some(groups) => Resampling::default().with_groups(rows.iter().map(|&row| groups[row])),
            None => Resampling::new(Split::Random),
        };
        let [x, y] = [&self.x, &self.y].map(|all| select_rows(all.as_ref(), rows));
        let data = Data::new(x.as_ref(), y.as_ref())?.with_schema(self.schema.clone())?;
        let tuner = Tuner { seed, ..Tuner::new(method).with_resampling(resampling) };
        Ok(tuner.fit_data(&data, UNWATCHED)?.model)
    }

    fn score(&self, method: Method, assignment: usize, seed: u64) -> Result<Score> {
        let (n, m) = self.y.shape();
        let (mut held_out, mut seconds) = ([(); 3].map(|()| zeros(n, m)), 0.0);
        for (training, test) in self.split(assignment) {
            let started = Instant::now();
            let model = self.fit(method.clone(), &training, seed)?;
            seconds += started.elapsed().as_secs_f64();
            let found = model.interval(select_rows(self.x.as_ref(), &test).as_ref(), LEVEL)?;
            for (all, of_fold) in
                held_out.iter_mut().zip([found.prediction, found.lower, found.upper])
            {
                test.iter()
                    .zip(of_fold.row_iter())
                    .for_each(|(&i, row)| all.row_mut(i).copy_from(row));
            }
        }
        let [prediction, lower, upper] = held_out.each_ref().map(Mat::as_ref);
        let rows = Vec::from_iter(0..n);
        let scores = Scores::new(self.y.as_ref(), &vec![1.0; n], &[(&rows, prediction)]);
        let (interval, coverage) = judge_intervals(self.y.as_ref(), lower, upper, &scores);
        let error = 1.0 - scores.mean_r2().context("no output varies")?;
        Ok(Score { error, interval, coverage, seconds })
    }
}

/// Winkler's score, which is the width plus a charge for each miss, and the share of cells covered.
fn judge_intervals(
    y: MatRef<'_, f64>,
    lower: MatRef<'_, f64>,
    upper: MatRef<'_, f64>,
    scores: &Scores,
) -> (f64, f64) {
    let (mut score, mut covered) = (0.0, 0.0);
    for j in 0..y.ncols() {
        for i in (0..y.nrows()).filter(|&i| !y[(i, j)].is_nan()) {
            let miss = (lower[(i, j)] - y[(i, j)]).max(y[(i, j)] - upper[(i, j)]).max(0.0);
            let charged = upper[(i, j)] - lower[(i, j)] + 2.0 * miss / (1.0 - LEVEL);
            score += charged / (scores.n[j] as f64 * scores.variance[j].sqrt());
            covered += f64::from(miss == 0.0);
        }
    }
    (score / y.ncols() as f64, covered / scores.n.iter().sum::<usize>() as f64)
}
