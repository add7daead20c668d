set positional-arguments

python := "target/peers/bin/python"
one_thread := "OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1"

# List the recipes.
default:
    @just --list

# Evaluate the default preset on generated images.
demo:
    cargo run --quiet --release -- demo

# Run the tests.
test:
    cargo test --workspace

# Run the tests that need real data, in the folder that holds flowers17 and formats.
test-data data:
    SPARSIGHT_DATA="$(realpath "$1")" cargo test --workspace -- --ignored

# Run everything that CI runs.
ci:
    .ci/run

# Time each stage on small and large inputs, beside the machine's own rates. IMAGES is Caltech-101.
bench images:
    cargo bench --bench stages -- "$1" target/bench

# Install the peers, the Python package and the release binary. VLFeat comes from Debian's libvlfeat-dev.
[private]
peers:
    dpkg -s libvlfeat-dev time > /dev/null || $(command -v sudo) apt-get install libvlfeat-dev time
    cargo build --quiet --release
    python3 -m venv target/peers
    target/peers/bin/pip install --quiet --requirement benches/requirements.txt .

# Time each stage, and two whole jobs, beside their peers on one thread.
bench-peers images: peers (bench images)
    {{ one_thread }} {{ python }} benches/peers.py target/bench
    {{ one_thread }} {{ python }} benches/peer_jobs.py "$1" scspm dinov2

# Time whole commands: threads, predict, sizes, cluster, scale or kernels.
bench-jobs images +names="threads predict sizes cluster scale kernels": peers
    {{ python }} benches/jobs.py "$1" {{ names }}

# The second build has its own folder, or it would replace the binary that the other recipes time.

# Time the stages with narrower instructions, and the factorisations with the system's OpenBLAS.
bench-paths images:
    SPARSIGHT_SIMD=portable cargo bench --bench stages -- "$1" target/bench descriptors lasso centres fisher joint
    {{ one_thread }} cargo bench --features lapack --target-dir target/lapack --bench stages -- "$1" target/bench none

# The accuracy tables and their plot. DATA holds caltech101 and flowers17.
accuracy data +names="caltech101 flowers17 papers plot": peers
    {{ python }} benches/accuracy.py "$1" sparsight-out/benchmarks {{ names }}

# The synthetic experiment of Wang and others: their Table 1 beside ours, and the dictionaries as images.
synthetic out="sparsight-out/synthetic":
    cargo run --quiet --release --example synthetic -- "$1"

# Make every table in docs/benchmarks.md again. It takes about two hours on two cores.
reproduce data: (accuracy data) synthetic (bench-peers data / "caltech101") (bench-paths data / "caltech101") (bench-jobs data / "caltech101")
