//! `report.html`: one page that needs no other file. Templates escape every value that is not marked safe, and only
//! data addresses are.

mod atoms;
mod classes;
mod pictures;

use std::collections::BTreeMap;
use std::io;

use minijinja::{AutoEscape, Environment, Value, context};
use sparsight_pipeline::{Accuracy, Portrait, Session};

pub use self::atoms::atom_sheet;
use crate::plot::{Plot, Series, Style};
use crate::summary::spread;
use crate::{Run, Table};

/// What the start of every page of ours holds.
pub(crate) const MARK: &str = r#"<meta name="generator" content="Sparsight">"#;
/// The most rows of skipped files and of notes.
const MOST_LISTED: usize = 1000;

/// What the page shows beyond the evaluation.
pub struct Extras<'a> {
    /// Gives the pictures.
    pub session: &'a Session<'a>,
    /// The codebooks.
    pub portraits: Vec<Portrait>,
    /// The command that repeats the run.
    pub command: String,
}

/// Fills the template `text`, which may use the shared ones.
pub(crate) fn render(text: &str, values: Value) -> io::Result<String> {
    let mut templates = Environment::new();
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    let shared = [
        ("frame.html", include_str!("frame.html")),
        ("table.html", include_str!("table.html")),
        ("plot.svg", include_str!("plot.svg")),
    ];
    let added = shared.into_iter().try_for_each(|(name, text)| templates.add_template(name, text));
    added.and_then(|()| templates.render_str(text, values)).map_err(io::Error::other)
}

impl Run<'_> {
    pub(crate) fn to_html(self, extras: &Extras) -> io::Result<String> {
        let Self { dataset, evaluation, .. } = self;
        let headline = evaluation.results.last().ok_or_else(|| io::Error::other("the run has no result"))?;
        let stages = evaluation.stages.iter().map(|stage| {
            [stage.name.clone(), stage.computed.to_string(), stage.cached.to_string(), format!("{:.1}", stage.seconds)]
        });
        let skipped = dataset.skipped.iter().take(MOST_LISTED).map(|file| [file.path.clone(), file.reason.clone()]);
        let values = context! {
            title => self.name,
            data => format!("{} images in {} classes; {}.", dataset.samples.len(), dataset.classes.len(), self.plan.description),
            credit => self.manifest.map(|manifest| &manifest.credit),
            headline => spread(headline),
            train => headline.train,
            rounds => headline.rounds.len(),
            chance => format!("{:.1}", 100.0 / dataset.classes.len() as f64),
            results => self.headline_table(),
            choices => self.choices().collect::<Vec<_>>(),
            curve => self.learning_curve(),
            ablations => self.ablation_table(headline),
            several_channels => evaluation.channels.len() > 1,
            weights => weights(headline),
            classes => classes::describe(&self, headline.train),
            mistakes => pictures::mistakes(&self, headline.train, extras.session),
            sight => pictures::sight(&self, extras.session),
            codebooks => extras.portraits.iter().map(codebook).collect::<Vec<_>>(),
            stages => Table::new(["stage", "computed", "cached", "seconds"], 1).with(stages),
            skipped => Table::new(["file", "reason"], 2).with(skipped),
            notes => Table::new(["note"], 1).with(evaluation.notes.iter().take(MOST_LISTED).map(|note| [note.clone()])),
            is_abridged => dataset.skipped.len().max(evaluation.notes.len()) > MOST_LISTED,
            command => extras.command,
            recipe => self.recipe.to_toml(),
            version => env!("CARGO_PKG_VERSION"),
        };
        render(include_str!("report.html"), values)
    }

    fn learning_curve(&self) -> Plot {
        let published = self.manifest.iter().flat_map(|manifest| &manifest.published).map(|method| Series {
            name: format!("{}, published", method.method),
            style: Style::Published,
            points: method
                .train
                .iter()
                .zip(&method.accuracy)
                .map(|(&train, &accuracy)| [train as f64, accuracy, 0.0])
                .collect(),
        });
        let series =
            [Series::of_accuracies("This run", &self.evaluation.results)].into_iter().chain(published).collect();
        Plot::new(["training images a class", "accuracy, %"], series, true)
    }
}

/// Each kernel's mean weight, the largest first.
fn weights(headline: &Accuracy) -> Vec<(&String, String)> {
    let mut means = BTreeMap::<&String, f32>::new();
    for (kernel, weight) in headline.decisions.iter().flat_map(|round| &round.kernel_weights) {
        *means.entry(kernel).or_default() += weight / headline.decisions.len() as f32;
    }
    let mut means = Vec::from_iter(means);
    means.sort_by(|a, b| b.1.total_cmp(&a.1));
    means.into_iter().map(|(kernel, weight)| (kernel, format!("{weight:.3}"))).collect()
}

fn codebook(portrait: &Portrait) -> Value {
    let cloud = |(points, (name, style)): (&ndarray::Array2<f32>, (&str, Style))| Series {
        name: name.to_owned(),
        style,
        points: points.outer_iter().map(|point| [point[0].into(), point[1].into(), 0.0]).collect(),
    };
    let clouds =
        portrait.plane.iter().zip([("descriptors", Style::Faint), ("atoms", Style::Dots)]).map(cloud).collect();
    let steps = (1..).zip(&portrait.curve).map(|(step, &value)| [f64::from(step), value.into(), 0.0]);
    let curve = Series {
        name: String::new(),
        style: Style::Line,
        points: steps.step_by(portrait.curve.len() / 1000 + 1).collect(),
    };
    let (sheet, caption) = atom_sheet(portrait.atoms.view(), &portrait.descriptor);
    context! {
        channel => portrait.channel,
        source => pictures::address(&sheet, image::ImageFormat::Png),
        caption,
        plane => Plot::new(["first principal component", "second"], clouds, false),
        curve => Plot::new(["training step", portrait.objective], vec![curve], true),
    }
}
