//! `dataset synth`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};
use serde_json::json;
use sparsight_dataset::synthetic::Figures;

use crate::WrongCall;
use crate::console::Console;

#[derive(Args)]
pub struct Synth {
    /// A new or empty folder to fill
    #[arg(required_unless_present = "out", conflicts_with = "out", value_name = "DIR")]
    folder: Option<PathBuf>,
    /// The same, as an option
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The number of classes
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = value_parser!(u32).range(2..=10_000))]
    classes: u32,
    /// The number of images in all [default: 24 for each class]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(2..=10_000_000))]
    images: Option<u32>,
    /// The side of an image in pixels
    #[arg(long, value_name = "PIXELS", default_value_t = 128, value_parser = value_parser!(u32).range(16..=4096))]
    side: u32,
    /// The seed
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
}

impl Synth {
    pub fn execute(&self, console: &Console) -> Result<()> {
        let Synth { classes, side, seed, .. } = *self;
        let folder = self.folder.clone().or_else(|| self.out.clone()).unwrap_or_default();
        let images = self.images.unwrap_or(24 * classes);
        if images < classes {
            return Err(WrongCall(format!(
                "--images counts all the images, so it must be at least --classes, {classes}"
            ))
            .into());
        }
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(WrongCall(format!("{} is not empty; choose a new folder", folder.display())).into());
        }
        Figures { classes: classes as usize, images: images as usize, side, seed }.write(&folder)?;
        let summary = json!({ "path": folder.to_string_lossy(), "images": images, "classes": classes });
        console.result(&summary, &format!("Wrote {images} images in {classes} classes to {}\n", folder.display()))
    }
}
