"""What the benchmark scripts share."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

Array = NDArray[Any]
Result = TypeVar("Result")

ROOT = Path(__file__).parent.parent
PROGRAM = ROOT / "target/release/sparsight"


class Finished(NamedTuple):
    result: Any
    seconds: float
    peak_bytes: int


def timed(work: Callable[[], Result], patience: float = 0.7) -> tuple[Result, float]:
    """The result, and the shortest time of as many runs as fit in `patience` seconds."""
    begin, shortest = time.perf_counter(), float("inf")
    while True:
        start = time.perf_counter()
        result = work()
        shortest = min(shortest, time.perf_counter() - start)
        if time.perf_counter() - begin > patience:
            return result, shortest


def program(*words: object) -> Finished:
    """Run the release binary once, under GNU time."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", PROGRAM, *map(str, words), "--json"], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Finished(json.loads(done.stdout), time.perf_counter() - start, 1024 * int(done.stderr.split()[-1]))


def stage_seconds(result: Any, step: str) -> float:
    return float(sum(stage["seconds"] for stage in result["stages"] if stage["name"].startswith(step)))


def subset(images: Path, each: int, out: Path) -> Path:
    """A folder of links to the first `each` images of every class."""
    for folder in sorted(images.iterdir()):
        (out / folder.name).mkdir(parents=True)
        for file in sorted(folder.glob("*.jpg"))[:each]:
            (out / folder.name / file.name).symlink_to(file.resolve())
    return out


def duration(seconds: float) -> str:
    unit, factor = next(pair for pair in [("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)] if seconds * pair[1] >= 1)
    return f"{float(f'{seconds * factor:.3g}'):g} {unit}"


def header(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def require(holds: Any, finding: str) -> str:
    """A comparison of speed means nothing unless the results agree."""
    if not holds:
        raise RuntimeError(f"the results disagree: {finding}")
    return finding
