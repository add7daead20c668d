//! `features`.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use ndarray_npy::WriteNpyExt;
use serde_json::json;
use sparsight_cache::Replacement;

use crate::console::Console;
use crate::inputs::Inputs;
use crate::{WrongCall, places};

const PATHS: &str = "paths.txt";
/// Lists the files that we wrote, which alone may be replaced.
const OURS: &str = ".sparsight-features";

#[derive(Args)]
pub struct Features {
    #[command(flatten)]
    inputs: Inputs,
    /// The folder to write
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
}

impl Features {
    pub fn execute(&self, console: &Console) -> Result<()> {
        let ((model, images), out) = (self.inputs.open(console)?, &self.out);
        if let Some(path) = images.files.iter().find(|path| path.to_string_lossy().contains(['\n', '\r'])) {
            bail!("{path:?} has a line break in its name, so {PATHS} cannot list it; rename it");
        }
        let names: Vec<String> =
            model.recipe().channels.keys().map(|name| format!("{name}.npy")).chain([PATHS.to_owned()]).collect();
        let earlier = std::fs::read_to_string(out.join(OURS)).unwrap_or_default();
        for name in &names {
            places::prepare_file(
                &out.join(name),
                |_| earlier.lines().any(|line| line == name),
                "from an earlier `features`",
            )?;
        }
        let (matrices, failures) = model.features(&images.inputs(), console)?;
        let readable = images.files.iter().zip(&failures).filter(|(_, failure)| failure.is_none());
        let lines: Vec<String> = readable.map(|(path, _)| format!("{}\n", path.display())).collect();
        let is_stale = |name: &&str| !names.iter().any(|new| new == name) && out.join(name).exists();
        let is_same = std::fs::read_to_string(out.join(PATHS)).is_ok_and(|paths| paths == lines.concat());
        if let Some(name) = earlier.lines().find(is_stale).filter(|_| !is_same) {
            let problem = format!(
                "{} holds the vectors of other images, and would no longer match {PATHS}; choose another --out, or remove it",
                out.join(name).display()
            );
            return Err(WrongCall(problem).into());
        }
        let write = || {
            let (mut files, ours) = (
                Replacement::default(),
                earlier.lines().chain(names.iter().map(String::as_str)).collect::<BTreeSet<_>>(),
            );
            files.add(&out.join(OURS), |file| file.write_all(Vec::from_iter(ours).join("\n").as_bytes()))?;
            for (name, matrix) in names.iter().zip(&matrices) {
                files.add(&out.join(name), |file| matrix.write_npy(BufWriter::new(file)).map_err(io::Error::other))?;
            }
            files.add(&out.join(PATHS), |file| file.write_all(lines.concat().as_bytes()))?;
            files.commit()
        };
        write().with_context(|| format!("cannot write to {}", out.display()))?;
        failures.iter().flatten().for_each(|failure| console.fail(failure));
        let summary = json!({ "path": out.to_string_lossy(), "images": lines.len(), "channels": model.recipe().channels.keys().collect::<Vec<_>>() });
        console.result(&summary, &format!("Wrote the vectors of {} images to {}\n", lines.len(), out.display()))
    }
}
