//! Where an image's bytes are.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use image::RgbImage;

use crate::decode::{Original, RAW};
use crate::listing::is_raw;
use crate::{Error, ImageSize, Result, fits_in_memory};

/// The most bytes in an image file.
const BYTE_LIMIT: u64 = 2 << 30;

/// An encoded image.
#[derive(Clone, Debug)]
pub enum Input {
    /// In a file.
    File(PathBuf),
    /// As the bytes that a file would hold.
    Memory(Arc<[u8]>),
}

impl Input {
    /// The upright picture at the working size. Transparent parts lie on white.
    pub fn decode(&self, size: &ImageSize) -> Result<RgbImage> {
        let picture = Original::decode(&self.bytes()?, size).and_then(|original| original.fit(size));
        picture.map_err(|problem| self.fail(problem))
    }

    pub(crate) fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        let path = match self {
            Self::File(path) if is_raw(path) => return Err(self.fail(RAW)),
            Self::File(path) => path,
            Self::Memory(bytes) => return Ok(Cow::Borrowed(bytes)),
        };
        let failed =
            |cause| self.fail(format_args!("{cause}; check the {}", if path.is_symlink() { "link" } else { "file" }));
        let length = path.metadata().map_err(failed)?.len();
        if length > BYTE_LIMIT || !fits_in_memory(length as usize) {
            return Err(self
                .fail(format_args!("is larger than {} GiB, or than memory allows; scale it down", BYTE_LIMIT >> 30)));
        }
        Ok(std::fs::read(path).map_err(failed)?.into())
    }

    pub(crate) fn fail(&self, problem: impl ToString) -> Error {
        Error::file(if let Self::File(path) = self { path } else { Path::new("an array") }, problem)
    }
}
