//! Times each stage on one thread, on real images, and saves the inputs and results for `peers.py`.
//!
//! Usage: `cargo bench --bench stages -- IMAGES SCRATCH`

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use ndarray::{Array1, Array2, Array3, ArrayView2, Axis, concatenate, s};
use rayon::prelude::*;
use serde_json::{Map, Value, json};
use sparsight_cache::Cache;
use sparsight_classify::{Classifier, Labels, LcMtjsr, Queries, Svm};
use sparsight_coding::{Coder, Joint, JointCoder, JointSolver, Lasso, LassoCoder, OnlineLearner};
use sparsight_dataset::{Dataset, ImageSize, Protocol, Split};
use sparsight_descriptors::{Descriptor, Phow, Sift};
use sparsight_kernels::{Comparison, Scale};
use sparsight_math::matrix::gather_rows;
use sparsight_math::{random, spread_seeds};
use sparsight_pipeline::recipe::{Channel, Encoder};
use sparsight_pipeline::{Model, Recipe, Session, Silent, preset};
use sparsight_pooling::members_by_cell;

struct Bench {
    dataset: Dataset,
    split: Split,
    scratch: PathBuf,
    results: Map<String, Value>,
}

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> =
        std::env::args_os().skip(1).filter(|argument| argument != "--bench").map(PathBuf::from).collect();
    let [images, scratch] = &arguments[..] else {
        bail!("give a folder of classes with 30 images or more, and a scratch folder")
    };
    std::fs::create_dir_all(scratch)?;
    let dataset = Dataset::open(images, None)?;
    let split =
        dataset.plan(&Protocol { train: vec![15], test_cap: Some(50), ..Protocol::default() })?.splits.remove(0);
    let mut bench = Bench { dataset, split, scratch: scratch.clone(), results: Map::new() };
    bench.sift()?;
    bench.lasso()?;
    bench.joint("slsc-paper")?;
    bench.joint("slsc")?;
    bench.svm()?;
    bench.kernels()?;
    let results = serde_json::to_string_pretty(&bench.results)?;
    println!("{results}");
    Ok(std::fs::write(scratch.join("ours.json"), results)?)
}

/// The result of `work`, and its shortest time in seconds over `repeats` runs on one thread.
fn timed<T: Send>(repeats: usize, work: impl Fn() -> sparsight_math::Result<T> + Sync) -> Result<(T, f64)> {
    let thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let run = |_| {
        let start = Instant::now();
        Ok((thread.install(&work)?, start.elapsed().as_secs_f64()))
    };
    (0..repeats).map(run).collect::<Result<Vec<_>>>()?.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).context("no runs")
}

fn stack(matrices: &[Array2<f32>]) -> Result<Array2<f32>> {
    Ok(concatenate(Axis(0), &matrices.iter().map(|matrix| matrix.view()).collect::<Vec<_>>())?)
}

/// The objective with the penalty on each atom's largest code if `joint`, or else on every code.
fn objective(
    atoms: ArrayView2<f32>,
    descriptors: &Array2<f32>,
    codes: &sparsight_coding::Codes,
    lambda: f32,
    joint: bool,
) -> f64 {
    let error = (descriptors - &codes.values.t().dot(&gather_rows(atoms, &codes.atoms)))
        .mapv(|value| f64::from(value * value))
        .sum();
    let penalty = codes
        .values
        .fold_axis(Axis(1), 0.0f32, |total, code| if joint { total.max(code.abs()) } else { total + code.abs() });
    error + f64::from(lambda * penalty.sum())
}

impl Bench {
    fn save(&self, name: &str, array: &impl ndarray_npy::WriteNpyExt) -> Result<()> {
        Ok(ndarray_npy::write_npy(self.scratch.join(format!("{name}.npy")), array)?)
    }

    /// `count` images from all over `images`.
    fn pixels(&self, images: &[usize], count: usize, size: &ImageSize) -> Result<Vec<Array3<f32>>> {
        let chosen = (0..count).map(|rank| &self.dataset.samples[images[rank * images.len() / count]]);
        Ok(chosen.map(|sample| sample.load(size)).collect::<sparsight_dataset::Result<_>>()?)
    }

