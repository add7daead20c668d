//! Coding and learning codebooks.

use anyhow::{Context, Result, bail};
use ndarray::{Array1, Array2, Axis, concatenate, s};
use serde_json::json;
use sparsight_coding::{
    Coder, FisherCoder, Joint, JointCoder, JointSolver, Lasso, LassoCoder, Llc, LlcCoder, Mixture, learn_dictionary,
};
use sparsight_dataset::ImageSize;
use sparsight_descriptors::{Descriptor, Sift};
use sparsight_math::matrix::gather_rows;
use sparsight_math::random::{choose, seeded};
use sparsight_math::{Centres, Pca, kmeans, spread_seeds};
use sparsight_pipeline::recipe::{Channel, Coded, Encoder};
use sparsight_pooling::members_by_cell;

use crate::Bench;
use crate::record::{Record, Work};

const ATOMS: usize = 1024;
/// The operations that correlate one SIFT descriptor with every atom.
const CORRELATION: usize = 2 * 128 * ATOMS;
/// A lasso adds about a dozen passes over five rows of the Gram matrix.
const LASSO: usize = CORRELATION + 12 * 2 * 5 * ATOMS;

/// `count` SIFT descriptors in random order.
fn descriptors(bench: &Bench, from_pool: bool, count: usize) -> Result<Array2<f32>> {
    let images = bench.pixels(from_pool, 200, &ImageSize::default())?;
    let parts = images
        .iter()
        .map(|image| Ok(Descriptor::Sift(Sift::default()).extract(image.view())?.values))
        .collect::<Result<Vec<_>>>()?;
    let all = concatenate(Axis(0), &parts.iter().map(|part| part.view()).collect::<Vec<_>>())?;
    Ok(gather_rows(all.view(), &choose(&mut seeded(0), all.nrows(), count)))
}

pub fn lasso(bench: &Bench, record: &mut Record) -> Result<()> {
    let (training, held_out, settings) =
        (descriptors(bench, true, 204_800)?, descriptors(bench, false, 20_480)?, Lasso::default());
    let mut atoms = Array2::zeros((0, 0));
    for count in [20_480, training.nrows()] {
        let (samples, cells) = (training.slice(s![..count, ..]), vec![128; count / 128]);
        let prepare =
            |atoms: ndarray::ArrayView2<f32>| Ok(Box::new(LassoCoder::new(atoms, &settings)?) as Box<dyn Coder>);
        let learn = || Ok(learn_dictionary(samples, &cells, [ATOMS, 1], seeded(0), prepare, |_, _| true)?);
        atoms = record.time(
            "Dictionary",
            &format!("{count} samples"),
            Work::Operations(count * (LASSO + CORRELATION)),
            learn,
        )?;
    }
    let coder = LassoCoder::new(atoms.view(), &settings)?;
    for count in [64, held_out.nrows()] {
        let batch = held_out.slice(s![..count, ..]);
        let codes = record.time("Lasso", &format!("{count} descriptors"), Work::Operations(count * LASSO), || {
            Ok(coder.encode(batch)?)
        })?;
        record.note("lasso objective", json!(codes.objective(atoms.view(), batch)?));
    }
    [("training", &training), ("held-out", &held_out), ("atoms", &atoms)]
        .into_iter()
        .try_for_each(|(name, array)| record.save(name, array))
}

