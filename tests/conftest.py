import os
import shutil

import pytest
from filelock import FileLock
from studies import run, standard_study

# Only the tests that ask for FSL get it. The workers of pytest-xdist inherit the other name.
os.environ.setdefault("HIDDEN_FSLDIR", os.environ.pop("FSLDIR", ""))


def pytest_collection_modifyitems(items):
    """The longest files first, so that no worker is left with one at the end."""
    longest = ["test_failures", "test_demo", "test_registration", "test_slurm", "test_group"]
    items.sort(key=lambda item: item.path.stem not in longest)


@pytest.fixture
def with_fsl(monkeypatch):
    from vga_fmri.registration import fsl

    monkeypatch.setenv("FSLDIR", os.environ["HIDDEN_FSLDIR"])
    if fsl.missing():
        pytest.skip("FSL is not installed")


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Seven participants in standard space, analysed once. Not to be changed."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "finished"
    with FileLock(f"{root}.lock"):
        if not root.exists():
            standard_study(root / "bids", 7)
            assert run(root / "bids", root / "out", "all") == 0
    return root


@pytest.fixture
def copied(finished, tmp_path):
    """A copy of that study and its results, to change."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return tmp_path / "bids", tmp_path / "out"