    /// A preset's codebooks, learned from the split's pool.
    fn model(&self, name: &str) -> Result<Model> {
        let mut pool = self.dataset.clone();
        pool.samples = self.split.pool.iter().map(|&image| self.dataset.samples[image].clone()).collect();
        let cache = Cache::open(&self.scratch.join("cache"))?;
        Ok(Model::train(&pool, &Recipe::parse(preset(name)?, &[])?, 0, &Session::new(&cache, &Silent))?)
    }

    fn vectors(&self, model: &Model, images: &[usize]) -> Array2<f32> {
        let files: Vec<_> = images.iter().filter_map(|&image| self.dataset.samples[image].file.clone()).collect();
        model.features(&files, &Silent).0.remove(0)
    }

    fn labels(&self) -> Result<Labels> {
        let labels: Vec<usize> = self.split.train.iter().map(|&image| self.dataset.samples[image].label).collect();
        self.save("labels", &labels.iter().map(|&label| label as u64).collect::<Array1<_>>())?;
        Ok(Labels::new(labels, self.dataset.classes.len())?)
    }

    fn sift(&mut self) -> Result<()> {
        // 12 pixels between outer bins and a step of 4 fill these sides exactly, so both programs place one grid.
        let images = self.pixels(&self.split.test, 40, &ImageSize { max_side: 300, enlarge: true })?;
        let crop = |side: usize| (side - 1) / 4 * 4 + 1;
        let images: Vec<_> = images
            .iter()
            .map(|image| image.slice(s![.., ..crop(image.dim().1), ..crop(image.dim().2)]).to_owned())
            .collect();
        let phow = Descriptor::Phow(Phow { step: 4, patch: vec![16], contrast: 0.0, ..Phow::default() });
        let (_, seconds) = timed(5, || images.iter().try_for_each(|image| phow.extract(image.view()).map(drop)))?;
        for (index, image) in images.iter().enumerate() {
            self.save(&format!("image-{index}"), image)?;
            self.save(&format!("sift-{index}"), &phow.extract(image.view())?.values)?;
        }
        self.results.insert("sift".into(), json!({ "seconds": seconds, "images": images.len() }));
        Ok(())
    }

    fn lasso(&mut self) -> Result<()> {
        let sample = |images: &[usize], count: usize| {
            let describe = |image: &Array3<f32>| Ok(Descriptor::Sift(Sift::default()).extract(image.view())?.values);
            let all = stack(
                &self
                    .pixels(images, 200, &ImageSize::default())?
                    .par_iter()
                    .map(describe)
                    .collect::<Result<Vec<_>>>()?,
            )?;
            anyhow::Ok(gather_rows(all.view(), &random::choose(&mut random::seeded(0), all.nrows(), count)))
        };
        let (training, held_out, settings) =
            (sample(&self.split.pool, 204_800)?, sample(&self.split.test, 10_240)?, Lasso::default());
        let (atoms, seconds) = timed(1, || {
            let mut learner = OnlineLearner::new(
                spread_seeds(training.view(), 1024, &mut random::seeded(0))?.view(),
                random::seeded(1),
            )?;
            for cells in training.axis_chunks_iter(Axis(0), 128).collect::<Vec<_>>().chunks(16) {
                learner.step(cells, |atoms| Ok(Box::new(LassoCoder::new(atoms, &settings)?)))?;
            }
            Ok(learner.dictionary().to_owned())
        })?;
        self.results.insert("dictionary".into(), json!({ "seconds": seconds }));
        let coder = LassoCoder::new(atoms.view(), &settings)?;
        let batches: Vec<_> = held_out.axis_chunks_iter(Axis(0), 128).map(|batch| batch.to_owned()).collect();
        let (codes, seconds) = timed(3, || {
            batches.iter().map(|batch| coder.encode(batch.view())).collect::<sparsight_math::Result<Vec<_>>>()
        })?;
        let total: f64 =
            batches.iter().zip(&codes).map(|(batch, codes)| objective(atoms.view(), batch, codes, 0.3, false)).sum();
        self.results.insert("lasso".into(), json!({ "seconds": seconds, "objective": total }));
        [("training", &training), ("held-out", &held_out), ("atoms", &atoms)]
            .into_iter()
            .try_for_each(|(name, array)| self.save(name, array))
    }

