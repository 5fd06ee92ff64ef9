//! Charts draw what they are given, and text stays text.

use twolayer_plot::{Axis, Chart, Colour, Legend, Series, Style};

fn chart(title: &str, values: &[f64]) -> Chart {
    let points = values.iter().enumerate().map(|(i, &value)| (i as f64, value));
    Chart {
        title: title.into(),
        x: Axis::linear("x"),
        y: Axis::log("y"),
        legend: Legend::TopRight,
        series: vec![Series::new("values", "", Style::Points, Colour::Blue, points)],
    }
}

#[test]
fn markup_and_dollars_are_drawn_as_typed() {
    let svg = chart("<b>$x^2$ & \u{1}", &[1.0, 2.0]).svg();
    assert!(svg.contains("&lt;b&gt;$x^2$ &amp;  </text>"));
}

#[test]
fn a_logarithmic_axis_leaves_out_what_it_cannot_show() {
    let markers = |values: &[f64]| chart("", values).svg().matches("<circle").count();
    assert_eq!(markers(&[1.0, 0.0, -1.0, f64::NAN, 2.0]), 2);
    assert_eq!(markers(&[0.0]), 0);
}

#[test]
fn any_number_of_points_gives_an_image() {
    for values in [&[][..], &[3.0], &[3.0, 3.0], &[1e-9, 1e30]] {
        assert!(chart("", values).png().unwrap().starts_with(b"\x89PNG"));
    }
}
