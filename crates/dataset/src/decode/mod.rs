//! From a file's bytes to an upright 8-bit picture of the working size.

mod depth;
mod jpeg;
mod size;
mod tagged;

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use image::metadata::Orientation;
use image::{DynamicImage, GenericImageView, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage};
use ndarray::Array3;
use serde::{Deserialize, Serialize};

pub use self::size::ImageSize;
use crate::fits_in_memory;

/// The most pixels in an image.
const PIXEL_LIMIT: u64 = 250_000_000;

pub(crate) const CONVERT: &str = "convert it to JPEG or PNG";
pub(crate) const RAW: &str = "camera RAW files are not supported; export it as JPEG or TIFF";

pub(crate) type Decoded<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What an image is like, as it lies in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    /// The upright width.
    pub width: u32,
    /// The upright height.
    pub height: u32,
    /// Whether it shows no colour.
    pub is_grey: bool,
}

/// An image that is decoded, perhaps coarsely, but not yet turned, cropped or resized.
pub(crate) struct Original {
    /// 8-bit grey or colour.
    pixels: DynamicImage,
    orientation: Orientation,
    pub facts: Facts,
}

impl Original {
    /// Decodes at least as finely as `size` needs. The format is told by content.
    pub fn decode(bytes: &[u8], size: &ImageSize) -> Decoded<Self> {
        guarded(|| Self::read(bytes, size))
    }

    fn read(bytes: &[u8], size: &ImageSize) -> Decoded<Self> {
        let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
        let format = reader.format().filter(|format| format.reading_enabled() && bytes.get(8..11) != Some(b"CR\x02"));
        let format = format.ok_or_else(|| why_unsupported(bytes))?;
        if format == ImageFormat::Jpeg && jpeg::is_cut_short(bytes) {
            return Err("the JPEG is cut short; copy it again".into());
        }
        let mut limits = image::Limits::default();
        limits.max_alloc = Some(16 * PIXEL_LIMIT);
        reader.limits(limits);
        let mut decoder = match reader.into_decoder() {
            Err(ImageError::Unsupported(_)) if format == ImageFormat::Tiff => {
                let (pixels, orientation) = tagged::decode(bytes)?;
                let sides = upright(pixels.dimensions(), orientation);
                return Ok(Self::new(
                    depth::to_eight_bits(pixels, tagged::is_premultiplied(bytes)),
                    orientation,
                    sides,
                ));
            }
            decoder => decoder.map_err(why_unreadable)?,
        };
        let (width, height) = decoder.dimensions();
        check_pixels(width, height)?;
        let orientation = orientation(&mut decoder);
        let sides = upright((width, height), orientation);
        if let Some(coarse) =
            (format == ImageFormat::Jpeg).then(|| jpeg::decode_coarsely(bytes, size.zoom(sides))).flatten()
        {
            return Ok(Self::new(coarse, orientation, sides));
        }
        check_memory(width, height, 2 * decoder.total_bytes())?;
        let pixels = DynamicImage::from_decoder(decoder).map_err(why_unreadable)?;
        Ok(Self::new(depth::to_eight_bits(pixels, tagged::is_premultiplied(bytes)), orientation, sides))
    }

    fn new(pixels: DynamicImage, orientation: Orientation, [width, height]: [u32; 2]) -> Self {
        // Lossy formats leave a grey picture a trace of colour.
        let is_neutral = |&[red, green, blue]: &[u8; 3]| red.abs_diff(green) <= 3 && blue.abs_diff(green) <= 3;
        let is_grey = pixels.as_rgb8().is_none_or(|pixels| pixels.as_chunks().0.iter().all(is_neutral));
        Self { pixels, orientation, facts: Facts { width, height, is_grey } }
    }

    /// The picture that `size` asks for.
    pub fn fit(self, size: &ImageSize) -> Decoded<RgbImage> {
        let Self { mut pixels, mut orientation, facts } = self;
        let [mut width, mut height] = size.working([facts.width, facts.height]);
        if size.is_cropped() {
            pixels.apply_orientation(std::mem::replace(&mut orientation, Orientation::NoTransforms));
            let [left, top, across, down] = size.region([pixels.width(), pixels.height()]);
            pixels = pixels.crop_imm(left, top, across, down);
        }
        // Turning is cheaper after shrinking.
        if is_sideways(orientation) {
            (width, height) = (height, width);
        }
        if (width, height) != (pixels.width(), pixels.height()) {
            pixels = match pixels.color().has_color() {
                true => resize::<U8x3>(&pixels, width, height)?,
                false => resize::<U8>(&pixels, width, height)?,
            };
        }
        pixels.apply_orientation(orientation);
        Ok(match pixels {
            DynamicImage::ImageLuma8(grey) => {
                RgbImage::from_fn(grey.width(), grey.height(), |x, y| [grey[(x, y)][0]; 3].into())
            }
            colour => colour.into_rgb8(),
        })
    }
}

