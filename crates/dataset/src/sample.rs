//! One member of a data set.

use std::path::Path;

use image::RgbImage;

use crate::decode::{Decoded, Original};
use crate::{Error, Facts, ImageSize, Input, Result};

/// The BLAKE3 hash of an image's bytes.
pub type Content = [u8; 32];

/// One labelled image, or one row of precomputed distances.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The path from the data folder, with forward slashes; without images, the row counted from 1.
    pub name: String,
    /// The image, if the data set has images.
    pub input: Option<Input>,
    /// The index of the class.
    pub label: usize,
    /// The place in the listing, which skipped images keep. Splits and precomputed distances refer to it.
    pub row: usize,
    /// Samples with one group stay on one side of every split that is drawn.
    pub group: Option<usize>,
    /// The hash of the image; without images, of its name.
    pub content: Content,
    /// What [`inspect`](Self::inspect) found, for whoever calls it to keep here.
    pub facts: Option<Facts>,
}

impl Sample {
    pub(crate) fn new(name: String, input: Option<Input>, label: usize, row: usize) -> Self {
        Self { name, input, label, row, group: None, content: [0; 32], facts: None }
    }

    pub(crate) fn hash(&mut self) -> Result<()> {
        self.content = blake3::hash(&self.input.as_ref().map_or(Ok(self.name.as_bytes().into()), Input::bytes)?).into();
        Ok(())
    }

    /// The start of its hash, as a number.
    pub fn short_hash(&self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|byte| self.content[byte]))
    }

    /// The picture, as [`Input::decode`] gives it.
    pub fn load(&self, size: &ImageSize) -> Result<RgbImage> {
        self.with_original(size, |original| original.fit(size))
    }

    /// Decodes the image to see what it is like. The picture comes too if the facts make it `wanted`.
    pub fn inspect(&self, size: &ImageSize, wanted: impl FnOnce(&Facts) -> bool) -> Result<(Facts, Option<RgbImage>)> {
        self.with_original(size, |original| {
            Ok((original.facts, wanted(&original.facts).then(|| original.fit(size)).transpose()?))
        })
    }

    fn with_original<T>(&self, size: &ImageSize, work: impl FnOnce(Original) -> Decoded<T>) -> Result<T> {
        let missing = || Error::file(Path::new(&self.name), "the data set has labels but no images");
        let input = self.input.as_ref().ok_or_else(missing)?;
        let bytes = input.bytes()?;
        // Whatever is computed from the pixels is stored under `content`.
        if blake3::hash(&bytes) != self.content {
            return Err(input.fail("changed while the program ran; run it again"));
        }
        Original::decode(&bytes, size).and_then(work).map_err(|problem| input.fail(problem))
    }
}
