//! A scratch folder to run the program in.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// Quick, and with a learned dictionary, so that every stage has work.
pub const SMALL: &str = r#"
[channels.sift]
descriptor = { kind = "sift", step = 6, patch = 16 }
encoder = { kind = "joint", atoms = 32, lambda = 1.0, cells = 2, samples = 3000 }
pooling = { levels = [1, 2] }
"#;

/// Four kernels: one for each level of one channel, one of a set, and one of colour.
pub const SEVERAL: &str = r#"
[channels.hog]
descriptor = { kind = "hog", step = 4, patch = 12 }
encoder = { kind = "hard", atoms = 24 }
pooling = { kind = "sum", levels = [1, 2], norm = "l1", scope = "level" }
kernel = "chi2"
per_level = true

[channels.gb]
descriptor = { kind = "geometric-blur", points = 40, scale = 0.4 }
encoder = { kind = "set", size = 40, dimensions = 16 }
kernel = "matching"

[channels.colour]
descriptor = { kind = "hsv" }
encoder = { kind = "llc", atoms = 16 }
kernel = "intersection"
"#;

const PROGRAM: &str = env!("CARGO_BIN_EXE_sparsight");

pub struct Sandbox(TempDir);

pub struct Output {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    /// Holds `data`, with three classes of ten images, and the recipes `small.toml` and `several.toml`.
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        sandbox.json("dataset synth data --classes 3 --images 30 --side 64");
        sandbox.write("small.toml", SMALL);
        sandbox.write("several.toml", SEVERAL);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::create_dir_all(self.path(to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// A shell's `script`, in which `$0` is the program.
    pub fn shell(&self, script: &str) -> Output {
        finish(self.prepare("sh").args(["-c", script, PROGRAM]))
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.prepare(PROGRAM);
        command.args(line.split_whitespace());
        command
    }

    fn prepare(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("SPARSIGHT_CACHE", "cache").env("SPARSIGHT_DATA", "public");
        // Nothing here may leave the machine: a download that no test has redirected fails at once.
        command.env("HF_ENDPOINT", "no address").env("NO_PROXY", "127.0.0.1");
        command
    }

    /// The entries of one kind in the cache.
    pub fn entries(&self, kind: &str) -> Vec<PathBuf> {
        let files = walkdir::WalkDir::new(self.path("cache/v1").join(kind)).min_depth(2).into_iter().flatten();
        files.filter(|file| file.file_name().len() == 62).map(walkdir::DirEntry::into_path).collect()
    }

    pub fn run(&self, line: &str) -> Output {
        finish(&mut self.command(line))
    }

    /// The result of a command that must succeed.
    pub fn json(&self, line: &str) -> Value {
        let output = self.run(&format!("{line} --json"));
        assert_eq!(output.status, 0, "{line}: {}", output.err);
        serde_json::from_str(&output.out).unwrap()
    }

    /// Checks that a command fails with `status` and says `expected`.
    pub fn refuses(&self, line: &str, status: i32, expected: &str) {
        let output = self.run(line);
        assert!(output.status == status && output.err.contains(expected), "{line}: {} {}", output.status, output.err);
        assert_eq!(output.out, "");
    }

    pub fn table(&self, name: &str) -> Vec<Vec<String>> {
        let records = csv::Reader::from_path(self.path(name)).unwrap().into_records();
        records.map(|record| record.unwrap().iter().map(String::from).collect()).collect()
    }
}

pub fn finish(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Output { status: output.status.code().unwrap(), out, err }
}

/// How much one stage computed.
pub fn count(run: &Value, stage: &str) -> u64 {
    list(&run["stages"]).iter().find(|found| found["name"] == stage).unwrap()["computed"].as_u64().unwrap()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn accuracy(run: &Value) -> f64 {
    run["results"][0]["mean"].as_f64().unwrap()
}

/// The stages that computed something.
pub fn computed(run: &Value) -> Vec<&str> {
    list(&run["stages"])
        .iter()
        .filter(|stage| stage["computed"] != 0)
        .map(|stage| stage["name"].as_str().unwrap())
        .collect()
}
