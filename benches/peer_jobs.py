"""Whole jobs beside their peers, on one thread: ScSPM from VLFeat, SPAMS and LIBLINEAR, and DINOv2 in PyTorch.

Usage: OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python peer_jobs.py IMAGES scspm|dinov2
"""

import csv
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import Array, duration, header, program, require, row, subset, timed
from PIL import Image


def peer_scspm(images: Path, roles: dict[str, list[str]]) -> float:
    """The accuracy. Its dictionary gets one pass over the samples, where ours gets two."""
    import spams
    import vlfeat
    from liblinear import liblinearutil
    from scipy.sparse import csr_matrix

    def describe(name: str) -> tuple[Array, Array]:
        image = Image.open(images / name).convert("L")
        image.thumbnail((300, 300), Image.Resampling.BICUBIC)
        sift = vlfeat.DenseSift(image.size[::-1], 6, 4)
        descriptors, frames = sift.process(np.asarray(image, np.float32) / 255)
        cells = np.minimum(4 * frames[:, :2] / image.size, 3).astype(int) @ [1, 4]
        # As in ScSPM, faint patches stay short.
        return descriptors * np.minimum(frames[:, 3:] / 0.01, 1).astype(np.float32), cells

    random = np.random.default_rng(0)
    samples = np.vstack(
        [random.permutation(describe(name)[0])[: 200_000 // len(roles["codebook"])] for name in roles["codebook"]]
    )
    atoms = spams.trainDL(
        samples.T, K=1024, lambda1=0.15, batchsize=512, iter=len(samples) // 512, numThreads=1, verbose=False
    )

    def encode(name: str) -> Array:
        descriptors, cells = describe(name)
        codes, finest = (
            spams.lasso(descriptors.T, D=atoms, lambda1=0.15, numThreads=1).tocoo(),
            np.zeros((16, 1024), np.float32),
        )
        np.maximum.at(finest, (cells[codes.col], codes.row), abs(codes.data))
        vector = np.concatenate(
            [finest.max(axis=0), finest.reshape(2, 2, 2, 2, -1).max(axis=(1, 3)).ravel(), finest.ravel()]
        )
        return np.asarray(vector / np.linalg.norm(vector))

    classes = sorted(folder.name for folder in images.iterdir())
    train, test = (np.array([encode(name) for name in roles[role]]) for role in ("train", "test"))
    labels, truths = (
        np.array([classes.index(name.split("/")[0]) for name in roles[role]]) for role in ("train", "test")
    )
    model = liblinearutil.train(labels, csr_matrix(train, dtype=float), "-s 1 -c 5 -B 1 -q")
    planes = np.ctypeslib.as_array(model.w, (train.shape[1] + 1, len(classes)))
    return float(100 * ((test @ planes[:-1] + planes[-1]).argmax(axis=1) == truths).mean())


def scspm(images: Path, scratch: Path) -> None:
    images, roles = subset(images, 16, scratch / "images"), dict[str, list[str]]()
    options = ["--train", 10, "--test-cap", 3, "--rounds", 1, "--threads", 1, "--cache", scratch / "cache"]
    ours = program("run", images, "--preset", "scspm", *options, "-o", scratch / "run")
    for entry in csv.DictReader((scratch / "run/splits.csv").read_text().splitlines()):
        roles.setdefault(entry["role"], []).append(entry["path"])
    (accuracy, theirs), mean = timed(lambda: peer_scspm(images, roles), 0), ours.result["results"][0]["mean"]
    check = require(mean > accuracy - 3, f"Accuracy {mean:.1f}, the peer's {accuracy:.1f}")
    job = f"`scspm`, cold, {len(roles['train']) + len(roles['test']):,} images"
    row(
        job,
        duration(ours.seconds),
        "VLFeat, SPAMS, LIBLINEAR",
        duration(theirs),
        f"**{theirs / ours.seconds:.1f}×**",
        check,
    )


def dinov2(images: Path, scratch: Path) -> None:
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    network, files = (
        AutoModel.from_pretrained("facebook/dinov2-small").eval(),
        sorted(images.glob("*/*.jpg"))[::250][:32],
    )

    def embed(batch: Any, count: int) -> Any:
        return torch.cat([network(part).pooler_output for part in batch.split(count)])

    for size in [(224, 224), (224, 154)]:
        folder, pixels = scratch / str(size[1]), [Image.open(file).convert("RGB").resize(size) for file in files]
        for index, image in enumerate(pixels):
            (folder / str(index // 16)).mkdir(parents=True, exist_ok=True)
            image.save(folder / str(index // 16) / f"{index:02}.png")
        program("train", folder, "--preset", "dinov2", "-o", scratch / "model", "--cache", scratch / "cache")
        ours = program("features", scratch / "model", folder, "-o", scratch / "vectors", "--threads", 1).seconds
        batch = (
            torch.from_numpy((np.array(pixels) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
            .float()
            .permute(0, 3, 1, 2)
        )
        with torch.inference_mode():
            runs = [timed(partial(embed, batch, count), 0) for count in (1, 8)]
        theirs, expected = min(seconds for _, seconds in runs), torch.nn.functional.normalize(runs[0][0]).numpy()
        worst = (np.load(scratch / "vectors/dinov2.npy") * expected).sum(axis=1).min()
        check = require(worst > 0.999, f"Lowest cosine {worst:.5f}")
        row(
            f"DINOv2, an image of {size[0]} × {size[1]}",
            duration(ours / len(files)),
            "PyTorch",
            duration(theirs / len(files)),
            f"**{theirs / ours:.2f}×**",
            check,
        )


if __name__ == "__main__":
    header("Job", "Ours", "Peer", "Its time", "Ratio", "Agreement")
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as folder:
            {"scspm": scspm, "dinov2": dinov2}[name](Path(sys.argv[1]), Path(folder))
