//! Images as cameras, scanners and programs really save them.
#![cfg(test)]

use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageBuffer, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage, Rgba, RgbaImage};
use sparsight_dataset::*;

/// EXIF data with the orientation 6, a quarter turn clockwise.
const QUARTER_TURN: &[u8] = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";

fn decode(bytes: &[u8], size: ImageSize) -> Result<RgbImage> {
    Input::Memory(bytes.into()).decode(&size)
}

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn as_png(image: impl Into<DynamicImage>) -> RgbImage {
    decode(&encoded(image, ImageFormat::Png), ImageSize::default()).unwrap()
}

fn mean_difference(a: &RgbImage, b: &RgbImage) -> f32 {
    assert_eq!(a.dimensions(), b.dimensions());
    (planes(a) - planes(b)).abs().mean().unwrap() * 255.0
}

fn ramp(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| Rgb([(255 * x / width) as u8, (255 * y / height) as u8, 90]))
}

/// White on the left, with a quarter turn and an end marker such as a thumbnail has.
fn turned_jpeg() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut bytes);
    encoder.set_exif_metadata([QUARTER_TURN, b"\xff\xd9"].concat()).unwrap();
    encoder.encode_image(&RgbImage::from_fn(80, 40, |x, _| Rgb([if x < 40 { 255 } else { 0 }; 3]))).unwrap();
    bytes
}

#[test]
fn every_format_gives_the_same_picture() {
    for format in [
        ImageFormat::Jpeg,
        ImageFormat::Png,
        ImageFormat::Bmp,
        ImageFormat::Gif,
        ImageFormat::Tiff,
        ImageFormat::WebP,
        ImageFormat::Pnm,
    ] {
        let found = decode(&encoded(ramp(40, 30), format), ImageSize::default()).unwrap();
        // A GIF has only 256 colours.
        assert!(
            mean_difference(&found, &ramp(40, 30)) < if format == ImageFormat::Gif { 12.0 } else { 3.0 },
            "{format:?}"
        );
    }
}

#[test]
fn a_photo_is_turned_upright_then_cropped_and_resized() {
    let sized = |max_side, enlarge, max_zoom| {
        decode(&turned_jpeg(), ImageSize { max_side, enlarge, max_zoom, ..ImageSize::default() }).unwrap()
    };
    let small = sized(20, false, 9.0);
    assert!(small.dimensions() == (10, 20) && small[(5, 2)][0] > 240 && small[(5, 17)][0] < 15);
    assert_eq!(
        [sized(300, false, 9.0), sized(160, true, 9.0), sized(300, true, 1.5)].map(|picture| picture.height()),
        [80, 160, 120]
    );
    let top = decode(&turned_jpeg(), ImageSize { crop: [0.0, 0.0, 0.5, 0.4], ..ImageSize::default() }).unwrap();
    assert!(top.dimensions() == (20, 32) && top.iter().all(|&value| value > 240));
}

#[test]
fn a_large_jpeg_decoded_coarsely_matches_one_decoded_whole() {
    let (jpeg, size) =
        (encoded(ramp(1003, 705), ImageFormat::Jpeg), ImageSize { max_side: 60, ..ImageSize::default() });
    let whole = decode(&encoded(image::load_from_memory(&jpeg).unwrap(), ImageFormat::Bmp), size).unwrap();
    assert!(mean_difference(&decode(&jpeg, size).unwrap(), &whole) < 1.5);
}

#[test]
fn a_jpeg_is_whole_with_data_after_its_end_and_cut_short_without_an_end() {
    let whole = turned_jpeg();
    let padded = [&whole[..2], b"\xff\xff", &whole[2..]].concat();
    assert!(decode(&[&whole[..], b"\0\0ftypmp42 a motion photo"].concat(), ImageSize::default()).is_ok());
    for bytes in [&whole[..whole.len() - 20], &padded[..padded.len() - 20], &whole[..100]] {
        assert!(decode(bytes, ImageSize::default()).unwrap_err().to_string().contains("cut short"));
    }
}

#[test]
fn hidden_colours_do_not_show_even_after_shrinking() {
    let half_clear = |hidden| {
        RgbaImage::from_fn(600, 8, |x, _| if x < 301 { Rgba([hidden, 0, hidden, 0]) } else { Rgba([0, 0, 0, 255]) })
    };
    let picture = as_png(half_clear(0));
    assert!(picture == as_png(half_clear(255)) && picture[(0, 0)].0 == [255; 3] && picture[(299, 0)].0 == [0; 3]);
}

#[test]
fn a_premultiplied_tiff_is_not_darkened_twice() {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new(&mut bytes).unwrap();
    let mut image = encoder.new_image::<tiff::encoder::colortype::RGB8>(1, 1).unwrap();
    image.extra_samples(&[tiff::tags::ExtraSamples::AssociatedAlpha]).unwrap();
    image.write_data(&[100, 50, 0, 100]).unwrap();
    assert_eq!(decode(bytes.get_ref(), ImageSize::default()).unwrap()[(0, 0)].0, [255, 205, 155]);
}

