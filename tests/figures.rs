//! The figures' data: pinned at a small size, and the same on any number of threads.

use std::num::NonZeroUsize;

use twolayer_experiments::{EXPERIMENTS, Experiment, Figure, MonteCarlo, Training};

fn draw(experiment: &Experiment, threads: usize) -> Vec<Figure> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    pool.install(|| (experiment.run)(&MonteCarlo::new(0, experiment.names[0], true)).unwrap())
}

/// The first, middle and last point of each series, to three digits.
fn outline(figure: &Figure) -> String {
    let line = |series: &twolayer_plot::Series| {
        let points = &series.points;
        let shown = [0, points.len() / 2, points.len() - 1]
            .map(|i| format!("({}, {:.2e})", points[i].x, points[i].y));
        format!("{} [{}]: {}\n", series.name, points.len(), shown.join(" "))
    };
    figure.chart.series.iter().map(line).collect()
}

#[test]
fn the_data_match_their_snapshots_on_any_number_of_threads() {
    for experiment in EXPERIMENTS {
        let (serial, parallel) = (draw(experiment, 1), draw(experiment, 3));
        assert_eq!(serial.len(), experiment.names.len());
        for ((name, serial), parallel) in experiment.names.iter().zip(serial).zip(parallel) {
            assert!(serial.csv() == parallel.csv(), "{name} depends on the number of threads");
            assert!(!serial.csv().contains("NaN"), "{name} has a NaN");
            insta::assert_snapshot!(*name, outline(&serial));
        }
    }
}

#[test]
fn two_draws_give_their_mean_and_half_their_gap_as_its_error() {
    let [one, two] = [1, 2].map(|draws: usize| {
        let (steps, draws) = (NonZeroUsize::new(2), draws.try_into().unwrap());
        let training = Training { steps, draws, ..Training::PAPER };
        let monte_carlo = MonteCarlo::new(0, "suzuki-1", true).with_training(training);
        (EXPERIMENTS[0].run)(&monte_carlo).unwrap().swap_remove(1).chart.series
    });
    for (one, two) in one.iter().zip(&two) {
        assert_eq!([one.points.len(), two.points.len()], [21; 2]);
        for (first, mean) in one.points.iter().zip(&two.points) {
            let (gap, stderr) = ((first.y - mean.y).abs(), mean.stderr.unwrap());
            assert!(gap > 0.0 && (gap - stderr).abs() < 1e-12, "{first:?} and {mean:?}");
        }
    }
}
