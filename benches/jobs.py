"""What whole commands cost: on two threads, on one image, on photos and thumbnails, on a cluster, and at scale.

Usage: python jobs.py IMAGES threads|predict|sizes|cluster|scale|kernels...
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import ROOT, duration, header, program, row, stage_seconds, subset, timed
from PIL import Image

STEPS = ("codebook", "features", "kernel", "classifier")


def threads(images: Path, scratch: Path) -> None:
    header("Cold run", "One thread", "Two", "Gain", *STEPS)
    images = subset(images, 10, scratch / "images")
    for preset in ("fast", "scspm"):
        options = ["--preset", preset, "--rounds", 4, "-o", scratch / "run"]
        one, two = (
            program("run", images, *options, "--threads", count, "--cache", scratch / f"{preset}-{count}")
            for count in (1, 2)
        )
        gains = [f"{stage_seconds(one.result, step) / stage_seconds(two.result, step):.2f}" for step in STEPS]
        row(f"`{preset}`", duration(one.seconds), duration(two.seconds), f"**{one.seconds / two.seconds:.2f}**", *gains)


def predict(images: Path, scratch: Path) -> None:
    header("Model", "Size", "`predict` on one image", "That image's own work", "Twice that and 20 ms")
    images, image = subset(images, 3, scratch / "images"), sorted(images.glob("*/*.jpg"))[-1]
    for preset in ("fast", "default", "slsc", "lc-mtjsr", "dinov2"):
        program("train", images, "--preset", preset, "-o", scratch / "model", "--cache", scratch / "cache")
        one = timed(partial(program, "predict", scratch / "model", image), 1)[1]
        alone, many = (
            timed(partial(program, "predict", scratch / "model", *[image] * count, "--threads", 1), 1)[1]
            for count in (1, 21)
        )
        own = (many - alone) / 20
        row(
            f"`{preset}`",
            f"{(scratch / 'model').stat().st_size / 1e6:.0f} MB",
            duration(one),
            duration(own),
            duration(2 * own + 0.02),
        )


def sizes(images: Path, scratch: Path) -> None:
    header("`fast`, cold, one thread", "Reading, an image", "Features, an image", "Peak memory")
    files, random = sorted(images.glob("*/*.jpg")), np.random.default_rng(0)
    for size, count in [((32, 32), 1000), ((300, 225), 200), ((4000, 3000), 30)]:
        folder = scratch / str(count)
        for index, file in enumerate(files[:: len(files) // count][:count]):
            (folder / str(index % 2)).mkdir(parents=True, exist_ok=True)
            # A camera's noise makes the files as large as real ones.
            pixels = np.asarray(Image.open(file).convert("RGB").resize(size)) + random.integers(
                -7, 8, (*size[::-1], 1), np.int16
            )
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
                folder / str(index % 2) / f"{index}.jpg", quality=92
            )
        done = program(
            "train", folder, "--preset", "fast", "--until", "features", "--threads", 1, "--cache", scratch / "cache"
        )
        reading, features = done.seconds - stage_seconds(done.result, ""), stage_seconds(done.result, "features")
        row(
            f"{count} images of {size[0]} × {size[1]}",
            duration(reading / count),
            duration(features / count),
            f"{done.peak_bytes / 1e6:.0f} MB",
        )


def cluster(images: Path, scratch: Path) -> None:
    from distributed import Client, LocalCluster
    from sparsight.cluster import compute_features

    header("Dask workers", "Codebook and features of `slsc`", "Gain")
    images, seconds = subset(images, 20, scratch / "images"), []
    for count in (1, 2):
        with (
            LocalCluster(n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as workers,
            Client(workers) as client,
        ):
            options = {
                "preset": "slsc",
                "settings": {"channels.sift.encoder.samples": 20_000},
                "cache": scratch / str(count),
            }
            seconds.append(timed(partial(compute_features, client, images, **options), 0)[1])  # type: ignore[arg-type]
        row(count, duration(seconds[-1]), f"{seconds[0] / seconds[-1]:.2f}")


def scale(_: Path, scratch: Path) -> None:
    header("Images", "Training", "Accuracy", "Time", "An image", *STEPS[1:], "Peak memory", "Features on disk")
    for count in (9000, 90_000):
        folder, cache = scratch / str(count), scratch / f"cache-{count}"
        program("dataset", "synth", folder, "--classes", 100, "--images", count, "--side", 64)
        options = ["--train", count // 150, "--rounds", 1, "--cache", cache, "-o", scratch / "run"]
        done = program("run", folder, "--config", ROOT / "benches/linear.toml", *options)
        disk = next(
            kind["bytes"]
            for kind in program("cache", "list", "--cache", cache).result["kinds"]
            if kind["kind"] == "features"
        )
        stages = [f"{stage_seconds(done.result, step):.0f} s" for step in STEPS[1:]]
        accuracy, memory = (
            f"{done.result['results'][0]['mean']:.1f}",
            [f"{size / 1e9:.2f} GB" for size in (done.peak_bytes, disk)],
        )
        row(
            f"{count:,}",
            f"{count * 2 // 3:,}",
            accuracy,
            duration(done.seconds),
            duration(done.seconds / count),
            *stages,
            *memory,
        )


def kernels(_: Path, scratch: Path) -> None:
    header("Caltech-256's size", "Time", "Classifier", "Peak memory")
    program("dataset", "synth", scratch / "images", "--classes", 257, "--images", 30_607, "--side", 48)
    options = ["--train", 30, "--val", 15, "--rounds", 1, "--cache", scratch / "cache", "-o", scratch / "run"]
    done = program("run", scratch / "images", "--config", ROOT / "benches/kernels.toml", *options)
    row(
        "LC-MTJSR on four χ² kernels",
        duration(done.seconds),
        duration(stage_seconds(done.result, "classifier")),
        f"{done.peak_bytes / 1e9:.1f} GB",
    )


if __name__ == "__main__":
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as folder:
            {job.__name__: job for job in (threads, predict, sizes, cluster, scale, kernels)}[name](
                Path(sys.argv[1]), Path(folder)
            )
