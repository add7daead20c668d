"""The accuracy tables, and the plot of accuracy against time. Runs use the usual cache, so a second call is quick.

Usage: python accuracy.py DATA OUT caltech101|flowers17|papers|plot...
DATA holds the folders caltech101 and flowers17.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from common import ROOT, header, program, row, stage_seconds

DATA, OUT = Path(sys.argv[1]), Path(sys.argv[2])
HEADLINE_ONLY = ["--set", "ablations={}"]
EACH_CHANNEL: list[object] = ["--set", "ablations.channels=true"]

# The options of each preset on each data set.
RUNS: dict[str, dict[str, list[object]]] = {
    "caltech101": {
        "default": ["--rounds", 5],
        "fast": ["--rounds", 5],
        "dinov2": ["--rounds", 2],
        **{preset: [] for preset in ("slsc", "slsc-paper", "slsc-kmeans", "scspm", "llc", "spm")},
        "lc-mtjsr": ["--train", 15, "--rounds", 5, *HEADLINE_ONLY],
    },
    "flowers17": {"default": EACH_CHANNEL, "fast": EACH_CHANNEL, "dinov2": [], "lc-mtjsr-flowers": []},
}


def run(data: str, preset: str, *options: object) -> Any:
    protocol = []
    for option, value in [("--train", "15,30"), ("--rounds", "20"), ("--test-cap", "50")]:
        protocol += [option, value] if data == "caltech101" and option not in options else []
    return program("run", DATA / data, "--preset", preset, *protocol, *options, "-o", OUT / f"{data}-{preset}").result


def spread(result: Any) -> str:
    return f"{result['mean']:.2f} ± {result['std']:.2f}"


def table(data: str) -> None:
    header(data, "Rounds", "Accuracy at each training size")
    for preset, options in RUNS[data].items():
        results = run(data, preset, *options)["results"]
        row(f"`{preset}`", len(results[0]["rounds"]), *map(spread, results))


def ablations(result: Any) -> None:
    header("Classifier", "Channels", "Accuracy")
    row("The main one", "All", spread(result["results"][0]))
    for cell in result["ablations"]:
        row(cell["classifier"], " ".join(cell["channels"]), spread(cell))


def papers() -> None:
    header("Training images", *map(str, range(5, 35, 5)))
    row("`slsc`", *map(spread, run("caltech101", "slsc", "--train", "5,10,15,20,25,30")["results"]))
    kernel_run = partial(run, "caltech101", "lc-mtjsr", "--train", 15)
    ablations(kernel_run("--rounds", 5))
    sgd = ["--set", "classifier.solver=sgd", "--set", "classifier.lambda=0.001"]
    row("By SGD", "All", spread(kernel_run("--rounds", 5, *HEADLINE_ONLY, *sgd)["results"][0]))
    # The paper validates on 15 images a class, and tests on all the rest.
    ablations(kernel_run("--rounds", 3, "--val", 15, "--test-cap", 1000, *HEADLINE_ONLY, *EACH_CHANNEL))
    for preset in ("lc-mtjsr-flowers", "default", "fast"):
        ablations(run("flowers17", preset, *EACH_CHANNEL))


def plot() -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sparsight", "font.size": 9})
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), width_ratios=[3, 2], layout="constrained")
    header("Data", "Preset", "Features of an image, one thread")
    for panel, (data, presets), title in zip(
        panels, RUNS.items(), ["Caltech-101, 15 training images", "Flowers17"], strict=True
    ):
        for preset, options in presets.items():
            accuracy, count = run(data, preset, *options)["results"][0]["mean"], 150 if data == "caltech101" else 40
            share = run(data, preset, *options, "--force", "features", "--shard", f"1/{count}", "--threads", 1)
            milliseconds = 1e3 * stage_seconds(share, "features") / share["stages"][-1]["computed"]
            row(data, f"`{preset}`", f"{milliseconds:.1f} ms")
            panel.plot(milliseconds, accuracy, "o", color="#c2410c" if preset == "dinov2" else "#1f5fbf")
            panel.annotate(preset, (milliseconds, accuracy), xytext=(0, 5), textcoords="offset points", ha="center")
        panel.set(title=title, xscale="log", xlabel="features of one image on one thread, ms", ylabel="accuracy, %")
        panel.margins(0.15)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter("")
        panel.grid(color="#eee", which="both")
    figure.savefig(ROOT / "docs/presets.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    for name in sys.argv[3:]:
        table(name) if name in RUNS else {"papers": papers, "plot": plot}[name]()
