//! Each pattern in the rows is found, and its harmless counterpart is not.

use faer::{Mat, Scale};
use twolayer_linalg::{gaussian, select_rows, stream};
use twolayer_resampling::*;

const DRAWS: u64 = 10;

fn normal(rows: usize, columns: usize, draw: u64, part: u64) -> Mat<f64> {
    gaussian(rows, columns, &mut stream(draw, part))
}

/// A random row for each label, plus noise.
fn clustered(labels: &[usize], columns: usize, noise: f64, draw: u64, part: u64) -> Mat<f64> {
    let centres = normal(labels.iter().max().unwrap() + 1, columns, draw, part);
    select_rows(centres.as_ref(), labels)
        + normal(labels.len(), columns, draw, part + 1) * Scale(noise)
}

fn series(rows: usize, columns: usize, memory: f64, draw: u64, part: u64) -> Mat<f64> {
    let mut values = normal(rows, columns, draw, part);
    for (j, i) in (0..columns).flat_map(|j| (1..rows).map(move |i| (j, i))) {
        values[(i, j)] += memory * values[(i - 1, j)];
    }
    values
}

fn structure(x: &Mat<f64>, y: &Mat<f64>) -> Structure {
    Resampling::default().structure(&Table::new(
        &x.as_ref(),
        y.as_ref(),
        Vec::from_iter(0..x.nrows()),
    ))
}

fn contradicted(x: &Mat<f64>, y: &Mat<f64>) -> Vec<usize> {
    let x = x.as_ref();
    let table = Table::new(&x, y.as_ref(), Vec::from_iter(0..x.nrows()));
    table.contradicted_rows().iter().map(|wild| wild.row).collect()
}

fn codes(column: &[f64]) -> Vec<f64> {
    let matrix = faer::ColRef::from_slice(column).as_mat();
    let survey = Survey::new(&matrix, &Vec::from_iter(0..column.len()));
    survey.codes.iter().map(|code| code.value).collect()
}

#[test]
fn a_mistyped_cell_is_contradicted_at_any_size_and_with_no_signal() {
    for (n, d, value, signal) in
        [(3000, 10, 999.0, 1.0), (15, 3, 999.0, 1.0), (40, 100, 1e12, 1.0), (200, 10, 1e90, 0.0)]
    {
        for draw in 0..DRAWS {
            let mut x = normal(n, d, draw, 0);
            let y = &x * normal(d, 3, draw, 1) * Scale(signal / (d as f64).sqrt())
                + normal(n, 3, draw, 2);
            x[(5, 2)] = value;
            assert_eq!(contradicted(&x, &y), [5], "{n} × {d}, draw {draw}");
        }
    }
}

#[test]
fn far_rows_that_carry_the_signal_are_kept() {
    // One far row, a few, and so many in 30 directions that no trial holds them all.
    for (n, far, columns) in [(60, 1, 1), (120, 7, 1), (3000, 150, 30)] {
        for draw in 0..DRAWS {
            let mut x = normal(n, 40, draw, 0) * Scale(0.01);
            (0..far).for_each(|k| x[(7 * k, k % columns)] += 1.0);
            let y = &x * Mat::full(40, 1, 3.0) + normal(n, 1, draw, 1) * Scale(0.05);
            assert_eq!(contradicted(&x, &y), [0; 0], "{far} of {n}, draw {draw}");
        }
    }
}

#[test]
fn rows_where_the_response_levels_off_vouch_for_each_other() {
    for draw in 0..DRAWS {
        let (mut x, noise) = (normal(300, 4, draw, 0), normal(300, 1, draw, 1));
        (0..15).for_each(|k| x[(20 * k, 0)] += 28.0 + 2.0 * k as f64);
        let y = Mat::from_fn(300, 1, |i, _| {
            4.0 * (x[(i, 0)] / 4.0).tanh() + x[(i, 1)] + 0.3 * noise[(i, 0)]
        });
        assert_eq!(contradicted(&x, &y), [0; 0], "draw {draw}");
    }
}

