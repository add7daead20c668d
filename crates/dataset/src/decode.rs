//! From a file's bytes to upright RGB planes of the working size.

use std::io::Cursor;
use std::path::Path;

use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use ndarray::Array3;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The most bytes in an image, as a file or decoded: about 170 megapixels of 8-bit colour.
const BYTE_LIMIT: u64 = 512 << 20;

/// The size that images are brought to. Their proportions are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ImageSize {
    /// The most pixels along the longer side.
    pub max_side: usize,
    /// Scale smaller images up to `max_side` too.
    pub enlarge: bool,
}

impl Default for ImageSize {
    fn default() -> Self {
        Self { max_side: 300, enlarge: false }
    }
}

/// The image at `path` as `[plane, y, x]` red, green and blue from 0 to 1. The format is told by content, EXIF
/// orientation is applied, and transparent parts lie on white.
pub fn decode(path: &Path, size: &ImageSize) -> Result<Array3<f32>> {
    decode_bytes(&read_limited(path)?, size).map_err(|problem| Error::file(path, problem))
}

pub(crate) fn read_limited(path: &Path) -> Result<Vec<u8>> {
    let failed = |cause| Error::file(path, cause);
    if path.metadata().map_err(failed)?.len() > BYTE_LIMIT {
        return Err(Error::file(path, format_args!("is larger than {} MiB; scale it down", BYTE_LIMIT >> 20)));
    }
    std::fs::read(path).map_err(failed)
}

pub(crate) type Decoded<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub(crate) fn read_pixels(bytes: &[u8]) -> Decoded<(DynamicImage, Orientation)> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    match reader.format() {
        Some(ImageFormat::Jpeg) if jpeg_is_cut_short(bytes) => {
            return Err("the JPEG is cut short; copy it again".into());
        }
        Some(format) if format.reading_enabled() => {}
        _ => return Err("not a JPEG, PNG, WebP, TIFF, GIF, BMP or PNM image; convert it to one of them".into()),
    }
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if decoder.total_bytes() > BYTE_LIMIT || width == 0 || height == 0 {
        return Err(
            format!("{width}×{height} pixels is not within 1 pixel to {} MiB; resize it", BYTE_LIMIT >> 20).into()
        );
    }
    let orientation = decoder.orientation()?;
    Ok((DynamicImage::from_decoder(decoder)?, orientation))
}

pub(crate) fn decode_bytes(bytes: &[u8], size: &ImageSize) -> Decoded<Array3<f32>> {
    let (mut image, orientation) = read_pixels(bytes)?;
    let (width, height) = (image.width(), image.height());
    let scale = size.max_side as f64 / f64::from(width.max(height));
    if scale < 1.0 || (scale > 1.0 && size.enlarge) {
        let [width, height] = [width, height].map(|side| ((f64::from(side) * scale).round() as u32).max(1));
        let mut resized = DynamicImage::new(width, height, image.color());
        let bicubic = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
        Resizer::new().resize(&image, &mut resized, &bicubic)?;
        image = resized;
    }
    image.apply_orientation(orientation);
    let shape = (image.height() as usize, image.width() as usize);
    let planes = match image {
        DynamicImage::ImageRgb8(pixels) => {
            to_planes(pixels.as_raw(), |[r, g, b]| [r, g, b].map(|v| f32::from(v) / 255.0))
        }
        other => to_planes(other.to_rgba16().as_raw(), |pixel: [u16; 4]| {
            let [r, g, b, alpha] = pixel.map(|value| f32::from(value) / 65535.0);
            [r, g, b].map(|value| value * alpha + (1.0 - alpha))
        }),
    };
    Ok(Array3::from_shape_vec((3, shape.0, shape.1), planes)?)
}

fn to_planes<T: Copy, const N: usize>(values: &[T], to_rgb: impl Fn([T; N]) -> [f32; 3]) -> Vec<f32> {
    let pixels = values.as_chunks::<N>().0;
    let mut planes = vec![0.0; 3 * pixels.len()];
    let (reds, rest) = planes.split_at_mut(pixels.len());
    let (greens, blues) = rest.split_at_mut(pixels.len());
    for (((red, green), blue), &pixel) in reds.iter_mut().zip(greens).zip(blues).zip(pixels) {
        [*red, *green, *blue] = to_rgb(pixel);
    }
    planes
}

/// The decoder fills a JPEG's missing end with grey and reports success, so look for the end marker ourselves.
fn jpeg_is_cut_short(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xDA;
    const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];
    // Segments are skipped by length, because an EXIF thumbnail has an end marker of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xFF, marker @ 0xC0..=0xFE, high, low, ..] = *rest {
        if marker == START_OF_SCAN {
            break;
        }
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    !rest.windows(2).rev().any(|pair| pair == END_OF_IMAGE)
}
