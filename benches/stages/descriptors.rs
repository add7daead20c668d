//! The descriptors.

use std::f32::consts::PI;

use anyhow::Result;
use ndarray::{Array3, s};
use sparsight_dataset::ImageSize;
use sparsight_descriptors::{Descriptor, GeometricBlur, Hog, Phow, SelfSimilarity};

use crate::Bench;
use crate::record::{Record, Work};

pub fn measure(bench: &Bench, record: &mut Record) -> Result<()> {
    let ssim = SelfSimilarity { sampling: 2, ..SelfSimilarity::default() };
    // A third of the radius holds every shift and the rest a quarter. A pixel costs a difference, a product and a sum.
    let ssim_operations = (PI * (ssim.radius * ssim.radius) as f32 / 3.0) as usize * ssim.patch * ssim.patch * 3;
    let kinds = [
        ("Dense SIFT", Descriptor::Phow(Phow { step: 4, patch: vec![16], contrast: 0.0, ..Phow::default() })),
        ("PHOW", Descriptor::Phow(Phow { step: 4, patch: vec![16, 32, 48], contrast: 0.0, ..Phow::default() })),
        ("HOG", Descriptor::Hog(Hog::default())),
        ("Geometric blur", Descriptor::GeometricBlur(GeometricBlur::default())),
        ("Self-similarity", Descriptor::Ssim(ssim)),
    ];
    for (max_side, count) in [(64, 20), (1200, 2), (300, 20)] {
        // The outer bins and a step of 4 fill such sides exactly, so VLFeat places the same grid.
        let crop = |side: usize| (side - 1) / 4 * 4 + 1;
        let images = bench.pixels(false, count, &ImageSize { max_side, enlarge: true, ..ImageSize::default() })?;
        let images: Vec<Array3<f32>> = images
            .iter()
            .map(|image| image.slice(s![.., ..crop(image.dim().1), ..crop(image.dim().2)]).to_owned())
            .collect();
        let pixels: usize = images.iter().map(|image| image.len() / 3).sum();
        for (name, descriptor) in &kinds {
            let found =
                images.iter().map(|image| Ok(descriptor.extract(image.view())?.values)).collect::<Result<Vec<_>>>()?;
            let values: usize = found.iter().map(|values| values.len()).sum();
            let work = match descriptor {
                Descriptor::Ssim(_) => Work::Operations(values / descriptor.dimension() * ssim_operations),
                // The image, four maps at each of six blurs written and read, and the result.
                Descriptor::GeometricBlur(_) => Work::Bytes(4 * (pixels * (3 + 2 * 4 * 6) + values)),
                // The image, eight maps written and read at each scale, and the result.
                Descriptor::Phow(phow) => Work::Bytes(4 * (pixels * (3 + 2 * 8 * phow.patch.len()) + values)),
                _ => Work::Bytes(4 * (pixels * (3 + 2 * 8) + values)),
            };
            let extract = || Ok(images.iter().try_for_each(|image| descriptor.extract(image.view()).map(drop))?);
            record.time(name, &format!("{count} images of {max_side} pixels"), work, extract)?;
            if let Descriptor::Phow(_) = descriptor {
                found
                    .iter()
                    .enumerate()
                    .try_for_each(|(index, values)| record.save(&format!("{name}-{index}"), values))?;
            }
        }
        images.iter().enumerate().try_for_each(|(index, image)| record.save(&format!("image-{index}"), image))?;
        record.note("images", count.into());
    }
    Ok(())
}
