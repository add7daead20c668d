//! Downloading files, and unpacking archives.

mod unpack;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use md5::{Digest, Md5};
use ureq::tls::{RootCerts, TlsConfig};

pub use self::unpack::{is_archive, unpack};
use crate::listing::file_name;
use crate::{Error, Result};

/// Tries in a row that may bring no new byte.
const FRUITLESS_TRIES: usize = 2;
/// How long one request may stream. It ends a stalled connection, and a slow one resumes.
const REQUEST_TIME: Duration = Duration::from_secs(300);

/// Told the bytes that are there and, if known, those in all. It stops the download by returning false.
pub type Progress<'a> = &'a dyn Fn(u64, Option<u64>) -> bool;

/// Downloads `url` to `target`, unless that is there. An interrupted download resumes from `target.part`.
pub fn download(url: &str, target: &Path, md5: Option<&str>, progress: Progress) -> Result<()> {
    let by_hand = |cause: &dyn std::fmt::Display| {
        Error::file(target, format_args!("{cause}; try again, or download {url} by hand and put it there"))
    };
    let partial = target.with_file_name(file_name(target) + ".part");
    let attempt = || -> io::Result<()> {
        if target.exists() {
            return verify(target, md5).map_err(|cause| io::Error::other(format!("{cause}, so remove it")));
        }
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        let mut file = OpenOptions::new().create(true).truncate(false).write(true).open(&partial)?;
        // Another process may be at the same file.
        file.lock()?;
        if target.exists() {
            return verify(target, md5);
        }
        let (mut fruitless, mut most) = (0, file.metadata()?.len());
        while let Err(cause) = request(url, &mut file, progress) {
            let length = file.metadata()?.len();
            (fruitless, most) = (if length > most { 0 } else { fruitless + 1 }, most.max(length));
            if fruitless >= FRUITLESS_TRIES || cause.kind() == io::ErrorKind::Interrupted {
                return Err(cause);
            }
        }
        verify(&partial, md5).inspect_err(|_| drop(fs::remove_file(&partial)))?;
        fs::rename(&partial, target)
    };
    attempt().map_err(|cause| by_hand(&cause))
}

/// Appends what `file` lacks. Servers are only ever sent GET, since some refuse HEAD.
fn request(url: &str, file: &mut File, progress: Progress) -> io::Result<()> {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let waits = Some(Duration::from_secs(60));
    let config =
        ureq::Agent::config_builder().tls_config(tls).timeout_connect(waits).timeout_recv_body(Some(REQUEST_TIME));
    let mut done = file.seek(io::SeekFrom::End(0))?;
    let mut request = config.build().new_agent().get(url);
    if done > 0 {
        request = request.header("Range", format!("bytes={done}-"));
    }
    let response = match request.call() {
        // The range starts at the end, so the file is whole.
        Err(ureq::Error::StatusCode(416)) if done > 0 => return Ok(()),
        response => response.map_err(ureq::Error::into_io)?,
    };
    if response.status() != 206 {
        file.set_len(0)?;
        done = file.seek(io::SeekFrom::Start(0))?;
    }
    let total = response.body().content_length().map(|length| done + length);
    let (mut body, mut buffer) = (response.into_body().into_reader(), vec![0; 1 << 16]);
    while progress(done, total) {
        let count = body.read(&mut buffer)?;
        if count == 0 {
            return Ok(());
        }
        file.write_all(&buffer[..count])?;
        done += count as u64;
    }
    Err(io::ErrorKind::Interrupted.into())
}

fn verify(path: &Path, md5: Option<&str>) -> io::Result<()> {
    let Some(expected) = md5 else { return Ok(()) };
    let mut hasher = Md5::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    match format!("{:x}", hasher.finalize()) {
        found if found.eq_ignore_ascii_case(expected) => Ok(()),
        found => Err(io::Error::other(format!("its MD5 checksum is {found} and not {expected}"))),
    }
}
