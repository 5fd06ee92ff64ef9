//! Invariants of the engine: every route to a fit gives the same one.

use std::collections::BTreeSet;
use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::{gaussian, select_rows, stream};
use twolayer_model::{Data, Features, Schema};
use twolayer_spectral::{Detail, Route};

use crate::family::{BEST_RIDGE, Settings, Start, TunedRidge};
use crate::fold::{Base, Bases, Fold, Reduction, base_layers};
use crate::learned::Learned;
use crate::mix::{Lineup, Weights};
use crate::monitor::Watch;
use crate::single::latent::Latent;
use crate::single::{Prepared, Rule, Single, in_units};
use crate::study::{Study, Treatment};
use crate::{Resampling, Split, UNWATCHED};

/// Rows of uneven size, with ordered inputs in uneven units, so that no family is passed over.
fn problem(n: usize, d: usize, m: usize, gaps: bool) -> (Mat<f64>, Mat<f64>, Vec<f64>) {
    let mut rng = stream(7, (n + d) as u64);
    let (base, noise) = (gaussian(n, d, &mut rng), gaussian(n, m, &mut rng));
    let wave = |i: usize, j: usize| (base[(i, j)] + 2.0 * base[(i, 0)]) * (1.0 + (i % 5) as f64);
    let x = Mat::from_fn(n, d, |i, j| 3.0 + wave(i, j) * (1.0 + (j % 3) as f64));
    let y = Mat::from_fn(n, m, |i, k| match gaps && (i * 7 + k * 3) % 10 < k.min(3) {
        true => f64::NAN,
        false => {
            (0..d).map(|j| wave(i, j) * ((j + 9 * k) as f64 / 20.0).cos()).sum::<f64>() / d as f64
                + 3.0 * noise[(i, k)]
        }
    });
    (x, y, (0..n).map(|i| 0.5 + (i % 3) as f64).collect())
}

/// A shape for each route, with few outputs and with many, and then with all of a design.
const SHAPES: [(usize, usize, usize, bool); 8] = [
    (700, 30, 3, false),
    (90, 30, 3, false),
    (40, 60, 4, false),
    (30, 50, 110, false),
    (700, 30, 4, true),
    (120, 24, 4, true),
    (45, 70, 5, true),
    (170, 200, 3, false),
];

/// Calls `check` with a fold that shares the moments of all rows, and with the last fit of data in
/// which its test rows do not exist. Returns the routes that were taken.
fn each_fold(
    blend: bool,
    check: impl for<'a> Fn(&dyn Fn() -> Fold<'a>, &dyn Fn() -> Fold<'a>),
) -> Vec<Route> {
    let mut routes = Vec::new();
    for (n, d, m, is_designed) in SHAPES {
        let (x, y, weights) = problem(n, d, m, is_designed && n < 700);
        let mut data = Data::new(x.as_ref(), y.as_ref()).unwrap();
        if is_designed {
            let schema = Schema::default().with_covariates([1, 2]).with_block("first", 3..12);
            data = data.with_weights(weights.as_slice()).unwrap().with_schema(schema).unwrap();
        }
        let (features, watch) = (Features::of_data(&data, None).unwrap(), Watch::new(UNWATCHED));
        let treatment = Treatment {
            intercept: true,
            scale_outputs: blend,
            blend,
            kernel: blend && n < 170,
            drops_wild_rows: true,
            seed: 0,
        };
        let study = Study::new((&data, &features), Vec::from_iter(0..n), treatment, &watch);
        let folds =
            Resampling::new(Split::Random).with_folds(3).tuning_folds(&study.table, 0).unwrap();
        let reduction =
            Reduction::new(&study, Some(&folds), if blend { base_layers } else { in_units })
                .unwrap();
        let rows = folds.training_rows(1);
        let [own_x, own_y] = [&x, &y].map(|all| select_rows(all.as_ref(), &rows));
        let own = Data::new(own_x.as_ref(), own_y.as_ref())
            .unwrap()
            .with_schema(data.schema().clone())
            .unwrap();
        let own_features = Features::of_data(&own, None).unwrap();
        let mut alone =
            Study::new((&own, &own_features), Vec::from_iter(0..rows.len()), treatment, &watch);
        alone.weights = rows.iter().map(|&row| study.weights[row]).collect();
        let fold = || reduction.fold(&folds, 1).unwrap();
        // Within a search, the scales of the inputs come from all rows.
        let refit = || Fold {
            std_devs: Arc::clone(&fold().std_devs),
            ..Fold::apart(&alone, [&alone.rows, &[]], |_| Vec::new()).unwrap()
        };
        routes.push(fold().sample.moments().route());
        check(&fold, &refit);
    }
    routes
}

