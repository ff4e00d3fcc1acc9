import os
import shutil

import pytest
from studies import run, standard_study

# Only the tests that ask for FSL get it. The workers of pytest-xdist inherit the other name.
os.environ.setdefault("HIDDEN_FSLDIR", os.environ.pop("FSLDIR", ""))


@pytest.fixture
def with_fsl(monkeypatch):
    from vga_fmri.registration import fsl

    monkeypatch.setenv("FSLDIR", os.environ["HIDDEN_FSLDIR"])
    if fsl.missing():
        pytest.skip("FSL is not installed")


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Seven participants in standard space, analysed once. Not to be changed."""
    root = tmp_path_factory.mktemp("finished")
    standard_study(root / "bids", 7)
    assert run(root / "bids", root / "out", "all") == 0
    return root


@pytest.fixture
def copied(finished, tmp_path):
    """A copy of that study and its results, to change."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return tmp_path / "bids", tmp_path / "out"
