//! The first layer: how many factors there are, and where the rows and the inputs lie on them.

use faer::Mat;
use twolayer_assess::{RankTest, Tested};
use twolayer_linalg::column;
use twolayer_model::{FactorCurve, Factors, Model, ModelError, counted, listed};
use twolayer_plot::{Axis, Chart, Colour, Legend, Page, Point, Series, Style};
use twolayer_resampling::{gathered, numbered};

use super::Report;
use super::charts::{chart, series, short_label, thinned, thinned_to};
use super::inputs::axis;
use crate::text::rank_in_words;

/// The loadings of so many factors are drawn, with at most so many points each.
const DRAWN: usize = 3;
const CURVE_POINTS: usize = 2000;
const LISTED: usize = 5;
const COLOURS: [Colour; 6] =
    [Colour::Blue, Colour::Vermilion, Colour::Green, Colour::Purple, Colour::Orange, Colour::Black];

/// The tests of the rank, and their level.
pub(super) type RankAt<'t> = (&'t Tested<RankTest>, f64);

impl Report<'_> {
    pub(super) fn factors(
        &self,
        page: &mut Page,
        model: &Model,
        curve: Option<&FactorCurve>,
        rank: Option<RankAt<'_>>,
    ) -> Result<(), ModelError> {
        let factors = model.factors.as_ref().filter(|factors| factors.count() > 0);
        let curve = curve.filter(|curve| !curve.r2.is_empty());
        let mut charts = Vec::from_iter(curve.map(|curve| by_number(curve, rank)));
        let inputs = self.data.inputs();
        let runs = self.groups.filter(|_| inputs.runs.is_none()).map(numbered);
        let inputs = inputs.with_runs(inputs.runs.or(runs.as_deref()));
        if factors.is_some() {
            charts.push(self.scores_chart(&model.transform(inputs)?));
        }
        if model.trust.is_some() {
            charts.push(distances_chart(&model.distances(inputs)?));
        }
        if charts.is_empty() {
            return Ok(());
        }
        page.heading(if model.factors.is_some() { "Factors" } else { "How usual each row is" });
        let enough = curve.map(|curve| {
            format!(
                "With {}, the held-out R² is within a standard error of its best.",
                counted(curve.enough, "factor")
            )
        });
        let tested = rank.map(|(test, level)| format!("Rank: {}.", rank_in_words(test, level)));
        enough.into_iter().chain(tested).for_each(|sentence| page.paragraph(&sentence));
        page.charts(charts);
        if model.trust.is_some() {
            page.paragraph(
                "T² is how far a row lies along the main directions of the training inputs, and Q how \
                 far away from them. Beyond either dashed limit, it is unlike the training rows.",
            );
        }
        factors.into_iter().for_each(|factors| loadings(page, model, factors));
        Ok(())
    }

    /// The largest groups have colours of their own.
    fn scores_chart(&self, scores: &Mat<f64>) -> Chart {
        let (n, is_single) = (scores.nrows(), scores.ncols() == 1);
        let place = |&i: &usize| {
            if is_single {
                ((i + 1) as f64, scores[(i, 0)])
            } else {
                (scores[(i, 0)], scores[(i, 1)])
            }
        };
        let numbers = self.groups.map_or_else(|| vec![0; n], numbered);
        let mut sets = gathered(&Vec::from_iter(0..n), |row| numbers[row]);
        let mut labels = Vec::from_iter(
            sets.iter()
                .map(|rows| self.groups.map_or(String::new(), |all| short_label(&all[rows[0]]))),
        );
        if sets.len() > COLOURS.len() {
            let mut order = Vec::from_iter(0..sets.len());
            order.sort_by_key(|&k| std::cmp::Reverse(sets[k].len()));
            let (largest, others) = order.split_at(COLOURS.len() - 1);
            labels = largest
                .iter()
                .map(|&k| labels[k].clone())
                .chain([format!("{} others", others.len())])
                .collect();
            let rest = others.iter().flat_map(|&k| sets[k].iter().copied()).collect();
            sets = largest.iter().map(|&k| sets[k].clone()).chain([rest]).collect();
        }
        let of_set = |((rows, label), colour): ((&Vec<usize>, &String), Colour)| {
            let points =
                thinned_to(&Vec::from_iter(rows.iter().map(place)), 900 / sets.len(), |point| {
                    point.1.abs()
                });
            Series::new("", label, Style::Points, colour, points)
        };
        // The rest is drawn first, beneath the groups that have labels.
        let drawn = sets.iter().zip(&labels).zip(COLOURS).map(of_set).rev().collect();
        let title = if self.groups.is_some() {
            "Each row's scores, by group."
        } else {
            "Each row's scores."
        };
        let axes = if is_single { ["row", "factor 1"] } else { ["factor 1", "factor 2"] };
        let legend = if self.groups.is_some() { Legend::Outside } else { Legend::TopLeft };
        Chart { legend, ..chart(title.into(), axes, drawn) }
    }
}

