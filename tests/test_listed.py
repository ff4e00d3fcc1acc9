"""Runs that --runs lists, and tables of region series as programs save them."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from denoised import (
    AFFINE,
    GAPS,
    NAMES,
    as_image,
    listed_study,
    region_series,
    stored_maps,
    write_table,
    xcpd_run,
)
from studies import MOTION, load, plans, run, save, table, write

from vga_fmri.inputs.region_tables import open_region_table

SERIES = region_series(0)
FLAGS = pd.Series(np.isin(np.arange(400), GAPS))


def analysed(root, *options, series=SERIES, **columns):
    assert (
        run(root, root / "out", "participant", *listed_study(root, [series], **columns), *options)
        == 0
    )
    return root / "out"


@pytest.fixture(scope="module")
def by_xcpd(tmp_path_factory):
    found = {}
    for atlas in ("atlas-Toy", None):
        root = tmp_path_factory.mktemp("xcpd")
        xcpd_run(root, "sub-01_task-sleep", SERIES, atlas=atlas)
        assert run(root, root / "out", "participant") == 0
        found["regions" if atlas else "volumes"] = stored_maps(root / "out")
    return found


GAPPED = {
    "flagged": (SERIES, {"outlier": 1 * FLAGS}),
    "one column each": (SERIES, {f"motion_outlier{gap}": np.eye(400)[gap] for gap in GAPS}),
    "moved": (SERIES, {"framewise_displacement": 0.6 * FLAGS}),
    "shifted": (SERIES, dict.fromkeys(MOTION, 0.0) | {"trans_y": 0.6 * FLAGS.cumsum()}),
    "removed": (SERIES[~FLAGS], {"keep": ~FLAGS}),
    "removed for moving": (SERIES[~FLAGS], {"framewise_displacement": 0.6 * FLAGS}),
    "zeroed": (SERIES.mask(FLAGS, 0, axis=0), None),
    "missing": (SERIES.mask(FLAGS, axis=0), None),
}


@pytest.mark.parametrize("way", GAPPED)
def test_every_way_to_mark_a_gap_gives_the_same_maps(tmp_path, by_xcpd, way):
    series, confounds = GAPPED[way]
    path = write_table(tmp_path / "c.tsv", pd.DataFrame(confounds)) if confounds else "n/a"
    assert stored_maps(analysed(tmp_path, series=series, confounds=path)) == by_xcpd["regions"]


def test_an_image_with_volumes_of_zeros_as_afni_leaves_it(tmp_path, by_xcpd):
    save(tmp_path / "errts.nii", as_image(SERIES.mask(FLAGS, 0, axis=0)), AFFINE)
    assert stored_maps(analysed(tmp_path, bold="errts.nii", space="MNI")) == by_xcpd["volumes"]


def test_a_mask_sessions_and_regression_on_request(tmp_path):
    random = np.random.default_rng(1)
    confounds = pd.DataFrame(
        random.normal(0, 1e-4, (400, 8)), columns=[*MOTION, "white_matter", "csf"]
    )
    confounds["csf"] = dips = -9.0 * (random.random(400) < 0.1)
    values = as_image(SERIES.add(dips, axis=0))
    save(tmp_path / "a b/run.nii.gz", values, AFFINE)
    mask = np.uint8(values.any(axis=-1))
    mask[1] = 0
    columns = {
        "bold": "a b\\run.nii.gz",
        "mask": save(tmp_path / "mask.nii", mask, AFFINE),
        "confounds": write_table(tmp_path / "c.tsv", confounds),
        "session": "night1",
    }
    ava = []
    for options in ([], ["--denoise=standard", "--session-label=night1"]):
        out = analysed(tmp_path, *options, **columns)
        assert np.array_equal(load(out, "*space-common_stage-W_mask.nii.gz"), mask)
        ava.append(load(out, "*common_stage-W_ava.nii.gz")[mask > 0].mean())
    assert ava[0] < -1 and abs(ava[1]) < 0.3


NUMBERED = [f"column{number + 1}" for number in range(len(NAMES))]
SAVED = {
    "CSV with row numbers": ({"sep": ",", "index": True}, NAMES),
    "a time column": ({"index": True, "index_label": "time"}, NAMES),
    "decimal commas": ({"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, NAMES),
    "fslmeants": ({"sep": " ", "header": False}, NUMBERED),
    "an atlas's labels": ({"header": list(range(3, 15))}, list(map(str, range(3, 15)))),
    "empty cells": ({"na_rep": ""}, NAMES),
}


@pytest.mark.parametrize("way", SAVED)
def test_tables_as_programs_save_them(tmp_path, way):
    options, names = SAVED[way]
    series = SERIES.copy()
    series.iloc[0] = np.nan if way == "empty cells" else series.iloc[0]
    path = write_table(tmp_path / "a.txt", series, **options)
    if way == "fslmeants":  # it ends each line with spaces
        write(path, path.read_text().replace("\n", "  \n"))
    opened = open_region_table(path)
    ((_, values),) = opened.stored_blocks()
    assert list(opened.regions) == names
    assert np.allclose(values, series, rtol=1e-14, equal_nan=True)


def edit(old, new, name="runs.tsv"):
    return lambda root: write(root / name, (root / name).read_text().replace(old, new, 1))


def second(series, **options):
    return lambda root: write_table(root / "p2.tsv", series, **options)


def cifti(root):
    axes = (
        nib.cifti2.SeriesAxis(0, 2, 400),
        nib.cifti2.BrainModelAxis.from_mask(np.ones(3), "CortexLeft"),
    )
    nib.Cifti2Image(np.ones((400, 3), "f4"), axes).to_filename(root / "p2.nii")
    edit("p2.tsv", "p2.nii")(root)


def other_file(name, content=lambda path: write(path, "")):
    return lambda root: (content(root / name), edit("p2.tsv", name)(root))


def one_numbered_column_fewer(root):
    write_table(root / "p1.tsv", SERIES, header=False)
    write_table(root / "p2.tsv", SERIES.drop(columns="Area_C"), header=False)


FAULTS = {
    "no column": (edit("repetition_time", "tr"), "runs.tsv", "no column is named repetition_time"),
    "no file": (edit("p2.tsv", "p3.tsv"), "runs.tsv, line 3", "p3.tsv", "table's folder"),
    "twice": (edit("p2.tsv", "./p1.tsv"), "line 3: line 2 lists"),
    "label": (edit("02", "P_02"), "line 3", "'P_02'", "letters and digits"),
    "milliseconds": (edit("\t2\t", "\t2000\t"), "line 2", "in seconds"),
    "transposed": (second(SERIES.T, header=False), "p2.tsv", "400 columns", "Transpose"),
    "another atlas": (second(SERIES[NAMES[:6]]), "p2.tsv", "p1.tsv", "one atlas"),
    "a nameless region lacking": (one_numbered_column_fewer, "p2.tsv", "column of n/a"),
    "a name twice": (second(SERIES.rename(columns={"Area_B": "Area_A"})), "p2.tsv", "'Area_A'"),
    "text": (
        edit(f"{SERIES.iat[7, 1]}", "#REF!", "p2.tsv"),
        "p2.tsv, line 9",
        "'#REF!' is not a number, in Area_B",
    ),
    "text in the first row": (
        edit(f"{SERIES.iat[0, 1]}", "?", "p2.tsv"),
        "line 2: '?' is not a number",
    ),
    "short row": (edit(f"\t{SERIES.iat[7, 1]}", "", "p2.tsv"), "p2.tsv, line 9", "11 cells"),
    "CIFTI": (cifti, "p2.nii", "CIFTI and GIFTI files are not read"),
    "GIFTI": (other_file("p2.func.gii"), "p2.func.gii", "not read", "NIfTI"),
    "AFNI's own": (other_file("errts+tlrc.HEAD"), "errts+tlrc.HEAD", "Convert"),
    "voxels beside regions": (
        other_file("p2.nii", lambda path: save(path, as_image(SERIES))),
        "regions for",
        "p2.nii",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_input_gets_one_message(tmp_path, capsys, fault):
    spoil, *words = FAULTS[fault]
    options = listed_study(tmp_path, [SERIES, SERIES])
    spoil(tmp_path)
    assert run(tmp_path, tmp_path / "out", "check", *options) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert all(word in message for word in (str(tmp_path), *words)), message


def test_one_label_file_for_many_runs_and_a_run_without(tmp_path):
    options = listed_study(tmp_path, [SERIES] * 3, subject="sub-01", session=["a", "b", "c"])
    write(tmp_path / "scores.tsv", "session,onset,duration,stage\na,0,800,W\nb,0,800,N2\n")
    (plan,) = plans(tmp_path, *options)
    assert [(s.bold, s.stage) for s in plan.segments] == [("p1.tsv", "W"), ("p2.tsv", "N2")]
    assert plan.notes == ("p3.tsv is left out: it has no stage labels",)
    assert run(tmp_path, tmp_path / "out", "check", *options, "--session-label=b") == 0
    assert table(tmp_path / "out", "*segments.tsv")["stage"].tolist() == ["N2"]
