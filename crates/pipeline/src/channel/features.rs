//! Images' vectors: computed into the cache, and read from it as they are needed.

use std::collections::BTreeMap;
use std::time::Instant;

use ndarray::{Array1, Array2, ArrayViewMut1, ArrayViewMut2, Axis};
use rayon::prelude::*;
use sparsight_cache::Key;
use sparsight_dataset::planes;

use super::{Extractor, ImageStages};
use crate::{Error, Result, Session, Step, picture};

/// One channel's vectors under the codebook of one pool.
pub struct Store<'a> {
    pub stages: &'a ImageStages<'a>,
    pool: &'a [usize],
    base: Key,
    pub session: &'a Session<'a>,
}

impl<'a> Store<'a> {
    pub fn new(stages: &'a ImageStages<'a>, pool: &'a [usize], session: &'a Session<'a>) -> Self {
        Self { stages, pool, base: stages.features_key(pool), session }
    }

    pub fn key(&self, image: usize) -> Key {
        self.stages.with_images(self.base, &[image])
    }

    /// Those of `images` whose vectors seem not to be in the cache.
    pub fn lacking(&self, images: &[usize]) -> Vec<usize> {
        let stage = self.stages.stage(Step::Features);
        images.par_iter().copied().filter(|&image| !self.session.has(&stage, self.key(image))).collect()
    }

    /// The normalised vector of each of `images`.
    pub fn vectors(&self, images: &[usize]) -> Result<Array2<f32>> {
        let mut vectors = Array2::zeros((images.len(), self.stages.dimension()));
        self.read(images, vectors.view_mut()).map(|()| vectors)
    }

    /// Writes the normalised vector of each of `images` to a row of `out`. A damaged entry is computed again.
    pub fn read(&self, images: &[usize], mut out: ArrayViewMut2<f32>) -> Result<()> {
        self.session.advance(0)?;
        let mut unread = |wanted: &(dyn Fn(usize) -> bool + Sync)| -> Vec<usize> {
            let rows = out.axis_iter_mut(Axis(0)).into_par_iter().zip(images).filter(|(_, image)| wanted(**image));
            rows.filter_map(|(out, &image)| self.read_one(image, out).is_none().then_some(image)).collect()
        };
        let mut damaged = unread(&|_| true);
        if !damaged.is_empty() {
            damaged.sort_unstable();
            compute(&[(self, damaged.clone())])?;
            damaged = unread(&|image| damaged.binary_search(&image).is_ok());
        }
        let problem = "the cache loses entries as soon as they are written; check its disk, or choose another --cache";
        if damaged.is_empty() { Ok(()) } else { Err(Error::Job(problem.to_owned())) }
    }

    fn read_one(&self, image: usize, mut out: ArrayViewMut1<f32>) -> Option<()> {
        let (missed, mut matrices): (Option<f32>, _) =
            self.session.load(&self.stages.stage(Step::Features), self.key(image))?;
        let mut vector = matrices.pop().filter(|vector| vector.len() == out.len())?.into_flat();
        self.stages.channel.normalize(vector.as_slice_mut()?);
        out.assign(&vector);
        // The gap is rounded up to a power of ten, so that all images give a note or two.
        if let Some(gap) = missed.map(|gap| 10f64.powf(f64::from(gap).log10().ceil())) {
            let setting = format!("channels.{}.encoder.tolerance", self.stages.name);
            self.session
                .note(&format!("coding missed {setting}, with a gap of up to {gap:.4}; raise it, or `iterations`"));
        }
        Some(())
    }
}

/// Computes and stores the listed images of each channel. An image is decoded once for all of them.
pub fn compute(work: &[(&Store, Vec<usize>)]) -> Result<()> {
    let (mut channels_of, mut channels) = (BTreeMap::<usize, Vec<usize>>::new(), Vec::<(&Store, Extractor)>::new());
    for (store, images) in work.iter().filter(|(_, images)| !images.is_empty()) {
        images.iter().for_each(|&image| channels_of.entry(image).or_default().push(channels.len()));
        channels.push((store, store.stages.extractor(store.pool, store.session)?));
    }
    let Some(&(&Store { stages: ImageStages { dataset, size, .. }, session, .. }, _)) = channels.first() else {
        return Ok(());
    };
    let encode = |(image, wanted): (usize, Vec<usize>)| {
        let (pixels, mut seconds) =
            (planes(&picture(&dataset.samples[image], size, session)?), Array1::zeros(channels.len()));
        for index in wanted {
            let ((store, extractor), start) = (&channels[index], Instant::now());
            let (vector, missed) = extractor.raw_vector(pixels.view())?;
            session.store(
                &store.stages.stage(Step::Features),
                store.key(image),
                &missed,
                &[Array1::from(vector).insert_axis(Axis(0))],
            )?;
            seconds[index] = start.elapsed().as_secs_f64();
        }
        session.advance(1).map(|()| seconds)
    };
    session.observer.begin(Step::Features.name(), channels_of.len());
    let start = Instant::now();
    let images = Vec::from_iter(channels_of).into_par_iter().with_max_len(2);
    let seconds = images.map(encode).try_reduce(|| Array1::zeros(channels.len()), |a, b| Ok(a + b))?;
    // The wall time is shared out as the threads' time was spent.
    let scale = start.elapsed().as_secs_f64() / seconds.sum().max(1e-9);
    channels
        .iter()
        .zip(seconds)
        .for_each(|((store, _), seconds)| session.charge(&store.stages.stage(Step::Features), scale * seconds));
    Ok(())
}
