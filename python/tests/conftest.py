import pytest
import sparsight

RECIPE = """
[channels.sift]
descriptor = { kind = "sift", step = 6, patch = 16 }
encoder = { kind = "lasso", atoms = 32, samples = 3000 }
pooling = { levels = [1, 2] }
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPARSIGHT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "small.toml").write_text(RECIPE)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    sparsight.call("dataset", "synth", folder, classes=3, images=36, side=64)
    return folder
