//! Dashed lines as pixels.
//!
//! kuva's rasteriser starts the dashes afresh on each segment of a line, so a finely sampled curve
//! comes out solid. Cutting the line into its dashes beforehand keeps their rhythm.

use kuva::render::render::{Primitive, Scene};

/// The length of a dash, and of a gap.
pub(crate) const DASH: f64 = 7.0;

type Place = (f64, f64);

/// Replaces each dashed line of the scene by a solid one for each dash.
pub(crate) fn cut_dashed_lines(scene: &mut Scene) {
    let (right, bottom) = (scene.width, scene.height);
    let pieces = |element| match element {
        Primitive::PolyLine { points, stroke, stroke_width, stroke_dasharray: Some(_) } => {
            // A point far beyond the page would need countless dashes.
            let near = |&(x, y): &Place| {
                (x.clamp(-9.0 * right, 10.0 * right), y.clamp(-9.0 * bottom, 10.0 * bottom))
            };
            let solid = |points| Primitive::PolyLine {
                points,
                stroke: stroke.clone(),
                stroke_width,
                stroke_dasharray: None,
            };
            dashes(&points.iter().map(near).collect::<Vec<_>>()).into_iter().map(solid).collect()
        }
        other => vec![other],
    };
    scene.elements = std::mem::take(&mut scene.elements).into_iter().flat_map(pieces).collect();
}

fn dashes(line: &[Place]) -> Vec<Vec<Place>> {
    let Some(&start) = line.first() else { return Vec::new() };
    let (mut stretches, mut stretch, mut left) = (Vec::new(), vec![start], DASH);
    for ends in line.windows(2) {
        let (from, to) = (ends[0], ends[1]);
        let length = (to.0 - from.0).hypot(to.1 - from.1);
        while left < length {
            let share = left / length;
            let cut = (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1));
            stretch.push(cut);
            stretches.push(std::mem::replace(&mut stretch, vec![cut]));
            left += DASH;
        }
        stretch.push(to);
        left -= length;
    }
    stretches.push(stretch);
    stretches.into_iter().step_by(2).collect()
}

#[test]
fn dashes_run_on_across_short_segments() {
    let line: Vec<Place> = (0..=15).map(|i| (2.0 * f64::from(i), 0.0)).collect();
    let ends = |dash: &Vec<Place>| (dash[0].0, dash[dash.len() - 1].0);
    let found: Vec<_> = dashes(&line).iter().map(ends).collect();
    assert_eq!(found, [(0.0, 7.0), (14.0, 21.0), (28.0, 30.0)]);
}
