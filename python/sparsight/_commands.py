"""The command line, called in this process."""

import json
import os
from collections.abc import Mapping
from typing import Any

from sparsight import _native
from sparsight._checks import Path, overrides


def call(*words: Path, settings: Mapping[str, Any] | None = None, **options: Any) -> Any:
    """Run a command, and return what `--json` would print.

    `test_cap=50` stands for `--test-cap 50`, a list for values with commas, and each of `settings` for a `--set`.
    """
    flags = [f"--set={override}" for override in overrides(settings)]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            flags.append(f"{flag}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}")
    return json.loads(_native.call([*(os.fspath(word) for word in words), *flags]))


def run(data: Path, **options: Any) -> dict[str, Any]:
    """`sparsight run`: evaluate a recipe, write the run folder, and return the contents of its results.json."""
    return dict(call("run", data, **options))
