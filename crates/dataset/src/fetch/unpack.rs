//! Unpacking that stays inside its folder: only plain files are written, and only under plain relative names.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path};

use crate::listing::extension;
use crate::{Error, Result};

/// Whether [`unpack`] knows files of this name.
pub fn is_archive(path: &Path) -> bool {
    ["zip", "tar", "tgz", "gz"].contains(&extension(path).as_str())
}

/// Unpacks a zip or tar `archive` into `folder`. Links are left out.
pub fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    let attempt = || {
        let file = BufReader::new(File::open(archive)?);
        match extension(archive).as_str() {
            "zip" => unpack_zip(file, folder),
            "tar" => unpack_tar(file, folder),
            _ => unpack_tar(flate2::bufread::MultiGzDecoder::new(file), folder),
        }
    };
    attempt().map_err(|cause| Error::file(archive, format_args!("cannot be unpacked: {cause}")))
}

fn unpack_zip(file: BufReader<File>, folder: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(file)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        if entry.is_file() {
            write(folder, Path::new(&entry.name().to_owned()), &mut entry)?;
        }
    }
    Ok(())
}

fn unpack_tar(stream: impl Read, folder: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(stream).entries()? {
        let mut entry = entry?;
        // Old archives mark a folder only by the slash that ends its name.
        if entry.header().entry_type().is_file() && !entry.path_bytes().ends_with(b"/") {
            let name = entry.path()?.into_owned();
            write(folder, &name, &mut entry)?;
        }
    }
    Ok(())
}

fn write(folder: &Path, name: &Path, contents: &mut impl Read) -> io::Result<()> {
    if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(io::Error::other(format!("its entry {} leads out of the folder", name.display())));
    }
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    io::copy(contents, &mut File::create(path)?).map(drop)
}