    fn joint(&mut self, name: &str) -> Result<()> {
        let model = self.model(name)?;
        let Some(Channel::Image(channel)) = model.recipe().channels.values().next() else {
            bail!("{name} has no image channel")
        };
        let Encoder::Joint { coder: settings, cells: grid, .. } = &channel.encoder else {
            bail!("{name} is not joint")
        };
        let (atoms, mut cells) = (model.codebooks().next().context("no codebook")?, Vec::new());
        for (index, image) in self.pixels(&self.split.test, 16, &model.recipe().image)?.iter().enumerate() {
            let descriptors = channel.descriptor.extract(image.view())?;
            cells.push(gather_rows(
                descriptors.values.view(),
                &members_by_cell(&descriptors.positions, *grid)[index % (grid * grid)],
            ));
            self.save(&format!("{name}-cell-{index}"), &cells[index])?;
        }
        let lambdas: Vec<f32> = cells.iter().map(|cell| settings.lambda_for(cell.nrows())).collect();
        let solve = |settings: &Joint, repeats| {
            let coder = JointCoder::new(atoms, settings)?;
            let (codes, seconds) = timed(repeats, || {
                cells.iter().map(|cell| coder.encode(cell.view())).collect::<sparsight_math::Result<Vec<_>>>()
            })?;
            let objectives = cells
                .iter()
                .zip(&codes)
                .zip(&lambdas)
                .map(|((cell, codes), &lambda)| objective(atoms, cell, codes, lambda, true));
            anyhow::Ok((objectives.collect::<Vec<_>>(), seconds))
        };
        let (objectives, seconds) = solve(settings, 5)?;
        let (fista, _) = solve(&Joint { solver: JointSolver::Fista, iterations: 4000, ..settings.clone() }, 1)?;
        let (admm, _) = solve(&Joint { iterations: 500, ..settings.clone() }, 1)?;
        let result = json!({
            "seconds": seconds, "lambdas": lambdas, "nonnegative": settings.nonnegative,
            "objectives": objectives, "converged_fista": fista, "converged_admm": admm,
        });
        self.results.insert(name.into(), result);
        self.save(&format!("{name}-atoms"), &atoms)
    }

    fn svm(&mut self) -> Result<()> {
        let (vectors, labels) = (self.vectors(&self.model("scspm")?, &self.split.train), self.labels()?);
        let (planes, seconds) = timed(2, || Svm::default().fit_linear(vectors.view(), &labels, 0))?;
        self.results.insert("svm".into(), json!({ "seconds": seconds }));
        self.save("svm-weights", &planes.value.weights)?;
        self.save("svm-bias", &planes.value.bias)?;
        self.save("vectors", &vectors)
    }

    fn kernels(&mut self) -> Result<()> {
        let (model, labels) = (self.model("spm")?, self.labels()?);
        let (train, test) = (self.vectors(&model, &self.split.train), self.vectors(&model, &self.split.test));
        let (distances, seconds) = timed(2, || Comparison::Chi2.between(train.slice(s![..384, ..]), train.view()))?;
        self.results.insert("chi2".into(), json!({ "seconds": seconds }));
        self.save("histograms", &train)?;
        self.save("chi2", &distances)?;

        let mut kernel = Comparison::Chi2.between(train.view(), train.view())?;
        let scale = Scale::of_distances(kernel.view());
        scale.apply_all(&mut kernel);
        let cross = Comparison::Chi2.between(test.view(), train.view())?.mapv(|distance| scale.apply(distance));
        let queries = [Queries { cross, own: Array1::ones(test.nrows()) }];
        let classify =
            || Classifier::LcMtjsr(LcMtjsr::default()).fit(vec![kernel.clone()], &labels, 0)?.value.scores(&queries);
        let (scores, seconds) = timed(3, classify)?;
        self.results
            .insert("lc-mtjsr".into(), json!({ "seconds": seconds, "lambda": LcMtjsr::default().sparse.lambda }));
        [("kernel", &kernel), ("cross", &queries[0].cross), ("scores", &scores.value)]
            .into_iter()
            .try_for_each(|(name, array)| self.save(name, array))
    }
}
