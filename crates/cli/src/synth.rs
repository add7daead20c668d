//! `dataset synth`.

use anyhow::Result;
use serde_json::json;
use sparsight_dataset::synthetic::Figures;

use crate::WrongCall;
use crate::arguments::Synth;
use crate::console::Console;

pub fn synth(arguments: &Synth, console: &Console) -> Result<()> {
    let Synth { classes, side, seed, .. } = *arguments;
    let folder = arguments.folder.clone().or_else(|| arguments.out.clone()).unwrap_or_default();
    let images = arguments.images.unwrap_or(24 * classes);
    if images < classes {
        return Err(
            WrongCall(format!("--images counts all the images, so it must be at least --classes, {classes}")).into()
        );
    }
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(WrongCall(format!("{} is not empty; choose a new folder", folder.display())).into());
    }
    Figures { classes: classes as usize, images: images as usize, side, seed }.write(&folder)?;
    let summary = json!({ "path": folder.to_string_lossy(), "images": images, "classes": classes });
    console.result(&summary, &format!("Wrote {images} images in {classes} classes to {}\n", folder.display()))
}