fn assert_close(found: &Mat<f64>, expected: &Mat<f64>, what: impl std::fmt::Debug) {
    let gap = (found - expected).norm_l2() / expected.norm_l2();
    assert!(gap < 1e-7, "{what:?} is off by {gap:e} on {} rows", found.nrows());
}

fn assert_all_routes(routes: &[Route]) {
    assert!(
        [Route::Dual, Route::Primal, Route::Summarised].iter().all(|route| routes.contains(route)),
        "{routes:?}"
    );
}

#[test]
fn each_variants_held_out_predictions_are_those_of_refitting_without_the_test_rows() {
    let titles = std::sync::Mutex::new(BTreeSet::new());
    let routes = each_fold(true, |fold, refit| {
        let bases = Base::all(fold().study);
        let ridge =
            |base| TunedRidge { base, total_penalty: 0.7, usable_penalty: 0.7, freedom: 0.1 };
        let mixtures = (0..8)
            .map(|band| {
                (0..11).map(|k| f64::from(k == band + 2 || k == 5 - band / 2) / 2.0).collect()
            })
            .collect();
        let (best, guarded) = (ridge(bases[bases.len() - 1]), ridge(bases[0]));
        let settings = Settings {
            best,
            plain: ridge(bases[1]),
            other: guarded,
            guarded,
            scouted: [("components".into(), mixtures), ("latent".into(), vec![vec![1.0, 3.0]])]
                .into(),
            are_independent: false,
        };
        // The two sides also differ in how far they decompose.
        let start = |fold, detail| Start {
            bases: Bases::new(fold, detail, &mut Learned::default()).unwrap(),
            settings: settings.clone(),
        };
        let (held, last) = (start(fold(), Detail::Tridiagonal), start(refit(), Detail::Eigen));
        let (fold, lineup) = (&held.bases.fold, Lineup::new(held.bases.fold.study, &settings));
        let (all, batch) = (lineup.those(|_| true), held.bases.batch(fold.all_outputs()));
        let mut fits = vec![None; all.len()];
        for solver in lineup.solvers(&held, &mut Learned::default(), &all) {
            let (variants, solver) = solver.unwrap();
            fits[variants].clone_from_slice(&(solver.solve)(&batch).unwrap());
        }
        let mut learned = Learned::default();
        for (variant, fit) in fits.iter().enumerate() {
            let (solution, parts) =
                lineup.solve(&last, &mut learned, &Weights::only(variant, all.len())).unwrap();
            let model = solution.into_model(&last.bases.fold).unwrap();
            let held_out = fold.tested().predictions(
                fit.clone().or_else(|| fits[BEST_RIDGE].clone()).unwrap(),
                &batch.outputs,
            );
            assert_close(
                &held_out,
                &fold.study.predict(&model, &fold.test_rows).unwrap(),
                lineup.titles()[variant],
            );
            titles.lock().unwrap().insert(parts[0].name.clone());
        }
    });
    assert_all_routes(&routes);
    let families = "blocks components kernel kernel-directions kernel-inputs latent mean per-output relevance robust robust-sparse selection smooth sparse";
    let titles = titles.into_inner().unwrap();
    assert!(families.split(' ').all(|name| titles.contains(name)), "{titles:?}");
}

#[test]
fn each_rules_held_out_predictions_are_those_of_refitting_without_the_test_rows() {
    let latent = [(Latent::ReducedRank, 2, 40.0), (Latent::Pls, 3, 0.0), (Latent::Pcr, 4, 0.0)];
    let others = [Rule::Mean, Rule::Ridge, Rule::Criterion { dof_weight: 9.0, steps: 5 }]
        .map(|rule| (rule, 40.0));
    let rules = latent
        .map(|(kind, rank, penalty)| (Rule::Latent(kind, rank), penalty))
        .into_iter()
        .chain(others);
    let singles = Vec::from_iter(rules.map(|(rule, total_penalty)| Single { rule, total_penalty }));
    assert_all_routes(&each_fold(false, |fold, refit| {
        for (single, is_scaled) in
            singles.iter().flat_map(|single| [(single, false), (single, true)])
        {
            let [held, last] =
                [fold(), refit()].map(|fold| Prepared::new(fold, is_scaled).unwrap());
            let [fit, solution] = [&held, &last]
                .map(|prepared| single.solve(prepared, &mut Learned::default()).unwrap());
            let (fold, model) = (&held.fold, solution.into_model(&last.fold).unwrap());
            assert_close(
                &fold.tested().predictions(fit.fit, &fold.all_outputs()),
                &fold.study.predict(&model, &fold.test_rows).unwrap(),
                single,
            );
        }
    }));
}
