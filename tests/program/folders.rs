//! Untidy data gives the result of a clean copy.

use crate::sandbox::{Sandbox, list};

const RUN: &str = "--config small.toml --rounds 2 -o out";

/// The predictions without the paths.
fn answers(sandbox: &Sandbox, data: &str) -> Vec<Vec<String>> {
    sandbox.json(&format!("run {data} {RUN}"));
    sandbox.table("out/predictions.csv").into_iter().map(|row| [&row[..2], &row[3..]].concat()).collect()
}

#[test]
fn litter_a_wrapper_and_a_table_change_no_prediction() {
    let sandbox = Sandbox::new();
    let clean = answers(&sandbox, "data");
    let rows = (0..30).map(|index| format!("data/figure-00{0}/000{1}.png;figure-00{0}\r\n", index % 3, index / 3));
    sandbox.write("labels.csv", format!("Path;Label\r\n{}", rows.collect::<String>()));
    assert_eq!(answers(&sandbox, "labels.csv"), clean);

    let image = std::fs::read(sandbox.path("data/figure-000/0001.png")).unwrap();
    for litter in [
        "__MACOSX/figure-000/1.png",
        ".trash/1.png",
        "figure-001/._1.png",
        "figure-001/@eaDir/1.png/SYNO.png",
        "figure-002/Thumbs.db",
    ] {
        sandbox.write(&format!("data/{litter}"), &image);
    }
    for (name, contents) in [
        ("figure-000/empty.jpg", &b""[..]),
        ("figure-000/page.jpg", b"<html>"),
        ("figure-001/cut.png", &image[..500]),
        ("unused/a.txt", b"a"),
    ] {
        sandbox.write(&format!("data/{name}"), contents);
    }
    sandbox.rename("data/figure-002/0003.png", "data/figure-002/day 2/写真.JPEG");
    sandbox.rename("data", "outer/data");
    assert_eq!(answers(&sandbox, "outer"), clean);

    sandbox.write("outer/data/figure-002/twin.png", &image);
    let check = sandbox.json("dataset check outer");
    assert_eq!(
        (list(&check["skipped"]).len(), list(&check["conflicts"]).len(), &check["sizes"]["median"][0]),
        (4, 1, &64.into())
    );
    assert_eq!(check["classes"][2]["images"], 11);
}

#[test]
fn a_recipe_may_have_a_byte_order_mark_and_windows_line_ends() {
    let sandbox = Sandbox::new();
    let clean = answers(&sandbox, "data");
    sandbox.write("small.toml", format!("\u{feff}{}", sandbox.read("small.toml").replace('\n', "\r\n")));
    assert_eq!(answers(&sandbox, "data"), clean);
}