/// Naming the two pixel types spares compiling the resizer for a dozen others.
fn resize<P: PixelTrait>(pixels: &DynamicImage, width: u32, height: u32) -> Decoded<DynamicImage> {
    let mut bytes = vec![0; width as usize * height as usize * P::size()];
    let source = TypedImageRef::<P>::from_buffer(pixels.width(), pixels.height(), pixels.as_bytes())?;
    let bicubic = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    Resizer::new().resize_typed(&source, &mut TypedImage::<P>::from_buffer(width, height, &mut bytes)?, &bicubic)?;
    Ok(depth::from_bytes(width, height, pixels.color().has_color(), bytes))
}

/// A decoder's panic costs one image.
fn guarded<T>(work: impl FnOnce() -> Decoded<T>) -> Decoded<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(format!("the decoder failed on it; {CONVERT}").into()))
}

/// Some programs put JPEG's marker before a WebP or PNG file's EXIF data too.
fn orientation(decoder: &mut impl ImageDecoder) -> Orientation {
    let exif = decoder.exif_metadata().ok().flatten().unwrap_or_default();
    let marked = exif.strip_prefix(b"Exif\0\0").and_then(Orientation::from_exif_chunk);
    marked.or(decoder.orientation().ok()).unwrap_or(Orientation::NoTransforms)
}

fn check_pixels(width: u32, height: u32) -> Decoded<()> {
    if !(1..=PIXEL_LIMIT).contains(&(u64::from(width) * u64::from(height))) {
        let limit = PIXEL_LIMIT / 1_000_000;
        return Err(format!(
            "{width}×{height} pixels is outside the limit of 1 pixel to {limit} megapixels; resize it"
        )
        .into());
    }
    Ok(())
}

/// Fails if the `bytes` that decoding an image takes are not to be had.
fn check_memory(width: u32, height: u32, bytes: u64) -> Decoded<()> {
    match usize::try_from(bytes).is_ok_and(fits_in_memory) {
        true => Ok(()),
        false => Err(format!("{width}×{height} pixels do not fit in memory; resize it").into()),
    }
}

fn upright((width, height): (u32, u32), orientation: Orientation) -> [u32; 2] {
    if is_sideways(orientation) { [height, width] } else { [width, height] }
}

fn is_sideways(orientation: Orientation) -> bool {
    orientation.to_exif() >= 5
}

/// The name of an image format that is known but not decoded.
pub(crate) fn foreign_format(start: &[u8]) -> Option<&'static str> {
    match (start.get(4..8)?, start.get(8..12)?) {
        (b"ftyp", b"avif" | b"avis") => Some("AVIF"),
        (b"ftyp", b"heic" | b"heix" | b"hevc" | b"heim" | b"heis" | b"mif1" | b"msf1") => Some("HEIC"),
        (b"ftyp", b"crx ") | (_, [b'C', b'R', 2, _]) => Some("camera RAW"),
        (b"jP  ", _) => Some("JPEG 2000"),
        (b"JXL ", _) => Some("JPEG XL"),
        _ => None,
    }
}

fn why_unreadable(cause: ImageError) -> String {
    let remedy = if let ImageError::Unsupported(_) = cause { "" } else { "copy it again, or " };
    format!("{}; {remedy}{CONVERT}", cause.to_string().trim_end_matches(['.', '\n']))
}

fn why_unsupported(bytes: &[u8]) -> String {
    match foreign_format(bytes) {
        Some(format) => format!("{format} files are not supported; {CONVERT}"),
        None if bytes.is_empty() => "the file is empty; copy it again".to_owned(),
        None if bytes.trim_ascii_start().starts_with(b"<") => {
            "it is a web page, not an image; download it again".to_owned()
        }
        None => format!("not a JPEG, PNG, WebP, TIFF, GIF, BMP or PNM image, so it is not supported; {CONVERT}"),
    }
}

/// A picture as `[plane, y, x]` red, green and blue from 0 to 1.
pub fn planes(picture: &RgbImage) -> Array3<f32> {
    let mut planes = Array3::zeros((3, picture.height() as usize, picture.width() as usize));
    for (plane, mut out) in planes.outer_iter_mut().enumerate() {
        for (out, pixel) in out.as_slice_mut().unwrap_or_default().iter_mut().zip(picture.as_chunks::<3>().0) {
            *out = f32::from(pixel[plane]) / 255.0;
        }
    }
    planes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_the_reason_for_skipping() {
        assert!(guarded::<()>(|| panic!("a decoder's fault")).unwrap_err().to_string().contains("decoder failed"));
    }
}