fn by_number(curve: &FactorCurve, rank: Option<RankAt<'_>>) -> Chart {
    let points = (1..).zip(curve.r2.iter().zip(&curve.stderrs));
    let points = Vec::from_iter(points.map(|(k, (&y, &stderr))| Point {
        x: f64::from(k),
        y,
        stderr: Some(stderr),
    }));
    let ends = points
        .iter()
        .flat_map(|point| [-1.0, 1.0].map(|side| point.y + side * point.stderr.unwrap_or(0.0)));
    let span = ends.fold([f64::MAX, f64::MIN], |[low, high], end| [low.min(end), high.max(end)]);
    let tested = rank.and_then(|(test, level)| Some(test.as_ref().ok()?.rank(level) as f64));
    let mut drawn = Vec::from_iter(
        tested.map(|rank| series(Style::Dashed, Colour::Vermilion, span.map(|y| (rank, y)))),
    );
    drawn.extend(
        [Style::Line, Style::Points]
            .map(|style| Series::new("", "", style, Colour::Blue, points.clone())),
    );
    let mark = if tested.is_some() { " The dashed line is the tested rank." } else { "" };
    let title = format!("Held-out R² with the first few factors, ± one standard error.{mark}");
    let last = tested.unwrap_or(0.0).max(points.len() as f64);
    Chart { x: Axis::counts("factors", last as usize), ..chart(title, ["", "R²"], drawn) }
}

fn distances_chart(distances: &Mat<f64>) -> Chart {
    let all = column(distances, 0).iter().copied().zip(column(distances, 1).iter().copied());
    let (outside, inside): (Vec<_>, Vec<_>) = all.partition(|(t, q)| t.max(*q) > 1.0);
    let [wide, high] = [0, 1]
        .map(|side| column(distances, side).iter().fold(1.1, |most: f64, value| most.max(*value)));
    let points = |some: &[(f64, f64)], colour| {
        series(Style::Points, colour, thinned(some, |(t, q)| t.max(*q)))
    };
    let limits = [[(1.0, 0.0), (1.0, high)], [(0.0, 1.0), (wide, 1.0)]]
        .map(|ends| series(Style::Dashed, Colour::Black, ends));
    let title = format!("T² against Q: {} beyond the limits.", counted(outside.len(), "row"));
    let drawn = [points(&inside, Colour::Blue), points(&outside, Colour::Vermilion)]
        .into_iter()
        .chain(limits);
    chart(title, ["T² ÷ its limit", "Q ÷ its limit"], drawn.collect())
}

fn loadings(page: &mut Page, model: &Model, factors: &Factors) {
    let (names, count) = (model.features.names(), factors.count().min(DRAWN));
    if let Some(axis) = axis(model, &names) {
        let along = |values: &[f64]| {
            thinned_to(
                &Vec::from_iter(axis.iter().map(|&(j, x)| (x, values[j]))),
                CURVE_POINTS,
                |point| point.1.abs(),
            )
        };
        // Each is then in the inputs' units, so that one axis serves all.
        let of_factor = |(k, colour): (usize, Colour)| {
            let values = Vec::from_iter(
                column(&factors.input_loadings, k)
                    .iter()
                    .map(|loading| loading * factors.std_devs[k]),
            );
            Series::new("", &format!("factor {}", k + 1), Style::Line, colour, along(&values))
        };
        let title = "Loadings: how far each input moves for one standard deviation of a factor.";
        page.wide_chart(Chart {
            legend: Legend::Outside,
            ..chart(
                title.into(),
                ["input", "loading"],
                (0..count).zip(COLOURS).map(of_factor).collect(),
            )
        });
        if !factors.vip.is_empty() {
            let ends = [axis[0].1, axis[axis.len() - 1].1].map(|x| (x, 1.0));
            let drawn = vec![
                series(Style::Line, Colour::Blue, along(&factors.vip)),
                series(Style::Dashed, Colour::Black, ends),
            ];
            page.wide_chart(chart(
                "VIP: an input above one matters more than the average.".into(),
                ["input", "VIP"],
                drawn,
            ));
        }
    }
    let strongest =
        |loadings: &Mat<f64>, k: usize, std_devs: &[f64], name: &dyn Fn(usize) -> String| {
            let size = |j: usize| {
                if std_devs[j] > 0.0 {
                    loadings[(j, k)] * factors.std_devs[k] / std_devs[j]
                } else {
                    0.0
                }
            };
            let mut order = Vec::from_iter(0..std_devs.len());
            order.sort_by(|&a, &b| size(b).abs().total_cmp(&size(a).abs()));
            listed(
                order
                    .into_iter()
                    .take(LISTED)
                    .map(|j| format!("{} ({:+.2})", Page::name(&name(j)), size(j))),
            )
        };
    for k in 0..count {
        let inputs =
            strongest(&factors.input_loadings, k, &model.input_std_devs, &|j| names[j].clone());
        let outputs = strongest(&factors.output_loadings, k, &model.output_std_devs, &|j| {
            model.schema().output_name(j)
        });
        page.paragraph(&format!(
            "Factor {} goes most with the inputs {inputs}; and with the outputs {outputs}.",
            k + 1
        ));
    }
    page.paragraph("Those numbers are standard deviations, for one of the factor.");
}
