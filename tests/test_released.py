"""An OUT_DIR that a release stored gives the same group maps in every later one."""

import tarfile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from studies import REPOSITORY, run

ARCHIVES = sorted(REPOSITORY.glob("tests/released/format-*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path):
    """The release's OUT_DIR without its group results, and those results."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path / "out", filter="data")
    return tmp_path / "out", (tmp_path / "out/group").rename(tmp_path / "then")


def test_the_group_level_gives_the_same_maps_and_tables(stored):
    out, then = stored
    (out / "index.html").unlink()
    assert run(out.parent / "gone", out, "group") == 0
    images, tables = sorted(then.glob("*.nii.gz")), sorted(then.glob("*.tsv"))
    assert "as in version 0.1" in (out / "index.html").read_text()
    assert len(images) > 60 and any(nib.load(path).get_fdata().any() for path in images)
    for path in images:
        old, new = nib.load(path), nib.load(out / "group" / path.name)
        assert np.array_equal(old.affine, new.affine) and old.shape == new.shape
        assert np.allclose(old.get_fdata(), new.get_fdata(), rtol=1e-5, atol=1e-7), path.name
    for path in tables:
        old, new = (pd.read_csv(folder / path.name, sep="\t") for folder in (then, out / "group"))
        pd.testing.assert_frame_equal(old, new[old.columns], rtol=1e-4)


def test_new_group_results_replace_the_releases_and_keep_its_participants(stored):
    out, then = stored
    then.rename(out / "group")
    before = {path: path.read_bytes() for path in out.glob("sub-*/**/*.*")}
    assert run(out.parent / "gone", out, "group", "--graph=vg") == 0
    assert not list(out.glob("group/*hvg*"))
    assert before == {path: path.read_bytes() for path in out.glob("sub-*/**/*.*")}
