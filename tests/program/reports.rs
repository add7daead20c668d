//! The report, `compare` and `sweep`.

use crate::sandbox::{Sandbox, computed, list};

#[test]
fn the_report_is_whole_in_one_file_keeps_names_as_text_and_its_command_repeats_the_run() {
    let sandbox = Sandbox::new();
    sandbox.rename("data/figure-000/0000.png", "data/figure-001/misfiled.png");
    sandbox.rename("data/figure-001", "data/<img src=x onerror=alert(1)>");
    sandbox.rename("data", "it's$(data)");
    sandbox.json("run it's$(data) --config small.toml --set classifier.kind=src --train 3,5 --seed 4 -o out");
    let page = sandbox.read("out/report.html");
    for part in [
        "Confusion matrix",
        "largest coefficients",
        "misfiled.png",
        "codebook of sift",
        "seen as 64×64",
        "&lt;img src=x",
    ] {
        assert!(page.contains(part), "{part}");
    }
    assert!(
        !page.contains("<img src=x") && page.matches("src=\"").count() == page.matches("src=\"data:image/").count()
    );
    let command = page.split("<pre>sparsight").nth(1).and_then(|rest| rest.split_once("</pre>")).unwrap().0;
    let command = [("&#x2f;", "/"), ("&#x27;", "'"), ("&quot;", "\"")]
        .iter()
        .fold(command.to_owned(), |text, (from, to)| text.replace(from, to));
    assert_eq!(sandbox.shell(&format!("\"$0\" {command} -o again")).status, 0);
    assert_eq!(sandbox.read("again/predictions.csv"), sandbox.read("out/predictions.csv"));
}

#[test]
fn a_sweep_shares_its_stages_and_ends_in_a_paired_comparison() {
    let sandbox = Sandbox::new();
    let sweep = "sweep data --config small.toml --train 2 --vary channels.sift.pooling.levels=[1],[1,2] --vary classifier.kind=svm,ridge -o grid";
    let runs = sandbox.json(sweep)["runs"].clone();
    let stages = [1, 2, 3, 4].map(|number| {
        computed(&serde_json::from_str(&sandbox.read(&format!("grid/run-{number}/results.json"))).unwrap()).len()
    });
    assert_eq!((stages, list(&runs).len()), ([4, 1, 3, 1], 4));
    let [first, last] = [0, 3].map(|index| &runs[index]["results"][0]);
    let gain = last["mean"].as_f64().unwrap() - first["mean"].as_f64().unwrap();
    assert!((last["paired"]["mean"].as_f64().unwrap() - gain).abs() < 1e-9 && last["paired"]["splits"] == 5);

    let smaller = sandbox.run("sweep data --config small.toml --train 2 --vary classifier.c=1,2 -o grid");
    assert!(smaller.err.contains("an earlier sweep left run-3, run-4"), "{}", smaller.err);

    sandbox.json("run data --config small.toml --train 2 --seed 1 -o =other_seed");
    assert!(sandbox.json("compare grid/run-1 =other_seed -o both")["runs"][1]["results"][0]["paired"].is_null());
    for (extension, name) in [
        ("csv", "'=other_seed"),
        ("md", "=other\\_seed"),
        ("tex", "=other\\_seed"),
        ("svg", "=other_seed"),
        ("html", "=other_seed"),
    ] {
        assert!(sandbox.read(&format!("both/comparison.{extension}")).contains(name), "{extension}");
    }
}

#[test]
fn a_stored_run_folder_can_be_compared() {
    let (sandbox, stored) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/run-v1"));
    let output = crate::sandbox::finish(sandbox.command("compare --format csv").args([stored, stored]));
    assert!(output.out.ends_with(",+0.00,+0.00,+0.00\n"), "{}{}", output.out, output.err);
}
