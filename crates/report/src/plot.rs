//! The geometry of a plot. `page/plot.svg` draws it.

use serde::Serialize;

/// The left, top, right and bottom of the frame, in a picture 480 wide.
const FRAME: [f64; 4] = [52.0, 12.0, 468.0, 252.0];

/// How a series is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// Marks with error bars, joined.
    Measured,
    /// Hollow marks, joined by dashes.
    Published,
    Line,
    Dots,
    Faint,
}

#[derive(Debug, Serialize)]
pub struct Series {
    pub name: String,
    pub style: Style,
    /// Each x, y and half the length of its error bar.
    pub points: Vec<[f64; 3]>,
}

/// Series and ticks in the picture's coordinates.
#[derive(Debug, Serialize)]
pub struct Plot {
    frame: [f64; 4],
    labels: [String; 2],
    ticks: [Vec<(f64, String)>; 2],
    series: Vec<Series>,
}

impl Plot {
    /// With `counts_along_x`, ticks along x fall on whole numbers.
    pub fn new(labels: [&str; 2], mut series: Vec<Series>, counts_along_x: bool) -> Self {
        let mut ticks = [Vec::new(), Vec::new()];
        for (axis, [start, end]) in [[FRAME[0], FRAME[2]], [FRAME[3], FRAME[1]]].into_iter().enumerate() {
            let reach = |point: &[f64; 3]| [-1.0, 1.0].map(|side| point[axis] + side * axis as f64 * point[2]);
            let values =
                series.iter().flat_map(|series| &series.points).flat_map(reach).filter(|value| value.is_finite());
            let [low, high] =
                values.map(|value| [value; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default();
            let margin = if high - low > 1e-9 { 0.06 * (high - low) } else { 1.0 };
            let (low, high) = (low - margin, high + margin);
            let place = |value: f64| (10.0 * (start + (end - start) * (value - low) / (high - low))).round() / 10.0;
            let power = 10f64.powf(((high - low) / 7.0).log10().floor());
            let step = [1.0, 2.0, 5.0]
                .into_iter()
                .map(|digit| digit * power)
                .find(|step| (high - low) / step <= 7.0)
                .unwrap_or(10.0 * power);
            let step = if counts_along_x && axis == 0 { step.max(1.0) } else { step };
            let (decimals, marks) =
                (-step.log10().floor().min(0.0) as usize, (low / step).ceil() as i64..=(high / step).floor() as i64);
            ticks[axis] = marks
                .map(|mark| mark as f64 * step)
                .map(|value| (place(value), format!("{value:.decimals$}")))
                .collect();
            for point in series.iter_mut().flat_map(|series| &mut series.points) {
                if axis == 1 {
                    point[2] = (place(point[1]) - place(point[1] + point[2])).round();
                }
                point[axis] = place(point[axis]);
            }
        }
        Self { frame: FRAME, labels: labels.map(String::from), ticks, series }
    }
}

impl Series {
    /// Accuracy against the number of training images.
    pub fn of_accuracies(name: &str, results: &[sparsight_pipeline::Accuracy]) -> Self {
        let points = results.iter().map(|result| [result.train as f64, result.mean, result.std]).collect();
        Self { name: name.to_owned(), style: Style::Measured, points }
    }
}
