//! Times each stage on one thread, on real images, beside the machine's own rates. It saves the inputs and results for
//! `peers.py`.
//!
//! Usage: `cargo bench --bench stages -- IMAGES SCRATCH [GROUP...]`

mod classifiers;
mod coding;
mod descriptors;
mod record;

use std::path::PathBuf;

use anyhow::{Result, bail};
use ndarray::{Array2, Array3};
use sparsight_cache::Cache;
use sparsight_dataset::{Dataset, ImageSize, Plan, Protocol, Size, planes};
use sparsight_pipeline::{Model, Recipe, Session, Silent, preset};

use crate::record::Record;

/// The data that every stage draws on.
struct Bench {
    dataset: Dataset,
    /// One split with 30 training images a class.
    plan: Plan,
    cache: Cache,
}

type Group = fn(&Bench, &mut Record) -> Result<()>;

const GROUPS: [(&str, Group); 7] = [
    ("descriptors", descriptors::measure),
    ("lasso", coding::lasso),
    ("centres", coding::centres),
    ("fisher", coding::fisher),
    ("joint", coding::joint),
    ("svm", classifiers::svm),
    ("kernels", classifiers::kernels),
];

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> =
        std::env::args_os().skip(1).filter(|word| word != "--bench").map(PathBuf::from).collect();
    let [images, scratch, wanted @ ..] = &arguments[..] else {
        bail!("give a folder of classes with over 30 images, and a scratch folder")
    };
    let (dataset, cache) = (Dataset::open(images, None)?, Cache::open(&scratch.join("cache"))?);
    let plan = dataset.plan(&Protocol {
        train: vec![Size::Count(30)],
        test_cap: Some(20),
        rounds: Some(1),
        ..Protocol::default()
    })?;
    let (bench, mut record) = (Bench { dataset, plan, cache }, Record::new(scratch)?);
    for (_, group) in GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(&name.into())) {
        group(&bench, &mut record)?;
    }
    record.finish()
}

impl Bench {
    /// `count` images from all over the codebook pool, or over the test images.
    fn pixels(&self, from_pool: bool, count: usize, size: &ImageSize) -> Result<Vec<Array3<f32>>> {
        let images = if from_pool { &self.plan.splits[0].pool } else { &self.plan.splits[0].test };
        (0..count)
            .map(|rank| Ok(planes(&self.dataset.samples[images[rank * images.len() / count]].load(size)?)))
            .collect()
    }

    /// A preset's codebooks.
    fn model(&self, name: &str) -> Result<Model> {
        let (recipe, session) = (Recipe::parse(preset(name)?, &[])?, Session::new(&self.cache, &Silent));
        Ok(Model::without_classifier(&self.dataset, &self.plan, &recipe, &session)?)
    }

    fn vectors(&self, model: &Model, images: &[usize]) -> Result<Array2<f32>> {
        let inputs: Vec<_> = images.iter().filter_map(|&image| self.dataset.samples[image].input.clone()).collect();
        Ok(model.features(&inputs, &Silent)?.0.remove(0))
    }
}
