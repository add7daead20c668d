"""Feature extraction on a Dask cluster whose workers share the data and the cache with the caller."""

import os
from typing import TYPE_CHECKING, Any, Literal

from sparsight._checks import Path, count
from sparsight._commands import call

if TYPE_CHECKING:
    from distributed import Client

# Several shards for each thread even out the load, and a lost one costs little.
_SHARDS_PER_THREAD = 4
_PATH_OPTIONS = ("cache", "config", "splits", "codebooks_from")


def compute_features(
    client: "Client",
    data: Path,
    *,
    cache: Path,
    command: Literal["run", "train"] = "run",
    shards: int | None = None,
    **options: Any,
) -> None:
    """Learn the codebooks here, and let the workers put into `cache` every vector that `command` will need.

    `options` are those of `sparsight.run`. Each task uses one thread.
    """
    # Workers may have another working directory.
    options = {
        name: os.path.abspath(value) if name in _PATH_OPTIONS and value else value
        for name, value in (options | {"cache": cache}).items()
    }
    data = os.path.abspath(data) if os.path.exists(data) else data
    total = count("shards", shards or _SHARDS_PER_THREAD * max(1, sum(client.nthreads().values())))
    call(command, data, until="codebook", **options)
    # A forced stage must not be computed again by every shard.
    options |= {"threads": 1, "force": "features" if options.get("force") in ("codebook", "features") else None}
    tasks = [
        client.submit(call, command, data, shard=f"{index}/{total}", **options, pure=False, retries=2)
        for index in range(total)
    ]
    try:
        client.gather(tasks)
    finally:
        client.cancel(tasks)


def run(client: "Client", data: Path, *, cache: Path, shards: int | None = None, **options: Any) -> dict[str, Any]:
    """`sparsight.run`, with the features computed by the cluster."""
    compute_features(client, data, cache=cache, shards=shards, **options)
    if options.get("force") in ("codebook", "features"):
        options["force"] = "kernel"
    return dict(call("run", data, cache=cache, **options))
