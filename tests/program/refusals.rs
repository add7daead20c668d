//! Wrong calls are refused before any long work, and nothing of the user's is lost.

use crate::sandbox::Sandbox;

#[test]
fn each_refusal_names_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/recipe.toml", "# mine");
    sandbox.write("wrong.toml", "[image\n");
    for (line, status, expected) in [
        ("run missing", 1, "missing: no such folder"),
        ("run data/figure-000", 1, "one folder for each class"),
        ("run data --train 10", 2, "class 'figure-000' has 10"),
        ("run data --train 0", 2, "--train"),
        ("run data --preset slcs", 2, "unknown preset 'slcs'; did you mean 'slsc'"),
        ("run data --set classifier.cost=1", 2, "unknown setting classifier.cost"),
        ("run data --config wrong.toml", 2, "wrong.toml: the recipe is not valid TOML"),
        ("run data --config absent.toml", 2, "absent.toml"),
        ("run data --out data/results", 2, "never written to"),
        ("run data --out absent/../data/results", 2, "never written to"),
        ("run data --cache data/cache", 2, "never written to"),
        ("run data --out mine", 2, "would be replaced"),
        ("train data -o small.toml", 2, "is not a model"),
        ("predict model data --csv small.toml", 2, "is not a table of predictions"),
        ("compare data", 1, "give a folder that `sparsight run` wrote"),
        ("run data --shard 3/2", 2, "give I/N"),
        ("sweep data --preset spm --vary classifier.c=1,-1", 2, "classifier.c must be"),
        ("dataset synth data", 2, "not empty"),
    ] {
        sandbox.refuses(line, status, expected);
    }
    assert!(!sandbox.path("cache").exists());
    assert_eq!(sandbox.read("mine/recipe.toml"), "# mine");
    assert_eq!(sandbox.path("data").read_dir().unwrap().count(), 3);
}

#[test]
fn a_class_of_unreadable_images_is_not_dropped_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.write("data/photos/1.heic", "ftypheic");
    sandbox.refuses("train data --config small.toml -o model", 1, "class 'photos' has no readable image");
}