#[test]
fn indexed_transparent_signed_and_floating_point_tiffs_show_their_picture() {
    use tiff::encoder::{TiffEncoder, colortype};
    use tiff::tags::{ExtraSamples, Tag};
    type Encoder<'a> = TiffEncoder<&'a mut Cursor<Vec<u8>>>;
    let shown = |write: &dyn Fn(&mut Encoder) -> tiff::TiffResult<()>| {
        let mut bytes = Cursor::new(Vec::new());
        write(&mut TiffEncoder::new(&mut bytes).unwrap()).unwrap();
        decode(bytes.get_ref(), ImageSize::default()).map(RgbImage::into_raw)
    };
    let greys = [[0; 3], [51; 3], [255; 3]].concat();
    assert_eq!(shown(&|file| file.write_image::<colortype::Gray32Float>(3, 1, &[0.0, 0.2, 1.0])).unwrap(), greys);
    assert_eq!(shown(&|file| file.write_image::<colortype::GrayI16>(3, 1, &[-1000, -600, 1000])).unwrap(), greys);
    let transparent = shown(&|file| {
        let mut image = file.new_image::<colortype::Gray8>(3, 1)?;
        image.extra_samples(&[ExtraSamples::UnassociatedAlpha])?;
        image.write_data(&[0, 255, 51, 255, 9, 0])
    });
    assert_eq!(transparent.unwrap(), greys);
    let tagged = |interpretation: u16| {
        shown(&|file| {
            let mut image = file.new_image::<colortype::Gray8>(2, 1)?;
            let palette: Vec<u16> = (0..768).map(|entry| 257 * (entry % 256 / 2 + entry / 256)).collect();
            image.encoder().write_tag(Tag::PhotometricInterpretation, interpretation)?;
            image.encoder().write_tag(Tag::ColorMap, &palette[..])?;
            image.write_data(&[20, 200])
        })
    };
    assert_eq!(tagged(3).unwrap(), [10, 11, 12, 100, 101, 102]);
    assert!(tagged(8).unwrap_err().to_string().contains("kind of TIFF file is not supported; convert"));
}

#[test]
fn a_webp_is_turned_whether_or_not_its_exif_data_has_a_marker() {
    for marker in [&b""[..], b"Exif\0\0"] {
        let mut bytes = Vec::new();
        let mut encoder = image::codecs::webp::WebPEncoder::new_lossless(&mut bytes);
        encoder.set_exif_metadata([marker, QUARTER_TURN].concat()).unwrap();
        encoder.write_image(&ramp(4, 2), 4, 2, image::ExtendedColorType::Rgb8).unwrap();
        assert_eq!(decode(&bytes, ImageSize::default()).unwrap().dimensions(), (2, 4));
    }
}

#[test]
fn sixteen_bits_show_their_picture_whatever_part_of_the_range_they_use() {
    let deep = |floor: u32, step: u32| {
        let mut image = ImageBuffer::from_fn(256, 40, |x, _| Luma([(floor + step * x) as u16]));
        image[(7, 7)] = Luma([u16::MAX]);
        as_png(image)
    };
    for (floor, step) in [(0, 16), (0, 4), (30_000, 2), (0, 64)] {
        assert!(mean_difference(&deep(floor, step), &deep(0, 257)) < 1.0, "{floor} {step}");
    }
    let dark = RgbImage::from_fn(20, 2, |x, _| Rgb([x as u8; 3]));
    assert_eq!(as_png(DynamicImage::from(dark.clone()).to_rgb16()), dark);
}

#[test]
fn what_cannot_be_read_is_named_for_what_it_is() {
    let cases: [(&[u8], &str); 6] = [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"\0\0\0\x18ftypheic\0\0\0\0", "HEIC files are not supported; convert"),
        (b"\0\0\0\x1cftypavif\0\0\0\0", "AVIF files are not supported; convert"),
        (b"II*\0\x10\0\0\0CR\x02\0", "camera RAW"),
        (b"P6 60000 60000 255 ", "60000×60000 pixels is outside the limit"),
    ];
    for (bytes, expected) in cases {
        let error = decode(bytes, ImageSize::default()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
#[ignore = "needs SPARSIGHT_DATA"]
fn every_format_sample_decodes_and_matches_its_reference() {
    let (root, size) = (
        Path::new(&std::env::var("SPARSIGHT_DATA").unwrap()).join("formats"),
        ImageSize { max_side: 4096, ..ImageSize::default() },
    );
    for file in Listing::of(&root).unwrap().images {
        let (picture, reference) = (Input::File(file.clone()).decode(&size).unwrap(), file.with_extension("png"));
        if file.starts_with(root.join("jpeg-decoder")) && reference.exists() {
            assert!(mean_difference(&picture, &Input::File(reference).decode(&size).unwrap()) < 3.0, "{file:?}");
        }
    }
}
