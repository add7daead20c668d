//! Text files as editors and spreadsheets save them.

use std::path::Path;

use crate::{Error, Result};

/// The text of a file in UTF-8, or in the encoding that its byte-order mark names.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| Error::file(path, format_args!("{cause}; check the path")))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::file(path, "is not UTF-8 text; save it as UTF-8")),
    }
}

/// The lines of a file that are not blank, trimmed.
pub fn read_lines(path: &Path) -> Result<Vec<String>> {
    Ok(read_text(path)?.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect())
}