#[test]
fn codes_for_missing_are_told_from_real_values() {
    let with = |usual: &dyn Fn(usize) -> f64, more: &[f64]| {
        codes(&[Vec::from_iter((0..30).map(usual)), more.to_vec()].concat())
    };
    let (ages, wave) = (|i: usize| 20.0 + 2.0 * i as f64, |i: usize| (i as f64).sin());
    assert_eq!(with(&ages, &[-9.0, -9.0]), [-9.0]);
    assert_eq!(with(&ages, &[999.0, 999.0]), [999.0]);
    assert_eq!(with(&wave, &[-999.9]), [-999.9]);
    type Column<'a> = &'a dyn Fn(usize) -> f64;
    let real: [(Column<'_>, &[f64]); 5] = [
        (&ages, &[99.0, 99.0]),
        (&|i| i as f64 - 8.0, &[-9.0, -9.0]),
        (&|_| 0.0, &[99.0, 99.0]),
        (&|i| [0.0, 1.0, 3.0][i % 3], &[9.0, 9.0]),
        (&|i| (i % 5) as f64, &[99.0]),
    ];
    for (usual, more) in real {
        assert_eq!(with(usual, more), [0.0; 0], "{more:?}");
    }
}

#[test]
fn repeats_are_found_whatever_their_outputs_and_however_many_rows() {
    for (samples, times, d, noise) in [(50, 3, 200, 0.0), (30, 6, 100, 0.06), (1000, 2, 100, 0.1)] {
        let labels = Vec::from_iter((0..samples * times).map(|row| row % samples));
        let found =
            structure(&clustered(&labels, d, noise, 0, 0), &clustered(&labels, 2, 0.3, 0, 2));
        assert_eq!(found.groups, Some(labels));
    }
}

#[test]
fn equal_values_levels_and_designs_are_no_repeats() {
    for draw in 0..DRAWS {
        let (x, noise) = (normal(400, 20, draw, 0), normal(400, 1, draw, 1));
        let rounded = Mat::from_fn(400, 1, |i, _| (10.0 * x[(i, 0)] + noise[(i, 0)]).round());
        let levels = Mat::from_fn(400, 20, |i, j| f64::from(i % 20 == j));
        let beside_others =
            Mat::from_fn(400, 23, |i, j| if j < 20 { levels[(i, j)] } else { x[(i, j - 20)] });
        let rare = Mat::from_fn(400, 20, |i, j| f64::from(x[(i, j)] > 1.5));
        let tight_classes = &levels + &x * Scale(0.01);
        let cases = [
            (&x, &rounded),
            (&levels, &noise),
            (&beside_others, &noise),
            (&rare, &noise),
            (&tight_classes, &levels),
        ];
        for (k, (x, y)) in cases.into_iter().enumerate() {
            assert_eq!(structure(x, y).groups, None, "case {k}, draw {draw}");
        }
    }
}

#[test]
fn a_series_is_cut_into_blocks_and_runs_only_raise_a_doubt() {
    for draw in 0..DRAWS {
        for (n, d, memory) in [(30, 40, 0.9), (300, 30, 0.6), (3000, 5, 0.9)] {
            let found = structure(&series(n, d, memory, draw, 0), &series(n, 8, memory, draw, 1));
            assert_eq!(
                (found.split, found.doubt),
                (Split::Blocks, Some(Doubt::Trend)),
                "{n}, draw {draw}"
            );
        }
        for (size, d) in [(15, 30), (15, 3), (4, 100), (50, 300)] {
            let labels = Vec::from_iter((0..150).map(|row| row / size));
            let found = structure(
                &clustered(&labels, d, 2.0, draw, 0),
                &clustered(&labels, 6, 1.0, draw, 2),
            );
            assert!(found.is_independent(), "runs of {size} in {d}, draw {draw}");
            assert!(found.doubt.is_some() || d == 3, "runs of {size} in {d}, draw {draw}");
        }
    }
}

#[test]
fn the_folds_of_a_second_score_keep_batches_and_clusters_whole() {
    let (batches, clusters) = ((0..120).map(|row| row / 40), (0..80).map(|row| row % 8));
    for (labels, noise) in [(Vec::from_iter(batches), 2.0), (Vec::from_iter(clusters), 0.05)] {
        let (x, y) = (clustered(&labels, 100, noise, 0, 0), clustered(&labels, 6, 0.5, 0, 2));
        let (x, rows) = (x.as_ref(), Vec::from_iter(0..labels.len()));
        let folds =
            Resampling::default().tuning_folds(&Table::new(&x, y.as_ref(), rows), 0).unwrap();
        let apart = folds.apart().unwrap();
        assert_eq!((folds.split_name(), folds.groups()), ("random", None));
        for fold in 0..apart.count() {
            let tested = Vec::from_iter(apart.test_rows(fold).iter().map(|&row| labels[row]));
            assert!(apart.training_rows(fold).iter().all(|&row| !tested.contains(&labels[row])));
        }
    }
}

#[test]
fn independent_rows_raise_no_doubt_even_when_sorted() {
    let doubted = (0..100).filter(|&draw| {
        let (n, d) = (20 + draw as usize * 37 % 280, 2 + draw as usize * 53 % 150);
        let x = normal(n, 3, draw, 0) * normal(3, d, draw, 1) + normal(n, d, draw, 2);
        let y = x.subcols(0, 2) + normal(n, 2, draw, 3);
        let mut order = Vec::from_iter(0..n);
        order.sort_by(
            |&a, &b| if draw % 2 == 0 { y[(a, 0)].total_cmp(&y[(b, 0)]) } else { a.cmp(&b) },
        );
        let [x, y] = [x, y].map(|side| select_rows(side.as_ref(), &order));
        structure(&x, &y) != Structure::default() || !contradicted(&x, &y).is_empty()
    });
    // Each side's test errs about once in a hundred, and both must.
    assert!(doubted.count() <= 2);
}

#[test]
fn given_folds_know_how_often_they_test_a_row() {
    let halves = [
        (vec![0, 1], vec![2, 3]),
        (vec![2, 3], vec![0, 1]),
        (vec![0, 2], vec![1, 3]),
        (vec![1, 3], vec![0, 2]),
    ];
    let folds = Folds::from_pairs(4, halves).unwrap();
    assert_eq!([folds.times_tested(&[0, 1]), folds.times_tested(&[0, 1, 2, 3])], [1.0, 2.0]);
    assert_eq!((folds.units().len(), folds.within_training_rows(2)), (4, vec![3]));
}
