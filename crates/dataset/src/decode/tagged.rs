//! The TIFF files that the general decoder refuses: indexed colour, grey with transparency, and the signed or
//! floating-point grey that instruments write.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, RgbImage};
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{ExtraSamples, Tag};

use super::depth::float_range;
use super::{CONVERT, Decoded, check_memory, check_pixels};

/// The first extra sample's meaning.
fn extra_sample(bytes: &[u8]) -> Option<ExtraSamples> {
    ExtraSamples::from_u16(*Decoder::new(Cursor::new(bytes)).ok()?.get_tag_u16_vec(Tag::ExtraSamples).ok()?.first()?)
}

/// Whether it is a TIFF file whose colours are multiplied by their opacity, which no decoder undoes.
pub fn is_premultiplied(bytes: &[u8]) -> bool {
    extra_sample(bytes) == Some(ExtraSamples::AssociatedAlpha)
}

pub fn decode(bytes: &[u8]) -> Decoded<(DynamicImage, Orientation)> {
    let unsupported = || format!("this kind of TIFF file is not supported; {CONVERT}");
    let mut file = Decoder::new(Cursor::new(bytes)).map_err(|_| unsupported())?.with_limits(Limits::unlimited());
    let (width, height) = file.dimensions()?;
    check_pixels(width, height)?;
    check_memory(width, height, 16 * u64::from(width) * u64::from(height))?;
    let orientation = file.get_tag_unsigned(Tag::Orientation).ok().and_then(Orientation::from_exif);
    let has_alpha = extra_sample(bytes).is_some_and(|sample| sample != ExtraSamples::Unspecified);
    let pixels = match file.colortype() {
        Ok(ColorType::Gray(8..)) => {
            let words = file.read_image().ok().and_then(to_words);
            words.and_then(|words| ImageBuffer::from_raw(width, height, words)).map(DynamicImage::ImageLuma16)
        }
        Ok(ColorType::Multiband { bit_depth: 8 | 16, num_samples: 2 }) if has_alpha => match file.read_image() {
            Ok(DecodingResult::U8(values)) => {
                ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageLumaA8)
            }
            Ok(DecodingResult::U16(values)) => {
                ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageLumaA16)
            }
            _ => None,
        },
        _ => indexed(bytes, &mut file).and_then(|values| RgbImage::from_raw(width, height, values)).map(Into::into),
    };
    Ok((pixels.ok_or_else(unsupported)?, orientation.unwrap_or(Orientation::NoTransforms)))
}

/// Spreads the values' [range](float_range) over 16 bits.
fn to_words(values: DecodingResult) -> Option<Vec<u16>> {
    let values: Vec<f64> = match values {
        DecodingResult::I8(values) => values.into_iter().map(f64::from).collect(),
        DecodingResult::I16(values) => values.into_iter().map(f64::from).collect(),
        DecodingResult::I32(values) => values.into_iter().map(f64::from).collect(),
        DecodingResult::U32(values) => values.into_iter().map(f64::from).collect(),
        DecodingResult::F32(values) => values.into_iter().map(f64::from).collect(),
        DecodingResult::F64(values) => values,
        _ => return None,
    };
    let [low, high] = float_range(&values);
    Some(values.iter().map(|value| ((value - low) / (high - low) * 65_535.0).round() as u16).collect())
}

/// The colours of an image with 8-bit indices. The decoder reads those only from a copy that calls them grey levels.
fn indexed(bytes: &[u8], file: &mut Decoder<Cursor<&[u8]>>) -> Option<Vec<u8>> {
    let palette = file.get_tag_u16_vec(Tag::ColorMap).ok().filter(|palette| palette.len() == 3 * 256)?;
    // The entry PhotometricInterpretation = palette: its tag, its type, a count of one, and the value 3.
    let (entry, value) = match bytes.starts_with(b"II") {
        true => (b"\x06\x01\x03\0\x01\0\0\0\x03\0", 8),
        false => (b"\x01\x06\0\x03\0\0\0\x01\0\x03", 9),
    };
    let (directory, mut grey) = (usize::try_from(file.ifd_pointer()?.0).ok()?, bytes.to_vec());
    grey[directory + bytes.get(directory..)?.windows(entry.len()).position(|window| window == entry)? + value] = 1;
    let indices = Decoder::new(Cursor::new(grey)).ok()?.with_limits(Limits::unlimited()).read_image().ok()?;
    let DecodingResult::U8(indices) = indices else { return None };
    let colour = |index: u8| [0, 256, 512].map(|plane| (palette[plane + usize::from(index)] >> 8) as u8);
    Some(indices.into_iter().flat_map(colour).collect())
}
