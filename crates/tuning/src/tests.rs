//! Invariants of the engine: every route to a fit gives the same one.

use faer::Mat;
use twolayer_linalg::{gaussian, scaled_rows, select_rows, stream};
use twolayer_model::{Data, Features, Schema};

use crate::blend::Blend;
use crate::first_layer::FirstLayer;
use crate::fold::Fold;
use crate::monitor::Watch;
use crate::plan::Plan;
use crate::recipe::{Base, Fill, Recipe, Rule, Scaling};
use crate::search::auto::all_recipes;
use crate::study::{Study, Treatment};
use crate::training::Route;
use crate::visits::Visits;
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

/// Calls `check` with each study, a recipe for it, and a fold's training rows and test rows.
fn each_recipe(check: impl Fn(&Study<'_>, &Visits<'_>, &Recipe, &dyn Fn(&[usize]) -> Mat<f64>)) {
    let mut titles = std::collections::BTreeSet::new();
    // Tall enough for merged summaries, wide, wide with many outputs, and then with all of a design.
    for (n, d, m, designed) in [
        (420, 30, 3, false),
        (40, 60, 4, false),
        (30, 50, 40, false),
        (120, 24, 4, true),
        (45, 70, 5, true),
    ] {
        let (x, y, weights) = problem(n, d, m, designed);
        let mut data = Data::new(x.as_ref(), y.as_ref()).unwrap();
        if designed {
            let schema = Schema::default().with_covariates([1, 2]).with_block("first", 3..12);
            data = data.with_weights(weights.as_slice()).unwrap().with_schema(schema).unwrap();
        }
        let (features, watch) = (Features::of_data(&data, None).unwrap(), Watch::new(UNWATCHED));
        for blend in [true, false] {
            let treatment = Treatment {
                intercept: true,
                scale_outputs: blend,
                blend,
                kernel: false,
                drops_wild_rows: true,
                seed: 0,
            };
            let study = Study::new((&data, &features), Vec::from_iter(0..n), treatment, &watch);
            let folds =
                Resampling::new(Split::Random).with_folds(3).tuning_folds(&study.table, 0).unwrap();
            let visits = Visits::new(&study, &folds, true).unwrap();
            let rules = [
                Rule::Ridge,
                Rule::ReducedRank(2),
                Rule::Pls(3),
                Rule::Pcr(4),
                Rule::Criterion { dof_weight: 9.0, steps: 5 },
            ];
            let plain = rules.into_iter().flat_map(|rule| {
                let fill = if rule == Rule::Ridge { Fill::Level } else { Fill::Ridge };
                [Scaling::Units, Scaling::Standardised].map(|scaling| {
                    Recipe::new(Base { fill, scaling, banded: false }, rule.clone(), 40.0)
                })
            });
            for recipe in if blend { all_recipes(&visits).unwrap() } else { plain.collect() } {
                if blend && recipe.learn(&visits.last().unwrap()).unwrap().is_some() {
                    titles.insert(recipe.title().0);
                }
                check(&study, &visits, &recipe, &|rows| select_rows(x.as_ref(), rows));
            }
        }
    }
    let families = "blocks components kernel kernel-directions kernel-inputs mean per-output relevance robust robust-sparse selection smooth sparse";
    assert!(families.split(' ').all(|name| titles.contains(name)), "{titles:?}");
}

fn assert_close(found: &Mat<f64>, expected: &Mat<f64>, recipe: &Recipe) {
    let gap = (found - expected).norm_l2() / expected.norm_l2();
    assert!(gap < 1e-7, "{recipe:?} is off by {gap:e}");
}

#[test]
fn held_out_predictions_are_those_of_refitting_without_the_test_rows() {
    each_recipe(|study, visits, recipe, x| {
        let predict =
            |k: usize, fold: &Fold<'_>| (k == 1).then(|| recipe.predict(fold)).transpose();
        let held_out = visits.each(("", false), predict).unwrap().remove(1).unwrap();
        // The refit has data of its own, in which the test rows do not exist.
        let rows = visits.folds.training_rows(1);
        let (own_x, own_y) = (x(&rows), select_rows(study.y, &rows));
        let weights: Vec<f64> = rows.iter().map(|&row| study.weights[row]).collect();
        let data = Data::new(own_x.as_ref(), own_y.as_ref())
            .unwrap()
            .with_schema(study.features.map().schema().clone())
            .unwrap();
        let features = Features::of_data(&data, None).unwrap();
        let mut alone = Study::new(
            (&data, &features),
            Vec::from_iter(0..rows.len()),
            study.treatment,
            study.watch,
        );
        alone.weights = weights;
        let (_, model) = Plan::learn(
            &Fold::last(&alone).unwrap(),
            std::slice::from_ref(recipe),
            &Blend::only(0, 1),
        )
        .unwrap();
        assert_close(
            &held_out,
            &model.predict(x(visits.folds.test_rows(1)).as_ref()).unwrap(),
            recipe,
        );
    });
}

#[test]
fn real_rows_and_their_summary_give_the_same_fit() {
    each_recipe(|study, visits, recipe, _| {
        let (rows, test_rows) = (visits.folds.training_rows(0), visits.folds.test_rows(0));
        let [real, summarised] = [Route::Rows, Route::Summary].map(|route| {
            recipe
                .predict(
                    &Fold::new(study, (&rows, test_rows), (route, None), Default::default())
                        .unwrap(),
                )
                .unwrap()
        });
        assert_close(&summarised, &real, recipe);
    });
}

#[test]
fn the_normal_equations_agree_with_the_decomposition() {
    // Tall, wide, and wide with so few weights that the inputs' form is the smaller.
    for (n, d, used) in [(80, 20, 20), (30, 60, 60), (30, 60, 12)] {
        let (x, y, _) = problem(n, d, 4, false);
        let data = Data::new(x.as_ref(), y.as_ref()).unwrap();
        let (features, watch) = (Features::of_data(&data, None).unwrap(), Watch::new(UNWATCHED));
        let treatment = Treatment {
            intercept: true,
            scale_outputs: true,
            blend: true,
            kernel: false,
            drops_wild_rows: true,
            seed: 0,
        };
        let study = Study::new((&data, &features), Vec::from_iter(0..n), treatment, &watch);
        let fold = Fold::last(&study).unwrap();
        let weights = (0..d).map(|j| f64::from(j < used) / (1.0 + j as f64).sqrt()).collect();
        let (rows, layer) = (&fold.plain, FirstLayer::diagonal(weights));
        let (view, normal) = (rows.view(&layer).unwrap(), rows.normal(&layer).unwrap());
        let shrunk = scaled_rows(view.coordinates.as_ref(), &view.kept_fractions(7.0));
        let expected = fold.gather_some(&view, &shrunk).unwrap();
        assert_close(
            &normal.coefficients(rows.watched(), 7.0).unwrap(),
            &expected,
            &Recipe::default(),
        );
        // Its coarser search for a penalty loses next to no evidence.
        let (found, (_, most)) =
            (normal.likeliest(rows.watched()).unwrap(), rows.likeliest(&view).unwrap());
        let evidence = rows.total_ln_evidence(&view, &[found]).unwrap()[0];
        assert!(evidence > most - 1.0, "{n} × {d}: {evidence} against {most}");
    }
}
