//! Downloads, from a server on the loopback address.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use md5::{Digest, Md5};

use crate::sandbox::{Sandbox, accuracy, computed, finish};

/// Serves `files` behind a redirect, and drops each connection after `most` bytes. Gives its address, and the first
/// byte of each request.
fn serve(files: HashMap<&'static str, Vec<u8>>, most: usize) -> (String, Receiver<usize>) {
    let (listener, (sender, starts)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let path = lines[0].split(' ').nth(1).unwrap();
            let start = lines
                .iter()
                .find_map(|line| line.to_lowercase().strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
            let (status, body) =
                match path.strip_prefix("/moved").map(|path| files.get(path.rsplit('/').next().unwrap())) {
                    None => (format!("302 Found\r\nLocation: /moved{path}"), &[][..]),
                    Some(None) => ("404 Not Found".to_owned(), &[][..]),
                    Some(Some(file)) => {
                        (start.map_or("200 OK", |_| "206 Partial Content").to_owned(), &file[start.unwrap_or(0)..])
                    }
                };
            sender.send(start.unwrap_or(0)).ok();
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len()).ok();
            stream.write_all(&body[..body.len().min(most)]).ok();
        }
    });
    (address, starts)
}

fn zipped(name: &str, contents: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(contents).unwrap();
    archive.finish().unwrap().into_inner()
}

fn manifest(url: &str, contents: &[u8], more: &str) -> String {
    format!("[[files]]\nurl = '{url}'\nmd5 = '{:x}'\n{more}", Md5::digest(contents))
}

#[test]
fn a_download_resumes_and_its_inner_archive_unpacks_without_links() {
    let sandbox = Sandbox::new();
    let mut inner = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    inner.append_dir_all("figures", sandbox.path("data")).unwrap();
    let mut link = tar::Header::new_gnu();
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_size(0);
    inner.append_link(&mut link, "figures/link", "../../..").unwrap();
    let archive = zipped("set/inner.tar.gz", &inner.into_inner().unwrap().finish().unwrap());
    let (address, starts) = serve([("set.zip", archive.clone())].into(), archive.len() / 2 + 1);
    sandbox.write("figures.toml", manifest(&format!("{address}/set.zip"), &archive, "inner = 'inner.tar.gz'"));
    sandbox.json("dataset fetch figures.toml");
    assert_eq!(starts.try_iter().max(), Some(archive.len() / 2 + 1));
    let check = sandbox.json("dataset check public/figures");
    assert!(check["images"] == 30 && check["skipped"] == serde_json::json!([]));
}

#[test]
fn a_failed_download_says_where_to_put_the_archive_and_nothing_leaves_the_folder() {
    let (sandbox, stray) = (Sandbox::new(), zipped("../../../../../stray.txt", b"out"));
    let (address, _) = serve([("stray.zip", stray.clone()), ("17flowers.tgz", b"other".to_vec())].into(), usize::MAX);
    sandbox.refuses(
        &format!("dataset fetch caltech256 --mirror {address}"),
        1,
        "public/downloads/caltech256/256_ObjectCategories.tar",
    );
    sandbox.refuses(&format!("dataset fetch flowers17 --mirror {address}"), 1, "MD5 checksum");
    sandbox.write("stray.toml", manifest(&format!("{address}/stray.zip"), &stray, ""));
    sandbox.refuses("dataset fetch stray.toml", 1, "leads out of the folder");
    assert!(!sandbox.path("stray.txt").exists() && sandbox.path("public").read_dir().unwrap().count() == 1);

    let by_hand = zipped("a/1.png", b"");
    sandbox.write("hand.toml", manifest(&format!("{address}/absent.zip"), &by_hand, ""));
    sandbox.write("public/downloads/hand/absent.zip", by_hand);
    sandbox.json("dataset fetch hand.toml");
    assert!(sandbox.path("public/hand/1.png").exists());
}

#[test]
fn a_network_is_downloaded_once_feeds_any_classifier_and_travels_in_the_model() {
    let (sandbox, tiny) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/crates/network/tests/tiny"));
    let files =
        ["config.json", "model.safetensors"].map(|name| (name, std::fs::read(format!("{tiny}/{name}")).unwrap()));
    files.iter().for_each(|(name, bytes)| sandbox.write(&format!("Local/{name}"), bytes));
    let (address, recipe) = (serve(files.into(), usize::MAX).0, "data --preset dinov2 --set image.max_side=56");
    sandbox.refuses(&format!("run {recipe}"), 1, "by hand");
    assert_eq!(finish(sandbox.command(&format!("run {recipe}")).env("HF_ENDPOINT", address)).status, 0);
    let local = format!("{recipe} --set channels.dinov2.network=Local");
    let run = sandbox.json(&format!("run {local} --set classifier.kind=lc-mtjsr"));
    assert!(computed(&run) == ["classifier"] && accuracy(&run) > 40.0, "{run}");
    sandbox.json(&format!("train {local} -o model"));
    std::fs::remove_dir_all(sandbox.path("Local")).unwrap();
    assert!(sandbox.json("predict model data/figure-000/0000.png")[0]["label"].is_string());
}
