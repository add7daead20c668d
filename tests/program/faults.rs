//! Kills, full disks and little memory.
#![cfg(unix)]

use std::process::Stdio;
use std::time::Duration;

use crate::sandbox::{Sandbox, count};

#[test]
fn a_killed_run_resumes_and_predicts_the_same() {
    let sandbox = Sandbox::new();
    sandbox.json("dataset synth more --classes 3 --images 240 --side 96");
    let run = "run more --config small.toml --rounds 1 --threads 1";
    let whole = count(&sandbox.json(&format!("{run} -o whole --cache other")), "features:sift");
    let mut child =
        sandbox.command(&format!("{run} -o out")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while sandbox.entries("features").len() < 10 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let kept = sandbox.entries("features").len() as u64;
    assert!(kept >= 10);
    assert_eq!(count(&sandbox.json(&format!("{run} -o out")), "features:sift"), whole - kept);
    assert_eq!(sandbox.read("out/predictions.csv"), sandbox.read("whole/predictions.csv"));
}

#[test]
fn a_failed_write_names_its_remedy_and_leaves_earlier_files_whole() {
    let sandbox = Sandbox::new();
    let recipe = "data --config small.toml";
    for line in ["run --rounds 1 -o other", "run -o out", "train -o model"] {
        sandbox.json(&format!("{line} {recipe}"));
    }
    let files = || {
        ["model", "out/results.json", "out/predictions.csv", "out/report.html"]
            .map(|name| std::fs::read(sandbox.path(name)).unwrap())
    };
    let before = files();
    // No file may pass 8 kB, as on a disk that is all but full.
    for (line, expected) in [
        ("run --rounds 1 -o out", "cannot write the results"),
        ("train -o model", "free some space"),
        ("run --seed 1 -o out", "cannot write to the cache"),
    ] {
        let output = sandbox.shell(&format!("trap '' XFSZ; ulimit -f 16; \"$0\" {line} {recipe}"));
        assert!(output.status == 1 && output.err.contains(expected), "{line}: {}", output.err);
    }
    assert!(files() == before && sandbox.path("out").read_dir().unwrap().count() == 6);
}

#[cfg(target_os = "linux")]
#[test]
fn what_cannot_fit_in_memory_is_refused_and_not_tried() {
    let sandbox = Sandbox::new();
    sandbox.write("data/figure-000/large.ppm", "P6 15000 15000 255 ");
    let limited = |options: &str| {
        sandbox.shell(&format!("ulimit -v 1000000; \"$0\" run data --config small.toml --threads 2 {options}"))
    };
    let output = limited("");
    assert!(
        output.status == 0 && output.err.contains("large.ppm: 15000×15000 pixels do not fit in memory"),
        "{}",
        output.err
    );
    let output = limited("--set channels.sift.encoder.atoms=16000");
    assert!(output.status == 1 && output.err.contains("channel 'sift' needs about"), "{}", output.err);
}

#[test]
fn files_of_the_user_are_never_replaced() {
    let sandbox = Sandbox::new();
    sandbox.json("run data --config small.toml -o out");
    sandbox.json("train data --config small.toml -o model");
    for (file, line) in [
        ("out/recipe.toml", "run data --config small.toml -o out"),
        ("page/report.html", "run data --config small.toml -o page"),
        ("tables/comparison.csv", "compare out -o tables"),
        ("vectors/sift.npy", "features model data -o vectors"),
    ] {
        let mine = format!("{}# mine\n", std::fs::read_to_string(sandbox.path(file)).unwrap_or_default());
        sandbox.write(file, &mine);
        sandbox.refuses(line, 2, file);
        assert_eq!(sandbox.read(file), mine);
    }
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = crate::sandbox::finish(sandbox.command("completions bash").stdout(writer));
    assert_eq!((output.status, output.err.as_str()), (0, ""));
}
