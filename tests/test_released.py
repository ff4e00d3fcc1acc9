"""An OUT_DIR that a release stored opens, whole, in every later one."""

import re
import tarfile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from oracle import weighted_t
from studies import REPOSITORY, run, table

import vga_fmri as vga

ARCHIVES = sorted(path.name[:-7] for path in REPOSITORY.glob("tests/released/format-*.tar.xz"))
OF_FORMAT_2 = [name for name in ARCHIVES if name.startswith("format-2")]
MODEL = "--model=stage + session + group", "--test", "stage", "session", "group", "--name=model"


def unpacked(name, tmp_path):
    with tarfile.open(REPOSITORY / f"tests/released/{name}.tar.xz") as archive:
        archive.extractall(tmp_path / "out", filter="data")
    return tmp_path / "out"


def redone(name, tmp_path, folder="group", *options):
    """The folder of the release's results, and that of today's from the same participants' maps."""
    out = unpacked(name, tmp_path)
    then = (out / folder).rename(tmp_path / "then")
    (out / "index.html").unlink()
    atlas = [f"--atlas={path}" for path in out.glob("sourcedata/*.nii")]
    assert run(out / "sourcedata", out, "group", *atlas, *options) == 0
    return then, out / folder


def assert_same(paths, folder, ignored=()):
    assert paths
    for path in paths:
        if path.suffix == ".tsv":
            old, new = (pd.read_csv(own, sep="\t") for own in (path, folder / path.name))
            columns = old.columns.difference(ignored)
            pd.testing.assert_frame_equal(old[columns], new[columns], rtol=1e-4, obj=path.name)
            continue
        old, new = nib.load(path), nib.load(folder / path.name)
        assert np.array_equal(old.affine, new.affine) and old.shape == new.shape
        assert np.allclose(old.get_fdata(), new.get_fdata(), rtol=1e-5, atol=1e-7), path.name


def maps_and_tables(folder):
    """Without those of the t test of the mean HVG, which no release documented."""
    paths = [*folder.glob("*.nii.gz"), *folder.glob("*.tsv")]
    return sorted(path for path in paths if not re.search("graph-hvg_(stat|desc)-t", path.name))


def assert_same_results(then, now, query, ignored):
    old, new = (
        table(folder, "results.tsv").query(query).drop(columns=ignored) for folder in (then, now)
    )
    keys = ["contrast", "term", "test", "region", "size_voxels"]
    assert len(old)
    pd.testing.assert_frame_equal(
        *(t.sort_values(keys, ignore_index=True) for t in (old, new)), rtol=1e-4
    )


def test_format_1_gives_the_same_maps_and_tables_from_its_segments(tmp_path):
    then, now = redone("format-1", tmp_path)
    assert len(maps_and_tables(then)) > 50
    assert_same(maps_and_tables(then), now)
    page = (now.parent / "index.html").read_text()
    assert "as in version 0.1" in page and "measured on segments" in page
    assert set(table(now, "controls.tsv")["verdict"]) == {"not measured"}


@pytest.mark.parametrize("name", OF_FORMAT_2)
def test_format_2_keeps_its_anovas_and_is_tested_on_the_windows_that_it_holds(name, tmp_path):
    then, now = redone(name, tmp_path)
    assert {path.name for path in maps_and_tables(then)} < {p.name for p in maps_and_tables(now)}
    of_anovas = [
        path
        for path in maps_and_tables(then)
        if "graph-" in path.name and not any(s in path.name for s in ("stat-t", "desc-t", "shape"))
    ]
    assert_same([*of_anovas, then / "regions.tsv", then / "stages.tsv"], now, ["p_study"])
    assert_same_results(then, now, "test.str.startswith('anova')", ["p_study"])

    row = table(now, "results.tsv").query("test == 'signed-vg' and size_voxels.isna()").iloc[0]
    cells = table(then, "regions.tsv").query(
        f"stage == '{row.contrast}' and region == '{row.region}'"
    )
    totals = cells.assign(y=cells.asymmetry_vg * cells.n_volumes).groupby("participant_id")
    volumes = totals["n_volumes"].sum()
    effect, _, t = weighted_t(totals["y"].sum() / volumes, volumes)
    assert [row.effect, row.statistic] == pytest.approx([effect, t], rel=1e-3)
    verdicts = table(now, "controls.tsv").groupby("control").verdict.agg(set)
    assert verdicts["skewness"] == verdicts["global"] == {"not measured"}
    assert "not measured" not in verdicts["halves"] | verdicts["motion"]


@pytest.mark.parametrize("name", OF_FORMAT_2)
def test_format_2_takes_a_model_on_the_values_that_it_stored(name, tmp_path):
    then, now = redone(name, tmp_path, "group-model", *MODEL)
    assert {path.name for path in maps_and_tables(then)} < {p.name for p in maps_and_tables(now)}
    assert_same([then / "regions.tsv"], now)
    results = table(now, "results.tsv").query("test == 'signed-vg' and size_voxels.isna()")
    cells, results = table(then, "regions.tsv"), results.set_index(["term", "region"])
    for region, rows in cells.groupby("region"):
        formula = "asymmetry_vg ~ session + C(participant_id + stage)"
        fit = smf.wls(formula, rows, weights=rows.n_volumes).fit()
        assert results.effect["session", region] == pytest.approx(fit.params["session"], abs=1e-6)


@pytest.mark.parametrize("name", OF_FORMAT_2)
def test_stored_results_load_without_being_redone(name, tmp_path):
    results = vga.load(unpacked(name, tmp_path), "model")
    assert results.findings and set(results.table()["term"]) == {"stage", "session", "group"}


@pytest.mark.parametrize("name", ARCHIVES)
def test_new_group_results_replace_the_releases_and_keep_its_participants(name, tmp_path):
    out = unpacked(name, tmp_path)
    before = {path: path.read_bytes() for path in out.glob("sub-*/**/*.*")}
    assert run(out.parent / "gone", out, "group", "--graph=vg") == 0
    assert not list(out.glob("group/*hvg*"))
    assert before == {path: path.read_bytes() for path in out.glob("sub-*/**/*.*")}
