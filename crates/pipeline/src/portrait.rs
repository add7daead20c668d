//! What a report shows of a learned codebook.

use ndarray::Array2;
use sparsight_descriptors::Descriptor;
use sparsight_math::Pca;

use crate::Job;
use crate::recipe::{Dictionary, Encoder};

/// One channel's codebook.
#[derive(Clone, Debug)]
pub struct Portrait {
    /// The channel's name.
    pub channel: String,
    /// What the atoms are descriptors of.
    pub descriptor: Descriptor,
    /// The atoms, centres or means, one in each row.
    pub atoms: Array2<f32>,
    /// Some descriptors, and the atoms, along the descriptors' first two principal components.
    pub plane: [Array2<f32>; 2],
    /// What learning lowered.
    pub objective: &'static str,
    /// Its value at each step.
    pub curve: Vec<f32>,
}

impl Job<'_> {
    /// The codebooks of the first split that have atoms and are in the cache.
    pub fn portraits(&self) -> Vec<Portrait> {
        let portraits = self.image_stages().filter_map(|stages| {
            let coded = stages.channel.coded()?;
            let learned = stages
                .stored_codebook(&self.groups.first()?.pool, self.session)
                .filter(|learned| !learned.atoms.is_empty())?;
            let objective = match &coded.encoder {
                Encoder::Fisher(_) => "negative log-likelihood",
                Encoder::Joint { learning, .. } | Encoder::Lasso { learning, .. }
                    if learning.dictionary == Dictionary::Learned =>
                {
                    "objective for each descriptor"
                }
                _ => "mean squared distance",
            };
            let pca = Pca::fit(learned.examples.view(), 2, 0.0).ok()?;
            let plane = [&learned.examples, &learned.atoms].map(|points| pca.project(points.view()));
            Some(Portrait {
                channel: stages.name.to_owned(),
                descriptor: coded.descriptor.clone(),
                atoms: learned.atoms,
                plane,
                objective,
                curve: learned.curve,
            })
        });
        portraits.collect()
    }
}
