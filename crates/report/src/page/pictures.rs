//! The users' images on the page.

use std::collections::HashSet;
use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, ImageFormat, RgbImage};
use minijinja::{Value, context};
use rayon::prelude::*;
use sparsight_dataset::Sample;
use sparsight_pipeline::{Session, picture};

use crate::Run;

const MISTAKES: usize = 24;
/// The most pixels that are shown losslessly.
const LOSSLESS: u32 = 400 * 400;

/// A picture as a data address.
pub fn address(picture: &RgbImage, format: ImageFormat) -> String {
    let mut bytes = Cursor::new(Vec::new());
    // Only a picture beyond the format's size could fail, and it would show as an empty frame.
    picture.write_to(&mut bytes, format).ok();
    format!("data:{};base64,{}", format.to_mime_type(), BASE64_STANDARD.encode(bytes.into_inner()))
}

fn thumbnail(run: &Run, sample: &Sample, side: u32, session: &Session) -> Option<String> {
    let whole = picture(sample, &run.recipe.image, session).ok()?;
    let small = if whole.width().max(whole.height()) > side {
        DynamicImage::from(whole).thumbnail(side, side).into_rgb8()
    } else {
        whole
    };
    Some(address(&small, ImageFormat::Jpeg))
}

/// The wrong answers with the widest margins, over the rounds with `train` training images.
pub fn mistakes(run: &Run, train: usize, session: &Session) -> Vec<Value> {
    let (samples, classes) = (&run.dataset.samples, &run.dataset.classes);
    let splits = run.plan.splits.iter().zip(&run.evaluation.predictions).zip(&run.evaluation.mistakes);
    let mut wrong: Vec<_> = (splits.filter(|((split, _), _)| split.size == train))
        .flat_map(|((split, answers), mistakes)| {
            mistakes.iter().map(move |mistake| (split, mistake, answers[mistake.test]))
        })
        .collect();
    wrong.sort_by(|a, b| b.2.margin.total_cmp(&a.2.margin));
    let mut seen = HashSet::new();
    wrong.retain(|(split, mistake, _)| seen.len() < MISTAKES && seen.insert(split.test[mistake.test]));
    let figures = wrong.into_par_iter().map(|(split, mistake, answer)| {
        let sample = &samples[split.test[mistake.test]];
        let support = |&(place, coefficient): &(usize, f32)| {
            let sample = &samples[split.train[place]];
            Some((format!("{}: {coefficient:.2}", sample.name), thumbnail(run, sample, 80, session)?))
        };
        context! {
            name => sample.name,
            label => classes[sample.label],
            answer => classes[answer.class],
            margin => format!("{:.2}", answer.margin),
            source => thumbnail(run, sample, 180, session),
            supports => mistake.supports.iter().filter_map(support).collect::<Vec<_>>(),
        }
    });
    figures.collect()
}

/// How far the images are scaled, and the median one as the chain sees it.
pub fn sight(run: &Run, session: &Session) -> Option<Value> {
    let size = &run.recipe.image;
    let sides = |sample: &Sample| sample.facts.map(|facts| [facts.width, facts.height]);
    let mut zooms: Vec<_> =
        run.dataset.samples.iter().filter_map(|sample| Some((size.zoom(sides(sample)?), sample))).collect();
    zooms.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (&(median, sample), least) = zooms.get(zooms.len() / 2).zip(zooms.first())?;
    let (example, [width, height]) = (picture(sample, size, session).ok()?, sides(sample)?);
    let shrunk = zooms.iter().filter(|(zoom, _)| *zoom < 1.0).count();
    let cropped = if size.is_cropped() { format!("are cropped to {:?} and ", size.crop) } else { String::new() };
    let summary = format!(
        "Images {cropped}have at most {} pixels along their longer side. {shrunk} of {} were shrunk. The median image is at {:.0}% of its size, and the most shrunk at {:.0}%.",
        size.max_side,
        zooms.len(),
        100.0 * median,
        100.0 * least.0
    );
    let format = if example.width() * example.height() <= LOSSLESS { ImageFormat::Png } else { ImageFormat::Jpeg };
    let caption = format!("{}: {width}×{height} pixels, seen as {}×{}", sample.name, example.width(), example.height());
    Some(context! { summary, caption, source => address(&example, format) })
}
