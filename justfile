set positional-arguments

sparsight := "cargo run --quiet --release --"

# List the recipes.
default:
    @just --list

# Evaluate the default preset on generated images.
demo:
    {{ sparsight }} demo

# Run the tests.
test:
    cargo test --workspace

# Run the tests that need real data, in the folder that holds flowers17 and formats.
test-data data:
    SPARSIGHT_DATA="$(realpath "$1")" cargo test --workspace -- --ignored

# Run everything that CI runs.
ci:
    .ci/run

# The synthetic experiment of Wang and others: their Table 1 beside ours, and the dictionaries as images.
synthetic out="sparsight-out/synthetic":
    cargo run --quiet --release --example synthetic -- "$1"

# Every Caltech-101 accuracy in docs/benchmarks.md.
caltech101 images:
    {{ sparsight }} run "$1" --preset slsc --train 5,10,15,20,25,30 --test-cap 50 --rounds 20
    for preset in slsc-paper slsc-kmeans scspm llc spm; do {{ sparsight }} run "$1" --preset $preset --train 15,30 --test-cap 50 --rounds 20; done
    {{ sparsight }} run "$1" --preset lc-mtjsr --train 15 --test-cap 50 --rounds 5
    {{ sparsight }} run "$1" --preset lc-mtjsr --train 15 --val 15 --rounds 3

# A run of Caltech-256's size, on generated images.
scale out="sparsight-out/scale":
    test -d "$1/images" || {{ sparsight }} dataset synth "$1/images" --classes 257 --images 30607 --side 48
    {{ sparsight }} run "$1/images" --config benches/scale.toml --train 30 --val 15 --rounds 1 --out "$1/run" --cache "$1/cache"

# Time each stage beside its peer, on one thread. Needs Python 3 and VLFeat (Debian's libvlfeat-dev).
bench images:
    python3 -m venv target/peers
    target/peers/bin/pip install --quiet --requirement benches/requirements.txt
    cargo bench --bench stages -- "$1" target/bench > /dev/null
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 target/peers/bin/python benches/peers.py target/bench
