import os
import shutil

import drug_study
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


def made_once(tmp_path_factory, name, make):
    """A folder that all the workers of pytest-xdist share. The first to ask for it fills it."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{root}.lock"):
        if not root.exists():
            assert make(root) == 0
    return root


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Seven participants in standard space, analysed once. Not to be changed."""

    def make(root):
        standard_study(root / "bids", 7)
        return run(root / "bids", root / "out", "all")

    return made_once(tmp_path_factory, "finished", make)


@pytest.fixture(scope="session")
def modelled(tmp_path_factory):
    """The drug study, with one model fitted. Not to be changed."""

    def make(root):
        drug_study.write_study(root)
        return run(*drug_study.arguments(root, "all", "--model", "group + age", "--name=groups"))

    return made_once(tmp_path_factory, "modelled", make)


@pytest.fixture
def copied(finished, tmp_path):
    """A copy of that study and its results, to change."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return tmp_path / "bids", tmp_path / "out"
