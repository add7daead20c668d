import os
import signal
from pathlib import Path

import pytest
import sparsight
from distributed import Client, LocalCluster, WorkerPlugin
from sparsight import cluster


class KillOnce(WorkerPlugin):
    """Kills the first worker that starts a second task."""

    def __init__(self, mark):
        self.mark, self.started = mark, 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing"
        if self.started == 2 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("kills", [False, True])
def test_a_cluster_predicts_as_one_process_does(data, tmp_path, monkeypatch, kills):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    sparsight.run(data, config="small.toml", out="alone", cache="own-cache")
    workers = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with workers, Client(workers) as client:
        if kills:
            client.register_plugin(KillOnce(tmp_path / "killed"))
        results = cluster.run(client, data, config="small.toml", out="together", cache="shared")
    assert (tmp_path / "killed").exists() == kills
    assert [stage["name"] for stage in results["stages"] if stage["computed"]] == ["kernel:sift", "classifier"]
    assert Path("together/predictions.csv").read_text() == Path("alone/predictions.csv").read_text()
