//! What the general decoder does not do for JPEG.

use image::{DynamicImage, RgbImage};

/// Decodes at a half, a quarter or an eighth of the size, which skips most of the inverse transform. `None` if `zoom`
/// leaves too little to skip, or if libjpeg cannot give the picture as RGB; the general decoder then has the word.
pub fn decode_coarsely(bytes: &[u8], zoom: f64) -> Option<DynamicImage> {
    // The margin leaves the last step to a filter that is better than the transform's box.
    let eighths = [1, 2, 4].into_iter().find(|&eighths| f64::from(eighths) / 8.0 >= 1.5 * zoom)?;
    // libjpeg reports errors by unwinding.
    let decoded = std::panic::catch_unwind(|| {
        let mut decoder = mozjpeg::Decompress::new_mem(bytes).ok()?;
        decoder.scale(eighths);
        let mut started = decoder.rgb().ok()?;
        RgbImage::from_raw(started.width() as u32, started.height() as u32, started.read_scanlines().ok()?)
    });
    decoded.ok().flatten().map(DynamicImage::ImageRgb8)
}

/// Decoders fill a JPEG's missing end with grey and report success, so look for the end marker ourselves.
pub fn is_cut_short(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xDA;
    const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];
    // Segments are skipped by length, because an EXIF thumbnail has an end marker of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    loop {
        let length = match *rest {
            [] | [0xFF, START_OF_SCAN, ..] => return !rest.windows(2).rev().any(|pair| pair == END_OF_IMAGE),
            [0xFF, 0xC0..=0xFE, high, low, ..] => 2 + usize::from(u16::from_be_bytes([high, low])),
            _ => 1,
        };
        rest = rest.get(length..).unwrap_or_default();
    }
}
