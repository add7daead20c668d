//! Finding a pretrained network's weights.

use std::path::{Path, PathBuf};

use ndarray::Array2;
use sparsight_cache::Key;
use sparsight_dataset::fetch::download;
use sparsight_network::read_checkpoint;

use crate::{Error, Result, Session};

const FILES: [&str; 2] = ["config.json", "model.safetensors"];

/// The weights of the network in the folder `name`, or of the model of that name, which is downloaded once.
pub fn weights(name: &str, session: &Session) -> Result<(Vec<Array2<f32>>, Key)> {
    let folder = if Path::new(name).is_dir() { PathBuf::from(name) } else { fetch(name, session)? };
    let read = |file: &str| {
        let path = folder.join(file);
        std::fs::read(&path)
            .map_err(|cause| Error::file(&path, format_args!("{cause}; the folder needs {}", FILES.join(" and "))))
    };
    let (config, weights) = (read(FILES[0])?, read(FILES[1])?);
    let matrices = read_checkpoint(&config, &weights).map_err(|cause| {
        Error::file(&folder, format_args!("{cause}; give a DINOv2 checkpoint, or remove a damaged download"))
    })?;
    Ok((matrices, Key::new("network", 1).with_bytes(&weights)))
}

fn fetch(name: &str, session: &Session) -> Result<PathBuf> {
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    if !name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model)) {
        return Err(Error::Recipe(format!(
            "network must be a folder or a name such as facebook/dinov2-small, got '{name}'"
        )));
    }
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
    let folder = session.cache.root().join("networks").join(name);
    for file in FILES.into_iter().filter(|file| !folder.join(file).exists()) {
        let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        session.observer.note(&format!("downloading {url}"));
        download(&url, &folder.join(file), None, &crate::stage::follow_download(file, session.observer))?;
    }
    Ok(folder)
}