pub fn centres(bench: &Bench, record: &mut Record) -> Result<()> {
    const STEPS: usize = 10;
    let samples = descriptors(bench, true, 50_000)?;
    let seeds = spread_seeds(samples.view(), ATOMS, &mut seeded(0))?;
    let mut centres = seeds.clone();
    for count in [5000, samples.nrows()] {
        let (batch, mut steps) = (samples.slice(s![..count, ..]), 0);
        let count_step = |_| {
            steps += 1;
            true
        };
        kmeans(batch, seeds.view(), STEPS, &mut seeded(0), count_step)?;
        let run = || Ok(kmeans(batch, seeds.view(), STEPS, &mut seeded(0), |_| true)?);
        centres = record.time(
            "k-means",
            &format!("{count} samples, {steps} steps"),
            Work::Operations(steps * count * CORRELATION),
            run,
        )?;
        record.note("k-means steps", steps.into());
    }
    let (search, llc) = (Centres::new(centres.view()), LlcCoder::new(centres.view(), &Llc::default())?);
    for count in [64, samples.nrows()] {
        let (batch, input) = (samples.slice(s![..count, ..]), format!("{count} descriptors"));
        let words = record
            .time("Word assignment", &input, Work::Operations(count * CORRELATION), || Ok(search.nearest(batch, 1)))?;
        record.time("LLC", &input, Work::Operations(count * CORRELATION), || Ok(llc.encode(batch)?))?;
        record.save("words", &words.iter().map(|&(word, _)| word as u64).collect::<Array1<_>>())?;
    }
    [("samples", &samples), ("seeds", &seeds), ("centres", &centres)]
        .into_iter()
        .try_for_each(|(name, array)| record.save(name, array))
}

pub fn fisher(bench: &Bench, record: &mut Record) -> Result<()> {
    let training = descriptors(bench, true, 60_000)?;
    let pca = Pca::fit(training.view(), 64, 0.0)?;
    let mixture = Mixture::fit(pca.project(training.view()).view(), 128, 15, &mut seeded(0), |_| true)?;
    let (coder, points) = (FisherCoder::new(&mixture)?, pca.project(descriptors(bench, false, 5400)?.view()));
    for count in [200, points.nrows()] {
        // One product for the likelihoods and one for the sums.
        let (work, batch) = (Work::Operations(2 * count * 2 * 128 * 128), points.slice(s![..count, ..]));
        let vector =
            record.time("Fisher vector", &format!("{count} × 64, 128 Gaussians"), work, || Ok(coder.encode(batch)?))?;
        record.save("fisher", &Array1::from(vector))?;
    }
    record.save("priors", &mixture.weights)?;
    [("points", &points), ("means", &mixture.means), ("variances", &mixture.variances)]
        .into_iter()
        .try_for_each(|(name, array)| record.save(name, array))
}

pub fn joint(bench: &Bench, record: &mut Record) -> Result<()> {
    for name in ["slsc-paper", "slsc"] {
        let model = bench.model(name)?;
        let Some(Channel::Image(channel)) = model.recipe().channels.values().next() else {
            bail!("{name} has no image channel")
        };
        let Some(Coded { descriptor, encoder: Encoder::Joint { coder: settings, cells: grid, .. }, .. }) =
            channel.coded()
        else {
            bail!("{name} is not joint")
        };
        let (atoms, mut cells) = (model.codebooks().next().context("no codebook")?, Vec::new());
        for (index, image) in bench.pixels(false, 16, &model.recipe().image)?.iter().enumerate() {
            let found = descriptor.extract(image.view())?;
            cells.push(gather_rows(
                found.values.view(),
                &members_by_cell(&found.positions, *grid)[index % (grid * grid)],
            ));
            record.save(&format!("{name}-cell-{index}"), &cells[index])?;
        }
        let coder = JointCoder::new(atoms, settings)?;
        for cells in [&cells[..1], &cells] {
            let count: usize = cells.iter().map(Array2::nrows).sum();
            let encode = || Ok(cells.iter().try_for_each(|cell| coder.encode(cell.view()).map(drop))?);
            // Twenty steps of two products.
            record.time(
                &format!("Joint coding, `{name}`"),
                &format!("{count} descriptors"),
                Work::Operations(count * 40 * CORRELATION),
                encode,
            )?;
        }
        let objectives = |settings: &Joint| {
            let coder = JointCoder::new(atoms, settings)?;
            cells
                .iter()
                .map(|cell| coder.encode(cell.view())?.objective(atoms, cell.view()))
                .collect::<sparsight_math::Result<Vec<_>>>()
        };
        let optima = objectives(&Joint { solver: JointSolver::Fista, iterations: 2000, ..settings.clone() })?;
        record.note(name, json!({ "lambda": settings.lambda, "nonnegative": settings.nonnegative, "objectives": objectives(settings)?, "optima": optima }));
        record.save(&format!("{name}-atoms"), &atoms)?;
    }
    Ok(())
}
