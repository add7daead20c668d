//! From any depth, with or without transparency, to opaque 8-bit grey or colour.

use image::{DynamicImage, GrayImage, Primitive, RgbImage};

/// The share of values at each end that a stretch ignores, so that hot and dead pixels do not set the range.
const OUTLIERS: f64 = 0.001;

pub fn to_eight_bits(image: DynamicImage, is_premultiplied: bool) -> DynamicImage {
    let (width, height, colour) = (image.width(), image.height(), image.color());
    let channels = usize::from(colour.channel_count());
    let layout = (channels, is_premultiplied);
    let values = match &image {
        DynamicImage::ImageLuma8(_) | DynamicImage::ImageRgb8(_) => return image,
        DynamicImage::ImageLumaA8(_) | DynamicImage::ImageRgba8(_) => flatten(image.as_bytes(), layout, [0.0, 255.0]),
        deep => match (deep.as_flat_samples_u16(), deep.as_flat_samples_f32()) {
            (Some(words), _) => flatten(words.samples, layout, word_range(words.samples, channels)),
            (_, Some(floats)) => flatten(floats.samples, layout, float_range(floats.samples).map(|end| end as f32)),
            _ => return image.into_rgb8().into(),
        },
    };
    from_bytes(width, height, colour.has_color(), values)
}

pub fn from_bytes(width: u32, height: u32, has_colour: bool, values: Vec<u8>) -> DynamicImage {
    match has_colour {
        true => RgbImage::from_raw(width, height, values).unwrap_or_default().into(),
        false => GrayImage::from_raw(width, height, values).unwrap_or_default().into(),
    }
}

/// 0 to 1, or as much more as the finite values take.
pub fn float_range<T: Copy + Into<f64>>(values: &[T]) -> [f64; 2] {
    let finite = values.iter().map(|&value| value.into()).filter(|value: &f64| value.is_finite());
    finite.fold([0.0, 1.0], |[low, high], value| [value.min(low), value.max(high)])
}

/// The values that stand for black and white. Sensors of up to 14 bits fill at most a quarter of the range, and then it
/// is the range that they use.
fn word_range(values: &[u16], channels: usize) -> [f32; 2] {
    let mut counts = vec![0usize; 1 << 16];
    for pixel in values.chunks_exact(channels) {
        pixel[..(channels - 1) | 1].iter().for_each(|&value| counts[usize::from(value)] += 1);
    }
    let total: usize = counts.iter().sum();
    let ends = |ignored: usize| {
        let passes = |mut seen: usize| {
            move |count: &usize| {
                seen += count;
                seen > ignored
            }
        };
        [counts.iter().position(passes(0)).unwrap_or(0), counts.iter().rposition(passes(0)).unwrap_or(0)]
    };
    let was_eight_bits = counts.iter().enumerate().all(|(value, &count)| count == 0 || value % 257 == 0);
    match [ends((OUTLIERS * total as f64) as usize), ends(0)].into_iter().find(|[low, high]| low < high) {
        Some([low, high]) if high - low < 1 << 14 && !was_eight_bits => [low as f32, high as f32],
        _ => [0.0, 65_535.0],
    }
}

/// Maps `[black, white]` to bytes, and lays transparent pixels on white.
fn flatten<T: Primitive + Into<f32>>(
    values: &[T],
    (channels, is_premultiplied): (usize, bool),
    [black, white]: [f32; 2],
) -> Vec<u8> {
    let colours = (channels - 1) | 1;
    let mut bytes = Vec::with_capacity(values.len() / channels * colours);
    for pixel in values.chunks_exact(channels) {
        let opacity = pixel.get(colours).map_or(1.0, |&alpha| alpha.into() / T::DEFAULT_MAX_VALUE.into());
        let weight = if is_premultiplied { 1.0 } else { opacity };
        let shade = |&value: &T| ((value.into() - black) / (white - black)).clamp(0.0, 1.0) * weight + (1.0 - opacity);
        bytes.extend(pixel[..colours].iter().map(|value| (255.0 * shade(value) + 0.5) as u8));
    }
    bytes
}
